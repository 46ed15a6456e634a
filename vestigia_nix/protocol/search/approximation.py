"""A cheap over-approximation of what the attacker can ever know, in any number of sessions.

It ignores order and session numbers, and lets a variable be anything that the attacker knows or that may flow into it.
The search drops each goal that even this attacker cannot reach, which is what keeps it small.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial

from vestigia_nix.protocol.model import NEVER
from vestigia_nix.protocol.search.flow import Flow, Held
from vestigia_nix.protocol.search.nonces import is_reuse
from vestigia_nix.protocol.search.passwords import SUPPOSED, exposed_passwords
from vestigia_nix.protocol.search.quorums import quorum_size
from vestigia_nix.protocol.search.sources import Instance, Part, Source, Sources
from vestigia_nix.protocol.search.unify import is_flexible
from vestigia_nix.protocol.terms import PUBLIC, VARIABLE, Term
from vestigia_nix.protocol.theory import PARTIAL, WEAK, primitive_of


class OverApproximation:
    def __init__(self, sources: Sources) -> None:
        self.sources, self.terms, self.abstraction = sources, sources.unifier.terms, sources.abstraction
        strands = sources.strands
        self._weaknesses = [
            (each, each.subject(self.terms, strands.of(1)[each.role].values)) for each in strands.model.weaknesses
        ]
        self.guessable = exposed_passwords(sources)
        self._earliest: dict[Term, int] = {}
        self._extracted: dict[str, dict[Held, int]] = {}  # By head: what outputs may give, and from which phase.
        self._disclosed: dict[Term, int] = {}  # For a term with a reusable nonce or a malleable one: its first phase.
        self._contents: dict[Held, dict[Held, int]] = {}
        self._matches: dict[tuple[Held, Term], bool] = {}
        self._alternatives: dict[Held, dict[tuple[str, str], list[Held]]] = {}
        self._flow = Flow(sources)
        self._is_settled = False
        self._settle()
        self._flow.settle()
        self._is_settled = True

    def _settle(self) -> None:
        """Finds the least fixed point. The caches are cleared after each round, since the next may know more."""
        flow, size = self._flow, -1
        needed = list(self.sources.nonces.repeatable)
        needed += [subject for each, subject in self._weaknesses if each.capability == "malleable"]
        while True:
            extracted: dict[str, dict[Held, int]] = {}
            for source in self.sources.of(1):
                self.terms.checkpoint()
                for held, phase in self._contents_of(source):
                    same_head = extracted.setdefault(held.term.head, {})
                    same_head[held] = min(same_head.get(held, NEVER), phase)
            flow.grow(extracted)
            disclosed = {term: self._first_disclosure(term) for term in needed}
            if (extracted, disclosed, flow.size()) == (self._extracted, self._disclosed, size):
                return
            self._extracted, self._disclosed, size = extracted, disclosed, flow.size()
            self._earliest.clear()
            self._contents.clear()
            self._alternatives.clear()
            self._matches.clear()

    def _completely(self, follow: Callable[[], list[Held]]) -> list[Held]:
        """Calls `follow`. If that meets new variables after the fixed point, finds their values and calls it again."""
        while True:
            size, result = self._flow.size(), follow()
            if not self._is_settled or self._flow.is_settled():
                return result
            self._flow.grow(self._extracted)
            if size == self._flow.size():
                self._flow.settle()

    def _contents_of(self, source: Source) -> Iterator[tuple[Held, int]]:
        """What a source may give, and from which phase. For a variable, that is all that its value may contain."""
        for instance in source.instances:
            held = Held(instance.term, instance.inputs)
            if (opened := self._opens(source, instance)) == NEVER:
                continue
            if VARIABLE not in (source.part.term.head, held.term.head):
                yield held, opened
                continue
            if held not in self._contents:
                self._contents[held] = self._unpacked(held)
            yield from ((inner, max(opened, phase)) for inner, phase in self._contents[held].items())

    def _unpacked(self, held: Held) -> dict[Held, int]:
        """All that the attacker may take out of a variable's values, each with the first phase in which it may."""
        contents: dict[Held, int] = {}
        flow, variables = self._flow, {held: 0}
        queue = [held]
        for variable in queue:
            is_open = variable.term.head == VARIABLE  # Only the first may have been settled by a check.
            for value in self._completely(partial(flow.values, variable)) if is_open else [variable]:
                for part in self.sources.parts(value.term):
                    inner = (
                        value if value is flow.anything else flow.under(part.equations, value._replace(term=part.term))
                    )
                    found = variables if inner.term.head == VARIABLE and inner is not flow.anything else contents
                    phase = max(variables[variable], self.unlocks(part))
                    if phase < found.get(inner, NEVER):
                        found[inner] = phase
                        if found is variables:
                            queue.append(inner)
        return contents

    def forget(self) -> None:
        self._earliest.clear()
        self._matches.clear()
        self.abstraction.forget()

    def may_open(self, source: Source) -> bool:
        return self.unlocks(source.part) < NEVER

    def _opens(self, source: Source, instance: Instance) -> int:
        """The first phase in which the attacker may get at a source."""
        phase = source.output.step.phase
        is_refined = source.part.equations or instance.inputs != source.output.inputs
        if is_refined and any(self.earliest(term) > phase for term in instance.inputs):
            return NEVER
        return max(phase, self.unlocks(source.part._replace(needs=instance.needs)))

    def unlocks(self, part: Part) -> int:
        """The first phase in which the attacker may have the keys and the weaknesses that a part needs."""
        weak = [self.granted(WEAK, term.head, term) for term in part.weak]
        return max([0, *weak, *[self.earliest(need) for need in part.needs]])

    def earliest(self, term: Term) -> int:
        """The first phase in which the attacker may know some instance of a term."""
        phase = self._earliest.get(term)
        if phase is None:
            abstract = self.abstraction.of(term)
            phase = self._earliest[term] = self._derived(term) if abstract is term else self.earliest(abstract)
        return phase

    def _derived(self, term: Term) -> int:
        if term.head == SUPPOSED:  # All passwords that are of any use count as known here.
            return self.earliest(term.args[0])
        if is_reuse(term):
            return min(self.reusing(term).values(), default=NEVER)
        if size := quorum_size(term):
            return sorted(map(self._gathered, term.args))[size - 1]
        phase = 0 if term.head == PUBLIC or is_flexible(term) or term in self.guessable else self._built(term)
        return self._extracted_by(term, phase)

    def reusing(self, reuse: Term) -> dict[tuple[int, int], int]:
        """Each two calls that may make a reuse, and the first phase in which the attacker may have both terms."""
        nonces = self.sources.nonces

        @cache
        def disclosed(index: int) -> int:
            call = nonces.calls(1)[index]
            key_and_nonce = [Held(argument, call.inputs) for argument in call.term.args[:2]]
            return self._disclosed.get(call.term, NEVER) if all(map(self._may_be, key_and_nonce, reuse.args)) else NEVER

        return {pair: max(map(disclosed, pair)) for pair in nonces.pairs(reuse)}

    def _first_disclosure(self, term: Term) -> int:
        """The first phase in which the attacker may see or forge a term.

        Building it is left out: that takes its key, and with the key nonce reuse and malleability add nothing.
        """
        forged = self.granted("forgeable", term.head, term.args[0])
        return self._extracted_by(self.abstraction.of(term), forged)

    def _gathered(self, piece: Term) -> int:
        """For a piece of a quorum. Whoever can build a share has the secret, and needs no quorum."""
        if piece.head == PARTIAL:
            return self.earliest(piece)
        return self._extracted_by(piece, self._gathered(piece.args[0]) if piece.head == "PUBKEY" else NEVER)

    def _extracted_by(self, term: Term, phase: int) -> int:
        """This phase, or an earlier one in which the attacker may take the term out of an output."""
        for head in (term.head, VARIABLE) if phase else ():
            for held, opened in self._extracted.get(head, {}).items():
                if opened < phase and self._gives(held, term):
                    phase = opened
        return phase

    def yields(self, source: Source, goal: Term) -> int:
        """The first phase in which a source may give the goal."""
        if source.part.term.head != VARIABLE and not self._may_give(source.part.term, goal):
            return NEVER
        return min([NEVER, *[phase for held, phase in self._contents_of(source) if self._gives(held, goal)]])

    def _may_give(self, term: Term, goal: Term) -> bool:
        return self.abstraction.may_unify_rigidly(term, goal) or self.abstraction.may_unblind(term, goal)

    def _gives(self, held: Held, goal: Term) -> bool:
        term = held.term
        return term.head == VARIABLE or self._matches_rigidly(held, goal) or self.abstraction.may_unblind(term, goal)

    def _matches_rigidly(self, held: Held, goal: Term) -> bool:
        """Whether a session's term may be an instance of the goal, without a change to either head."""
        term = held.term
        if not self.abstraction.may_unify_rigidly(term, goal):
            return False
        if not term.variables:
            return True
        if (held, goal) not in self._matches:
            pairs = [list(zip(term.args, goal.args, strict=True))]
            if wrapper := primitive_of(term.head).commutes:
                ours, theirs = (self.terms.call(wrapper, each.args[1:]) for each in (term, goal))
                pairs.append([(term.args[0], theirs), (ours, goal.args[0])])
            self._matches[held, goal] = any(
                all([self._may_be(Held(part, held.inputs), wanted) for part, wanted in each])  # noqa: C419
                for each in pairs
            )
        return self._matches[held, goal]

    def _may_be(self, held: Held, goal: Term) -> bool:
        """Whether a session's term may equal the goal. A variable may if the attacker knows it or it may flow there."""
        if is_flexible(goal):
            return True
        if not is_flexible(held.term):
            return self._matches_rigidly(held, goal)
        if self.earliest(goal) < NEVER:
            return True
        if held not in self._alternatives:
            by_root: dict[tuple[str, str], list[Held]] = {}
            for each in self._completely(partial(self._flow.alternatives, held)):
                by_root.setdefault(_root(each.term), []).append(each)
            self._alternatives[held] = by_root
        by_root = self._alternatives[held]
        if _root(self._flow.anything.term) in by_root:
            return True
        return any(self._matches_rigidly(each, goal) for each in by_root.get(_root(goal), ()))

    def _built(self, term: Term) -> int:
        """The first phase in which the attacker may compute or forge a term from its arguments."""
        if not term.args:
            return NEVER
        first, rest = term.args[0], max([0, *[self.earliest(argument) for argument in term.args[1:]]])
        phase = max(self.earliest(first), rest)
        wrapper = primitive_of(term.head).commutes
        if phase and wrapper and (first.head == wrapper or is_flexible(first)):
            secret = self.earliest(first.args[0]) if first.head == wrapper else 0
            phase = min(phase, max(secret, self.earliest(self.terms.call(wrapper, term.args[1:]))))
        for capability in ("forgeable", "malleable") if phase and self._weaknesses else ():
            phase = min(phase, max(rest, self.granted(capability, term.head, first)))
        if phase and (reuse := self.sources.nonces.reuse(term)):
            phase = min(phase, max([self.earliest(each) for each in (reuse, *term.args[2:])]))
        return phase

    def granted(self, capability: str, head: str, term: Term) -> int:
        """The first phase in which a capability may cover this weak term, or the terms under this key."""
        phases = [
            max(each.phase, self._disclosed.get(subject, NEVER) if capability == "malleable" else 0)
            for each, subject in self._weaknesses
            if (each.capability, each.call.primitive) == (capability, primitive_of(head).name)
            and self.abstraction.may_unify(term, subject.args[0] if capability == "malleable" else subject)
        ]
        return min(phases, default=NEVER)


def _root(term: Term) -> tuple[str, str]:
    """Terms that may be equal without a change to either head have the same root."""
    return term.head, "" if term.args else term.label
