"""Trades a failing run for the shortest one that fails in the same place."""

from collections import Counter
from collections.abc import Iterable, Iterator

from vestigia_nix.law.encoding.summary import Check, Event
from vestigia_nix.law.search.run import Input, Run
from vestigia_nix.law.search.strategy import Search

_EFFORT = 10


def _depth(run: Run) -> int:
    """No less than its iterations of any loop that draws an input."""
    return max(Counter(step.draw for step in run.steps if isinstance(step, Input)).values(), default=0)


def shortened(runs: Iterable[Run], search: Search, size: int) -> Iterator[Run]:
    return (_shortest(run, search, size) for run in runs)


def _shortest(run: Run, search: Search, size: int) -> Run:
    """Doubles the bound on each loop, then bisects. It settles for the best so far when the solver gives up."""
    failure, cleared, enough = run.failure, [0], _depth(run)
    assert failure

    def wanted(event: Event) -> bool:
        return isinstance(event, Check) and (event.fault, event.stack[0]) == (failure.fault, failure.stack[0])

    while not run.jumps and cleared[-1] + 1 < enough:
        depth = min(max(2 * cleared[-1], 1), (cleared[-1] + enough) // 2)
        if shorter := next(search.by_unfolding(wanted, [(depth, False)], _EFFORT * size, cleared.append), None):
            run, enough = min(shorter, run, key=lambda each: len(each.steps)), depth
        elif cleared[-1] != depth:
            break
    return run
