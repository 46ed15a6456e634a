"""Lines, C names and signedness, from the IR's debug metadata."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from vestigia_nix.law.front.ir import Place
from vestigia_nix.law.front.source import Source
from vestigia_nix.law.front.syntax import DEEPEST, unquote

_NODE = re.compile(r"^!(\d{1,9}) = (.*)", re.MULTILINE)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]+)')
_QUALIFIERS = ("DW_TAG_typedef", "DW_TAG_array_type", "DW_TAG_volatile_type")  # A qualifier below these still applies.
Fields = dict[str, str]  # Of one node of metadata.


class Name(NamedTuple):
    text: str
    signed: bool = False
    is_bytes: bool = False  # It stands for several bytes of an array, and is shown in hex.


class Scalar(NamedTuple):
    """An integer inside one member of a struct."""

    member: int  # The member's position.
    path: str  # From that member, such as `.bytes[3]`.
    offset: int  # In bits, from the start of the struct.
    bits: int
    signed: bool


class DebugInfo:
    def __init__(self, text: str, source: Source) -> None:
        self.text = text
        self.source = source
        self.parsed: dict[str, Fields] = {}

    @cached_property
    def nodes(self) -> dict[str, str]:
        return {f"!{number}": body for number, body in _NODE.findall(self.text)}

    def fields(self, reference: str | None) -> Fields:
        reference = reference or ""
        if reference not in self.parsed:
            self.parsed[reference] = dict(_FIELD.findall(self.nodes.get(reference, "")))
        return self.parsed[reference]

    def place(self, location: int | None) -> Place:
        fields = self.fields(f"!{location}")
        file = self.fields(fields.get("file") or self.fields(fields.get("scope")).get("file")).get("filename")
        return Place(file and text_of(file).removeprefix("./"), self.source.users_line(number_in(fields, "line")))

    def position(self, location: int | None) -> int | None:
        """Where an instruction's token starts in the preprocessed source."""
        fields = self.fields(f"!{location}")
        return self.source.position(number_in(fields, "line"), number_in(fields, "column"))

    def scopes(self, node: int | None) -> list[str]:
        """The blocks around a location or a variable, innermost first and ending with the function."""
        found, scope = [], self.fields(f"!{node}").get("scope")
        while scope and "DISubprogram" not in self.nodes.get(scope, "DISubprogram")[:30]:
            found += [] if "DILexicalBlockFile" in self.nodes[scope][:30] else [scope]
            scope = self.fields(scope).get("scope")
        return [*found, scope] if scope else []

    @cached_property
    def member_names(self) -> set[str]:
        return set(re.findall(r'DW_TAG_member, name: "(\w+)"', self.text))

    def is_declared_late(self, variable: int | None) -> bool:
        """Whether its value is stored before its declaration, as a parameter's is."""
        fields = self.fields(f"!{variable}")
        return "arg" in fields or "DIFlagArtificial" in fields.get("flags", "")

    def name(self, variable: int | None, offset: int, size: int) -> Name | None:
        """What C calls these bytes of a variable, such as `key.bytes[3]`; for no bytes, the variable."""
        fields = self.fields(f"!{variable}")
        fields = self.fields(fields["var"]) if "var" in fields else fields
        if "name" not in fields or "DIFlagArtificial" in fields.get("flags", ""):
            return None
        text, bit, bits = text_of(fields["name"]), offset * 8, size * 8
        if not size:
            return Name(text)
        type_ = self.plain(fields.get("type"))
        for _ in range(DEEPEST):
            parts = self.elements(type_)
            if type_.get("tag") == "DW_TAG_array_type":
                type_ = self.plain(type_.get("baseType"))
                step = number_in(type_, "size") or 8
                index, bit = divmod(bit, step)
                indices = ""
                for dimension in reversed(parts[1:]):
                    index, inner = divmod(index, number_in(dimension, "count") or 1)
                    indices = f"[{inner}]{indices}"
                if bits > step:
                    return Name(f"*(uint{bits}_t *)&{text}[{index}]{indices}")
                text += f"[{index}]{indices}"
                continue
            holders = [m for m in parts if 0 <= bit - number_in(m, "offset") <= number_in(m, "size") - bits]
            if not holders:
                break
            member = min(holders, key=lambda m: number_in(m, "size"))
            text += f".{text_of(member['name'])}" if "name" in member else ""
            type_, bit = self.plain(member.get("baseType")), bit - number_in(member, "offset")
        if bit or bits != number_in(type_, "size"):
            return Name(f"*(uint{bits}_t *)((char *)&{text} + {bit // 8})")
        return Name(text, type_.get("encoding", "").startswith("DW_ATE_signed"))

    def is_constant(self, variable: int | None) -> bool:
        type_ = self.fields(self.fields(f"!{variable}").get("type"))
        while type_.get("tag") in _QUALIFIERS:
            type_ = self.fields(type_.get("baseType"))
        return type_.get("tag") == "DW_TAG_const_type"

    def is_restricted(self, reference: str | None) -> bool:
        """Whether a variable or a member is a pointer that is declared `restrict`."""
        fields = self.fields(reference)
        type_ = self.fields(fields.get("type") or fields.get("baseType"))
        while type_.get("tag") in (*_QUALIFIERS, "DW_TAG_const_type"):
            type_ = self.fields(type_.get("baseType"))
        return type_.get("tag") == "DW_TAG_restrict_type"

    @cached_property
    def restricted_outside_functions(self) -> set[str]:
        """The names of the members and the globals that are declared `restrict`."""
        if "DW_TAG_restrict_type" not in self.text:
            return set()
        nodes = (node for node, text in self.nodes.items() if "DW_TAG_member" in text or "DIGlobalVariable(" in text)
        return {text_of(self.fields(node).get("name", "")) for node in nodes if self.is_restricted(node)}

    def parameters(self, variables: list[int | None]) -> dict[int, tuple[str, int]]:
        """For the parameters among these variables, by position: the name, and the size of what it points to."""
        found = {}
        for fields in (self.fields(f"!{variable}") for variable in variables):
            if "arg" in fields and "name" in fields:
                pointee = self.plain(self.plain(fields.get("type")).get("baseType"))
                found[number_in(fields, "arg") - 1] = text_of(fields["name"]), number_in(pointee, "size") // 8
        return found

    def scalars(self, variable: int | None) -> list[Scalar]:
        """The integers in a variable that is a struct. Padding is left out, and a union counts as its bytes."""
        members = self.elements(self.plain(self.fields(f"!{variable}").get("type")))
        return [
            Scalar(position, *scalar)
            for position, member in enumerate(members)
            for scalar in self._scalars(
                member.get("baseType"), "", number_in(member, "offset"), number_in(member, "size")
            )
        ]

    def _scalars(
        self, reference: str | None, path: str, offset: int, bits: int
    ) -> Iterator[tuple[str, int, int, bool]]:
        type_ = self.plain(reference)
        if type_.get("tag") == "DW_TAG_structure_type":
            for member in self.elements(type_):
                name = f".{text_of(member['name'])}" if "name" in member else ""
                start = offset + number_in(member, "offset")
                yield from self._scalars(member.get("baseType"), path + name, start, number_in(member, "size"))
        elif type_.get("tag") == "DW_TAG_array_type":
            element = type_.get("baseType")
            step = number_in(self.plain(element), "size") or 8
            for index in range(bits // step):
                yield from self._scalars(element, f"{path}[{index}]", offset + index * step, step)
        elif type_.get("tag") == "DW_TAG_union_type":
            yield from ((f"{path}[{index}]", offset + index * 8, 8, False) for index in range(bits // 8))
        elif bits:
            yield path, offset, bits, type_.get("encoding", "").startswith("DW_ATE_signed")

    def elements(self, type_: Fields) -> list[Fields]:
        return [self.fields(part) for part in re.findall(r"!\d+", self.nodes.get(type_.get("elements", ""), ""))]

    def plain(self, reference: str | None) -> Fields:
        """A type without its typedefs and qualifiers."""
        fields = self.fields(reference)
        for _ in range(DEEPEST):
            if "baseType" not in fields or fields.get("tag") in ("DW_TAG_pointer_type", "DW_TAG_array_type"):
                break
            fields = self.fields(fields["baseType"])
        return fields


def text_of(quoted: str) -> str:
    return unquote(quoted[1:-1]).decode(errors="replace")


def number_in(fields: Fields, name: str) -> int:
    text = fields.get(name, "")
    return int(text) if re.fullmatch(r"[0-9]{1,20}", text) else 0
