"""What several taint runs show together."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

from vestigia_nix.constant_time.evidence import Evidence, Leak, Scope
from vestigia_nix.constant_time.outside_marks import unused_marks
from vestigia_nix.constant_time.taint.run import TaintRun
from vestigia_nix.errors import Refused
from vestigia_nix.report.binary import LeakKind, Run, TaintCoverage
from vestigia_nix.report.model import Reason


def taint_evidence(runs: Sequence[TaintRun], scope: Scope) -> Evidence:
    first = runs[0]
    evidence = Evidence("taint", Path(first.program), first.architecture, notes={"unrelated": [], "faults": []})
    evidence.has_public_randomness = any(run.has_public_randomness for run in runs)
    evidence.digest = first.digest
    evidence.reasons = [reason for run in runs for reason in run.reasons]
    if not evidence.reasons:  # Otherwise the run may have ended before it loaded the object.
        scope.refuse_unmatched(path for run in runs for path in run.objects)

    evidence.reasons += _doubts_about_marks(runs) + _idle_objects(runs, scope)
    evidence.reasons += unused_marks([run.outside_marks for run in runs])

    for kind, what, stack, marks in dict.fromkeys(sighting for run in runs for sighting in run.sightings):
        if kind in evidence.notes:
            evidence.notes[kind].append((what, stack))
        else:
            evidence.leaks.append(Leak(cast(LeakKind, kind), stack, marks=marks))
    # Only memcheck finds faults. The loader's string functions read past their ends on purpose.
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
        cpu=first.cpu,
        features=first.features,
        runs=[Run(arguments=run.arguments, seed=run.seed) for run in runs],
        outside_marks=list(first.outside_marks) or None,
        without_debug_information=first.without_debug_information or None,
        mark_sizes=sorted({size for run in runs for size in run.mark_sizes}) or None,
        reached=sorted({symbol for run in runs for symbol in run.reached}),
    )
    return evidence


def _doubts_about_marks(runs: Sequence[TaintRun]) -> list[Reason]:
    read = {key for run in runs for key, _, is_read in run.marks if is_read}
    # A run that ended early might have gone on to read them.
    unread = [place for run in runs if not run.reasons for key, place, _ in run.marks if key not in read]
    bad = [place for run in runs for place in run.bad_marks]
    if not unread and not bad:
        return []
    from vestigia_nix.constant_time.binary.frames import Frames

    frames = Frames([(place,) for place in (*unread, *bad)], Path(runs[0].program))
    hint = "mark the secret before the code under audit copies it, or remove the mark"
    return [
        *(
            Reason("unread-mark", f"nothing read the secret marked at {frames.describe(place).where}; {hint}")
            for place in unread
        ),
        *(
            Reason("bad-mark", f"the mark at {frames.describe(place).where} names memory that cannot be read")
            for place in bad
        ),
    ]


def _idle_objects(runs: Sequence[TaintRun], scope: Scope) -> list[Reason]:
    if any(run.objects_run is None or run.reasons for run in runs):
        return []
    reasons = []
    for text in scope.objects:
        ran = [(run, path) for run in runs for path in run.objects_run or () if text in path]
        if not ran:
            message = f"no code of an object with {text} in its path ran after the mark under taint"
            reasons.append(Reason("unreached", message))
        elif all(path in run.objects_without_secret for run, path in ran):
            message = (
                f"no secret reached an object with {text} in its path, but a branch on the secret came first, and "
                "taint does not follow what a branch chooses; mark the secret where it enters that object"
            )
            reasons.append(Reason("lost-secret", message))
    return reasons
