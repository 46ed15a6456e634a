"""Follows the secret through one run of a harness."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vestigia_nix.constant_time.binary.elf import digest_of
from vestigia_nix.constant_time.harness import Harness, refuse_unmarked
from vestigia_nix.constant_time.outside_marks import refuse_unused
from vestigia_nix.constant_time.taint.attribution import LeakKey, marks_reaching
from vestigia_nix.constant_time.taint.execution import PRECISE, execute
from vestigia_nix.constant_time.taint.log import Log
from vestigia_nix.constant_time.taint.run import Sighting, TaintRun
from vestigia_nix.deadline import Deadline
from vestigia_nix.report.binary import Randomness


@dataclass(frozen=True)
class TaintSettings:
    must_reach: tuple[str, ...] = ()
    randomness: Randomness | None = None

    def options(self, harness: Harness) -> list[str]:
        options = [f"--randomness={self.randomness or 'after-mark'}", f"--seed={harness.seed or 0}"]
        if self.must_reach:
            options.append("--list-blocks=yes")
        if harness.seed is not None:  # Whether other seeds need a run depends on it.
            options.append("--watch-publics=yes")
        return options


def taint(harness: Harness, settings: TaintSettings, deadline: Deadline, known: Collection[LeakKey] = ()) -> TaintRun:
    """`known` are leaks whose marks another run has already found."""
    options = settings.options(harness) + ([PRECISE] if known else [])
    status, log, reasons, complaints, cpu, outside_marks, undescribed = execute(harness, options, deadline)
    if status == 0 and (folded := log.remarks["constant"] & _unread(log)):
        options.append(f"--copies-of={','.join(sorted(folded))}")
        status, log, reasons, complaints, cpu, outside_marks, undescribed = execute(harness, options, deadline)
    if not log.marks and not log.bad_marks:
        refuse_unused(status, outside_marks)
        refuse_unmarked(status, complaints)
    marks, failures = marks_reaching(
        log,
        [leak for leak in log.leaks if leak not in known],
        lambda keys: execute(
            replace(harness, cpu=cpu), [*options, PRECISE, f"--only-marks={','.join(keys)}"], deadline
        ),
    )
    unread = _unread(log)
    return TaintRun(
        program=str(harness.path),
        digest=digest_of(harness.path),
        arguments=list(harness.arguments),
        seed=harness.seed,
        architecture=harness.architecture,
        valgrind=log.valgrind,
        cpu=cpu.name,
        features=cpu.features,
        objects=sorted(set(log.objects)),
        objects_run=sorted(set(log.objects) & set(log.blocks)),
        objects_without_secret=sorted(log.without_secret),
        reached=_reached(log, settings.must_reach),
        looked_for=sorted(settings.must_reach),
        sightings=[Sighting(kind, "", stack, marks.get((kind, stack), ())) for kind, stack in log.leaks],
        marks=[(mark.key, mark.place, mark.key not in unread) for mark in log.marks.values()],
        mark_sizes=sorted(log.mark_sizes),
        bad_marks=list(dict.fromkeys(log.bad_marks)),
        outside_marks=outside_marks,
        without_debug_information=undescribed,
        has_public_randomness="public-randomness" in log.events,
        is_steered="declassified-read" in log.events,
        reasons=list(dict.fromkeys(reasons + failures)),
    )


def _unread(log: Log) -> set[str]:
    """The keys of the marks that may have missed their secret.

    Two kinds cannot have: a mark of bytes that were secret already, and one whose own function wiped its bytes, as on
    a path of error, if the same line was read on another call.
    """
    keys, places = {mark.key for mark in log.read_marks}, {mark.place for mark in log.read_marks}
    abandoned = {key for key, mark in log.marks.items() if key in log.remarks["wiped"] and mark.place in places}
    return log.marks.keys() - keys - log.remarks["redundant"] - abandoned


def _reached(log: Log, names: Sequence[str]) -> list[str]:
    if not names:
        return []
    from vestigia_nix.constant_time.binary.symbols import symbols_of

    return sorted(
        {
            name
            for path, blocks in log.blocks.items()
            if Path(path).is_file()
            for name in names
            for start, _ in symbols_of(Path(path)).named(name)
            if any(start in block for block in blocks)
        }
    )
