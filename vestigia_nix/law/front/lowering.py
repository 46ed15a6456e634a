"""Adds to a function's blocks the rules of C that clang's IR leaves unsaid."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

from vestigia_nix.law.front.constants import UndefinedConstant
from vestigia_nix.law.front.flow import successors
from vestigia_nix.law.front.function import is_lifetime
from vestigia_nix.law.front.ir import Blocks, Instruction, Operand, call_of, insert_before
from vestigia_nix.law.front.module import Module
from vestigia_nix.law.front.source import Group, Item, split

STATUS = "__vestigia_status"  # Takes what main is about to return.
_FIRST_WHOLE_SHIFT_CHECK = 19  # Older versions of clang truncate a count before they check it.
_TEMPORARY = re.compile(r"(ref\.tmp|tmp|coerce)\d*")
_Scope = Callable[[Instruction], bool]  # Says whether an instruction belongs to one block of the source.


def _instructions(blocks: Blocks) -> Iterator[Instruction]:
    return (instruction for block in blocks.values() for instruction in block)


def check_status(main: Blocks) -> None:
    """Each return statement is checked where it stands, so that a failure points at it."""
    stores = [i for i in _instructions(main) if i.op == "store" and i.operands[1].value == "retval"]
    loaded = {i.result for i in _instructions(main) if i.op == "load" and i.operands[0].value == "retval"}
    returns = [i for i in _instructions(main) if i.op == "ret" and i.operands and i.operands[0].value not in loaded]
    insert_before(main, {i: [call_of(STATUS, i.operands[0])] for i in (*stores, *returns)})


def end_scopes(module: Module, blocks: Blocks) -> None:
    """Clang marks no lifetime for a compound literal, or for a variable that a jump may bypass.

    Each of these expires where a run leaves its block: its value is gone, and the pointers to it are dead.
    """
    instructions = list(_instructions(blocks))
    marked = {i.operands[-1].value for i in instructions if is_lifetime(i)}
    unmarked = {str(i.result) for i in instructions if i.op == "alloca" and not i.operands} - marked
    declarations = {i.subject: i.variable for i in instructions if i.op == "declare"}
    uses: dict[str, dict[tuple[str, int], Instruction]] = {}
    for label, block in blocks.items():
        for index, instruction in enumerate(block):
            for name in (name for name in instruction.registers if name in unmarked and instruction.location):
                uses.setdefault(name, {})[label, index] = instruction
    additions: dict[Instruction, list[Instruction]] = {}
    for name, users in uses.items():
        first = next(iter(users.values()))
        if name in declarations or name.startswith(".compoundliteral"):
            is_inside = _by_debug_scope(module, declarations.get(name) or first.location)
        else:
            is_inside = _by_braces(module, name, first)
        for outside in _first_outside(blocks, list(users), is_inside) if is_inside else ():
            additions.setdefault(outside, []).append(Instruction("expire", subject=name))
    insert_before(blocks, additions)


def _by_debug_scope(module: Module, node: int | None) -> _Scope | None:
    around = module.debug.scopes(node)
    return (lambda instruction: around[0] in module.debug.scopes(instruction.location)) if len(around) > 1 else None


def _by_braces(module: Module, register: str, use: Instruction) -> _Scope | None:
    """A declaration that no run passes, as before the first case of a `switch`, has no debug information."""
    position = module.debug.position(use.location)
    if position is None or not register.isidentifier() or register == "retval" or _TEMPORARY.fullmatch(register):
        return None
    block = module.source.tree.around(position)
    while block.outer and block.outer.outer:
        if block.text == "{" and any(map(partial(_declares, register), split(block.items, ";"))):
            return lambda instruction: block.start < (module.debug.position(instruction.location) or 0) < block.end
        block = block.outer
    return None


def _declares(register: str, statement: list[Item]) -> bool:
    """Whether the statement starts as a declaration does, and names the variable. Clang may add digits to a name."""
    words = [item.text for item in statement]
    for index, item in enumerate(statement):
        if item.text in ("return", "goto", "case", "else", "do", "=") and "," not in words[index:]:
            return False
        inner = item.items[-1].text if isinstance(item, Group) and item.text == "(" and item.items else item.text
        is_named = inner.isidentifier() and re.fullmatch(rf"{re.escape(inner)}\d*", register)
        if index and is_named and words[0].isidentifier() and (words[1].isidentifier() or words[1] in "*{"):
            return words[0] not in ("case", "default")
    return False


def _first_outside(blocks: Blocks, starts: list[tuple[str, int]], is_inside: _Scope) -> set[Instruction]:
    """On each path from a start, the first access or call that belongs to a statement outside the scope."""
    waiting, seen, found = starts, set(), set()
    while waiting:
        label, index = waiting.pop()
        for instruction in blocks[label][index:]:
            acts = instruction.location and (instruction.address or instruction.op == "call")
            if acts and not is_lifetime(instruction) and not is_inside(instruction):
                found.add(instruction)
                break
        else:
            waiting += [(successor, 0) for successor in successors(blocks[label]) if successor not in seen]
            seen.update(successors(blocks[label]))
    return found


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
    insert_before(blocks, additions)


def _initialises(call: Instruction, pointer: Operand) -> bool:
    return str(call.callee).startswith("llvm.") or ("sret" in call.flags and pointer is call.operands[1])


def mark_undefined_constants(module: Module, name: str, blocks: Blocks) -> None:
    """Where clang left no code for such a constant, no run through the function can be judged."""
    if not module.unit.undefined_constants:
        return
    body, major = module.body_of(name), module.compiler.partition(".")[0]
    has_whole_check = major.isdigit() and int(major) >= _FIRST_WHOLE_SHIFT_CHECK
    code = {module.debug.position(i.location): i for i in reversed(list(_instructions(blocks))) if i.op != "phi"}
    for constant in (each for each in module.unit.undefined_constants if body.start < each.position < body.end):
        if constant.position not in code:
            next(iter(blocks.values())).insert(0, Instruction("unsupported", subject=described(module, constant)))
        elif constant.is_count and not has_whole_check:
            insert_before(blocks, {code[constant.position]: [Instruction("undefined", subject=constant.message)]})


def described(module: Module, constant: UndefinedConstant) -> str:
    place = module.source.place(constant.position)
    return f"the constant at {place}, whose value C leaves undefined and compilers disagree on: {constant.message}"


def mark_restricts(module: Module, blocks: Blocks) -> None:
    """The IR shows `restrict` only on parameters. We follow a local variable too, but not a member or a global."""
    debug, additions = module.debug, {}
    if "DW_TAG_restrict_type" not in module.text:
        return
    declared = (i for i in _instructions(blocks) if i.op == "declare" and not debug.is_declared_late(i.variable))
    variables = {i.subject for i in declared if debug.is_restricted(f"!{i.variable}")}
    allocas = {i.result for i in _instructions(blocks) if i.op == "alloca"}
    for serial, access in enumerate(i for i in _instructions(blocks) if i.address and i.accessed.kind == "ptr"):
        name = module.source.token_at(debug.position(access.location) or 0)
        if access.op == "store" and access.operands[1].kind == "register" and access.operands[1].value in variables:
            value, marked = access.operands[0], f"restricted {serial}"
            additions[access] = [Instruction("restrict", value.type, [value], result=marked)]
            additions[access][0].subject = access.operands[1].value
            access.operands[0] = Operand("register", value.type, marked)
        elif name in debug.restricted_outside_functions and access.operands[0].value not in allocas:
            subject = f"the restrict pointer {name}, which is a member or a global; give the flag -Drestrict="
            additions[access] = [Instruction("unsupported", subject=subject)]
    insert_before(blocks, additions)
