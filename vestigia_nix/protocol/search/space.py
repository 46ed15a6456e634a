"""What the searches of one model share."""

from itertools import accumulate

from vestigia_nix.protocol.model import Model
from vestigia_nix.protocol.search.outlook import NEVER, Outlook
from vestigia_nix.protocol.search.sources import Source, Sources
from vestigia_nix.protocol.search.strands import Strands
from vestigia_nix.protocol.search.unify import Unifier
from vestigia_nix.protocol.terms import PASSWORD, VARIABLE, Term, Terms

_ROOM = 100_000  # Terms that may pile up between two sweeps.


class Space:
    def __init__(self, model: Model, terms: Terms) -> None:
        self.model, self.terms = model, terms
        self.unifier = Unifier(self.terms)
        self.outlook = Outlook(Sources(Strands(model, self.unifier)))
        if any(strand.choices for strand in self.outlook.sources.strands.of(1).values()):
            self.outlook = Outlook(Sources(Strands(model, self.unifier, self.outlook.earliest)))
        self.sources, self.strands = self.outlook.sources, self.outlook.sources.strands
        # For each role and each number of steps, how many of them take something from the attacker.
        self.receipts = {
            name: [0, *accumulate(bool(step.exposed) for step in role.steps)] for name, role in model.roles.items()
        }
        self._candidates: dict[tuple[Term, int], list[tuple[int, Source]]] = {}
        self._by_head: dict[tuple[str, int], list[Source]] = {}
        self._sweep_at = _ROOM

    def candidates(self, goal: Term, session: int) -> list[tuple[int, Source]]:
        """The sources of one session that may give the goal, each with the first phase in which it may."""
        goal = self.outlook.likeness.outline(goal)
        found = self._candidates.get((goal, session))
        if found is None:
            found = self._candidates[goal, session] = []
            for source in self._sources_for(goal.head, session):
                phase = self.outlook.yields(source, goal)
                if phase < NEVER and (phase := max(phase, self.outlook.opens(source))) < NEVER:
                    found.append((phase, source))
        return found

    def _sources_for(self, head: str, session: int) -> list[Source]:
        if (head, session) not in self._by_head:
            self._by_head[head, session] = [
                source
                for source in self.sources.of(session)
                if head == PASSWORD or source.part.term.head in (head, VARIABLE)
            ]
        return self._by_head[head, session]

    def tidy(self) -> None:
        """Keeps the memory of a long search flat."""
        if len(self.terms) + len(self._candidates) + self.unifier.remembered > self._sweep_at:
            self._candidates.clear()
            for cache in (self.unifier, self.sources, self.outlook):
                cache.forget()
            self.terms.sweep()
            self._sweep_at = 2 * len(self.terms) + _ROOM
