"""Runs a summary on seeded random inputs. That finds shallow faults, reaches assertions, and samples loops' states."""

from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import NamedTuple

from vestigia_nix.law.encoding.summary import (
    Check,
    Draw,
    Event,
    Loop,
    Use,
    Watch,
    is_innermost,
    loops_in,
    terms_of,
    walk,
)
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.evaluate import Valuation, evaluator
from vestigia_nix.law.logic.solver import GaveUp, Solver
from vestigia_nix.law.logic.term import below, const, variables
from vestigia_nix.law.search.acceleration import Rounds, gaps_of
from vestigia_nix.law.search.inputs import RandomInputs
from vestigia_nix.law.search.run import (
    Input,
    Jump,
    Run,
    UseOfValue,
    first_wrong_round,
    goes_on,
)
from vestigia_nix.law.search.samples import Samples
from vestigia_nix.law.search.stages import Stage, State, stages_of

_PERIODS = (1, 2, 3, 4, 6)
_STEPS_BEFORE_JUMP = 14
_MOST_STEPS = 160  # In one visit of a loop, unless the simulation is patient.
_MOST_RELATED_STEPS = 6  # In a run whose inputs are related.
_FEWEST_ROUNDS = 4  # A shorter jump is not worth its proof.
_MOST_MOVES = 12
_CHANCE_TO_WATCH = 0.4
_PHASES = (1, 1, 2, 3, 5, 18)  # How many iterations in a row may get the same inputs.


class _Step(NamedTuple):
    state: State  # Kept only where a jump may look, since each array in it is a copy.
    choice: Valuation
    drawn: int  # The length of the run before it.


class _Ends(Exception):
    pass


