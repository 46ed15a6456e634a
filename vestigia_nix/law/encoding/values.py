"""Values, the objects that pointers point into, and the bytes that an object holds."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, const

# A pointer's provenance is its object's number, then 12 bits that pick one of that object's views.
VIEW_BITS = 12
NO_PROVENANCE = const(0, 32)
DEAD = const(1 << VIEW_BITS, 32)  # An object that ended in an earlier iteration of a loop.
LOST = const(2 << VIEW_BITS, 32)  # An object that we have lost track of.
FIRST_OBJECT = 3
WIDEST_CELL = 16
ENDLESS = 1 << 63  # Past the end of every object.


class Value(NamedTuple):
    """An integer, or an offset into the object `provenance`. Objects have no addresses, so no proof depends on one."""

    bits: Term
    provenance: Term
    uninit_mask: Term  # The initialisation mask: a bit is set where the value is uninitialised.

    @property
    def size(self) -> int:
        return self.bits.width // 8

    def part(self, start: int, size: int) -> "Value":
        if size == self.size:
            return self
        return Value(
            build.extract(self.bits, start * 8, size * 8),
            self.provenance,
            build.extract(self.uninit_mask, start * 8, size * 8),
        )


def number(bits: Term) -> Value:
    return Value(bits, NO_PROVENANCE, const(0, bits.width))


NULL = number(const(0, 64))


def moved(pointer: Value, offset: int) -> Value:
    return pointer._replace(bits=build.plus(pointer.bits, offset))


def resized(value: Value, width: int, *, signed: bool = False) -> Value:
    if width == value.bits.width:
        return value
    bits, uninit_mask = (build.resize(part, width, signed=signed) for part in (value.bits, value.uninit_mask))
    return Value(bits, value.provenance, uninit_mask)


def uninitialised(width: int) -> Value:
    return Value(const(0, width), NO_PROVENANCE, const(-1, width))


def choose(condition: Term, then: Value, otherwise: Value) -> Value:
    if then == otherwise:
        return then
    uninit_mask = build.ite(condition, then.uninit_mask, otherwise.uninit_mask)
    for blank, other in ((then, otherwise), (otherwise, then)):
        if blank.uninit_mask.low == blank.uninit_mask.mask and not blank.bits.array:  # Its bits can never be used.
            return Value(other.bits, other.provenance, uninit_mask)
    return Value(
        build.ite(condition, then.bits, otherwise.bits),
        build.ite(condition, then.provenance, otherwise.provenance),
        uninit_mask,
    )


def joined(parts: list[Value]) -> Value:
    """The value of neighbouring bytes, lowest address first."""
    bits, provenance, uninit_mask = parts[0]
    for part in parts[1:]:
        bits, uninit_mask = build.concat(part.bits, bits), build.concat(part.uninit_mask, uninit_mask)
        provenance = build.ite(build.equal(provenance, part.provenance), provenance, LOST)
    return Value(bits, provenance, uninit_mask)


def leaves(tree: Term) -> list[Term]:
    """What a tree of if-then-elses can evaluate to."""
    seen: dict[Term, None] = {}
    stack = [tree]
    while stack:
        term = stack.pop()
        if term not in seen:
            seen[term] = None
            stack += term.args[1:] if term.op == "ite" else ()
    return [term for term in seen if term.op != "ite"]


def object_of(provenance: Term) -> Term:
    return build.map_choices(provenance, lambda leaf: const(leaf.value >> VIEW_BITS, 32))


class Span(NamedTuple):
    """The part of an object that is held as an SMT array of words, indexed by their offsets."""

    start: int
    end: int
    word: int


class View(NamedTuple):
    """The part of its object that a pointer may reach: the array that it came from."""

    start: int = 0
    end: int = ENDLESS
    is_member: bool = False  # C itself sets these bounds, as it does for a struct's member.
    is_certain: bool = True  # If not, the source leaves open whether the pointer is to this member or to all around it.
    # In an array of structs, a member of `size` bytes that starts at `phase` and then every `stride` bytes.
    stride: int = 0
    phase: int = 0
    size: int = 0
    restricts: frozenset[Hashable] = frozenset()  # The restrict parameters that the pointer is derived from.


@dataclass(eq=False)
class Object:
    number: int
    key: tuple[Hashable, ...]  # The same for every object that one declaration or allocation makes.
    kind: str  # stack, thread (a thread's stack), heap, global, constant or function.
    size: Term
    zeroed: bool
    span: Span | None
    name: Callable[[int, int], Name]  # Of so many bytes at an offset.
    align: int
    views: list[View] = field(default_factory=lambda: [View()])

    @property
    def pointer(self) -> Value:
        return Value(const(0, 64), const(self.number << VIEW_BITS, 32), const(0, 64))

    def blank(self, size: int) -> Value:
        return number(const(0, size * 8)) if self.zeroed else uninitialised(size * 8)

    def empty(self) -> "Content":
        return Content(self, {}, Value(*map(build.fill, self.blank(self.span.word))) if self.span else None)


@dataclass(eq=False, slots=True)
class Content:
    """An object's bytes in one state. States share it, so it is changed only right after `copy`."""

    object: Object
    cells: dict[int, Value]  # By offset, outside the span. They do not overlap, and the gaps are blank.
    words: Value | None  # Three arrays, for the span.
    live: Term = TRUE

    def copy(self) -> "Content":
        return Content(self.object, self.cells.copy(), self.words, self.live)

    def _overlapping(self, start: int, end: int) -> list[int]:
        near = range(start - WIDEST_CELL + 1, end)
        offsets = near if len(near) < len(self.cells) else sorted(self.cells)
        return [at for at in offsets if at < end and at in self.cells and at + self.cells[at].size > start]

    def pieces(self, start: int, size: int) -> list[Value]:
        """The bytes in a range, divided as they are stored."""
        found, at, end, span = [], start, start + size, self.object.span
        ahead = self._overlapping(start, end)[::-1]
        while at < end:
            if span and span.start <= at < span.end:
                base = at - at % span.word
                whole = self.word(const(base, 64))
            elif ahead and ahead[-1] <= at:
                base = ahead.pop()
                whole = self.cells[base]
            else:
                stop = min(end, at - at % 8 + 8, *ahead[-1:], *([span.start] if span and at < span.start else []))
                base, whole = at, self.object.blank(stop - at)
            found.append(whole.part(at - base, min(end, base + whole.size) - at))
            at += found[-1].size
        return found

    def read(self, offset: int, size: int) -> Value:
        cell = self.cells.get(offset)
        return cell if cell and cell.size == size else joined(self.pieces(offset, size))

    def write(self, offset: int, value: Value) -> None:
        end, span = offset + value.size, self.object.span
        if value.size > WIDEST_CELL:
            self.write(offset, value.part(0, WIDEST_CELL))
            self.write(offset + WIDEST_CELL, value.part(WIDEST_CELL, value.size - WIDEST_CELL))
            return
        if span and offset < span.end and end > span.start:
            base = offset - offset % span.word
            stop = min(end, span.start if offset < span.start else base + span.word)
            if stop < end:
                self.write(offset, value.part(0, stop - offset))
                self.write(stop, value.part(stop - offset, end - stop))
            else:
                old, after = self.word(const(base, 64)), base + span.word - end
                parts = [old.part(0, offset - base)] if offset > base else []
                parts += [value, old.part(end - base, after)] if after else [value]
                self.set_word(const(base, 64), joined(parts))
            return
        if offset not in self.cells or self.cells[offset].size != value.size:
            for at in self._overlapping(offset, end):
                old = self.cells.pop(at)
                if at < offset:
                    self.cells[at] = old.part(0, offset - at)
                if at + old.size > end:
                    self.cells[end] = old.part(end - at, at + old.size - end)
        self.cells[offset] = value

    def word(self, offset: Term) -> Value:
        assert self.words
        return Value(*(build.select(array, offset) for array in self.words))

    def set_word(self, offset: Term, value: Value) -> None:
        span = self.object.span
        assert self.words
        assert span
        arrays = [build.store(array, offset, part) for array, part in zip(self.words, value, strict=True)]
        at_an_end = offset.op == "const" and offset.value in (span.start, span.end - span.word)
        self.words = Value(*(_filled(array, span) if at_an_end else array for array in arrays))


