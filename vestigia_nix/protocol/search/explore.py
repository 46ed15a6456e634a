"""Splits cases until each has failed or is an attack.

A goal may always call on one more session than the state has. States are explored in the order of their sessions, so
the search is first exhaustive for each bound in turn, and if no state is left, it is a proof for any number.
"""

from collections.abc import Sequence
from graphlib import TopologicalSorter
from heapq import heappop, heappush

from vestigia_nix.protocol.replay.execution import Trace, Turn
from vestigia_nix.protocol.search.deduction import Guess, Unpack, ways_to_know
from vestigia_nix.protocol.search.depth import FewSubstitutions
from vestigia_nix.protocol.search.links import Carries
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.search.state import Goal, Move, State
from vestigia_nix.protocol.search.violations import violations
from vestigia_nix.protocol.syntax.tree import Query
from vestigia_nix.protocol.terms import OWN, VARIABLE, Term, subterms

_MAX_WAITING = 1_000  # States put off for a later bound. Past this, they are explored at once, to keep memory flat.


class Search:
    def __init__(self, space: Space, query: Query, sessions: int, depth: int | None = None) -> None:
        self.space, self.bound = space, sessions
        self.violations = violations(space, query)
        self.explored = 0
        self.cut_off = False  # Whether a state past the bound was dropped, which rules out an unbounded proof.
        self._waiting: dict[int, list[State]] = {}
        start = State(space)
        start.goals = () if depth is None else (FewSubstitutions(depth),)
        self._put_off(self._children(start, self.violations.moves), 1)

    @property
    def level(self) -> int | None:
        """The number of sessions now being searched: fewer have no attack left. None if no state is left at all."""
        return min((level for level, states in self._waiting.items() if states), default=None)

    def step(self) -> Trace | None:
        """Explores one state, and returns its trace if it has no goal left."""
        level = self.level
        assert level
        state = self._waiting[level].pop()
        self.explored += 1
        children = self._expand(state)
        if children is None:
            return _trace(state)
        self._put_off(children, level)
        return None

    def _put_off(self, states: list[State], level: int) -> None:
        for state in reversed(states):
            waiting = self._waiting.setdefault(max(level, state.sessions), [])
            if state.sessions <= level or len(waiting) < _MAX_WAITING:
                waiting.append(state)
            elif state.sessions <= self.bound:
                self._waiting[level].append(state)
            else:
                self.cut_off = True

    def _children(self, state: State, moves: Sequence[Move], solved: int | None = None) -> list[State]:
        children = []
        for index, move in enumerate(moves, 1):
            child = state if index == len(moves) else state.copy()
            if solved is not None and not move.reopens:
                del child.open[solved]
            children += child.after_move(move)
        return children

    def _expand(self, state: State) -> list[State] | None:
        """Splits on the goal with the fewest cases, or returns None if there is no goal."""
        best: tuple[float, Goal | int, Sequence[Move]] | None = None
        watched = 0
        for term in self.violations.watched:
            watched |= state.values.apply(term).variables
        awaited = 0
        for goal in state.goals:
            moves = goal.moves(state, last=False)
            if moves is None:
                if isinstance(goal, Unpack | Guess):
                    awaited |= state.values.apply(goal.term).variables
            elif not moves:
                return []
            elif best is None or len(moves) <= best[0]:
                best = len(moves), goal, moves
        for node, term in reversed(list(state.open.items())):
            if best and best[0] <= 1:
                break
            if term.head == VARIABLE:
                continue
            moves = ways_to_know(state, term, node, self.violations.delayed)
            if moves is None:
                del state.open[node], state.nodes[term]
                continue
            cost: float = len(moves)
            if cost > 1 and term.variables & awaited:
                cost = 1 + cost / 100
            elif cost > 1 and term.variables & watched:
                cost -= 0.5
            if best is None or cost < best[0]:
                best = cost, node, moves
        if best is None:
            last = [
                (len(moves), goal, moves) for goal in state.goals if (moves := goal.moves(state, last=True)) is not None
            ]
            if not last:
                return None
            best = min(last, key=lambda choice: choice[0])
        _, chosen, moves = best
        if isinstance(chosen, int):
            return self._children(state, moves, chosen)
        state.goals = tuple([goal for goal in state.goals if goal is not chosen])
        return self._children(state, moves)


def _trace(state: State) -> Trace:
    """One execution of a solved state, in the order of the file as far as may be."""
    space = state.space
    steps = {
        node: (space.model.roles[role].steps[block], session) for (role, session, block), node in state.events.items()
    }
    sorter = TopologicalSorter({node: [other for other in steps if state.precedes(other, node)] for node in steps})
    sorter.prepare()
    ready: list[tuple[int, int, int, int]] = []
    turns = []
    values = state.values
    while sorter.is_active():
        for node in sorter.get_ready():
            heappush(ready, (steps[node][0].phase, steps[node][0].line, steps[node][1], node))
        node = heappop(ready)[-1]
        sorter.done(node)
        step, session = steps[node]
        supplied = {name: space.strands.value(step.role, session, name) for name in step.exposed}
        turns.append(Turn(step.role, session, supplied))
    inputs = values.all(tuple(value for turn in turns for value in turn.supplied.values()))
    carried = [goal for goal in state.goals if isinstance(goal, Carries)]
    cargo = values.all(tuple(goal.cargo for goal in carried))
    free = [term for term in subterms(*inputs, *cargo) if term.head == VARIABLE]
    own: dict[Term, Term] = {variable: space.terms.atom(OWN, str(number)) for number, variable in enumerate(free, 1)}
    for goal in carried:
        if (variable := values.apply(goal.variable)) in own:
            own[variable] = space.terms.call("HASH", (own[variable], goal.cargo))
    values = values.then(tuple(own.items()))
    turns = [turn._replace(supplied={name: values.apply(x) for name, x in turn.supplied.items()}) for turn in turns]
    return Trace(tuple(turns), state.sessions, space.model.last_phase)
