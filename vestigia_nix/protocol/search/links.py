"""The goals of `unlinkability?`: the three kinds of link between two values."""

from typing import NamedTuple

from vestigia_nix.protocol.search.deduction import constructions, crossed_spelling
from vestigia_nix.protocol.search.state import Goal, Move, State
from vestigia_nix.protocol.search.unify import is_flexible, rigid_subterms
from vestigia_nix.protocol.terms import HAS_SECRET, VARIABLE, Term
from vestigia_nix.protocol.theory import PRIMITIVE_OF, patterns, unblinding


class Linked(NamedTuple):
    one: Term
    other: Term

    def moves(self, state: State, *, last: bool) -> list[Move]:
        terms = state.space.terms
        one, other = state.values.all(self)
        moves = [Move(needs=(one,), equations=((one, other),), goals=(HoldsSecret(one),))]
        for row in dict.fromkeys(PRIMITIVE_OF.values()):
            if row.links:
                moves.append(Move(goals=(UnderKey(row.name, one), UnderKey(row.name, other))))
        shared = terms.atom(VARIABLE, "ingredient")
        goals = [
            goal for value in (one, other) for goal in (Recomputed(value), Inside(shared, value), Apart(shared, value))
        ]
        return [*moves, Move(needs=(shared,), goals=(HoldsSecret(shared), *goals))]


def _shapes(state: State, term: Term, primitive: str, move: Move) -> list[Move]:
    """The move, once for each way in which a variable can be a call of the primitive."""
    terms, row = state.space.terms, PRIMITIVE_OF[primitive]
    args = tuple(terms.atom(VARIABLE, "argument", key=(primitive, term, place)) for place in range(row.arguments[0]))
    symbols = [symbol for symbol, each in PRIMITIVE_OF.items() if each is row]
    return [move._replace(equations=((term, terms.call(symbol, args)),)) for symbol in symbols]


class UnderKey(NamedTuple):
    """The term is a call of this primitive, and whoever has the key that links it can tell."""

    primitive: str
    term: Term

    def moves(self, state: State, *, last: bool) -> list[Move]:
        terms, term, row = state.space.terms, state.values.apply(self.term), PRIMITIVE_OF[self.primitive]
        if is_flexible(term):
            return _shapes(state, term, self.primitive, Move(goals=(self,)))
        if not term.args or PRIMITIVE_OF[term.head] is not row or not row.links:
            return []
        key = terms.atom(VARIABLE, "key")
        return [Move(needs=(terms.fill(patterns(row.links)[0], lambda _: key),), equations=((key, term.args[0]),))]


class Apart(NamedTuple):
    one: Term
    other: Term

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        return [] if state.values.apply(self.one) is state.values.apply(self.other) else None


class Recomputed(NamedTuple):
    """The attacker can get the term without using it: by building it, or by unblinding."""

    term: Term

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        space, term = state.space, state.values.apply(self.term)
        if term.head == VARIABLE:
            return None  # If it stays free, `Carries` makes it a hash that the attacker built.
        if state.is_undecided(term):
            return state.split(term, Move(goals=(self,)))
        moves = constructions(state, term, None, space.model.last_phase)
        rule = unblinding(term.head)
        if rule and isinstance(rule.result, tuple):
            values = dict(zip(rule.result[1], term.args, strict=True))

            def value_of(name: str) -> Term:
                return values.get(name) or space.terms.atom(VARIABLE, name, key=("factor", term))

            premises = [space.terms.fill(part, value_of) for part in ((rule.head, rule.arguments), *rule.needs)]
            moves.append(Move(needs=tuple(premises)))
        return moves


def _through_outputs(state: State, variable: Term, goal: "Inside | HoldsSecret") -> list[Move]:
    """A free variable carries something that was published before the attacker supplied it."""
    moves = []
    for session in range(1, state.sessions + 2):
        for strand in state.space.strands.of(session).values():
            for output in strand.outputs:
                goals = (Carries(variable, output.term, goal), goal._replace(term=output.term, first=True))
                moves.append(Move(state.nodes.get(variable), (output.point,), goals=goals))
    return moves


class Inside(NamedTuple):
    """`part` is a subterm of `term`."""

    part: Term
    term: Term
    first: bool = False  # The term is the first output with the part inside, so no free variable brought it there.

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        part, term = state.values.apply(self.part), state.values.apply(self.term)
        if state.is_undecided(term):
            return state.split(term, Move(goals=(self,)))
        if term.head == VARIABLE:
            if not last or self.first:
                return [] if last else None
            direct = Move(state.nodes.get(term), needs=(part,), goals=(Carries(term, part, self),))
            return [Move(equations=((part, term),)), direct, *_through_outputs(state, term, self)]
        moves = []
        inner = [each for argument in term.args for each in rigid_subterms(argument)]
        for each in dict.fromkeys([term, *inner]):
            if each is not term and is_flexible(each):
                moves.append(Move(goals=(self._replace(term=each),)))
                continue
            spellings = state.space.terms.spellings(each.head, each.args) if each.args else []
            candidates = [(each, ()), *[(args[0], ()) for args in spellings[1:]]]
            crossed = crossed_spelling(state, each) if each.args else None
            for candidate, equations in [*candidates, *([(crossed[0][0], crossed[1])] if crossed else [])]:
                is_reachable = state.space.outlook.earliest(candidate) <= state.space.model.last_phase
                may_be_secret = candidate.variables or candidate.content & HAS_SECRET
                if is_reachable and may_be_secret and state.space.outlook.likeness.alike(part, candidate):
                    moves.append(Move(equations=((part, candidate), *equations)))
        return moves


class HoldsSecret(NamedTuple):
    term: Term
    first: bool = False

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        term = state.values.apply(self.term)
        if term.content & HAS_SECRET or (term.variables and not last):
            return None
        variables = [] if self.first else [each for each in state.nodes if each.head == VARIABLE]
        inside = [variable for variable in variables if variable.variables & term.variables]
        return [move for variable in inside for move in _through_outputs(state, variable, self)]


class Carries(NamedTuple):
    """If the variable stays free, the attacker hashes `cargo` into it. If not, the goal that asked for it returns."""

    variable: Term
    cargo: Term
    goal: Goal

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        return None if state.values.apply(self.variable).head == VARIABLE else [Move(goals=(self.goal,))]
