"""Rewrites tests of one bit, at an unknown position, into arithmetic on that position.

A replay window is a bitmap that is shifted, masked and tested. After this, the two ends of a proof about it test the
same bit of the same word, and the rest is sums and comparisons. The result has the operation `bit`, for the words that
cannot be taken apart further.
"""

from collections.abc import Iterable
from functools import cache

from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, below, const, node

_POSITION = 32  # The width of a position.


def _position(number: int) -> Term:
    return const(number, _POSITION)


def _count(shift: Term) -> tuple[Term, Term]:
    """Whether a shift leaves anything, and its count if it does."""
    return build.less(shift.args[1], const(shift.width, shift.width)), build.resize(shift.args[1], _POSITION)


@cache
def _bit(term: Term, at: Term) -> Term:
    """The bit at a position, which the caller makes sure is within the width."""
    op, args = term.op, term.args
    if op == "const":
        return _constant_bit(term, at)
    if op in ("band", "bor", "bxor"):
        return build.binary(op, _bit(args[0], at), _bit(args[1], at))
    if op == "ite":
        return build.ite(args[0], _bit(args[1], at), _bit(args[2], at))
    if op == "shl":
        short, count = _count(term)
        return build.and_(short, build.at_most(count, at), _bit(args[0], build.subtract(at, count)))
    if op in ("lshr", "ashr"):
        short, count = _count(term)
        within = build.and_(short, build.less(source := build.add(at, count), _position(term.width)))
        beyond = _bit(args[0], _position(term.width - 1)) if op == "ashr" else FALSE
        return build.ite(within, _bit(args[0], source), beyond)
    if op in ("zext", "sext"):
        beyond = _bit(args[0], _position(args[0].width - 1)) if op == "sext" else FALSE
        return build.ite(build.less(at, _position(args[0].width)), _bit(args[0], at), beyond)
    if op == "extract":
        return _bit(args[0], build.plus(at, term.value))
    if op == "concat":
        is_low = build.less(at, _position(args[1].width))
        return build.ite(is_low, _bit(args[1], at), _bit(args[0], build.plus(at, -args[1].width)))
    if op == "sum" and len(args) == 1 and not term.value[0] and term.value[1][0].bit_count() == 1:
        count = _position(term.value[1][0].bit_length() - 1)
        return build.and_(build.at_most(count, at), _bit(args[0], build.subtract(at, count)))
    if op == "sum" and term.value == (term.mask, (1,)) and (single := _single_bit(args[0])):  # As in (1 << n) - 1.
        return build.or_(build.not_(single[0]), build.less(at, single[1]))
    return node("bit", 1, (term, at))


def _constant_bit(term: Term, at: Term) -> Term:
    """The position lies in one of the runs of ones."""
    runs, rest = [], term.value
    while rest:
        first = rest & -rest
        past = (rest + first) & -(rest + first)
        start, end = first.bit_length() - 1, past.bit_length() - 1
        before_end = TRUE if end == term.width else build.less(at, _position(end))
        runs.append(build.and_(build.at_most(_position(start), at), before_end))
        rest &= -past
    return build.or_(*runs)


def _single_bit(mask: Term) -> tuple[Term, Term] | None:
    """For a term with at most one bit set, such as `1 << n`: whether one is, and its position."""
    op, args = mask.op, mask.args
    if op == "const":
        return (TRUE, _position(mask.value.bit_length() - 1)) if mask.value.bit_count() == 1 else None
    if op not in ("shl", "lshr", "zext", "extract") or not (inner := _single_bit(args[0])):
        return None
    is_set, at = inner
    if op in ("shl", "lshr"):
        short, count = _count(mask)
        is_set, at = build.and_(is_set, short), build.add(at, count) if op == "shl" else build.subtract(at, count)
    elif op == "extract":
        at = build.plus(at, -mask.value)
    return build.and_(is_set, build.less(at, _position(mask.width))), at


def _bit_test(left: Term, right: Term) -> Term | None:
    """The equality, if it compares `word & mask` with 0 or the mask, or `word | mask` with the word."""
    for word, mask in (left.args, left.args[::-1]) if left.op in ("band", "bor") else ():
        if mask.op != "const" and (single := _single_bit(mask)):
            is_set, bit = single[0], _bit(word, single[1])
            if left.op == "band" and right is const(0, mask.width):
                return build.not_(build.and_(is_set, bit))
            if right is (mask if left.op == "band" else word):
                return build.implies(is_set, bit)
    return None


def _is_shifted(word: Term) -> bool:
    return any(term.op in ("shl", "lshr", "ashr") and term.args[1].op != "const" for term in below([word]))


@cache
def by_position(formula: Term) -> Term:
    rewritten = build.Substitution()
    for term in below([formula]):
        new = rewritten(term)
        if new.op == "band" and new.args[1].op == "const" and (single := _single_bit(new.args[1])):
            if _is_shifted(term):
                rewritten[term] = build.ite(_bit(new.args[0], single[1]), new.args[1], const(0, new.width))
        elif new.op == "eq" and (test := _bit_test(*new.args) or _bit_test(*new.args[::-1])):
            rewritten[term] = test
    return rewritten[formula]


def bitmaps(conditions: Iterable[Term]) -> set[Term]:
    """The variables of which the conditions test a bit at an unknown position."""
    words = [term.args[0] for term in below(map(by_position, conditions)) if term.op == "bit"]
    return {word for word in words if word.op == "var"}
