"""Which seeds need a taint run of their own.

One taint run covers every secret on its path. Another seed matters only if it may take another path: because it steers
the harness itself or a leaking branch, which the differential shows, or through a declassified value.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from vestigia_nix.constant_time.differential.dump import Dump, Table
from vestigia_nix.constant_time.taint.run import TaintRun


class _Recorded(NamedTuple):
    """Digests of what a seed did under the differential."""

    everything: str
    path: bytes  # How often each instruction ran.


class Seeds:
    def __init__(self) -> None:
        self._recorded: dict[int | None, _Recorded] = {}  # In the order of their runs.
        self._is_mutated = False

    def noting(self, dumps: Iterable[Dump]) -> Iterator[Dump]:
        """Passes the dumps on."""
        for dump in dumps:
            if dump.header.seed is not None and dump.header.status == 0:
                path = hashlib.sha256(dump.table(Table.INSTRUCTIONS)).digest()
                self._recorded[dump.header.seed] = _Recorded(dump.tables_digest, path)
            self._is_mutated |= dump.header.is_mutated
            yield dump

    def is_covered(self, seed: int | None, first: TaintRun) -> bool:
        """Whether an earlier seed stands for this one."""
        if first.is_steered or not {seed, first.seed} <= self._recorded.keys():
            return False
        ours = self._recorded[seed]
        if not first.sightings:
            return ours.everything == self._recorded[first.seed].everything
        # With a leak, no two runs are alike in everything, so seeds are grouped by their paths. That fails under
        # --mutate, where the differential ran other secrets than taint will.
        earlier = takewhile(lambda other: other != seed, self._recorded)
        return not self._is_mutated and any(self._recorded[other].path == ours.path for other in earlier)

    def needed(self, runs: Sequence[TaintRun]) -> list[TaintRun]:
        """Of runs that were made in advance, those that `check` would have made, and any that shows something new."""
        first, *others = runs

        def outcome(run: TaintRun) -> object:
            return run.digest, run.reasons, run.reached, {(each.kind, each.stack) for each in run.sightings}

        kept = [first]
        for run in others:
            if not self.is_covered(run.seed, first) or outcome(run) not in map(outcome, kept):
                kept.append(run)
        return kept
