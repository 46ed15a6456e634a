"""Constructors of terms. Each simplifies, and none changes a meaning."""

from collections.abc import Callable, Iterable
from functools import cache

from vestigia_nix.law.logic.evaluate import binary_operation
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, below, const, node, serial_of, signed_range, to_signed

# Longer sums and conjunctions stay nested, so that a chain of n of them is not of size n squared.
_WIDEST = 12
WIDEST_NUMBER = 256  # Wider concatenations keep their shape, for the same reason.
_HEAVIEST = 32  # Arithmetic on a larger tree of constants is not worth a copy of the tree.


def not_(term: Term) -> Term:
    if term.op == "const":
        return FALSE if term.value else TRUE
    return term.args[0] if term.op == "not" else node("not", 1, (term,))


def and_(*terms: Term) -> Term:
    parts: set[Term] = set()
    for term in terms:
        if term is FALSE:
            return FALSE
        if term.op == "and" and len(term.args) < _WIDEST:
            parts.update(term.args)
        elif term is not TRUE:
            parts.add(term)
    if len(parts) < 2:
        return parts.pop() if parts else TRUE
    for part in parts:
        if part.op == "not" and part.args[0] in parts:
            return FALSE
    ordered = sorted(parts, key=serial_of)
    for clause in (
        (part for part in ordered if part.op == "not" and part.args[0].op == "and") if len(parts) < _WIDEST else ()
    ):
        denied, others = clause.args[0], (part for part in ordered if part is not clause)
        if any(arg.op == "not" and arg.args[0] in parts for arg in denied.args) or any(
            part.op == "not" and part.args[0] in denied.args for part in ordered
        ):
            return and_(*others)
        if not parts.isdisjoint(denied.args):
            return and_(*others, not_(and_(*(arg for arg in denied.args if arg not in parts))))
    return node("and", 1, tuple(ordered))


def or_(*terms: Term) -> Term:
    return not_(and_(*map(not_, terms)))


def implies(premise: Term, conclusion: Term) -> Term:
    return not_(and_(premise, not_(conclusion)))


def conjuncts(term: Term) -> list[Term]:
    found: dict[Term, None] = {}
    stack = [term]
    while stack:
        part = stack.pop()
        if part not in found:
            found[part] = None
            stack += reversed(part.args) if part.op == "and" else ()
    return [part for part in found if part.op != "and" and part is not TRUE]


def ite(condition: Term, then: Term, otherwise: Term) -> Term:
    if condition.op == "not":
        condition, then, otherwise = condition.args[0], otherwise, then
    if condition.op == "const":
        return then if condition.value else otherwise
    if then.op == "ite" and then.args[0] is condition:
        then = then.args[1]
    if otherwise.op == "ite" and otherwise.args[0] is condition:
        otherwise = otherwise.args[2]
    if then is otherwise:
        return then
    if then.width == 1:
        if then.op == "const":
            return or_(condition, otherwise) if then.value else and_(not_(condition), otherwise)
        if otherwise.op == "const":
            return implies(condition, then) if otherwise.value else and_(condition, then)
    return node("ite", then.width, (condition, then, otherwise), array=then.array)


def map_choices(tree: Term, function: Callable[[Term], Term]) -> Term:
    """Applies a function to each leaf of a tree of if-then-elses."""
    return _mapped(tree, function, {})


def _mapped(term: Term, function: Callable[[Term], Term], done: dict[Term, Term]) -> Term:
    if term not in done and term.op == "ite":
        done[term] = ite(term.args[0], _mapped(term.args[1], function, done), _mapped(term.args[2], function, done))
    elif term not in done:
        done[term] = function(term)
    return done[term]


def linear_parts(term: Term) -> tuple[int, dict[Term, int]]:
    if term.op == "const":
        return term.value, {}
    if term.op == "sum" and len(term.args) < _WIDEST:
        return term.value[0], dict(zip(term.args, term.value[1], strict=True))
    return 0, {term: 1}


