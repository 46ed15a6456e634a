"""Reads the operands of an assertion back from the IR, as C."""

import re
from collections.abc import Iterator

from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.front.function import Function
from vestigia_nix.law.front.ir import Instruction, Operand
from vestigia_nix.law.front.module import Module
from vestigia_nix.law.front.syntax import CASTS

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "udiv": "/", "sdiv": "/", "urem": "%", "srem": "%", "shl": "<<"}
_OPERATORS |= {"lshr": ">>", "ashr": ">>", "and": "&", "or": "|", "xor": "^"}
_DEEPEST = 8


class Expressions:
    def __init__(self, module: Module, function: Function) -> None:
        self.debug, self.function = module.debug, function

    def operands(self, condition: Operand) -> Iterator[tuple[Name, Operand]]:
        """What the comparisons in a condition compare, but for constants."""
        source = self._source(condition)
        if source and source.op == "phi":  # && and || branch on all their operands but the last.
            for label, operand in zip(source.labels, source.operands, strict=True):
                branch = self.function.blocks[label][-1].operands
                yield from self.operands(operand if operand.kind == "register" or not branch else branch[0])
        elif source and (source.op == "icmp" or (source.op == "xor" and source.type.bits == 1)):
            for side in source.operands:
                inner = self._source(side)
                if inner and (inner.op in ("icmp", "phi") or (inner.op == "xor" and inner.type.bits == 1)):
                    yield from self.operands(side)
                elif inner and inner.callee in ("memcmp", "bcmp") and inner.operands[3].kind == "number":
                    for pointer in inner.operands[1:3]:
                        sized = pointer._replace(type=pointer.type._replace(length=inner.operands[3].value))
                        yield Name(self.text(pointer).removeprefix("&"), is_bytes=True), sized
                elif inner and side.type.kind == "int":
                    yield Name(self.text(side), self._is_signed(side, source)), side

    def _source(self, operand: Operand) -> Instruction | None:
        """The instruction that computes it, casts apart."""
        if operand.kind == "expression":
            return operand.value  # type: ignore[no-any-return]
        source = self.function.definitions.get(operand.value) if operand.kind == "register" else None
        is_cast = source and (source.op in CASTS or str(source.callee).startswith("llvm.expect"))
        return self._source(source.operands[source.op == "call"]) if source and is_cast else source

    def _is_signed(self, operand: Operand, comparison: Instruction) -> bool:
        if comparison.op == "icmp" and comparison.flags[-1] not in ("eq", "ne"):
            return comparison.flags[-1][0] == "s"
        source = self._source(operand)
        if source and source.op == "load" and source.operands[0].kind == "register":
            name = self.debug.name(self.function.variables.get(source.operands[0].value), 0, source.type.size)
            return bool(name and name.signed)
        return bool(source and (source.op == "extractvalue" or "nsw" in source.flags))

    def text(self, operand: Operand, depth: int = 0) -> str:
        source = self._source(operand)
        if operand.kind in ("number", "zero"):
            return str(operand.value or 0)
        if operand.kind == "global":
            return "a literal" if operand.value.startswith(".") else f"&{operand.value.rpartition('.')[2]}"
        if not source or depth > _DEEPEST:
            return "..."
        parts = [self.text(part, depth + 1) for part in source.operands]
        return self._applied(source, parts, nested=depth > 0)

    def _applied(self, source: Instruction, parts: list[str], *, nested: bool) -> str:
        op = source.op
        if checked := re.match(r"llvm\.[su](\w+)\.with\.overflow", str(source.callee)):
            op, parts = checked[1], parts[1:]
        if op in _OPERATORS:
            text = f"{parts[0]} {_OPERATORS[op]} {parts[1]}"
            return f"({text})" if nested else text
        if op == "extractvalue":
            return parts[0] if nested else parts[0].removeprefix("(").removesuffix(")")
        if op == "alloca":
            name = self.debug.name(self.function.variables.get(str(source.result)), 0, 0)
            return f"&{name.text}" if name else "..."
        if op == "load":
            return parts[0][1:] if parts[0].startswith("&") else f"*{parts[0]}"
        if op == "call":
            return f"{parts[0].removeprefix('&')}({', '.join(parts[1:])})"
        return self._element(source, parts) if op == "getelementptr" else "..."

    def _element(self, source: Instruction, parts: list[str]) -> str:
        base, is_object = parts[0].removeprefix("&"), parts[0].startswith("&")
        if source.type.kind == "struct" and len(parts) > 2:
            member = source.result or f"(member {parts[2]})"  # Clang names it after the member, and may add digits.
            while member[-1:].isdigit() and member not in self.debug.member_names:
                member = member[:-1]
            return f"&{base}{'.' if is_object else '->'}{member or '...'}"
        return base if str(source.result).startswith("arraydecay") else f"&{base}[{parts[-1]}]"
