"""Adds to a function's blocks the rules of C that clang's IR leaves unsaid."""

import re
from collections.abc import Iterator

from vestigia_nix.law.front.flow import successors
from vestigia_nix.law.front.function import is_lifetime
from vestigia_nix.law.front.ir import ADDRESS, INT, Blocks, Instruction, Operand, Place, Type, call_of
from vestigia_nix.law.front.module import Module

STATUS = "__vestigia_status"  # Takes what main is about to return.
UNSEQUENCED = "__vestigia_unsequenced"  # Takes the addresses of two accesses that C does not order.
_FIRST_WHOLE_SHIFT_CHECK = 19  # Older versions of clang truncate a count before they check it.
_MOST_STATEMENT_LINES = 20


def _instructions(blocks: Blocks) -> Iterator[Instruction]:
    return (instruction for block in blocks.values() for instruction in block)


def _insert(blocks: Blocks, additions: dict[Instruction, list[Instruction]]) -> None:
    """Puts instructions before others, at the same place in the source."""
    for following, added in additions.items():
        for instruction in added:
            instruction.location = following.location
    for block in blocks.values() if additions else ():
        block[:] = [each for instruction in block for each in (*additions.get(instruction, ()), instruction)]


def check_status(main: Blocks) -> None:
    """Each return statement is checked where it stands, so that a failure points at it."""
    stores = [i for i in _instructions(main) if i.op == "store" and i.operands[1].value == "retval"]
    loaded = {i.result for i in _instructions(main) if i.op == "load" and i.operands[0].value == "retval"}
    returns = [i for i in _instructions(main) if i.op == "ret" and i.operands and i.operands[0].value not in loaded]
    _insert(main, {i: [call_of(STATUS, i.operands[0])] for i in (*stores, *returns)})


def end_scopes(module: Module, blocks: Blocks) -> None:
    """Clang marks no lifetime for a compound literal, or a variable near a label. These end with their block."""
    instructions, debug = list(_instructions(blocks)), module.debug
    marked = {i.operands[-1].value for i in instructions if is_lifetime(i)}
    unmarked = {i.result for i in instructions if i.op == "alloca" and not i.operands and i.result not in marked}
    additions: dict[Instruction, list[Instruction]] = {}
    for label, block in blocks.items():
        for index, instruction in enumerate(block):
            if instruction.op == "declare":
                born, scopes = [instruction.subject], instruction.variable
            else:
                born = [name for name in instruction.registers if name.startswith(".compoundliteral")]
                scopes = instruction.location
            for name in (name for name in born if name in unmarked and scopes):
                unmarked.remove(name)
                if len(around := debug.scopes(scopes)) > 1:
                    if instruction.op != "declare":
                        additions.setdefault(instruction, []).append(Instruction("forget", subject=name))
                    for outside in _first_outside(module, blocks, (label, index), around[0]):
                        additions.setdefault(outside, []).append(Instruction("end", subject=name))
    _insert(blocks, additions)


def _first_outside(module: Module, blocks: Blocks, start: tuple[str, int], scope: str) -> Iterator[Instruction]:
    """On each path from the start, the first access or call that belongs to a statement outside the scope."""
    waiting, seen = [start], set()
    while waiting:
        label, index = waiting.pop()
        for instruction in blocks[label][index:]:
            acts = instruction.location and (instruction.address or instruction.op == "call")
            if acts and not is_lifetime(instruction) and scope not in module.debug.scopes(instruction.location):
                yield instruction
                break
        else:
            waiting += [(successor, 0) for successor in successors(blocks[label]) if successor not in seen]
            seen.update(successors(blocks[label]))


def mark_undefined(module: Module, blocks: Blocks) -> None:
    """Makes a failure of what clang only warns about, and of unsequenced accesses that it cannot see."""
    major = module.compiler.partition(".")[0]
    options = ["unsequenced"]
    if not major.isdigit() or int(major) < _FIRST_WHOLE_SHIFT_CHECK:
        options.append("shift-count-overflow")
    warned = {warning.place: warning.message for warning in module.unit.warnings if warning.option in options}
    additions = _unsequenced(blocks)
    for block in blocks.values() if warned else ():
        for instruction in (i for i in block if i.op not in ("phi", "br") and not is_lifetime(i)):
            if message := warned.get(module.debug.place(instruction.location)):
                additions[instruction] = [Instruction("undefined", subject=message)]
    _insert(blocks, additions)


