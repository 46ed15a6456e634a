"""Threshold sharing. A t-of-n sharing has a rule for each choice of t shares, so rules are made when a call needs them.

Share i of a secret k is the term `THRESHOLD_SPLIT[t/n].i(k, p)`, where p stands for the dealer's random polynomial. A
partial signature is `THRESHOLD_SIGN(share, nonce, commitments, message, validity)`, and joins only if its validity is
`nil`: that is, if the nonce's public key is among the commitments.
"""

from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import permutations
from math import perm
from typing import TYPE_CHECKING, NamedTuple

from vestigia_nix.protocol.theory import DESTRUCTORS, JOIN, PARTIAL, SHARE, Pattern, Rule

if TYPE_CHECKING:
    from vestigia_nix.protocol.terms import Term

POLYNOMIAL = "POLYNOMIAL"  # Of a sharing's own secret and of k.
MAX_CHOICES = 2_000


class TooManyChoices(Exception):
    """A join takes so many pieces from the attacker that the ways to fill it cannot be listed."""


class _Piece(NamedTuple):
    """One of the three things that can be joined."""

    wrapper: str | None  # The head around the share.
    pattern: Callable[[Pattern, int], Pattern]  # Given the share and the piece's position.
    result: Pattern


_PIECES = (
    _Piece(None, lambda share, _: share, "k"),
    _Piece("PUBKEY", lambda share, _: ("PUBKEY", (share,)), ("PUBKEY", ("k",))),
    _Piece(PARTIAL, lambda share, place: (PARTIAL, (share, f"n{place}", "c", "m", "nil")), ("SIGN", ("k", "m"))),
)


@cache
def symbols(threshold: int, shares: int) -> list[str]:
    return [f"{SHARE}[{threshold}/{shares}].{index}" for index in range(1, shares + 1)]


@cache
def sizes(symbol: str) -> tuple[int, int] | None:
    """The threshold and the number of shares, if the symbol is a share's."""
    if not symbol.startswith(f"{SHARE}["):
        return None
    threshold, shares = symbol[len(SHARE) + 1 : symbol.index("]")].split("/")
    return int(threshold), int(shares)


def join_rules(args: "tuple[Term, ...]", sharings: Collection[tuple[int, int]] | None = None) -> Iterator[Rule]:
    """The rules that may fit a join: all of its pieces are of different shares of one sharing, and they are enough.

    Given the sizes of the model's sharings, this includes the rules that fit only once variables have values.
    """
    for piece in _PIECES:
        shares = [arg if _is_open(arg) or not piece.wrapper else _inside(arg, piece.wrapper) for arg in args]
        if None in shares:
            continue
        heads = [None if _is_open(share) else share.head for share in shares if share]
        fixed = [head for head in heads if head]
        found, unknown = {sizes(head) for head in fixed}, len(args) - len(fixed)
        if len(found) > 1 or len(set(fixed)) < len(fixed) or (unknown and sharings is None):
            continue
        # The attacker can also deal a sharing of its own, and any size that fits is as good as another.
        choices = found or [size for size in sharings or () if size[0] <= len(args) <= size[1]] or [(2, len(args))]
        for size in choices:
            if not size or size[0] > len(args):
                continue
            unused = [symbol for symbol in symbols(*size) if symbol not in fixed]
            if perm(len(unused), unknown) > MAX_CHOICES:
                raise TooManyChoices
            for chosen in map(iter, permutations(unused, unknown)):
                pieces = [piece.pattern((head or next(chosen), ("k", "p")), place) for place, head in enumerate(heads)]
                yield Rule(JOIN, tuple(pieces), (), piece.result)


def _is_open(term: "Term") -> bool:
    return term.variables != 0 and (not term.args or term.head in DESTRUCTORS)


def _inside(term: "Term", wrapper: str) -> "Term | None":
    return term.args[0] if term.head == wrapper else None
