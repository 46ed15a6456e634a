"""The values that a report shows beside a failed assertion: what it compared, and the byte arrays in its function."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from vestigia_nix.law.encoding.memory import Memory
from vestigia_nix.law.encoding.values import NO_PROVENANCE, Value
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.front.expressions import Expressions
from vestigia_nix.law.front.function import Function
from vestigia_nix.law.front.ir import Instruction, Operand, Unsupported
from vestigia_nix.law.front.module import Module
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import Term

_MOST_BYTES = 64
Shown = Callable[[], list[tuple[Name, Term]]]


@cache
def _wanted(module: Module, function: Function, call: Instruction) -> list[tuple[Name, Operand]]:
    found = list(Expressions(module, function).operands(call.operands[1]))
    for register, variable in function.variables.items():
        made, name = function.definitions.get(register), module.debug.name(variable, 0, 0)
        if made and name and made.type.kind == "array" and made.type.parts[0].bits == 8:
            found.append((name._replace(is_bytes=True), Operand("register", made.type, register)))
    return found


def operands_of(memory: Memory, value_of: Callable[[Operand], Value], call: Instruction) -> Shown:
    """Bytes are only read if the assertion turns out to fail."""
    frame, found = memory.recorder.frame, []
    for name, operand in _wanted(frame.module, frame.function, call):
        with suppress(KeyError, Unsupported):  # A short circuit may have skipped it.
            value = memory.recorder.state.narrowed(value_of(operand))
            target = memory.object(value.provenance) if value.provenance.op == "const" else None
            found.append((name, value, target and memory.content(target), operand.type.length))

    def shown() -> list[tuple[Name, Term]]:
        terms = []
        for name, value, content, size in found:
            if not name.is_bytes and value.provenance is NO_PROVENANCE:
                terms.append((name, value.bits))
            elif name.is_bytes and content and value.bits.op == "const" and 0 < size <= _MOST_BYTES:
                parts = [content.read(value.bits.value + at, 1) for at in range(size)]
                if all(part.uninit_mask.low == 0 and part.provenance is NO_PROVENANCE for part in parts):
                    terms.append((name, build.concat_all([part.bits for part in parts])))
        return terms

    return shown
