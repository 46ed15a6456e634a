"""Solves equations for their variables by undoing each operation. The answers are guesses, and nothing trusts them.

From `nonce == watched`, where the nonce is an IV xor the big-endian bytes of a counter, this finds the value that the
counter must have, as a term over `watched` and the IV.
"""

from collections.abc import Callable, Iterable, Iterator

from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import Term, below, const

Piece = tuple[int, Term]  # A lowest bit, and the value of the bits from there on.
Test = Callable[[Term], bool]
_MOST_ANSWERS = 3


def solutions(equations: Iterable[tuple[Term, Term]], masks: Test, offsets: Test) -> dict[Term, list[Term]]:
    """Each equation is a term and its value. The tests say which terms an answer may xor, and which it may subtract."""
    wanted: dict[Term, dict[Piece, None]] = {}
    for term, value in equations:
        wanted.setdefault(term, {})[0, value] = None
    found = {}
    for term in reversed(below(wanted)):
        if term not in wanted or term.width == 1 or term.array:
            continue
        if term.op == "var":
            found[term] = _assembled(wanted[term], term.width)
        elif term.op == "ite" and term.args[0].op == "var" and term.args[1].op == "const" == term.args[2].op:
            found[term.args[0]] = [build.equal(value, term.args[1]) for value in _assembled(wanted[term], term.width)]
        for argument, piece in _undone(term, list(wanted[term]), masks, offsets):
            if argument.op != "const" and piece[1].width > 1:
                wanted.setdefault(argument, {})[piece] = None
    return found


def _assembled(pieces: Iterable[Piece], width: int) -> list[Term]:
    """Whole values, from pieces that do not overlap. Bits that no piece gives are zero."""
    groups: list[list[Piece]] = []
    for low, value in pieces:
        apart = (g for g in groups if all(low + value.width <= at or at + other.width <= low for at, other in g))
        if (group := next(apart, None)) is None:
            groups.append(group := [])
        group.append((low, value))
    found = []
    for group in groups[:_MOST_ANSWERS]:
        parts, top = [], 0
        for low, value in sorted(group, key=lambda piece: piece[0]):
            gap = low - top
            parts += [const(0, gap)] if gap > 1 else []
            # A term of one bit is a truth value, and is no part of a concatenation.
            parts.append(build.times(build.resize(value, value.width + 1), 2) if gap == 1 else value)
            top = sum(part.width for part in parts)
        found.append(build.resize(build.concat_all(parts[::-1]), width))
    return found


def _moved(term: Term, start: int, pieces: list[Piece]) -> Iterator[tuple[Term, Piece]]:
    """The pieces as far as they fall on a term that lies `start` bits up in theirs."""
    for low, value in pieces:
        first, end = max(low, start), min(low + value.width, start + term.width)
        if end > first:
            yield term, (first - start, build.extract(value, first - low, end - first))


def _undone(term: Term, pieces: list[Piece], masks: Test, offsets: Test) -> Iterator[tuple[Term, Piece]]:
    op, args = term.op, term.args
    if op == "ite":
        yield from ((side, piece) for side in args[1:] for piece in pieces)
    elif op in ("zext", "sext", "urem") or (op == "band" and args[1].op == "const" and term.ones & 1):
        yield from _moved(args[0], 0, pieces)
    elif op == "extract":
        yield from _moved(args[0], -term.value, pieces)
    elif op == "lshr" and args[1].op == "const":
        yield from _moved(args[0], -args[1].value, pieces)
    elif op == "concat":
        yield from _moved(args[0], args[1].width, pieces)
        yield from _moved(args[1], 0, pieces)
    elif op in ("bor", "bxor") and not args[0].ones & args[1].ones:
        for whole in _assembled(pieces, term.width):
            yield from ((side, (0, build.binary("band", whole, const(side.ones, side.width)))) for side in args)
    elif op == "bor" and args[1].op == "const":  # A flag beside a counter, which the counter is taken not to reach.
        for whole in _assembled(pieces, term.width):
            yield args[0], (0, build.binary("band", whole, const(~args[1].value, term.width)))
    elif op == "bxor":
        for side, other in (pair for pair in (args, args[::-1]) if masks(pair[1])):
            for low, value in pieces:
                yield side, (low, build.binary("bxor", value, build.extract(other, low, value.width)))
    elif op == "sum":
        for whole in _assembled(pieces, term.width):
            yield from _addends(term, whole, offsets)


def _addends(total: Term, value: Term, offsets: Test) -> Iterator[tuple[Term, Piece]]:
    for part, factor in zip(total.args, total.value[1], strict=True):
        if all(other is part or offsets(other) for other in total.args):
            product = build.subtract(value, build.subtract(total, build.times(part, factor)))
            twos = (factor & -factor).bit_length() - 1
            if total.width - twos > 1:
                odd = build.extract(product, twos, total.width - twos)
                yield part, (0, build.times(odd, pow(factor >> twos, -1, 1 << odd.width)))
