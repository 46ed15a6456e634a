"""Multiplication, division, shifts and bitwise operations, and taking numbers apart and together."""

from functools import cache

from vestigia_nix.law.logic.build.booleans import and_, ite, map_choices, not_, or_
from vestigia_nix.law.logic.build.comparisons import equal, nonzero
from vestigia_nix.law.logic.build.sums import MOST_LEAVES, linear, times
from vestigia_nix.law.logic.evaluate import binary_operation
from vestigia_nix.law.logic.term import Term, const, node, to_signed

WIDEST_NUMBER = 256  # Wider concatenations keep their shape, so that a chain of n is not of size n squared.


def binary(op: str, left: Term, right: Term) -> Term:
    """Multiplication, the divisions, the shifts and the bitwise operations."""
    width = left.width
    if left.op == "const" == right.op:
        return const(binary_operation(op, width)(left.value, right.value), width)
    if width == 1 and op in ("band", "bor", "bxor"):
        return and_(left, right) if op == "band" else or_(left, right) if op == "bor" else not_(equal(left, right))
    commutes = op in ("mul", "band", "bor", "bxor")
    if commutes and (left.op == "const" or (right.op != "const" and left.serial > right.serial)):
        left, right = right, left
    if op in ("sdiv", "srem", "ashr") and not max(left.high, right.high) >> (width - 1):
        op = {"sdiv": "udiv", "srem": "urem", "ashr": "lshr"}[op]
    if right.op == "const":
        return _by_constant(op, left, right)
    if left is right and op in ("band", "bor", "bxor"):
        return const(0, width) if op == "bxor" else left
    if op in ("band", "bor", "bxor") and left.choices == right.choices == frozenset((0, 1)):
        return resize(binary(op, nonzero(left), nonzero(right)), width)
    if op == "bxor":
        for one, other in ((left, right), (right, left)):
            if one.op == "bxor" and other in one.args:
                return one.args[one.args[0] is other]
    if op in ("bor", "bxor") and not width % 8 and (assembled := _from_bytes(left, right)):
        return assembled
    return node(op, width, (left, right))


def _from_bytes(left: Term, right: Term) -> Term | None:
    """The concatenation that C spells as `high << 8 | low`, if no byte can be set on both sides."""
    places = range(left.width - 8, -1, -8)
    if any(left.ones >> at & 255 and right.ones >> at & 255 for at in places):
        return None
    return concat_all([extract(left if left.ones >> at & 255 else right, at, 8) for at in places])


def _by_constant(op: str, left: Term, right: Term) -> Term:
    number, width = right.value, left.width
    power = number > 0 and number & (number - 1) == 0
    if left.choices and left.weight <= MOST_LEAVES:
        return map_choices(left, lambda leaf: binary(op, leaf, right))
    if op == "mul":
        return times(left, number)
    if op == "shl":
        return times(left, 1 << min(number, width))
    if op == "udiv" and power:
        return binary("lshr", left, const(number.bit_length() - 1, width))
    if op == "urem" and power:
        return binary("band", left, const(number - 1, width))
    if op == "band" and left.ones & number in (0, left.ones):
        return left if left.ones & number else const(0, width)
    if op == "lshr" and not left.high >> min(number, width):
        return const(0, width)
    if op in ("bor", "bxor", "lshr", "ashr") and not number:
        return left
    return node(op, width, (left, right))


def extract(term: Term, low: int, width: int) -> Term:
    if width == term.width:
        return term
    if term.choices:
        return map_choices(term, lambda leaf: const(leaf.value >> low, width))
    if not term.ones >> low & ((1 << width) - 1):
        return const(0, width)
    if width == 1:
        return nonzero(binary("band", term, const(1 << low, term.width)))
    if term.op == "extract":
        return extract(term.args[0], low + term.value, width)
    if term.op in ("zext", "sext", "concat"):
        lower = term.args[-1]
        if low + width <= lower.width:
            return extract(lower, low, width)
        if term.op == "concat" and low >= lower.width:
            return extract(term.args[0], low - lower.width, width)
        if term.op != "concat" and not low:
            return extend(term.op, lower, width)
        if term.op == "concat" and min(lower.width - low, low + width - lower.width) > 1:
            above = low + width - lower.width
            return concat(extract(term.args[0], 0, above), extract(lower, low, width - above))
    if term.op == "sum" and term.value in ((0, (1 << shift,)) for shift in range(low + 1)):
        return extract(term.args[0], low + 1 - term.value[1][0].bit_length(), width)
    if term.op == "band" and term.args[1].op == "const" and not ~term.args[1].value >> low & ((1 << width) - 1):
        return extract(term.args[0], low, width)
    if term.op == "lshr" and term.args[1].op == "const" and low + term.args[1].value + width <= term.width:
        return extract(term.args[0], low + term.args[1].value, width)
    if not low and term.op in ("sum", "band", "bor", "bxor") and all(_is_widened(part, width) for part in term.args):
        narrow = [extract(part, 0, width) for part in term.args]  # Undoes C's promotions.
        if term.op != "sum":
            return binary(term.op, *narrow)
        return linear(width, zip(narrow, term.value[1], strict=True), term.value[0])
    return node("extract", width, (term,), low)


def _is_widened(term: Term, width: int) -> bool:
    return term.op == "const" or (term.op in ("zext", "sext") and term.args[0].width <= width)


@cache
def concat(high: Term, low: Term) -> Term:
    """Nested to the right with neighbours joined, so that a number that is taken apart comes together again."""
    width = high.width + low.width
    if joined := _joined(high, low):
        return joined
    if not high.high:
        return resize(low, width)
    if width <= WIDEST_NUMBER:
        if high.op == "zext":
            return resize(concat(high.args[0], low), width)
        if high.op == "concat":
            return concat(high.args[0], concat(high.args[1], low))
        if low.op == "concat" and (joined := _joined(high, low.args[0])):
            return concat(joined, low.args[1])
    return node("concat", width, (high, low))


def _joined(high: Term, low: Term) -> Term | None:
    width = high.width + low.width
    if high.op == "const" == low.op:
        return const(high.value << low.width | low.value, width)
    if high.op == "extract" and high.value >= low.width:
        start = high.value - low.width
        if high.args[0].op != "concat" and extract(high.args[0], start, low.width) is low:
            return extract(high.args[0], start, width)
    if high.op == "ite" == low.op and high.args[0] is low.args[0] and width <= WIDEST_NUMBER:
        return ite(high.args[0], concat(high.args[1], low.args[1]), concat(high.args[2], low.args[2]))
    return None


def pieces(term: Term) -> list[Term]:
    """What it is a concatenation of, most significant first and without leading zeros."""
    return [piece for part in term.args for piece in pieces(part)] if term.op in ("concat", "zext") else [term]


def concat_all(parts: list[Term]) -> Term:
    """Most significant first."""
    half = len(parts) // 2
    return concat(concat_all(parts[:half]), concat_all(parts[half:])) if half else parts[0]


def resize(term: Term, width: int, *, signed: bool = False) -> Term:
    return extract(term, 0, width) if width <= term.width else extend("sext" if signed else "zext", term, width)


def extend(op: str, term: Term, width: int) -> Term:
    if term.width == 1:
        return ite(term, const(-1 if op == "sext" else 1, width), const(0, width))
    if not term.high >> (term.width - 1):
        op = "zext"
    if term.choices:
        return map_choices(
            term, lambda leaf: const(to_signed(leaf.value, leaf.width) if op == "sext" else leaf.value, width)
        )
    return node(op, width, term.args if term.op == op else (term,))
