"""Picks invariants that prove the law from each loop's candidate clauses.

This is Houdini's elimination, directed by the property: a clause joins the formulas only once it rules out a
counterexample to induction. It is dropped when a state that no candidate rules out leads to one that breaks it.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

from vestigia_nix.law.encoding.summary import Loop, loops_in
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.build import Substitution
from vestigia_nix.law.logic.evaluate import Valuation, evaluate
from vestigia_nix.law.logic.solver import GaveUp, Solver
from vestigia_nix.law.logic.term import Term, variables
from vestigia_nix.law.proof.clauses import Clauses
from vestigia_nix.law.proof.goals import to_preserve
from vestigia_nix.law.proof.obligations import Invariants, Obligation, Obligations, scopes

Chosen = tuple[Loop, Term]
_BATCH = 6


class _Progress:
    """What has been shown, and from which clauses. More clauses cannot undo it."""

    def __init__(self, obligations: Obligations, solver: Solver) -> None:
        self.obligations, self.solver = obligations, solver
        self.shown: dict[tuple[int, Term], list[frozenset[Chosen]]] = {}

    def first_unmet(self, invariants: Invariants) -> tuple[Obligation, Valuation] | None:
        for obligation in sorted(self.obligations.under(invariants), key=lambda obligation: obligation.is_large):
            loops = [loop for loop, _ in obligation.assumed]
            assumed = frozenset((loop, clause) for loop in loops for clause in invariants.get(loop, ()))
            keys = [(obligation.position, failure) for failure in obligation.failures]
            keys = [key for key in keys if not any(earlier <= assumed for earlier in self.shown.get(key, ()))]
            formula = build.and_(obligation.given, build.or_(*(failure for _, failure in keys)))
            if (values := self.solver.solve(formula)) is not None:
                return obligation, values
            for key in keys:
                self.shown.setdefault(key, []).append(assumed)
        return None


def infer(
    obligations: Obligations, candidates: Mapping[Loop, Clauses], solver: Solver, *, focused: bool
) -> Invariants | None:
    """None means that no choice among the candidates is a proof.

    If `focused`, a clause is given up as soon as no candidate about its own variables can save it. That is much
    faster, and can miss a proof.
    """
    return _Inference(obligations, candidates, focused=focused).run(_Progress(obligations, solver))


class _Inference:
    def __init__(self, obligations: Obligations, candidates: Mapping[Loop, Clauses], *, focused: bool) -> None:
        self.prophecies, self.candidates, self.focused = obligations.prophecies, candidates, focused
        self.scopes = scopes(obligations.events, self.prophecies)
        self.chosen: dict[Chosen, Chosen | None] = {}  # Each with the clause that needs it, or None if a check does.
        self.lifted: dict[tuple[Chosen, Loop], list[Term]] = {}

    def run(self, progress: _Progress) -> Invariants | None:
        while True:
            invariants = {loop: [clause for at, clause in self.chosen if at is loop] for loop in self.candidates}
            if not (unmet := progress.first_unmet(invariants)):
                return invariants
            obligation, values = unmet
            helped = None
            if obligation.loop:
                helped = obligation.loop, obligation.conjuncts[evaluate(obligation.failures, values).index(1)]
            else:
                values = values | _values_of(dict(zip(self.prophecies.values(), self.prophecies, strict=True)), values)
            touching = self._at_stake(obligation, helped) if helped and self.focused else None
            if excluding := self._excluding(obligation, values, helped, touching):
                self.chosen |= dict.fromkeys(excluding, helped)
            elif obligation.loop and obligation.state is not None:
                assert helped
                self._admit(helped, values | _values_of(obligation.state, values))
            else:
                return None

    def _admit(self, broken: Chosen, state: Valuation) -> None:
        """Drops the candidates that a state breaks, which is one step from a state that no candidate rules out.

        If `focused`, that earlier state was only held against the candidates about the broken clause's variables. Its
        other variables may have unreachable values, so candidates about those are kept.
        """
        self.candidates[broken[0]].admit(state, set(variables([broken[1]])) if self.focused else None)
        for (at, clause), helped in list(self.chosen.items()):  # In order, so that helpers go with their clause.
            if not self.candidates[at].stands(clause) or (helped and helped not in self.chosen):
                del self.chosen[at, clause]

    def _excluding(
        self, obligation: Obligation, values: Valuation, helped: Chosen | None, touching: set[Term] | None
    ) -> list[Chosen]:
        """A few clauses that rule out a solution of the obligation."""
        entered = evaluate([when for _, when in obligation.assumed], values)
        loops = [
            loop for (loop, _), on in zip(obligation.assumed, entered, strict=True) if on and loop in self.candidates
        ]
        for loop in loops:
            for clause in self.candidates[loop].excluding_among(values, self._lifted(helped, loop)):
                return [(loop, clause)]
        # Variables that the formula lacks are zero by default, which is no reason for a clause.
        mentioned = {*variables([obligation.formula]), *self.prophecies.values()}
        batch = 1 + len(self.chosen) // _BATCH  # Grows, so that n clauses take far fewer than n questions.
        wanted = _literals(helped[1]) if helped else []
        for within in (mentioned, None):
            offers = [
                (rank, loop, clause)
                for loop in loops
                for rank, clause in islice(self.candidates[loop].excluding(values, wanted, within, touching), batch)
            ]
            if offers:
                return [(loop, clause) for _, loop, clause in sorted(offers, key=lambda offer: offer[0])[:batch]]
        return []

    def _at_stake(self, obligation: Obligation, helped: Chosen) -> set[Term]:
        """The variables that a broken clause depends on, and those of the clauses that help it already."""
        failure = obligation.failures[obligation.conjuncts.index(helped[1])]
        helpers = [clause for (_, clause), purpose in self.chosen.items() if purpose == helped]
        return set(variables([failure, *helpers])).difference(self.prophecies.values())

    def _lifted(self, helped: Chosen | None, inner: Loop) -> Iterator[Term]:
        """Candidates that an inner loop inherits from the clauses of the loops around it."""
        while helped:
            if inner in loops_in(helped[0].body):
                if (helped, inner) not in self.lifted:
                    self.lifted[helped, inner] = to_preserve(helped[1], helped[0], inner, self.scopes[inner])
                yield from self.lifted[helped, inner]
            helped = self.chosen[helped]
        for outer, clause in self.chosen:
            if inner in outer.body and self.scopes[inner].knows(meanwhile := Substitution(inner.outer)(clause)):
                yield meanwhile


def _literals(clause: Term) -> list[Term]:
    """The tests that help to make it true. A stronger clause is likely to have one of them as its claim."""
    found, seen, stack = [], set(), [(clause, True)]
    while stack:
        term, holds = entry = stack.pop()
        if entry not in seen:
            seen.add(entry)
            if term.op in ("not", "and"):
                stack += [(part, holds != (term.op == "not")) for part in term.args]
            else:
                found.append(term if holds else build.not_(term))
    return found


def _values_of(state: Mapping[Term, Term], values: Valuation) -> Valuation:
    return dict(zip(state, evaluate(list(state.values()), values), strict=True))


def trimmed(obligations: Obligations, invariants: Invariants, solver: Solver) -> Invariants:
    """The same proof without the conjuncts that it turns out not to need, as far as the effort goes."""
    kept = {loop: list(conjuncts) for loop, conjuncts in invariants.items()}
    progress = _Progress(obligations, solver)
    with suppress(GaveUp):
        for loop in reversed(kept):
            for conjunct in reversed(kept[loop]):
                fewer = kept | {loop: [other for other in kept[loop] if other is not conjunct]}
                if not progress.first_unmet(fewer):
                    kept[loop] = fewer[loop]
    return kept
