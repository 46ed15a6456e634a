"""Adds to a function's blocks the rules of C that clang's IR leaves unsaid."""

import re
from collections.abc import Iterator
from itertools import pairwise

from vestigia_nix.law.front.flow import reachable, successors
from vestigia_nix.law.front.function import is_lifetime
from vestigia_nix.law.front.ir import ADDRESS, BYTE, INT, Blocks, Instruction, Operand, Place, Type, call_of
from vestigia_nix.law.front.module import Module
from vestigia_nix.law.front.syntax import struct

STATUS = "__vestigia_status"  # Takes what main is about to return.
UNSEQUENCED = "__vestigia_unsequenced"  # Takes the addresses of two accesses that C does not order.
UNORDERED = "an object is changed and also accessed in one expression, in no defined order"
_FIRST_WHOLE_SHIFT_CHECK = 19  # Older versions of clang truncate a count before they check it.
_MOST_STATEMENT_LINES = 20
_TEMPORARY = re.compile(r"(ref\.tmp|tmp|coerce)\d*")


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


def refuse_hangs(blocks: Blocks) -> None:
    """Firmware ends a failed assertion in `for (;;);`. That must not discard the run as an assumption would."""
    idle = {label for label, block in blocks.items() if all(i.op in ("br", "fence") and not i.registers for i in block)}
    busy = blocks.keys() - idle
    for label in sorted(idle):
        if all(idle.issuperset(successors(blocks[each])) for each in reachable(blocks, [label], busy)):
            subject = "an endless loop that does nothing; if such runs do not matter, discard them by vestigia_assume"
            blocks[label].insert(0, Instruction("unsupported", subject=subject, location=blocks[label][-1].location))


def seal_constants(module: Module, blocks: Blocks) -> None:
    """A const local is written only by its initialiser, and an array in a call's result ends with its statement."""
    instructions, additions = list(_instructions(blocks)), {}
    declared = {i.subject: i.variable for i in instructions if i.op == "declare"}
    constants = {name for name, variable in declared.items() if module.debug.is_constant(variable)}
    allocas = {str(i.result): i.type for i in instructions if i.op == "alloca"}
    temporaries = {name for name in allocas if name not in declared and _TEMPORARY.fullmatch(name)}
    roots, written = {name: name for name in (constants & allocas.keys()) | temporaries}, set()
    for instruction, following in pairwise(instructions):
        for operand in (o for o in instruction.operands if o.kind == "register" and o.value in roots):
            root, is_store = roots[operand.value], instruction.op == "store"
            if instruction.op == "getelementptr":
                roots[str(instruction.result)] = root
            elif root in temporaries:
                if is_store and operand is not instruction.address and instruction.operands[1].value in declared:
                    additions[following] = [Instruction("end", subject=root)]
            elif operand is instruction.address:
                if is_store and operand.value in written:
                    additions[instruction] = [Instruction("undefined", subject="a write to a constant")]
                if is_store and operand.value == root and allocas[root].bits:
                    written.add(root)
            elif is_store or (instruction.op == "call" and not _initialises(instruction, operand)):
                additions[instruction] = [Instruction("seal", operands=[operand])]
    _insert(blocks, additions)


def _initialises(call: Instruction, pointer: Operand) -> bool:
    return str(call.callee).startswith("llvm.") or ("sret" in call.flags and pointer is call.operands[1])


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
    # To compare a variable's address would take it, and slow every access to it.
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
            if one.address == other.address and one is not other:
                found[instruction] = [Instruction("undefined", subject=UNORDERED)]
            elif one.address and other.address and variables.isdisjoint((one.address.value, other.address.value)):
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
    if operand.kind != "global" or (user.op == "getelementptr" and user.type.kind == "struct"):
        return operand
    name = operand.value.split(".")[1] if "." in operand.value else operand.value  # A static local is `function.name`.
    first = module.debug.first_array(module.metadata_of(operand.value))
    if not first or not name.isidentifier():
        return operand
    (depth, size), statement = first, _statement(module, module.debug.place(user.location))
    statement = re.sub(r"\bsizeof[\s(]*\w+", "", statement)
    paths = re.findall(rf"(?<![\w.>]){name}\b((?:[\s)]*(?:(?:\.|->)\s*\w+|\[[^]]*\]))*)", statement)
    if not paths or any(len(re.findall(r"\.|->", path)) < depth for path in paths):
        return operand
    holder = struct([Type("array", size, 1, parts=(BYTE,), length=size), INT], packed=True)
    indices = [Operand("number", INT, 0)] * 2
    return Operand("expression", ADDRESS, Instruction("getelementptr", holder, [operand, *indices]))


def _statement(module: Module, place: Place) -> str:
    text = ""
    for line in range(place.line or 0, (place.line or 0) + _MOST_STATEMENT_LINES):
        text += module.source_lines.get(Place(place.file, line), "")
        if ";" in text:
            break
    return text
