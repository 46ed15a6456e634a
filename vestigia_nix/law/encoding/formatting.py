"""printf and its kin. What they print does not matter, but what they read and what they write to a buffer does."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from vestigia_nix.law.encoding.buffers import MOST_BYTES, Buffers, overlap
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.encoding.values import Value, choose, number, uninitialised
from vestigia_nix.law.encoding.variadic import Argument, Variadic
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.front.ir import Instruction, Unsupported
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, const, to_signed

# The position of each one's format. With a `v` in front, it takes a va_list.
_FORMATS = {"printf": 0, "fprintf": 1, "dprintf": 1, "syslog": 1, "warn": 0, "warnx": 0, "sprintf": 1, "snprintf": 2}
_TEXTS = ("puts", "fputs", "perror")  # These print their first argument.
_LETTERS = ("putchar", "putc", "fputc", "fflush", "fwrite")
FORMATTERS = {*_FORMATS, *(f"v{name}" for name in _FORMATS), *_TEXTS, *_LETTERS}
PRINTS = {name for name in FORMATTERS if not re.fullmatch("v?sn?printf", name)}
_PART = re.compile(r"[^%]+|%([-+ #0']*)(\*|\d*)(?:\.(\*|\d*))?(hh|ll|[hljzt]?)(.?)", re.DOTALL)
_BASES = {"d": 10, "i": 10, "u": 10, "o": 8, "x": 16, "X": 16}
_LONGEST = {"p": 18, "m": 128, "f": 320}  # A double has up to 309 digits before its point.


class _Text(NamedTuple):
    length: Term
    letters: list[Term] | None  # None if we do not work them out.
    longest: int
    source: Value | None = None  # The string that it is a copy of.
    is_letter: bool = False


def _literal(text: str) -> _Text:
    return _Text(const(len(text), 64), [const(ord(letter), 8) for letter in text], len(text))


def _at_least(length: Term, least: int) -> Term:
    return build.ite(build.less(length, const(least, 64)), const(least, 64), length)


class Formatting:
    def __init__(self, buffers: Buffers, variadic: Variadic) -> None:
        self.buffers, self.variadic = buffers, variadic
        self.memory, self.recorder = buffers.memory, buffers.recorder

    def call(self, name: str, call: Instruction, arguments: list[Value]) -> Value:
        stem = name.removeprefix("v")
        position = _FORMATS.get(stem, 0)
        if len(arguments) <= position + (stem != name) + 2 * (name == "fwrite"):
            raise Unsupported(f"a call of {name} with too few arguments")
        for argument in arguments[: position + 1]:
            self.recorder.defined(argument)
        if name in _TEXTS:
            self.buffers.string_length(arguments[0])
        elif name == "fwrite":
            size = build.binary("mul", *map(self.buffers.length, arguments[1:3]))
            self.memory.targets(arguments[0], size, writing=False)
        elif stem in _FORMATS:
            given = [(operand.type, value) for operand, value in zip(call.operands[1:], arguments, strict=True)]
            given = given[position + 1 :] if stem == name else self.variadic.remaining(arguments[position + 1])
            parts = list(self.parts(name, arguments[position], iter(given), exact=name not in PRINTS))
            if name not in PRINTS:
                return self.write(arguments[0], parts, self.buffers.length(arguments[1]) if position == 2 else None)
        if call.result not in self.recorder.frame.function.kept:
            return uninitialised(call.type.bits or 32)
        return number(self.recorder.draw(call.type.bits, Name(f"(the result of {name})", signed=True), native=False))

    def letters(self, text: Value, length: Term) -> list[Term]:
        targets = self.memory.targets(text, length, writing=False)
        return self.buffers.bytes_at(targets, text, self.buffers.extent(length, targets))

    def parts(self, name: str, format_: Value, given: Iterator[Argument], *, exact: bool) -> Iterator[_Text]:
        length = self.buffers.scan(format_, const(0, 8))
        letters = self.letters(format_, length)
        if any(letter.op != "const" for letter in (length, *letters)):
            raise Unsupported(f"a call of {name} whose format is not a constant")
        for part in _PART.finditer("".join(chr(letter.value) for letter in letters)):
            flags, width, precision, size, kind = part.groups()
            if kind in (None, "%"):
                yield _literal(kind or part[0])
                continue
            if not kind or kind not in "diuoxXcspmfFeEgGaA" or (size and kind in "cs"):
                raise Unsupported(f"a call of {name} with an unusual conversion, {part[0]}")
            counts = [self.count(count, given, part[0]) for count in (width, precision)]
            if kind == "s":
                text = self.string(self.take(given, "ptr", 64, part[0]), counts[1])
            elif kind in _BASES or kind == "c":
                bits = 64 if size in ("ll", "j") else self.buffers.size_bits if size in ("l", "z", "t") else 32
                value = self.recorder.integer(self.take(given, "int", bits, part[0]))
                value = build.resize(value, 8 if kind == "c" else {"hh": 8, "h": 16}.get(size, bits))
                text = _Text(const(1, 64), [value], 1) if kind == "c" else _number(value, kind, flags, counts)
            else:
                if kind != "m":
                    self.take(given, "ptr" if kind == "p" else "float", 64, part[0])
                text = self.opaque(kind, counts[1]) if exact else _literal("")
            if exact and any(count and count.op != "const" for count in counts[: 1 if kind == "s" else 2]):
                raise Unsupported(f"a call of {name} whose width or precision is not a constant")
            yield _padded(text, flags, _constant(counts[0]))._replace(source=text.source, is_letter=kind == "c")

    def count(self, text: str | None, given: Iterator[Argument], conversion: str) -> Term | None:
        if text == "*":
            return build.resize(self.recorder.integer(self.take(given, "int", 32, conversion)), 64, signed=True)
        return None if text is None else const(min(int(text[:9] or 0), 1 << 16), 64)

    def take(self, given: Iterator[Argument], kind: str, bits: int, conversion: str) -> Value:
        type_, value = next(given, (None, None))
        matches = type_ and (type_.kind, type_.bits) == (kind, bits)
        message = f"the conversion {conversion} of a format has no argument of its type"
        self.recorder.check(TRUE if matches else FALSE, Fault.UNDEFINED, message, visible=FALSE)
        assert value
        return self.recorder.defined(value)

    def string(self, text: Value, most: Term | None) -> _Text:
        length = self.buffers.scan(text, const(0, 8), most)
        letters = self.letters(text, length) if length.op == "const" else None
        return _Text(length, letters, min(length.high, MOST_BYTES), text)

    def opaque(self, kind: str, precision: Term | None) -> _Text:
        longest = _LONGEST.get(kind, _LONGEST["f"]) + max(_constant(precision), 0)
        length = build.resize(self.recorder.draw(32, Name("(a length of formatted text)"), native=False), 64)
        return _Text(build.plus(build.binary("urem", length, const(longest, 64)), 1), None, longest)

    def write(self, to: Value, parts: list[_Text], room: Term | None) -> Value:
        """The length is exact, and so are the letters up to the first part that we do not work out."""
        total = kept = build.linear(64, [(part.length, 1) for part in parts])
        ends = build.nonzero(room) if room else TRUE
        if room:
            kept = build.ite(build.less(total, room), total, build.ite(ends, build.plus(room, -1), room))
        size = build.add(kept, build.resize(ends, 64))
        targets = self.memory.targets(to, size, writing=True)
        for part in parts:
            if part.source:
                apart = build.not_(overlap(to, size, part.source, build.plus(part.length, 1)))
                self.recorder.check(apart, Fault.UNDEFINED, "a string is printed into its own buffer", visible=FALSE)
        known: list[Term] = []
        for part in parts:
            if part.letters is None:
                break
            known += part.letters
        most = min(sum(part.longest for part in parts) + 1, room.high if room else 1 << 62)
        pieces = []
        # A %c can put a zero into the text. Other letters are not zero.
        may_be_zero = any(letter.low == 0 for part in parts if part.is_letter for letter in part.letters or ())
        for at in range(len(self.buffers.extent(const(most, 64), targets))):
            letter = known[at] if at < len(known) else self.any_letter(parts, may_be_zero=may_be_zero)
            is_end = build.is_(kept, at)
            pieces.append((build.less(const(at, 64), size), choose(is_end, number(const(0, 8)), number(letter))))
        self.memory.put_all(targets, to.bits, pieces)
        if ends is TRUE and len(targets) == 1 and not may_be_zero:
            self.buffers.printed[self.memory.content(targets[0].object), to] = kept
        return number(build.resize(total, 32))

    def any_letter(self, parts: list[_Text], *, may_be_zero: bool) -> Term:
        if all(part.letters is not None for part in parts):
            return const(0, 8)
        letter = self.recorder.draw(8, Name("(a formatted letter)"), native=False)
        return letter if may_be_zero else build.ite(build.is_(letter, 0), const(1, 8), letter)


def _constant(count: Term | None) -> int:
    return to_signed(count.value, 64) if count and count.op == "const" else -1 if count is None else 0


def _number(value: Term, kind: str, flags: str, counts: list[Term | None]) -> _Text:
    base, precision, wide = _BASES[kind], _constant(counts[1]), build.resize(value, 64, signed=kind in "di")
    negative = build.less(wide, const(0, 64), signed=True) if kind in "di" else FALSE
    magnitude = build.ite(negative, build.times(wide, -1), wide)
    if "#" in flags and base == 8:
        raise Unsupported("a format with the unusual conversion %#o")
    positive = ("+" if "+" in flags else " " if " " in flags else "") if kind in "di" else ""
    prefix = build.ite(negative, const(1, 64), const(len(positive), 64))
    if "#" in flags and base == 16:
        prefix = build.ite(build.is_(wide, 0), prefix, const(2, 64))
    least = precision if precision >= 0 else 1
    if precision < 0 and "0" in flags and "-" not in flags and prefix.op == "const":
        least = max(_constant(counts[0]) - prefix.value, 1)
    powers = [base**exponent for exponent in range(least, 64) if base**exponent <= magnitude.high]
    more = [(build.resize(build.at_most(const(power, 64), magnitude), 64), 1) for power in powers]
    length = build.linear(64, [(prefix, 1), *more], least)
    if length.op != "const" or (base == 10 and magnitude.op != "const") or (prefix.value and base == 16):
        return _Text(length, None, least + len(powers) + 2)
    letters = _literal("-" if negative is TRUE else positive).letters or []
    for exponent in reversed(range(length.value - prefix.value)):
        shifted = build.binary("udiv", magnitude, const(base**exponent, 64)) if base**exponent >> 64 == 0 else None
        digit = build.resize(build.binary("urem", shifted, const(base, 64)), 8) if shifted else const(0, 8)
        first_letter = build.plus(digit, ord("A" if kind == "X" else "a") - 10)
        letters.append(build.ite(build.less(digit, const(10, 8)), build.plus(digit, ord("0")), first_letter))
    return _Text(length, letters, len(letters))


def _padded(text: _Text, flags: str, width: int) -> _Text:
    if text.letters is None:
        return _Text(_at_least(text.length, abs(width)), None, max(text.longest, abs(width)))
    spaces = [const(ord(" "), 8)] * (abs(width) - len(text.letters))
    letters = text.letters + spaces if "-" in flags or width < 0 else spaces + text.letters
    return _Text(const(len(letters), 64), letters, len(letters))
