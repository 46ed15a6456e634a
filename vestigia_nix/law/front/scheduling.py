"""Marks the points at which another thread may run. runtime/threads.c defines the functions that it calls there."""

from contextlib import suppress
from typing import TYPE_CHECKING

from vestigia_nix.law.front.flow import NaturalLoop, analyse, reachable, successors
from vestigia_nix.law.front.ir import Blocks, Instruction, Unsupported, call_of
from vestigia_nix.law.front.module import Module

if TYPE_CHECKING:
    from vestigia_nix.law.front.program import Program

_YIELD, _HALT, _MAY_STALL = "__vestigia_yield", "__vestigia_halt", "__vestigia_may_stall"
_YIELDING = {_YIELD, *(f"pthread_{name}" for name in ("mutex_lock", "mutex_trylock", "spin_lock", "cond_wait", "join"))}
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
        if spins and not _can_end(blocks, loop):
            phis = sum(instruction.op == "phi" for instruction in blocks[header])
            blocks[header].insert(phis, call_of(_MAY_STALL))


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


def _can_end(blocks: Blocks, loop: NaturalLoop) -> bool:
    """Whether an exit tests an input, or a local variable that the loop steps. Other loops may wait for ever."""
    inside = [instruction for label in loop.blocks for instruction in blocks[label]]
    definitions = {instruction.result: instruction for instruction in inside}
    variables = {i.result for i in next(iter(blocks.values())) if i.op == "alloca"}

    def sources(registers: list[str]) -> set[str]:
        found, waiting = set(), list(registers)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                if definition := definitions.get(name):
                    waiting += [*definition.registers, *filter(None, [definition.callee])]
                    if definition.op == "phi":
                        waiting += [tested for label in definition.labels for tested in blocks[label][-1].registers]
        return found

    stores = (i for i in inside if i.op == "store" and i.operands[1].kind == "register")
    stepped = {to for i in stores if (to := i.operands[1].value) in variables and to in sources(i.registers[:-1])}
    for label in loop.blocks:
        exits = set(successors(blocks[label])) - loop.blocks
        if any(not exit_.startswith("handler.") for exit_ in exits):
            tested = sources(blocks[label][-1].registers)
            if tested & stepped or any("nondet_" in name for name in tested):
                return True
    return False
