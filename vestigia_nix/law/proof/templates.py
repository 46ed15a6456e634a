"""Guesses at a loop's invariant, of the usual shapes, that fit the states which simulation has seen."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations, combinations_with_replacement, islice, permutations
from math import gcd

from vestigia_nix.law.encoding.summary import Event, Loop, terms_of
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.evaluate import Valuation, evaluator
from vestigia_nix.law.logic.term import Term, below, const, to_signed
from vestigia_nix.law.proof.equations import equations

_MOST_NUMBERS, _MOST_TESTS, _MOST_COLUMNS = 14, 24, 48
_MOST_GUESSES = 3000
_BUFFER = 6


def _is_signed(term: Term) -> bool:
    return bool(term.value) if term.op == "var" else term.op == "sext"


class Templates:
    def __init__(
        self,
        loop: Loop,
        events: list[Event],
        scope: frozenset[Term],
        samples: list[Valuation],
        constants: list[int],
    ) -> None:
        self.loop, self.samples, self.constants = loop, samples, constants
        self.first = {head: first for head, first, _ in loop.carried if not head.array}
        self.varies: dict[Term, bool] = {}  # For each term that can be said at the head: whether the loop changes it.
        heads = {carried.head for carried in loop.carried}
        inside, everything = below(terms_of([loop])), below(terms_of(events))
        for term in everything:
            if term in scope or (term.op != "var" and all(argument in self.varies for argument in term.args)):
                self.varies[term] = term in heads or any(self.varies[argument] for argument in term.args)
        tests = [t for t in dict.fromkeys(inside + everything) if t.op in ("eq", "ult", "slt") and t in self.varies]
        self.tests = [test for test in tests if self.varies[test]][:_MOST_TESTS]
        self.fixed_tests = [test for test in tests if not self.varies[test]][: _MOST_TESTS // 3]
        flags = [head for head in self.first if head.width == 1]
        buffered = sum(head.width == 8 for head in self.first) >= _BUFFER  # Bounds on a buffer's bytes are noise.
        self.numbers = [head for head in self.first if head.width > 1 and not (buffered and head.width == 8)]
        matched = [side for t in inside if t.op in ("eq", "ult", "slt") for side in t.args if side in self.varies]
        sides = [*(side for test in self.tests + self.fixed_tests for side in test.args), *matched]
        parts = [
            part
            for side in [*(self.first[head] for head in self.numbers), *sides]
            for part in build.linear_parts(side)[1]
            if part.width > 1
        ]
        self.context = [t for t in dict.fromkeys([*parts, *sides]) if not self.varies[t] and t.op != "const"][
            :_MOST_NUMBERS
        ]
        self.derived = [t for t in dict.fromkeys(parts) if self.varies[t] and t.op not in ("var", "concat")][
            : _MOST_NUMBERS // 2
        ]
        self.everywhere = (1 << len(samples)) - 1
        self.columns: dict[Term, Sequence[int]] = {}
        self.truths: dict[Term, int] = {}
        # Many flags that always agree, such as those for a buffer's uninitialised bytes, speak with one voice.
        alike: dict[int, list[Term]] = {}
        for flag, truth in self.where(flags).items():
            alike.setdefault(truth, []).append(flag)
        self.flags = [flag for group in alike.values() for flag in (group if len(group) < _BUFFER else group[:1])]
        self.agreements = [build.and_(*(build.equal(group[0], flag) for flag in group)) for group in alike.values()]

    def _load(self, terms: Iterable[Term]) -> None:
        new = [term for term in dict.fromkeys(terms) if term not in self.columns]
        run = evaluator(new)
        rows = [run(sample) for sample in self.samples]
        self.columns.update(zip(new, zip(*rows, strict=True) if rows else [()] * len(new), strict=True))

    def where(self, claims: Iterable[Term]) -> dict[Term, int]:
        """For each claim, the set of samples in which it is true, as the bits of a number."""
        claims = [claim for claim in dict.fromkeys(claims) if claim.op != "const"]
        self._load(claims)
        for claim in claims:
            if claim not in self.truths:
                self.truths[claim] = int("0" + "".join(map(str, self.columns[claim]))[::-1], 2)
        return {claim: self.truths[claim] for claim in claims}

    def unrefuted(self, claims: Iterable[Term]) -> list[Term]:
        return [claim for claim, truth in self.where(claims).items() if truth == self.everywhere]

    def _values(self, term: Term, among: int) -> list[int]:
        return [value for at, value in enumerate(self.columns[term]) if among >> at & 1]

    @cached_property
    def orders(self) -> list[Term]:
        found = [literal for flag in self.flags for literal in (flag, build.not_(flag))]
        pairs = [
            (test.args[0], test.args[1], test.op == "slt" or (test.op == "eq" and any(map(_is_signed, test.args))))
            for test in self.tests
        ]
        pairs += [(head, self.first[head], _is_signed(head)) for head in self.numbers]
        numbers = self.numbers[:_MOST_NUMBERS]
        others = [*combinations(numbers, 2), *((head, term) for head in numbers for term in self.context)]
        pairs += [(one, other, _is_signed(one)) for one, other in others if one.width == other.width]
        pairs += [(head, const(0, head.width), True) for head in numbers if _is_signed(head)]
        found += [
            build.equal(part, build.resize(whole, part.width))
            for part, whole in permutations(numbers[:6], 2)
            if part.width < whole.width
        ]
        for one, other, signed in pairs:
            found += [
                build.equal(one, other),
                build.at_most(one, other, signed=signed),
                build.at_most(other, one, signed=signed),
            ]
            found += [build.less(one, other, signed=signed), build.less(other, one, signed=signed)]
        for one, other, signed in pairs[: len(self.tests)]:
            for step in (1, 2):
                found += [
                    build.at_most(one, build.plus(other, step), signed=signed),
                    build.at_most(other, build.plus(one, step), signed=signed),
                ]
        return found + [literal for test in self.tests for literal in (test, build.not_(test))]

    def _equations(self, among: int, *, squares: bool = False) -> Iterator[Term]:
        for width in sorted({head.width for head in self.numbers}):
            terms = [t for t in [*self.context, *self.numbers, *self.derived] if t.width <= width and t.op != "sum"][
                -_MOST_COLUMNS:
            ]
            columns = list(dict.fromkeys(build.resize(term, width, signed=_is_signed(term)) for term in terms))
            if squares:
                factors = [column for column in columns if column.op in ("var", "sext", "zext")][-5:]
                columns = [build.binary("mul", *pair) for pair in combinations_with_replacement(factors, 2)] + columns
            self._load(columns)
            rows = dict.fromkeys(zip(*(self._values(column, among) for column in columns), strict=True))
            if rows:
                yield from (e for e in equations(columns, rows) if any(term in self.first for term in below([e])))

    def _bounds(self, terms: list[Term], among: int) -> Iterator[Term]:
        """Each term's least and greatest value, widened to a number that the law mentions."""
        self._load(terms)
        for term in terms:
            for signed in dict.fromkeys((any(map(_is_signed, build.linear_parts(term)[1])), False)):
                values = [to_signed(value, term.width) if signed else value for value in self._values(term, among)]
                marks = sorted(
                    {n + d if signed else n + d & term.mask for n in (0, *self.constants) for d in (-1, 0, 1, 2)}
                )
                if values:
                    above, under = bisect_left(marks, max(values)), bisect_right(marks, min(values))
                    # Samples tend to stop just short of a limit, so the nearest number as written is tried too.
                    written = [
                        mark
                        for mark in marks[above : above + 4]
                        if to_signed(mark & term.mask, term.width) in self.constants
                    ]
                    for mark in written[:1] + marks[above : above + 1 + 2 * (among == self.everywhere)]:
                        yield build.at_most(term, const(mark, term.width), signed=signed)
                    for mark in marks[max(under - 1 - (among == self.everywhere), 0) : under]:
                        yield build.at_most(const(mark, term.width), term, signed=signed)

    def _congruences(self) -> Iterator[Term]:
        for head, _, following in self.loop.carried:
            if head in self.numbers:
                travelled, stride = build.subtract(head, self.first[head]), build.subtract(following, head)
                self._load([travelled])
                step = gcd(
                    *(
                        to_signed(value, head.width)
                        for value in self.columns[travelled]
                        if abs(to_signed(value, head.width)) < 1000
                    )
                )
                step = abs(to_signed(stride.value, head.width)) if stride.op == "const" else step
                for distance in (travelled, build.times(travelled, -1)) if step > 1 else ():
                    yield build.is_(build.binary("urem", distance, const(step, head.width)), 0)
                if stride.op != "const" and self.varies.get(stride) is False:
                    yield build.is_(build.binary("urem", travelled, stride), 0)

    @cached_property
    def plain(self) -> list[Term]:
        everywhere, numbers = self.everywhere, self.numbers[:_MOST_NUMBERS]
        sums = [side for test in self.tests for side in test.args if self.varies[side] and side.op == "sum"]
        return self.unrefuted(
            [
                *self.agreements,
                *self._equations(everywhere),
                *self.orders,
                *self._congruences(),
                *self._bounds(numbers + sums, everywhere),
            ]
        )

    @cached_property
    def cases(self) -> dict[Term, int]:
        unmoved = [build.equal(head, self.first[head]) for head in self.numbers[:4]]
        tests = [*self.flags, *self.tests, *unmoved, *self.fixed_tests]
        return self.where(literal for test in tests for literal in (test, build.not_(test)))

    def _by_cases(self, cases: dict[Term, int], measures: list[Term]) -> list[Term]:
        found, fitted = [], {}
        for case, among in cases.items():
            if not among:
                found.append((0, build.not_(case)))
                if below([case])[0] in self.flags:  # Rare states tend to have a flag of their own.
                    found += [(rank, build.implies(case, claim)) for rank, claim in enumerate(self.orders, 1)]
            elif among != self.everywhere:
                if among not in fitted:
                    claims = self.where([*self._equations(among), *self.orders, *self._bounds(measures, among)])
                    fitted[among] = [
                        claim for claim, truth in claims.items() if truth & among == among and truth != self.everywhere
                    ]
                found += [(rank, build.implies(case, claim)) for rank, claim in enumerate(fitted[among])]
        ranked = sorted(found, key=lambda entry: entry[0])
        return [guess for guess in dict.fromkeys(guess for _, guess in ranked) if guess.op != "const"][:_MOST_GUESSES]

    @cached_property
    def conditional(self) -> list[Term]:
        return self._by_cases(self.cases, self.numbers[:_MOST_NUMBERS])

    @cached_property
    def intricate(self) -> list[Term]:
        """Bounds on sums and differences, and claims under two conditions at once."""
        numbers = self.numbers[:6]
        gaps = [build.subtract(*test.args) for test in self.tests if test.op != "eq"][:6]
        pairs = [
            pair
            for pair in (*combinations(numbers, 2), *((gap, head) for gap in gaps for head in numbers))
            if pair[0].width == pair[1].width
        ]
        measures = [*gaps, *(build.add(*pair) for pair in pairs), *(build.subtract(*pair) for pair in pairs)]
        measures = [measure for measure in dict.fromkeys(measures) if measure.op != "const"]
        some = list(islice(self.cases.items(), 16))
        both = {build.and_(a, b): x & y for (a, x), (b, y) in combinations(some, 2) if x & y not in (x, y) or not x & y}
        return [
            *self.unrefuted(self._bounds(measures, self.everywhere)),
            *self._by_cases(dict(some), measures),
            *self._by_cases(both, numbers),
        ]

    @cached_property
    def quadratic(self) -> list[Term]:
        return self.unrefuted([*self._equations(self.everywhere, squares=True), *self._rates()])

    def _rates(self) -> Iterator[Term]:
        """A sum is at most its greatest term times the count of its terms."""
        strides = {c.head: build.subtract(c.next, c.head) for c in self.loop.carried if c.head in self.numbers[:6]}
        for total, count in permutations(strides, 2):
            if strides[count].value == 1 and strides[total].op != "const" and count.width <= total.width:
                gained, steps = (build.subtract(head, self.first[head]) for head in (total, count))
                for rate in [
                    rate for rate in dict.fromkeys((strides[total].high, *self.constants)) if 1 < rate < 1 << 24
                ][:4]:
                    yield build.at_most(gained, build.times(build.resize(steps, total.width), rate))
