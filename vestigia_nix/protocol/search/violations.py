"""Each kind of query as the goals that its violation sets. By symmetry, the victim is in session 1.

A variable that stays free becomes a fresh value of the attacker's. That is the best choice for every negative
condition at once, so these conditions only need watching, never solving.
"""

from itertools import combinations
from typing import NamedTuple

from vestigia_nix.protocol.model import RECEIVE, Model, Step
from vestigia_nix.protocol.search import links
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.search.state import Move, State
from vestigia_nix.protocol.search.strands import Point
from vestigia_nix.protocol.search.unify import rigid_subterms
from vestigia_nix.protocol.syntax.tree import Query
from vestigia_nix.protocol.terms import GENERATED, HAS_GENERATED, Term, passes, subterms


class Violations(NamedTuple):
    moves: list[Move]
    watched: tuple[Term, ...] = ()  # Deciding these terms is what ends a branch, so their goals go first.
    delayed: Step | None = None


def violations(space: Space, query: Query) -> Violations:
    model, names = space.model, [name.key for name in query.names]
    holders = [role for role in model.roles if model.has(role, names[0])]
    if query.message:
        return _authentication(space, query.message.sender.key, query.message.recipient.key, names[0])
    if query.kind == "confidentiality":
        copies = [_copy(space, role, names[0]) for role in holders]
        return Violations([Move(reach=(point,), needs=(value,)) for point, value in copies])
    if query.kind == "freshness":
        users = {role: space.strands.value(role, 1, names[0]) for role in holders if model.uses(role, names[0])}
        moves = [
            Move(reach=(_acceptance(model, role, names[0]),), goals=(Stale(value),)) for role, value in users.items()
        ]
        return Violations(moves, tuple(users.values()))
    if query.kind == "equivalence":
        points, values = _creators_copies(space, names)
        return Violations([Move(reach=points, goals=(Differ(values),))], values)
    pairs = [_creators_copies(space, list(pair)) for pair in combinations(filter(model.is_published, names), 2)]
    return Violations([Move(reach=points, goals=(links.Linked(*values),)) for points, values in pairs])


def _copy(space: Space, role: str, name: str) -> tuple[Point, Term]:
    return Point(role, 1, space.model.has_after(role, name)), space.strands.value(role, 1, name)


def _creators_copies(space: Space, names: list[str]) -> tuple[tuple[Point, ...], tuple[Term, ...]]:
    copies = [_copy(space, space.model.creator(name), name) for name in names]
    return tuple(point for point, _ in copies), tuple(value for _, value in copies)


def _acceptance(model: Model, role: str, name: str) -> Point:
    """The first point after which a session has an accepted use, however the rest of its block goes."""
    uses = model.uses(role, name)
    first = max(uses[0] + 1, model.has_after(role, name))
    return Point(role, 1, max(first, min(uses[-1], model.roles[role].block_end(first - 1))))


def _authentication(space: Space, sender: str, recipient: str, name: str) -> Violations:
    model = space.model
    reach = (_acceptance(model, recipient, name),)
    hop = model.roles[recipient].obtains.get(name)
    if not hop or hop.peer != sender:
        return Violations([Move(reach=reach)])
    while hop.action == RECEIVE and name not in hop.exposed:
        hop = model.roles[hop.peer].obtains[name]
    if hop.action != RECEIVE:
        return Violations([])
    value, sending = space.strands.value(recipient, 1, name), model.roles[hop.peer].steps[hop.sent_at]
    return Violations([Move(reach=reach, goals=(Unsent(value, name, sending),))], (value,), sending)


class Unsent(NamedTuple):
    """No session has sent this value at this step."""

    value: Term
    name: str
    step: Step

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        value, step = state.values.apply(self.value), self.step
        for session in range(1, state.sessions + 1):
            done = state.done.get((step.role, session), 0)
            if done <= step.block:
                continue
            strand = state.space.strands.of(session)[step.role]
            # A session that has begun the block goes on to send, unless a check stops it.
            checks = [check for place in range(done, step.place) for check in strand.checks.get(place, ())]
            is_same = state.values.apply(strand.values[self.name]) is value
            if is_same and all(passes(head, state.values.all(args)) for head, args in checks):
                return []
        return None


class Differ(NamedTuple):
    values: tuple[Term, ...]

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        return [] if len(set(state.values.all(self.values))) == 1 else None


class Stale(NamedTuple):
    value: Term

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        value = state.values.apply(self.value)
        if not value.content & HAS_GENERATED:
            return None
        if any(part.head == GENERATED for part in rigid_subterms(value)):
            return []
        call = next(filter(state.is_undecided, subterms(value)), None)
        return state.split(call, Move(goals=(self,))) if call else []
