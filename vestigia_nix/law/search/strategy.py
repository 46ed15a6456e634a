"""The order in which runs are looked for. Each search yields only runs whose jumps have been proved."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from vestigia_nix.law.encoding.summary import Event, loops_in
from vestigia_nix.law.logic.solver import GaveUp, Solver
from vestigia_nix.law.search.run import Run, first_doubt
from vestigia_nix.law.search.simulate import Simulator
from vestigia_nix.law.search.unfold import Unfolding

# Iterations of each loop, and whether a jump may come before each.
Plan = Iterable[tuple[int, bool]]
SHALLOW = ((1, False), (2, False), (3, False), (1, True), (2, True))
DEEP = ((5, False), (3, True), (10, False), (4, True), (20, False), (6, True), (40, False), (100, False), (300, False))
_JUMP_EFFORT = 20
_MOST_DOUBTED = 4


def by_simulation(simulator: Simulator, wanted: Callable[[Event], bool], fuel: int) -> Iterator[Run]:
    doubted = 0
    for run in simulator.runs(fuel):
        if doubted < _MOST_DOUBTED and any(map(wanted, [run.failure] if run.failure else run.reached)):
            doubted += 1
            with suppress(GaveUp):
                solver = Solver(_JUMP_EFFORT)
                if all(first_doubt(jump, solver) is None for jump in run.jumps):
                    doubted -= 1
                    yield run


def by_unfolding(
    events: list[Event],
    wanted: Callable[[Event], bool],
    plan: Plan,
    effort: int,
    cleared: Callable[[int], None] | None = None,
) -> Iterator[Run]:
    """`cleared` is told each depth to which there is no such run."""
    too_hard: set[bool] = set()
    for depth, jumps in plan if loops_in(events) else [(1, False)]:
        if jumps in too_hard:
            continue
        try:
            run = Unfolding(events, depth, jumps=jumps).find(wanted, Solver(effort))
        except GaveUp:
            too_hard.add(jumps)
            continue
        if run:
            yield run
        elif cleared:
            cleared(depth)
