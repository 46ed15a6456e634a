"""Splits cases until each has failed or is an attack: the backward search of Athena, Scyther and Tamarin.

A goal may always call on one more session than the state has. Cases are explored in the order of their sessions, so
the search is first exhaustive for each bound in turn, and if no case is left, it is a proof for any number.
"""

from collections.abc import Sequence
from typing import NamedTuple

from vestigia_nix.protocol.model import NEVER
from vestigia_nix.protocol.replay.execution import Trace
from vestigia_nix.protocol.search.depth import FewSubstitutions
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.search.state import Move, State
from vestigia_nix.protocol.search.strategy import Strategy
from vestigia_nix.protocol.search.violations import Violations
from vestigia_nix.protocol.search.witness import witness

_MAX_WAITING = 2_000  # Cases put off for a later bound. Past this, that bound starts afresh, to keep memory flat.
_FIRST_RUN = 50  # Dead ends before the first restart. Each run is three times as long as the last.
_RUN_FOR_EACH_RECEIPT = 16  # A long role meets more dead ends on any way through it.


class _Case(NamedTuple):
    state: State
    move: Move
    solves: int | None = None  # The node of the term that the move derives.
    siblings: int = 1  # How many cases share the state, this one included.


class Search:
    def __init__(self, space: Space, violations: Violations, depth: int | None = None) -> None:
        self.space, self.violations, self.depth = space, violations, depth
        self.strategy = Strategy(space, violations, shallow=depth is not None)
        self._run = max(_FIRST_RUN, _RUN_FOR_EACH_RECEIPT * max(counts[-1] for counts in space.receipts.values()))
        self._floor = 1  # Cases with this many sessions or fewer are explored together.
        self._start()

    def _start(self) -> None:
        self._dead_ends = 0
        self._waiting: dict[int, list[_Case]] = {}
        self._dropped = NEVER  # The fewest sessions of a case that there was no room for.
        start = State(self.space)
        start.goals = () if self.depth is None else (FewSubstitutions(self.depth),)
        self._put_off(start, self.violations.moves, None, self._floor)

    @property
    def level(self) -> int | None:
        """The number of sessions now being searched: fewer have no attack left. None if no case is left at all."""
        level = min([self._dropped, *[level for level, cases in self._waiting.items() if cases]])
        return level if level < NEVER else None

    def step(self) -> list[Trace]:
        """Explores one case, and returns the traces of its states that have no goal left."""
        if self.level == self._dropped:
            self._floor = self._dropped
            self._start()
        elif self._dead_ends > self._run:  # The goals that kept failing deep down may end the search near its root.
            self._run *= 3
            self.strategy.vary()
            self._start()
        level = self.level
        assert level
        parent, move, solves, siblings = self._waiting[level].pop()
        start = parent if siblings == 1 else parent.copy()
        if solves is not None and not move.reopens:
            del start.open[solves]
        states, traces = start.after_move(move), []
        if not states:
            self._failed(start, solves, 1 / siblings)
        for state in states:
            choice = self.strategy.choose(state)
            if choice is None:
                traces.append(witness(state))
                continue
            goal, moves = choice
            node = goal if isinstance(goal, int) else None
            if node is None:
                state.goals = tuple([other for other in state.goals if other is not goal])
            if not moves:
                self._failed(state, node, 1)
            self._put_off(state, moves, node, level)
        return traces

    def _failed(self, state: State, node: int | None, share: float) -> None:
        self._dead_ends += 1
        if node is not None:
            self.strategy.blame(state, node, share)

    def _put_off(self, state: State, moves: Sequence[Move], solves: int | None, level: int) -> None:
        for move in reversed(moves):
            case = _Case(state, move, solves, len(moves))
            sessions = max([level, state.sessions, *[point.session for point in move.reach]])
            waiting = self._waiting.setdefault(sessions, [])
            if sessions == level or (sessions < self._dropped and len(waiting) < _MAX_WAITING):
                waiting.append(case)
            elif sessions < self._dropped:
                self._dropped = sessions
                waiting.clear()


class Scout(Search):
    """Looks only for attacks, by limited discrepancy search: in the order of how often a case is not the first choice.

    So an attack that takes few decisions is found early, whatever its sessions and however large the cases before it.
    """

    def __init__(self, space: Space, violations: Violations, depth: int | None, sessions: int) -> None:
        self.sessions = sessions
        super().__init__(space, violations, depth)

    def _failed(self, state: State, node: int | None, share: float) -> None:
        """It never starts afresh."""

    def _put_off(self, state: State, moves: Sequence[Move], solves: int | None, level: int) -> None:
        allowed = [move for move in moves if all(point.session <= self.sessions for point in move.reach)]
        for rank, move in reversed(list(enumerate(allowed))):
            waiting = self._waiting.setdefault(level + 1 if rank else level, [])
            if not rank or len(waiting) < _MAX_WAITING:
                waiting.append(_Case(state, move, solves, len(allowed)))
