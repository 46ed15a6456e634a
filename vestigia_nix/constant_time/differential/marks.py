"""Finds the secret marks that the runs did not put to the test: one that nothing read, or that never varied."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from vestigia_nix.constant_time.differential.comparison import Comparison
from vestigia_nix.constant_time.differential.dump import DRAWN, Dump, Mark, Use
from vestigia_nix.report.model import Reason


class Marks:
    def __init__(self) -> None:
        self._marks: dict[int, Mark] = {}  # Each of these is by the mark's key.
        self._uses: dict[int, set[Use]] = defaultdict(set)
        # Then by the index in the mark's digests, the values that the declared runs had there.
        self._digests: dict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))

    def add(self, dump: Dump, *, is_declared: bool) -> None:
        for mark in dump.header.marks:
            self._marks[mark.key] = mark
            self._uses[mark.key].add(mark.use)
            for index, digest in enumerate(mark.digests if is_declared else ()):
                self._digests[mark.key][index].add(digest)

    def _unread(self) -> list[Mark]:
        """As under taint, a mark that its own function wipes needs no read if that line was read on another call."""
        read_places = {mark.place for key, mark in self._marks.items() if Use.READ in self._uses[key]}
        return [
            mark
            for key, mark in self._marks.items()
            if self._uses[key].isdisjoint((Use.READ, Use.REDUNDANT))
            and not (Use.WIPED in self._uses[key] and mark.place in read_places)
        ]

    def _unvaried(self) -> list[Mark]:
        return [
            mark
            for key, mark in self._marks.items()
            if Use.READ in self._uses[key] and min(map(len, self._digests[key].values()), default=0) < 2
        ]

    def doubts(self, runs: Comparison) -> Iterator[Reason]:
        unread, unvaried = self._unread(), self._unvaried()
        if not unread and not unvaried:
            return
        from vestigia_nix.constant_time.binary.frames import Frames

        header = runs.first.header
        frames = Frames([(runs.locate(mark.place),) for mark in (*unread, *unvaried)], Path(header.program))

        def name(mark: Mark) -> str:
            if mark.rule == DRAWN:
                return "the secret randomness"
            if 0 <= mark.rule < len(header.outside_marks):
                return f"the secret of {list(header.outside_marks)[mark.rule]}"
            return f"the secret marked at {frames.describe(runs.locate(mark.place)).where}"

        for mark in unread:
            hint = "mark the secret before the code under audit copies it, or remove the mark"
            yield Reason("unread-mark", f"nothing read {name(mark)}; {hint}")
        for mark in unvaried:
            hint = "derive it from the seed, add --mutate, or let taint run too"
            yield Reason("same-secret", f"{name(mark)} never varied, so the differential did not audit it; {hint}")
