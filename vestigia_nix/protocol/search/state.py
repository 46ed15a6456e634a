"""A constraint system: the events that a set of executions must contain, a partial order on them, and open goals.

The order has a node for each phase's end, each block that a session runs, and each term that the attacker must know. A
term's node is the moment when the attacker *first* can derive it, so a term is derived once and never from itself.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from vestigia_nix.protocol.model import RECEIVE
from vestigia_nix.protocol.search.passwords import SUPPOSED
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.search.strands import Point
from vestigia_nix.protocol.search.unify import Equations
from vestigia_nix.protocol.terms import PUBLIC, VARIABLE, Term, leaves, passes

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
    without_guesses: bool = False  # Its needs must really be known, even if the node's term is only supposed.


class Passes(NamedTuple):
    """A check that can pass in several ways."""

    head: str
    args: tuple[Term, ...]

    def moves(self, state: "State", *, last: bool) -> list[Move]:
        solutions = state.space.unifier.narrowings(self.head, state.values.all(self.args))
        return [Move(equations=solution) for solution in solutions]


class Validity(NamedTuple):
    """The last argument of a partial signature is right: `nil` just if its nonce is among its commitments."""

    partial: Term

    def moves(self, state: "State", *, last: bool) -> list[Move] | None:
        terms = state.space.terms
        _, nonce, commitments, _, validity = state.values.all(self.partial.args)
        if terms.is_committed(nonce, commitments):
            return [Move(equations=((validity, terms.nil),))]
        if not nonce.variables | commitments.variables:
            return [Move(equations=((validity, terms.uncommitted),))]
        if not last or validity is terms.uncommitted:
            return None
        if validity is not terms.nil:
            return [Move(equations=((validity, each),), goals=(self,)) for each in (terms.nil, terms.uncommitted)]
        commitment, moves = terms.call("PUBKEY", (nonce,)), []
        for leaf in leaves(commitments):
            if state.is_undecided(leaf):
                return state.split(leaf, Move(goals=(self,)))
            moves.append(Move(equations=((leaf, commitment),), goals=(self,)))
            if leaf.head == VARIABLE:
                rest = terms.atom(VARIABLE, "commitments", key=("commitments", leaf))
                moves.append(Move(equations=((leaf, terms.call("CONCAT", (commitment, rest))),), goals=(self,)))
        return moves


class State:
    __slots__ = (
        "after",
        "done",
        "events",
        "goals",
        "nodes",
        "open",
        "purposes",
        "sessions",
        "space",
        "stuck",
        "supposed",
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
        self.purposes: dict[int, object] = {}  # What each node is needed for, as a key that all states share.
        self.weights: dict[int, tuple[Term, float]] = {}  # The work that a node's term last seemed to need.
        self.stuck: tuple[Term, ...] = ()
        self.goals: tuple[Goal, ...] = ()
        self.supposed = 0  # The bits of the nodes whose terms the attacker needs only under its guesses of passwords.

    def copy(self) -> "State":
        other = State.__new__(State)
        other.space, other.values, other.sessions = self.space, self.values, self.sessions
        other.after, other.done, other.events = self.after.copy(), self.done.copy(), self.events.copy()
        other.nodes, other.open, other.stuck, other.goals = self.nodes.copy(), self.open.copy(), self.stuck, self.goals
        other.purposes, other.weights, other.supposed = self.purposes.copy(), self.weights.copy(), self.supposed
        return other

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
        wanted = move.needs
        if self.supposed >> node & 1 and not move.without_guesses:
            wanted = tuple([self.space.terms.call(SUPPOSED, (term,)) for term in wanted])
        needs: list[Need] = [(term, node, (self.purposes.get(node), place)) for place, term in enumerate(wanted)]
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
            if step.place in strand.partials:
                self.goals += tuple(map(Validity, strand.partials[step.place]))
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

    def _need(self, term: Term, later: int, purpose: object) -> bool:
        term = self.values.apply(term)
        if term.head == PUBLIC:
            return True
        node = self.nodes.get(term)
        if node is None:
            node = self.nodes[term] = self._node(later)
            self.open[node], self.purposes[node] = term, hash(purpose)
            if term.head == SUPPOSED:
                self.supposed |= 1 << node
        elif not self._order(node, later):
            return False
        return self.space.approximation.earliest(term) <= self.phase_of(node)

    def _bind(self, solution: Equations) -> bool:
        new = self.space.unifier.empty.then(solution)
        self.values = self.values.then(solution)
        changed = [(term, node) for term, node in self.nodes.items() if term.variables & new.bound]
        for term, _ in changed:
            del self.nodes[term]
        earliest = self.space.approximation.earliest
        for old, node in changed:
            term = new.apply(old)
            kept = self.nodes.setdefault(term, node)
            if kept != node:
                if not self._merge(node, kept):
                    return False
            elif node in self.open:
                self.open[node] = term
            if kept in self.open and earliest(term) > self.phase_of(kept):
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
