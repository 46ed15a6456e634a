"""A translation unit's IR, and several linked as a program. Only what a law reaches is ever parsed."""

import re
from collections.abc import Sequence
from functools import cached_property

from vestigia_nix.errors import Refused
from vestigia_nix.law.front.debug import DebugInfo
from vestigia_nix.law.front.function import Function
from vestigia_nix.law.front.ir import VOID, Global, Instruction, Operand, Signature, Type, Unsupported
from vestigia_nix.law.front.syntax import DEEPEST, Line

_NAME = r'("[^"]*"|[-\w.$]+)'
_DEFINITION = re.compile(rf"^define ([^@\n]*)@{_NAME}(\(.*)\n", re.MULTILINE)
_GLOBAL = re.compile(rf"^@{_NAME} = (.*)", re.MULTILINE)
_TYPE = re.compile(rf"^%{_NAME} = type (.*)", re.MULTILINE)
_LABEL = re.compile(rf"{_NAME}:")
_LOCATION = re.compile(r"!dbg !(\d{1,9})")
_DECLARE = re.compile(
    rf"(?:#dbg_declare\(|call void @llvm\.dbg\.declare\(metadata )ptr %{_NAME}, (?:metadata )?!(\d{{1,9}})"
)
_LINKAGE = re.compile(r"(?:[a-z_]+(?:\(\w+\))? )*")
_WEAK = {"weak", "weak_odr", "linkonce", "linkonce_odr", "common", "available_externally"}


class Module:
    def __init__(self, text: str) -> None:
        layout = re.search(r'^target datalayout = "(.*)"', text, re.MULTILINE)
        if not layout or not layout[1].startswith("e-") or "-p:32" in layout[1]:
            raise Refused("laws are proved for little-endian LP64 targets only; drop the flag that chooses another")
        self.text = text
        self.debug = DebugInfo(text)
        self.widest_align = 16 if "i128:128" in layout[1] else 8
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

    def is_optional(self, name: str) -> bool:
        """Whether a function is declared weak, so that its address is null if nothing defines it."""
        return bool(re.search(rf"^declare [^@\n]*extern_weak [^@\n]*@{re.escape(name)}\(", self.text, re.MULTILINE))

    def line(self, text: str, depth: int = 0) -> Line:
        return Line(text, self.named_type, self.widest_align, depth)

    def named_type(self, name: str, depth: int) -> Type:
        if name not in self.types:
            if depth > DEEPEST or name not in self.type_texts:
                raise Unsupported(f"the type {name}, which is unknown or nested more than {DEEPEST} deep")
            text = self.type_texts[name]
            self.types[name] = VOID if text == "opaque" else self.line(text, depth).type()
        return self.types[name]

    def variable(self, name: str) -> Global:
        text = self.global_texts[name]
        line = self.line(text)
        words = line.words()
        if "alias" in words or "ifunc" in words:
            raise Unsupported(f"the alias {name}")
        type_ = line.type()
        initial = line.operand(type_) if name in self.linkages else None
        return Global(type_, initial, "constant" in words, _location(text[-40:]))

    def function(self, name: str) -> Function:
        if name not in self.functions:
            head = self.definitions[name]
            body = self.text[head.end() : self.text.find("\n}\n", head.end() - 1)]
            # Read as a call, a function's head has its parameters for arguments.
            call = self.line(f"{head[1]}@f{re.sub(r'(, )?[.]{3}', '', head[3])}").call()
            given = call.operands[1:]
            signature = Signature(call.type, [part.type for part in given], [str(part.value) for part in given])
            self.functions[name] = Function(name, signature, self._blocks(body))
        return self.functions[name]

    def _blocks(self, body: str) -> dict[str, list[Instruction]]:
        blocks: dict[str, list[Instruction]] = {}
        block: list[Instruction] = []
        for text in re.sub(r"\n(?=    i\d|  \]| +to label)", " ", body).split("\n"):  # A switch spans several lines.
            if label := _LABEL.match(text):
                block = blocks[label[1]] = []
            elif declared := _DECLARE.search(text):
                block.append(Instruction("declare", flags=(declared[1],), number=int(declared[2])))
            elif text.strip() and "#dbg_" not in text and "@llvm.dbg." not in text:
                block.append(self.line(text).instruction())
                block[-1].location = _location(text)
        return blocks


def _location(text: str) -> int | None:
    found = _LOCATION.search(text)
    return int(found[1]) if found else None


class Program:
    def __init__(self, texts: Sequence[str]) -> None:
        self.modules = [Module(text) for text in texts]
        self.exports: dict[str, Module] = {}
        strong: set[str] = set()
        for module in self.modules:
            for name, words in module.linkages.items():
                if words & {"internal", "private", "appending"}:
                    continue
                if words & _WEAK:
                    self.exports.setdefault(name, module)
                elif name in strong:
                    raise Refused(f"{name} is defined in more than one of the source files")
                else:
                    strong.add(name)
                    self.exports[name] = module
        if "main" not in self.exports or "main" not in self.exports["main"].definitions:
            raise Refused("a law needs a function main, and none of the source files defines one")
        # By SV-COMP's rules, abort() ends a run and malloc() succeeds.
        self.sv_comp = any("reach_error" in module.definitions for module in self.modules)

    def owner(self, user: Module, name: str) -> Module | None:
        """The module whose definition the name stands for, where `user` mentions it."""
        return user if user.linkages.get(name, set()) & {"internal", "private"} else self.exports.get(name)

    def function(self, user: Module, name: str) -> tuple[Module, Function] | None:
        module = self.owner(user, name)
        return (module, module.function(name)) if module and name in module.definitions else None

    @property
    def runs_outside_main(self) -> bool:
        return any(
            name in module.global_texts
            for module in self.modules
            for name in ("llvm.global_ctors", "llvm.global_dtors")
        )

    @property
    def compiler(self) -> str:
        found = re.search(r'!"[^"\n]*clang version ([\d.]+)', self.modules[0].text)
        return found[1] if found else "unknown"

    @property
    def architecture(self) -> str:
        found = re.search(r'target triple = "(\w+)', self.modules[0].text)
        return found[1] if found else "unknown"

    def declarations(self) -> dict[str, str]:
        """The functions that no module defines, each with the text of its return type."""
        pattern = re.compile(r"^declare (?:!dbg !\d+ )?([^@\n]*)@(\w+)\(", re.MULTILINE)
        found = {name: returns for module in self.modules for returns, name in pattern.findall(module.text)}
        return {name: returns for name, returns in found.items() if name not in self.exports}


def scalars(operand: Operand, offset: int = 0) -> list[tuple[int, Operand]]:
    """An initialiser as its parts that are not zero, by offset."""
    type_ = operand.type
    if operand.kind == "bytes":
        byte = Type("int", 1, 1, 8)
        return [(offset + at, Operand("number", byte, value)) for at, value in enumerate(operand.value) if value]
    if operand.kind == "aggregate":
        offsets = (
            type_.offsets if type_.kind == "struct" else [at * part.type.size for at, part in enumerate(operand.value)]
        )
        return [found for at, part in zip(offsets, operand.value, strict=False) for found in scalars(part, offset + at)]
    return [] if operand.kind in ("zero", "undefined") else [(offset, operand)]
