"""Threads as coroutines, for the scheduler in runtime/threads.c (lazy sequentialisation).

A suspended thread is its variables and a program counter, which numbers the points at which it suspends.
The scheduler's loop is then a loop like any other, and its invariant speaks of every interleaving.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from vestigia_nix.law.encoding.loops import Exits
from vestigia_nix.law.encoding.races import Races, Sharing
from vestigia_nix.law.encoding.recorder import PathEnds
from vestigia_nix.law.encoding.state import Frame, Slot, State
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.encoding.values import Content, Value, number, uninitialised
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.front.function import Function
from vestigia_nix.law.front.ir import Instruction, Unsupported, call_of
from vestigia_nix.law.front.module import Module
from vestigia_nix.law.front.scheduling import STALLS
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, const

if TYPE_CHECKING:
    from vestigia_nix.law.encoding.executor import Executor

SUSPENDED = " "  # The label of the way out of a function by which its thread stops running.
_MOST_THREADS = 8
_FINISHED, _HALTED = 0, 255  # Program counters. A thread that was never created counts as finished.
_FIRST_LEVEL = 1_000_000  # Deeper than any call of main's thread.
Fact = tuple[Slot | int, int]  # One of the three terms of a slot's value, or that an object is alive.


@dataclass
class ThreadFacts(Sharing):
    varying: dict[Hashable, set[Fact]] = field(default_factory=dict)  # What is not constant at each point.


class _Point(NamedTuple):
    """Where a thread is suspended."""

    counter: int
    calls: list[tuple[Frame, Instruction, list[str]]]  # Innermost first, each with the registers that it still needs.
    constants: dict[Fact, Term]  # What is the same whenever it is suspended here, and so needs no invariant.
    blanks: dict[Slot, Value]  # For a state that has not yet been extended to cover this point.


def _counter(thread: int) -> Slot:
    return 0, f"thread{thread}.pc"


class Threads:
    def __init__(self, executor: "Executor", facts: ThreadFacts) -> None:
        self.executor, self.facts = executor, facts
        self.program, self.memory, self.recorder = executor.program, executor.memory, executor.recorder
        self.outermost = self.recorder.events
        self.frames: dict[tuple[Hashable, Function], Frame] = {}
        self.points: dict[int, dict[Hashable, _Point]] = {}  # By thread.
        self.starts: dict[int, Instruction] = {}
        self.recorder.state.slots |= {_counter(n): number(const(_FINISHED, 8)) for n in range(1, _MOST_THREADS + 1)}
        has_fences = any("\n  fence " in module.text for module in self.program.modules)
        self.races = races = Races(self.memory, facts, has_fences=has_fences)
        executor.handlers["fence"] = races.fence
        tries = self.program.tries_locks
        functions: dict[str, tuple[int, Callable[..., Any]]] = {
            "self": (0, lambda: number(const(self.recorder.frame.thread, 32))),
            "spawn": (3, self.spawn),
            "resume": (1, self.resume),
            "suspend": (0, self.suspend),
            "stop": (1, lambda finished: self.stop(_FINISHED if finished.bits.value else _HALTED)),
            "finished": (1, self.has_finished),
            "joined": (1, self.joined),
            "stalls": (0, lambda: number(build.resize(self.recorder.draw(1, Name(STALLS), native=False), 32))),
            "tries_locks": (0, lambda: number(const(tries, 32))),
            "acquire": (1, lambda lock: races.synchronise(lock, acquires=True)),
            "release": (1, lambda lock: races.synchronise(lock, acquires=False)),
            "undefined": (1, lambda text: self.recorder.check(FALSE, Fault.UNDEFINED, self.text(text), visible=FALSE)),
            "unsupported": (1, lambda text: self.recorder.fail(Fault.UNSUPPORTED, self.text(text))),
        }
        executor.library.functions |= {f"__vestigia_{name}": function for name, function in functions.items()}

    def text(self, string: Value) -> str:
        length = self.executor.library.buffers.string_length(string).bits
        letters = self.executor.library.formatting.letters(string, build.resize(length, 64))
        return "".join(chr(letter.value) for letter in letters)

    def identity(self, thread: Value) -> int:
        bits = self.recorder.integer(self.recorder.state.narrowed(thread))
        if bits.op != "const" or not 0 < bits.value <= _MOST_THREADS:
            raise Unsupported("a thread that only some runs create or join")
        return int(bits.value)

    def frame(self, module: Module, function: Function, caller: Frame, call: Instruction, thread: int) -> Frame:
        """A thread's frames last from one turn to the next, so each call has one for good."""
        path, kept = (*caller.path, call) if caller.thread else (call,), caller.kept
        if (path, function) not in self.frames:
            level = _FIRST_LEVEL + len(kept)
            above = caller if caller.thread else None
            kept[level] = Frame(module, function, above, path, level=level, thread=thread, kept=kept)
            self.frames[path, function] = kept[level]
        return self.frames[path, function]

    def spawn(self, thread: Value, start: Value, argument: Value) -> None:
        main, identity = self.recorder.frame, self.identity(thread)
        if self.recorder.events is not self.outermost:
            raise Unsupported("a thread that a loop of unknown length creates")
        self.points.setdefault(identity, {})
        self.races.learn(identity, 0)
        call = self.starts.setdefault(identity, call_of("__vestigia_thread"))
        frame = self.frame(main.module, main.module.function("__vestigia_thread"), main, call, identity)
        frame.registers |= zip(frame.function.parameters, (start, argument), strict=True)
        self.executor.resume(main, self._ended(frame, self.executor.body(frame)))

    def _ended(self, frame: Frame, exits: Exits) -> list[State]:
        """The states in which a turn ends, given the exits of the thread's outermost frame."""
        for label, state in exits:
            if label != SUSPENDED:
                state.slots[_counter(frame.thread)] = number(const(_FINISHED, 8))
        return [state for _, state in exits]

    def has_finished(self, thread: Value) -> Value:
        counter = self.recorder.state.slots[_counter(self.identity(thread))]
        return number(build.resize(build.is_(counter.bits, _FINISHED), 32))

    def joined(self, thread: Value) -> None:
        self.recorder.state.slots[_counter(self.identity(thread))] = number(const(_FINISHED, 8))
        self.races.learn(self.recorder.frame.thread, self.identity(thread))

    def stop(self, counter: int) -> None:
        if thread := self.recorder.frame.thread:
            self.recorder.state.slots[_counter(thread)] = number(const(counter, 8))
            self.executor.suspended.append(self.recorder.state)
        raise PathEnds

    def suspend(self) -> None:
        state, innermost = self.recorder.state, self.recorder.frame
        calls, call = [], innermost.at
        frame: Frame | None = innermost
        while frame and call:
            frame.suspends = True
            registers = [name for name in frame.function.needed_after(call) if name in frame.registers]
            for name in registers:
                if not isinstance(frame.registers[name], Value):
                    raise Unsupported("a struct in a register while another thread runs")
                state.slots[frame.slot(f"register {name}")] = frame.registers[name]
            calls.append((frame, call, registers))
            call = frame.path[-1]
            frame = frame.caller
        constants: dict[Fact, Term] = {}
        for each, _, _ in calls:
            for slot in each.slots & state.slots.keys():
                parts = enumerate(state.narrowed(state.slots[slot]))
                constants |= {(slot, part): term for part, term in parts if term.op == "const"}
            constants |= {(n, 0): TRUE for n in each.objects if n in state.memory and state.memory[n].live is TRUE}
        self.stop(self._point(innermost.thread, calls, constants).counter)

    def _point(self, thread: int, calls: list[tuple[Frame, Instruction, list[str]]], now: dict[Fact, Term]) -> _Point:
        key = thread, *((frame.function, call) for frame, call, _ in calls)
        points, varying = self.points[thread], self.facts.varying.setdefault(key, set())
        if key not in points:
            if len(points) + 1 == _HALTED:
                raise Unsupported(f"a thread that synchronises in {_HALTED} places or more")
            points[key] = _Point(len(points) + 1, calls, {fact: now[fact] for fact in now.keys() - varying}, {})
        for fact in [fact for fact, term in points[key].constants.items() if now.get(fact) is not term]:
            varying.add(fact)
            del points[key].constants[fact]
            self.facts.is_stale = True
        slots = self.recorder.state.slots
        own = (slot for frame, _, _ in calls for slot in sorted(frame.slots & slots.keys()))
        points[key].blanks.update({slot: uninitialised(slots[slot].bits.width) for slot in own})
        return points[key]

    def resume(self, chosen: Value) -> None:
        main, before, states, taken = self.recorder.frame, self.recorder.state, [], []
        for thread, points in self.points.items():
            counter, done = before.slots[_counter(thread)].bits, 0
            while done < len(points):  # A turn may come to a new point.
                point, done = list(points.values())[done], done + 1
                taken.append(build.and_(build.is_(chosen.bits, thread), build.is_(counter, point.counter)))
                if taken[-1] is not FALSE and (state := before.copy()).assume(taken[-1]):
                    states += self._turn(point, state)
        if before.assume(build.not_(build.or_(*taken))):
            states.append(before)
        self.executor.resume(main, states)

    def _turn(self, point: _Point, state: State) -> list[State]:
        state.slots = point.blanks | state.slots
        for (home, part), term in sorted(point.constants.items(), key=lambda fact: (str(fact[0][0]), fact[0][1])):
            if not isinstance(home, int):
                state.slots[home] = state.slots[home]._replace(**{Value._fields[part]: term})
            elif content := state.memory.get(home) or self.memory.untouched.get(home):
                state.memory[home] = Content(content.object, content.cells, content.words, TRUE)
        ended: list[State] = []
        result = None
        for frame, call, registers in point.calls:
            frame.registers |= {name: state.slots[frame.slot(f"register {name}")] for name in registers}
            exits = self.executor.after_call(frame, call, state, result)
            if not frame.caller:
                return ended + self._ended(frame, exits)
            ended += [each for label, each in exits if label == SUSPENDED]
            if not (returned := [each for label, each in exits if label != SUSPENDED]):
                break
            self.executor.resume(frame.caller, returned)
            result, state = self.executor.finish(frame), self.recorder.state
        return ended
