"""Loads and stores through pointers, with the checks that each of them needs."""

from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeVar

from vestigia_nix.law.encoding.recorder import Recorder
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.encoding.values import (
    DEAD,
    ENDLESS,
    FIRST_OBJECT,
    LOST,
    NO_PROVENANCE,
    VIEW_BITS,
    Content,
    Object,
    Span,
    Value,
    View,
    choose,
    joined,
    leaves,
    number,
)  # fmt: skip
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.front.ir import Instruction, Unsupported
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, alignment, below, const

Key = TypeVar("Key")
# An access that can touch more places than this moves them into an SMT array.
_MOST_BYTES_WRITTEN, _MOST_WORDS_WRITTEN, _MOST_READ = 32, 12, 1024
_MOST_OBJECTS = 1 << (32 - VIEW_BITS)
LOST_POINTER = "a pointer that a loop allocates or keeps in a long array"
_RED_ZONE = 8  # How far past an object AddressSanitizer is sure to notice an access.


class NewSpan(Exception):
    """More of an object must be held as an SMT array (see `Span`), so execution starts again."""


class Target(NamedTuple):
    when: Term
    object: Object
    start: int
    end: int  # The access lies between these offsets.


class Access(NamedTuple):
    """A read or write of one object, for the checks that compare it with others."""

    when: Term
    object: Object
    offset: Term
    length: Term
    writing: bool
    view: View = View()
    instruction: Instruction | None = None

    @property
    def bounds(self) -> tuple[int, int]:
        end = min(self.offset.high + self.length.high, self.view.end, self.object.size.high)
        return max(self.offset.low, self.view.start), end


