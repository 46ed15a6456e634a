"""The ways in which the attacker can come to know a term: it builds it, or takes it out of something published."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from vestigia_nix.protocol.search.head_start import HeadStart
from vestigia_nix.protocol.search.nonces import is_reuse
from vestigia_nix.protocol.search.quorums import quorum_size, ways_to_gather
from vestigia_nix.protocol.search.sources import Part, Source
from vestigia_nix.protocol.search.state import Goal, Move, State, Validity
from vestigia_nix.protocol.search.strands import Point
from vestigia_nix.protocol.search.unify import Equations, is_flexible
from vestigia_nix.protocol.terms import PUBLIC, VARIABLE, Term, is_transparent
from vestigia_nix.protocol.theory import PARTIAL, TUPLE, WEAK, primitive_of, unblinding

_MANY_SOURCES = 12


def ways_to_know(state: State, term: Term, node: int, head_start: HeadStart, *, shallow: bool) -> list[Move] | None:
    """Every way to derive a term, other than by guessing it, or None if the attacker has it in time anyway.

    `shallow` is set if it matters how deep the attacker builds. Then a term that it could build must also be looked
    for ready-made.
    """
    if state.is_undecided(term):
        return state.split(term, Move(node, reopens=True))
    if is_reuse(term):
        return Reused(term, node).moves(state, last=False)
    if term.head == TUPLE:
        return [Move(node, needs=term.args)]
    if term.head == PUBLIC or (not shallow and _is_at_hand(state, term, node)):
        return None
    if not shallow and (is_transparent(term) or head_start.can_build(term, state.sessions)):
        return [Move(node, needs=term.args)]
    phase, moves = state.phase_of(node), []
    for session in range(1, state.sessions + 1) if not quorum_size(term) else ():
        for source in _sources_in_time(state, term, node, session):
            part, point = source.part, source.output.point
            if part.is_unconditional and state.values.apply(part.term) is term:
                event = state.event_at(point)
                if event is not None and state.has_reached(point) and state.is_in_time(event, node):
                    return None
                if head_start.includes(source.output.step):
                    return [Move(node, (point,))]
            moves += _ways_from(state, _renewed(state, source, node), Extraction(term, node, point))
    if not quorum_size(term):
        moves += FromNewSession(term, node, state.sessions + 1).moves_or_promise(state)
    return moves + constructions(state, term, node, phase) + forgeries(state, term, node, phase)


def _sources_in_time(state: State, term: Term, node: int, session: int) -> Iterator[Source]:
    phase = state.phase_of(node)
    for earliest, source in state.space.candidates(term, session):
        if earliest <= phase:
            event = state.event_at(source.output.point)
            if event is None or not state.precedes(node, event):
                yield source


class FromNewSession(NamedTuple):
    """The attacker takes the term out of what is published in a session number that the state did not yet have."""

    term: Term
    node: int
    session: int

    def moves(self, state: State, *, last: bool) -> list[Move]:
        return [
            move
            for source in _sources_in_time(state, self.term, self.node, self.session)
            for move in _ways_from(
                state, _renewed(state, source, self.node), Extraction(self.term, self.node, source.output.point)
            )
        ]

    def moves_or_promise(self, state: State) -> list[Move]:
        """Many cases are put off as one, since the search may never get to that many sessions."""
        candidates = state.space.candidates(self.term, 1)
        if len(candidates) <= _MANY_SOURCES:
            return self.moves(state, last=False)
        start = Point(candidates[0][1].output.point.role, self.session, 0)
        return [Move(self.node, (start,), goals=(self,))]


def _renewed(state: State, source: Source, node: int) -> Part:
    """A source's part, with variables of this node's own for what the attacker chooses."""
    if not source.chosen:
        return source.part
    space = state.space
    fresh = [(variable, space.terms.atom(VARIABLE, variable.label, key=(variable, node))) for variable in source.chosen]
    renamed = space.unifier.empty.then(tuple(fresh))
    return source.part._replace(term=renamed.apply(source.part.term), needs=renamed.all(source.part.needs))


def _is_at_hand(state: State, term: Term, node: int) -> bool:
    """Whether the attacker must know the term's arguments in time for other reasons."""
    if not term.args or term.head == PARTIAL:
        return False
    for argument in term.args:
        known = state.nodes.get(argument)
        if not (argument.head == PUBLIC or (known is not None and state.is_in_time(known, node))):
            return False
    return True


