"""Which seeds need a taint run of their own.

One taint run covers every secret on its path. Another seed matters only if it may take another path: because it steers
the harness itself, which the differential shows, or through a declassified value or a leaking branch.
"""

from collections.abc import Iterable, Iterator, Sequence

from vestigia_nix.constant_time.differential.dump import Dump
from vestigia_nix.constant_time.taint.run import TaintRun


class Seeds:
    def __init__(self) -> None:
        self._alike: set[int | None] = set()  # Those that ran just as the first did, under the differential.

    def noting(self, dumps: Iterable[Dump]) -> Iterator[Dump]:
        """Passes the dumps on."""
        first = None
        for dump in dumps:
            first = first or dump
            if dump.header.seed is not None and dump.header.status == 0 and dump.has_tables_of(first):
                self._alike.add(dump.header.seed)
            yield dump

    def is_covered(self, seed: int | None, first: TaintRun) -> bool:
        return not first.is_steered and {seed, first.seed} <= self._alike

    def needed(self, runs: Sequence[TaintRun]) -> list[TaintRun]:
        """Of runs that were made in advance, those that `check` would have made, and any that shows something new."""
        first, *others = runs

        def outcome(run: TaintRun) -> object:
            return run.digest, run.reasons, run.reached, {(each.kind, each.stack) for each in run.sightings}

        return [
            first,
            *(run for run in others if not self.is_covered(run.seed, first) or outcome(run) != outcome(first)),
        ]
