"""A function's blocks, with what execution needs to know beforehand: their loops and plain variables."""

from functools import cached_property

from vestigia_nix.law.front.flow import NaturalLoop, analyse, immediate_dominators, successors
from vestigia_nix.law.front.ir import Blocks, Instruction, Signature

CLEANUP_SLOT = "cleanup.dest.slot"  # Where clang notes how to go on after leaving a scope.


def is_lifetime(instruction: Instruction) -> bool:
    return str(instruction.callee).startswith("llvm.lifetime.") and len(instruction.operands) > 1


def plain_variables(instructions: list[Instruction]) -> dict[str, Instruction]:
    """The scalar variables whose address is never taken. They need no model of memory."""
    found = {i.result: i for i in instructions if i.op == "alloca" and i.result and i.type.bits and not i.operands}
    for instruction in instructions:
        for position, operand in enumerate(instruction.operands):
            if operand.kind == "register" and operand.value in found and not is_lifetime(instruction):
                is_access = (instruction.op, position) in (("load", 0), ("store", 1))
                if not is_access or instruction.accessed != found[operand.value].type:
                    del found[operand.value]
    return found


class Function:
    def __init__(self, name: str, signature: Signature, blocks: Blocks) -> None:
        self.name = name
        self.signature = signature
        self.parameters = signature.parameters
        self.blocks = blocks
        self.entry = next(iter(blocks))
        self.order, self.loops = analyse(blocks)
        self.instructions = [instruction for block in blocks.values() for instruction in block]
        self.variables = {i.subject: i.variable for i in self.instructions if i.op == "declare"}

    @cached_property
    def plain(self) -> dict[str, Instruction]:
        return plain_variables(self.instructions)

    @cached_property
    def scoped(self) -> set[str]:
        """The variables that live only between their lifetime markers."""
        return {i.operands[-1].value for i in self.instructions if is_lifetime(i) and i.operands[-1].kind == "register"}

    @cached_property
    def outliving(self) -> set[str]:
        """The registers that are set in a loop and used after it. Which iteration set them depends on the path."""
        if not self.loops:
            return set()
        home = {i.result: label for label, block in self.blocks.items() for i in block}
        around: dict[str, NaturalLoop] = {label: loop for loop in self.loops.values() for label in loop.blocks}
        return {
            operand.value
            for label, block in self.blocks.items()
            for instruction in block
            for operand in instruction.operands
            if operand.kind == "register"
            and (loop := around.get(home.get(operand.value, "")))
            and label not in loop.blocks
        }

    @cached_property
    def definitions(self) -> dict[str, Instruction]:
        return {instruction.result: instruction for instruction in self.instructions if instruction.result}

    @cached_property
    def positions(self) -> dict[Instruction, tuple[str, int]]:
        """Each instruction's block, and its index there."""
        return {i: (label, index) for label, block in self.blocks.items() for index, i in enumerate(block)}

    @cached_property
    def dominators(self) -> dict[str, str]:
        return immediate_dominators(self.blocks, self.order)

    def needed_after(self, point: Instruction) -> list[str]:
        """The registers, variables apart, that are set on every path to an instruction and may be used after it."""
        label, index = self.positions[point]
        earlier, above = self.blocks[label][:index], label
        while above in self.dominators:
            above = self.dominators[above]
            earlier = self.blocks[above] + earlier
        before = set(earlier)
        used = {name for i in self.instructions if i not in before and i is not point for name in i.registers}
        in_loop = [loop.blocks for loop in self.loops.values() if label in loop.blocks]
        for blocks in in_loop:  # The next iteration uses again what was set before the loop.
            inside = [i for each in blocks for i in self.blocks[each]]
            used |= {name for i in inside for name in i.registers} - {i.result for i in inside}
        return [i.result for i in earlier if i.result in used and i.op != "alloca" and i.result not in self.outliving]

    @cached_property
    def kept(self) -> set[str]:
        """The registers that are used as values, and not only to reach memory."""
        return {
            operand.value
            for i in self.instructions
            if i.op != "getelementptr"
            for operand in i.operands
            if operand.kind == "register" and operand is not i.address
        }

    @cached_property
    def escaping(self) -> set[str]:
        """The registers from which a kept pointer is derived."""
        found = set(self.kept)
        for instruction in reversed(self.instructions):
            if instruction.op == "getelementptr" and instruction.result in found:
                found.update(instruction.registers[:1])
        return found

    @cached_property
    def partial_loads(self) -> set[str | None]:
        """The loads that may see uninitialised bits: of bit-fields, and of structs on their way to or from a call."""
        passed = {name for instruction in self.instructions for name in instruction.passed_on}
        return {
            i.result
            for i in self.instructions
            if i.op == "load" and (i.result in passed or str(i.result).startswith("bf.load"))
        }

    @cached_property
    def cleanup_blocks(self) -> set[str]:
        """The blocks that only end lifetimes. Paths that meet in one part again, so they are better left unmerged."""
        return {
            label
            for label, block in self.blocks.items()
            if label not in self.loops
            and all(is_lifetime(i) or (i.op == "load" and i.operands[0].value == CLEANUP_SLOT) for i in block[:-1])
            and (block[-1].op == "switch" or (block[-1].op == "br" and not block[-1].operands))
            and len(block) > 1
        }

    def leaves(self, label: str, loop: NaturalLoop) -> bool:
        """Whether a block is outside the loop, or seems to leave it at the end of a scope or of a condition with &&."""
        block = self.blocks[label]
        if block[0].op == "phi" and not loop.blocks.issuperset(successors(block)):
            return True
        breaks = (i.op == "store" and i.operands[1].value == CLEANUP_SLOT and i.operands[0].value for i in block)
        return label not in loop.blocks or any(breaks)

    def destination(self, start: Instruction) -> int | None:
        """The variable that an instruction's result is first stored in, perhaps widened."""
        return self._destinations.get(start.result)

    @cached_property
    def _destinations(self) -> dict[str | None, int | None]:
        found: dict[str | None, int | None] = {}
        for instruction in reversed(self.instructions):
            sources = [operand.value for operand in instruction.operands if operand.kind == "register"]
            if instruction.op == "store":
                target = instruction.operands[1]
                if instruction.operands[0].kind == "register" == target.kind:
                    found[sources[0]] = self.variables.get(target.value)
            elif instruction.op in ("zext", "sext") and instruction.result in found:
                found |= dict.fromkeys(sources, found[instruction.result])
        return found
