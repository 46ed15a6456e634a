"""Which goal to split on next. Any choice is complete; one that fails soon keeps the search small."""

from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import cycle
from math import inf
from typing import NamedTuple

from vestigia_nix.protocol.search.deduction import Unpack, ways_to_know
from vestigia_nix.protocol.search.guessing import Inspect, UsesGuess, ways_to_confirm
from vestigia_nix.protocol.search.head_start import HeadStart
from vestigia_nix.protocol.search.passwords import SUPPOSED
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.search.state import Goal, Move, State
from vestigia_nix.protocol.search.violations import Violations
from vestigia_nix.protocol.terms import PASSWORD, VARIABLE, Term

Choice = tuple[Goal | int, Sequence[Move]]  # A goal or the node of a term, and its cases.


class _Ranking(NamedTuple):
    """How many times as urgent as others some terms are."""

    watched: int  # One that shares a variable with the value that the query is about.
    unforgeable: int  # One that the attacker cannot build, and so must get from a session.


_RANKINGS = (_Ranking(20, 10), _Ranking(2, 10), _Ranking(2, 1))


class Strategy:
    def __init__(self, space: Space, violations: Violations, *, shallow: bool) -> None:
        self.violations, self.shallow = violations, shallow
        self._head_start = HeadStart(space, violations.delayed)
        self._rankings = cycle(_RANKINGS)
        self._ranking = next(self._rankings)
        self._failures: dict[object, float] = {}

    def vary(self) -> None:
        """Moves on to another ranking, since each is very slow on some models."""
        self._ranking = next(self._rankings)

    def blame(self, state: State, node: int, share: float) -> None:
        """Notes a dead end. Goals with the same purpose go first from now on, as in the dom/wdeg heuristic."""
        purpose = state.purposes[node]
        self._failures[purpose] = self._failures.get(purpose, 0) + share

    def choose(self, state: State) -> Choice | None:
        """None if no goal is left. Terms that the attacker has anyway are struck off on the way."""
        best: Choice | None = None
        awaited = 0  # The variables whose values goals wait for.
        for goal in reversed(state.goals):
            moves = goal.moves(state, last=False)
            if moves is None:
                awaited |= (
                    state.values.apply(goal.term).variables if isinstance(goal, Unpack | Inspect | UsesGuess) else 0
                )
            elif not moves:
                return goal, moves
            elif best is None or len(moves) < len(best[1]):
                best = goal, moves
        if best is None or len(best[1]) > 1:
            best = self._cheaper_term(state, len(best[1]) if best else inf, awaited) or best
        if best is None:
            last = [(goal, moves) for goal in state.goals if (moves := goal.moves(state, last=True)) is not None]
            best = min(last, key=lambda choice: len(choice[1]), default=None)
        return best and (best[0], sorted(best[1], key=lambda move: _work(state, move)))

    def _cheaper_term(self, state: State, limit: float, awaited: int) -> Choice | None:
        """The open term with the least work for its urgency, if that is below the limit.

        Listing a term's cases is slow, so its last known work stands until it comes to the front of the queue.
        """
        watched = 0
        for term in state.values.all(self.violations.watched):
            watched |= term.variables
        terms = {node: term for node, term in reversed(state.open.items()) if _wanted(term).head != VARIABLE}
        failures = {node: self._failures.get(state.purposes[node], 0) for node in terms}
        queue: list[tuple[float, int, int, list[Move] | None]] = []

        def enqueue(rank: int, node: int, moves: list[Move] | None) -> None:
            variables = terms[node].variables
            urgency = (1 + failures[node]) * (
                100 if variables & awaited else self._ranking.watched if variables & watched else 1
            )
            weighed, work = state.weights.get(node, (None, 0))
            unweighed = -1 if variables & watched else 0
            heappush(queue, (work / urgency if weighed is terms[node] else unweighed, rank, node, moves))

        for rank, node in enumerate(sorted(failures, key=failures.__getitem__, reverse=True)):
            enqueue(rank, node, None)
        while queue and queue[0][0] < limit:
            _, rank, node, moves = heappop(queue)
            if moves is not None:
                return node, moves
            moves = self._ways(state, terms[node], node)
            if moves is None:
                del state.open[node], state.nodes[terms[node]]
            elif len(moves) <= 1:
                return node, moves
            else:
                work = sum([1 + _work(state, move) for move in moves])
                is_unforgeable = all(move.reach or move.reopens for move in moves)
                state.weights[node] = terms[node], work / self._ranking.unforgeable if is_unforgeable else work
                enqueue(rank, node, moves)
        return None

    def _ways(self, state: State, term: Term, node: int) -> list[Move] | None:
        if term.head == SUPPOSED and term.args[0].head == PASSWORD:
            return None
        moves = ways_to_know(state, _wanted(term), node, self._head_start, shallow=self.shallow)
        if moves is not None and term in state.space.approximation.guessable:
            moves += ways_to_confirm(state, term, node)
        return moves


def _wanted(term: Term) -> Term:
    return term.args[0] if term.head == SUPPOSED else term


def _work(state: State, move: Move) -> int:
    """How many more messages the attacker must get accepted after a move."""
    work = 0
    for role, session, done in move.reach:
        receipts = state.space.receipts[role]
        work += max(0, receipts[done] - receipts[state.done.get((role, session), 0)])
    return work
