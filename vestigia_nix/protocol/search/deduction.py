"""The ways in which the attacker can come to know a term: it builds it, or takes it out of something published."""

from typing import NamedTuple

from vestigia_nix.protocol.model import RECEIVE, Step
from vestigia_nix.protocol.search.outlook import NEVER
from vestigia_nix.protocol.search.sources import Part
from vestigia_nix.protocol.search.state import Goal, Move, State
from vestigia_nix.protocol.search.strands import Point
from vestigia_nix.protocol.search.unify import Equations, is_flexible
from vestigia_nix.protocol.terms import PASSWORD, PUBLIC, VARIABLE, Term, forbidden_argument
from vestigia_nix.protocol.theory import PRIMITIVE_OF, TUPLE, unblinding


def ways_to_know(state: State, term: Term, node: int, delayed: Step | None, *, shallow: bool) -> list[Move] | None:
    """Every way to derive a term, or None if the attacker has it in time anyway.

    `delayed` is the one step that an attack may depend on holding back. `shallow` is set if it matters how deep
    the attacker builds, so that a term which it could build must still be looked for ready-made.
    """
    if state.is_undecided(term):
        return state.split(term, Move(node, reopens=True))
    if term.head == TUPLE:
        return [Move(node, needs=term.args)]
    if term.head == PUBLIC or (not shallow and _is_at_hand(state, term, node)):
        return None
    phase, moves = state.phase_of(node), []
    for session in range(1, state.sessions + 2):
        for earliest, source in state.space.candidates(term, session):
            if earliest > phase:
                continue
            part, point = source.part, source.output.point
            event = state.event_at(point)
            if event is not None and state.precedes(node, event):
                continue
            published = state.values.apply(part.term)
            if published is term and not any(part[1:]) and session <= state.sessions:
                if event is not None and state.has_reached(point) and state.is_in_time(event, node):
                    return None
                if _costs_nothing(state, source.output.step, delayed):
                    return [Move(node, (point,))]
            moves += _ways_from(state, part, Extraction(term, node, point), source.clear)
    return moves + constructions(state, term, node, phase) + _forgeries(state, term, node, phase)


def _is_at_hand(state: State, term: Term, node: int) -> bool:
    """Whether the attacker must know the term's arguments in time for other reasons."""
    if not term.args:
        return False
    for argument in term.args:
        known = state.nodes.get(argument)
        if not (argument.head == PUBLIC or (known is not None and state.is_in_time(known, node))):
            return False
    return _head_rules(term.head, term.args) == ()


def _costs_nothing(state: State, step: Step, delayed: Step | None) -> bool:
    """A session's opening block waits for nobody, so any attack still works with it run first."""
    waits = state.space.model.roles[step.role].steps[0].action == RECEIVE
    is_delayed = delayed is not None and (delayed.role, delayed.block) == (step.role, 0)
    return step.block == 0 and step.phase == 0 and not waits and not is_delayed


def constructions(state: State, term: Term, node: int | None, phase: int) -> list[Move]:
    """The ways to make a term from its arguments."""
    if not term.args:
        return []
    space = state.space
    spellings: list[tuple[tuple[Term, ...], Equations]] = [
        (args, ()) for args in space.terms.spellings(term.head, term.args)
    ]
    if crossed := crossed_spelling(state, term):
        spellings.append(crossed)
    moves = []
    for args, equations in spellings:
        rules = _head_rules(term.head, args)
        if rules is not None and all([space.outlook.earliest(argument) <= phase for argument in args]):  # noqa: C419
            moves.append(Move(node, needs=args, equations=equations, goals=rules))
    return moves


def _forgeries(state: State, term: Term, node: int, phase: int) -> list[Move]:
    """The ways to make a term without its key."""
    return [
        Move(node, needs=term.args[1:], goals=(Annotated(capability, term.head, term.args[0], node),))
        for capability in (("forgeable", "malleable") if term.args and state.space.model.weaknesses else ())
        if state.space.outlook.granted(capability, term.head, term.args[0]) <= phase
    ]


