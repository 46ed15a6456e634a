"""What the attacker gets by joining enough pieces of a sharing.

A quorum is a goal and no value: the term `QUORUM.t(a, b, ...)` stands for knowing at least t of its arguments.
"""

from collections.abc import Iterator
from typing import NamedTuple

from vestigia_nix.protocol.search.strands import Output, Strands
from vestigia_nix.protocol.terms import VARIABLE, Term, Terms
from vestigia_nix.protocol.theory import PARTIAL

_QUORUM = "QUORUM."


class Joined(NamedTuple):
    """Something that the attacker can have as if it were published, once it knows all of `needs`."""

    output: Output
    needs: tuple[Term, ...] = ()
    chosen: tuple[Term, ...] = ()  # The variables that it chooses anew each time.


def quorum_size(term: Term) -> int:
    return int(term.head[len(_QUORUM) :]) if term.head.startswith(_QUORUM) else 0


def ways_to_gather(terms: Terms, quorum: Term) -> list[tuple[Term, ...]]:
    """For each argument that can be the first of those known, what the attacker then needs."""
    size, members = quorum_size(quorum), quorum.args
    return [
        (first, *([_quorum(terms, size - 1, members[index + 1 :])] if size > 1 else []))
        for index, first in enumerate(members[: len(members) - size + 1])
    ]


def _quorum(terms: Terms, size: int, members: tuple[Term, ...]) -> Term:
    return terms.call(f"{_QUORUM}{size}", members)


def joined(strands: Strands, dealt: list[Output]) -> Iterator[Joined]:
    """The secret of a sharing, its polynomial (which gives the other shares), its public key and its signatures."""
    terms, output, shares = strands.terms, dealt[0], tuple(each.term for each in dealt)
    assert output.step.call and output.step.call.sharing
    threshold, (secret, polynomial) = output.step.call.sharing[0], shares[0].args
    yield Joined(output._replace(term=secret), (_quorum(terms, threshold, shares),))
    yield Joined(output._replace(term=polynomial), (secret, _quorum(terms, threshold - 1, shares)))
    keys = tuple(terms.call("PUBKEY", (share,)) for share in shares)
    yield Joined(output._replace(term=terms.call("PUBKEY", (secret,))), (_quorum(terms, threshold, keys),))
    if any(call.primitive == PARTIAL for call in strands.model.calls):
        commitments, message, *nonces = chosen = [terms.atom(VARIABLE, f"chosen {n}") for n in range(2 + len(shares))]
        partials = tuple(
            terms.call(PARTIAL, (share, nonce, commitments, message, terms.nil))
            for share, nonce in zip(shares, nonces, strict=True)
        )
        signature = terms.call("SIGN", (secret, message))
        yield Joined(output._replace(term=signature), (_quorum(terms, threshold, partials),), tuple(chosen))
