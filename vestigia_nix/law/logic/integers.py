"""The same formula over the integers, with every wrap-around spelt out.

Sums and comparisons of wide counters take a SAT solver seconds and an arithmetic solver milliseconds. An operation
that mixes the bits of two unknowns becomes an uninterpreted function, so a solution may be spurious.
"""

from typing import NamedTuple

from vestigia_nix.law.logic.bits import by_position
from vestigia_nix.law.logic.smtlib import name_of
from vestigia_nix.law.logic.term import Term, below, signed_range, to_signed


class _Untranslatable(Exception):
    pass


class _Number(NamedTuple):
    text: str
    low: int
    high: int


def _literal(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


class _Translation:
    def __init__(self) -> None:
        self.declarations: list[str] = []
        self.bindings: list[str] = []
        self.ranges: list[str] = []
        self.congruent: dict[Term, _Number] = {}  # Equal to the term, modulo 2 to its width.
        self.exact: dict[tuple[Term, bool], _Number] = {}

    def named(self, text: str, low: int, high: int) -> _Number:
        name = f"n{len(self.bindings)}"
        self.bindings.append(f"(let (({name} {text}))")
        return _Number(name, low, high)

    def declare(self, declaration: str) -> None:
        if declaration not in self.declarations:
            self.declarations.append(declaration)

    def unknown(self, name: str, low: int, high: int) -> _Number:
        self.declarations.append(f"(declare-fun {name} () Int)")
        self.ranges.append(f"(<= {_literal(low)} {name} {_literal(high)})")
        return _Number(name, low, high)

    def reduced(self, number: _Number, least: int, modulus: int) -> _Number:
        """The congruent number among the `modulus` numbers from `least` on."""
        text, low, high = number
        first, last, most = (low - least) // modulus, (high - least) // modulus, least + modulus - 1
        if first == last:
            shift = first * modulus
            return self.named(f"(- {text} {_literal(shift)})", low - shift, high - shift) if shift else number
        if last - first > 2:
            return self.named(f"(+ (mod (- {text} {_literal(least)}) {modulus}) {_literal(least)})", least, most)
        result = f"(- {text} {_literal(last * modulus)})"
        for turn in range(last - 1, first - 1, -1):
            result = (
                f"(ite (<= {text} {_literal(most + turn * modulus)}) (- {text} {_literal(turn * modulus)}) {result})"
            )
        return self.named(result, least, most)

    def value(self, term: Term, signed: bool = False) -> _Number:
        if term.op == "const":
            number = to_signed(term.value, term.width) if signed else term.value
            return _Number(_literal(number), number, number)
        if (term, signed) not in self.exact:
            if term.op == "ite":
                found = self.choice(term, self.value(term.args[1], signed), self.value(term.args[2], signed))
            else:
                found = self.reduced(self.congruent[term], -(1 << (term.width - 1)) * signed, 1 << term.width)
            low, high = signed_range(term) if signed else (term.low, term.high)
            self.exact[term, signed] = _Number(found.text, max(low, found.low), min(high, found.high))
        return self.exact[term, signed]

    def choice(self, term: Term, then: _Number, otherwise: _Number) -> _Number:
        text = f"(ite {name_of(term.args[0])} {then.text} {otherwise.text})"
        return self.named(text, min(then.low, otherwise.low), max(then.high, otherwise.high))

    def total(self, products: list[tuple[_Number, int]], constant: int = 0) -> _Number:
        text = " ".join(f"(* {_literal(factor)} {number.text})" for number, factor in products)
        ends = [sorted((number.low * factor, number.high * factor)) for number, factor in products]
        low, high = (constant + sum(end[side] for end in ends) for side in (0, 1))
        return self.named(f"(+ {_literal(constant)} {text})", low, high)

    def floor(self, number: _Number, divisor: int) -> _Number:
        if divisor == 1:
            return number
        return self.named(f"(div {number.text} {divisor})", number.low // divisor, number.high // divisor)

    def masked(self, term: Term, mask: int) -> _Number:
        fields = []
        mask &= term.ones
        while mask:
            step = mask & -mask
            past = (mask + step) & -(mask + step)
            fields.append((self.reduced(self.floor(self.congruent[term], step), 0, past // step), step))
            mask &= -past
        if len(fields) > 3:
            raise _Untranslatable
        return self.total(fields) if fields else _Number("0", 0, 0)

    def truth(self, term: Term) -> str:
        if term.op in ("not", "and", "ite"):
            return f"({term.op} {' '.join(map(name_of, term.args))})"
        left, right = term.args
        if term.op == "bit":
            self.declare(f"(declare-fun bit{left.width} (Int Int) Bool)")
            return f"(bit{left.width} {self.value(left).text} {self.value(right).text})"
        signed = term.op == "slt" or (term.op == "eq" and self.congruent[left].low < 0 and left.op != "sum")
        if term.op == "eq" and "sum" in (left.op, right.op):
            difference = self.total([(self.congruent[left], 1), (self.congruent[right], -1)])
            modulus = 1 << left.width
            turns = range(-(-difference.low // modulus), difference.high // modulus + 1)
            if turns.stop - turns.start > 8:
                return f"(= 0 (mod {difference.text} {modulus}))"
            return f"(or false {' '.join(f'(= {difference.text} {_literal(turn * modulus)})' for turn in turns)})"
        return f"({'=' if term.op == 'eq' else '<'} {self.value(left, signed).text} {self.value(right, signed).text})"

    def number(self, term: Term) -> _Number:
        op, args, width = term.op, term.args, term.width
        if op == "const":
            return self.value(term, signed=True)
        if op == "var":
            low, high = signed_range(term) if term.value else (0, term.mask)
            return self.unknown(name_of(term), low, high)
        if op == "ite":
            return self.choice(term, self.congruent[args[1]], self.congruent[args[2]])
        if op == "sum":
            factors = (to_signed(coefficient, width) for coefficient in term.value[1])
            products = [(self.congruent[part], factor) for part, factor in zip(args, factors, strict=True)]
            return self.total(products, to_signed(term.value[0], width))
        if op in ("zext", "sext"):
            return self.value(args[0], op == "sext")
        if op == "extract":
            return self.floor(self.congruent[args[0]], 1 << term.value)
        left, right = args
        if op == "concat":
            return self.total([(self.congruent[left], 1 << right.width), (self.value(right), 1)])
        if op == "mul":
            one, other = self.congruent[left], self.congruent[right]
            corners = [a * b for a in one[1:] for b in other[1:]]
            return self.named(f"(* {one.text} {other.text})", min(corners), max(corners))
        if op in ("bor", "bxor") and not left.ones & right.ones:
            return self.total([(self.congruent[left], 1), (self.congruent[right], 1)])
        if right.op == "const":
            return self.by_constant(op, left, right.value)
        if op in ("udiv", "urem"):
            top, bottom = self.value(left).text, self.value(right).text
            result = f"{term.mask} (div" if op == "udiv" else f"{top} (mod"
            return self.named(f"(ite (= {bottom} 0) {result} {top} {bottom}))", 0, term.mask)
        raise _Untranslatable

    def opaque(self, term: Term) -> _Number:
        function = f"{term.op}{term.width}"
        self.declare(f"(declare-fun {function} (Int Int) Int)")
        result = self.named(
            f"({function} {' '.join(self.value(side).text for side in term.args)})", term.low, term.high
        )
        self.ranges.append(f"(<= {term.low} {result.text} {term.high})")
        return result

    def by_constant(self, op: str, left: Term, number: int) -> _Number:
        if op == "band":
            return self.masked(left, number)
        if op in ("bor", "bxor"):
            return self.total([(self.congruent[left], 1), (self.masked(left, number), -1 - (op == "bxor"))], number)
        if op in ("lshr", "ashr"):
            return self.floor(self.value(left, op == "ashr"), 1 << min(number, left.width))
        if op in ("udiv", "urem") and number:
            return self.floor(self.value(left), number) if op == "udiv" else self.reduced(self.value(left), 0, number)
        if op in ("sdiv", "srem") and to_signed(number, left.width) > 0:
            text, low, high = self.value(left, signed=True)
            by, most = ("div", max(-low, high) // number) if op == "sdiv" else ("mod", number - 1)
            return self.named(f"(ite (< {text} 0) (- ({by} (- {text}) {number})) ({by} {text} {number}))", -most, most)
        raise _Untranslatable


def suits(formula: Term) -> bool:
    """Code that takes words apart becomes divisions, on which z3 spends much time for each resource that it counts."""
    return (
        sum(term.op in ("bxor", "concat", "extract") for term in below([by_position(formula)]) if term.width > 1) <= 20
    )


def counters(formula: Term) -> list[Term]:
    """The variables that are added or ordered, which are the ones that this translation gets right."""
    terms = below([by_position(formula)])
    found = [part for term in terms if term.op in ("sum", "ult", "slt") for part in term.args]
    seen: set[Term] = set()
    while found:
        if (term := found.pop()) not in seen:
            seen.add(term)
            found += term.args[1:] if term.op == "ite" else term.args
    return [term for term in terms if term.op == "var" and term in seen]


def is_linear(formula: Term) -> bool:
    return not any(term.op in ("mul", "udiv", "urem") and term.args[1].op != "const" for term in below([formula]))


def script(formula: Term) -> str:
    """Like `smtlib.script`, for a formula without arrays. A variable's bits are its integer's, in two's complement."""
    translation, formula = _Translation(), by_position(formula)
    for term in below([formula]):
        if term.width > 1:
            try:
                translation.congruent[term] = translation.number(term)
            except _Untranslatable:
                translation.congruent[term] = translation.opaque(term)
        elif term.op == "var":
            translation.declarations.append(f"(declare-fun {name_of(term)} () Bool)")
        elif term.args:
            truth = translation.truth(term)
            translation.bindings.append(f"(let (({name_of(term)} {truth}))")
    closing = f"(and true {' '.join(translation.ranges)} {name_of(formula)})" + ")" * (len(translation.bindings) + 1)
    return "\n".join([*translation.declarations, "(assert", *translation.bindings, closing])
