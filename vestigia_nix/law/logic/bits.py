"""Rewrites tests of one bit, at an unknown position, into arithmetic on that position.

A replay window is a bitmap that is shifted and tested. After this, the two ends of a proof about it test the same bit
of the same variable, and the rest is sums and comparisons.
"""

from functools import cache

from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, Term, below, const


@cache
def _bit(term: Term, at: Term) -> Term:
    """False for a position past the width."""
    op, args = term.op, term.args
    within = build.at_most(at, const(term.width - 1, term.width))
    if op == "const" and term.value < 2:
        return build.is_(at, 0) if term.value else FALSE
    if op in ("band", "bor", "bxor"):
        return build.binary(op, _bit(args[0], at), _bit(args[1], at))
    if op == "ite":
        return build.ite(args[0], _bit(args[1], at), _bit(args[2], at))
    if op == "shl":
        return build.and_(within, build.at_most(args[1], at), _bit(args[0], build.subtract(at, args[1])))
    if op == "lshr":
        short = build.at_most(args[1], const(term.width - 1, term.width))
        return build.and_(within, short, _bit(args[0], build.add(at, args[1])))
    return build.and_(within, build.extract(build.binary("lshr", term, at), 0, 1))


def _bit_test(left: Term, right: Term) -> Term | None:
    """The equality, if it is `(word & 1 << n) == 0` or `(word | 1 << n) == word`."""
    for word, mask in (left.args, left.args[::-1]) if left.op in ("band", "bor") else ():
        if mask.op == "shl" and mask.args[0] is const(1, mask.width):
            at = mask.args[1]
            if left.op == "band" and right is const(0, mask.width):
                return build.not_(_bit(word, at))
            if left.op == "bor" and right is word:
                return build.or_(_bit(word, at), build.less(const(mask.width - 1, mask.width), at))
    return None


def by_position(formula: Term) -> Term:
    rewritten = build.Substitution()
    for term in below([formula]):
        new = rewritten(term)
        for word, mask in (new.args, new.args[::-1]) if new.op == "band" else ():
            if mask is const(1, new.width):
                rewritten[term] = build.resize(_bit(word, const(0, new.width)), new.width)
        if new.op == "eq" and (test := _bit_test(*new.args) or _bit_test(*new.args[::-1])):
            rewritten[term] = test
    return rewritten[formula]
