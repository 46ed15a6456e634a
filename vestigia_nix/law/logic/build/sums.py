"""Sums of terms with constant factors, in one canonical form."""

from collections.abc import Iterable

from vestigia_nix.law.logic.build.booleans import MOST_OPERANDS, map_choices
from vestigia_nix.law.logic.term import Term, const, node, serial_of

MOST_LEAVES = 32  # Arithmetic on a larger tree of constants is not worth a copy of the tree.


def linear_parts(term: Term) -> tuple[int, dict[Term, int]]:
    if term.op == "const":
        return term.value, {}
    if term.op == "sum" and len(term.args) < MOST_OPERANDS:
        return term.value[0], dict(zip(term.args, term.value[1], strict=True))
    return 0, {term: 1}


def linear(width: int, products: Iterable[tuple[Term, int]], constant: int = 0) -> Term:
    """The sum of terms times numbers, plus a number, in one canonical form."""
    mask = (1 << width) - 1
    total: dict[Term, int] = {}
    for term, factor in products:
        offset, parts = linear_parts(term)
        constant += offset * factor
        for part, coefficient in parts.items():
            total[part] = (total.get(part, 0) + coefficient * factor) & mask
    args = tuple(sorted((part for part in total if total[part]), key=serial_of))
    constant &= mask
    if not args:
        return const(constant, width)
    if len(args) == 1:
        only = args[0]
        if total[only] == 1 and not constant:
            return only
        if only.choices and only.weight <= MOST_LEAVES:
            return map_choices(only, lambda leaf: const(leaf.value * total[only] + constant, width))
    return node("sum", width, args, (constant, tuple(total[part] for part in args)))


def add(left: Term, right: Term) -> Term:
    return linear(left.width, ((left, 1), (right, 1)))


def subtract(left: Term, right: Term) -> Term:
    return linear(left.width, ((left, 1), (right, -1)))


def plus(term: Term, number: int) -> Term:
    return linear(term.width, ((term, 1),), number) if number else term


def times(term: Term, number: int) -> Term:
    return linear(term.width, ((term, number),))
