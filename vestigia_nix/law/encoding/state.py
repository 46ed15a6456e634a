"""The state of all the runs that are at one point of the program, and how such states split and merge."""

from dataclasses import dataclass, field
from typing import Any

from vestigia_nix.law.encoding.values import Content, Value, choose, choose_content, uninitialised
from vestigia_nix.law.front.function import Function
from vestigia_nix.law.front.ir import Instruction
from vestigia_nix.law.front.module import Module
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, signed_range

Slot = tuple[int, str]  # A frame's level, and a variable or register in it.


@dataclass(eq=False)
class Frame:
    module: Module
    function: Function
    caller: "Frame | None"
    path: tuple[Instruction, ...]  # The calls that lead to it.
    at: Instruction | None = None
    registers: dict[str, Any] = field(default_factory=dict)  # Each a Value, or a list for an aggregate.
    objects: list[int] = field(default_factory=list)
    slots: set[Slot] = field(default_factory=set)
    extra_arguments: list[Any] = field(default_factory=list)  # Those of a variadic function's `...`.
    level: int = 0  # Tells its slots from other frames': in main's thread, its depth.
    thread: int = 0
    suspends: bool = False  # Its thread has been suspended inside it.
    kept: dict[int, "Frame"] = field(default_factory=dict)  # All the frames of other threads than main's, by level.

    def slot(self, name: str) -> Slot:
        slot = self.level, name
        self.slots.add(slot)
        return slot


@dataclass(eq=False, slots=True)
class State:
    facts: dict[Term, None]  # The path so far, in order, since the innermost summarised loop began an iteration.
    when: Term  # Their conjunction.
    slots: dict[Slot, Value]  # One that is missing is uninitialised.
    memory: dict[int, Content]  # One that is missing has ended, unless it is a global that was never written.

    # What the whole path, in enclosing loops too, says of a term's least and greatest value. States share it.
    ranges: dict[tuple[Term, bool], tuple[int, int]] = field(default_factory=dict)
    context: frozenset[Term] = frozenset()  # The facts with which the enclosing summarised loops were entered.

    def copy(self) -> "State":
        return State(self.facts.copy(), self.when, self.slots.copy(), self.memory.copy(), self.ranges, self.context)

    def range_of(self, term: Term, *, signed: bool) -> tuple[int, int]:
        return self.ranges.get((term, signed)) or (signed_range(term) if signed else (term.low, term.high))

    def greatest(self, term: Term) -> int:
        """A bound on a length, which may have been tested before it was widened or offset."""
        most = self.range_of(term, signed=False)[1]
        least, most_signed = self.range_of(term, signed=True)
        most = min(most, most_signed) if least >= 0 else most
        if term.op == "zext" or (term.op == "sext" and self.range_of(term.args[0], signed=True)[0] >= 0):
            wider = (
                high
                for (other, _), (low, high) in self.ranges.items()
                if other.op == "zext" and other.args == term.args and low >= 0
            )
            most = min(most, self.greatest(term.args[0]), *wider)
        elif term.op == "sum" and all(n >> (term.width - 1) == 0 for n in term.value[1]):
            parts = zip(term.args, term.value[1], strict=True)
            most = min(most, term.value[0] + sum(self.greatest(part) * factor for part, factor in parts))
        return most

    def _learn(self, fact: Term) -> None:
        test, holds = (fact.args[0], False) if fact.op == "not" else (fact, True)
        if test.op in ("ult", "slt") and any(side.op == "const" for side in test.args):
            signed, (small, large) = test.op == "slt", test.args if holds else test.args[::-1]
            (least, most), (low, high) = (self.range_of(side, signed=signed) for side in (small, large))
            if large.op == "const":
                self.ranges = self.ranges | {(small, signed): (least, min(most, high - holds))}
            else:
                self.ranges = self.ranges | {(large, signed): (max(low, least + holds), high)}

    def assume(self, condition: Term) -> bool:
        """Narrows it, and says whether some run may be left."""
        for fact in build.conjuncts(condition):
            if fact is FALSE or build.not_(fact) in self.facts:
                self.facts[FALSE], self.when = None, FALSE
                return False
            self.facts[fact] = None
            self._learn(fact)
        self.when = build.and_(self.when, condition)
        return self.when is not FALSE

    def decide(self, condition: Term) -> Term:
        """The condition, or its value if the path plainly settles it."""
        if condition.op == "const":
            return condition
        if condition in self.facts or condition in self.context:
            return TRUE
        if condition.op == "not":
            return build.not_(self.decide(condition.args[0]))
        if (denial := build.not_(condition)) in self.facts or denial in self.context:
            return FALSE
        if condition.op == "and" and self.facts.keys() >= set(condition.args):
            return TRUE
        if self.ranges and condition.op in ("ult", "slt"):
            (least, most), (low, high) = (self.range_of(side, signed=condition.op == "slt") for side in condition.args)
            return TRUE if most < low else FALSE if least >= high else condition
        return condition

    def narrowed(self, value: Value) -> Value:
        """A value without the outer choices that this path has settled."""
        return Value(*map(self._narrowed, value)) if self.facts or self.context else value

    def _narrowed(self, term: Term) -> Term:
        while term.op == "ite" and (decided := self.decide(term.args[0])).op == "const":
            term = term.args[1 if decided is TRUE else 2]
        if term.op in ("extract", "concat") and (args := tuple(map(self._narrowed, term.args))) != term.args:
            return build.rebuild(term, list(args))
        return term


