"""Unrolls a loop whose end is in sight, and summarises any other as one iteration from an unknown state."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from vestigia_nix.law.encoding.hangs import refuse_hang
from vestigia_nix.law.encoding.havoc import Changes, Havoc
from vestigia_nix.law.encoding.instructions import Instructions
from vestigia_nix.law.encoding.recorder import named_values, site_of
from vestigia_nix.law.encoding.state import Frame, State, merge
from vestigia_nix.law.encoding.summary import Loop
from vestigia_nix.law.encoding.values import Span, Value, number, object_of
from vestigia_nix.law.front.flow import NaturalLoop
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, Term, const, to_signed

Exits = list[tuple[str, State]]  # Each with the block that it goes to.
Tests = list[list[Value]]


class Unrolling(NamedTuple):
    """How far to unroll one loop."""

    iterations: int
    nested_iterations: int  # With those of the loops inside it.
    instructions: int
    bounded: int = 0  # If not zero, loops of unknown length are cut off after so many iterations. Unsound for a proof.

    def allows(self, iterations: int, nested_iterations: int, instructions: int) -> bool:
        return (
            iterations <= self.iterations
            and nested_iterations <= self.nested_iterations
            and instructions <= self.instructions
        )


SHORT, LONG = Unrolling(64, 1200, 300_000), Unrolling(20_000, 60_000, 1_500_000)
_MOST_CLAMPED = 16  # A loop to `min(n, more than this)` tends to clear a ring, and is better not unrolled.


@dataclass
class Learnt:
    """What carries over when execution starts again."""

    spans: dict[Hashable, Span] = field(default_factory=dict)
    long: set[Hashable] = field(default_factory=set)  # The loops that are not worth unrolling.
    unrolls_further: bool = False


class Loops:
    def __init__(
        self,
        instructions: Instructions,
        region: Callable[[Frame, str, State, NaturalLoop], Exits],
        limits: Unrolling,
        learnt: Learnt,
    ) -> None:
        self.instructions = instructions
        self.memory, self.recorder = instructions.memory, instructions.recorder
        self.region = region
        self.limits = limits
        self.learnt = learnt
        self.iterations = 0
        self.changes: dict[Hashable, Changes] = {}
        self.enclosing: list[Havoc] = []  # Of the summarised loops around the point of execution.
        self.tests: Tests = []  # The constants that this iteration's exit tests have compared.

    def run(self, frame: Frame, loop: NaturalLoop, state: State) -> Exits:
        key, outer = (frame.path, loop), self.tests
        exits = None if key in self.learnt.long else self._unrolled(frame, loop, state.copy())
        if exits is None:
            self.learnt.long.add(key)
            exits = self._summarised(frame, loop, state)
        self.tests = outer
        return exits

    def is_summarised(self, frame: Frame, header: str) -> bool:
        return (frame.path, frame.function.loops.get(header)) in self.learnt.long

    def note_exit_test(self, frame: Frame, label: str, ways: dict[str, Term]) -> None:
        """Notes what an exit test compares, to guess the length. An unknown bound counts as its extreme value."""
        decided = all(when.op == "const" for when in ways.values())
        for test in (i for i in frame.function.blocks[label] if i.op == "icmp" and i.type.bits > 1):
            sides, predicate = self.instructions.values(test), test.flags[-1]
            lesser, greater = sides if predicate[1:] in ("lt", "le") else sides[::-1]
            rises = lesser.bits.op == "const"
            counter, bound = (lesser, greater) if rises else (greater, lesser)
            if counter.bits.op == "const" != bound.bits.op and predicate not in ("eq", "ne"):
                end = self.recorder.state.range_of(bound.bits, signed=predicate[0] == "s")[rises]
                clamped = bound.bits.op == "ite" and not bound.bits.choices
                if abs(end) <= (_MOST_CLAMPED if clamped else LONG.iterations):
                    self.tests.append([counter, number(const(end, bound.bits.width))])
            elif decided:
                self.tests.append(sides)

    def _iteration(self, frame: Frame, loop: NaturalLoop, state: State) -> tuple[State | None, Exits]:
        self.tests = []
        self.iterations += 1
        edges = self.region(frame, loop.header, state, loop)
        back = [state for label, state in edges if label == loop.header]
        return merge(back, self.memory.untouched) if back else None, [edge for edge in edges if edge[0] != loop.header]

    def _unrolled(self, frame: Frame, loop: NaturalLoop, start: State) -> Exits | None:
        recorder, limits = self.recorder, self.limits
        iterations, executed = self.iterations, recorder.executed
        events, checked, exits = len(recorder.events), recorder.checked.copy(), []
        state: State | None = start
        previous: Tests = []
        done = idle = 0
        while state:
            state, left = self._iteration(frame, loop, state)
            exits += left
            done += 1
            if self.tests in ([], previous):  # No exit test has come closer to ending the loop.
                idle += 1
            total, previous = done + _iterations_left(previous, self.tests), self.tests
            costs = (
                total,
                (self.iterations - iterations) * total // done,
                (recorder.executed - executed) * total // done,
            )
            if limits.bounded:
                if idle >= limits.bounded or not limits.allows(*costs):
                    break
            elif state and (idle or not limits.allows(*costs)):
                self.learnt.unrolls_further |= not idle and LONG.allows(*costs)
                del recorder.events[events:]
                recorder.checked = checked
                return None
        return exits

    def _summarised(self, frame: Frame, loop: NaturalLoop, entry: State) -> Exits:
        recorder = self.recorder
        events, checked = recorder.events, recorder.checked
        for name, term in named_values(frame, dict(entry.slots)):
            recorder.names.setdefault(term, name)
        # Start from the variables that changed at the last visit. Finding them anew is exponential in the nesting.
        known = self.changes.get((frame.path, loop), {})
        changes: Changes = {cell: {0: None} for cell in known if cell.part == "slot" and known[cell] == {0: None}}
        havoc = Havoc(self.memory, frame, _narrowed(entry), changes)
        self.enclosing.append(havoc)
        while True:
            recorder.events, recorder.checked, executed = [], set(), recorder.executed
            back, exits = self._iteration(frame, loop, havoc.start())
            if back and havoc.cover(back):
                continue
            if not back or havoc.counters or not havoc.join_counters(back, recorder.events):
                break
        self.enclosing.pop()
        outer = {c.head: c.next for around in self.enclosing[-1:] for c in around.carried(havoc.head)}
        self.changes[frame.path, loop] = havoc.changes
        frame.at = next((i for i in frame.function.blocks[loop.header] if i.location), frame.at)
        carried, again = havoc.carried(back or havoc.head), back.when if back else FALSE
        if back and not self._may_hang(frame):
            refuse_hang(recorder, carried, back)
        cost = recorder.executed - executed
        events.append(Loop(entry.when, carried, recorder.events, again, site_of(frame), cost, outer))
        recorder.events, recorder.checked = events, checked
        for _, state in exits:
            state.facts, state.when = entry.facts | state.facts, build.and_(entry.when, state.when)
            state.context = entry.context
        return exits

    def _may_hang(self, frame: Frame) -> bool:
        """SV-COMP's tasks may loop for ever, and so may a `main` that leaves the work to its threads."""
        program = self.instructions.program
        return program.sv_comp or frame.module.is_runtime or (program.has_threads and frame.function.name == "main")


