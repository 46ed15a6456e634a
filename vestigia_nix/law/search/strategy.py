"""The ways of looking for a run. Each yields only runs whose jumps have been proved."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from math import inf

from vestigia_nix.law.encoding.summary import Event, loops_in
from vestigia_nix.law.logic.solver import Experience, GaveUp, Solver
from vestigia_nix.law.search.run import JUMP_EFFORT, Run, first_wrong_round
from vestigia_nix.law.search.simulate import Simulator
from vestigia_nix.law.search.unfold import Unfolding

Wanted = Callable[[Event], bool]
# Iterations of each loop, and whether a jump may come before each.
SHALLOW = ((1, False), (2, False), (3, False), (1, True), (2, True))
MIDDLE = ((5, False), (3, True), (10, False), (4, True))
DEEP = (*SHALLOW, *MIDDLE, (20, False), (6, True), (40, False), (100, False), (300, False))
_MOST_DOUBTED = 4


class Search:
    def __init__(self, events: list[Event]) -> None:
        self.events = events
        self.unfoldings: dict[tuple[int, bool], Unfolding] = {}
        self.experience = Experience()

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.events)

    def by_simulation(self, wanted: Wanted, fuel: int, *, patient: bool = False) -> Iterator[Run]:
        """Runs that reach a wanted event. An accelerated one is yielded only if it is far shorter than the last."""
        doubted, furthest = 0, inf
        for run in self.simulator.runs(fuel, patient=patient):
            promising = not run.jumps or (doubted < _MOST_DOUBTED and run.jumped_instructions < furthest / 16)
            if promising and any(map(wanted, [run.failure] if run.failure else run.reached)):
                proved = False
                with suppress(GaveUp):
                    solver = Solver(JUMP_EFFORT)
                    proved = all(first_wrong_round(jump, solver) is None for jump in run.jumps)
                doubted += not proved
                if proved:
                    furthest = run.jumped_instructions or furthest
                    yield run

    def by_unfolding(
        self,
        wanted: Wanted,
        plan: Iterable[tuple[int, bool]],
        effort: int,
        cleared: Callable[[int], None] | None = None,
    ) -> Iterator[Run]:
        """`cleared` is told each depth to which there is no such run."""
        too_hard: set[bool] = set()
        for depth, jumps in plan if loops_in(self.events) else [(1, False)]:
            if jumps in too_hard:
                continue
            try:
                if (depth, jumps) not in self.unfoldings:
                    self.unfoldings[depth, jumps] = Unfolding(self.events, depth, jumps=jumps)
                run = self.unfoldings[depth, jumps].find(wanted, Solver(effort, self.experience))
            except GaveUp:
                too_hard.add(jumps)
                continue
            if run:
                yield run
            elif cleared:
                cleared(depth)