def crossed_spelling(state: State, term: Term) -> tuple[tuple[Term, ...], Equations] | None:
    """The other spelling that a Diffie-Hellman secret gets if its first argument turns out to be a public key."""
    wrapper, terms = PRIMITIVE_OF[term.head].commutes, state.space.terms
    if not (wrapper and is_flexible(term.args[0])):
        return None
    secret = terms.atom(VARIABLE, "secret", key=(wrapper, term.args[0]))
    return (terms.call(wrapper, term.args[1:]), secret), ((term.args[0], terms.call(wrapper, (secret,))),)


def _head_rules(head: str, args: tuple[Term, ...]) -> tuple[Goal, ...] | None:
    """What must stay true for the attacker to be allowed this call; None if it is not."""
    forbidden = PRIMITIVE_OF[head].forbidden
    if forbidden and forbidden_argument(head, args) is not None:
        return None
    return (Allowed(head, args),) if forbidden and any(map(is_flexible, args)) else ()


class Allowed(NamedTuple):
    head: str
    args: tuple[Term, ...]

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        rules = _head_rules(self.head, state.values.all(self.args))
        return [] if rules is None else None if rules else [Move()]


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
            if (weakness.capability, weakness.call.primitive) != (self.capability, PRIMITIVE_OF[self.head].name):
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


class Extraction(NamedTuple):
    """The attacker takes `goal` out of what a session publishes at `point`."""

    goal: Term
    node: int
    point: Point


def _ways_from(state: State, part: Part, wanted: Extraction, clear: int = 0) -> list[Move]:
    space, term, goal = state.space, state.values.apply(part.term), state.values.apply(wanted.goal)
    ways: list[tuple[Equations, tuple[Goal, ...]]] = []
    if part.term.head == VARIABLE:
        if not Unseen(term, wanted.point).is_broken(state):
            ways.append(((), (Unseen(term, wanted.point), Unpack(term, wanted))))
    else:
        if term.head == goal.head:
            ways += [(solution, ()) for solution in space.unifier.solve(((goal, term),))]
        if space.outlook.likeness.may_unblind(part.term, goal):
            ways.append((((goal.args[0], term.args[0]),), (Unblind(part.term, wanted),)))
        if goal.head == PASSWORD and term.args and space.outlook.guesses(term, goal, clear) < NEVER:
            ways.append(((), (Guess(part.term, wanted),)))
    if not ways:
        return []
    weak = tuple([Annotated("weak", each.head, each, wanted.node) for each in part.weak])
    return [
        Move(wanted.node, (wanted.point,), part.needs, part.equations + equations, part.stuck, weak + goals)
        for equations, goals in ways
    ]


def _ways_from_any(state: State, parts: list[Part], wanted: Extraction) -> list[Move]:
    phase = state.phase_of(wanted.node)
    unlocked = [part for part in parts if state.space.outlook.unlocks(part) <= phase]
    return [move for part in unlocked for move in _ways_from(state, part, wanted)]


class Unseen(NamedTuple):
    """The attacker cannot derive this term before the point. If it could, taking the term apart would start earlier."""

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


class Guess(NamedTuple):
    """A guess of the goal, a password, can be tested against this term."""

    term: Term
    wanted: Extraction

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        term, (password, node, point) = state.values.apply(self.term), self.wanted
        if term.head == VARIABLE:
            return [] if last else None
        if state.is_undecided(term):
            return state.split(term, Move(goals=(self,)))
        if not term.args or PRIMITIVE_OF[term.head].resists_guessing:
            return [Move()] * (term is password)
        spellings = [(args, ()) for args in state.space.terms.spellings(term.head, term.args)]
        moves = []
        for args, equations in filter(None, (*spellings, crossed_spelling(state, term))):
            for position, argument in enumerate(args):
                if state.space.outlook.guesses(argument, password, 0) < NEVER:
                    goals = (Unseen(argument, point), Guess(argument, self.wanted))
                    moves.append(Move(node, (), args[:position] + args[position + 1 :], equations, goals=goals))
        return moves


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