def merge(states: list[State], untouched: dict[int, Content]) -> State:
    """One state for several that exclude each other. Those with the longest common past are merged first."""
    if len(states) == 1:
        return states[0]
    stack: list[tuple[int, State]] = []  # Each with the number of facts that it shares with the one below.
    for state in sorted(states, key=lambda state: [fact.serial for fact in state.facts]):
        shared = _shared(stack[-1][1], state) if stack else -1
        _collapse(stack, shared, untouched)
        stack.append((shared, state))
    _collapse(stack, -1, untouched)
    return stack[0][1]


def _collapse(stack: list[tuple[int, State]], shared: int, untouched: dict[int, Content]) -> None:
    while len(stack) > 1 and stack[-1][0] >= shared:
        top = stack.pop()[1]
        stack[-1] = stack[-1][0], _merge_pair(stack[-1][1], top, untouched)


def _shared(one: State, other: State) -> int:
    pairs = enumerate(zip(one.facts, other.facts, strict=False))
    return next((at for at, (mine, theirs) in pairs if mine is not theirs), min(len(one.facts), len(other.facts)))


def _merge_pair(one: State, other: State, untouched: dict[int, Content]) -> State:
    common = [fact for fact in one.facts if fact in other.facts]
    mine = build.and_(*(fact for fact in one.facts if fact not in other.facts))
    theirs = build.and_(*(fact for fact in other.facts if fact not in one.facts))
    if theirs.serial < mine.serial:  # Either tells them apart; the older term tends to be the simpler.
        one, other, mine, theirs = other, one, theirs, mine
    merged = State(dict.fromkeys(common), build.and_(*common), one.slots | other.slots, one.memory | other.memory)
    merged.ranges = (
        one.ranges
        if one.ranges is other.ranges
        else {
            key: (min(low, other.ranges[key][0]), max(high, other.ranges[key][1]))
            for key, (low, high) in one.ranges.items()
            if key in other.ranges
        }
    )
    merged.context = one.context
    merged.assume(build.or_(mine, theirs))
    for slot, value in merged.slots.items():
        left, right = one.slots.get(slot), other.slots.get(slot)
        if left is not right:
            blank = uninitialised(value.bits.width)
            merged.slots[slot] = choose(mine, left or blank, right or blank)
    for number in merged.memory:
        then, otherwise = (state.memory.get(number) or untouched.get(number) for state in (one, other))
        if then is not otherwise:
            merged.memory[number] = choose_content(mine, then, otherwise)
    return merged
