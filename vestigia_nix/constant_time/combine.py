"""What `check` would gather, from runs that were made separately."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from vestigia_nix.constant_time.cpu.merging import merged
from vestigia_nix.constant_time.cpu.model import NEWEST
from vestigia_nix.constant_time.differential.dump import Dump
from vestigia_nix.constant_time.differential.evidence import differential_evidence
from vestigia_nix.constant_time.evidence import Evidence, Scope
from vestigia_nix.constant_time.seeds import Seeds
from vestigia_nix.constant_time.taint.evidence import taint_evidence
from vestigia_nix.constant_time.taint.run import TaintRun, load
from vestigia_nix.errors import Refused


def gather(kept: Sequence[Path], dumps: Sequence[Path], controls: Sequence[Path], scope: Scope) -> list[Evidence]:
    """The runs of each CPU are weighed apart. Each variable here is by the CPU's name."""
    seeds: dict[str, Seeds] = defaultdict(Seeds)
    compared: dict[str, Evidence] = {}
    repeats = [Dump.load(path) for path in controls] if dumps else []
    for cpu, declared in groupby(map(Dump.load, dumps), lambda dump: dump.header.cpu):
        if cpu in compared:
            raise Refused(f"the dumps of the CPU {cpu} must follow each other")
        own_repeats = [each for each in repeats if each.header.cpu == cpu]
        compared[cpu] = differential_evidence(seeds[cpu].noting(declared), [], own_repeats, scope)
    if any(each.header.cpu not in compared for each in repeats):
        raise Refused("a control had a CPU model that no dump had")

    runs: dict[str, list[TaintRun]] = defaultdict(list)
    for run in map(load, kept):
        runs[run.cpu or NEWEST].append(run)
    tracked = {cpu: taint_evidence(seeds[cpu].needed(own), scope) for cpu, own in runs.items()}
    if len({each.program for each in (*tracked.values(), *compared.values())}) > 1:
        raise Refused("the kept runs and the dumps are of different programs")
    return [merged(by_cpu) for by_cpu in (tracked, compared) if by_cpu]
