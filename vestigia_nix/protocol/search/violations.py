"""Each kind of query as the goals that its violation sets. By symmetry, the victim is in session 1.

Some goals are negative, such as that no session has sent a value. A variable that stays free becomes a fresh value of
the attacker's, which equals nothing else. So such a goal is met unless the other goals force it to fail.
"""

from collections.abc import Iterator
from typing import NamedTuple

from vestigia_nix.protocol.model import Step
from vestigia_nix.protocol.questions import Claim, Question
from vestigia_nix.protocol.search.deduction import Differ
from vestigia_nix.protocol.search.links import linked
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.search.state import Move, State
from vestigia_nix.protocol.search.strands import Point
from vestigia_nix.protocol.search.unify import rigid_subterms
from vestigia_nix.protocol.terms import GENERATED, HAS_GENERATED, Term, passes, subterms


class Violations(NamedTuple):
    moves: list[Move]
    watched: tuple[Term, ...] = ()  # Deciding these terms is what ends a branch, so their goals go first.
    delayed: tuple[Step, ...] = ()  # The steps that an attack may depend on holding back.


def violations(space: Space, question: Question) -> Violations:
    moves, watched = [], []
    for claim in question.claims:
        values = [space.strands.value(holder.role, 1, holder.name) for holder in claim.holders]
        reach = [Point(holder.role, 1, holder.after) for holder in claim.holders]
        reach += [Point(step.role, 1, step.place + 1) for step in claim.preconditions]
        moves += [move._replace(reach=(*reach, *move.reach)) for move in _moves(space, question, claim, values)]
        if question.query.kind in ("authentication", "freshness", "equivalence"):
            watched += values
    delayed = [step for claim in question.claims for step in claim.sends]
    delayed += [space.model.roles[role].steps[0] for claim in question.claims for role in claim.absent]
    return Violations(moves, tuple(watched), tuple(delayed))


def _moves(space: Space, question: Question, claim: Claim, values: list[Term]) -> Iterator[Move]:
    kind, value, holder = question.query.kind, values[0], claim.holders[0]
    if kind == "confidentiality":
        yield Move(needs=(value,), goals=(Absent(claim.absent),) if claim.absent else ())
    elif kind == "equivalence":
        yield Move(goals=(Differ(*values),))
    elif kind == "unlinkability":
        yield linked(space.terms, *values)
    elif kind == "freshness":
        yield Move(goals=(Stale(value),))
        own = frozenset(space.model.generated(space.terms, holder.role, 1))
        for _, move in _other_acceptances(space, claim, value, ((holder.role, 1),), 1):
            yield move._replace(goals=(Stale(value, own),))
    else:
        unmatched = Unmatched(claim, value, ((holder.role, 1),))
        yield Move(goals=(unmatched,))
        yield from unmatched.accepted_again(space, 1)


def _other_acceptances(
    space: Space, claim: Claim, value: Term, accepted: tuple[tuple[str, int], ...], sessions: int
) -> Iterator[tuple[tuple[str, int], Move]]:
    """Each further session that could accept the value, and the move that makes it."""
    for session in range(1, sessions + 2):
        for role, name, after in claim.acceptors:
            if (role, session) not in accepted:
                equations = ((value, space.strands.value(role, session, name)),)
                yield (role, session), Move(reach=(Point(role, session, after),), equations=equations)


class Absent(NamedTuple):
    """No session of these roles runs."""

    roles: tuple[str, ...]

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        return [] if any(role in self.roles for role, _ in state.done) else None


class Unmatched(NamedTuple):
    """Fewer sessions have sent this value than have accepted it: none for a forgery, and some for a replay."""

    claim: Claim
    value: Term
    accepted: tuple[tuple[str, int], ...]

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        if len(list(senders(state, self.claim, state.values.apply(self.value)))) < len(self.accepted):
            return None
        return self.accepted_again(state.space, state.sessions) if len(self.accepted) > 1 else []

    def accepted_again(self, space: Space, sessions: int) -> list[Move]:
        return [
            move._replace(goals=(self._replace(accepted=(*self.accepted, session)),))
            for session, move in _other_acceptances(space, self.claim, self.value, self.accepted, sessions)
        ]


def senders(state: State, claim: Claim, value: Term) -> Iterator[tuple[str, int]]:
    """The sessions that have sent the value. One that has begun the block goes on to send, unless a check stops it."""
    for step in claim.sends:
        for session in range(1, state.sessions + 1):
            done = state.done.get((step.role, session), 0)
            if done > step.block:
                strand = state.space.strands.of(session)[step.role]
                checks = [check for place in range(done, step.place) for check in strand.checks.get(place, ())]
                is_same = state.values.apply(strand.values[claim.holders[0].name]) is value
                if is_same and all(passes(head, state.values.all(args)) for head, args in checks):
                    yield step.role, session


class Stale(NamedTuple):
    """The value has none of these generated values in it, or by default no generated value at all."""

    value: Term
    fresh: frozenset[Term] | None = None

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        value = state.values.apply(self.value)
        if not value.content & HAS_GENERATED or not any(map(self._is_fresh, subterms(value))):
            return None
        if any(map(self._is_fresh, rigid_subterms(value))):
            return []
        call = next(filter(state.is_undecided, subterms(value)), None)
        return state.split(call, Move(goals=(self,))) if call else []

    def _is_fresh(self, term: Term) -> bool:
        return term.head == GENERATED if self.fresh is None else term in self.fresh
