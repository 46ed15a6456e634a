"""Lines, C names and signedness, from the IR's debug metadata."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from vestigia_nix.law.front.ir import Place
from vestigia_nix.law.front.syntax import DEEPEST, unquote

_NODE = re.compile(r"^!(\d{1,9}) = (.*)", re.MULTILINE)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]+)')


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
    def __init__(self, text: str) -> None:
        self.text = text
        self.parsed: dict[str, dict[str, str]] = {}

    @cached_property
    def nodes(self) -> dict[str, str]:
        return {f"!{number}": body for number, body in _NODE.findall(self.text)}

    def fields(self, reference: str | None) -> dict[str, str]:
        reference = reference or ""
        if reference not in self.parsed:
            self.parsed[reference] = dict(_FIELD.findall(self.nodes.get(reference, "")))
        return self.parsed[reference]

    def place(self, location: int | None) -> Place:
        fields = self.fields(f"!{location}")
        file = self.fields(fields.get("file") or self.fields(fields.get("scope")).get("file")).get("filename")
        return Place(file and _text(file).removeprefix("./"), _number(fields, "line") or None)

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
        text, bit, bits = _text(fields["name"]), offset * 8, size * 8
        if not size:
            return Name(text)
        type_ = self._plain(fields.get("type"))
        for _ in range(DEEPEST):
            parts = self._elements(type_)
            if type_.get("tag") == "DW_TAG_array_type":
                type_ = self._plain(type_.get("baseType"))
                step = _number(type_, "size") or 8
                index, bit = divmod(bit, step)
                indices = ""
                for dimension in reversed(parts[1:]):
                    index, inner = divmod(index, _number(dimension, "count") or 1)
                    indices = f"[{inner}]{indices}"
                if bits > step:
                    return Name(f"*(uint{bits}_t *)&{text}[{index}]{indices}")
                text += f"[{index}]{indices}"
                continue
            holders = [m for m in parts if 0 <= bit - _number(m, "offset") <= _number(m, "size") - bits]
            if not holders:
                break
            member = min(holders, key=lambda m: _number(m, "size"))
            text += f".{_text(member['name'])}" if "name" in member else ""
            type_, bit = self._plain(member.get("baseType")), bit - _number(member, "offset")
        if bit or bits != _number(type_, "size"):
            return Name(f"*(uint{bits}_t *)((char *)&{text} + {bit // 8})")
        return Name(text, type_.get("encoding", "").startswith("DW_ATE_signed"))

    def is_constant(self, variable: int | None) -> bool:
        type_ = self.fields(self.fields(f"!{variable}").get("type"))
        while type_.get("tag") in ("DW_TAG_typedef", "DW_TAG_array_type", "DW_TAG_volatile_type"):
            type_ = self.fields(type_.get("baseType"))
        return type_.get("tag") == "DW_TAG_const_type"

    def first_array(self, variable: int | None) -> tuple[int, int] | None:
        """If a global starts with a member that is an array or a union: how many members deep that is, and its size."""
        type_, depth = self._plain(self.fields(self.fields(f"!{variable}").get("var")).get("type")), 0
        for _ in range(DEEPEST):
            tag, members = type_.get("tag"), re.findall(r"!\d+", self.nodes.get(type_.get("elements", ""), ""))
            inner = self.fields(members[0]) if tag == "DW_TAG_structure_type" and members else type_
            element = self._plain(inner.get("baseType"))
            if (
                depth
                and tag in ("DW_TAG_array_type", "DW_TAG_union_type")
                and element.get("tag") != "DW_TAG_structure_type"
            ):
                return depth, _number(type_, "size") // 8
            if "baseType" not in inner or tag == "DW_TAG_pointer_type":
                break
            type_, depth = element, depth + (inner is not type_ and "name" in inner)
        return None

    def scalars(self, variable: int | None) -> list[Scalar]:
        """The integers in a variable that is a struct. Padding is left out, and a union counts as its bytes."""
        members = self._elements(self._plain(self.fields(f"!{variable}").get("type")))
        return [
            Scalar(position, *scalar)
            for position, member in enumerate(members)
            for scalar in self._scalars(member.get("baseType"), "", _number(member, "offset"), _number(member, "size"))
        ]

    def _scalars(
        self, reference: str | None, path: str, offset: int, bits: int
    ) -> Iterator[tuple[str, int, int, bool]]:
        type_ = self._plain(reference)
        if type_.get("tag") == "DW_TAG_structure_type":
            for member in self._elements(type_):
                name = f".{_text(member['name'])}" if "name" in member else ""
                start = offset + _number(member, "offset")
                yield from self._scalars(member.get("baseType"), path + name, start, _number(member, "size"))
        elif type_.get("tag") == "DW_TAG_array_type":
            element = type_.get("baseType")
            step = _number(self._plain(element), "size") or 8
            for index in range(bits // step):
                yield from self._scalars(element, f"{path}[{index}]", offset + index * step, step)
        elif type_.get("tag") == "DW_TAG_union_type":
            yield from ((f"{path}[{index}]", offset + index * 8, 8, False) for index in range(bits // 8))
        elif bits:
            yield path, offset, bits, type_.get("encoding", "").startswith("DW_ATE_signed")

    def _elements(self, type_: dict[str, str]) -> list[dict[str, str]]:
        return [self.fields(part) for part in re.findall(r"!\d+", self.nodes.get(type_.get("elements", ""), ""))]

    def _plain(self, reference: str | None) -> dict[str, str]:
        """A type without its typedefs and qualifiers."""
        fields = self.fields(reference)
        for _ in range(DEEPEST):
            if "baseType" not in fields or fields.get("tag") in ("DW_TAG_pointer_type", "DW_TAG_array_type"):
                break
            fields = self.fields(fields["baseType"])
        return fields


def _text(quoted: str) -> str:
    return unquote(quoted[1:-1]).decode(errors="replace")


def _number(fields: dict[str, str], name: str) -> int:
    text = fields.get(name, "")
    return int(text) if re.fullmatch(r"[0-9]{1,20}", text) else 0
