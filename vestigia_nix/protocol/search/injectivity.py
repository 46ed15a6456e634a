"""Proves that no value is accepted more often than it was sent, where counting would never end.

If the value is the same in every session, each further acceptance that the search adds calls for one more send. But
suppose that every acceptance of a sent value has a send whose session is tied to the accepting one: it holds that
session's challenge, or a guard connects the two. No send can be tied to two sessions, so there are enough sends.
"""

from collections.abc import Iterator
from typing import NamedTuple

from vestigia_nix.protocol.questions import Claim
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.search.state import Move, State
from vestigia_nix.protocol.search.strands import Point
from vestigia_nix.protocol.search.violations import Violations, senders
from vestigia_nix.protocol.terms import Term, subterms

_MAX_CHALLENGES = 4


class Untied(NamedTuple):
    """No session that is tied to the accepting one has sent the value."""

    claim: Claim
    value: Term
    # Either the sender's name for the challenge and the acceptor's value of it, or the role that guards connect it to.
    tie: tuple[str, Term] | str

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        for role, session in senders(state, self.claim, state.values.apply(self.value)):
            if isinstance(self.tie, str):
                is_tied = (role, session) == (self.tie, 1)
            else:
                is_tied = state.values.apply(state.space.strands.value(role, session, self.tie[0])) is self.tie[1]
            if is_tied:
                return []
        return None


def counterexamples(space: Space, claim: Claim) -> Iterator[Violations]:
    """For each way to tie sessions, the executions in which it fails. If one way has none, there is no replay."""
    model = space.model
    for held, challenge in _challenges(space, claim)[:_MAX_CHALLENGES]:
        values = [space.strands.value(each.role, 1, challenge) for each in claim.acceptors]
        if all(_is_unique(space, each.role, value) for each, value in zip(claim.acceptors, values, strict=True)):
            yield _untied(space, claim, [(held, value) for value in values])
    sender = model.roles[claim.sends[0].role].principal
    partners = [
        next(s.roles[sender] for s in model.scenarios if each.role in s.roles.values()) for each in claim.acceptors
    ]
    if len(set(partners)) == len(partners):
        yield _untied(space, claim, list(partners))


def _untied(space: Space, claim: Claim, ties: list[tuple[str, Term] | str]) -> Violations:
    values = tuple(space.strands.value(role, 1, name) for role, name, _ in claim.acceptors)
    moves = [
        Move(
            reach=(Point(role, 1, after), Point(step.role, session, step.place + 1)),
            equations=((value, space.strands.value(step.role, session, name)),),
            goals=(Untied(claim, value, tie),),
        )
        for (role, name, after), value, tie in zip(claim.acceptors, values, ties, strict=True)
        for step in claim.sends
        for session in (1, 2)
    ]
    return Violations(moves, values, claim.sends)


def _challenges(space: Space, claim: Claim) -> list[tuple[str, str]]:
    """The names under which, with nobody attacking, the sender and the acceptor hold something that the latter made."""
    honest, acceptor = space.honest, claim.holders[0].role
    made = {
        value: name
        for name, value in honest.values[acceptor].items()
        if _is_unique(space, acceptor, space.strands.value(acceptor, 1, name))
    }
    return [(name, made[value]) for name, value in honest.values[claim.sends[0].role].items() if value in made]


def _is_unique(space: Space, role: str, value: Term) -> bool:
    """Whether no other session can have this value."""
    return not value.variables and not space.model.generated(space.terms, role, 1).isdisjoint(subterms(value))
