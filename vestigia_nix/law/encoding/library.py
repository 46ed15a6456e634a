"""The functions that a law may call without defining them: inputs, assertions, and a little of the C library."""

import re
from collections.abc import Callable
from typing import Any

from vestigia_nix.law.encoding import arithmetic
from vestigia_nix.law.encoding.memory import Memory, Target
from vestigia_nix.law.encoding.recorder import PathEnds, site_of
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.encoding.values import LOST, NO_ORIGIN, Span, Value, choose, joined, leaves, number, object_of
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.front.ir import Instruction, Unsupported
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, const

ASSERTIONS = ("gp_assert", "qp_assert", "__VERIFIER_assert")
ASSUMPTIONS = ("gp_assume", "qp_assume", "__VERIFIER_assume")
INVARIANT = "vestigia_invariant"
ERRORS = ("reach_error", "__VERIFIER_error")
DRAW = re.compile(r"(?:__VERIFIER_)?nondet_(\w+)")
# The names of the inputs that the C library makes up.
ALLOCATION, MAGNITUDE = "(an allocation fails)", "(the magnitude of memcmp's result, less 1)"
MOST_BYTES = 1 << 16  # In one call of memcpy and its like.
MOST_VARIABLE_BYTES = 256  # The same, when the length is not a constant.
_SIGNED = re.compile(r"char|short|int|long|longlong|int128|[is]\d+|int\d+_t|ssize_t")
# Each with the position of its text, if it takes one.
_OUTPUT = {"printf": 0, "fprintf": 1, "puts": 0, "fputs": 0, "putchar": None, "fflush": None}
_CONVERSION = re.compile(r"%[-+ #0]*\d*(?:\.\d*(?!s))?(?:hh|ll|[hljzt](?!s))?([diouxXcps%]?)")
_BYTE_ORDER = {"htons": 16, "ntohs": 16, "htonl": 32, "ntohl": 32}
_SANITIZED = {
    "add_overflow": (Fault.OVERFLOW, "a signed addition overflows"),
    "sub_overflow": (Fault.OVERFLOW, "a signed subtraction overflows"),
    "mul_overflow": (Fault.OVERFLOW, "a signed multiplication overflows"),
    "negate_overflow": (Fault.OVERFLOW, "a negation overflows"),
    "divrem_overflow": (Fault.DIVISION, "a division by zero, or one that overflows"),
    "shift_out_of_bounds": (Fault.SHIFT, "a shift by a count out of range, or of a signed value that does not fit"),
    "out_of_bounds": (Fault.BOUNDS, "an index is outside its array"),
    "load_invalid_value": (Fault.UNDEFINED, "a bool holds neither 0 nor 1"),
    "vla_bound_not_positive": (Fault.UNDEFINED, "an array's length is not positive"),
    "invalid_builtin": (Fault.UNDEFINED, "a builtin that counts zeros is given 0"),
}


def failure(name: str, *, sv_comp: bool) -> tuple[Fault, str] | None:
    """What it means that a function without a body is called, if that always fails."""
    if name in ERRORS or name == "__assert_fail":
        return Fault.ASSERTION, "an assertion fails"
    if name.startswith("__ubsan_handle_"):
        check = re.sub(r"^__ubsan_handle_|(_minimal)?(_abort)?$", "", name)
        return _SANITIZED.get(check, (Fault.UNDEFINED, f"the sanitizer's check {check} fails"))
    if name in ("llvm.trap", "llvm.ubsantrap") or (name == "abort" and not sv_comp):
        return Fault.ABORT, "the program aborts"
    return None


def is_output(name: str | None) -> bool:
    return name in _OUTPUT


