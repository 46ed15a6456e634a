"""What the attacker can have before it has done anything, such as public keys.

A block that waits only for guarded items from other such blocks can run at the very start, and any attack still works
with it run first. So there is no need to try other ways to get what it publishes, or what can be built from that.
"""

from collections.abc import Iterable

from vestigia_nix.protocol.model import RECEIVE, Step
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.terms import PUBLIC, Term
from vestigia_nix.protocol.theory import PARTIAL


class HeadStart:
    def __init__(self, space: Space, delayed: Iterable[Step]) -> None:
        """An attack may depend on holding back the `delayed` steps, so their blocks cannot run first."""
        self.space = space
        held_back = {(step.role, step.block) for step in delayed}
        strands = space.strands.of(1)
        self._steps = dict.fromkeys(space.model.roles, 0)  # How many steps of each role can run first.
        for step in space.model.steps:
            if step.phase:
                break
            waits = step.action == RECEIVE and (step.exposed or self._steps[step.peer] <= step.sent_at)
            may_stop = step.place in strands[step.role].choices
            is_next = self._steps[step.role] == step.place
            if is_next and not (waits or may_stop or (step.role, step.block) in held_back):
                self._steps[step.role] += 1
        self._sessions = 0
        self._known: dict[Term, bool] = {}

    def includes(self, step: Step) -> bool:
        return step.place < self._steps[step.role]

    def can_build(self, term: Term, sessions: int) -> bool:
        """Whether it gives all the arguments of a term that involves so many sessions."""
        while self._sessions < sessions:
            self._sessions += 1
            for source in self.space.sources.of(self._sessions):
                if self.includes(source.output.step) and source.part.is_unconditional:
                    self._known[source.part.term] = True
        return bool(term.args) and not term.variables and term.head != PARTIAL and all(map(self._gives, term.args))

    def _gives(self, term: Term) -> bool:
        if term not in self._known:
            self._known[term] = term.head == PUBLIC or self.can_build(term, 0)
        return self._known[term]
