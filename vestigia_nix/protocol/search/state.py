"""A set of executions, as the events that they must contain, a partial order on them, and the goals still open.

The order has a node for each phase's end, each block that a session runs, and each term that the attacker must know. A
term's node is the moment when the attacker *first* can derive it, so a term is derived once and never from itself.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from vestigia_nix.protocol.model import RECEIVE
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.search.strands import Point
from vestigia_nix.protocol.search.unify import Equations
from vestigia_nix.protocol.terms import PUBLIC, Term, passes

Need = tuple[Term, int, object]  # A term, the node that it must precede, and what it is for.


class Goal(Protocol):
    def moves(self, state: "State", *, last: bool) -> "Sequence[Move] | None":
        """Every way to meet it, or None while it asks for nothing. `last` is set once all else is solved."""


class Move(NamedTuple):
    """One way to meet a goal. What it reaches and needs comes before `node`."""

    node: int | None = None  # None is the end of the execution.
    reach: tuple[Point, ...] = ()
    needs: tuple[Term, ...] = ()
    equations: Equations = ()
    stuck: tuple[Term, ...] = ()
    goals: tuple[Goal, ...] = ()
    phase: int = 0  # The node lies in this phase or later.
    reopens: bool = False  # It only splits cases, and the node's term is still to be derived.


class Passes(NamedTuple):
    """A check that can pass in several ways."""

    head: str
    args: tuple[Term, ...]

    def moves(self, state: "State", *, last: bool) -> list[Move]:
        solutions = state.space.unifier.narrowings(self.head, state.values.all(self.args))
        return [Move(equations=solution) for solution in solutions]


class State:
    __slots__ = (
        "after",
        "done",
        "events",
        "goals",
        "nodes",
        "open",
        "origins",
        "sessions",
        "space",
        "stuck",
        "values",
        "weights",
    )

    def __init__(self, space: Space) -> None:
        self.space, self.values, self.sessions = space, space.unifier.empty, 1
        phases = space.model.last_phase + 1
        # For each node, the bits of all later ones. Node p is the end of phase p.
        self.after = [(1 << phases) - (2 << phase) for phase in range(phases)]
        self.done: dict[tuple[str, int], int] = {}
        self.events: dict[tuple[str, int, int], int] = {}
        self.nodes: dict[Term, int] = {}
        self.open: dict[int, Term] = {}
        self.origins: dict[int, object] = {}  # What each node is for, in words that mean the same in every state.
        self.weights: dict[int, tuple[Term, int]] = {}  # The work that a node's term last seemed to need.
        self.stuck: tuple[Term, ...] = ()
        self.goals: tuple[Goal, ...] = ()

    def copy(self) -> "State":
        twin = State.__new__(State)
        twin.space, twin.values, twin.sessions = self.space, self.values, self.sessions
        twin.after, twin.done, twin.events = self.after.copy(), self.done.copy(), self.events.copy()
        twin.nodes, twin.open, twin.stuck, twin.goals = self.nodes.copy(), self.open.copy(), self.stuck, self.goals
        twin.origins, twin.weights = self.origins.copy(), self.weights.copy()
        return twin

    def phase_of(self, node: int) -> int:
        """The last phase in which a node can lie."""
        later = self.after[node]
        return (later & -later).bit_length() - 1

    def event_at(self, point: Point) -> int | None:
        """The node of the block in which a session gets to a point, if it has started that block."""
        block = self.space.model.roles[point.role].steps[point.done - 1].block
        return self.events.get((point.role, point.session, block))

    def has_reached(self, point: Point) -> bool:
        return self.done.get(point[:2], 0) >= point.done

    def precedes(self, node: int, other: int) -> bool:
        return bool(self.after[node] >> other & 1)

    def is_in_time(self, node: int, other: int) -> bool:
        """Whether a node comes before everything that the other one does."""
        return not self.after[other] & ~self.after[node]

    def after_move(self, move: Move) -> list["State"]:
        """The states that a move leads to. This one is used up."""
        node = self.space.model.last_phase if move.node is None else move.node
        equations = list(move.equations)
        needs: list[Need] = [(term, node, (self.origins.get(node), place)) for place, term in enumerate(move.needs)]
        self.goals += move.goals
        if move.phase and not self._order(move.phase - 1, node):
            return []
        if not all(self._reach(point, node, equations, needs) for point in move.reach):
            return []
        self.stuck += move.stuck
        apply = self.values.apply
        solutions = (
            [()] if not equations else self.space.unifier.solve(tuple([(apply(a), apply(b)) for a, b in equations]))
        )
        states = []
        for index, solution in enumerate(solutions, 1):
            state = self if index == len(solutions) else self.copy()
            is_live = (not solution or state._bind(solution)) and state._stays_stuck()
            if is_live and all(state._need(*need) for need in needs):
                states.append(state)
        return states

    def _reach(self, point: Point, later: int, equations: list[tuple[Term, Term]], needs: list[Need]) -> bool:
        role, session, done = point
        self.sessions = max(self.sessions, session)
        if not done:
            return True
        strand, steps = self.space.strands.of(session)[role], self.space.model.roles[role].steps
        start = self.done.get((role, session), 0)
        self.done[role, session] = max(start, done)
        guarded = []
        for step in steps[start:done]:
            if step.block == step.place:
                event = self.events[role, session, step.block] = self._node(step.phase)
                if step.phase:
                    self._order(step.phase - 1, event)
                if step.place:
                    self._order(self.events[role, session, steps[step.place - 1].block], event)
                needs += [(strand.values[name], event, (role, name)) for name in step.exposed]
                if step.action == RECEIVE and len(step.exposed) < len(step.names):
                    guarded.append((Point(step.peer, session, step.sent_at + 1), event))
            elif step.call is None:
                continue
            equations += strand.equations.get(step.place, ())
            if step.place in strand.choices:
                self.goals += tuple([Passes(*check) for check in strand.choices[step.place]])
        return self._order(self.events[role, session, steps[done - 1].block], later) and all(
            self._reach(sender, event, equations, needs) for sender, event in guarded
        )

    def _node(self, later: int) -> int:
        self.after.append(self.after[later] | 1 << later)
        return len(self.after) - 1

    def _order(self, node: int, later: int) -> bool:
        """Puts one node before another, unless that makes a cycle."""
        added = self.after[later] | 1 << later
        bit = 1 << node
        if added & bit:
            return False
        if added & ~self.after[node]:
            self.after = [mask | added if mask & bit else mask for mask in self.after]
            self.after[node] |= added
        return True

    def _need(self, term: Term, later: int, origin: object) -> bool:
        term = self.values.apply(term)
        if term.head == PUBLIC:
            return True
        node = self.nodes.get(term)
        if node is None:
            node = self.nodes[term] = self._node(later)
            self.open[node], self.origins[node] = term, hash(origin)
        elif not self._order(node, later):
            return False
        return self.space.outlook.earliest(term) <= self.phase_of(node)

    def _bind(self, solution: Equations) -> bool:
        new = self.space.unifier.empty.then(solution)
        self.values = self.values.then(solution)
        changed = [(term, node) for term, node in self.nodes.items() if term.variables & new.bound]
        for term, _ in changed:
            del self.nodes[term]
        earliest = self.space.outlook.earliest
        for old, node in changed:
            term = new.apply(old)
            twin = self.nodes.setdefault(term, node)
            if twin != node:
                if not self._merge(node, twin):
                    return False
            elif node in self.open:
                self.open[node] = term
            if twin in self.open and earliest(term) > self.phase_of(twin):
                return False
        return True

    def _merge(self, node: int, kept: int) -> bool:
        """Two terms have become one, so their nodes are the same moment."""
        if self.precedes(node, kept):
            return False
        later = self.after[node]
        if not self._order(node, kept):
            return False
        self.after = [mask | later if mask >> kept & 1 else mask for mask in self.after]
        self.after[kept] |= later
        if self.open.pop(node, None) is None:
            self.open.pop(kept, None)
        return True

    def _stays_stuck(self) -> bool:
        if not self.stuck:
            return True
        calls = [(term.head, self.values.all(term.args)) for term in self.stuck]
        if any(passes(*call) for call in calls):
            return False
        self.stuck = tuple([term for call in dict.fromkeys(calls) if (term := self.space.terms.call(*call)).pending])
        return True

    def split(self, call: Term, move: Move) -> list[Move]:
        """The move, once for each way in which a pending call reduces and once for its staying stuck."""
        solutions = self.space.unifier.narrowings(call.head, call.args)
        return [*[move._replace(equations=solution) for solution in solutions], move._replace(stuck=(call,))]

    def is_undecided(self, term: Term) -> bool:
        return term.pending and term not in self.stuck
