"""What terms mean on numbers, as in SMT-LIB. Terms are compiled to Python, since most are evaluated many times."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from vestigia_nix.law.logic.term import Term, below, to_signed

# A number for each variable. An array is (its stored elements, its default).
Valuation = dict[Term, Any]
Evaluator = Callable[[Mapping[Term, Any]], tuple[Any, ...]]

# In these, w is the width of the first argument, m its mask and h its sign bit.
_MEANINGS = {
    "not": "1 - {0}",
    "ite": "{1} if {0} else {2}",
    "eq": "1 if {0} == {1} else 0",
    "ult": "1 if {0} < {1} else 0",
    "slt": "1 if {0} ^ {h} < {1} ^ {h} else 0",
    "mul": "{0} * {1} & {m}",
    "udiv": "{0} // {1} if {1} else {m}",
    "urem": "{0} % {1} if {1} else {0}",
    "sdiv": "quotient({0}, {1}, {w}) & {m}",
    "srem": "{0} - quotient({0}, {1}, {w}) * {1} & {m}",
    "shl": "{0} << {1} & {m} if {1} < {w} else 0",
    "lshr": "{0} >> min({1}, {w})",
    "ashr": "({0} ^ {h}) - {h} >> min({1}, {w}) & {m}",
    "band": "{0} & {1}",
    "bor": "{0} | {1}",
    "bxor": "{0} ^ {1}",
    "bit": "{0} >> min({1}, {w}) & 1",
    "zext": "{0}",
    "fill": "({{}}, {0})",
    "store": "({{**{0}[0], {1}: {2}}}, {0}[1])",
    "splice": "splice({0}, {1}, {2}, {3}, {4})",
    "select": "{0}[0].get({1}, {0}[1])",
}


def _quotient(left: int, right: int, width: int) -> int:
    left, right = to_signed(left, width), to_signed(right, width)
    if not right:
        return 1 if left < 0 else -1
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _splice(array: Any, start: int, source: Any, length: int, source_start: int) -> Any:
    copied = {(start + at) % 2**64: source[0].get((source_start + at) % 2**64, source[1]) for at in range(length)}
    return array[0] | copied, array[1]


def _meaning(op: str, width: int, names: Sequence[str]) -> str:
    return _MEANINGS[op].format(*names, w=width, m=(1 << width) - 1, h=1 << (width - 1))


@cache
def binary_operation(op: str, width: int) -> Callable[[int, int], int]:
    return eval(f"lambda a, b: {_meaning(op, width, 'ab')}", {"quotient": _quotient})  # type: ignore[no-any-return]


def _expression(term: Term, names: list[str]) -> str:
    match term.op:
        case "and":
            return " and ".join(names)
        case "sum":
            constant, coefficients = term.value
            products = (name if by == 1 else f"{name} * {by}" for name, by in zip(names, coefficients, strict=True))
            return f"{' + '.join(products)} + {constant} & {term.mask}"
        case "extract":
            return f"{names[0]} >> {term.value} & {term.mask}"
        case "concat":
            return f"{names[0]} << {term.args[1].width} | {names[1]}"
        case "sext":
            sign = 1 << (term.args[0].width - 1)
            return f"({names[0]} ^ {sign}) - {sign} & {term.mask}"
    return _meaning(term.op, term.args[0].width, names)


def evaluator(roots: Sequence[Term]) -> Evaluator:
    """A function from a valuation to the roots' values. Variables that the valuation lacks are zero."""
    names: dict[Term, str] = {}
    scope: dict[str, Any] = {"quotient": _quotient, "splice": _splice}
    lines = ["def run(given):"]
    terms = below(roots)
    users = Counter(
        [*roots, *(argument for term in terms if term.array or term.op == "select" for argument in term.args)]
    )
    for term in terms:
        if term.op == "const":
            names[term] = str(term.value)
            continue
        name = names[term] = f"t{term.serial}"
        if term.op == "var":
            scope[f"v{name}"] = term
            lines.append(f" {name} = given.get(v{name}, {'({}, 0)' if term.array else 0})")
        elif term.op == "store" == term.args[0].op and users[term.args[0]] == 1:  # So a long chain copies only once.
            array, index, element = (names[argument] for argument in term.args)
            lines.append(f" {name} = {array}; {name}[0][{index}] = {element}")
        else:
            lines.append(f" {name} = {_expression(term, [names[argument] for argument in term.args])}")
    lines.append(f" return ({''.join(names[root] + ',' for root in roots)})")
    exec("\n".join(lines), scope)  # Made of numbers and the table above; no text of the user's is in it.
    return scope.pop("run")  # type: ignore[no-any-return]


def evaluate(roots: Sequence[Term], valuation: Mapping[Term, Any]) -> tuple[Any, ...]:
    return evaluator(roots)(valuation)
