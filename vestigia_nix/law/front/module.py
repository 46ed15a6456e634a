"""A translation unit's IR. Only what a law reaches is ever parsed."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from vestigia_nix.law.front.clang import Unit
from vestigia_nix.law.front.debug import DebugInfo, Fields, number_in, text_of
from vestigia_nix.law.front.function import Function
from vestigia_nix.law.front.ir import (
    BYTE,
    VOID,
    Blocks,
    Global,
    Instruction,
    Operand,
    Place,
    Signature,
    Type,
    Unsupported,
)
from vestigia_nix.law.front.layout import Layout
from vestigia_nix.law.front.source import Group
from vestigia_nix.law.front.syntax import DEEPEST, Line
from vestigia_nix.law.front.target import Target

_NAME = r'("[^"]*"|[-\w.$]+)'
_DEFINITION = re.compile(rf"^define ([^@\n]*)@{_NAME}(\(.*)\n", re.MULTILINE)
_GLOBAL = re.compile(rf"^@{_NAME} = (.*)", re.MULTILINE)
_TYPE = re.compile(rf"^%{_NAME} = type (.*)", re.MULTILINE)
_LABEL = re.compile(rf"{_NAME}:")
_LOCATION = re.compile(r"!dbg !(\d{1,9})")
_ACCESS_TAG = re.compile(r"!tbaa !(\d{1,9})")
_DECLARE = re.compile(
    rf"(?:#dbg_declare\(|call void @llvm\.dbg\.declare\(metadata )ptr %{_NAME}, (?:metadata )?!(\d{{1,9}})"
)
_LINKAGE = re.compile(r"(?:[a-z_]+(?:\(\w+\))? )*")
Lowering = Callable[["Module", str, Signature, Blocks], None]


class Module:
    def __init__(self, unit: Unit, lower: Lowering, *, is_runtime: bool = False) -> None:
        """`lower` may rewrite each function's blocks before they are analysed."""
        self.unit = unit
        self.lower = lower
        self.is_runtime = is_runtime  # It is one of our files, which reports never point into.
        self.text = text = unit.ir
        self.target = Target.of(text)
        self.source = unit.source
        self.debug = DebugInfo(text, unit.source)
        self.type_texts = {f"%{name}": body for name, body in _TYPE.findall(text)}
        self.types: dict[str, Type] = {}
        self.global_texts: dict[str, str] = dict(_GLOBAL.findall(text))
        self.definitions = {match[2]: match for match in _DEFINITION.finditer(text)}
        self.functions: dict[str, Function] = {}

    @cached_property
    def linkages(self) -> dict[str, set[str]]:
        """The words before each symbol that this module defines."""
        heads = {name: match[1] for name, match in self.definitions.items()} | self.global_texts
        words = {name: set(_LINKAGE.findall(head)[0].split()) for name, head in heads.items()}
        return {name: found for name, found in words.items() if not found & {"external", "extern_weak"}}

    @cached_property
    def compiler(self) -> str:
        found = re.search(r'!"[^"\n]*clang version ([\d.]+)', self.text)
        return found[1] if found else "unknown"

    def is_optional(self, name: str) -> bool:
        """Whether a function is declared weak, so that its address is null if nothing defines it."""
        return bool(re.search(rf"^declare [^@\n]*extern_weak [^@\n]*@{re.escape(name)}\(", self.text, re.MULTILINE))

    def place_of(self, function: str) -> Place:
        return self.debug.place(_number(_LOCATION, self.definitions[function][3]))

    def body_of(self, function: str) -> Group:
        """In the source."""
        locations = map(int, _LOCATION.findall(self.body(function)))
        return self.source.outermost(max((self.debug.position(each) or 0 for each in locations), default=0))

    def body(self, function: str) -> str:
        start = self.definitions[function].end()
        return self.text[start : self.text.find("\n}\n", start - 1)]

    def mentions(self, name: str) -> list[str]:
        """The symbols in a function's body or a variable's initialiser, each as often as it occurs."""
        text = self.body(name) if name in self.definitions else re.sub(r'c"[^"]*"', "", self.global_texts[name])
        return re.findall(rf"@{_NAME}", text)

    def line(self, text: str, depth: int = 0) -> Line:
        return Line(text, self.named_type, self.target, depth)

    def named_type(self, name: str, depth: int) -> Type:
        if name not in self.types:
            if depth > DEEPEST or name not in self.type_texts:
                raise Unsupported(f"the type {name}, which is unknown or nested more than {DEEPEST} deep")
            text = self.type_texts[name]
            type_ = VOID if text == "opaque" else self.line(text, depth).type()
            self.types[name] = type_._replace(is_union=True) if name.startswith("%union.") else type_
        return self.types[name]

    def metadata_of(self, variable: str) -> int | None:
        return _number(_LOCATION, self.global_texts.get(variable, "")[-40:])

    def layout_of(self, variable: str) -> Layout | None:
        """Of a global that this module defines and that has a name in the source."""
        fields = self._described(variable)
        return Layout(self.debug, fields) if "name" in fields else None

    def _described(self, variable: str) -> Fields:
        return self.debug.fields(self.debug.fields(f"!{self.metadata_of(variable)}").get("var"))

    def declared_at(self, variable: str) -> int | None:
        """The position of a global's definition. For one that clang made up, that of its use."""
        fields = self._described(variable)
        if "name" not in fields:
            use = re.search(rf"@{re.escape(variable)}[,) ].*!dbg !(\d{{1,9}})", self.text)
            return self.debug.position(int(use[1])) if use else None
        start = self.source.position(number_in(fields, "line"), 1) or 0
        name = re.compile(rf"\b{re.escape(text_of(fields['name']))}\b[^=;]*=").search(self.source.text, start)
        return name.start() if name else None

    def variable(self, name: str) -> Global:
        text = self.global_texts[name]
        line = self.line(text)
        words = line.words()
        if "alias" in words or "ifunc" in words:
            raise Unsupported(f"the alias {name}")
        if re.search(r'section "[^"]*no_?init', text[-200:], re.IGNORECASE):
            raise Unsupported(f"the variable {name}, which start-up code leaves as it is")
        type_ = line.type()
        initial = line.operand(type_) if name in self.linkages else None
        align = _number(re.compile(r", align (\d+)(?:, !.*| #\d+)?$"), text[-100:]) or type_.align
        return Global(type_, initial, "constant" in words, self.metadata_of(name), align, "thread_local" in words)

    def function(self, name: str) -> Function:
        if name not in self.functions:
            head = self.definitions[name]
            # Read as a call, a function's head has its parameters for arguments.
            call = self.line(f"{head[1]}@f{re.sub(r'(, )?[.]{3}', '', head[3])}").call()
            signature = Signature(
                returns=call.type,
                takes=[parameter.type for parameter in call.operands[1:]],
                parameters=[str(parameter.value) for parameter in call.operands[1:]],
                is_variadic="...)" in head[3],
                restricted=tuple(position - 1 for position in call.restricted),
                least_bytes={position - 1: size for position, size in (call.least_bytes or {}).items()},
                purity=self._purity(head[3]),
                allocates="noalias" in call.flags,
            )
            blocks = self.blocks(name)
            try:
                self.lower(self, name, signature, blocks)
            except RecursionError:
                raise Unsupported(f"the function {name}, whose text is nested hundreds deep") from None
            self.functions[name] = Function(name, signature, blocks)
        return self.functions[name]

    def _purity(self, head: str) -> str | None:
        group = re.search(r"\) [^(]*(#\d+)", head)
        attributes = self._attribute_groups.get(group[1], "") if group else ""
        if re.search(r"\breadnone\b|memory\(none\)", attributes):
            return "const"
        return "pure" if re.search(r"\breadonly\b|memory\(read\)", attributes) else None

    @cached_property
    def _attribute_groups(self) -> dict[str, str]:
        return dict(re.findall(r"\nattributes (#\d+) = (.*)", self.text))

    def blocks(self, function: str) -> Blocks:
        """As clang wrote them."""
        body = self.body(function)
        blocks: Blocks = {}
        block: list[Instruction] = []
        for text in re.sub(r"\n(?=    i\d|  \]| +to label)", " ", body).split("\n"):  # A switch spans several lines.
            if label := _LABEL.match(text):
                block = blocks[label[1]] = []
            elif declared := _DECLARE.search(text):
                block.append(Instruction("declare", subject=declared[1], variable=int(declared[2])))
            elif text.strip() and "#dbg_" not in text and "@llvm.dbg." not in text:
                block.append(self.line(text).instruction())
                block[-1].location, block[-1].access_tag = _number(_LOCATION, text), _number(_ACCESS_TAG, text)
        if not blocks or not all(blocks.values()):
            raise Unsupported(f"the function {function}, which has an empty block")
        return blocks


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int(found[1]) if found else None