def linear(width: int, products: Iterable[tuple[Term, int]], constant: int = 0) -> Term:
    """The sum of terms times numbers, plus a number, in one canonical form."""
    mask = (1 << width) - 1
    total: dict[Term, int] = {}
    for term, factor in products:
        offset, parts = linear_parts(term)
        constant += offset * factor
        for part, coefficient in parts.items():
            total[part] = (total.get(part, 0) + coefficient * factor) & mask
    args = tuple(sorted((part for part in total if total[part]), key=serial_of))
    constant &= mask
    if not args:
        return const(constant, width)
    if len(args) == 1:
        only = args[0]
        if total[only] == 1 and not constant:
            return only
        if only.choices and only.weight <= _HEAVIEST:
            return map_choices(only, lambda leaf: const(leaf.value * total[only] + constant, width))
    return node("sum", width, args, (constant, tuple(total[part] for part in args)))


def add(left: Term, right: Term) -> Term:
    return linear(left.width, ((left, 1), (right, 1)))


def subtract(left: Term, right: Term) -> Term:
    return linear(left.width, ((left, 1), (right, -1)))


def plus(term: Term, number: int) -> Term:
    return linear(term.width, ((term, 1),), number) if number else term


def times(term: Term, number: int) -> Term:
    return linear(term.width, ((term, number),))


@cache
def equal(left: Term, right: Term) -> Term:
    if left is right:
        return TRUE
    if left.high < right.low or right.high < left.low:
        return FALSE
    if left.width == 1:
        return ite(left, right, not_(right))
    if "sum" in (left.op, right.op):
        left, right = _balanced(subtract(left, right))
    if left.op == "const" or (right.op != "const" and left.serial > right.serial):
        left, right = right, left
    if right.op == "const":
        if left.op == "const":
            return TRUE if left is right else FALSE
        if right.value & ~left.ones or (left.choices and right.value not in left.choices):
            return FALSE
        if left.op == "ite" and (left.args[1].choices or left.args[2].choices):
            return ite(left.args[0], equal(left.args[1], right), equal(left.args[2], right))
        if left.op == "bor" and not right.value:  # This and the next are a comparison in constant time.
            return and_(*(equal(part, right) for part in left.args))
        if left.op == "bxor" and not right.value:
            return equal(*left.args)
        if left.op in ("zext", "sext"):
            narrow = extract(right, 0, left.args[0].width)
            return equal(left.args[0], narrow) if _extend(left.op, narrow, left.width) is right else FALSE
    elif left.op == right.op and left.op in ("zext", "sext") and left.args[0].width == right.args[0].width:
        return equal(left.args[0], right.args[0])
    return node("eq", 1, (left, right))


def _balanced(difference: Term) -> tuple[Term, Term]:
    """Two sides with this difference, the same for every way of writing their equation."""
    width = difference.width
    constant, parts = linear_parts(difference)
    signed = [(part, to_signed(coefficient, width)) for part, coefficient in parts.items()]
    if signed and signed[0][1] < 0:
        constant, signed = -constant, [(part, -coefficient) for part, coefficient in signed]
    left = linear(width, [(part, by) for part, by in signed if by > 0])
    return left, linear(width, [(part, -by) for part, by in signed if by < 0], -constant)


def is_(term: Term, number: int) -> Term:
    return equal(term, const(number, term.width))


def nonzero(term: Term) -> Term:
    return not_(is_(term, 0))


def less(left: Term, right: Term, *, signed: bool = False) -> Term:
    if left is right:
        return FALSE
    if left.width == 1:
        return and_(left, not_(right)) if signed else and_(not_(left), right)
    if right.op == "const" and left.op == "ite":
        return _if_decided(left, lambda leaf: _less(leaf, right, signed)) or _less(left, right, signed)
    if left.op == "const" and right.op == "ite":
        return _if_decided(right, lambda leaf: _less(left, leaf, signed)) or _less(left, right, signed)
    return _less(left, right, signed)


def _if_decided(term: Term, test: Callable[[Term], Term], depth: int = 3) -> Term | None:
    """The test of a shallow tree of if-then-elses, if the ranges of its leaves decide it."""
    result = test(term)
    if result.op == "const":
        return result
    if term.op != "ite" or not depth or not (then := _if_decided(term.args[1], test, depth - 1)):
        return None
    otherwise = _if_decided(term.args[2], test, depth - 1)
    return otherwise and ite(term.args[0], then, otherwise)


