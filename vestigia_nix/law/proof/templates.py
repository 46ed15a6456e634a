"""The atoms of a loop's invariant, of the usual shapes, fitted to the states that simulation has seen."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations, combinations_with_replacement, permutations, product, starmap
from math import gcd

from vestigia_nix.law.encoding.summary import Loop, terms_of
from vestigia_nix.law.encoding.values import leaves
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.bits import bitmaps
from vestigia_nix.law.logic.evaluate import Valuation, evaluator
from vestigia_nix.law.logic.invert import solutions
from vestigia_nix.law.logic.term import TRUE, Term, below, const, to_signed, variables
from vestigia_nix.law.proof.clauses import Case
from vestigia_nix.law.proof.comparability import Comparability
from vestigia_nix.law.proof.equations import equations
from vestigia_nix.law.proof.goals import equations_with_known_side
from vestigia_nix.law.proof.obligations import Scope

_MOST_NUMBERS, _MOST_TESTS, _MOST_COLUMNS = 14, 24, 48
_BUFFER = 6
_NEAR = 1000  # A sample further from the start may have jumped or wrapped.
_MOST_MODES, _MOST_PAIRED = 6, 20
_LARGEST_TEST = 20  # In operations, without those that only move bits about.
_WIRING = ("var", "const", "concat", "extract", "zext")
Family = tuple[list[Term], list[Case]]  # Claims, and the cases in which they may be made.


def _is_signed(term: Term) -> bool:
    return bool(term.value) if term.op == "var" else term.op == "sext"


def _literals(tests: Iterable[Term]) -> list[Term]:
    return [literal for test in tests for literal in (test, build.not_(test))]


def _comparisons(one: Term, other: Term, *, signed: bool = False) -> list[Term]:
    return [
        build.equal(one, other),
        build.at_most(one, other, signed=signed),
        build.at_most(other, one, signed=signed),
        build.less(one, other, signed=signed),
        build.less(other, one, signed=signed),
    ]


class Templates:
    """`roots` are the terms in which to look for the tests that matter."""

    def __init__(
        self,
        loop: Loop,
        roots: list[Term],
        comparable: Comparability,
        scope: Scope,
        samples: list[Valuation],
        constants: list[int],
    ) -> None:
        self.loop, self.scope, self.samples, self.constants = loop, scope, samples, constants
        self.comparable = comparable
        self.following = {head: following for head, _, following in loop.carried}
        self.first = {head: first for head, first, _ in loop.carried if not head.array}
        inside, everything = below(terms_of([loop])), below(roots)
        # For each term that can be said at the head: whether the loop changes it.
        self.varies = {term: scope.varies[term] for term in everything if scope.knows(term)}
        self.ordered = {
            op: comparable.kinds(*(side for t in everything if t.op == op for side in t.args)) for op in ("ult", "slt")
        }
        self.bitmaps = bitmaps([build.or_(*(root for root in roots if root.width == 1))])  # Never ordered or added.
        tests = [t for t in dict.fromkeys(inside + everything) if t.op in ("eq", "ult", "slt") and t in self.varies]
        indices = Counter(test.args[0] for test in tests if test.op == "eq" and test.args[1].op == "const")
        tests = [t for t in tests if self._is_simple(t) and not (t.op == "eq" and self._is_index(t, indices))]
        self.tests = [test for test in tests if self.varies[test]][:_MOST_TESTS]
        self.fixed_tests = [test for test in tests if not self.varies[test]][: _MOST_TESTS // 3]
        flags = [head for head in self.first if head.width == 1]
        buffered = sum(head.width == 8 for head in self.first) >= _BUFFER  # Bounds on a buffer's bytes are noise.
        self.numbers = [head for head in self.first if head.width > 1 and not (buffered and head.width == 8)]
        self.numbers = [head for head in self.numbers if head not in self.bitmaps]
        matched = [side for t in inside if t.op in ("eq", "ult", "slt") for side in t.args if side in self.varies]
        matched = list(filter(self._is_simple, matched))
        sides = [*(side for test in self.tests + self.fixed_tests for side in test.args), *matched]
        parts = [
            part
            for side in [*(self.first[head] for head in self.numbers), *sides]
            for part in build.linear_parts(side)[1]
            if part.width > 1 and self._is_simple(part)
        ]
        context = [t for t in dict.fromkeys([*parts, *sides]) if not self.varies[t] and t.op != "const"]
        self.context = [term for term in context if term.width != 8 or len(context) <= _MOST_NUMBERS][:_MOST_NUMBERS]
        self.derived = [t for t in dict.fromkeys(parts) if self.varies[t] and t.op not in ("var", "concat")][
            : _MOST_NUMBERS // 2
        ]
        self.targets = self._targets(roots)
        self.everywhere = (1 << len(samples)) - 1
        self.columns: dict[Term, Sequence[int]] = {}
        self.truths: dict[Term, int] = {}
        # Of many flags that agree in all samples, such as those for a buffer's uninitialised bytes, one stands for all.
        alike: dict[int, list[Term]] = {}
        for flag, truth in self.where(flags).items():
            alike.setdefault(truth, []).append(flag)
        self.flags = [flag for group in alike.values() for flag in (group if len(group) < _BUFFER else group[:1])]
        self.agreements = [build.and_(*(build.equal(group[0], flag) for flag in group)) for group in alike.values()]

    def _readings(self, head: Term) -> list[bool]:
        """Whether to order it as signed: as the law orders numbers of its kind, and as its type says."""
        used = [op == "slt" for op in ("ult", "slt") if self.comparable.kinds(head) & self.ordered[op]]
        return list(dict.fromkeys([*used, _is_signed(head)]))

    def _alike(self, one: Term, other: Term) -> bool:
        return one.width == other.width and self.comparable(one, other)

    def _is_simple(self, term: Term) -> bool:
        parts = below([term])
        if any(part.op == "select" and not self.scope.is_fixed(part.args[1]) for part in parts):
            return False
        return sum(part.op not in _WIRING for part in parts) <= _LARGEST_TEST and self.bitmaps.isdisjoint(parts)

    @staticmethod
    def _is_index(test: Term, constants: Counter[Term]) -> bool:
        """Whether the test only picks an element of a small array."""
        return test.args[1].op == "const" and bool(test.args[0].args) and constants[test.args[0]] > 2

    def _targets(self, roots: list[Term]) -> list[tuple[Term, Term]]:
        """Each variable, with the value at which it yields a nonce that the law watches or has saved.

        "The counter is past that value" is how an invariant says that the nonce will not come again.
        """
        saved = {head for head, _, following in self.loop.carried if _is_copy(head, following)}
        wanted = [
            (term, value)
            for term, value in equations_with_known_side(roots, self.scope)
            if all(unknown in saved or self.scope.is_fixed(unknown) for unknown in variables([value]))
            and self._is_simple(value)
        ]
        solved = solutions(wanted, self.scope.knows, self.scope.is_fixed)
        found = [(unknown, value) for unknown, values in solved.items() for value in values]
        # What an enclosing loop has settled, such as the key, may match already.
        self.matches = [
            build.equal(*pair) for pair in found if pair[0] in self.loop.outer and self.scope.knows(pair[1])
        ]
        # The same value may also bound another variable: a copy in flash, or this one in an enclosing loop.
        values = [value for _, value in wanted]
        values += [value for unknown, value in found if not self.scope.is_fixed(unknown) and unknown not in saved]
        found += [(head, value) for value in values for head in self.numbers if self._alike(head, value)]
        found = [(head, value) for head, value in found if head in self.numbers and head not in below([value])]
        return sorted(dict.fromkeys(found), key=lambda pair: len(below([pair[1]])))[: 2 * _MOST_NUMBERS]

    @cached_property
    def progress(self) -> list[Term]:
        """Comparisons of each variable with its target. For one that may wrap, of distances from its start."""
        found = [
            claim
            for head, target in self.targets
            for signed in self._readings(head)
            for claim in _comparisons(target, head, signed=signed)[::-1]
        ]
        tallies = [head for head, _, following in self.loop.carried if head in self.numbers and _rises(head, following)]
        for head, target in self.targets:
            distance = build.subtract(target, self.first[head])
            found += _literals([build.less(target, self.first[head]), *self._on_stride(head, target)])
            for tally in tallies if head in tallies else ():
                width, count = max(head.width, tally.width), build.subtract(tally, self.first[tally])
                found.append(build.less(build.resize(distance, width), build.resize(count, width)))
        return [claim for claim in dict.fromkeys(found) if claim.op != "const"]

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

    def _values(self, term: Term, among: int) -> list[int]:
        return [value for at, value in enumerate(self.columns[term]) if among >> at & 1]

    @cached_property
    def orders(self) -> list[Term]:
        found = _literals(self.flags)
        pairs = [
            (test.args[0], test.args[1], test.op == "slt" or (test.op == "eq" and any(map(_is_signed, test.args))))
            for test in self.tests
        ]
        pairs += [(head, self.first[head], signed) for head in self.numbers for signed in self._readings(head)]
        numbers = self.numbers[:_MOST_NUMBERS]
        others = [*combinations(numbers, 2), *((head, term) for head in numbers for term in self.context)]
        pairs += [(*pair, signed) for pair in others if self._alike(*pair) for signed in self._readings(pair[0])]
        pairs += [(head, const(0, head.width), True) for head in numbers if _is_signed(head)]
        for one, other, signed in pairs:
            found += _comparisons(one, other, signed=signed)
        for one, other, signed in pairs[: len(self.tests)]:
            for step in (1, 2):
                found += [
                    build.at_most(one, build.plus(other, step), signed=signed),
                    build.at_most(other, build.plus(one, step), signed=signed),
                ]
        return found + _literals(self.tests)

    def _equations(self, among: int, only: list[Term] | None = None, *, squares: bool = False) -> Iterator[Term]:
        for width in sorted({head.width for head in self.numbers}):
            terms = [t for t in only if t.width == width] if only else [*self.context, *self.numbers, *self.derived]
            terms = [t for t in terms if (t.width <= width or t in self.first) and t.op != "sum"][-_MOST_COLUMNS:]
            columns = list(dict.fromkeys(build.resize(term, width, signed=_is_signed(term)) for term in terms))
            if squares:
                factors = [column for column in columns if column.op in ("var", "sext", "zext")][-5:]
                columns = [build.binary("mul", *pair) for pair in combinations_with_replacement(factors, 2)] + columns
            self._load(columns)
            rows = dict.fromkeys(zip(*(self._values(column, among) for column in columns), strict=True))
            if rows:
                yield from (e for e in equations(columns, rows) if any(term in self.first for term in below([e])))

    def _bounds(self, terms: list[Term], among: int) -> Iterator[Term]:
        """Each term's least and greatest value, rounded outwards to a number that the law mentions."""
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

    def _range(self, head: Term) -> Term:
        """It is no greater than the greatest value that can be assigned to it, such as that of a 48-bit field."""
        assigned = (leaf.high for leaf in leaves(self.following[head]) if leaf is not head)
        return build.at_most(head, const(max([self.first[head].high, *assigned]), head.width))

    def _marks(self) -> Iterator[Term]:
        """The bits that the loop sets in a variable stay set, as the one for a window's newest packet does."""
        for head in self.first:
            for leaf in leaves(self.following[head]):
                if leaf.op == "bor" and leaf.args[1].op == "const":
                    yield build.equal(build.binary("band", head, leaf.args[1]), leaf.args[1])

    def _on_stride(self, head: Term, value: Term) -> Iterator[Term]:
        """That a value lies a whole number of the variable's steps from its start."""
        travelled, stride = build.subtract(head, self.first[head]), build.subtract(self.following[head], head)
        self._load([travelled])
        distances = (to_signed(distance, head.width) for distance in self.columns[travelled])
        step = gcd(*(distance for distance in distances if abs(distance) < _NEAR))
        step = abs(to_signed(stride.value, head.width)) if stride.op == "const" else step
        distance = build.subtract(value, self.first[head])
        for directed in (distance, build.times(distance, -1)) if step > 1 else ():
            yield build.is_(build.binary("urem", directed, const(step, head.width)), 0)
        if stride.op != "const" and self.scope.is_fixed(stride):
            yield build.is_(build.binary("urem", distance, stride), 0)

    @cached_property
    def _plain(self) -> list[Term]:
        everywhere, numbers = self.everywhere, self.numbers[:_MOST_NUMBERS]
        sums = [side for test in self.tests for side in test.args if self.varies[side] and side.op == "sum"]
        return [
            *self.progress,
            *self.agreements,
            *(self._range(head) for head in numbers),
            *self._marks(),
            *self._equations(everywhere),
            *self.orders,
            *(claim for head in self.numbers for claim in self._on_stride(head, head)),
            *self._bounds(numbers + sums, everywhere),
        ]

    @cached_property
    def modes(self) -> list[Term]:
        """The premises that split a loop's states into phases.

        They are flags, numbers that only take constant values, and "the loop is past the position that the law
        watches". Of a flag that is never lowered, only the raised state is a phase.
        """
        passed = [
            build.less(target, head)
            for head, target in self.targets
            if target.op == "var"
            and self.following[head] is build.plus(head, 1)
            and build.equal(head, target) in self.tests
        ]
        states = [t for t in self.tests if t.op == "eq" and t.args[0] in self.first and t.args[1].op == "const"]
        states = [test for test in states if _is_state(test.args[0], self.following[test.args[0]])]
        latches = [flag for flag in self.flags if build.Substitution({flag: TRUE})(self.following[flag]) is TRUE]
        return list(
            dict.fromkeys(
                latches + passed + _literals([*(flag for flag in self.flags if flag not in latches), *states])
            )
        )

    @cached_property
    def premises(self) -> list[Term]:
        unmoved = [build.equal(head, self.first[head]) for head in self.numbers[:4]]
        tests = [*self.flags, *self.tests, *unmoved, *self.fixed_tests]
        return [premise for premise in dict.fromkeys(self.modes + _literals(tests)) if premise.op != "const"]

    @cached_property
    def nonces(self) -> Family:
        """Only "the counter is past the watched nonce", with what holds in each phase. So few are quick to try."""
        targets = [(head, target) for head, target in self.targets if self.scope.is_fixed(target)]
        if not targets:
            return [], []
        targets += [(head, target) for _, target in targets for head in self.numbers if self._alike(head, target)]
        past = [order(target, head) for order in (build.less, build.at_most) for head, target in dict.fromkeys(targets)]
        modes = list(dict.fromkeys([*self.modes, *_literals(self.flags)]))[: 2 * _MOST_MODES]
        # Where several counters make nonces, the law's tests, put to the watched nonce, tell whose it is.
        restated = (build.Substitution({head: target})(test) for head, target in targets for test in self.tests)
        owners = _literals([test for test in dict.fromkeys(restated) if test.args and self.scope.is_fixed(test)])
        pairs = [*combinations(modes, 2), *product(modes, owners)]
        claims = list(past)
        for among in self._under(modes):
            claims += [*self._equations(among, self.numbers), *self._bounds(self.numbers[:_MOST_NUMBERS], among)]
        return claims, [Case((mode,)) for mode in modes] + [Case(pair, past) for pair in pairs]

    @cached_property
    def plain(self) -> Family:
        """With clauses such as "once the nonce is used, and as long as the key is the same, the counter is past it"."""
        modes = self.modes[:_MOST_MODES]
        reached = [test for test in (*self.matches, *starmap(build.equal, self.targets)) if test.op != "const"]
        pairs = [*product(modes, reached), *combinations(modes, 2)] if self.targets else []
        cases = [Case((mode,)) for mode in modes] + [Case(pair, self.progress) for pair in pairs]
        limits = [bound for among in self._under(modes) for bound in self._bounds(self.numbers[:_MOST_NUMBERS], among)]
        return self._plain + limits, cases

    def _under(self, premises: list[Term]) -> list[int]:
        """The sets of samples that the premises pick out."""
        return [among for among in dict.fromkeys(self.where(premises).values()) if among not in (0, self.everywhere)]

    @cached_property
    def conditional(self) -> Family:
        """Any claim under any premise, with the equations and bounds that fit there."""
        claims, cases = list(self.plain[0]), self.plain[1] + [Case((premise,)) for premise in self.premises]
        cases += [Case(pair, self.progress) for pair in product(self.modes[:_MOST_MODES], self.progress)]
        for among in self._under(self.premises):
            claims += [*self._equations(among), *self._bounds(self.numbers[:_MOST_NUMBERS], among)]
        return claims, cases

    @cached_property
    def intricate(self) -> Family:
        """Also bounds on sums and differences, and two premises at once."""
        numbers = self.numbers[:6]
        gaps = [build.subtract(*test.args) for test in self.tests if test.op != "eq"][:6]
        pairs = [
            pair
            for pair in (*combinations(numbers, 2), *((gap, head) for gap in gaps for head in numbers))
            if pair[0].width == pair[1].width
        ]
        measures = [*gaps, *(build.add(*pair) for pair in pairs), *(build.subtract(*pair) for pair in pairs)]
        measures = [measure for measure in dict.fromkeys(measures) if measure.op != "const"]
        some, (claims, cases) = self.premises[:_MOST_PAIRED], self.conditional
        bounds = [bound for among in (self.everywhere, *self._under(some)) for bound in self._bounds(measures, among)]
        return claims + bounds, cases + [Case(pair) for pair in combinations(some, 2)]

    @cached_property
    def quadratic(self) -> Family:
        return [*self._plain, *self._equations(self.everywhere, squares=True), *self._rates()], []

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


def _is_copy(head: Term, following: Term) -> bool:
    """Whether the loop only keeps it or overwrites it."""
    return not head.array and all(leaf is head or head not in below([leaf]) for leaf in leaves(following))


def _is_state(head: Term, following: Term) -> bool:
    """Whether the loop only keeps it, or sets it to a constant."""
    return all(leaf is head or leaf.op == "const" for leaf in leaves(following))


def _rises(head: Term, following: Term) -> bool:
    return any(leaf is not head and head in below([leaf]) for leaf in leaves(following))