def padding(operand: Operand, offset: int = 0) -> list[tuple[int, int]]:
    """The offsets and sizes of the bytes to which an initialiser gives no value."""
    type_ = operand.type
    if operand.kind != "aggregate":
        return [(offset, type_.size)] if operand.kind == "undefined" else []
    found, end = [], 0
    for at, part in zip(_offsets(operand), operand.value, strict=False):
        found += [(offset + end, at - end), *padding(part, offset + at)]
        end = at + part.type.size
    return [gap for gap in (*found, (offset + end, type_.size - end)) if gap[1] > 0]


def _offsets(aggregate: Operand) -> Sequence[int]:
    if aggregate.type.kind == "struct":
        return aggregate.type.offsets
    return [at * part.type.size for at, part in enumerate(aggregate.value)]


def scalars(operand: Operand, offset: int = 0) -> list[tuple[int, Operand]]:
    """An initialiser as its parts that are not zero, by offset."""
    if operand.kind == "bytes":
        return [(offset + at, Operand("number", BYTE, value)) for at, value in enumerate(operand.value) if value]
    if operand.kind == "aggregate":
        parts = zip(_offsets(operand), operand.value, strict=False)
        return [found for at, part in parts for found in scalars(part, offset + at)]
    return [] if operand.kind in ("zero", "undefined") else [(offset, operand)]
