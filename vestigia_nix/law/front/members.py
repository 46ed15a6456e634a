"""Says which array a constant pointer into a global came from, so that an overflow into the next member is seen.

Clang writes the same constant for `&g` and for `g.first`, and only a number of bytes in an initialiser. So we read
how the source names the global there. Where it does so in several ways, an overflow makes the verdict inconclusive.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from vestigia_nix.law.front.ir import ADDRESS, INT, Blocks, Instruction, Operand, Type
from vestigia_nix.law.front.layout import Extent, Layout
from vestigia_nix.law.front.module import Module
from vestigia_nix.law.front.source import Group, Item, split

_UNEVALUATED = {"sizeof", "typeof", "__typeof", "__typeof__", "_Alignof", "__alignof__"}
Layouts = Callable[[str], Layout | None]  # For the name of a global, whichever module defines it.


class _Mention(NamedTuple):
    """A name with what follows it, such as `&g.keys[i]`."""

    path: list[str]  # Members' names, and `[` for each subscript.
    has_ampersand: bool


def confine_members(module: Module, layouts: Layouts, blocks: Blocks) -> None:
    for instruction in (instruction for block in blocks.values() for instruction in block):
        for position, operand in enumerate(instruction.operands):
            if operand.kind in ("global", "expression"):
                instruction.operands[position] = _in_code(module, layouts, instruction, instruction, operand)


def in_initialiser(module: Module, layouts: Layouts, holder: str, pointer: Operand) -> Operand:
    """A pointer in the initialiser of the global `holder`."""
    if not (found := _constant_address(layouts, pointer)):
        return pointer
    layout, offset = found
    if not (arrays := list(layout.arrays_at(offset, or_ending=True))):
        return pointer
    return _confined(pointer, _readings(module, _initialiser(module, holder), layout, offset), arrays)


def _in_code(
    module: Module, layouts: Layouts, instruction: Instruction, user: Instruction, operand: Operand
) -> Operand:
    """`user` is the instruction itself, or a constant expression among its operands."""
    if operand.kind == "expression":
        inner = operand.value
        inner.operands = [_in_code(module, layouts, instruction, inner, part) for part in inner.operands]
        if inner.op != "getelementptr" or not _has_members(_pointee(inner)):
            return operand
    if not (found := _constant_address(layouts, operand)):
        return operand
    layout, offset = found
    arrays = [array for array in layout.arrays_at(offset) if array.start == offset]
    is_access = operand is user.address
    if not arrays or (is_access and user.accessed.size <= arrays[-1].size):
        return operand
    if user.op == "getelementptr" and len(user.operands) > 2 and user.operands[1][::2] == ("number", 0):
        # This selects a member or an element, and its type says of what.
        indexed = [array for array in arrays if user.type.kind == "array" and array.size == user.type.size]
        return _confined(operand, set(indexed), arrays) if indexed else operand
    by_value = is_access or bool(user.by_value) or str(user.callee).startswith("llvm.mem")
    text = _text_of(module, instruction, operand if user is instruction else None)
    return _confined(operand, _readings(module, text, layout, offset, by_value=by_value), arrays)


def _confined(pointer: Operand, readings: set[Extent | None], arrays: list[Extent]) -> Operand:
    """A reading of None is the whole global."""
    if readings == {None}:
        return pointer
    start, size = min(filter(None, readings), key=lambda array: (array.size, array.start), default=arrays[-1])
    bounds = [Operand("number", INT, number) for number in (start, size)]
    flags = () if len(readings) == 1 else ("uncertain",)
    return Operand("expression", pointer.type, Instruction("confine", ADDRESS, [pointer, *bounds], flags=flags))


def _has_members(type_: Type) -> bool:
    return _has_members(type_.parts[0]) if type_.kind == "array" else type_.kind == "struct"


def _steps(pointer: Instruction) -> Iterator[tuple[int, Type]]:
    """For each index of a constant getelementptr: the bytes that it moves by, and the type that it arrives at."""
    type_ = pointer.type
    for position, index in enumerate(int(operand.value or 0) for operand in pointer.operands[1:]):
        if position and type_.kind == "struct":
            moved, type_ = type_.offsets[index], type_.parts[index]
        else:
            type_ = type_.parts[0] if position else type_
            moved = index * type_.size
        yield moved, type_


def _is_constant(pointer: Instruction) -> bool:
    return pointer.op == "getelementptr" and all(index.kind in ("number", "zero") for index in pointer.operands[1:])


def _pointee(pointer: Instruction) -> Type:
    return [pointer.type, *(type_ for _, type_ in _steps(pointer))][-1] if _is_constant(pointer) else INT


def _constant_address(layouts: Layouts, pointer: Operand) -> tuple[Layout, int] | None:
    """The layout of the global that it points into, and its offset there."""
    offset = 0
    while pointer.kind == "expression" and (pointer.value.op == "confine" or _is_constant(pointer.value)):
        offset += sum(moved for moved, _ in _steps(pointer.value)) if pointer.value.op != "confine" else 0
        pointer = pointer.value.operands[0]
    found = layouts(pointer.value) if pointer.kind == "global" else None
    return (found, offset) if found else None


def _text_of(module: Module, instruction: Instruction, operand: Operand | None) -> list[Item]:
    """The statement of an instruction. For an argument of a call, that argument alone if we can tell which it is."""
    position = module.debug.position(instruction.location)
    if position is None:
        return []
    if instruction.callee and operand and module.source.token_at(position) == instruction.callee:
        following = next((item for item in module.source.tree.around(position).items if item.start > position), None)
        arguments = split(following.items, ",") if isinstance(following, Group) else []
        if len(arguments) == len(instruction.operands) - 1 and "sret" not in instruction.flags:
            return next((text for text, o in zip(arguments, instruction.operands[1:], strict=True) if o is operand), [])
    return module.source.statement(position)


def _initialiser(module: Module, holder: str) -> list[Item]:
    position = module.declared_at(holder)
    return module.source.statement(position) if position is not None else []


def _readings(
    module: Module, text: list[Item], layout: Layout, offset: int, *, by_value: bool = False
) -> set[Extent | None]:
    """The arrays that the text may mean by a pointer to this offset. With `by_value`, a copied struct counts too."""

    def named_in(items: list[Item]) -> set[Extent | None]:
        ends = ((layout.follow(mention.path, offset), mention) for mention in _mentions(items, layout.name))
        return {end.array for end, mention in ends if end and (mention.has_ampersand or end.decays or by_value)}

    found = named_in(text)
    # A member may also be selected from something that clang folds to the global, such as a const pointer.
    selected = set(_detached_members(text, layout.name, of_any_name=not found))
    found = found or named_in(_const_definitions(module, text)) or named_in(module.source.tree.items)
    return found | {array for array, names in layout.arrays_at(offset).items() if names & selected}


def _const_definitions(module: Module, items: list[Item]) -> list[Item]:
    """Those of the const variables in a text, since clang puts their values in their place."""
    found = []
    for item in items:
        if isinstance(item, Group):
            found += _const_definitions(module, item.items)
        else:
            found += [part for at in module.source.constants.get(item.text, ()) for part in module.source.statement(at)]
    return found


def _mentions(items: list[Item], name: str) -> Iterator[_Mention]:
    flat = _without_parentheses(items)
    for index, item in enumerate(flat):
        previous = flat[index - 1].text if index else ""
        if previous in _UNEVALUATED:
            continue
        if isinstance(item, Group):
            yield from _mentions(item.items, name)
        elif item.text == name and previous not in (".", "->", "struct", "union"):
            rest, path = iter(flat[index + 1 :]), []
            while (step := next(rest, item).text) in (".", "->", "["):
                path.append("[" if step == "[" else next(rest, item).text)
            # `(&g)->a` is `g.a`, with the ampersand used up.
            is_arrow = index + 1 < len(flat) and flat[index + 1].text == "->"
            before = flat[index - 2].text if index > 1 else ""
            yield _Mention(path, (before if is_arrow and previous == "&" else previous) == "&")


def _without_parentheses(items: list[Item]) -> list[Item]:
    """Drops those that macros put around a name or a path."""
    found: list[Item] = []
    for item in items:
        if isinstance(item, Group) and item.text == "(" and not (found and found[-1].text in _UNEVALUATED):
            inner = _without_parentheses(item.items)
            if all(part.text in ("&", ".", "->", "[") or part.text.isidentifier() for part in inner):
                found += inner
                continue
        found.append(item)
    return found


def _detached_members(items: list[Item], name: str, *, of_any_name: bool) -> Iterator[str]:
    """The members that are selected from an expression in brackets, as in `(t + 1)->a`."""
    flat = _without_parentheses(items)
    for index, item in enumerate(flat):
        if isinstance(item, Group):
            yield from _detached_members(item.items, name, of_any_name=of_any_name)
        elif item.text in (".", "->") and 0 < index < len(flat) - 1:
            base = flat[index - 1]
            if of_any_name or (isinstance(base, Group) and base.text == "(" and any(_mentions(base.items, name))):
                yield from (part.text for part in flat[index + 1 : index + 6 : 2])
