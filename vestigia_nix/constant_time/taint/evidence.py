"""What several taint runs show together."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

from vestigia_nix.constant_time.evidence import Evidence, Leak, Scope
from vestigia_nix.constant_time.taint.run import TaintRun
from vestigia_nix.errors import Refused
from vestigia_nix.report.binary import LeakKind, Run, TaintCoverage
from vestigia_nix.report.model import Reason


def taint_evidence(runs: Sequence[TaintRun], scope: Scope) -> Evidence:
    first = runs[0]
    evidence = Evidence("taint", Path(first.program), first.architecture, notes={"unrelated": [], "faults": []})
    evidence.reasons = [reason for run in runs for reason in run.reasons]
    if not evidence.reasons:  # Otherwise the run may have ended before it loaded the object.
        scope.refuse_unmatched(path for run in runs for path in run.objects)

    for kind, what, stack in dict.fromkeys(sighting for run in runs for sighting in run.sightings):
        if kind in evidence.notes:
            evidence.notes[kind].append((what, stack))
        else:
            evidence.leaks.append(Leak(cast(LeakKind, kind), stack))
    # The loader's string functions read past their ends on purpose, which valgrind's own suppressions would hide.
    if any(not stack[0].object.name.startswith("ld-") for _, stack in evidence.notes["faults"]):
        evidence.reasons.append(
            Reason("memory-fault", "the harness has a memory fault, after which taint is unreliable")
        )

    for symbol in scope.must_reach:
        if not any(symbol in run.looked_for for run in runs):
            raise Refused(f"these runs did not look for {symbol}; give --must-reach to `vestigia run` as well")
        if not any(symbol in run.reached for run in runs):
            evidence.reasons.append(scope.unreached(symbol, "taint"))

    evidence.coverage = TaintCoverage(
        valgrind=first.valgrind,
        features=first.features,
        runs=[Run(arguments=run.arguments, seed=run.seed) for run in runs],
        reached=sorted({symbol for run in runs for symbol in run.reached}),
    )
    return evidence
