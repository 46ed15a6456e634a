"""The C library's functions that allocate, copy, fill, compare and scan ranges of bytes."""

from vestigia_nix.law.encoding import arithmetic
from vestigia_nix.law.encoding.memory import LOST_POINTER, Access, Memory, Target
from vestigia_nix.law.encoding.recorder import site_of
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.encoding.values import (
    LOST,
    NO_PROVENANCE,
    NULL,
    VIEW_BITS,
    Content,
    Span,
    Value,
    choose,
    joined,
    leaves,
    moved,
    number,
    object_of,
)
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.front.ir import Unsupported
from vestigia_nix.law.front.program import Program
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, below, const

# The names of the inputs that the C library makes up.
ALLOCATION, MAGNITUDE = "(an allocation fails)", "(the magnitude of memcmp's result, less 1)"
MOST_BYTES = 1 << 16  # In one call of memcpy and its like.
MOST_UNBOUNDED_BYTES = 2048  # In one of memcmp or nondet_bytes, if neither length nor objects show a bound.
MOST_UNKNOWN_LETTERS = 256  # In one string, how many letters may or may not be its end.
_MOST_SINGLE_BYTES = 256
_ENOMEM = 12
_OVERLAP = "memcpy is given ranges that overlap"


def overlap(one: Value, size: Term, other: Value, other_size: Term) -> Term:
    same = build.and_(
        build.equal(object_of(one.provenance), object_of(other.provenance)), build.nonzero(one.provenance)
    )
    starts_inside = (
        build.less(build.subtract(other.bits, one.bits), size),
        build.less(build.subtract(one.bits, other.bits), other_size),
    )
    return build.and_(same, build.nonzero(size), build.or_(*starts_inside))