def _narrowed(state: State) -> State:
    """Without the choices that its path has settled, such as whether an allocation failed."""
    narrow = state.copy()
    narrow.slots = {slot: state.narrowed(value) for slot, value in state.slots.items()}
    for home, content in state.memory.items() if state.facts else ():
        cells = {offset: state.narrowed(value) for offset, value in content.cells.items()}
        words = content.words and state.narrowed(content.words)
        if (cells, words) != (content.cells, content.words):
            narrow.memory[home] = replace(content, cells=cells, words=words)
    return narrow


def _iterations_left(before: Tests, now: Tests) -> int:
    """A guess, from how fast the sides of the exit tests approach each other."""
    guesses = []
    for tests in zip(before, now, strict=False):
        gaps = [build.subtract(left.bits, right.bits) for left, right in tests]
        # The offsets of pointers into different objects say nothing of when a walk along a list ends.
        comparable = all(object_of(left.provenance) is object_of(right.provenance) for left, right in tests)
        if comparable and all(gap.op == "const" for gap in gaps):
            slope = to_signed(build.subtract(gaps[1], gaps[0]).value, gaps[1].width)
            guesses += [build.times(gaps[1], -1 if slope > 0 else 1).value // abs(slope)] if slope else []
    return min(guesses, default=0)
