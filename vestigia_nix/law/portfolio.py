"""The portfolio: a search for a proof and a search for a failure, which run side by side.

At most one of them can succeed, and each is deterministic, so the report does not depend on which is the faster.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vestigia_nix.law import reporting
from vestigia_nix.law.encoding.executor import summarise
from vestigia_nix.law.encoding.inlining import TooLarge
from vestigia_nix.law.encoding.loops import LONG, SHORT
from vestigia_nix.law.encoding.summary import Check, Event, Fault, Summary, is_innermost, loops_in, sliced, walk
from vestigia_nix.law.front.clang import Build
from vestigia_nix.law.front.program import Program
from vestigia_nix.law.logic.solver import Solver
from vestigia_nix.law.proof.obligations import certificate
from vestigia_nix.law.proof.strategy import Prover, Unprovable
from vestigia_nix.law.replay import Confirmation, Replay
from vestigia_nix.law.rewriting.carries import with_additions
from vestigia_nix.law.rewriting.derived import without_derived_variables
from vestigia_nix.law.rewriting.history import with_history
from vestigia_nix.law.rewriting.unrolling import unrolled, with_short_inner_loops
from vestigia_nix.law.search.run import Run
from vestigia_nix.law.search.shorten import shortened
from vestigia_nix.law.search.strategy import DEEP, MIDDLE, SHALLOW, Search
from vestigia_nix.report.law import LawCoverage, LawFinding
from vestigia_nix.report.model import Reason

_EFFORTS = (5, 40, 600)
_FEW, _SEVERAL = 16, 130  # A loop of unknown length is unrolled if it provably ends within so many iterations.
_MOST_REPLAYS = 4


class Outcome(NamedTuple):
    decided: bool  # The other search can add nothing.
    findings: tuple[LawFinding, ...] = ()
    reasons: tuple[Reason, ...] = ()
    coverage: LawCoverage | None = None
    certificate: str | None = None
    replay: str | None = None


def first_summary(program: Program) -> Summary:
    """The form of the law that both searches start from."""
    return unrolled(with_additions(sliced(summarise(program, SHORT))), _FEW)


def _longer(program: Program, summary: Summary) -> list[Summary]:
    with suppress(TooLarge):
        return [sliced(summarise(program, LONG))] if summary.unrolls_further else []
    return []


def _rounds(program: Program) -> Iterator[tuple[Prover, int, bool]]:
    """A prover for one way of unrolling the loops, its effort, and whether it also tries the unusual invariants."""
    least, first = _EFFORTS[0], Prover(first_summary(program))
    provers = [first]
    yield first, least, False
    if first.fails_soon(least):
        return
    for longer in _longer(program, first.summary):
        provers.append(Prover(longer))
        yield provers[-1], least, False
    yield first, 4 * least, False
    if (remembering := with_history(first.summary)) is not first.summary:
        provers.append(Prover(remembering))
        yield provers[-1], least, False
    if (further := unrolled(first.summary, _SEVERAL)) is not first.summary:
        provers.append(Prover(further))
    yield from ((prover, effort, True) for effort in _EFFORTS for prover in provers)


def seek_proof(program: Program, *, with_certificate: bool) -> Outcome:
    with suppress(Unprovable):
        for prover, effort, thorough in _rounds(program):
            if proof := prover.prove(effort, thorough=thorough):
                reached = prover.witness()
                coverage = reporting.proof_coverage(prover.summary, proof, reached)
                if reasons := reporting.vacuous(program, reached):
                    return Outcome(True, reasons=reasons)
                text = certificate(proof.obligations, reporting.proof_notes(coverage)) if with_certificate else None
                return Outcome(True, coverage=coverage, certificate=text)
    return Outcome(False)


def _is_fault(event: Event) -> bool:
    return isinstance(event, Check) and event.fault is not Fault.UNSUPPORTED


def _is_unsupported(event: Event) -> bool:
    return isinstance(event, Check) and event.fault is Fault.UNSUPPORTED


def _calls_missing(event: Event) -> bool:
    return isinstance(event, Check) and event.calls_missing


def _with_plain_loops(summary: Summary) -> Search | None:
    """If there are loops inside loops: the runs in which the inner ones are short, so that the outer can be jumped."""
    if all(map(is_innermost, loops_in(summary.events))):
        return None
    return Search(without_derived_variables(with_short_inner_loops(summary, 2)).events)


def _failing_runs(program: Program, cleared: Callable[[int], None]) -> Iterator[Run | None]:
    """Candidates, from the cheapest search to the dearest. After it yields None, a run too long to replay will do."""
    summary = without_derived_variables(first_summary(program))
    search, (first, second, third) = Search(summary.events), (effort * summary.size for effort in _EFFORTS)
    if any(map(_calls_missing, walk(summary.events))):
        yield from search.by_simulation(_calls_missing, 60_000)
        yield from search.by_unfolding(_calls_missing, SHALLOW[:1], first)
    for fuel, plan in ((60_000, SHALLOW[:2]), (1_500_000, SHALLOW[2:])):
        # Accelerated runs are left for later, since the solver may yet find a short run.
        runs = search.simulator.runs(fuel)
        failing = (run for run in runs if run.failure and _is_fault(run.failure) and not run.jumps)
        yield from shortened(failing, search, summary.size)
        yield from search.by_unfolding(_is_fault, plan, 2 * first, cleared)
    search.simulator.prepare(2 * first)
    yield from shortened(search.by_simulation(_is_fault, 8_000_000 * min(summary.size, 2)), search, summary.size)
    if flat := _with_plain_loops(summary):
        flat.simulator.prepare(2 * first)
        yield from flat.by_simulation(_is_fault, 4_000_000)
    yield None
    search.simulator.jump_checker = Solver(2 * first)
    yield from search.by_simulation(_is_fault, 600_000)
    yield from search.by_simulation(_is_fault, 6_000_000, patient=True)
    blocked = next(search.by_unfolding(_is_unsupported, SHALLOW, second), None)
    if blocked:
        yield blocked
        for depth in (2, 4) if loops_in(summary.events) else ():  # Without summarised loops, no pointer is lost.
            with suppress(TooLarge):
                yield from Search(summarise(program, SHORT._replace(bounded=depth)).events).by_unfolding(
                    _is_fault, (), second
                )
    yield from shortened(search.by_unfolding(_is_fault, MIDDLE, 3 * first, cleared), search, summary.size)
    searches = [*(Search(longer.events) for longer in _longer(program, summary)), search, *([flat] if flat else [])]
    for effort in (second,) if blocked else (second, third):
        for search in searches:
            yield from search.by_simulation(_is_fault, min(effort, 200) * 100_000 * summary.size)
            deep = search.by_unfolding(
                _is_fault, SHALLOW if blocked else DEEP, effort, None if search is flat else cleared
            )
            yield from shortened(deep, search, summary.size)
            yield from search.by_simulation(_is_fault, min(effort, 500) * 200_000, patient=True)


def seek_failure(
    program: Program, build: Build, scratch: Path, cleared: Callable[[int], None], replay_name: str
) -> Outcome:
    def failed(run: Run, confirmation: Confirmation, source: str) -> Outcome:
        finding = reporting.finding(run, confirmation)
        return Outcome(True, (finding,), coverage=reporting.coverage("counterexample"), replay=source)

    doubts: dict[Reason, None] = {}
    out_of_reach, waits, replays = None, True, 0
    for run in _failing_runs(program, cleared):
        if not run or not run.failure:
            waits = False
        elif run.failure.calls_missing:
            return Outcome(True, reasons=(reporting.missing(program, run.failure),))
        elif run.failure.fault is Fault.UNSUPPORTED:
            doubts[reporting.unsupported(run.failure)] = None
        elif (replay := Replay(run, program, build)).is_out_of_reach:
            out_of_reach = replay if run.jumps or not out_of_reach else out_of_reach
        elif replays < _MOST_REPLAYS:
            replays += 1
            if confirmed := replay.confirm(scratch, replay_name):
                return failed(run, *confirmed)
            doubts[reporting.unconfirmed(run.failure)] = None
        else:
            break
        if out_of_reach and not waits:
            return failed(out_of_reach.run, Confirmation("solver"), out_of_reach.source(replay_name))
    return Outcome(False, reasons=tuple(doubts))