class Buffers:
    def __init__(self, program: Program, memory: Memory) -> None:
        self.program = program
        self.memory = memory
        self.recorder = memory.recorder
        self.size_bits = program.target.pointer_size * 8
        # The lengths of the strings that snprintf wrote, for as long as their object's content is that very one.
        self.printed: dict[tuple[Content | None, Value], Term] = {}
        self.errnos: dict[int, Value] = {}  # By thread.

    def length(self, value: Value) -> Term:
        return build.resize(self.recorder.integer(value), 64)

    def size_t(self, length: Term) -> Value:
        return number(build.resize(length, self.size_bits))

    def longest(self, length: Term, *accesses: list[Target]) -> int:
        return min(
            self.recorder.state.greatest(length),
            *(max((target.end - target.start for target in targets), default=0) for targets in accesses),
        )

    def limit(self, length: Term, most: int) -> Term:
        within = build.at_most(length, const(most, 64))
        self.recorder.check(within, Fault.UNSUPPORTED, f"more than {most:,} bytes in one call")
        return within

    def extent(self, length: Term, *accesses: list[Target]) -> list[Term]:
        """For each byte that a call of this length may touch, whether it does."""
        if (most := self.longest(length, *accesses)) > MOST_BYTES:
            self.limit(length, most := MOST_BYTES if length.op == "const" else MOST_UNBOUNDED_BYTES)
        return [build.less(const(at, 64), length) for at in range(most)]

    def is_bulky(self, length: Term, pointers: list[Value], *accesses: list[Target]) -> bool:
        """Whether it is better done as one operation on SMT arrays than byte by byte."""
        if any(pointer.bits.op != "const" for pointer in pointers):
            return self.longest(length, *accesses) > _MOST_SINGLE_BYTES // 4
        # An array of words would have to be split into bytes for it, and every proof about its elements would suffer.
        spans = [target.object.span for targets in accesses for target in targets if target.object.span]
        in_array = bool(spans) and all(span.word == 1 for span in spans)
        return (length.op != "const" or in_array) and self.longest(length, *accesses) > _MOST_SINGLE_BYTES

    def held(self, target: Target, offset: Term, most: int) -> Content:
        """The content of an object, with the bytes that a call may touch held as arrays of single bytes."""
        start = max(target.start, offset.low)
        self.memory.hold(target.object, Span(start, max(min(target.end, offset.high + most), start + 1), 1))
        content = self.memory.content(target.object)
        assert content
        return content

    def as_arrays(self, target: Target, offset: Term, most: int) -> Value:
        content = self.held(target, offset, most) if target.object.span else self.memory.content(target.object)
        assert content
        if content.words:
            return content.words
        arrays = Value(*map(build.fill, target.object.blank(1)))
        for start, cell in sorted(content.cells.items()):
            for at in range(max(start, offset.low), min(start + cell.size, offset.high + most)):
                parts = zip(arrays, cell.part(at - start, 1), strict=True)
                arrays = Value(*(build.store(array, const(at, 64), part) for array, part in parts))
        return arrays

    def splice(self, writes: list[Target], offset: Term, length: Term, source: Value, source_offset: Term) -> None:
        most = self.longest(length, writes)
        within = self.limit(length, MOST_BYTES) if most > MOST_BYTES else TRUE
        fits = build.and_(within, build.at_most(length, const(min(most, MOST_BYTES), 64)))
        self.memory.stored.update(term.value >> VIEW_BITS for term in below([source.provenance]) if term.op == "const")
        for target in writes:
            content = self.recorder.state.memory[target.object.number] = self.held(target, offset, most).copy()
            assert content.words
            here = build.ite(build.and_(fits, target.when), length, const(0, 64))
            pairs = zip(content.words, source, strict=True)
            content.words = Value(*(build.splice(old, offset, new, here, source_offset) for old, new in pairs))

    def read(self, targets: list[Target], offset: Term, extent: list[Term]) -> list[Value]:
        if len(targets) == 1 and offset.op == "const" and extent and extent[-1] is TRUE:
            content = self.memory.content(targets[0].object)
            assert content
            return [self.recorder.state.narrowed(piece) for piece in content.pieces(offset.value, len(extent))]
        return [self.memory.get(targets, build.plus(offset, at), 1) for at in range(len(extent))]

    def copy(self, to: Value, source: Value, size: Value) -> Value:
        length = self.length(size)
        reads = self.memory.targets(source, length, writing=False)
        writes = self.memory.targets(to, length, writing=True)
        if self.is_bulky(length, [to, source], reads, writes):
            sources = [self.as_arrays(read, source.bits, self.longest(length, reads)) for read in reads]
            arrays = sources[0]
            for read, other in zip(reads[1:], sources[1:], strict=True):
                arrays = choose(read.when, other, arrays)
            self.splice(writes, to.bits, length, arrays, source.bits)
            return to
        extent = self.extent(length, reads, writes)
        self.memory.put_all(writes, to.bits, list(zip(extent, self.read(reads, source.bits, extent), strict=False)))
        return to

    def copy_apart(self, to: Value, source: Value, size: Value) -> Value:
        self.assign(to, source, size)
        length = self.length(size)
        self.recorder.check(build.not_(overlap(to, length, source, length)), Fault.UNDEFINED, _OVERLAP, visible=FALSE)
        return to

    def assign(self, to: Value, source: Value, size: Value) -> None:
        """Like memcpy, but a struct may be assigned to itself."""
        length = self.length(size)
        overlaps = build.and_(overlap(to, length, source, length), build.not_(build.equal(to.bits, source.bits)))
        self.copy(to, source, size)
        self.recorder.check(build.not_(overlaps), Fault.UNDEFINED, _OVERLAP)

    def set(self, to: Value, byte: Value, size: Value) -> Value:
        length, value = self.length(size), number(build.resize(self.recorder.integer(byte), 8))
        targets = self.memory.targets(to, length, writing=True)
        if (
            len(targets) == 1
            and to.bits is const(0, 64)
            and length is (target := targets[0].object).size
            and length.high > 4096
        ):
            span = self.memory.hold(
                target, Span(0, length.high, target.span.word if target.span else 8 if length.high % 8 == 0 else 1)
            )
            content = self.recorder.state.memory[target.number] = target.empty()
            content.words = Value(*map(build.fill, joined([value] * span.word)))
            return to
        if self.is_bulky(length, [to], targets):
            self.splice(targets, to.bits, length, Value(*map(build.fill, value)), const(0, 64))
            return to
        extent = self.extent(length, targets)
        if length.op == "const" == to.bits.op:
            sizes = [min(-to.bits.value % 8, len(extent))]
            sizes += [8] * ((len(extent) - sizes[0]) // 8) + [(len(extent) - sizes[0]) % 8]
            self.memory.put_all(targets, to.bits, [(TRUE, joined([value] * size)) for size in sizes if size])
        else:
            self.memory.put_all(targets, to.bits, [(when, value) for when in extent])
        return to

    def clear(self, to: Value, size: Value) -> None:
        self.set(to, number(const(0, 8)), size)

    def draw_bytes(self, to: Value, size: Value) -> None:
        length = self.length(size)
        targets = self.memory.targets(to, length, writing=True)
        extent = self.extent(length, targets)
        known = len(targets) == 1 and to.bits.op == "const"

        def name(at: int, count: int) -> Name:
            return targets[0].object.name(to.bits.value + at, count) if known else Name(f"nondet_bytes()[{at}]")

        whole = length.op == "const" and length.value in (2, 4, 8) and "*" not in name(0, length.value).text
        step = length.value if whole else 8 if len(extent) > _MOST_SINGLE_BYTES else 1  # A packet is drawn in words.
        pieces = []
        for at in range(0, len(extent), step):
            count = min(step, len(extent) - at)
            label = name(at, count) if whole or step == 1 else name(at, 1)._replace(is_bytes=True)
            drawn = number(self.recorder.draw(count * 8, label, when=extent[at]))
            if extent[at] is extent[at + count - 1]:
                pieces.append((extent[at], drawn))
            else:
                pieces += [(extent[at + byte], drawn.part(byte, 1)) for byte in range(count)]
        self.memory.put_all(targets, to.bits, pieces)

    def bytes_at(self, targets: list[Target], pointer: Value, extent: list[Term]) -> list[Term]:
        blank = number(const(0, 8))
        values = (self.memory.get(targets, build.plus(pointer.bits, at), 1) for at in range(len(extent)))
        return [self.recorder.integer(choose(when, value, blank)) for when, value in zip(extent, values, strict=True)]

    def compare(self, left: Value, right: Value, size: Value) -> Value:
        """C fixes only the result's sign, so its magnitude is an input."""
        length = self.length(size)
        accesses = [self.memory.targets(side, length, writing=False) for side in (left, right)]
        extent = self.extent(length, *accesses)
        if not extent:
            return number(const(0, 32))
        one, other = (
            build.concat_all(self.bytes_at(targets, side, extent))
            for targets, side in zip(accesses, (left, right), strict=True)
        )
        drawn = self.recorder.draw(8, Name(MAGNITUDE), when=build.nonzero(length))
        magnitude = build.plus(build.resize(drawn, 32), 1)
        return number(
            build.ite(
                build.equal(one, other),
                const(0, 32),
                build.ite(build.less(one, other), build.times(magnitude, -1), magnitude),
            )
        )

    def scan(self, start: Value, wanted: Term, most: Term | None = None) -> Term:
        """How many bytes come before the first that is wanted, or `most` if none of so many is."""
        target = self.memory.object(start.provenance) if start.provenance.op == "const" else None
        printed = target and not most and not wanted.high and self.printed.get((self.memory.content(target), start))
        if printed:
            self.memory.targets(start, build.plus(printed, 1), writing=False)
            return printed
        going, unknown, certain = TRUE, 0, 0
        steps: list[tuple[Term, int]] = []
        while certain + len(steps) < MOST_BYTES and unknown < MOST_UNKNOWN_LETTERS:
            at = certain + len(steps)
            going = build.and_(going, build.less(const(at, 64), most)) if most else going
            if (going := self.recorder.state.decide(going)) is FALSE:
                break
            targets = self.memory.targets(moved(start, at), build.resize(going, 64), writing=False)
            byte = self.bytes_at(targets, moved(start, at), [going])[0]
            going = build.and_(going, build.not_(build.equal(byte, wanted))) if targets else FALSE
            unknown += byte.op != "const"
            if going is TRUE:
                certain += 1
            else:
                steps.append((build.resize(going, 64), 1))
        else:
            message = f"a string with {MOST_UNKNOWN_LETTERS} unknown bytes or more, or of {MOST_BYTES:,} in all"
            self.recorder.check(build.not_(going), Fault.UNSUPPORTED, message)
        return build.linear(64, steps, certain)

    def string_length(self, text: Value, most: Value | None = None) -> Value:
        return self.size_t(self.scan(text, const(0, 8), most and self.length(most)))

    def find(self, start: Value, byte: Value, size: Value) -> Value:
        before = self.scan(start, build.resize(self.recorder.integer(byte), 8), self.length(size))
        return choose(build.equal(before, self.length(size)), NULL, start._replace(bits=build.add(start.bits, before)))

    def errno(self) -> Value:
        thread = self.recorder.frame.thread
        if thread not in self.errnos:
            target = self.memory.create(
                ("errno", thread), "global", const(4, 64), lambda *_: Name("errno"), zeroed=True
            )
            self.memory.untouched[target.number] = target.empty()
            self.errnos[thread] = target.pointer
        return self.errnos[thread]

    def allocate_zeroed(self, count: Value, size: Value) -> Value:
        factors = self.recorder.integer(count), self.recorder.integer(size)
        overflows = arithmetic.overflows("mul", *factors, signed=False)
        return self.allocate(number(build.binary("mul", *factors)), fails=overflows, zeroed=True)

    def allocate_aligned(self, alignment: Value, size: Value) -> Value:
        align = self.recorder.integer(alignment)
        if align.op != "const" or align.value.bit_count() != 1:
            raise Unsupported("an allocation whose alignment is not a constant power of two")
        return self.allocate(size, align=align.value)

    def allocate(self, wanted: Value, *, fails: Term = FALSE, zeroed: bool = False, align: int = 1) -> Value:
        recorder, size = self.recorder, self.recorder.integer(wanted)
        fails = build.or_(fails, build.less(size, const(0, size.width), signed=True))
        if not self.program.malloc_succeeds:
            fails = build.or_(fails, recorder.draw(1, Name(ALLOCATION)))
        elif not self.program.sv_comp:
            recorder.assumptions["allocations succeed"] = None
        if self.program.undefined.keys() & {"__errno_location", "__errno"}:
            before = self.memory.load(self.errno(), 4, 4)
            self.memory.store(self.errno(), choose(fails, number(const(_ENOMEM, 32)), before), 4)
        label = f"heap@{site_of(recorder.frame).place.line}"
        target = self.memory.create(
            (*recorder.frame.path, recorder.frame.at),
            "heap",
            build.resize(size, 64),
            lambda at, count: Name(f"{label}[{at}:{at + count}]"),
            zeroed=zeroed,
            align=max(align, 8 if self.program.target.family == "arm" else 16),
        )
        recorder.state.memory[target.number] = target.empty()
        return target.pointer._replace(provenance=build.ite(fails, NO_PROVENANCE, target.pointer.provenance))

    def allocated_size(self, pointer: Value) -> Value:
        if not self.recorder.frame.module.is_runtime:
            raise Unsupported("a call of malloc_usable_size")

        def size(leaf: Term) -> Term:
            target = self.memory.object(leaf)
            return target.size if target else const(1, 64)  # So that an access finds what is wrong with the pointer.

        return self.size_t(build.map_choices(self.recorder.state.narrowed(pointer).provenance, size))

    def free(self, pointer: Value) -> None:
        recorder = self.recorder
        recorder.check(
            build.is_(recorder.defined(pointer).bits, 0), Fault.LIFETIME, "free is given what malloc did not return"
        )
        for leaf in leaves(pointer.provenance):
            elsewhere, target = (
                build.not_(recorder.state.decide(build.equal(pointer.provenance, leaf))),
                self.memory.object(leaf),
            )
            content = target and self.memory.content(target)
            if leaf is LOST:
                recorder.check(elsewhere, Fault.UNSUPPORTED, LOST_POINTER)
            elif target and content and target.kind == "heap":
                recorder.check(build.or_(elsewhere, content.live), Fault.LIFETIME, "memory is freed twice")
                self.memory.observe(Access(build.not_(elsewhere), target, const(0, 64), target.size, writing=True))
                content = recorder.state.memory[target.number] = content.copy()
                content.live = build.and_(content.live, elsewhere)
            elif leaf is not NO_PROVENANCE:
                recorder.check(
                    elsewhere, Fault.LIFETIME, "free is given what malloc did not return, or was freed before"
                )
