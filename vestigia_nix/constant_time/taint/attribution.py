"""Finds which marks reach each leak.

The tool keeps one bit for each bit, which is what makes it fast, and so cannot tell one secret from another. Where a
leak has several candidates, the harness runs again with only some of them: adaptive group testing.
"""

from collections import deque
from collections.abc import Callable, Collection, Sequence

from vestigia_nix.constant_time.binary.locations import Location, Stack
from vestigia_nix.constant_time.taint.execution import Execution
from vestigia_nix.constant_time.taint.log import Log
from vestigia_nix.report.model import Reason

LeakKey = tuple[str, Stack]
_GROUPS = 6  # Into how many the candidates are split at a time.
_MOST_RUNS = 24  # What is left undecided after these is named too.


def _split(places: Sequence[Location]) -> list[Sequence[Location]]:
    size = -(-len(places) // _GROUPS)
    return [places[start : start + size] for start in range(0, len(places), size)]


def marks_reaching(
    log: Log, leaks: Collection[LeakKey], run_with: Callable[[list[str]], Execution]
) -> tuple[dict[LeakKey, tuple[Location, ...]], list[Reason]]:
    """The marks by leak, and why a run did not end, if one did not. `run_with` takes the keys of the marks to keep."""
    candidates = {leak: {mark.place for mark in log.read_marks[: log.leaks[leak]]} for leak in leaks}
    left = {leak: set(places) for leak, places in candidates.items() if len(places) > 1}
    were_read = {mark.place for mark in log.read_marks}
    in_order = list(dict.fromkeys(mark.place for mark in log.marks.values() if mark.place in were_read))
    waiting = deque(_split(in_order) if left else ())
    runs = 0
    failures: list[Reason] = []
    while waiting and runs < _MOST_RUNS:
        group = waiting.popleft()
        # A leak's last candidate needs no test.
        if not any(len(places) > 1 and places.intersection(group) for places in left.values()):
            continue
        runs += 1
        trial = run_with([mark.key for mark in log.read_marks if mark.place in group])
        if trial.status is None:
            failures = trial.reasons
            break
        for leak, places in left.items():
            if leak not in trial.log.leaks and places.difference(group):
                places.difference_update(group)
        if len(group) > 1:
            waiting += _split(group)
    marks = {leak: tuple(filter(left.get(leak, places).__contains__, in_order)) for leak, places in candidates.items()}
    return marks, failures
