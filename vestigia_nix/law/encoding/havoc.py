"""Havoc: finds what a loop changes, and replaces just that by arbitrary values.

All else keeps its value from before the loop. The loop's body is executed again until it changes nothing more.
"""

from collections.abc import Iterator
from typing import NamedTuple

from vestigia_nix.law.encoding.digits import numbers_among
from vestigia_nix.law.encoding.memory import Memory
from vestigia_nix.law.encoding.recorder import slot_name
from vestigia_nix.law.encoding.state import Frame, Slot, State
from vestigia_nix.law.encoding.summary import CarriedVariable, Event
from vestigia_nix.law.encoding.values import (
    DEAD,
    FIRST_OBJECT,
    LOST,
    NO_PROVENANCE,
    Content,
    Value,
    differing,
    leaves,
    partition,
    uninitialised,
)  # fmt: skip
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.front.function import CLEANUP_SLOT
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, Term, const, variable


class Cell(NamedTuple):
    """Where a value is kept: in a slot, or in an object as a range of bytes, its span's words or its lifetime."""

    home: Slot | int
    part: str  # slot, bytes, words or live.
    offset: int
    width: int


# For each of a value's three terms that changes: the constants that it can be, or None for any value.
Changes = dict[Cell, dict[int, frozenset[int] | None]]
_BITS, _PROVENANCE, _UNINIT_MASK = range(3)
_MOST_DIGITS = 256


