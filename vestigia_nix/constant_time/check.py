"""Both instruments over several secrets, on all cores."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, count, islice
from typing import Any

from vestigia_nix import tools
from vestigia_nix.constant_time.differential.dump import Dump
from vestigia_nix.constant_time.differential.evidence import differential_evidence
from vestigia_nix.constant_time.differential.execution import Settings
from vestigia_nix.constant_time.differential.publics import Publics
from vestigia_nix.constant_time.differential.record import Recording, record
from vestigia_nix.constant_time.evidence import Evidence, Scope, each_that_can_run
from vestigia_nix.constant_time.harness import Harness, refuse_unmarked
from vestigia_nix.constant_time.seeds import Seeds
from vestigia_nix.constant_time.taint.evidence import taint_evidence
from vestigia_nix.constant_time.taint.run import TaintRun
from vestigia_nix.constant_time.taint.track import TaintSettings, taint
from vestigia_nix.deadline import Deadline
from vestigia_nix.errors import Refused, ToolFailure
from vestigia_nix.report.binary import Instrument


def _dump_of(future: Future[Recording]) -> Dump:
    dump, complaints = future.result().dump, future.result().complaints
    if not dump.header.secret_marks:
        refuse_unmarked(dump.header.status, complaints)
    return dump


def gather(
    harness: Harness,
    seeds: int,
    instruments: Sequence[Instrument],
    settings: Settings,
    scope: Scope,
    deadline: Deadline,
    on_progress: Callable[[int, int], None],
) -> list[Evidence]:
    runs = [harness.seeded(number).evened_out() for number in range(1, seeds + 1)]
    has_taint = "taint" in instruments
    settings = replace(settings, confirms_reads=not has_taint)
    # The first run keeps the harness's own secret, and is repeated as the control.
    unchanged = replace(settings, mutate=False)
    later_runs = [*((run, settings) for run in runs[1:]), (runs[0], unchanged)]
    other_seeds = runs[1:] if harness.takes_seed else []
    tracking = TaintSettings(scope.must_reach, settings.randomness)
    compared = Seeds()
    planned = {"taint": 1, "differential": seeds + 1}
    total, done = sum(planned[instrument] for instrument in instruments), count(1)
    on_progress(0, total)

    pool = ThreadPoolExecutor(tools.cores())

    def start(job: Callable[[], Any]) -> Future[Any]:
        future = pool.submit(job)
        future.add_done_callback(lambda _: on_progress(next(done), total))
        return future

    def later_dumps(publics: Publics) -> Iterator[Dump]:
        """In order. Only a few are recorded ahead, so that memory does not grow with the number of seeds."""
        ahead: deque[Future[Recording]] = deque()
        for run, chosen in later_runs:
            ahead.append(start(partial(record, run, chosen, deadline, publics)))
            if len(ahead) > 2 * tools.cores():
                yield _dump_of(ahead.popleft())
        while ahead:
            yield _dump_of(ahead.popleft())

    def differential(lead: Future[Recording]) -> Evidence:
        first, others = _dump_of(lead), later_dumps(lead.result().publics)
        declared = compared.noting(chain([first], islice(others, seeds - 1)))
        return differential_evidence(declared, [], others, scope, has_taint=has_taint)  # The last is the control.

    def tracked(lead: Future[TaintRun]) -> Evidence:
        nonlocal total
        first = lead.result()
        more = [run for run in other_seeds if not compared.is_covered(run.seed, first)]
        total += len(more)
        known = {(sighting.kind, sighting.stack) for sighting in first.sightings}
        others = [start(partial(taint, run, tracking, deadline, known)) for run in more]
        return taint_evidence([first, *(future.result() for future in others)], scope)

    try:
        steps: dict[Instrument, Callable[[], Evidence]] = {}
        if "differential" in instruments:
            steps["differential"] = partial(differential, start(partial(record, runs[0], unchanged, deadline)))
        if has_taint:
            steps["taint"] = partial(tracked, start(partial(taint, runs[0], tracking, deadline)))
        return each_that_can_run(steps, (Refused, ToolFailure))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        tools.kill_children()
        pool.shutdown()
