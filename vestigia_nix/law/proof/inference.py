"""Picks invariants that prove the law from a pool of guesses.

This is Houdini's elimination, made lazy: a guess joins the formulas only once it rules out a counterexample, and is
dropped only when a state that satisfies every guess leads to one that breaks it.
"""

from collections.abc import Mapping
from contextlib import suppress

from vestigia_nix.law.encoding.summary import Loop
from vestigia_nix.law.logic.evaluate import Valuation, evaluate, evaluator
from vestigia_nix.law.logic.solver import GaveUp, Solver
from vestigia_nix.law.logic.term import Term, variables
from vestigia_nix.law.proof.obligations import Invariants, Obligation, Obligations


class _Pool:
    def __init__(self, guesses: list[Term]) -> None:
        self.guesses = guesses
        self.run = evaluator(guesses)
        self.dropped: set[Term] = set()

    def false_in(self, values: Valuation) -> list[Term]:
        return [
            guess
            for guess, holds in zip(self.guesses, self.run(values), strict=True)
            if not holds and guess not in self.dropped
        ]


def infer(obligations: Obligations, guesses: Mapping[Loop, list[Term]], solver: Solver) -> Invariants | None:
    """Guesses come best first. None means that no choice among them is a proof."""
    pools = {loop: _Pool(pool) for loop, pool in guesses.items()}
    chosen: dict[Loop, list[Term]] = {loop: [] for loop in pools}
    met: set[Term] = set()
    while unmet := _first_unmet(obligations.under(chosen), met, solver):
        obligation, values = unmet
        entered = evaluate([when for _, when in obligation.assumed], values)
        excluding = {
            loop: pools[loop].false_in(values)
            for (loop, _), on in zip(obligation.assumed, entered, strict=True)
            if on and loop in pools
        }
        if any(excluding.values()):
            mentioned = set(variables([obligation.formula]))
            useful = {
                loop: [g for g in found if mentioned.issuperset(variables([g]))] for loop, found in excluding.items()
            }
            for loop, found in (useful if any(useful.values()) else excluding).items():
                chosen[loop] += found[: max(1 + (len(chosen[loop]) > 1), len(chosen[loop]) // 3)]
        elif obligation.loop and obligation.state is not None:
            pool, state = pools[obligation.loop], obligation.state
            pool.dropped.update(
                pool.false_in(values | dict(zip(state, evaluate(list(state.values()), values), strict=True)))
            )
            chosen[obligation.loop] = [guess for guess in chosen[obligation.loop] if guess not in pool.dropped]
        else:
            return None
    return chosen


def _first_unmet(obligations: list[Obligation], met: set[Term], solver: Solver) -> tuple[Obligation, Valuation] | None:
    for obligation in obligations:
        if obligation.formula not in met:
            if (values := solver.solve(obligation.formula)) is not None:
                return obligation, values
            met.add(obligation.formula)
    return None


def trimmed(obligations: Obligations, invariants: Invariants, solver: Solver) -> Invariants:
    """The same proof without the conjuncts that it turns out not to need, as far as the effort goes."""
    kept = {loop: list(conjuncts) for loop, conjuncts in invariants.items()}
    met: set[Term] = set()
    with suppress(GaveUp):
        for loop in reversed(kept):
            for conjunct in reversed(kept[loop]):
                fewer = kept | {loop: [other for other in kept[loop] if other is not conjunct]}
                if not _first_unmet(obligations.under(fewer), met, solver):
                    kept[loop] = fewer[loop]
    return kept