def _filled(array: Term, span: Span) -> Term:
    """An array whose last stores gave every word one value. That it is all initialised then needs no invariant."""
    places, covered, rest = range(span.start, span.end, span.word), set(), array
    while rest.op == "store" and rest.args[2] is array.args[2]:
        if rest.args[1].op == "const" and rest.args[1].value in places:
            covered.add(rest.args[1].value)
        rest = rest.args[0]
    return build.fill(array.args[2]) if len(covered) * span.word == span.end - span.start else array


def partition(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """The coarsest (offset, size) ranges that cover these ranges and straddle none of their ends."""
    changes: dict[int, int] = {}
    for offset, size in ranges:
        changes[offset] = changes.get(offset, 0) + 1
        changes[offset + size] = changes.get(offset + size, 0) - 1
    found, depth, previous = [], 0, 0
    for at in sorted(changes):
        if depth:
            found.append((previous, at - previous))
        depth, previous = depth + changes[at], at
    return found


def differing(one: Content, other: Content) -> list[tuple[int, int]]:
    """The ranges in which two contents of an object may have different cells."""
    pairs = ((one.cells, other.cells), (other.cells, one.cells))
    return partition((at, cell.size) for mine, theirs in pairs for at, cell in mine.items() if theirs.get(at) != cell)


def choose_content(condition: Term, then: Content | None, otherwise: Content | None) -> Content:
    some = then or otherwise
    assert some
    merged = some.copy()
    merged.live = build.ite(condition, then.live if then else FALSE, otherwise.live if otherwise else FALSE)
    if then and otherwise:
        for offset, size in differing(then, otherwise):
            merged.write(offset, choose(condition, then.read(offset, size), otherwise.read(offset, size)))
        if then.words and otherwise.words:
            merged.words = choose(condition, then.words, otherwise.words)
    return merged
