"""Terms: a shared graph of exact bit-vector operations. A term of width 1 is a truth value.

Equal terms are the same object, and `serial` orders them, so that nothing depends on addresses or hash seeds.
"""

from collections.abc import Container, Iterable
from functools import cache
from itertools import count
from typing import Any

MOST_CHOICES = 16


class Term:
    __slots__ = ("args", "array", "choices", "high", "low", "ones", "op", "serial", "value", "weight", "width")

    def __init__(self, op: str, width: int, args: tuple["Term", ...], value: Any, array: bool) -> None:
        self.op = op
        self.width = width  # Of an element, if this is an array. Arrays have 64-bit indices.
        self.args = args
        self.value = value  # A constant's number, an extract's lowest bit, or a sum's (constant, coefficients).
        self.array = array
        self.serial = next(_serials)
        self.low, self.high, self.ones = _bounds(self)  # Its unsigned range, and the bits that can be set.
        self.choices: frozenset[int] | None = None  # Its values, if it is a small tree of constants.
        self.weight = 1  # The number of that tree's leaves.
        if op == "const":
            self.choices = frozenset((value,))
        elif op == "ite" and args[1].choices and args[2].choices:
            self.weight = min(args[1].weight + args[2].weight, 1 << 20)
            both = args[1].choices | args[2].choices
            self.choices = both if len(both) <= MOST_CHOICES else None

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1

    def __repr__(self) -> str:
        return f"<{self.op}{self.width} {self.value if not self.args else self.serial}>"


_serials = count()
_table: dict[tuple[Any, ...], Term] = {}


def node(op: str, width: int, args: tuple[Term, ...], value: Any = None, *, array: bool = False) -> Term:
    """The term exactly as given. `build` has the constructors that simplify."""
    key = op, width, args, value
    found = _table.get(key)
    if found is None:
        found = _table[key] = Term(op, width, args, value, array)
    return found


@cache
def const(value: int, width: int) -> Term:
    return node("const", width, (), value & ((1 << width) - 1))


def variable(width: int, *, signed: bool = False, array: bool = False) -> Term:
    """A new unknown. `signed` changes no meaning; it says which reading of its bits is the likely one."""
    return Term("var", width, (), signed, array)


def like(term: Term) -> Term:
    return variable(term.width, signed=term.op == "var" and term.value, array=term.array)


def to_signed(value: int, width: int) -> int:
    return value - (1 << width) if value >> (width - 1) else value


def signed_range(term: Term) -> tuple[int, int]:
    if term.op == "sext":
        return signed_range(term.args[0])
    half = 1 << (term.width - 1)
    if term.high < half or term.low >= half:
        return to_signed(term.low, term.width), to_signed(term.high, term.width)
    return -half, half - 1


def alignment(term: Term) -> int:
    """A power of two that divides each of its values."""
    return term.ones & -term.ones or 1 << term.width


def below(roots: Iterable[Term], known: Container[Term] = ()) -> list[Term]:
    """The roots and all that they are made of, arguments first, without entering what is `known`."""
    seen: set[Term] = set()
    stack = list(roots)
    while stack:
        term = stack.pop()
        if term not in seen and term not in known:
            seen.add(term)
            stack += term.args
    return sorted(seen, key=serial_of)


def serial_of(term: Term) -> int:
    return term.serial


def variables(roots: Iterable[Term]) -> list[Term]:
    return [term for term in below(roots) if term.op == "var"]


def mixes_bits(roots: Iterable[Term]) -> bool:
    """Whether they do more with numbers than to add, compare and choose."""
    return any(term.op in ("bxor", "bor", "concat", "extract", "mul") for term in below(roots))


def _bounds(term: Term) -> tuple[int, int, int]:
    op, args, mask = term.op, term.args, term.mask
    if op == "const":
        return term.value, term.value, term.value
    low, high, ones = 0, mask, mask
    if not args or term.array or term.width == 1:
        return low, high, ones
    first, last = args[0], args[-1]
    if op == "ite":
        low, high, ones = min(args[1].low, last.low), max(args[1].high, last.high), args[1].ones | last.ones
        if first.op == "ult" and first.args in (args[1:], args[:0:-1]):  # The lesser or the greater of two.
            pick = min if first.args[0] is args[1] else max
            low, high = pick(args[1].low, last.low), pick(args[1].high, last.high)
    elif op == "sum":
        low, high, ones = _sum_bounds(term)
    elif op == "zext":
        low, high, ones = first.low, first.high, first.ones
    elif op == "band":
        high, ones = min(first.high, last.high), first.ones & last.ones
    elif op in ("bor", "bxor"):
        ones = first.ones | last.ones
    elif op == "concat":
        low, high = first.low << last.width | last.low, first.high << last.width | last.high
        ones = first.ones << last.width | last.ones
    elif op == "extract":
        ones = first.ones >> term.value & mask
        if first.high >> term.value <= mask:
            low, high = first.low >> term.value, first.high >> term.value
    elif op == "lshr":
        high = first.high >> min(last.low, term.width)
        ones = first.ones >> last.value if last.op == "const" else mask
    elif op == "udiv" and last.low:
        high = first.high // last.low
    elif op == "urem":
        high = min(first.high, last.high - 1) if last.low else first.high
    elif op == "mul" and first.high * last.high <= mask:
        low, high = first.low * last.low, first.high * last.high
    high = min(high, ones)
    return low, high, ones & ((1 << high.bit_length()) - 1)


def _sum_bounds(term: Term) -> tuple[int, int, int]:
    constant, coefficients = term.value
    low = high = steps = constant
    for argument, coefficient in zip(term.args, coefficients, strict=True):
        factor = to_signed(coefficient, term.width)
        low += factor * (argument.low if factor > 0 else argument.high)
        high += factor * (argument.high if factor > 0 else argument.low)
        steps |= coefficient * alignment(argument)
    ones = term.mask & -(steps & -steps)
    if low >> term.width != high >> term.width:
        return 0, term.mask, ones
    return low & term.mask, high & term.mask, ones


TRUE, FALSE = const(1, 1), const(0, 1)
