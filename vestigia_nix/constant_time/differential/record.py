"""Records one run of a harness, and repeats it where a comparison will need more than one execution shows."""

import tempfile
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from vestigia_nix.constant_time.differential.dump import Dump, Mark, Use
from vestigia_nix.constant_time.differential.execution import Execution, Settings, execute
from vestigia_nix.constant_time.differential.publics import Publics
from vestigia_nix.constant_time.harness import Harness
from vestigia_nix.deadline import Deadline
from vestigia_nix.report.model import TIMEOUT, TOOL_FAILURE

_REPLAY_SECONDS, _REPLAY_FACTOR = 10, 20  # A replay may take these seconds, plus this many times its run's time.


class Recording(NamedTuple):
    dump: Dump
    publics: Publics  # Its own, unless it was given another run's.
    complaints: list[str]
    answers: list[list[int]]  # As in Execution.


def record(harness: Harness, settings: Settings, deadline: Deadline, publics: Publics | None = None) -> Recording:
    """Without `publics`, this is the first run. A later one that differs from it is replayed (causality.py)."""
    # The secrets go no further than this folder, so that they reach neither a dump nor the Nix store.
    with tempfile.TemporaryDirectory(prefix="vestigia-") as folder:
        recorder = _Recorder(harness, settings, deadline, Path(folder).resolve())
        return recorder.later_run(publics) if publics else recorder.first_run()


class _Recorder:
    def __init__(self, harness: Harness, settings: Settings, deadline: Deadline, scratch: Path) -> None:
        self._harness, self._settings, self._deadline = harness, settings, deadline
        self._publics, self._secrets = scratch / "publics", scratch / "secrets"
        self._common: dict[str, object] = {
            "dump": scratch / "dump",
            "randomness": settings.randomness,
            "entropy": zlib.crc32(repr((harness.seed, harness.arguments)).encode()),
        }
        self._own: dict[str, object] = {"mutate": harness.seed if settings.mutate else None}  # Not its replay's.

    def _run(self, options: dict[str, object]) -> Execution:
        return execute(self._harness, self._settings, self._deadline, self._common | self._own | options)

    def _replay(self, arguments: list[str], seconds: float, options: dict[str, object]) -> Dump:
        """A secret that does not fit the first run's arguments may send the harness into an endless loop."""
        first, limit = replace(self._harness, arguments=tuple(arguments)), Deadline(min(self._deadline.left, seconds))
        tapes = {"publics": self._publics, "secrets": self._secrets}
        return execute(first, self._settings, limit, self._common | tapes | options).dump

    def _time_for_repeat(self, left_before: float) -> float:
        """For a run like the one that has just ended, but with other secret bytes."""
        return _REPLAY_SECONDS + _REPLAY_FACTOR * (left_before - self._deadline.left)

    def _note_bad_luck(self, dump: Dump, repeat: Dump) -> None:
        """The verdict must not silently depend on a repeat that QEMU or the command's time-out cut short."""
        kinds = (TOOL_FAILURE,) if self._deadline.left else (TOOL_FAILURE, TIMEOUT)
        dump.header.reasons += [each for each in repeat.header.reasons if each.kind in kinds]

    def first_run(self) -> Recording:
        dump, complaints, answers, *_ = self._run({"save-publics": self._publics})
        values = self._publics.read_bytes() if self._publics.exists() else b""
        self._confirm_reads(dump, ())
        read = tuple(mark.key for mark in dump.header.marks if mark.use == Use.READ)
        publics = Publics(values, list(self._harness.arguments), dump.tables_digest, read)
        return Recording(dump, publics, complaints, answers)

    def later_run(self, publics: Publics) -> Recording:
        self._publics.write_bytes(publics.values)
        self._own["publics"] = self._publics
        left_before = self._deadline.left
        dump, complaints, answers, *_ = self._run({"save-secrets": self._secrets})
        seconds = self._time_for_repeat(left_before)
        self._confirm_reads(dump, set(publics.read_marks))
        has_other_causes = dump.header.is_threaded or publics.arguments != dump.header.arguments
        is_unlike = dump.is_whole and dump.tables_digest != publics.tables_digest
        if publics.arguments is not None and has_other_causes and is_unlike:
            dump.replay = self._replay(publics.arguments, seconds, {})
            self._note_bad_luck(dump, dump.replay)
            if dump.replay.is_whole and not dump.replay.has_tables_of(dump):
                self._find_residues(dump, publics.arguments, seconds)
        return Recording(dump, publics, complaints, answers)

    def _confirm_reads(self, dump: Dump, read_by_first: Collection[int]) -> None:
        """An ordinary run can miss a read (qemu-plugin/secrets.h)."""
        header = dump.header
        header.marks = [mark._replace(use=Use.READ) if mark.key in read_by_first else mark for mark in header.marks]
        unread = [mark for mark in header.marks if mark.use in (Use.UNREAD, Use.IN_REGISTER)]
        if not unread or header.status != 0 or not self._settings.confirms_reads:
            return
        left_before = self._deadline.left
        watched = self._run({"reads": "all"})
        self._note_bad_luck(dump, watched.dump)
        uses = {mark.key: mark.use for mark in watched.dump.header.marks}
        seconds = self._time_for_repeat(left_before)
        for mark in unread:
            if mark.use == Use.IN_REGISTER and self._has_effect(mark, watched, seconds):
                uses[mark.key] = Use.READ
        header.marks = [
            mark if mark.use == Use.READ else mark._replace(use=uses.get(mark.key, mark.use)) for mark in header.marks
        ]

    def _has_effect(self, mark: Mark, watched: Execution, seconds: float) -> bool:
        """QEMU does not show which registers are read. So the value is changed, to see if anything else changes."""
        options = self._common | self._own | {"reads": "all", "flip": mark.rule}
        flipped = execute(self._harness, self._settings, Deadline(min(self._deadline.left, seconds)), options)
        if flipped.dump.header.status is None:  # Only a run that had its full time shows that the value stalls it.
            return bool(self._deadline.left)
        return flipped.stores != watched.stores or not flipped.dump.has_tables_of(watched.dump)

    def _find_residues(self, dump: Dump, first_arguments: list[str], seconds: float) -> None:
        from vestigia_nix.constant_time.differential.heap import residues

        relative: dict[str, object] = {"addresses": "relative"}
        run, replay = self._run(relative).dump, self._replay(first_arguments, seconds, relative)
        self._note_bad_luck(dump, run)
        self._note_bad_luck(dump, replay)
        if run.is_whole and replay.is_whole:
            dump.header.residues = residues(run, replay)
