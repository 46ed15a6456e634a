"""Turns setjmp and longjmp into ordinary branches, as Emscripten does.

longjmp notes its destination and returns. After each call that may have jumped, a function lands at its own setjmp if
that is the destination, and otherwise returns in turn.
"""

import re
from collections.abc import Callable

from vestigia_nix.law.front.flow import reachable, successors
from vestigia_nix.law.front.ir import ADDRESS, FLAG, INT, VOID, Blocks, Instruction, Operand, Signature, call_of

SETJMP = {"setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp"}
LONGJMP = {"longjmp", "_longjmp", "siglongjmp"}
INDIRECT_CALL = re.compile(r"\bcall [^@\n]*%[\w.]+\(")
SAVE, JUMPS_TO, IS_JUMPING, LAND = (f"__vestigia_{name}" for name in ("save", "jumps_to", "is_jumping", "land"))
_UNWIND = "unwind "


def lower(signature: Signature, blocks: Blocks, may_jump: Callable[[str | None], bool]) -> None:
    calls = [i for block in blocks.values() for i in block if i.op == "call"]
    landings = [_lower_setjmp(blocks, call, serial) for serial, call in enumerate(calls) if call.callee in SETJMP]
    after = {name: {i for label in reachable(blocks, [name]) for i in blocks[label]} for name in landings}
    for name in landings:
        _add_landing(blocks, name, after[name])
    for serial, call in enumerate(calls):
        if call.callee not in SETJMP and may_jump(call.callee):
            _branch_after(blocks, call, f"jump {serial}", [name for name in landings if call in after[name]])
    result = [] if signature.returns is VOID else [Operand("undefined", signature.returns)]
    blocks[_UNWIND] = [Instruction("ret", signature.returns, result)]


def _pointer(name: str) -> Operand:
    return Operand("register", ADDRESS, name)


def _split(blocks: Blocks, call: Instruction, new: str) -> list[Instruction]:
    """Moves what follows the call into a new block, and returns what is left of the old one."""
    label, block = next((label, block) for label, block in blocks.items() if call in block)
    blocks[new] = block[block.index(call) + 1 :]
    del block[block.index(call) + 1 :]
    for successor in successors(blocks[new]):
        for phi in (i for i in blocks[successor] if i.op == "phi"):
            phi.labels = [new if source == label else source for source in phi.labels]
    return block


def _lower_setjmp(blocks: Blocks, call: Instruction, serial: int) -> str:
    """The buffer gets the address of a token, which lives as long as this call of the function."""
    name = f"setjmp {serial}"
    token, value = _pointer(f"{name} token"), _pointer(f"{name} value")
    block = _split(blocks, call, name)
    block[-1:] = [
        call_of(SAVE, call.operands[1], token),
        Instruction("store", operands=[Operand("number", INT, 0), value]),
        Instruction("br", labels=[name]),
    ]
    blocks[name].insert(0, Instruction("load", INT, [value], result=call.result, location=call.location))
    next(iter(blocks.values()))[:0] = [Instruction("alloca", INT, result=slot.value) for slot in (token, value)]
    return name


def _add_landing(blocks: Blocks, name: str, later: set[Instruction]) -> None:
    """A variable that changed since the setjmp is indeterminate after the jump, unless it is volatile."""
    block = blocks[f"{name} landing"] = [
        call_of(LAND, returns=INT, result=f"{name} given"),
        Instruction("store", operands=[Operand("register", INT, f"{name} given"), _pointer(f"{name} value")]),
    ]
    for variable, stores in _clobbered(blocks, later).items():
        changed, label = _pointer(f"{name} changed {variable}"), f"{name} forget {variable}"
        next(iter(blocks.values())).insert(0, Instruction("alloca", FLAG, result=changed.value))
        for each in blocks.values():
            for index in reversed(range(len(each))):
                if each[index] in stores or (each[index].callee == SAVE and f"{name} token" in each[index].registers):
                    flag = Operand("number", FLAG, int(each[index] in stores))
                    each.insert(index, Instruction("store", operands=[flag, changed]))
        block += [
            Instruction("load", FLAG, [changed], result=label),
            Instruction("br", operands=[Operand("register", FLAG, label)], labels=[label, f"{label} done"]),
        ]
        blocks[label] = [Instruction("forget", subject=variable), Instruction("br", labels=[f"{label} done"])]
        block = blocks[f"{label} done"] = []
    block.append(Instruction("br", labels=[name]))


def _clobbered(blocks: Blocks, later: set[Instruction]) -> dict[str, list[Instruction]]:
    """The variables that a compiler may keep in registers, each with its stores after the setjmp."""
    instructions = [instruction for block in blocks.values() for instruction in block]
    roots = {i.subject: i.subject for i in instructions if i.op == "declare" and i not in later}
    stores: dict[str, list[Instruction]] = {}
    in_memory = set()
    for instruction in instructions:
        for operand in (o for o in instruction.operands if o.kind == "register" and o.value in roots):
            root, copies = roots[operand.value], str(instruction.callee).startswith("llvm.mem")
            if instruction.op == "getelementptr":
                roots[str(instruction.result)] = root
            elif operand is instruction.address or copies:
                writes = operand is instruction.operands[1] if copies else instruction.op != "load"
                if writes and instruction in later and "volatile" not in instruction.flags:
                    stores.setdefault(root, []).append(instruction)
            elif not str(instruction.callee).startswith("llvm."):
                in_memory.add(root)
    return {variable: found for variable, found in stores.items() if variable not in in_memory}


def _branch_after(blocks: Blocks, call: Instruction, name: str, landings: list[str]) -> None:
    def test(question: Instruction, then: str, otherwise: str) -> list[Instruction]:
        answer = Operand("register", FLAG, question.result)
        return [question, Instruction("br", operands=[answer], labels=[then, otherwise])]

    block = _split(blocks, call, f"{name} none")
    blocks[f"{name} none"].insert(0, call_of(LAND, returns=INT))  # Says plainly that no jump is under way here.
    tests = [*(f"{name} to {landing}" for landing in landings), _UNWIND]
    block += test(call_of(IS_JUMPING, returns=FLAG, result=name), tests[0], f"{name} none")
    for landing, label, following in zip(landings, tests, tests[1:], strict=False):
        question = call_of(JUMPS_TO, _pointer(f"{landing} token"), returns=FLAG, result=label)
        blocks[label] = test(question, f"{landing} landing", following)
