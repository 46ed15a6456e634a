"""The order of a function's blocks and its loops. A loop with several entrances is first given a single one."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

from vestigia_nix.law.front.ir import ADDRESS, INT, Blocks, Instruction, Operand, Unsupported

_MOST_REPAIRS = 200


@dataclass(eq=False)
class NaturalLoop:
    header: str
    blocks: set[str]


def successors(block: list[Instruction]) -> list[str]:
    return block[-1].labels if block[-1].op in ("br", "switch") else []


def reachable(blocks: Blocks, starts: Iterable[str], avoiding: Container[str] = ()) -> set[str]:
    found, stack = set(), list(starts)
    while stack:
        if (label := stack.pop()) not in found and label not in avoiding and label in blocks:
            found.add(label)
            stack += successors(blocks[label])
    return found


def immediate_dominators(blocks: Blocks, order: dict[str, int]) -> dict[str, str]:
    """For each reachable block but the first. Every loop has one entrance, so one pass in order suffices."""
    found: dict[str, str] = {}
    for label in order:
        for successor in (successor for successor in successors(blocks[label]) if order[successor] > order[label]):
            one, other = label, found.get(successor, label)
            while one != other:
                one, other = (found[one], other) if order[one] > order[other] else (one, found[other])
            found[successor] = one
    return found


def _order(blocks: Blocks) -> dict[str, int]:
    entry = next(iter(blocks))
    finished, seen = [], {entry}
    stack = [(entry, successors(blocks[entry])[:])]
    while stack:
        label, waiting = stack[-1]
        if not waiting:
            finished.append(label)
            stack.pop()
        elif (successor := waiting.pop()) not in seen:
            if successor not in blocks:
                raise Unsupported(f"a jump to the missing block {successor}")
            seen.add(successor)
            stack.append((successor, successors(blocks[successor])[:]))
    return {label: position for position, label in enumerate(reversed(finished))}


def _closure(starts: Iterable[str], edges: dict[str, list[str]], order: dict[str, int], header: str) -> set[str]:
    """What can be reached from the starts without passing the header or anything before it."""
    found, stack = {header}, list(starts)
    while stack:
        if (label := stack.pop()) not in found and order[label] > order[header]:
            found.add(label)
            stack += edges[label]
    return found


def analyse(blocks: Blocks) -> tuple[dict[str, int], dict[str, NaturalLoop]]:
    """Each reachable block's position in reverse postorder, and the loops by header, outermost first."""
    for repair in range(_MOST_REPAIRS):
        order, loops = _order(blocks), {}
        forward = {label: successors(blocks[label]) for label in order}
        backward: dict[str, list[str]] = {label: [] for label in order}
        for label in order:
            for successor in forward[label]:
                backward[successor].append(label)
        for header, position in order.items():
            if latches := [label for label in backward[header] if order[label] >= position]:
                body = _closure(latches, backward, order, header)
                if any(source not in body for label in body - {header} for source in backward[label]):
                    body &= _closure(forward[header], forward, order, header)
                    _funnel(
                        blocks,
                        [label for label in order if label in body and not body.issuperset(backward[label])],
                        repair,
                    )
                    break
                loops[header] = NaturalLoop(header, body)
        else:
            return order, loops
    raise Unsupported(f"more than {_MOST_REPAIRS} jumps into the middle of loops")


def _funnel(blocks: Blocks, entrances: list[str], serial: int) -> None:
    """Sends every jump to an entrance through one new block, with a new variable that says where it was going."""
    if any(blocks[label][0].op == "phi" for label in entrances):
        raise Unsupported("a jump into the middle of an expression")
    name = f"entrance {serial}"
    slot, loaded = Operand("register", ADDRESS, name), Operand("register", INT, f"{name} loaded")
    cases = [Operand("number", INT, number) for number in range(len(entrances))]
    for source, block in list(blocks.items()):
        for position, label in enumerate(successors(block)):
            if label in entrances:
                edge = successors(block)[position] = f"{name} {source} {label}"
                choice = Instruction("store", operands=[cases[entrances.index(label)], slot])
                blocks[edge] = [choice, Instruction("br", labels=[name])]
    next(iter(blocks.values())).insert(0, Instruction("alloca", INT, result=name))
    switch = Instruction("switch", operands=[loaded, *cases[1:]], labels=entrances)
    blocks[name] = [Instruction("load", INT, [slot], result=loaded.value), switch]
