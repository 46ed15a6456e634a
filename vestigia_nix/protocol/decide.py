"""Decides a model's queries: runs their searches in turn, and has the checker replay whatever they find."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from vestigia_nix.protocol.replay.execution import Trace
from vestigia_nix.protocol.replay.judge import replay
from vestigia_nix.protocol.search.explore import Search
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.syntax.tree import Query

# The effort spent past the bound, in states and not in seconds, so that a report never depends on the machine.
_PROOF_STATES = 1_000
_PROOF_SESSIONS = 4
_SLICE = 200


class Status(StrEnum):
    ATTACK = "attack"
    HOLDS = "holds"
    UNDECIDED = "undecided"


@dataclass
class Outcome:
    query: Query
    status: Status = Status.UNDECIDED
    unbounded: bool = False
    searched: int = 0  # No attack has this many sessions or fewer.
    trace: Trace | None = None  # If the query holds, this is an attack with more sessions than were asked for.
    unconfirmed: bool = False  # The checker rejected a trace of the search, so one of the two is wrong.


def decide(space: Space, outcomes: list[Outcome], sessions: int, depth: int | None, *, prove: bool) -> Iterator[None]:
    """Fills in the outcomes, and yields often so that the caller can stop. No hard query keeps the others waiting."""
    running = [_decide(space, outcome, sessions, depth, _PROOF_STATES * prove) for outcome in outcomes]
    while running:
        for search in list(running):
            for _ in range(_SLICE):
                if not next(search, False):
                    running.remove(search)
                    break
                yield
            space.tidy()


def _decide(space: Space, outcome: Outcome, sessions: int, depth: int | None, budget: int) -> Iterator[bool]:
    search = Search(space, outcome.query, sessions, depth)
    spent = 0
    while (level := search.level) is not None:
        if not outcome.unconfirmed:
            outcome.searched = max(outcome.searched, min(level - 1, sessions))
            if level > sessions:
                outcome.status = Status.HOLDS
        spent += outcome.status is Status.HOLDS
        if spent > budget or level > sessions + _PROOF_SESSIONS:
            return
        for trace in search.step():
            confirmed = replay(space.model, space.terms, outcome.query, trace)
            if not confirmed:
                outcome.unconfirmed = True
            elif depth is None or confirmed[0].nesting <= depth:
                outcome.trace = trace
                if trace.sessions <= sessions:
                    outcome.status = Status.ATTACK
                return
        yield True
    if not outcome.unconfirmed:
        outcome.status, outcome.searched, outcome.unbounded = Status.HOLDS, sessions, not search.cut_off
