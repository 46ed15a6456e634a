"""Guesses which of a loop's variables are the digits of one number. A wrong guess changes no meaning."""

from collections.abc import Hashable, Iterator
from itertools import product
from typing import NamedTuple

from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, Term, below, variables

_MOST_WORDS = 12


class Digit(NamedTuple):
    head: Term
    home: Hashable
    offset: int
    next: Term


def numbers_among(digits: list[Digit], conditions: list[Term]) -> list[list[Term]]:
    """Each is most significant first, and no two share a digit."""
    found, free = [], {digit.head for digit in digits}
    for heads in (*_carrying_bytes(digits), *_carrying_words(digits), *_assembled(digits, conditions)):
        if len(free.intersection(heads)) == len(heads) > 1:
            free.difference_update(heads)
            found.append(heads)
    return found


def _carrying_bytes(digits: list[Digit]) -> Iterator[list[Term]]:
    """Neighbours, of which each depends on the one below it."""
    at = {(digit.home, digit.offset): digit for digit in digits if digit.head.width == 8}
    heads = {digit.head for digit in at.values()}
    needs = {digit.head: heads.intersection(variables([digit.next])) for digit in at.values()}
    for lowest, step in product(at.values(), (1, -1)):
        chain = [lowest.head] if needs[lowest.head] == {lowest.head} else []
        while (
            chain
            and (above := at.get((lowest.home, lowest.offset + step * len(chain))))
            and needs[above.head] >= {chain[0], above.head}
        ):
            chain.insert(0, above.head)
        yield chain


def _carrying_words(digits: list[Digit]) -> Iterator[list[Term]]:
    """Each is raised by one only as those below it wrap."""
    words = [digit for digit in digits if digit.head.width > 8 and _rises(digit.head, digit.next)]
    lower = {
        word.head: {
            other.head
            for other in words
            if other is not word
            and not _rises(word.head, build.Substitution({build.is_(other.head, -1): FALSE})(word.next))
        }
        for word in (words if len(words) <= _MOST_WORDS else ())
    }
    for lowest in (head for head in lower if not lower[head]):
        chain = [lowest]
        while above := [head for head in lower if lower[head] == set(chain)]:
            chain.insert(0, above[0])
        yield chain


def _rises(head: Term, following: Term) -> bool:
    return build.plus(head, 1) in below([following])


def _assembled(digits: list[Digit], conditions: list[Term]) -> list[list[Term]]:
    """The loop puts them side by side, and adds to the result or orders it."""
    terms = below([*conditions, *(digit.next for digit in digits)])
    operands = (operand for term in terms if term.op in ("sum", "ult", "slt") for operand in term.args)
    heads = {digit.head for digit in digits}
    found = ([piece for piece in build.pieces(operand) if piece in heads] for operand in operands)
    return sorted(found, key=len, reverse=True)