def _unsequenced(blocks: Blocks) -> dict[Instruction, list[Instruction]]:
    """Finds `x++` beside another access in one expression, as in `p->n = p->n++`. Their addresses must differ.

    Unoptimised IR passes values between statements through memory, so registers tell what an expression consists of.
    A call, a comma and a choice each order their operands, and pass no increment on.
    """
    loads: dict[str, list[Instruction]] = {}  # For each register, the unsequenced loads that it comes from.
    sources: dict[str, list[Instruction]] = {}  # The same through arithmetic alone.
    steps: dict[Instruction, Instruction] = {}  # The loads of increments, each with its store.
    found: dict[Instruction, list[Instruction]] = {}
    variables = {i.result for i in _instructions(blocks) if i.op == "alloca"}
    for instruction in _instructions(blocks):
        if instruction.op in ("phi", "select"):
            continue
        parts = [loads.get(name, []) for name in instruction.registers]
        if is_increment := _is_increment(instruction, sources):
            steps[sources[instruction.operands[0].value][0]] = instruction
        pairs = [(a, b) for at, part in enumerate(parts) for a in part if a in steps for b in _others(parts, at)]
        if instruction.op == "store" and not is_increment:
            pairs += [(load, instruction) for part in parts for load in part if load in steps]
        for one, other in pairs if not is_increment else ():
            # Clang warns of a variable that is named twice, and taking its address would slow every access to it.
            if one.address and other.address and variables.isdisjoint((one.address.value, other.address.value)):
                found.setdefault(instruction, []).append(call_of(UNSEQUENCED, one.address, other.address))
        ordered = instruction.op == "call" and ".with.overflow." not in str(instruction.callee)
        if instruction.result and not ordered:
            own = [instruction] if instruction.op == "load" else []
            loads[instruction.result] = list(dict.fromkeys([*own, *(load for part in parts for load in part)]))[:64]
            inherited = [load for name in instruction.registers for load in sources.get(name, [])]
            sources[instruction.result] = own or inherited[:2]
    return found


def _others(parts: list[list[Instruction]], position: int) -> list[Instruction]:
    return [load for at, part in enumerate(parts) if at != position for load in part if load not in parts[position]]


def _is_increment(store: Instruction, sources: dict[str, list[Instruction]]) -> bool:
    """Whether it writes back to the very operand that its value was loaded from, as `x++` and `x += 2` do."""
    if store.op != "store" or store.operands[0].kind != "register" or store.is_atomic:
        return False
    loads = sources.get(store.operands[0].value, [])
    return len(loads) == 1 and loads[0].address == store.address and loads[0].location == store.location


def name_first_members(module: Module, blocks: Blocks) -> None:
    """Clang writes `g` for both `&g` and `g.first`, if g is a global. The source tells which is a member's array."""
    for instruction in _instructions(blocks):
        for position, operand in enumerate(instruction.operands):
            if instruction.location and operand is not instruction.address:
                instruction.operands[position] = _as_member(module, instruction, operand)


def _as_member(module: Module, user: Instruction, operand: Operand) -> Operand:
    if operand.kind == "expression" and operand.value.op == "getelementptr" and operand.value.type.kind != "struct":
        operand.value.operands[0] = _as_member(module, user, operand.value.operands[0])
    if operand.kind != "global" or "%struct." not in module.global_texts.get(operand.value, "")[:200]:
        return operand
    if user.op == "getelementptr" and user.type.kind == "struct":
        return operand
    variable = module.variable(operand.value)
    depth = _depth_of_first_array(variable.type)
    name = operand.value.split(".")[1] if "." in operand.value else operand.value  # A static local is `function.name`.
    if not depth or not name.isidentifier():
        return operand
    uses = re.findall(rf"(?<![\w.>]){name}\b((?:\s*\.\s*\w+)*)", _statement(module, module.debug.place(user.location)))
    whole = re.search(rf"&\s*\(*\s*{name}\b(?!\s*\)*\s*\.)", _statement(module, module.debug.place(user.location)))
    if whole or not any(path.count(".") >= depth for path in uses):
        return operand
    indices = [Operand("number", INT, 0)] * (depth + 1)
    return Operand("expression", ADDRESS, Instruction("getelementptr", variable.type, [operand, *indices]))


def _depth_of_first_array(type_: Type) -> int:
    depth = 0
    while type_.kind == "struct" and type_.parts:
        type_, depth = type_.parts[0], depth + 1
    return depth if type_.kind == "array" else 0


def _statement(module: Module, place: Place) -> str:
    text = ""
    for line in range(place.line or 0, (place.line or 0) + _MOST_STATEMENT_LINES):
        text += module.source_lines.get(Place(place.file, line), "")
        if ";" in text:
            break
    return text
