"""The order in which proofs are tried: cheap and likely first, then all again with more effort."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from vestigia_nix.law.encoding.summary import Check, Fault, Loop, Reach, Summary, loops_in, walk
from vestigia_nix.law.logic.evaluate import evaluator
from vestigia_nix.law.logic.solver import Experience, GaveUp, Solver
from vestigia_nix.law.logic.term import Term
from vestigia_nix.law.proof.ghosts import add_ghosts
from vestigia_nix.law.proof.goals import from_goals
from vestigia_nix.law.proof.inference import infer, trimmed
from vestigia_nix.law.proof.obligations import Invariants, Obligation, Obligations, scopes, well_formed
from vestigia_nix.law.proof.templates import Templates
from vestigia_nix.law.search.run import Run
from vestigia_nix.law.search.strategy import DEEP, SHALLOW, Search

Guesses = dict[Loop, list[Term]]
_TRIMMING_EFFORT = 4
_FUEL = 1_200_000


class Proof(NamedTuple):
    method: str
    depth: int  # The k of k-induction.
    invariants: Invariants
    obligations: list[Obligation]


class Unprovable(Exception):
    """Some run fails a check."""


class Prover:
    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.ghosts = add_ghosts(summary)
        self.events = summary.events
        self.settled: set[tuple[str, int]] = set()  # The attempts that more effort would not help.
        self.experience = Experience()
        self.search = Search(self.events)
        self.fitted: dict[int, list[Templates]] = {}
        self.reached: dict[Reach, None] = {}

    def simulate(self, fuel: int) -> None:
        if any(run.failure and not run.jumps for run in self.search.simulator.runs(fuel)):
            raise Unprovable

    def templates(self, fuel: int) -> list[Templates]:
        """Fitted to the samples from this much more simulation."""
        if fuel not in self.fitted:
            simulator = self.search.simulator
            if not self.fitted:
                simulator.prepare(6 * self.summary.size)
            self.simulate(fuel)
            self.fitted[fuel] = [
                Templates(loop, self.events, scope, simulator.samples(loop), simulator.constants)
                for loop, scope in scopes(self.events).items()
            ]
        return self.fitted[fuel]

    @cached_property
    def goals(self) -> Guesses:
        found = from_goals(self.events, written_only=False)
        remembered = {loop: [guess for ghosts in self.ghosts[loop] for guess in ghosts.guesses] for loop in found}
        return {loop: list(dict.fromkeys(remembered[loop] + guesses)) for loop, guesses in found.items()}

    @cached_property
    def likely_goals(self) -> Guesses:
        """Those that a little simulation does not refute."""
        self.simulate(_FUEL // 3)
        found = {}
        for loop, guesses in self.goals.items():
            rows = list(map(evaluator(guesses), self.search.simulator.samples(loop)))
            found[loop] = [guess for at, guess in enumerate(guesses) if all(row[at] for row in rows)]
        return found

    def guesses(self, *families: str) -> Guesses:
        found = {}
        for fitted in self.templates(_FUEL * 6 if "intricate" in families else _FUEL):
            shaped = (guess for family in families for guess in getattr(fitted, family))
            recalled = (guess for ghosts in self.ghosts[fitted.loop] for guess in ghosts.recalled(fitted.plain))
            found[fitted.loop] = list(dict.fromkeys([*fitted.unrefuted(self.goals[fitted.loop]), *shaped, *recalled]))
        return found

    def attempts(self, *, thorough: bool) -> Iterator[tuple[str, int, Callable[[], Guesses], int]]:
        """Each with its name, its depth of induction, its guesses and its share of the effort."""
        if not loops_in(self.events):
            yield "unrolling", 0, dict, 20
            return
        if any(isinstance(event, Check) and event.fault is Fault.INVARIANT for event in walk(self.events)):
            yield "written invariants", 0, lambda: from_goals(self.events, written_only=True), 10
        yield "induction", 0, dict, 1
        yield "induction", 1, dict, 1
        yield "induction", 2, dict, 1
        yield "goals", 0, lambda: self.likely_goals, 12
        yield "plain", 0, lambda: self.guesses("plain"), 10
        yield "conditional", 0, lambda: self.guesses("plain", "conditional"), 6
        if not thorough:
            return
        yield "quadratic", 0, lambda: self.guesses("plain", "quadratic"), 2
        yield "intricate", 0, lambda: self.guesses("plain", "conditional", "intricate"), 8
        yield "plain", 2, lambda: self.guesses("plain"), 2
        yield "induction", 8, dict, 1

    def prove(self, effort: int, *, thorough: bool) -> Proof | None:
        effort *= self.summary.size
        too_hard: set[str] = set()  # At a greater depth they would be harder still.
        for name, depth, guess, share in self.attempts(thorough=thorough):
            if (name, depth) in self.settled or name in too_hard:
                continue
            obligations = Obligations(self.events, depth)
            too_hard.add(name)
            with suppress(GaveUp):
                invariants = infer(obligations, guess(), Solver(effort * share, self.experience))
                if invariants is not None:
                    return self.checked(
                        trimmed(obligations, invariants, Solver(_TRIMMING_EFFORT, self.experience)),
                        depth,
                        effort * share,
                    )
                self.settled.add((name, depth))
                too_hard.remove(name)
        return None

    def checked(self, invariants: Invariants, depth: int, effort: int) -> Proof:
        """Proves the law from the invariants alone, so that a slip in inference cannot cause a pass."""
        obligations, solver = Obligations(self.events, depth).under(invariants), Solver(effort * 100, self.experience)
        if not well_formed(self.events, invariants) or any(solver.solve(o.formula) is not None for o in obligations):
            raise AssertionError("an inferred invariant failed its re-check")
        method = "invariants" if any(invariants.values()) else "k-induction" if loops_in(self.events) else "unrolling"
        return Proof(method, depth + 1, invariants, obligations)

    def fails_soon(self, effort: int) -> bool:
        return any(self.search.by_unfolding(lambda event: isinstance(event, Check), SHALLOW[:2], effort))

    def witness(self) -> list[Reach]:
        """The assertions that runs are seen to reach. Much effort goes into each claim, or else into the first."""
        waiting = {event.claim or event.site for event in walk(self.events) if isinstance(event, Reach)}
        claims = {event.claim for event in walk(self.events) if isinstance(event, Reach) and event.claim}

        def wanted(event: object) -> bool:
            return isinstance(event, Reach) and (event.claim or event.site) in waiting

        def needed() -> bool:
            return not self.reached or not claims.isdisjoint(waiting)

        def solved(plan: tuple[tuple[int, bool], ...], effort: int) -> Iterator[Iterator[Run]]:
            before = None
            while before != len(waiting):  # One run need not reach them all.
                before = len(waiting)
                yield islice(self.search.by_unfolding(wanted, plan, effort), 1)

        def searches() -> Iterator[Iterator[Run]]:
            yield self.search.by_simulation(wanted, _FUEL // 8 * min(self.summary.size, 3) ** 2)
            yield from solved(SHALLOW, 2 * self.summary.size)
            if needed():
                self.search.simulator.prepare(10)
                yield self.search.by_simulation(wanted, _FUEL)
            if needed():
                yield self.search.by_simulation(wanted, _FUEL * 20, patient=True)
            if needed():
                yield from solved(DEEP, 300)

        for runs in searches() if waiting else ():
            for run in runs:
                self.reached |= run.reached
                waiting -= {reach.claim or reach.site for reach in run.reached}
                if not (claims & waiting if claims else waiting):
                    return list(self.reached)
        return list(self.reached)