def constructions(state: State, term: Term, node: int | None, phase: int) -> list[Move]:
    """The ways to make a term from its arguments."""
    if not term.args:
        return []
    space = state.space
    variants = ways_to_gather(space.terms, term) if quorum_size(term) else space.terms.variants(term.head, term.args)
    ways: list[tuple[tuple[Term, ...], Equations]] = [(args, ()) for args in variants]
    if crossed := crossed_variant(state, term):
        ways.append(crossed)
    is_slow = primitive_of(term.head).resists_guessing and space.model.trusts_password_hashes
    return [
        Move(node, needs=args, equations=equations, goals=_validity(term), without_guesses=is_slow)
        for args, equations in ways
        if all([space.approximation.earliest(argument) <= phase for argument in args])  # noqa: C419
    ]


def forgeries(state: State, term: Term, node: int, phase: int) -> list[Move]:
    """The ways to make a term without its key."""
    moves = [
        Move(node, needs=term.args[1:], goals=(Annotated(capability, term.head, term.args[0], node), *_validity(term)))
        for capability in (("forgeable", "malleable") if term.args and state.space.model.weaknesses else ())
        if state.space.approximation.granted(capability, term.head, term.args[0]) <= phase
    ]
    if (reuse := state.space.sources.nonces.reuse(term)) and state.space.approximation.earliest(reuse) <= phase:
        moves.append(Move(node, needs=(reuse, *term.args[2:]), goals=_validity(term)))
    return moves


def _validity(term: Term) -> tuple[Goal, ...]:
    return (Validity(term),) if term.head == PARTIAL else ()


def crossed_variant(state: State, term: Term) -> tuple[tuple[Term, ...], Equations] | None:
    """The other variant that a Diffie-Hellman secret gets if its first argument turns out to be a public key."""
    wrapper, terms = primitive_of(term.head).commutes, state.space.terms
    if not (wrapper and is_flexible(term.args[0])):
        return None
    secret = terms.atom(VARIABLE, "secret", key=(wrapper, term.args[0]))
    return (terms.call(wrapper, term.args[1:]), secret), ((term.args[0], terms.call(wrapper, (secret,))),)


class Annotated(NamedTuple):
    """Some session's annotated call covers this weak term, or the terms under this key."""

    capability: str
    head: str
    term: Term
    node: int | None

    def moves(self, state: State, *, last: bool) -> list[Move]:
        space, term = state.space, state.values.apply(self.term)
        moves = []
        for weakness in space.model.weaknesses:
            if (weakness.capability, weakness.call.primitive) != (self.capability, primitive_of(self.head).name):
                continue
            subjects = set()
            for session in range(1, state.sessions + 2):
                subject = weakness.subject(space.terms, space.strands.of(session)[weakness.role].values)
                if subject in subjects and not weakness.ready:
                    continue
                subjects.add(subject)
                needs, covered = ((subject,), subject.args[0]) if self.capability == "malleable" else ((), subject)
                reach = (Point(weakness.role, session, weakness.ready),)
                solutions = space.unifier.solve(((term, state.values.apply(covered)),))
                moves += [Move(self.node, reach, needs, solution, phase=weakness.phase) for solution in solutions]
        return moves


class Reused(NamedTuple):
    """Sessions make two unequal terms with the key and nonce of this reuse, and the attacker gets both."""

    term: Term
    node: int
    first: tuple[int, Term] | None = None  # Of the two, once it is chosen: the index of its call, and the term.

    def moves(self, state: State, *, last: bool) -> list[Move]:
        space, term, phase = state.space, state.values.apply(self.term), state.phase_of(self.node)
        pairs = [pair for pair, earliest in space.approximation.reusing(term).items() if earliest <= phase]
        indices = [other for one, other in pairs if one == self.first[0]] if self.first else [one for one, _ in pairs]
        moves = []
        for session, index in product(range(1, state.sessions + 2), dict.fromkeys(indices)):
            made = space.sources.nonces.calls(session)[index]
            if not (self.first and made.term is self.first[1]):
                goal = Differ(self.first[1], made.term) if self.first else self._replace(first=(index, made.term))
                equations = tuple(zip(term.args, state.values.all(made.term.args[:2]), strict=True))
                for solution in space.unifier.solve(equations):
                    moves.append(Move(self.node, (made.point,), (made.term,), solution, goals=(goal,)))
        return moves


