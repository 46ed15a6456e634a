"""A cheap over-estimate of what the attacker can ever know, in any number of sessions.

It ignores order and session numbers, and takes every variable for a wildcard. The search drops each goal that even this
attacker cannot reach, which is what keeps it small.
"""

from vestigia_nix.protocol.search.flow import Flow, Held
from vestigia_nix.protocol.search.likeness import Likeness
from vestigia_nix.protocol.search.sources import Part, Source, Sources
from vestigia_nix.protocol.search.unify import is_flexible
from vestigia_nix.protocol.terms import HAS_PASSWORD, HAS_PENDING, PASSWORD, PUBLIC, VARIABLE, Term
from vestigia_nix.protocol.theory import PRIMITIVE_OF

NEVER = 1 << 20  # As a phase.


class Outlook:
    def __init__(self, sources: Sources) -> None:
        self.sources, self.terms = sources, sources.unifier.terms
        strands = sources.strands
        self._weaknesses = [
            (each, each.subject(self.terms, strands.of(1)[each.role].values)) for each in strands.model.weaknesses
        ]
        self.likeness = Likeness(sources.unifier)
        self._earliest: dict[Term, int] = {}
        self._guesses: dict[tuple[Term, Term, int], int] = {}
        self._extracted: dict[str, dict[Held, int]] = {}  # By head: what outputs may give, and from which phase.
        self._contents: dict[Held, dict[Held, int]] = {}
        self._flow = Flow(sources, self.likeness)
        names = [name for name, constant in strands.model.constants.items() if constant.kind == PASSWORD]
        self._guessed = {strands.model.atom(self.terms, name, 0): NEVER for name in names}
        self._is_settled = False
        self._settle()
        self._flow.settle()
        self._is_settled = True

    def _settle(self) -> None:
        """Finds the least fixed point. Nothing that is remembered on the way to it may outlive its round."""
        flow, size = self._flow, -1
        while True:
            extracted: dict[str, dict[Held, int]] = {}
            guessed = dict(self._guessed)
            for source in self.sources.of(1):
                if (opened := self.opens(source)) == NEVER:
                    continue
                for held, phase in self._contents_of(Held(source.part.term, source.inputs)).items():
                    same_head = extracted.setdefault(held.term.head, {})
                    same_head[held] = min(same_head.get(held, NEVER), max(opened, phase))
                for password in guessed:
                    guessed[password] = min(guessed[password], max(opened, self.yields(source, password)))
            flow.grow(extracted)
            if (extracted, guessed, flow.size()) == (self._extracted, self._guessed, size):
                return
            self._extracted, self._guessed, size = extracted, guessed, flow.size()
            self._earliest.clear()
            self._guesses.clear()
            self._contents.clear()

    def _follow_flow(self, held: Held) -> None:
        size = -1
        while size != self._flow.size():
            size = self._flow.size()
            self._flow.values(held)
            self._flow.grow(self._extracted)
            self._contents.pop(held, None)
            self._contents_of(held)
        self._flow.settle()

    def _contents_of(self, held: Held) -> dict[Held, int]:
        """For a variable, all that the attacker may take out of its value, each with its first phase."""
        if held.term.head != VARIABLE:
            return {held: 0}
        if held not in self._contents:
            contents: dict[Held, int] = {}
            flow, variables = self._flow, {held: 0}
            queue = [held]
            for variable in queue:
                for value in flow.values(variable):
                    for part in self.sources.parts(value.term):
                        inner = (
                            value
                            if value is flow.anything
                            else flow.under(part.equations, value._replace(term=part.term))
                        )
                        found = variables if inner.term.head == VARIABLE and inner is not flow.anything else contents
                        phase = max(variables[variable], self.unlocks(part))
                        if phase < found.get(inner, NEVER):
                            found[inner] = phase
                            queue += [inner] * (found is variables)
            self._contents[held] = contents
        return self._contents[held]

    def forget(self) -> None:
        self._earliest.clear()
        self._guesses.clear()
        self.likeness.forget()

    def opens(self, source: Source) -> int:
        """The first phase in which the attacker may get at a source."""
        phase = source.output.step.phase
        if source.part.equations and any(self.earliest(term) > phase for term in source.inputs):
            return NEVER
        return max(phase, self.unlocks(source.part))

    def unlocks(self, part: Part) -> int:
        weak = [self.granted("weak", term.head, term) for term in part.weak]
        return max([0, *weak, *[self.earliest(need) for need in part.needs]])

    def earliest(self, term: Term) -> int:
        """The first phase in which the attacker may know some instance of a term."""
        phase = self._earliest.get(term)
        if phase is None:
            outline = self.likeness.outline(term)
            phase = self._earliest[term] = self._derived(term) if outline is term else self.earliest(outline)
        return phase

    def _derived(self, term: Term) -> int:
        if term.head == PASSWORD:
            return self._guessed[term]
        phase = 0 if term.head == PUBLIC or is_flexible(term) else self._built(term)
        for head in (term.head, VARIABLE) if phase else ():
            for held, opened in self._extracted.get(head, {}).items():
                if opened < phase and self._gives(held.term, term, 0) == 0:
                    phase = opened
        return phase

    def yields(self, source: Source, goal: Term) -> int:
        """The first phase in which a source, once it is open, may give the goal."""
        term = source.part.term
        if term.head != VARIABLE:
            return self._gives(term, goal, source.clear)
        held = Held(term, source.inputs)
        if held not in self._contents and self._is_settled:  # A later session's, which the flow has not met yet.
            self._follow_flow(held)
        contents = self._contents_of(held)
        return min([NEVER, *[max(phase, self._gives(held.term, goal, 0)) for held, phase in contents.items()]])

    def _gives(self, term: Term, goal: Term, clear: int) -> int:
        likeness = self.likeness
        if term.head == VARIABLE or likeness.alike_as_they_stand(term, goal) or likeness.may_unblind(term, goal):
            return 0
        return self.guesses(term, goal, clear) if goal.head == PASSWORD else NEVER

    def _built(self, term: Term) -> int:
        if not term.args:
            return NEVER
        first, rest = term.args[0], max([0, *[self.earliest(argument) for argument in term.args[1:]]])
        phase = max(self.earliest(first), rest)
        wrapper = PRIMITIVE_OF[term.head].commutes
        if phase and wrapper and (first.head == wrapper or is_flexible(first)):
            secret = self.earliest(first.args[0]) if first.head == wrapper else 0
            phase = min(phase, max(secret, self.earliest(self.terms.call(wrapper, term.args[1:]))))
        for capability in ("forgeable", "malleable") if phase and self._weaknesses else ():
            phase = min(phase, max(rest, self.granted(capability, term.head, first)))
        return phase

    def granted(self, capability: str, head: str, term: Term) -> int:
        """The first phase in which a capability may cover this weak term, or the terms under this key."""
        phases = [
            each.phase
            for each, subject in self._weaknesses
            if (each.capability, each.call.primitive) == (capability, PRIMITIVE_OF[head].name)
            and self.likeness.alike(term, subject.args[0] if capability == "malleable" else subject)
        ]
        return min(phases, default=NEVER)

    def guesses(self, term: Term, password: Term, clear: int) -> int:
        """The first phase in which a guess of the password may be tested against a term."""
        if not (term.content & (HAS_PASSWORD | HAS_PENDING) or term.variables & ~clear):
            return NEVER
        if not term.args or term.pending:
            return 0 if term is password or is_flexible(term) else NEVER
        key = term, password, clear
        if key not in self._guesses:
            phase, row = NEVER, PRIMITIVE_OF[term.head]
            if row.commutes and is_flexible(term.args[0]):  # In its other spelling, the rest is unknown.
                phase = min([self.guesses(argument, password, clear) for argument in term.args])
            for args in () if row.resists_guessing else self.terms.spellings(term.head, term.args):
                for position, argument in enumerate(args):
                    others = [self.earliest(other) for other in args[:position] + args[position + 1 :]]
                    phase = min(phase, max([self.guesses(argument, password, clear), *others]))
            self._guesses[key] = phase
        return self._guesses[key]
