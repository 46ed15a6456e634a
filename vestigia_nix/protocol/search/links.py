"""The goals of `unlinkability?`: the attacker can show that one term with a secret in it went into both values."""

from typing import NamedTuple

from vestigia_nix.protocol.search.deduction import constructions
from vestigia_nix.protocol.search.state import Goal, Move, State
from vestigia_nix.protocol.terms import HAS_SECRET, VARIABLE, Term, Terms
from vestigia_nix.protocol.theory import checks_on, primitive_of


def linked(terms: Terms, one: Term, other: Term) -> Move:
    shared = terms.atom(VARIABLE, "ingredient")
    return Move(needs=(one, other), goals=(HoldsSecret(shared), Ingredient(shared, one), Ingredient(shared, other)))


def _planted(state: State, variable: Term, goal: "Ingredient | HoldsSecret") -> list[Move]:
    """The attacker makes the link itself: it hashes a part of an earlier output into a value that it supplies."""
    moves = []
    for session in range(1, state.sessions + 2):
        for source in state.space.sources.of(session):
            part = source.part
            if part.term.head != VARIABLE and not source.chosen and state.space.approximation.may_open(source):
                goals = (Carries(variable, part.term, goal), goal._replace(term=part.term, first=True))
                reach = (source.output.point,)
                moves.append(Move(state.nodes.get(variable), reach, (part.term,), part.equations, goals=goals))
    return moves


class Ingredient(NamedTuple):
    """`part` is the term, or an ingredient of an input with which the attacker can rebuild or check the term."""

    part: Term
    term: Term
    # The term is the earliest output that has this ingredient. So the attacker cannot have planted it there.
    first: bool = False

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        space, part, term = state.space, state.values.apply(self.part), state.values.apply(self.term)
        if state.is_undecided(term):
            return state.split(term, Move(goals=(self,)))
        if term.head == VARIABLE:
            if not last or self.first:
                return [] if last else None
            direct = Move(state.nodes.get(term), needs=(part,), goals=(Carries(term, part, self),))
            return [Move(equations=((part, term),)), direct, *_planted(state, term, self)]
        if not (term.variables or term.content & HAS_SECRET):
            return []
        tests = [(move, move.needs) for move in constructions(state, term, None, space.model.last_phase)]
        for rule in checks_on(term.head, len(term.args)):
            for check in space.sources.opened(rule, term):
                shown = check.needs[-1:] if primitive_of(term.head).anonymous else check.needs
                tests.append((Move(needs=check.needs, equations=check.equations), shown))
        moves = [Move(equations=((part, term),))] if space.abstraction.may_unify(part, term) else []
        for move, shown in tests:
            moves += [move._replace(goals=(*move.goals, self._replace(term=each))) for each in dict.fromkeys(shown)]
        return moves


class HoldsSecret(NamedTuple):
    """The term has a secret in it. `first` is as for `Ingredient`."""

    term: Term
    first: bool = False

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        term = state.values.apply(self.term)
        if term.content & HAS_SECRET or (term.variables and not last):
            return None
        variables = [] if self.first else [each for each in state.nodes if each.head == VARIABLE]
        inside = [variable for variable in variables if variable.variables & term.variables]
        if term.variables and any(isinstance(goal, Ingredient) for goal in state.goals) and not self.first:
            return None  # Its value is not settled yet.
        return [move for variable in inside for move in _planted(state, variable, self)]


class Carries(NamedTuple):
    """The attacker hashes `cargo` into the variable. If the variable gets a value after all, `goal` is open again."""

    variable: Term
    cargo: Term
    goal: Goal

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        return None if state.values.apply(self.variable).head == VARIABLE else [Move(goals=(self.goal,))]