class Differ(NamedTuple):
    one: Term
    other: Term

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        return [] if state.values.apply(self.one) is state.values.apply(self.other) else None


def weakly(part: Part, node: int) -> tuple[Goal, ...]:
    """The goals that make the terms around a part weak, where it needs that."""
    return tuple([Annotated(WEAK, term.head, term, node) for term in part.weak])


class Extraction(NamedTuple):
    """The attacker takes `goal` out of what a session publishes at `point`."""

    goal: Term
    node: int
    point: Point


def _ways_from(state: State, part: Part, wanted: Extraction) -> list[Move]:
    space, term, goal = state.space, state.values.apply(part.term), state.values.apply(wanted.goal)
    ways: list[tuple[Equations, tuple[Goal, ...]]] = []
    if part.term.head == VARIABLE:
        if not Unseen(term, wanted.point).is_broken(state):
            ways.append(((), (Unseen(term, wanted.point), Unpack(term, wanted))))
    else:
        if term.head == goal.head:
            ways += [(solution, ()) for solution in space.unifier.solve(((goal, term),))]
        if space.abstraction.may_unblind(part.term, goal):
            ways.append((((goal.args[0], term.args[0]),), (Unblind(part.term, wanted),)))
    if not ways:
        return []
    weak = weakly(part, wanted.node)
    return [
        Move(wanted.node, (wanted.point,), part.needs, part.equations + equations, part.stuck, weak + goals)
        for equations, goals in ways
    ]


def _ways_from_any(state: State, parts: list[Part], wanted: Extraction) -> list[Move]:
    phase = state.phase_of(wanted.node)
    unlocked = [part for part in parts if state.space.approximation.unlocks(part) <= phase]
    return [move for part in unlocked for move in _ways_from(state, part, wanted)]


class Unseen(NamedTuple):
    """The attacker cannot derive this term before the point.

    If it could, it would have taken the term apart then, and another case of the search covers that.
    """

    term: Term
    point: Point

    def is_broken(self, state: State) -> bool:
        node, event = state.nodes.get(state.values.apply(self.term)), state.event_at(self.point)
        return node is not None and event is not None and state.precedes(node, event)

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        return [] if self.is_broken(state) else None


class Unpack(NamedTuple):
    """The goal is a part of a variable's value. One that stays free was supplied by the attacker, so holds no news."""

    term: Term
    wanted: Extraction

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        term = state.values.apply(self.term)
        if term.head == VARIABLE:
            return [] if last else None
        return _ways_from_any(state, state.space.sources.parts(term), self.wanted)


class Unblind(NamedTuple):
    """The goal is this signature, less one or more layers of blinding."""

    term: Term
    wanted: Extraction
    factors: tuple[Term, ...] = ()  # Of the layers that are already off.

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        term = state.values.apply(self.term)
        rule = unblinding(term.head)
        assert rule
        if term.args[-1].head == VARIABLE:
            if not last:
                return None
            # The attacker may blind its own request. Two layers of its own do whatever more could.
            if [factor.head for factor in state.values.all(self.factors[-2:])] == [VARIABLE] * 2:
                return []
        moves = []
        for layer in state.space.sources.opened(rule, term):
            parts = [part.within(layer) for part in state.space.sources.parts(layer.term)]
            for move in _ways_from_any(state, parts, self.wanted):
                factors = (*self.factors, layer.needs[0])
                goals = [goal._replace(factors=factors) if isinstance(goal, Unblind) else goal for goal in move.goals]
                moves.append(move._replace(goals=tuple(goals)))
        return moves
