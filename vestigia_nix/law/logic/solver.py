"""Asks z3. Effort is counted in z3's resource units and never in seconds, so a busy machine gets the same answers."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations, groupby
from typing import NamedTuple

import z3

from vestigia_nix.errors import ToolFailure
from vestigia_nix.law.logic import integers, smtlib
from vestigia_nix.law.logic.bits import by_position
from vestigia_nix.law.logic.build import WIDEST_NUMBER, Substitution, and_, equal, extract, implies, pieces
from vestigia_nix.law.logic.evaluate import Valuation, evaluate
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, below, const, variable, variables

UNIT = 100_000  # Of effort, which is about a twentieth of a second.
_MOST_RESOURCES = 2**32 - 1
_BYTES_PER_UNIT = 25_000  # No question gets less effort than it takes to read and prepare it.


class _Encoding(NamedTuple):
    write: Callable[[Term], str]
    steps: tuple[str, ...]  # Spelt out, because z3's default strategies divide their time by the clock.
    rate: int  # z3's resources for each of ours.
    options: tuple[tuple[str, int], ...] = ()


_PREPARATION = ("simplify", "propagate-values", "solve-eqs")
_BITS = _Encoding(
    smtlib.script, (*_PREPARATION, "elim-uncnstr", "simplify", "max-bv-sharing", "bit-blast", "aig", "sat"), 2
)
_INTEGERS = _Encoding(integers.script, (*_PREPARATION, "smt"), 1)
_EAGER = _INTEGERS._replace(rate=3, options=(("relevancy", 0),))  # The steadiest on the remainders of a window.
_SIMPLEX = _INTEGERS._replace(rate=8, options=(("arith.solver", 2),))  # Often much the faster, but only if linear.


class GaveUp(Exception):
    """The effort that was allowed did not suffice."""


def version() -> str:
    return str(z3.get_version_string())


@dataclass
class Experience:
    """What earlier questions have taught, so that a second try with more effort goes on where the first stopped."""

    answers: dict[Term, Valuation | None] = field(default_factory=dict)
    wasted: dict[tuple[Term, _Encoding], int] = field(default_factory=dict)
    # The last to win comes first.
    encodings: list[_Encoding] = field(default_factory=lambda: [_BITS, _SIMPLEX, _INTEGERS, _EAGER])


class Solver:
    """Answers a series of questions out of one allowance of effort. Two encodings take ever longer turns at each."""

    def __init__(self, effort: int, experience: Experience | None = None) -> None:
        self.left = effort * UNIT
        self.experience = experience or Experience()

    def solve(self, formula: Term) -> Valuation | None:
        """Values that make the formula true, or None if there are none."""
        answers = self.experience.answers
        if formula not in answers:
            plain, reads = _without_arrays(formula)
            digits = _as_digits(plain)
            plain = Substitution(digits)(plain) if digits else plain
            found = {} if plain is TRUE else None if plain is FALSE else self._race(plain, formula)
            if found is not None and digits:
                found |= zip(digits, evaluate(list(digits.values()), found), strict=True)
            for read, (index, element) in reads.items() if found is not None else ():
                assert found is not None
                at, value = evaluate([index, element], found)
                found.setdefault(read.args[0], ({}, 0))[0][at] = value
            answers[formula] = found
        return answers[formula]

    def _race(self, formula: Term, key: Term) -> Valuation | None:
        encodings, wasted = self.experience.encodings, self.experience.wasted
        scripts: dict[_Encoding, str] = {}
        suited = _suited(formula)
        rivals = [encoding for encoding in encodings if encoding in suited]
        while self.left > 0:
            encoding = min(rivals, key=lambda rival: wasted.get((key, rival), 0))
            script = scripts[encoding] = scripts.get(encoding) or encoding.write(formula)
            limit = max(
                4 * wasted.get((key, encoding), 0),
                UNIT * (1 + len(script) // _BYTES_PER_UNIT) * (1 + (encoding is rivals[0])),
            )
            limit = self.left if len(rivals) == 1 else min(limit, self.left)
            if limit <= wasted.get((key, encoding), 0):
                break
            with suppress(GaveUp):
                found = self._check(script, encoding, limit, formula)
                if found is not None and not evaluate([formula], found)[0]:
                    if encoding is _BITS:
                        raise ToolFailure("z3 gave a solution that does not satisfy its formula")
                    if (found := self._repaired(formula, found, limit)) is None:
                        rivals = [_BITS]
                        continue
                encodings.sort(key=lambda other: other is not encoding)
                return found
            wasted[key, encoding] = limit
        raise GaveUp

    def _repaired(self, formula: Term, found: Valuation, limit: int) -> Valuation | None:
        """Integers get the counters right and the bitmaps wrong. With the counters given, bits have an easy task."""
        kept = {unknown: found.get(unknown, 0) for unknown in integers.counters(formula)}
        rest = Substitution({unknown: const(value, unknown.width) for unknown, value in kept.items()})(formula)
        if rest.op == "const":
            return kept if rest is TRUE else None
        with suppress(GaveUp):
            bitmaps = self._check(smtlib.script(rest), _BITS, limit, rest)
            if bitmaps is not None and evaluate([formula], bitmaps | kept)[0]:
                return bitmaps | kept
        return None

    def _check(self, script: str, encoding: _Encoding, limit: int, formula: Term) -> Valuation | None:
        solver = z3.Then(*encoding.steps).solver()
        solver.set("rlimit", min(limit * encoding.rate, _MOST_RESOURCES), "ctrl_c", False)
        for option in encoding.options:
            solver.set(*option)
        solver.from_string(script)
        before = _spent(solver)
        answer = solver.check()
        if answer == z3.unknown:
            self.left -= limit
            raise GaveUp
        self.left -= (_spent(solver) - before) % 2**32 // encoding.rate + UNIT // 20
        if answer == z3.unsat:
            return None
        model = solver.model()
        given = {symbol.name(): model.get_interp(symbol) for symbol in model.decls() if not symbol.arity()}
        return {
            unknown: int(z3.is_true(value)) if unknown.width == 1 else value.as_long() & unknown.mask
            for unknown in variables([formula])
            if (value := given.get(smtlib.name_of(unknown))) is not None
        }


def _suited(formula: Term) -> tuple[_Encoding, ...]:
    if not integers.suits(formula):
        return (_BITS,)
    if not integers.is_linear(formula):
        return _BITS, _INTEGERS
    return (_BITS, _SIMPLEX, _EAGER) if by_position(formula) is not formula else (_BITS, _SIMPLEX)


def _spent(solver: z3.Solver) -> int:
    statistics = solver.statistics()
    return int(statistics.get_key_value("rlimit count")) if "rlimit count" in statistics.keys() else 0  # noqa: SIM118


def _as_digits(formula: Term) -> dict[Term, Term]:
    """Variables that stand side by side, each as its own part of one new variable. Arithmetic on that is easier."""
    digits: dict[Term, Term] = {}
    runs = (
        list(run)
        for term in below([formula])
        if term.op == "concat" and term.width <= WIDEST_NUMBER
        for unknown, run in groupby(pieces(term), lambda piece: piece.op == "var")
        if unknown
    )
    for run in sorted(runs, key=len, reverse=True):
        if len(set(run).difference(digits)) == len(run) > 1:
            whole = variable(low := sum(digit.width for digit in run))
            for digit in run:
                low -= digit.width
                digits[digit] = extract(whole, low, digit.width)
    return digits


def _without_arrays(formula: Term) -> tuple[Term, dict[Term, tuple[Term, Term]]]:
    """Ackermann's reduction: a variable for each read, and equal indices read equal elements."""
    selects = [term for term in below([formula]) if term.op == "select"]
    if not selects:
        return formula, {}
    plain = Substitution({read: variable(read.width) for read in selects})
    reads = {read: (plain(read.args[1]), plain[read]) for read in selects}
    consistent = [
        implies(equal(reads[one][0], reads[other][0]), equal(plain[one], plain[other]))
        for one, other in combinations(selects, 2)
        if one.args[0] is other.args[0] and not one.args[1].op == "const" == other.args[1].op
    ]
    return and_(plain(formula), *consistent), reads
