"""Equality and order."""

from collections.abc import Callable
from functools import cache

from vestigia_nix.law.logic.build.booleans import and_, ite, not_
from vestigia_nix.law.logic.build.sums import linear, linear_parts, subtract
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, const, node, signed_range, to_signed


@cache
def equal(left: Term, right: Term) -> Term:
    if left is right:
        return TRUE
    if left.high < right.low or right.high < left.low:
        return FALSE
    if left.width == 1:
        return ite(left, right, not_(right))
    if "sum" in (left.op, right.op):
        left, right = _balanced(subtract(left, right))
    if left.op == "const" or (right.op != "const" and left.serial > right.serial):
        left, right = right, left
    if right.op == "const":
        if left.op == "const":
            return TRUE if left is right else FALSE
        if right.value & ~left.ones or (left.choices and right.value not in left.choices):
            return FALSE
        if left.op == "ite" and (left.args[1].choices or left.args[2].choices):
            return ite(left.args[0], equal(left.args[1], right), equal(left.args[2], right))
        if left.op == "bor" and not right.value:  # This and the next are a comparison in constant time.
            return and_(*(equal(part, right) for part in left.args))
        if left.op == "bxor" and not right.value:
            return equal(*left.args)
        if left.op in ("zext", "sext"):
            narrow = const(right.value, left.args[0].width)
            extended = to_signed(narrow.value, narrow.width) if left.op == "sext" else narrow.value
            return equal(left.args[0], narrow) if const(extended, left.width) is right else FALSE
    elif left.op == right.op and left.op in ("zext", "sext") and left.args[0].width == right.args[0].width:
        return equal(left.args[0], right.args[0])
    return node("eq", 1, (left, right))


def _balanced(difference: Term) -> tuple[Term, Term]:
    """Two sides with this difference, the same for every way of writing their equation."""
    width = difference.width
    constant, parts = linear_parts(difference)
    signed = [(part, to_signed(coefficient, width)) for part, coefficient in parts.items()]
    if signed and signed[0][1] < 0:
        constant, signed = -constant, [(part, -coefficient) for part, coefficient in signed]
    left = linear(width, [(part, by) for part, by in signed if by > 0])
    return left, linear(width, [(part, -by) for part, by in signed if by < 0], -constant)


def is_(term: Term, number: int) -> Term:
    return equal(term, const(number, term.width))


def nonzero(term: Term) -> Term:
    return not_(is_(term, 0))


def less(left: Term, right: Term, *, signed: bool = False) -> Term:
    if left is right:
        return FALSE
    if left.width == 1:
        return and_(left, not_(right)) if signed else and_(not_(left), right)
    if right.op == "const" and left.op == "ite":
        return _if_decided(left, lambda leaf: _less(leaf, right, signed)) or _less(left, right, signed)
    if left.op == "const" and right.op == "ite":
        return _if_decided(right, lambda leaf: _less(left, leaf, signed)) or _less(left, right, signed)
    return _less(left, right, signed)


def _if_decided(term: Term, test: Callable[[Term], Term], depth: int = 3) -> Term | None:
    """The test of a shallow tree of if-then-elses, if the ranges of its leaves decide it."""
    result = test(term)
    if result.op == "const":
        return result
    if term.op != "ite" or not depth or not (then := _if_decided(term.args[1], test, depth - 1)):
        return None
    otherwise = _if_decided(term.args[2], test, depth - 1)
    return otherwise and ite(term.args[0], then, otherwise)


def _less(left: Term, right: Term, signed: bool) -> Term:
    if signed and max(left.high, right.high) >> (left.width - 1):
        (least, most), (low, high) = signed_range(left), signed_range(right)
        return TRUE if most < low else FALSE if least >= high else node("slt", 1, (left, right))
    if left.high < right.low:
        return TRUE
    if left.low >= right.high:
        return FALSE
    if left.op == "const" and left.value == 0:
        return nonzero(right)
    return node("ult", 1, (left, right))


def at_most(left: Term, right: Term, *, signed: bool = False) -> Term:
    return not_(less(right, left, signed=signed))