def _less(left: Term, right: Term, signed: bool) -> Term:
    if signed and max(left.high, right.high) >> (left.width - 1):
        (least, most), (low, high) = signed_range(left), signed_range(right)
        return TRUE if most < low else FALSE if least >= high else node("slt", 1, (left, right))
    if left.high < right.low:
        return TRUE
    if left.low >= right.high:
        return FALSE
    if left.op == "const" and left.value == 0:
        return nonzero(right)
    return node("ult", 1, (left, right))


def at_most(left: Term, right: Term, *, signed: bool = False) -> Term:
    return not_(less(right, left, signed=signed))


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
    if left.choices and left.weight <= _HEAVIEST:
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
            return _extend(term.op, lower, width)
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
    return extract(term, 0, width) if width <= term.width else _extend("sext" if signed else "zext", term, width)


def _extend(op: str, term: Term, width: int) -> Term:
    if term.width == 1:
        return ite(term, const(-1 if op == "sext" else 1, width), const(0, width))
    if not term.high >> (term.width - 1):
        op = "zext"
    if term.choices:
        return map_choices(
            term, lambda leaf: const(to_signed(leaf.value, leaf.width) if op == "sext" else leaf.value, width)
        )
    return node(op, width, term.args if term.op == op else (term,))


def fill(element: Term) -> Term:
    return node("fill", element.width, (element,), array=True)


def store(array: Term, index: Term, element: Term) -> Term:
    if array.op == "fill" and array.args[0] is element:
        return array
    if array.op == "store" and array.args[1] is index:
        array = array.args[0]
    return node("store", array.width, (array, index, element), array=True)


def splice(array: Term, start: Term, source: Term, length: Term, source_start: Term) -> Term:
    """The array with a range of elements copied from another."""
    if (array.op == "fill" and array is source) or not length.high:
        return array
    return node("splice", array.width, (array, start, source, length, source_start), array=True)


@cache
def select(array: Term, index: Term) -> Term:
    """Reads through every store, so that a solver only ever sees reads of array variables."""
    while array.op == "store" and index.op == "const" == array.args[1].op and array.args[1] is not index:
        array = array.args[0]
    if array.op == "fill":
        return array.args[0]
    if array.op == "ite":
        return ite(array.args[0], select(array.args[1], index), select(array.args[2], index))
    if array.op == "splice":
        older, start, source, length, source_start = array.args
        into = subtract(index, start)
        return ite(less(into, length), select(source, add(source_start, into)), select(older, index))
    if array.op == "store":
        same = equal(array.args[1], index)
        return array.args[2] if same is TRUE else ite(same, array.args[2], select(array.args[0], index))
    return node("select", array.width, (array, index))


_PLAIN: dict[str, Callable[..., Term]] = {
    "not": not_, "and": and_, "ite": ite, "eq": equal, "concat": concat, "fill": fill, "store": store, "select": select,
    "splice": splice,
}  # fmt: skip


def rebuild(term: Term, args: list[Term]) -> Term:
    """The same operation on other arguments."""
    op = term.op
    if op in _PLAIN:
        return _PLAIN[op](*args)
    if op == "sum":
        return linear(term.width, zip(args, term.value[1], strict=True), term.value[0])
    if op in ("ult", "slt"):
        return less(args[0], args[1], signed=op == "slt")
    if op == "extract":
        return extract(args[0], term.value, term.width)
    return _extend(op, args[0], term.width) if op in ("zext", "sext") else binary(op, *args)


class Substitution(dict[Term, Term]):
    """Replaces the terms that are its keys. It remembers its results, so bind a term before any use of it."""

    def __call__(self, root: Term) -> Term:
        if root not in self:
            for term in below([root], self):
                args = [self[argument] for argument in term.args]
                self[term] = term if tuple(args) == term.args else rebuild(term, args)
        return self[root]
