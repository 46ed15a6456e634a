"""Marks the points at which another thread may run. runtime/threads.c defines the functions that it calls there."""

from contextlib import suppress
from typing import TYPE_CHECKING

from vestigia_nix.law.front.flow import NaturalLoop, analyse, reachable, successors
from vestigia_nix.law.front.ir import Blocks, Instruction, Unsupported, call_of
from vestigia_nix.law.front.module import Module

if TYPE_CHECKING:
    from vestigia_nix.law.front.program import Program

_YIELD, _HALT, MAY_STALL = "__vestigia_yield", "__vestigia_halt", "__vestigia_may_stall"
_YIELDING = {_YIELD, *(f"pthread_{name}" for name in ("mutex_lock", "mutex_trylock", "spin_lock", "cond_wait", "join"))}
STALLS = "(the thread goes no further)"  # The name of the input that MAY_STALL draws.
_DEEPEST = 4


def add_yields(program: "Program", module: Module, blocks: Blocks, *, is_main: bool) -> None:
    for block in blocks.values():
        for index, instruction in reversed(list(enumerate(block))):
            if instruction.is_atomic or (is_main and instruction.op == "ret"):
                block.insert(index, call_of(_YIELD if instruction.is_atomic else _HALT))
                block[index].location = instruction.location
    for header, loop in analyse(blocks)[1].items():
        stops = _yielding(program, module, blocks, 0) | (blocks.keys() - loop.blocks)
        spins = header not in stops and header in reachable(blocks, successors(blocks[header]), stops)
        if spins and not _ends_at_will(blocks[header], loop):
            phis = sum(instruction.op == "phi" for instruction in blocks[header])
            blocks[header].insert(phis, call_of(MAY_STALL))


def _yielding(program: "Program", module: Module, blocks: Blocks, depth: int) -> set[str]:
    """The blocks that are sure to yield."""

    def yields(instruction: Instruction) -> bool:
        name = instruction.callee
        if instruction.is_atomic or name in _YIELDING:
            return True
        owner = program.owner(module, name) if name and depth < _DEEPEST else None
        if name and owner and name in owner.definitions:
            with suppress(Unsupported):
                inner = owner.blocks(name)
                quiet = reachable(inner, [next(iter(inner))], _yielding(program, owner, inner, depth + 1))
                return all(inner[label][-1].op != "ret" for label in quiet)
        return False

    return {label for label, block in blocks.items() if any(map(yields, block))}


def _ends_at_will(header: list[Instruction], loop: NaturalLoop) -> bool:
    """Whether the loop is `while (nondet_bool())`."""
    if len(header) != 2 or not str(header[0].callee).endswith("nondet_bool"):
        return False
    return header[1].registers == [header[0].result] and not loop.blocks.issuperset(header[1].labels)
