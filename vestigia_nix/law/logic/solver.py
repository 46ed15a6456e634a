"""Asks z3. Effort is counted in z3's resource units and never in seconds, so a busy machine gets the same answers."""

from collections.abc import Callable
from contextlib import suppress
from itertools import combinations

import z3

from vestigia_nix.law.logic import integers, smtlib
from vestigia_nix.law.logic.build import Substitution, and_, equal, implies
from vestigia_nix.law.logic.evaluate import Valuation, evaluate
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, below, variable, variables

UNIT = 100_000  # Of z3's resources: some hundredths of a second.
_MOST_RESOURCES = 2**32 - 1
# Spelt out, because z3's default strategies divide their time by the clock.
_PREPARATION = ("simplify", "propagate-values", "solve-eqs")
_BIT_BLASTING = (*_PREPARATION, "elim-uncnstr", "simplify", "max-bv-sharing", "bit-blast", "aig", "sat")
_ARITHMETIC = (*_PREPARATION, "smt")


class GaveUp(Exception):
    """The effort that was allowed did not suffice."""


def version() -> str:
    return str(z3.get_version_string())


class Solver:
    """Answers a series of questions out of one allowance of effort, by whichever encoding has done better so far."""

    def __init__(self, effort: int) -> None:
        self.left = effort * UNIT
        self.encodings: list[tuple[Callable[[Term], str], tuple[str, ...]]] = [
            (smtlib.script, _BIT_BLASTING),
            (integers.script, _ARITHMETIC),
        ]
        self.slice = UNIT

    def solve(self, formula: Term) -> Valuation | None:
        """Values that make the formula true, or None if there are none."""
        if formula.op == "const":
            return {} if formula is TRUE else None
        plain, reads = _without_arrays(formula)
        if plain is FALSE:
            return None
        found = self._race(plain)
        if found is not None:
            for read, (index, element) in reads.items():
                at, value = evaluate([index, element], found)
                found.setdefault(read.args[0], ({}, 0))[0][at] = value
        return found

    def _race(self, formula: Term) -> Valuation | None:
        scripts: dict[tuple[str, ...], str] = {}
        limit = self.slice
        while self.left > 0:
            for encoding in list(self.encodings):
                write, steps = encoding
                with suppress(integers.Untranslatable, GaveUp):
                    if steps not in scripts:
                        scripts[steps] = ""
                        scripts[steps] = write(formula)
                    if scripts[steps]:
                        found = self._check(scripts[steps], steps, limit, formula)
                        self.encodings.sort(key=lambda other: other is not encoding)
                        self.slice = max(UNIT, limit // 2)
                        return found
            limit *= 4 if all(scripts.values()) else 64
        raise GaveUp

    def _check(self, script: str, steps: tuple[str, ...], limit: int, formula: Term) -> Valuation | None:
        if self.left <= 0:
            raise GaveUp
        limit = min(limit, self.left, _MOST_RESOURCES)
        solver = z3.Then(*steps).solver()
        solver.set("rlimit", limit, "ctrl_c", False)
        solver.from_string(script)
        before = _spent(solver)
        answer = solver.check()
        self.left -= (_spent(solver) - before) % 2**32 + UNIT // 20
        if answer == z3.unknown:
            raise GaveUp
        if answer == z3.unsat:
            return None
        model = solver.model()
        given = {
            declaration.name(): model.get_interp(declaration)
            for declaration in model.decls()
            if not declaration.arity()
        }
        return {
            unknown: int(z3.is_true(value)) if unknown.width == 1 else value.as_long() & unknown.mask
            for unknown in variables([formula])
            if (value := given.get(smtlib.name_of(unknown))) is not None
        }


def _spent(solver: z3.Solver) -> int:
    statistics = solver.statistics()
    return int(statistics.get_key_value("rlimit count")) if "rlimit count" in statistics.keys() else 0  # noqa: SIM118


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
