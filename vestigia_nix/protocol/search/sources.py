"""Where the attacker can get a term from: the parts that it can take out of what sessions publish."""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from vestigia_nix.protocol.search.abstraction import Abstraction
from vestigia_nix.protocol.search.nonces import Nonces
from vestigia_nix.protocol.search.quorums import Joined, joined
from vestigia_nix.protocol.search.strands import Output, Strands
from vestigia_nix.protocol.search.unify import Equations
from vestigia_nix.protocol.terms import VARIABLE, Term, leaves, match
from vestigia_nix.protocol.theory import REUSED, TUPLE, WEAK, Rule, deconstructions, primitive_of, unblinding

_MAX_INSTANCES = 4  # Of a source. A check that would make more is ignored, which is safe.


class Part(NamedTuple):
    """A term inside another, and the conditions under which the attacker gets it out.

    If the term is a variable, more may be inside, which shows only once the variable has a value.
    """

    term: Term
    needs: tuple[Term, ...] = ()
    equations: Equations = ()
    stuck: tuple[Term, ...] = ()  # Pending calls that must not reduce.
    weak: tuple[Term, ...] = ()  # Terms that must be annotated weak.

    @property
    def is_unconditional(self) -> bool:
        return not (self.needs or self.equations or self.stuck or self.weak)

    def conditions(self) -> set[object]:
        return {*self.needs, *self.equations, *(("stuck", x) for x in self.stuck), *((WEAK, x) for x in self.weak)}

    def within(self, outer: "Part") -> "Part":
        needs, equations = tuple(dict.fromkeys(outer.needs + self.needs)), outer.equations + self.equations
        return Part(self.term, needs, equations, outer.stuck + self.stuck, outer.weak + self.weak)


class Instance(NamedTuple):
    """A source, under its part's equations and one way in which the session's earlier checks pass."""

    term: Term
    inputs: tuple[Term, ...]  # What the attacker has supplied to the session.
    needs: tuple[Term, ...]


class Source(NamedTuple):
    part: Part
    output: Output
    instances: list[Instance]  # Together they cover every execution in which the attacker gets the part.
    chosen: tuple[Term, ...] = ()  # The variables that the attacker chooses anew each time that it uses the source.


class Sources:
    def __init__(self, strands: Strands) -> None:
        self.strands, self.unifier = strands, strands.unifier
        self.abstraction = Abstraction(strands.unifier, blinds=strands.model.blinds)
        self.nonces = Nonces(strands, self.abstraction)
        self._weak = {each.call.primitive for each in strands.model.weaknesses if each.capability == WEAK}
        self._parts: dict[Term, list[Part]] = {}
        self._published: dict[int, list[Joined]] = {}
        self._sessions: dict[int, list[Source]] = {}

    def forget(self) -> None:
        self._parts.clear()

    def published(self, session: int) -> list[Joined]:
        """What a session number sends or leaks, and what the attacker can join of the sharings that it deals."""
        if session not in self._published:
            strands = self.strands.of(session).values()
            self._published[session] = [Joined(output) for strand in strands for output in strand.outputs]
            for shares in (shares for strand in strands for shares in strand.dealt):
                self._published[session] += joined(self.strands, shares)
        return self._published[session]

    def of(self, session: int) -> list[Source]:
        if session not in self._sessions:
            first: dict[tuple[str, Part], Source] = {}  # A session that publishes a part again tells nothing new.
            for output, needs, chosen in self.published(session):
                for inner in self.parts(output.term):
                    role, part = output.step.role, inner.within(Part(output.term, needs)) if needs else inner
                    if (role, part) not in first and (role, Part(part.term)) not in first:
                        first[role, part] = Source(part, output, self._instances(part, output), chosen)
            self._sessions[session] = [source for source in first.values() if source.instances]
        return self._sessions[session]

    def _instances(self, part: Part, output: Output) -> list[Instance]:
        """Leaves out those in which the part is a value that the attacker itself supplied, and so is no news to it."""
        cases = [self.unifier.empty.then(part.equations)]
        if _is_supplied(part.term, cases[0].all(output.inputs)):
            return []
        for head, args in output.choices if _has_variables(part) else ():
            solutions = [(case, self.unifier.narrowings(head, case.all(args))) for case in cases]
            if sum(len(each) for _, each in solutions) <= _MAX_INSTANCES:
                cases = [case.then(solution) for case, each in solutions for solution in each]
        return [Instance(case.apply(part.term), case.all(output.inputs), case.all(part.needs)) for case in cases]

    def parts(self, term: Term) -> list[Part]:
        """The term itself and all that is inside it, each under its weakest conditions."""
        if term not in self._parts:
            parts = self._parts[term] = []
            reached: dict[Term, list[set[object]]] = {}
            queue, order = [(0, 0, Part(term))], count(1)
            while queue:
                part = heappop(queue)[-1]
                conditions, earlier = part.conditions(), reached.setdefault(part.term, [])
                if any(weaker <= conditions for weaker in earlier):
                    continue
                earlier.append(conditions)
                if part.term.head != TUPLE:
                    parts.append(_as_it_stands(part.term).within(part))
                for inner in self._one_level_down(part.term):
                    heappush(queue, (len(conditions | inner.conditions()), next(order), inner.within(part)))
        return self._parts[term]

    def _one_level_down(self, term: Term) -> Iterator[Part]:
        for rule in self.deconstructions(term):
            yield from (part.within(_as_it_stands(term)) for part in self.opened(rule, term))
        for solution in self.unifier.narrowings(term.head, term.args) if term.pending else ():
            yield Part(self.unifier.empty.then(solution).apply(term), equations=solution)

    def deconstructions(self, term: Term) -> Iterator[Rule]:
        """The rules that may open a term in this model. `Unblind` deals with blinding that is not yet visible."""
        for rule in deconstructions(term.head, len(term.args)):
            if rule.condition == WEAK:
                is_possible = primitive_of(term.head).name in self._weak
            elif rule.condition == REUSED:
                is_possible = self.nonces.reuse(term) is not None
            else:
                is_possible = rule != unblinding(term.head) or match(rule, term.args) is not None
            if is_possible:
                yield rule

    def opened(self, rule: Rule, term: Term) -> Iterator[Part]:
        """What one deconstruction rule gives. A check gives only the term itself."""
        fitting = self.unifier.fitting(rule, term.args)
        for solution in self.unifier.solve(fitting) if fitting else ():
            wanted = self.unifier.instance(rule, term.args, rule.result or (rule.head, rule.arguments), *rule.needs)
            result, *needs = self.unifier.empty.then(solution).all(wanted)
            if rule.condition == REUSED and (reuse := self.nonces.reuse(term)):
                needs.append(reuse)
            yield Part(result, tuple(needs), solution, weak=(term,) if rule.condition == WEAK else ())


def _as_it_stands(term: Term) -> Part:
    return Part(term, stuck=(term,) if term.pending else ())


def _has_variables(part: Part) -> bool:
    return any(term.variables for term in (part.term, *part.needs))


def _is_supplied(term: Term, inputs: tuple[Term, ...]) -> bool:
    return term.head == VARIABLE and any(term in leaves(each) for each in inputs)
