"""The ways in which the attacker can confirm a guess of a password offline. replay/guessing.py defines them.

Each test ends at a term that the attacker takes out of something published, so `Inspect` walks down from each output.
A term is *tainted* if the guess went into getting it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from vestigia_nix.protocol.search.deduction import Differ, Unseen, constructions, forgeries, weakly
from vestigia_nix.protocol.search.passwords import SUPPOSED
from vestigia_nix.protocol.search.sources import Part
from vestigia_nix.protocol.search.state import Goal, Move, State
from vestigia_nix.protocol.search.strands import Point
from vestigia_nix.protocol.sharing import POLYNOMIAL
from vestigia_nix.protocol.terms import HAS_PASSWORD, PASSWORD, PUBLIC, VARIABLE, Term, subterms
from vestigia_nix.protocol.theory import TUPLE, checks_on, primitive_of


class Guess(NamedTuple):
    password: Term
    node: int

    def supposing(self, state: State, move: Move, *goals: Goal) -> Move:
        """The move, but with needs that may rest on guesses."""
        terms = state.space.terms
        needs = move.needs if move.without_guesses else [terms.call(SUPPOSED, (need,)) for need in move.needs]
        return move._replace(node=self.node, needs=tuple(needs), goals=move.goals + goals)

    def tainting(self, state: State, move: Move, *goals: Goal, above: tuple[Term, ...] = ()) -> list[Move]:
        """The same, once for each of its needs that can be the tainted one."""
        needs = [] if move.without_guesses else dict.fromkeys(move.needs)
        tainted = [UsesGuess(need, self, above) for need in needs if _may_be_tainted(state, need)]
        return [self.supposing(state, move, *goals, each) for each in tainted]


def ways_to_confirm(state: State, password: Term, node: int) -> list[Move]:
    guess, moves = Guess(password, node), []
    for move, term in _outputs(state, node):
        if term.head == POLYNOMIAL:  # Some polynomial fits any guess of the secret.
            continue
        if state.space.unauthenticated or _may_be_tainted(state, term):
            moves.append(guess.supposing(state, move, Inspect(term, guess, move.reach[0])))
        moves += guess.tainting(state, move)  # Shares that join are a test.
    return moves


def _outputs(state: State, node: int) -> Iterator[tuple[Move, Term]]:
    for session in range(1, state.sessions + 2):
        for output, needs, _ in state.space.sources.published(session):
            event = state.event_at(output.point)
            phase = max([output.step.phase, *map(state.space.approximation.earliest, needs)])
            if phase <= state.phase_of(node) and (event is None or not state.precedes(node, event)):
                yield Move(reach=(output.point,), needs=needs, goals=(Tentative(),) if needs else ()), output.term


def _may_be_tainted(state: State, term: Term) -> bool:
    term = state.values.apply(term)
    if term.variables or term.content & HAS_PASSWORD:
        return True
    # A Diffie-Hellman secret can also be made from the public key that its normal form does not show.
    variants = [state.space.terms.variants(part.head, part.args) for part in subterms(term) if part.args]
    arguments = [argument for each in variants for args in each for argument in args]
    return any(_may_be_decrypted(state, part) for part in dict.fromkeys([term, *arguments]))


def _may_be_decrypted(state: State, term: Term) -> bool:
    return any(state.space.abstraction.may_unify(term, plaintext) for plaintext in state.space.unauthenticated)


def _deconstructing(part: Part, node: int) -> Move:
    return Move(needs=part.needs, equations=part.equations, goals=weakly(part, node))


class Inspect(NamedTuple):
    """The attacker has taken this term out of what is published at the point, and goes on from there."""

    term: Term
    guess: Guess
    point: Point
    is_tainted: bool = False
    container: Term | None = None  # The term that it came out of.
    # Without a target, the goal is to find a test. With one, it is to get that term in a way that uses the guess; or,
    # if `unlike` is set, to get it a second time, out of another container than that.
    target: Term | None = None
    unlike: Term | None = None
    above: tuple[Term, ...] = ()  # As for `UsesGuess`.

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        term = state.values.apply(self.term)
        if term.head == VARIABLE:
            if not self.is_tainted and Unseen(term, self.point).is_broken(state):
                return []
            # One that stays free is the attacker's own, so finding it again is a test.
            return None if not last else [Move()] if self.is_tainted and not self.target else []
        if state.is_undecided(term):
            return state.split(term, Move(goals=(self,)))
        if self.is_tainted and not self.target and term.head in (TUPLE, PUBLIC, PASSWORD):
            return [Move()]
        return [
            *(self._found(state, term, self.target) if self.target else self._tests(state, term)),
            *self._inside(state, term),
        ]

    def _found(self, state: State, term: Term, target: Term) -> list[Move]:
        if not (self.unlike or self.is_tainted):
            return []
        goals = (Differ(self.unlike, self.container),) if self.unlike and self.container else ()
        solutions = state.space.unifier.solve(((term, state.values.apply(target)),))
        return [Move(equations=solution, goals=goals) for solution in solutions]

    def _tests(self, state: State, term: Term) -> list[Move]:
        """The ways to test the term itself: make it again, pass a check on it, or find it a second time."""
        guess, phase = self.guess, state.phase_of(self.guess.node)
        is_circular = primitive_of(term.head).unauthenticated or term.head == TUPLE
        tests = forgeries(state, term, guess.node, phase) + (
            [] if is_circular else constructions(state, term, None, phase)
        )
        for rule in checks_on(term.head, len(term.args)):
            tests += [_deconstructing(part, guess.node) for part in state.space.sources.opened(rule, term)]
        if not self.is_tainted:
            return [move for test in tests for move in guess.tainting(state, test)]
        moves = [Move(guess.node, needs=(term,)), *[guess.supposing(state, test) for test in tests]]
        for move, output in _outputs(state, guess.node):
            again = Inspect(output, guess, move.reach[0], target=term, unlike=self.container)
            if _may_hold(state, output, term):
                moves.append(guess.supposing(state, move, again))
        return moves

    def _inside(self, state: State, term: Term) -> Iterator[Move]:
        """The ways to open the term. One that fails with a wrong key is a test; otherwise the walk goes on inside."""
        guess, sources = self.guess, state.space.sources
        for rule in sources.deconstructions(term):
            is_test = bool(rule.condition) or not primitive_of(term.head).unauthenticated
            for part in sources.opened(rule, term):
                move, inner = _deconstructing(part, guess.node), self._replace(term=part.term, container=term)
                if is_test and not self.target:
                    yield from [guess.supposing(state, move)] if self.is_tainted else guess.tainting(state, move)
                if self.target and not _may_hold(state, part.term, self.target):
                    continue
                if not (is_test and self.is_tainted):
                    yield guess.supposing(state, move, inner)
                if not (is_test or self.is_tainted or self.unlike):
                    yield from guess.tainting(state, move, inner._replace(is_tainted=True), above=self.above)


def _may_hold(state: State, term: Term, target: Term) -> bool:
    parts = state.space.sources.parts(state.values.apply(term))
    return any(state.space.abstraction.may_unify(part.term, state.values.apply(target)) for part in parts)


class UsesGuess(NamedTuple):
    """The attacker can get this term in a way that uses the guess."""

    term: Term
    guess: Guess
    above: tuple[Term, ...]  # The terms that it is needed for. A shortest derivation has none of them again.

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        guess, term = self.guess, state.values.apply(self.term)
        if term.head == VARIABLE:
            return [] if last else None
        if term is guess.password:
            return [Move()]
        if state.is_undecided(term):
            return state.split(term, Move(goals=(self,)))
        if term in state.values.all(self.above):
            return []
        above, phase, moves = (*self.above, term), state.phase_of(guess.node), []
        doubt = (Tentative(),) if primitive_of(term.head).unauthenticated else ()
        for way in constructions(state, term, None, phase) + forgeries(state, term, guess.node, phase):
            moves += guess.tainting(state, way, *doubt, above=above)
        for move, output in _outputs(state, guess.node) if term.head == POLYNOMIAL else ():
            if output.head == POLYNOMIAL:
                moves += guess.tainting(state, move._replace(equations=((term, output),)), above=above)
        for move, output in _outputs(state, guess.node) if _may_be_decrypted(state, term) else ():
            if _may_hold(state, output, term):
                moves.append(
                    guess.supposing(state, move, Inspect(output, guess, move.reach[0], target=term, above=above))
                )
        return moves


class Tentative:
    """Marks a test that might only encrypt again what it has decrypted, which any guess passes.

    The checker decides whether it is a real one, and rejecting such a trace is no sign of a fault.
    """

    def moves(self, state: State, *, last: bool) -> None:
        return None
