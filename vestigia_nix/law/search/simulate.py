"""Runs a summary on seeded random inputs. That finds shallow faults, reaches assertions, and samples loops' states."""

from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import Any, NamedTuple

from vestigia_nix.law.encoding.summary import (
    Check,
    Draw,
    Event,
    Loop,
    Reach,
    Use,
    Watch,
    is_innermost,
    loops_in,
    terms_of,
    walk,
)
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.evaluate import Evaluator, Valuation, evaluator
from vestigia_nix.law.logic.solver import GaveUp, Solver
from vestigia_nix.law.logic.term import Term, below, const, to_signed, variables
from vestigia_nix.law.search.run import (
    Input,
    Jump,
    Run,
    Sighting,
    first_doubt,
    goes_on,
    is_remainder,
    tests_on_variables,
)

_PERIODS = (1, 2, 3, 4, 6)
_STEPS_BEFORE_JUMP = 14
_MOST_STEPS = 160  # In one visit of a loop, unless the simulation is patient.
_MOST_ECHOES = 6
_MOST_SAMPLES = 800
_MOST_MOVES = 12
_CHANCE_TO_WATCH = 0.4
_PHASES = (1, 1, 2, 3, 5, 18)  # How many iterations in a row may get the same inputs.
State = tuple[Any, ...]


class _Stage(NamedTuple):
    """The events up to a loop or the end. `run` gives their conditions, then the loop's condition and state."""

    events: list[Event]
    draws: list[Term]
    run: Evaluator
    size: int
    loop: Loop | None


class _Step(NamedTuple):
    state: State  # Kept only where a jump may look, since each array in it is a copy.
    choice: Valuation
    drawn: int  # The length of the run before it.


class _Ends(Exception):
    pass


def _stages(events: list[Event], owner: Loop | None) -> list[_Stage]:
    stages = []
    plain: list[Event] = []
    for event in [*events, None]:
        if isinstance(event, Draw | Check | Reach):
            plain.append(event)
            continue
        roots = [earlier.when for earlier in plain]
        if event:
            roots += [event.when, *(carried.first for carried in event.carried)]
        elif owner:
            roots += [owner.again, *(carried.next for carried in owner.carried)]
        draws = [earlier.input for earlier in plain if isinstance(earlier, Draw)]
        stages.append(_Stage(list(plain), draws, evaluator(roots), len(below(roots)) + 10 * len(draws) + 40, event))
        plain = []
    return stages


def _gaps(loop: Loop) -> tuple[list[int], Evaluator]:
    """The differences between the sides of its equality tests, and their widths."""
    tests = [test for test in tests_on_variables(loop) if test.op == "eq"]
    widths = [min(s.args[1].value.bit_length() if is_remainder(s) else s.width for s in test.args) for test in tests]
    return widths, evaluator([build.subtract(*test.args) for test in tests])


def constants_in(events: list[Event]) -> list[int]:
    """The numbers that the law compares with, or divides by to compare, as signed integers."""
    tests = [term for term in below(terms_of(events)) if term.op in ("eq", "ult", "slt")]
    sides = [side for test in tests for side in test.args if side.op in ("const", "sum")]
    sides += [side.args[1] for test in tests for side in test.args if side.op in ("band", "urem")]
    return sorted({to_signed(build.linear_parts(side)[0], side.width) for side in sides})


def _distances(events: list[Event]) -> list[int]:
    """The numbers that the law's comparisons allow between two values, such as the size of a window."""
    orders = [term for term in below(terms_of(events)) if term.op in ("ult", "slt")]
    gaps = [build.subtract(*order.args) for order in orders]
    return sorted({abs(to_signed(build.linear_parts(gap)[0], gap.width)) for gap in gaps} - {0})


