"""What `check` would gather, from runs that were made separately."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path

from vestigia_nix.constant_time.cpu.merging import merged
from vestigia_nix.constant_time.cpu.model import NEWEST
from vestigia_nix.constant_time.differential.comparable import OtherLayout
from vestigia_nix.constant_time.differential.dump import Dump
from vestigia_nix.constant_time.differential.evidence import differential_evidence
from vestigia_nix.constant_time.evidence import Evidence, Scope, each_that_can_run
from vestigia_nix.constant_time.seeds import Seeds
from vestigia_nix.constant_time.taint.evidence import taint_evidence
from vestigia_nix.constant_time.taint.run import TaintRun, load
from vestigia_nix.errors import Refused
from vestigia_nix.report.binary import Instrument


def gather(kept: Sequence[Path], dumps: Sequence[Path], controls: Sequence[Path], scope: Scope) -> list[Evidence]:
    """The runs of each CPU are weighed apart. Each dictionary here is by the CPU's name."""
    seeds: dict[str, Seeds] = defaultdict(Seeds)
    compared: dict[str, Evidence] = {}
    runs: dict[str, list[TaintRun]] = defaultdict(list)
    for run in map(load, kept):
        runs[run.cpu or NEWEST].append(run)

    def differential() -> Evidence:
        repeats = [Dump.load(path) for path in controls]
        for cpu, declared in groupby(map(Dump.load, dumps), lambda dump: dump.header.cpu):
            if cpu in compared:
                raise Refused(f"the dumps of the CPU {cpu} must follow each other")
            own_repeats = [each for each in repeats if each.header.cpu == cpu]
            compared[cpu] = differential_evidence(
                seeds[cpu].noting(declared), [], own_repeats, scope, has_taint=cpu in runs
            )
        if any(each.header.cpu not in compared for each in repeats):
            raise Refused("a control had a CPU model that no dump had")
        return merged(compared)

    def taint() -> Evidence:
        _require_one_build([*(run for own in runs.values() for run in own), *compared.values()])
        return merged({cpu: taint_evidence(seeds[cpu].needed(own), scope) for cpu, own in runs.items()})

    steps: dict[Instrument, Callable[[], Evidence]] = {}
    if dumps:
        steps["differential"] = differential
    if kept:
        steps["taint"] = taint
    return each_that_can_run(steps, (OtherLayout,))


def _require_one_build(parts: Sequence[TaintRun | Evidence]) -> None:
    """By content, since a path may hold another build by now. Only the oldest kept runs, and XML, have no digest."""
    has_digests = all(part.digest for part in parts)
    if len({part.digest if has_digests else str(part.program) for part in parts}) > 1:
        raise Refused("the kept runs and the dumps are of different programs, or of different builds of one")
    builds: dict[str, str] = {}
    for name, digest in (pair for part in parts for pair in part.builds.items()):
        if builds.setdefault(name, digest) != digest:
            raise Refused(f"the kept runs and the dumps loaded different builds of {name}")
