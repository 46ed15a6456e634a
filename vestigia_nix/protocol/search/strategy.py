"""Which goal to split on next. Any choice is complete; one that fails soon keeps the search small."""

from collections.abc import Sequence

from vestigia_nix.protocol.search.deduction import Guess, Unpack, ways_to_know
from vestigia_nix.protocol.search.state import Goal, Move, State
from vestigia_nix.protocol.search.violations import Violations
from vestigia_nix.protocol.terms import VARIABLE

Choice = tuple[Goal | int, Sequence[Move]]  # A goal or the node of a term, and its cases.


class Strategy:
    def __init__(self, violations: Violations, *, shallow: bool) -> None:
        self.violations, self.shallow = violations, shallow
        self._failures: dict[object, float] = {}

    def blame(self, state: State, node: int, share: float) -> None:
        origin = state.origins[node]
        self._failures[origin] = self._failures.get(origin, 0) + share

    def choose(self, state: State) -> Choice | None:
        """None if no goal is left. Terms that the attacker has anyway are struck off on the way."""
        choices: list[tuple[float, Choice]] = []
        awaited = watched = 0  # Variables whose values other goals wait for, and those that the query is about.
        for goal in reversed(state.goals):
            moves = goal.moves(state, last=False)
            if moves is None:
                awaited |= state.values.apply(goal.term).variables if isinstance(goal, Unpack | Guess) else 0
            elif not moves:
                return goal, moves
            else:
                choices.append((len(moves), (goal, moves)))
        if forced := next((choice for cost, choice in choices if cost == 1), None):
            return forced
        for term in state.values.all(self.violations.watched):
            watched |= term.variables
        failures = {node: self._failures.get(state.origins[node], 0) for node in reversed(state.open)}
        for node in sorted(failures, key=failures.__getitem__, reverse=True):
            term = state.open[node]
            if term.head == VARIABLE:
                continue
            moves = ways_to_know(state, term, node, self.violations.delayed, shallow=self.shallow)
            if moves is None:
                del state.open[node], state.nodes[term]
            elif len(moves) <= 1:
                return node, moves
            else:
                urgency = (1 + failures[node]) * (
                    100 if term.variables & awaited else 2 if term.variables & watched else 1
                )
                choices.append((sum([1 + _work(state, move) for move in moves]) / urgency, (node, moves)))
        if not choices:
            last = [(goal, goal.moves(state, last=True)) for goal in state.goals]
            choices = [(len(moves), (goal, moves)) for goal, moves in last if moves is not None]
        if not choices:
            return None
        chosen, cases = min(choices, key=lambda choice: choice[0])[1]
        return chosen, sorted(cases, key=lambda move: _work(state, move))


def _work(state: State, move: Move) -> int:
    """How many more messages the attacker must get accepted after a move."""
    work = 0
    for role, session, done in move.reach:
        receipts = state.space.receipts[role]
        work += max(0, receipts[done] - receipts[state.done.get((role, session), 0)])
    return work