class Memory:
    def __init__(self, recorder: Recorder, spans: dict[Hashable, Span], pointer_bits: int) -> None:
        self.pointer_bits = pointer_bits
        self.recorder = recorder
        self.spans = spans
        self.objects: list[Object] = []
        self.untouched: dict[int, Content] = {}  # The globals, as the program starts.
        self.stored: set[int] = set()  # The objects whose address has ever been written to memory.
        self.sealed: set[int] = set()  # The const locals that have been initialised.
        self.observers: list[Callable[[Access], None]] = []

    def create(
        self,
        key: tuple[Hashable, ...],
        kind: str,
        size: Term,
        name: Callable[[int, int], Name],
        *,
        zeroed: bool = False,
        align: int = 16,
    ) -> Object:
        if len(self.objects) + FIRST_OBJECT >= _MOST_OBJECTS:
            raise Unsupported(f"more than {_MOST_OBJECTS:,} objects")
        self.objects.append(
            Object(len(self.objects) + FIRST_OBJECT, key, kind, size, zeroed, self.spans.get(key), name, align)
        )
        return self.objects[-1]

    def object(self, provenance: Term) -> Object | None:
        index = (provenance.value >> VIEW_BITS) - FIRST_OBJECT
        return self.objects[index] if index >= 0 else None

    def content(self, target: Object) -> Content | None:
        return self.recorder.state.memory.get(target.number) or self.untouched.get(target.number)

    def end(self, target: Object) -> None:
        """Ends an object's lifetime. A thread's variable keeps its last value, which an invariant may mention."""
        content = self.recorder.state.memory.pop(target.number, None)
        if content and target.kind == "thread":
            self.recorder.state.memory[target.number] = Content(target, content.cells, content.words, FALSE)

    def observe(self, access: Access) -> None:
        for observer in self.observers:
            observer(access)

    def disowned(self, value: Value, ended: Object) -> Value:
        return value._replace(
            provenance=build.map_choices(value.provenance, lambda leaf: DEAD if _points(leaf, ended) else leaf)
        )

    def disown(self, ended: Object) -> None:
        """Kills the pointers to a variable, since a loop's next iteration uses the same object for a new one."""

        def points(leaf: Term) -> bool:
            return _points(leaf, ended)

        def killed(values: dict[Key, Value]) -> dict[Key, Value]:
            return {
                key: self.disowned(value, ended)
                for key, value in values.items()
                if value.provenance is not NO_PROVENANCE and any(map(points, leaves(value.provenance)))
            }

        state = self.recorder.state
        state.slots |= killed(state.slots)
        for home, content in state.memory.items() if ended.number in self.stored else ():
            cells, words = killed(content.cells), content.words
            if words and any(map(points, below([words.provenance]))):
                words = words._replace(provenance=build.fill(LOST))
            if cells or words is not content.words:
                state.memory[home] = Content(content.object, content.cells | cells, words, content.live)

    def with_view(self, provenance: Term, change: Callable[[View], View]) -> Term:
        """The provenance of a pointer into the same object that may reach another part of it."""

        def changed(leaf: Term) -> Term:
            target = self.object(leaf)
            if not target:
                return leaf
            old = _view(target, leaf)
            if (new := change(old)) == old:
                return leaf
            if new not in target.views:
                if len(target.views) >> VIEW_BITS:
                    raise Unsupported(f"an object with more than {1 << VIEW_BITS:,} arrays in use")
                target.views.append(new)
            return const(target.number << VIEW_BITS | target.views.index(new), 32)

        return changed(provenance) if provenance.op == "const" else build.map_choices(provenance, changed)

    def targets(
        self,
        pointer: Value,
        length: Term,
        *,
        writing: bool,
        align: int = 1,
        by: Instruction | None = None,
        only_if: Term = TRUE,
    ) -> list[Target]:
        """Checks an access, and says where it can be."""
        recorder, offset, found = self.recorder, pointer.bits, []
        recorder.defined(pointer)
        verb, idle = "write" if writing else "read", build.implies(only_if, build.is_(length, 0))
        ended = f"a {verb} of an object whose lifetime has ended"
        for leaf in leaves(pointer.provenance):
            when = recorder.state.decide(build.and_(build.equal(pointer.provenance, leaf), build.not_(idle)))
            elsewhere, target = build.not_(when), self.object(leaf)
            content = target and self.content(target)
            if when is FALSE:
                continue
            if leaf is LOST:
                recorder.check(elsewhere, Fault.UNSUPPORTED, LOST_POINTER)
            elif not target and leaf is not DEAD:
                null = build.and_(when, build.less(offset, const(4096, 64)))
                recorder.check(build.not_(null), Fault.NULL, f"a {verb} through a null pointer")
                recorder.check(elsewhere, Fault.UNSUPPORTED, "a pointer made from a number")
            elif not target or not content or content.live is FALSE:
                recorder.check(elsewhere, Fault.LIFETIME, ended, visible=_seen_if_freed(target))
            elif writing and (target.kind == "constant" or target.number in self.sealed):
                recorder.check(elsewhere, Fault.UNDEFINED, "a write to a constant", visible=FALSE)
            else:
                recorder.check(
                    build.or_(elsewhere, content.live), Fault.LIFETIME, ended, visible=_seen_if_freed(target)
                )
                view = _view(target, leaf)
                if offset.choices and length.op == "const" and not view.is_member:
                    view = view._replace(start=0, end=ENDLESS)  # Those bounds only served to limit an unknown index.
                self._check_bounds(when, offset, length, target.size, view, verb)
                if align > target.align:
                    message = (
                        f"a {verb} that needs an alignment of {align} in an object declared with {target.align};"
                        " if the target allows that, give the flag -fno-sanitize=alignment"
                    )
                    recorder.check(elsewhere, Fault.UNSUPPORTED, message)
                self.observe(Access(when, target, offset, length, writing, view, by))
                found.append(Target(when, target, view.start, min(view.end, target.size.high)))
        if alignment(offset) < align:
            recorder.check(
                build.is_(build.binary("band", offset, const(align - 1, 64)), 0),
                Fault.UNDEFINED,
                f"a misaligned {verb}",
            )
        return found

    def _check_bounds(self, when: Term, offset: Term, length: Term, size: Term, view: View, verb: str) -> None:
        inside = _within(offset, length, size)
        if inside is not TRUE:
            near = _within(build.plus(offset, _RED_ZONE), length, build.plus(size, 2 * _RED_ZONE))
            self.recorder.check(build.implies(when, inside), Fault.BOUNDS, f"a {verb} out of bounds", visible=near)
        inside = _within_view(offset, length, size, view)
        if inside is not TRUE and not view.is_certain:
            message = (
                f"a {verb} that may run past an array, since one statement names both that array and the struct which"
                " starts with it; name them in separate statements"
            )
            self.recorder.check(build.implies(when, inside), Fault.UNSUPPORTED, message)
        elif inside is not TRUE:
            message = f"a {verb} past an array, into its neighbour"
            visible = FALSE if view.is_member or view.stride else TRUE
            self.recorder.check(build.implies(when, inside), Fault.BOUNDS, message, visible=visible)

    def check_room(self, pointer: Value, length: Term, message: str) -> None:
        """That so many bytes could be accessed, though none is."""
        for leaf in leaves(self.recorder.defined(pointer).provenance):
            elsewhere, fits = build.not_(build.equal(pointer.provenance, leaf)), FALSE
            if leaf is LOST:
                self.recorder.check(elsewhere, Fault.UNSUPPORTED, LOST_POINTER)
            elif (target := self.object(leaf)) and (content := self.content(target)):
                view = _view(target, leaf)
                in_view = _within_view(pointer.bits, length, target.size, view if view.is_certain else View())
                fits = build.and_(content.live, _within(pointer.bits, length, target.size), in_view)
            self.recorder.check(build.or_(elsewhere, fits), Fault.BOUNDS, message, visible=FALSE)

    def room_after(self, pointer: Value, *, otherwise: Term) -> Term:
        """The bytes from a pointer to the end of its object, if it has one."""
        room = otherwise
        for leaf in leaves(pointer.provenance):
            if leaf is not LOST and (target := self.object(leaf)):
                room = build.ite(build.equal(pointer.provenance, leaf), build.subtract(target.size, pointer.bits), room)
        return room

    def load(self, pointer: Value, size: int, align: int, by: Instruction | None = None) -> Value:
        targets = self.targets(pointer, const(size, 64), writing=False, align=align, by=by)
        return self.get(targets, pointer.bits, size, align)

    def store(self, pointer: Value, value: Value, align: int, by: Instruction | None = None) -> None:
        targets = self.targets(pointer, const(value.size, 64), writing=True, align=align, by=by)
        self.put(targets, pointer.bits, value, align)

    def get(self, targets: list[Target], offset: Term, size: int, align: int = 1) -> Value:
        """Reads where an access has been checked. What lies out of bounds reads as anything."""
        found: Value | None = None
        for target in targets:
            content = self.content(target.object)
            assert content
            places = self._places(target, offset, size, align, _MOST_READ)
            if isinstance(places, Span):
                options = [(TRUE, joined([content.word(build.plus(offset, at)) for at in range(0, size, places.word)]))]
            else:
                options = [(build.is_(offset, at), content.read(at, size)) for at in places]
            for when, value in options:
                found = choose(build.and_(target.when, when), value, found) if found else value
        return self.recorder.state.narrowed(found) if found else number(const(0, size * 8))

    def put(self, targets: list[Target], offset: Term, value: Value, align: int = 1) -> None:
        self.put_all(targets, offset, [(TRUE, value)], align)

    def put_all(self, targets: list[Target], offset: Term, pieces: list[tuple[Term, Value]], align: int = 1) -> None:
        """Writes neighbouring values, each if its condition holds, where the access has been checked."""
        self.stored.update(leaf.value >> VIEW_BITS for _, value in pieces for leaf in leaves(value.provenance))
        for target in targets:
            old = self.content(target.object)
            assert old
            content = self.recorder.state.memory[target.object.number] = old.copy()
            at = offset
            for condition, value in pieces:
                when = build.and_(self.recorder.state.decide(target.when), condition)
                most = _MOST_BYTES_WRITTEN if value.size == 1 else _MOST_WORDS_WRITTEN
                places = self._places(target, at, value.size, align, most)
                if isinstance(places, Span):
                    for start in range(0, value.size, places.word):
                        index, word = build.plus(at, start), value.part(start, places.word)
                        content.set_word(index, word if when is TRUE else choose(when, word, content.word(index)))
                else:
                    for place in places:
                        here = build.and_(when, build.is_(at, place))
                        if here is not FALSE:
                            content.write(
                                place, value if here is TRUE else choose(here, value, content.read(place, value.size))
                            )
                at = build.plus(at, value.size)

    def _places(self, target: Target, offset: Term, size: int, align: int, most: int) -> list[int] | range | Span:
        """The offsets that an access can have, or the span that holds them all."""
        last = min(target.end - size, offset.high)
        if offset.choices:
            return sorted(at for at in offset.choices if target.start <= at <= last)
        constant = build.linear_parts(offset)[0]
        step = alignment(build.plus(offset, -constant))
        residue, step = (constant % step, step) if step >= align else (0, align)
        first = max(target.start, offset.low)
        first += (residue - first) % step
        span = target.object.span
        spanned = span is not None and span.start < last + size and first < span.end
        if first > last or ((last - first) // step < most and not spanned):
            return range(first, last + 1, step)
        word = min(8, *(n & -n for n in (size, step, residue, span.word if span else 0) if n))
        start, end = min(first, span.start if span else first), max(last + size, span.end if span else 0)
        return self.hold(target.object, Span(start - start % word, end + -end % word, word))

    def hold(self, target: Object, wanted: Span) -> Span:
        """The object's span, which covers the wanted one."""
        known = self.spans.get(target.key, wanted)
        span = Span(min(wanted.start, known.start), max(wanted.end, known.end), min(wanted.word, known.word))
        if span != target.span:
            self.spans[target.key] = span
            raise NewSpan
        return span


def _points(provenance: Term, target: Object) -> bool:
    return bool(provenance.op == "const" and provenance.value >> VIEW_BITS == target.number)


def _view(target: Object, provenance: Term) -> View:
    return target.views[int(provenance.value) & ((1 << VIEW_BITS) - 1)]


def _seen_if_freed(target: Object | None) -> Term:
    """AddressSanitizer misses the end of a variable whose place is reused, or that has no lifetime markers."""
    return TRUE if target and target.kind == "heap" else FALSE


def _within_view(offset: Term, length: Term, size: Term, view: View) -> Term:
    inside = TRUE
    if view.start or view.end < min(size.high, ENDLESS):
        inside = _within(build.plus(offset, -view.start), length, const(view.end - view.start, 64))
    if view.stride:
        into = build.binary("urem", build.plus(offset, view.stride - view.phase), const(view.stride, 64))
        inside = build.and_(inside, _within(into, length, const(view.size, 64)))
    return inside


def _within(offset: Term, length: Term, size: Term) -> Term:
    return build.and_(build.at_most(length, size), build.at_most(offset, build.subtract(size, length)))