class Simulator:
    def __init__(self, events: list[Event]) -> None:
        self.events = events
        self.stages = {loop: _stages(loop.body, loop) for loop in loops_in(events)}
        self.tuples = {event: evaluator(event.values) for event in walk(events) if isinstance(event, Use)}
        self.used: dict[Watch, dict[State, Sighting]] = {}  # In this run.
        self.gaps = {loop: _gaps(loop) for loop in self.stages}
        self.main = _stages(events, None)
        self.random = Random(0)
        self.constants = constants_in(events) or [0]
        self.distances = _distances(events) or [0]
        self.sampled: dict[Loop, dict[State, list[Valuation]]] = {loop: {} for loop in self.stages}
        # Inputs for one iteration. A run in phases repeats one of them for a while, then another.
        self.moves: dict[Loop, list[Valuation]] = {loop: [] for loop in self.stages}
        self.in_phases = False
        self.lookout: Solver | None = None  # While it has effort left, a jump stops at what bisection missed.
        self.seeds: list[Valuation] = []  # Inputs that lead into a loop.
        self.fuel, self.most_steps = 10**9, _MOST_STEPS
        self.run = Run()
        self.fixed: Valuation = {}
        self.habits: dict[Term, tuple[float, int]] = {}  # How likely an input is to repeat, and its last value.
        self.drawn: dict[int, list[int]] = {}  # This run's inputs, by width.
        # In a short run that echoes, most inputs are earlier ones, or lie at one of the law's distances from those.
        self.echoes = False

    def runs(self, fuel: int, *, patient: bool = False) -> Iterator[Run]:
        """Runs until so many operations are spent. Their jumps are guesses that `first_doubt` has yet to check."""
        self.fuel, echoed = fuel, 0
        self.most_steps = fuel if patient else _MOST_STEPS
        while self.fuel > 0:
            self.echoes = not patient and echoed < (fuel - self.fuel) // 3
            seed = self.random.choice(self.seeds) if self.seeds and self.random.random() < 0.85 else {}
            keep = self.random.choice((1, 0.7, 0.4) if not self.echoes else (0.7, 0, 0))
            self.in_phases, before = not self.echoes and self.random.random() < 0.4, self.fuel
            self.fuel -= 200
            yield self.run_on({key: value for key, value in seed.items() if self.random.random() < keep})
            echoed += (before - self.fuel) * self.echoes

    def run_on(self, fixed: Valuation) -> Run:
        """One run, with these inputs and random others."""
        self.run, self.habits, self.drawn, self.fixed = Run(), {}, {}, fixed
        self.used = {}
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
                for wish in (build.and_(), at(loop.again), build.and_(*small), *edges[:8]):
                    if found := solver.solve(build.and_(loop.when, wish)):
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
                    for wish in (build.and_(goes_on(loop), step) for step in steps):
                        if found := solver.solve(build.and_(wish, calm)) or solver.solve(wish):
                            move = {draw: found.get(draw, 0) for draw in stages[0].draws}
                            if move not in self.moves[loop]:
                                self.moves[loop].append(move)

    def _fresh(self, draw: Term) -> int:
        random = self.random
        kind = random.random()
        if random.random() < (0.9 if self.echoes else 0.1) and (earlier := self.drawn.get(draw.width)):
            origin = earlier[0] if random.random() < 0.6 else random.choice(earlier)
            return origin + (random.choice(self.distances) + random.choice((0, 0, 1, -1)) if kind < 0.4 else 0)
        if kind < (0.4 if self.echoes else 0.05):
            return (1 << random.randrange(min(draw.width, 16))) - random.randrange(3)
        if kind < 0.3:
            return random.randrange(4)
        if kind < 0.5:
            return random.randrange(-3, 24)
        if kind < 0.8:
            return (random.choice(self.constants) >> (32 if kind < 0.55 else 0)) + random.choice((0, 0, -1, 1, -2, -5))
        return random.getrandbits(draw.width if kind < 0.9 else random.randint(1, draw.width))

    def _choose(self, draw: Term) -> int:
        if draw in self.fixed:
            self.drawn.setdefault(draw.width, [int(self.fixed[draw])])
            return int(self.fixed[draw])
        habit, last = self.habits.get(draw) or (self.random.choice((0, 0.5, 0.9, 1)), -1)
        habit = 0 if self.echoes and draw.width > 8 else habit
        if last < 0 or self.random.random() >= habit:
            last = self._fresh(draw) & draw.mask
            self.habits[draw] = habit, last
            self.drawn.setdefault(draw.width, []).append(last)
        return last

    def _region(self, stages: list[_Stage], values: Valuation) -> State:
        for stage in stages:
            self.fuel -= stage.size
            for draw in stage.draws:
                values[draw] = self._choose(draw)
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

    def _watch_one(self, stage: _Stage, results: State, values: Valuation) -> bool:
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
        now, value = Sighting(use, len(self.run.steps)), self.tuples[use](values)
        self.fuel -= 20 + 5 * len(value)
        if (earlier := self.used.setdefault(use.watch, {}).setdefault(value, now)) is not now:
            self.run.failure, self.run.repeated, self.run.sightings = check, value, (earlier, now)
            raise _Ends

    def _sample(self, loop: Loop, values: Valuation) -> None:
        """Common states must not crowd out rare ones, so they are kept apart by the magnitudes of their variables."""
        kinds = self.sampled[loop]
        kind = tuple(
            (values[c.head].bit_length() + 15) // 16
            for c in loop.carried[:12]
            if not c.head.array and c.head.width != 8
        )
        samples = kinds.setdefault(kind, []) if kind in kinds or len(kinds) < _MOST_SAMPLES // 4 else []
        if len(samples) < max(_MOST_SAMPLES // max(len(kinds), 2), 4):
            samples.append(values.copy())
        elif self.random.random() < 0.2:
            samples[self.random.randrange(len(samples))] = values.copy()

    def samples(self, loop: Loop) -> list[Valuation]:
        kinds = self.sampled[loop].values()
        share = max(_MOST_SAMPLES // (len(kinds) or 1), 4)
        return [sample for samples in kinds for sample in samples[:share]]

    def _loop(self, loop: Loop, state: State, values: Valuation) -> None:
        heads, stages = [carried.head for carried in loop.carried], self.stages[loop]
        history: list[_Step] = []  # Since the last jump.
        arrays, wait, phase = [at for at, head in enumerate(heads) if head.array], _STEPS_BEFORE_JUMP, 0
        moves = self.moves[loop] if self.in_phases else []
        if self.echoes and self.moves[loop]:  # Its narrow inputs tend to be what keeps the loop going.
            self.fixed |= {draw: n for draw, n in self.random.choice(self.moves[loop]).items() if draw.width == 1}
        for step in range(_MOST_ECHOES if self.echoes and loop in self.events else self.most_steps):
            if moves and not phase:
                self.fixed |= self.random.choice(moves)
                phase, history, wait = self.random.choice(_PHASES), [], 3
            if len(history) >= wait:
                self._sample(loop, values)
                state, history = self._jump(loop, state, history, values) if is_innermost(loop) else state, []
                wait = max(wait, min(step // 8, 2000)) if not moves else wait
            self.fuel -= sum(len(state[at][0]) for at in arrays) // 10  # A store copies its array.
            values.update(zip(heads, state, strict=True))
            if len(history) < 4:
                self._sample(loop, values)
            drawn = len(self.run.steps)
            again, *after = self._region(stages, values)
            if not again:
                self._sample(loop, values)
                return
            choice = {draw: values[draw] for draw in stages[0].draws}
            history.append(_Step(state if len(history) + _PERIODS[-1] >= wait else (), choice, drawn))
            phase, state = phase - 1 if phase and tuple(after) != state else 0, tuple(after)
            if self.fuel < 0:
                break
        raise _Ends

    def _jump(self, loop: Loop, state: State, history: list[_Step], values: Valuation) -> State:
        """Guesses how long the last few iterations can go on repeating, by bisection, and skips to near the end."""
        heads, stage = [carried.head for carried in loop.carried], self.stages[loop][0]
        checks = [at for at, event in enumerate(stage.events) if isinstance(event, Check)]
        trial = values.copy()

        def after(rounds: int) -> State:
            return tuple(
                x + rounds * d & head.mask if d else x for head, x, d in zip(heads, state, strides, strict=True)
            )

        def repeats(rounds: int) -> bool:
            current = after(rounds)
            for choice in choices:
                self.fuel -= stage.size
                trial.update(choice)
                trial.update(zip(heads, current, strict=True))
                results = stage.run(trial)
                if not results[len(stage.events)] or any(results[at] for at in checks):
                    return False
                current = results[len(stage.events) + 1 :]
            return current == after(rounds + 1)

        for period in (period for period in _PERIODS if period <= len(history)):
            earlier, choices = history[-period].state, [step.choice for step in history[-period:]]
            strides = [
                0 if head.array else to_signed(x - y & head.mask, head.width)
                for head, x, y in zip(heads, state, earlier, strict=True)
            ]
            most = min((_room(head, x, d) for head, x, d in zip(heads, state, strides, strict=True) if d), default=0)
            # Bisection would step over a test for one exact value.
            now, then = (self.gaps[loop][1](values | dict(zip(heads, after(rounds), strict=True))) for rounds in (0, 1))
            for width, old, new in zip(self.gaps[loop][0], now, then, strict=True):
                if slope := to_signed((new - old) % (1 << width), width):
                    distance = (-old if slope > 0 else old) % (1 << width)
                    most = min(most, distance // abs(slope)) if distance % slope == 0 else most
            good, bad = -1, 0
            while bad < most and repeats(bad):
                good, bad = bad, min(8 * bad + 1, most)
            if bad == most > 0 and repeats(most - 1):
                good = most - 1
            while bad - good > 1:
                middle = (good + bad) // 2
                good, bad = (middle, bad) if repeats(middle) else (good, middle)
            if good > 4:
                inputs = [step for step in self.run.steps[history[-period].drawn :] if isinstance(step, Input)]
                start = values | dict(zip(heads, state, strict=True))
                jump = Jump(loop, good, start, dict(zip(heads, strides, strict=True)), choices, inputs)
                with suppress(GaveUp):
                    while (
                        self.lookout
                        and self.lookout.left > 0
                        and (doubt := first_doubt(jump, self.lookout)) is not None
                    ):
                        jump.rounds = doubt
                if jump.rounds:
                    self.run.steps.append(jump)
                return after(jump.rounds)
        return state


def _room(head: Term, value: int, stride: int) -> int:
    """How many strides fit before the value wraps, in either reading of its sign."""
    half = 1 << (head.width - 1)
    return (half - 1 - value % half) // stride if stride > 0 else value % half // -stride
