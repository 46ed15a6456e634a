"""The order in which proofs are tried: cheap and likely first, then all again with more effort."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from vestigia_nix.law.encoding.summary import Check, Fault, Loop, Reach, Summary, is_innermost, loops_in, terms_of, walk
from vestigia_nix.law.logic.evaluate import Valuation, evaluator
from vestigia_nix.law.logic.solver import Experience, GaveUp, Solver
from vestigia_nix.law.logic.term import Term
from vestigia_nix.law.proof.clauses import Atoms, Clauses
from vestigia_nix.law.proof.comparability import Comparability
from vestigia_nix.law.proof.goals import Goals, from_goals, progress_tests, prophecies_for
from vestigia_nix.law.proof.inference import infer, trimmed
from vestigia_nix.law.proof.obligations import Invariants, Obligation, Obligations, Prophecies, is_large, scopes
from vestigia_nix.law.proof.parts import independent_parts
from vestigia_nix.law.proof.states import reachable_states
from vestigia_nix.law.proof.templates import Templates
from vestigia_nix.law.search.run import Run
from vestigia_nix.law.search.strategy import DEEP, SHALLOW, Search

_TRIMMING_EFFORT, _LISTING_EFFORT = 4, 100
_CLAIMS_PER_SHARE = 8  # Each so many claims get one more share of simulation.
_FUEL, _FUEL_IF_NESTED = 1_200_000, 3  # Fuel is the number of operations that a simulation may evaluate.


class Proof(NamedTuple):
    method: str
    depth: int  # The k of k-induction.
    invariants: Invariants
    obligations: list[Obligation]


class Attempt(NamedTuple):
    atoms: str  # What its invariants are made of: "none", "written", "goals", "states", or a family of `Templates`.
    share: int  # It gets so many times the round's effort.
    depth: int = 0  # The k of k-induction, less one.
    focused: bool = True  # See `infer`.


_USUAL = (
    *(Attempt("none", 1, depth) for depth in range(3)),
    Attempt("goals", 12, focused=False),
    Attempt("nonces", 4, focused=False),
    Attempt("plain", 20),
    Attempt("states", 20, focused=False),
    Attempt("conditional", 10),
)
_UNUSUAL = (
    Attempt("quadratic", 2),
    Attempt("conditional", 6, focused=False),
    Attempt("intricate", 10),
    Attempt("plain", 2, 2),
    Attempt("none", 1, 8),
)


class Unprovable(Exception):
    """Some run fails a check."""


class Prover:
    def __init__(self, summary: Summary, prophecies: Prophecies | None = None) -> None:
        self.summary = summary
        self.events = summary.events
        self.prophecies = prophecies_for(summary) if prophecies is None else prophecies
        self.settled: set[Attempt] = set()  # More effort would not help these.
        self.experience = Experience()
        self.search = Search(self.events)
        self.fitted: dict[int, list[Templates]] = {}
        self.atoms: dict[str, dict[Loop, Atoms]] = {}
        self.reached: dict[Reach, None] = {}
        self.proof: Proof | None = None

    def simulate(self, fuel: int) -> None:
        if any(run.failure and not run.jumps for run in self.search.simulator.runs(fuel)):
            raise Unprovable

    def samples(self, loop: Loop) -> list[Valuation]:
        """Simulation gives prophecy variables no value. Each gets one that its index has in this or another sample."""
        samples, indices = self.search.simulator.samples.of(loop), evaluator(list(self.prophecies))
        if not self.prophecies:
            return samples
        latest = [dict(zip(self.prophecies.values(), indices(sample), strict=True)) for sample in samples]
        return [sample | values for at, sample in enumerate(samples) for values in (latest[at], latest[at // 2])]

    @cached_property
    def goals(self) -> Goals:
        return from_goals(self.events, self.prophecies, written_only=False)

    @cached_property
    def states(self) -> dict[Loop, Term]:
        """The reachable states of the small variables, if the law has threads."""
        loops = loops_in(self.events)
        if self.summary.has_threads:
            self.simulate(_FUEL // 3)
            with suppress(GaveUp):
                solver = Solver(_LISTING_EFFORT * self.summary.size, self.experience)
                return reachable_states(self.events, {loop: self.samples(loop) for loop in loops}, solver)
        return {}

    def templates(self, fuel: int) -> list[Templates]:
        """Fitted to the samples from this much more simulation."""
        if fuel not in self.fitted:
            simulator = self.search.simulator
            if not self.fitted:
                simulator.prepare(6 * self.summary.size)
            # Inner loops use up fuel that the outer one needs for its samples.
            self.simulate(fuel * (1 if all(map(is_innermost, loops_in(self.events))) else _FUEL_IF_NESTED))
            roots = terms_of(self.events) + progress_tests(self.events, self.prophecies)
            comparable = Comparability(self.events, roots)
            self.fitted[fuel] = [
                Templates(
                    loop, roots + self.goals[loop], comparable, scope, self.samples(loop), simulator.inputs.constants
                )
                for loop, scope in scopes(self.events, self.prophecies).items()
            ]
        return self.fitted[fuel]

    def _atoms(self, name: str) -> dict[Loop, Atoms]:
        if name == "none":
            return {}
        if name == "written":
            written = from_goals(self.events, self.prophecies, written_only=True)
            return {loop: Atoms(claims, [], []) for loop, claims in written.items()}
        if name == "goals":
            self.simulate(_FUEL // 3)
            return {loop: Atoms(claims, [], self.samples(loop)) for loop, claims in self.goals.items()}
        if name == "states":
            return {loop: Atoms([listed], [], []) for loop, listed in self.states.items()}
        found = {}
        for fitted in self.templates(_FUEL * 6 if name == "intricate" else _FUEL):
            claims, cases = getattr(fitted, name)
            goals = [] if name == "nonces" else self.goals[fitted.loop]
            # A large goal of an inner loop speaks of one iteration of the outer, whose own invariant says it better.
            early = [goal for goal in goals if fitted.loop in self.events or not is_large(goal)]
            listed = (
                [self.states[fitted.loop]] if name not in ("nonces", "plain") and fitted.loop in self.states else []
            )
            found[fitted.loop] = Atoms([*listed, *early, *claims, *goals], cases, fitted.samples)
        return found

    def attempts(self, *, thorough: bool) -> Iterator[Attempt]:
        if not loops_in(self.events):
            yield Attempt("none", 20)
            return
        if any(isinstance(event, Check) and event.fault is Fault.INVARIANT for event in walk(self.events)):
            yield Attempt("written", 10, focused=False)
        yield from _USUAL
        yield from _UNUSUAL if thorough else ()

    @cached_property
    def parts(self) -> "list[Prover]":
        return [type(self)(part, self.prophecies) for part in independent_parts(self.summary)]

    def prove(self, effort: int, *, thorough: bool) -> Proof | None:
        self.proof = self.proof or self._by_parts(effort, thorough=thorough) or self._whole(effort, thorough=thorough)
        return self.proof

    def _by_parts(self, effort: int, *, thorough: bool) -> Proof | None:
        if not self.parts:
            return None
        invariants: dict[Loop, list[Term]] = {loop: [] for loop in loops_in(self.events)}
        depth = 1
        for part in self.parts:
            if not (proof := part.prove(effort, thorough=thorough)):
                return None
            depth = max(depth, proof.depth)
            for conjuncts, loop in zip(invariants.values(), loops_in(part.events), strict=True):
                conjuncts += [each for each in proof.invariants.get(loop, ()) if each not in conjuncts]
        with suppress(GaveUp):
            obligations = Obligations(self.events, depth - 1, self.prophecies)
            return self.checked(obligations, invariants, effort * len(self.parts))
        return None

    def _whole(self, effort: int, *, thorough: bool) -> Proof | None:
        effort *= self.summary.size
        too_hard: set[str] = set()  # At a greater depth they would be harder still.
        for attempt in self.attempts(thorough=thorough):
            if attempt in self.settled or (attempt.depth and attempt.atoms in too_hard):
                continue
            if attempt.atoms not in self.atoms:
                self.atoms[attempt.atoms] = self._atoms(attempt.atoms)
            candidates = {loop: Clauses(atoms) for loop, atoms in self.atoms[attempt.atoms].items()}
            obligations = Obligations(self.events, attempt.depth, self.prophecies)
            try:
                solver = Solver(effort * attempt.share, self.experience)
                invariants = infer(obligations, candidates, solver, focused=attempt.focused)
                if invariants is not None:
                    invariants = trimmed(obligations, invariants, Solver(_TRIMMING_EFFORT, self.experience))
                    return self.checked(obligations, invariants, effort * attempt.share)
                self.settled.add(attempt)
            except GaveUp:
                too_hard.add(attempt.atoms)
                if attempt.atoms == "plain" and not thorough:
                    break  # More effort is the better bet than more candidates.
        return None

    def checked(self, obligations: Obligations, invariants: Invariants, effort: int) -> Proof:
        """Proves the law from the invariants alone, so that a slip in inference cannot cause a pass."""
        questions, solver = obligations.under(invariants), Solver(effort * 100, self.experience)
        if not obligations.well_formed(invariants) or any(solver.solve(q.formula) is not None for q in questions):
            raise AssertionError("an inferred invariant is no proof")
        method = "invariants" if any(invariants.values()) else "k-induction" if loops_in(self.events) else "unrolling"
        return Proof(method, obligations.depth + 1, invariants, questions)

    def fails_soon(self, effort: int) -> bool:
        return any(self.search.by_unfolding(lambda event: isinstance(event, Check), SHALLOW[:2], effort))

    def witness(self) -> list[Reach]:
        """The assertions that some run reaches. The search goes on until it has all claims, or without claims, any."""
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
            # A question to the solver tends to reach one more claim, so for many claims simulation is the cheaper.
            shares = min(self.summary.size, 3) ** 2 * (1 + len(claims) // _CLAIMS_PER_SHARE)
            yield self.search.by_simulation(wanted, _FUEL // 8 * shares)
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
