"""Where the attacker can get a term from: the parts that it can take out of what sessions publish."""

from typing import NamedTuple

from vestigia_nix.protocol.search.strands import Output, Strands
from vestigia_nix.protocol.search.unify import Equations
from vestigia_nix.protocol.terms import VARIABLE, Term, match
from vestigia_nix.protocol.theory import PRIMITIVE_OF, Rule, openings, unblinding

TUPLE = "CONCAT"  # Hides nothing, so knowing one is the same as knowing its parts.


class Part(NamedTuple):
    """A term inside another, and the conditions under which the attacker gets it out.

    If the term is a variable, more may be inside, which shows only once the variable has a value.
    """

    term: Term
    needs: tuple[Term, ...] = ()
    equations: Equations = ()
    stuck: tuple[Term, ...] = ()  # Pending calls that must not reduce.
    weak: tuple[Term, ...] = ()  # Terms that must be annotated weak.

    def within(self, outer: "Part") -> "Part":
        needs, equations = outer.needs + self.needs, outer.equations + self.equations
        return Part(self.term, needs, equations, outer.stuck + self.stuck, outer.weak + self.weak)


class Source(NamedTuple):
    part: Part
    output: Output
    inputs: tuple[Term, ...]  # The output's, under the part's equations.
    clear: int  # The variables whose values the attacker itself supplied, so that nothing in them is news to it.


class Sources:
    def __init__(self, strands: Strands) -> None:
        self.strands, self.unifier = strands, strands.unifier
        self._weak = {each.call.primitive for each in strands.model.weaknesses if each.capability == "weak"}
        self._parts: dict[Term, list[Part]] = {}
        self._sessions: dict[int, list[Source]] = {}

    def forget(self) -> None:
        self._parts.clear()

    def of(self, session: int) -> list[Source]:
        if session not in self._sessions:
            outputs = [output for strand in self.strands.of(session).values() for output in strand.outputs]
            first: dict[tuple[str, Part], Source] = {}  # A session that publishes a part again tells nothing new.
            for output in outputs:
                for part in self.parts(output.term):
                    if not {(output.step.role, part), (output.step.role, Part(part.term))} & first.keys():
                        first[output.step.role, part] = self._source(part, output)
            self._sessions[session] = [
                source
                for source in first.values()
                if source.part.term.args or not source.part.term.variables & source.clear
            ]
        return self._sessions[session]

    def _source(self, part: Part, output: Output) -> Source:
        inputs = self.unifier.empty.then(part.equations).all(output.inputs)
        clear, stack = 0, list(inputs)
        while stack:
            term = stack.pop()
            if term.head == VARIABLE:
                clear |= term.variables
            elif term.head == TUPLE:
                stack += term.args
        return Source(part, output, inputs, clear)

    def parts(self, term: Term) -> list[Part]:
        if term not in self._parts:
            self._parts[term] = list(dict.fromkeys(self._take_apart(term)))
        return self._parts[term]

    def _take_apart(self, term: Term) -> list[Part]:
        if not term.args:
            return [Part(term)]
        whole = Part(term, stuck=(term,) if term.pending else ())
        parts = [] if term.head == TUPLE else [whole]
        for rule in openings(term.head, len(term.args)):
            if rule.weak and PRIMITIVE_OF[term.head].name not in self._weak:
                continue
            if rule != unblinding(term.head) or match(rule, term.args) is not None:
                parts += [part.within(whole) for part in self.opened(rule, term)]
        for solution in self.unifier.narrowings(term.head, term.args) if term.pending else ():
            reduced = self.unifier.empty.then(solution).apply(term)
            parts += [part.within(Part(term, equations=solution)) for part in self.parts(reduced)]
        return parts

    def opened(self, rule: Rule, term: Term) -> list[Part]:
        """The parts behind one opening of a term."""
        assert rule.result
        parts = []
        fitting = self.unifier.fitting(rule, term.args)
        for solution in self.unifier.solve(fitting) if fitting else ():
            wanted = self.unifier.instance(rule, term.args, rule.result, *rule.needs)
            result, *needs = self.unifier.empty.then(solution).all(wanted)
            outer = Part(term, tuple(needs), solution, weak=(term,) * rule.weak)
            parts += [part.within(outer) for part in self.parts(result)]
        return parts