class Simulator:
    def __init__(self, events: list[Event]) -> None:
        self.events = events
        self.stages = {loop: stages_of(loop.body, loop) for loop in loops_in(events)}
        self.tuples = {event: evaluator(event.values) for event in walk(events) if isinstance(event, Use)}
        self.used: dict[Watch, dict[State, UseOfValue]] = {}  # In this run.
        self.gaps = {loop: gaps_of(loop) for loop in self.stages}
        self.main = stages_of(events, None)
        self.random = Random(0)
        self.inputs = RandomInputs(events, self.random)
        self.samples = Samples(self.random)
        # Inputs for one iteration. A run in phases repeats one of them for a while, then another.
        self.moves: dict[Loop, list[Valuation]] = {loop: [] for loop in self.stages}
        self.in_phases = False
        self.jump_checker: Solver | None = None  # While it has effort left, a jump stops at what bisection missed.
        self.seeds: list[Valuation] = []  # Inputs that lead into a loop.
        self.fuel, self.most_steps = 10**9, _MOST_STEPS
        self.run = Run()

    def runs(self, fuel: int, *, patient: bool = False) -> Iterator[Run]:
        """Runs until so many operations are spent. Their jumps are guesses, for `first_wrong_round` to check."""
        self.fuel, spent_on_related = fuel, 0
        self.most_steps = fuel if patient else _MOST_STEPS
        while self.fuel > 0:
            self.inputs.are_related = not patient and spent_on_related < (fuel - self.fuel) // 3
            seed = self.random.choice(self.seeds) if self.seeds and self.random.random() < 0.85 else {}
            keep = self.random.choice((1, 0.7, 0.4) if not self.inputs.are_related else (0.7, 0, 0))
            self.in_phases, before = not self.inputs.are_related and self.random.random() < 0.4, self.fuel
            self.fuel -= 200
            yield self.run_on({key: value for key, value in seed.items() if self.random.random() < keep})
            spent_on_related += before - self.fuel if self.inputs.are_related else 0

    def run_on(self, fixed: Valuation) -> Run:
        """One run, with these inputs and random others."""
        self.run, self.used = Run(), {}
        self.inputs.start_run(fixed)
        with suppress(_Ends):
            self._region(self.main, self.run.values)
        return self.run

    def prepare(self, effort: int) -> None:
        """Finds inputs that chance is unlikely to."""
        self._find_seeds(Solver(effort))
        self._find_moves(Solver(effort))

    def _find_seeds(self, solver: Solver) -> None:
        """Asks for inputs that enter each outermost loop, also at the edge of each of its tests."""
        outer = {draw for stage in self.main for draw in stage.draws}
        with suppress(GaveUp):
            for loop in (event for event in self.events if isinstance(event, Loop)):
                at = build.Substitution({carried.head: carried.first for carried in loop.carried})
                tests = [
                    at(term) for term in below([*terms_of(loop.body), loop.again]) if term.op in ("ult", "slt", "eq")
                ]
                edges = [build.equal(*test.args) for test in dict.fromkeys(tests) if test.op in ("ult", "slt", "eq")]
                edges = [edge for edge in edges if outer.intersection(variables([edge]))]
                small = [
                    build.less(build.plus(draw, -2), const(20, draw.width))
                    for draw in variables([loop.when])
                    if draw in outer and draw.width > 8
                ]
                for preference in (build.and_(), at(loop.again), build.and_(*small), *edges[:8]):
                    if found := solver.solve(build.and_(loop.when, preference)):
                        self.seeds.append({key: value for key, value in found.items() if key in outer})

    def _find_moves(self, solver: Solver) -> None:
        """Asks, for each of a loop's variables, for inputs that raise it and that lower it."""
        with suppress(GaveUp):
            for loop, stages in self.stages.items():
                changes = {c.head: build.not_(build.equal(c.next, c.head)) for c in loop.carried if not c.head.array}
                after = {carried.head: carried.next for carried in loop.carried}
                for head in list(changes)[:_MOST_MOVES] if stages[0].draws else ():
                    calm = build.and_(
                        *(build.not_(other) for flag, other in changes.items() if flag.width == 1 and flag is not head)
                    )
                    steps = (
                        [changes[head]]
                        if head.width == 1
                        else [build.less(head, after[head]), build.less(after[head], head)]
                    )
                    for preference in (build.and_(goes_on(loop), step) for step in steps):
                        if found := solver.solve(build.and_(preference, calm)) or solver.solve(preference):
                            move = {draw: found.get(draw, 0) for draw in stages[0].draws}
                            if move not in self.moves[loop]:
                                self.moves[loop].append(move)

    def _region(self, stages: list[Stage], values: Valuation) -> State:
        for stage in stages:
            self.fuel -= stage.size
            for draw in stage.draws:
                values[draw] = self.inputs.choose(draw)
            results = stage.run(values)
            if self.tuples and self._watch_one(stage, results, values):
                results = stage.run(values)
            for position, (event, happens) in enumerate(zip(stage.events, results, strict=False)):
                if not happens:
                    continue
                if isinstance(event, Draw):
                    self.run.steps.append(Input(event, values[event.input]))
                elif isinstance(event, Check):
                    self.run.failure = event
                    raise _Ends
                elif not isinstance(event, Loop):
                    self.run.reached[event] = None
                if isinstance(event, Use):
                    self._use(event, stage.events[position + 1], values)
            rest = results[len(stage.events) :]
            if stage.loop and rest[0]:
                self._loop(stage.loop, rest[1:], values)
        return rest

    def _watch_one(self, stage: Stage, results: State, values: Valuation) -> bool:
        """A random tuple is seldom met, so one that has not been may be swapped for one that is about to be used."""
        for event, happens in zip(stage.events, results, strict=False):
            if happens and isinstance(event, Use) and self.random.random() < _CHANCE_TO_WATCH:
                used, watched = self.used.get(event.watch, {}), event.watch.watched
                if tuple(values[unknown] for unknown in watched) not in used:
                    values.update(zip(watched, self.tuples[event](values), strict=True))
                    return True
        return False

    def _use(self, use: Use, check: Event, values: Valuation) -> None:
        """Fails on any tuple that comes again, watched or not."""
        assert isinstance(check, Check)
        now, value = UseOfValue(use, len(self.run.steps)), self.tuples[use](values)
        self.fuel -= 20 + 5 * len(value)
        if (earlier := self.used.setdefault(use.watch, {}).setdefault(value, now)) is not now:
            self.run.failure, self.run.repeated, self.run.uses = check, value, (earlier, now)
            raise _Ends

    def _loop(self, loop: Loop, state: State, values: Valuation) -> None:
        heads, stages = [carried.head for carried in loop.carried], self.stages[loop]
        history: list[_Step] = []  # Since the last jump.
        arrays, wait, phase = [at for at, head in enumerate(heads) if head.array], _STEPS_BEFORE_JUMP, 0
        moves = self.moves[loop] if self.in_phases else []
        if self.inputs.are_related and self.moves[loop]:  # Its flags tend to keep the loop going.
            self.inputs.fixed |= {
                draw: n for draw, n in self.random.choice(self.moves[loop]).items() if draw.width == 1
            }
        for step in range(_MOST_RELATED_STEPS if self.inputs.are_related and loop in self.events else self.most_steps):
            if moves and not phase:
                self.inputs.fixed |= self.random.choice(moves)
                phase, history, wait = self.random.choice(_PHASES), [], 3
            if len(history) >= wait:
                self.samples.add(loop, values)
                state, history = self._jump(loop, state, history, values) if is_innermost(loop) else state, []
                wait = max(wait, min(step // 8, 2000)) if not moves else wait
            self.fuel -= sum(len(state[at][0]) for at in arrays) // 10  # A store copies its array.
            values.update(zip(heads, state, strict=True))
            if len(history) < 4:
                self.samples.add(loop, values)
            drawn = len(self.run.steps)
            again, *after = self._region(stages, values)
            if not again:
                self.samples.add(loop, values)
                return
            choice = {draw: values[draw] for draw in stages[0].draws}
            history.append(_Step(state if len(history) + _PERIODS[-1] >= wait else (), choice, drawn))
            phase, state = phase - 1 if phase and tuple(after) != state else 0, tuple(after)
            if self.fuel < 0:
                break
        raise _Ends

    def _jump(self, loop: Loop, state: State, history: list[_Step], values: Valuation) -> State:
        """Guesses how long the last few iterations can go on repeating, and skips to near the end of that."""
        heads = [carried.head for carried in loop.carried]
        for period in (period for period in _PERIODS if period <= len(history)):
            earlier, choices = history[-period], [step.choice for step in history[-period:]]
            rounds = Rounds(loop, self.stages[loop][0], values, earlier.state, state, choices)
            count = rounds.count(self.gaps[loop])
            self.fuel -= rounds.cost
            if count > _FEWEST_ROUNDS:
                inputs = [step for step in self.run.steps[earlier.drawn :] if isinstance(step, Input)]
                start, strides = (dict(zip(heads, each, strict=True)) for each in (state, rounds.strides))
                jump = Jump(loop, count, values | start, strides, choices, inputs)
                self._shorten(jump)
                if jump.rounds:
                    self.run.steps.append(jump)
                return rounds.state_after(jump.rounds)
        return state

    def _shorten(self, jump: Jump) -> None:
        """Ends it before the first round that bisection was wrong about."""
        solver = self.jump_checker
        with suppress(GaveUp):
            while solver and solver.left > 0 and (wrong := first_wrong_round(jump, solver)) is not None:
                jump.rounds = wrong
