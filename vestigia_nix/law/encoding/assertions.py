"""Recognises branches that can only fail, as those of the sanitizers' checks and of `if (bad) abort();` do."""

from functools import cache

from vestigia_nix.law.encoding import library
from vestigia_nix.law.encoding.formatting import PRINTS
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.front.claims import ASSERTIONS, is_null
from vestigia_nix.law.front.function import Function, is_lifetime
from vestigia_nix.law.front.ir import Instruction, Unsupported
from vestigia_nix.law.front.lowering import STATUS
from vestigia_nix.law.front.module import Module
from vestigia_nix.law.front.program import Program

_HARMLESS = {"alloca", "load", "store", "declare", "getelementptr", "zext", "sext", "trunc"}
_STATED = {Fault.ASSERTION, Fault.ABORT, Fault.NULL, Fault.EXIT}
_DEEPEST = 4


def is_stated(fault: Fault | None) -> bool:
    """Whether a branch to this failure is written in the source, and not one that the compiler added."""
    return fault in _STATED


@cache
def certain_fault(program: Program, module: Module, function: Function, label: str, depth: int = 0) -> Fault | None:
    """The failure that every run meets from this block on, before it can draw an input, branch or end."""
    for instruction in function.blocks[label]:
        op, name = instruction.op, instruction.callee
        if op == "store" and is_null(function, instruction):
            return Fault.NULL
        if op == "br" and not instruction.operands and depth < _DEEPEST and instruction.labels[0] not in function.loops:
            return certain_fault(program, module, function, instruction.labels[0], depth + 1)
        if name and not is_lifetime(instruction):
            if name not in PRINTS or program.owner(module, name):
                return _fault_of_call(program, module, instruction, depth)
        elif op not in _HARMLESS and not name:
            return None
    return None


def _fault_of_call(program: Program, module: Module, call: Instruction, depth: int) -> Fault | None:
    name, constant = str(call.callee), call.operands[-1].value if call.operands[-1].kind == "number" else None
    if name == "reach_error":
        return Fault.ASSERTION
    try:
        defined = program.function(module, name) if program.owner(module, name) else None
    except Unsupported:
        return None
    if defined:
        return certain_fault(program, *defined, defined[1].entry, depth + 1) if depth < _DEEPEST else None
    if name in ASSERTIONS and constant == 0:
        return Fault.ASSERTION
    if name in (*library.EXITS, STATUS) and constant and not program.sv_comp:
        return Fault.EXIT
    fails = library.failure(name, sv_comp=program.sv_comp)
    return fails[0] if fails else None
