"""Checks that the argument for a parameter such as `key[static 32]` has so many elements."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from vestigia_nix.law.front.ir import INT, Blocks, Instruction, Operand, Signature, call_of
from vestigia_nix.law.front.module import Module
from vestigia_nix.law.front.source import Group, Item, split

HAS_ROOM = "__vestigia_has_room"  # Takes a pointer, a number of elements, and the size of one.
_STATIC_BOUND = re.compile(r"\[[\w\s]*\bstatic\b")
_Parameters = list[list[Item]]


def check_static_bounds(modules: Sequence[Module], module: Module, name: str, head: Signature, blocks: Blocks) -> None:
    """`modules` are all that may declare the function."""
    arguments = [Operand("register", *parameter) for parameter in zip(head.takes, head.parameters, strict=True)]
    entry, checked = next(iter(blocks.values())), set()
    start = next((i for block in blocks.values() for i in block if i.location), entry[0])

    def add(block: list[Instruction], check: Instruction) -> None:
        check.location = start.location
        block.insert(0, check)

    for position, size in head.least_bytes.items():
        add(entry, call_of(HAS_ROOM, arguments[position], Operand("number", INT, size), Operand("number", INT, 1)))
        checked.add(arguments[position].value)
    declarations = [found for each in modules for found in _declarations(each).get(name, ())]
    if not declarations:
        return
    variables = [i.variable for block in blocks.values() for i in block if i.op == "declare"]
    declared = module.debug.parameters(variables)
    by_name = {argument.value: argument for argument in arguments}
    # The definition comes first, since clang has worked out its bounds.
    for parameters in sorted(declarations, key=lambda found: found not in _definitions(module)):
        for position, bound in _bounds(parameters):
            register, size = declared.get(position, ("", 0))
            if register in checked:
                continue
            checked.add(register)
            computed = _computed(module, blocks, bound) if parameters in _definitions(module) else None
            block, count = computed or (entry, _written(bound, parameters, declared, by_name))
            if count and size and register in by_name:
                add(block, call_of(HAS_ROOM, by_name[register], count, Operand("number", INT, size)))
            else:
                subject = f"a [static] bound of {name} that we cannot work out; repeat it in the function's definition"
                add(entry, Instruction("unsupported", subject=subject))


@cache
def _declarations(module: Module) -> dict[str, list[_Parameters]]:
    found: dict[str, list[_Parameters]] = {}
    for name, parameters, _ in _with_bounds(module):
        found.setdefault(name, []).append(parameters)
    return found


@cache
def _definitions(module: Module) -> list[_Parameters]:
    return [parameters for _, parameters, has_body in _with_bounds(module) if has_body]


def _with_bounds(module: Module) -> Iterator[tuple[str, _Parameters, bool]]:
    """Each function that is declared with such a parameter: its name, its parameters and whether a body follows."""
    items = module.source.tree.items if _STATIC_BOUND.search(module.source.text) else []
    for name, group, following in zip(items, items[1:], items[2:], strict=False):
        if isinstance(group, Group) and group.text == "(" and any(_bounds(parameters := split(group.items, ","))):
            yield name.text, parameters, following.text == "{"


def _bounds(parameters: _Parameters) -> Iterator[tuple[int, Group]]:
    for position, items in enumerate(parameters):
        for item in items:
            if isinstance(item, Group) and item.text == "[" and any(part.text == "static" for part in item.items):
                yield position, item


def _computed(module: Module, blocks: Blocks, bound: Group) -> tuple[list[Instruction], Operand] | None:
    """A bound that is no constant, and the block after it. The sanitizer's check that it is positive shows it."""
    position = -1  # Of the last instruction that has one.
    for block in (block for label, block in blocks.items() if not label.startswith("handler.")):
        position = next(filter(None, (module.debug.position(i.location) for i in reversed(block[:-1]))), position)
        handler = blocks[block[-1].labels[-1]] if len(block) > 1 and block[-1].labels else []
        if handler and "vla_bound" in str(handler[0].callee) and bound.start < position < bound.end:
            return blocks[block[-1].labels[0]], block[-2].operands[0]
    return None


def _written(
    bound: Group, parameters: _Parameters, declared: dict[int, tuple[str, int]], by_name: dict[str, Operand]
) -> Operand | None:
    """The bound in a declaration, if it is a number or another parameter."""
    items = [item for item in bound.items if item.text not in ("static", "const", "restrict")]
    while len(items) == 1 and isinstance(items[0], Group):
        items = items[0].items
    if len(items) != 1:
        return None
    if number := re.fullmatch(r"([1-9]\d{0,8})[uUlL]*", items[0].text):
        return Operand("number", INT, int(number[1]))
    names = [words[-1].text if words else "" for words in parameters]
    return by_name.get(declared.get(names.index(items[0].text), ("", 0))[0]) if items[0].text in names else None