class Library:
    def __init__(self, memory: Memory, *, sv_comp: bool) -> None:
        self.memory = memory
        self.recorder = memory.recorder
        self.sv_comp = sv_comp
        self.functions: dict[str, tuple[int, Callable[..., Any]]] = {
            "nondet_bytes": (2, self.draw_bytes),
            "malloc": (1, self.allocate),
            "calloc": (2, self.allocate),
            "free": (1, self.free),
            "memcpy": (3, self.copy_apart),
            "memmove": (3, self.copy),
            "memset": (3, self.set),
            "memcmp": (3, self.compare),
            "bcmp": (3, self.compare),
            "strlen": (1, self.string_length),
            **dict.fromkeys(("bzero", "explicit_bzero"), (2, lambda to, n: self.set(to, number(const(0, 8)), n))),
        }

    def call(self, name: str, call: Instruction, arguments: list[Value]) -> Any:
        recorder = self.recorder
        if fails := failure(name, sv_comp=self.sv_comp):
            recorder.fail(*fails)
        if name.startswith("llvm."):
            return self.intrinsic(name, arguments)
        if name in ("exit", "_exit", "_Exit", "abort"):
            raise PathEnds
        if name in self.functions and len(arguments) == self.functions[name][0]:
            return self.functions[name][1](*arguments)
        if name in (*ASSERTIONS, *ASSUMPTIONS, INVARIANT) and len(arguments) == 1:
            return self.state(name, build.nonzero(recorder.integer(arguments[0])))
        if (draw := DRAW.fullmatch(name)) and call.type.kind == "int" and call.type.bits <= 64 and not arguments:
            variable = recorder.frame.module.debug.name(recorder.frame.function.destination(call), 0, 0)
            signed = bool(_SIGNED.fullmatch(draw[1]))
            return number(recorder.draw(call.type.bits, Name(variable.text if variable else f"{name}()", signed)))
        if call.type.bits == _BYTE_ORDER.get(name) and [each.bits.width for each in arguments] == [call.type.bits]:
            return number(arithmetic.INTRINSICS["bswap"](recorder.integer(arguments[0])))
        if is_output(name):
            self.output(name, arguments)
            return Value(const(0, 32), LOST, const(0, 32))  # Its result is not modelled, so it may not be used.
        raise Unsupported(f"a call of {name}, which none of the source files defines")

    def state(self, name: str, condition: Term) -> None:
        if name in ASSUMPTIONS:
            if not self.recorder.state.assume(condition):
                raise PathEnds
        elif name == INVARIANT:
            self.recorder.check(condition, Fault.INVARIANT, "a written invariant is false")
        else:
            self.recorder.reach()
            self.recorder.check(condition, Fault.ASSERTION, "an assertion fails")

    def output(self, name: str, arguments: list[Value]) -> None:
        """What is printed does not matter, but each string must end."""
        for argument in arguments:
            self.recorder.defined(argument)
        if (position := _OUTPUT[name]) is None or position >= len(arguments):
            return
        text, *given = arguments[position:]
        length = self.string_length(text).bits
        if not name.endswith("printf"):
            return
        targets = self.memory.targets(text, length, writing=False)
        letters = self.bytes_at(targets, text, self.extent(length, targets))
        if any(letter.op != "const" for letter in (length, *letters)):
            raise Unsupported(f"a call of {name} whose format is not a constant")
        for conversion in _CONVERSION.finditer("".join(chr(letter.value) for letter in letters)):
            if conversion[1] != "%" and not (conversion[1] and given):
                raise Unsupported(f"a call of {name} with too few arguments, or an unusual conversion")
            if conversion[1] == "s":
                self.string_length(given[0])
            given = given[conversion[1] != "%" :]

    def intrinsic(self, name: str, arguments: list[Value]) -> Any:
        kind = name.split(".")[1]
        if kind in ("memcpy", "memmove", "memset"):
            return self.functions[kind][1](*arguments[:3])
        if name.startswith("llvm.is.constant"):
            return number(FALSE)
        if kind == "threadlocal":
            return arguments[0]
        if kind == "prefetch":
            return None
        if kind in ("va_start", "va_copy", "va_end"):
            raise Unsupported("a variable argument list")
        if kind != "assume" and kind not in arithmetic.INTRINSICS and ".with.overflow." not in name:
            raise Unsupported(f"the builtin {name}")
        terms = [self.recorder.integer(argument) for argument in arguments]
        if kind == "assume":
            return self.recorder.check(terms[0], Fault.UNDEFINED, "what __builtin_assume is given is false")
        if kind in arithmetic.INTRINSICS:
            return number(arithmetic.INTRINSICS[kind](*terms))
        overflow = arithmetic.overflows(kind[1:], *terms, signed=kind[0] == "s")
        return [number(arithmetic.wrapping(kind[1:], *terms)), number(overflow)]

    def length(self, value: Value) -> Term:
        return build.resize(self.recorder.integer(value), 64)

    def extent(self, length: Term, *accesses: list[Target]) -> list[Term]:
        """For each byte that a call of this length may touch, whether it does."""
        most = min(
            self.recorder.state.range_of(length, signed=False)[1],
            *(max((target.end - target.start for target in targets), default=0) for targets in accesses),
        )
        limit = MOST_BYTES if length.op == "const" else MOST_VARIABLE_BYTES
        if most > limit:
            self.recorder.check(
                build.at_most(length, const(limit, 64)), Fault.UNSUPPORTED, f"more than {limit:,} bytes in one call"
            )
        return [build.less(const(at, 64), length) for at in range(min(most, limit))]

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
        extent = self.extent(length, reads, writes)
        self.memory.put_all(writes, to.bits, list(zip(extent, self.read(reads, source.bits, extent), strict=False)))
        return to

    def copy_apart(self, to: Value, source: Value, size: Value) -> Value:
        """Equal pointers are allowed, since clang makes this call for the assignment of a struct to itself."""
        length = self.length(size)
        same = build.equal(object_of(to.origin), object_of(source.origin))
        near = [build.less(build.subtract(a.bits, b.bits), length) for a, b in ((to, source), (source, to))]
        overlap = build.and_(
            same, build.nonzero(to.origin), build.not_(build.equal(to.bits, source.bits)), build.or_(*near)
        )
        self.copy(to, source, size)
        self.recorder.check(build.not_(overlap), Fault.UNDEFINED, "memcpy is given ranges that overlap")
        return to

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
        extent = self.extent(length, targets)
        if length.op == "const" == to.bits.op:
            sizes = [min(-to.bits.value % 8, len(extent))]
            sizes += [8] * ((len(extent) - sizes[0]) // 8) + [(len(extent) - sizes[0]) % 8]
            self.memory.put_all(targets, to.bits, [(TRUE, joined([value] * size)) for size in sizes if size])
        else:
            self.memory.put_all(targets, to.bits, [(when, value) for when in extent])
        return to

    def draw_bytes(self, to: Value, size: Value) -> None:
        length = self.length(size)
        targets = self.memory.targets(to, length, writing=True)
        extent = self.extent(length, targets)
        known = len(targets) == 1 and to.bits.op == "const"

        def name(at: int, count: int) -> Name:
            return targets[0].object.name(to.bits.value + at, count) if known else Name(f"nondet_bytes()[{at}]")

        whole = length.op == "const" and length.value in (2, 4, 8) and "*" not in name(0, length.value).text
        step = length.value if whole else 1
        pieces = [
            (extent[at], number(self.recorder.draw(step * 8, name(at, step), when=extent[at])))
            for at in range(0, len(extent), step)
        ]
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

    def string_length(self, text: Value) -> Value:
        going, total = TRUE, []
        for at in range(MOST_VARIABLE_BYTES):
            pointer = text._replace(bits=build.plus(text.bits, at))
            targets = self.memory.targets(pointer, build.resize(going, 64), writing=False)
            going = build.and_(going, build.nonzero(self.bytes_at(targets, pointer, [going])[0]))
            if going is FALSE:
                break
            total.append((build.resize(going, 64), 1))
        self.recorder.check(build.not_(going), Fault.UNSUPPORTED, f"a string of {MOST_VARIABLE_BYTES} bytes or more")
        return number(build.linear(64, total))

    def allocate(self, *factors: Value) -> Value:
        recorder, size = self.recorder, self.length(factors[0])
        fails = FALSE
        if zeroed := len(factors) == 2:
            fails = arithmetic.overflows("mul", size, self.length(factors[1]), signed=False)
            size = build.binary("mul", size, self.length(factors[1]))
        if not self.sv_comp:
            fails = build.or_(fails, recorder.draw(1, Name(ALLOCATION)))
        fails = build.or_(fails, build.less(size, const(0, 64), signed=True))
        label = f"heap@{site_of(recorder.frame).place.line}"
        key = (*recorder.frame.path, recorder.frame.at)
        target = self.memory.create(
            key, "heap", size, lambda at, count: Name(f"{label}[{at}:{at + count}]"), zeroed=zeroed
        )
        recorder.state.memory[target.number] = target.empty()
        return target.pointer._replace(origin=build.ite(fails, NO_ORIGIN, target.pointer.origin))

    def free(self, pointer: Value) -> None:
        recorder = self.recorder
        recorder.check(
            build.is_(recorder.defined(pointer).bits, 0), Fault.LIFETIME, "free is given what malloc did not return"
        )
        for leaf in leaves(pointer.origin):
            elsewhere, target = (
                build.not_(recorder.state.decide(build.equal(pointer.origin, leaf))),
                self.memory.object(leaf),
            )
            content = target and self.memory.content(target)
            if leaf is LOST:
                recorder.check(elsewhere, Fault.UNSUPPORTED, "a pointer that a loop allocates or keeps in a long array")
            elif target and content and target.kind == "heap":
                recorder.check(build.or_(elsewhere, content.live), Fault.LIFETIME, "memory is freed twice")
                content = recorder.state.memory[target.number] = content.copy()
                content.live = build.and_(content.live, elsewhere)
            elif leaf is not NO_ORIGIN:
                recorder.check(
                    elsewhere, Fault.LIFETIME, "free is given what malloc did not return, or was freed before"
                )
