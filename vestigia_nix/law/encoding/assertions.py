"""Recognises the assertions that are written as a branch to a failure, as `assert` and the sanitizers' checks are."""

from functools import cache

from vestigia_nix.law.encoding import library
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.front.function import Function, is_lifetime
from vestigia_nix.law.front.ir import Unsupported
from vestigia_nix.law.front.module import Module, Program

_HARMLESS = {"alloca", "load", "store", "declare", "getelementptr", "zext", "sext", "trunc"}
_STATED = {Fault.ASSERTION, Fault.ABORT, Fault.NULL}
_DEEPEST = 4


def is_stated(fault: Fault | None) -> bool:
    """Whether a branch to this failure is an assertion of the law's, and not one that the compiler added."""
    return fault in _STATED


@cache
def doom(program: Program, module: Module, function: Function, label: str, depth: int = 0) -> Fault | None:
    """The failure that every run meets from this block on, before it can draw an input, branch or end."""
    nulls: set[str] = set()  # Registers that hold a null pointer, and plain variables that do.
    for instruction in function.blocks[label]:
        op, operands, name = instruction.op, instruction.operands, instruction.callee
        is_null = [o.kind == "zero" or (o.kind == "register" and o.value in nulls) for o in operands]
        if op == "store" and operands[1].kind == "register" and operands[1].value in function.plain:
            (nulls.add if is_null[0] else nulls.discard)(operands[1].value)
        elif op == "store" and is_null[1]:
            return Fault.NULL
        elif op == "load" and is_null[0] and operands[0].value in function.plain:
            nulls.add(str(instruction.result))
        elif op == "br" and not operands and depth < _DEEPEST and instruction.labels[0] not in function.loops:
            return doom(program, module, function, instruction.labels[0], depth + 1)
        elif name and not is_lifetime(instruction):
            if name == "reach_error":
                return Fault.ASSERTION
            try:
                defined = program.function(module, name)
            except Unsupported:
                return None
            if defined:
                return doom(program, *defined, defined[1].entry, depth + 1) if depth < _DEEPEST else None
            if not library.is_output(name):
                fails = library.failure(name, sv_comp=program.sv_comp)
                return fails[0] if fails else None
        elif op not in _HARMLESS and not name:
            return None
    return None