class Havoc:
    def __init__(self, memory: Memory, frame: Frame, entry: State, changes: Changes) -> None:
        self.memory = memory
        self.frame = frame
        self.entry = entry
        self.changes = changes
        self.first_inner = len(memory.objects) + FIRST_OBJECT
        self.heads: list[tuple[Cell, int, int | None, Term]] = []  # A variable may say that a term is one constant.
        self.head = entry
        self.counters: dict[Term, list[Cell]] = {}  # Variables that stand for several cells, most significant first.

    def _content(self, state: State, number: int) -> Content | None:
        return state.memory.get(number) or self.memory.untouched.get(number)

    def _read(self, state: State, cell: Cell) -> Value:
        if not isinstance(cell.home, int):
            return state.slots.get(cell.home) or uninitialised(cell.width)
        content = self._content(state, cell.home)
        if cell.part == "live":
            return Value(content.live if content else FALSE, NO_PROVENANCE, FALSE)
        content = content or self.memory.objects[cell.home - FIRST_OBJECT].empty()
        return content.words if cell.part == "words" and content.words else content.read(cell.offset, cell.width // 8)

    def _name(self, cell: Cell) -> Name:
        if not isinstance(cell.home, int):
            return slot_name(self.frame, cell.home, cell.width // 8) or Name(cell.home[1])
        name = self.memory.objects[cell.home - FIRST_OBJECT].name
        return name(cell.offset, cell.width // 8) if cell.part == "bytes" else Name(f"{cell.part}({name(0, 0).text})")

    def start(self) -> State:
        """The state at the head of any iteration, as far as the changes are known."""
        head = State({}, build.and_(), self.entry.slots.copy(), self.entry.memory.copy(), self.entry.ranges)
        head.context = self.entry.context.union(self.entry.facts)
        head.slots.pop(self.frame.slot(CLEANUP_SLOT), None)  # Each use sets it first.
        self.heads, copied = [], set()
        for cell, changed in self.changes.items():
            terms = list(self._read(self.entry, cell))
            for index, choices in changed.items():
                terms[index] = self._unknown(cell, index, terms[index], choices)
            value = Value(*terms)
            if not isinstance(cell.home, int):
                head.slots[cell.home] = value
                continue
            if cell.home not in copied:
                copied.add(cell.home)
                old = self._content(head, cell.home)
                head.memory[cell.home] = old.copy() if old else self.memory.objects[cell.home - FIRST_OBJECT].empty()
                head.memory[cell.home].live = old.live if old else FALSE
            content = head.memory[cell.home]
            if cell.part == "live":
                content.live = value.bits
            elif cell.part == "words":
                content.words = value
            else:
                content.write(cell.offset, value)
        self.head = head
        return head.copy()

    def _unknown(self, cell: Cell, index: int, first: Term, choices: frozenset[int] | None) -> Term:
        name = self._name(cell)
        name = name if index == _BITS else Name(f"{('provenance', 'uninitialised')[index - 1]}({name.text})")
        if first.array and index == _PROVENANCE:
            return build.fill(LOST)
        for counter, cells in self.counters.items() if index == _BITS else ():
            if cell in cells:
                return build.extract(counter, sum(lower.width for lower in cells[cells.index(cell) + 1 :]), cell.width)
        if choices is None:
            unknown = variable(first.width, signed=name.signed, array=first.array)
            self.memory.recorder.names[unknown] = name
            self.heads.append((cell, index, None, unknown))
            return unknown
        least, *others = sorted(choices | {leaf.value for leaf in leaves(first)})
        term = const(least, first.width)
        for choice in others:
            flag = variable(1)
            self.memory.recorder.names[flag] = Name(f"({name.text} == {choice})") if least or len(others) > 1 else name
            self.heads.append((cell, index, choice, flag))
            term = build.ite(flag, const(choice, first.width), term)
        return term

    def _next(self, back: State, cell: Cell) -> Value:
        """A value as the next iteration sees it. The objects that this one made are out of its sight."""

        def outside(leaf: Term) -> Term:
            target = self.memory.object(leaf)
            if not target or target.number < self.first_inner or target.kind not in ("stack", "heap"):
                return leaf
            content = back.memory.get(target.number)
            return build.ite(content.live, LOST, DEAD) if content else DEAD

        value = back.narrowed(self._read(back, cell))
        return (
            value if value.provenance.array else value._replace(provenance=build.map_choices(value.provenance, outside))
        )

    def _suspects(self, back: State) -> Iterator[Cell]:
        for slot, value in (self.head.slots | back.slots).items():
            if self.head.slots.get(slot) != back.slots.get(slot) and slot[1] != CLEANUP_SLOT:
                yield Cell(slot, "slot", 0, value.bits.width)
        for number in self.head.memory | back.memory:
            before, after = self._content(self.head, number), self._content(back, number)
            if before is after or (number >= self.first_inner and number not in self.memory.untouched):
                continue
            yield Cell(number, "live", 0, 1)
            if after:
                before = before or after.object.empty()
                if after.words:
                    yield Cell(number, "words", 0, after.words.bits.width)
                yield from self._repartition(number, differing(before, after))

    def _repartition(self, number: int, ranges: list[tuple[int, int]]) -> list[Cell]:
        """Splits the object's changing cells wherever one of these ranges ends inside them."""
        known = [cell for cell in self.changes if cell.home == number and cell.part == "bytes"]
        parts = partition([*ranges, *((cell.offset, cell.width // 8) for cell in known)])
        cells = [Cell(number, "bytes", offset, size * 8) for offset, size in parts]
        kept = set(cells)
        for whole in (cell for cell in known if cell not in kept):
            changed = self.changes.pop(whole)
            for cell in cells:
                if 0 <= cell.offset - whole.offset < whole.width // 8:
                    self.changes[cell] = {index: changed[index] if index == _PROVENANCE else None for index in changed}
        return cells

    def cover(self, back: State) -> bool:
        """Makes the head cover the state after one more iteration, and says whether it had to change for that."""
        before = {cell: changed.copy() for cell, changed in self.changes.items()}
        for cell in dict.fromkeys([*self._suspects(back), *self.changes]):
            head, after = self._read(self.head, cell), self._next(back, cell)
            is_blank = not after.uninit_mask.array and after.uninit_mask.low == after.uninit_mask.mask
            for index in (_BITS, _PROVENANCE, _UNINIT_MASK):
                known = self.changes.get(cell, {})
                if index != _UNINIT_MASK and is_blank:
                    continue  # Bits that are all uninitialised can never be used.
                if index in known and known[index] is None:
                    continue
                if head[index] is not after[index] and (
                    index != _PROVENANCE or _may_point(head.provenance, after.provenance)
                ):
                    self.changes.setdefault(cell, {})[index] = _choices(
                        index, head[index], after[index], known.get(index)
                    )
        return self.changes != before

    def join_counters(self, back: State, events: list[Event]) -> bool:
        """Takes cells that the loop treats as the digits of a number for one variable, and says if there are any."""
        cells = {
            head: cell
            for cell, index, choice, head in self.heads
            if (index, choice) == (_BITS, None) and not head.array and head.width > 1
        }
        if len(cells) > _MOST_DIGITS:
            return False
        digits = {head: self._next(back, cell).bits for head, cell in cells.items()}
        for heads in numbers_among(digits, back.when, events):
            counter, chain = variable(sum(head.width for head in heads)), [cells[head] for head in heads]
            self.memory.recorder.names[counter] = Name(
                f"({self._name(chain[0]).text} ... {self._name(chain[-1]).text})"
            )
            self.counters[counter] = chain
        return bool(self.counters)

    def carried(self, back: State) -> list[CarriedVariable]:
        found = []
        for counter, cells in self.counters.items():
            first = build.concat_all([self._read(self.entry, cell).bits for cell in cells])
            found.append(
                CarriedVariable(counter, first, build.concat_all([self._next(back, cell).bits for cell in cells]))
            )
        for cell, index, choice, head in self.heads:
            first, after = self._read(self.entry, cell)[index], self._next(back, cell)[index]
            found.append(
                CarriedVariable(head, *(term if choice is None else build.is_(term, choice) for term in (first, after)))
            )
        return found


def _may_point(*provenances: Term) -> bool:
    """False for arrays of provenances into which nothing but numbers was ever stored."""
    seen: set[Term] = set()
    stack = list(provenances)
    while stack:
        term = stack.pop()
        if term.op == "const" and term.value:
            return True
        if term not in seen:
            seen.add(term)
            stack += term.args[1:] if term.op == "ite" else term.args[::2]
    return False


def _choices(index: int, head: Term, after: Term, known: frozenset[int] | None) -> frozenset[int] | None:
    if head.array:
        return None
    if index == _PROVENANCE:
        return frozenset(leaf.value for leaf in leaves(head) + leaves(after)) | (known or frozenset())
    if not head.choices or not after.choices or head.width == 1:
        return None
    choices = head.choices | after.choices | (known or frozenset())
    return (
        choices
        if choices <= ({0, head.mask} if index == _UNINIT_MASK else {0, 1} if head.width == 8 else set())
        else None
    )
