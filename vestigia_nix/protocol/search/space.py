"""What the searches of one model share."""

from functools import cached_property
from itertools import accumulate

from vestigia_nix.protocol.honest import HonestRun
from vestigia_nix.protocol.model import NEVER, Model
from vestigia_nix.protocol.search.approximation import OverApproximation
from vestigia_nix.protocol.search.sources import Source, Sources
from vestigia_nix.protocol.search.strands import Strands
from vestigia_nix.protocol.search.unify import Unifier
from vestigia_nix.protocol.sharing import sizes
from vestigia_nix.protocol.terms import VARIABLE, Term, Terms, subterms
from vestigia_nix.protocol.theory import primitive_of

_ROOM = 100_000  # Terms that may pile up between two sweeps.


def _choices(approximation: OverApproximation) -> int:
    """How many steps have a check that can pass in several ways."""
    return sum(len(strand.choices) for strand in approximation.sources.strands.of(1).values())


class Space:
    def __init__(self, model: Model, terms: Terms) -> None:
        self.model, self.terms = model, terms
        self.unifier = Unifier(self.terms, sorted({call.sharing for call in model.calls if call.sharing}))
        self.approximation = OverApproximation(Sources(Strands(model, self.unifier)))
        choices = NEVER
        while 0 < (left := _choices(self.approximation)) < choices:  # Each check that is settled makes it tighter.
            choices, strands = left, Strands(model, self.unifier, self.approximation.earliest)
            self.approximation = OverApproximation(Sources(strands))
        self.sources, self.strands = self.approximation.sources, self.approximation.sources.strands
        self.abstraction = self.sources.abstraction
        # For each role and each number of steps, how many of them take something from the attacker.
        self.receipts = {
            name: [0, *accumulate(bool(step.exposed) for step in role.steps)] for name, role in model.roles.items()
        }
        self._candidates: dict[tuple[Term, int], list[tuple[int, Source]]] = {}
        self._by_head: dict[tuple[str, int], list[Source]] = {}
        self._sweep_at = _ROOM

    @cached_property
    def honest(self) -> HonestRun:
        return HonestRun(self.model)

    @cached_property
    def unauthenticated(self) -> list[Term]:
        """What is published under an encryption that a wrong key opens as well as the right one."""
        published = subterms(*[each.output.term for each in self.sources.published(1)])
        opened = [
            term.args[-1] for term in published if primitive_of(term.head).unauthenticated and not sizes(term.head)
        ]
        return opened + [term.args[-1] for term in opened if sizes(term.head)]  # A share goes into its polynomial.

    def candidates(self, goal: Term, session: int) -> list[tuple[int, Source]]:
        """The sources of one session that may give the goal, each with the first phase in which it may."""
        goal = self.abstraction.of(goal)
        found = self._candidates.get((goal, session))
        if found is None:
            found = self._candidates[goal, session] = []
            for source in self._sources_for(goal.head, session):
                if (phase := self.approximation.yields(source, goal)) < NEVER:
                    found.append((phase, source))
        return found

    def _sources_for(self, head: str, session: int) -> list[Source]:
        if (head, session) not in self._by_head:
            self._by_head[head, session] = [
                source for source in self.sources.of(session) if source.part.term.head in (head, VARIABLE)
            ]
        return self._by_head[head, session]

    def tidy(self) -> None:
        """Keeps the memory of a long search flat."""
        if len(self.terms) + len(self._candidates) + self.unifier.remembered > self._sweep_at:
            self._candidates.clear()
            for cache in (self.unifier, self.sources, self.approximation):
                cache.forget()
            self.terms.sweep()
            self._sweep_at = 2 * len(self.terms) + _ROOM
