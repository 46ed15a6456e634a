"""All the clauses `premises => claim` that the known states of a loop satisfy, without listing them.

There can be millions. For each set of premises, one number has a bit for each claim that has always held under it.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import and_, or_
from typing import NamedTuple

from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.evaluate import Evaluator, Valuation, evaluator
from vestigia_nix.law.logic.term import FALSE, Term, variables

_DIGITS = bytes.maketrans(b"\0\1", b"01")
_CASE_COST = 15  # Clauses are ranked by the position of their claim, plus this much for each earlier case.
_RARE, _RARITY_COST = 12, 150  # Premises that hold in under 1 of 12 samples rank this much lower.


class Case(NamedTuple):
    premises: tuple[Term, ...]
    claims: Sequence[Term] | None = None  # Those that may follow. None means all.


class Atoms:
    """What a loop's invariant may be made of, best first, and which of those hold in each sampled state."""

    def __init__(self, claims: Sequence[Term], cases: Sequence[Case], samples: Sequence[Valuation]) -> None:
        premises = (premise for case in cases for premise in case.premises)
        self.claims = list(dict.fromkeys([FALSE, *claims, *premises]))
        self.position = {claim: at for at, claim in enumerate(self.claims)}
        # The premises of each case and the claims that may follow them, as sets of bits.
        self.cases = {0: -1} | {
            self.bits(case.premises): -1 if case.claims is None else self.bits(case.claims) for case in cases
        }
        self.run = evaluator(self.claims[::-1])
        self.samples = samples
        self.rows = list(dict.fromkeys(map(self.row, samples)))
        self.support: dict[int, int] = {}
        self.mentions: dict[Term, int] = {}  # For each variable, the claims that speak of it.
        for at, claim in enumerate(self.claims):
            for unknown in variables([claim]):
                self.mentions[unknown] = self.mentions.get(unknown, 0) | 1 << at

    def bits(self, claims: Iterable[Term]) -> int:
        return sum({1 << self.position[claim] for claim in claims})

    def mentioning(self, unknowns: set[Term] | None) -> int:
        """The claims that speak of one of these variables. None means all."""
        return -1 if unknowns is None else reduce(or_, (self.mentions.get(unknown, 0) for unknown in unknowns), 0)

    def is_rare(self, premises: int) -> bool:
        """Whether so few samples satisfy them that many claims hold there by chance."""
        if premises not in self.support:
            self.support[premises] = sum(row & premises == premises for row in self.rows)
        return self.support[premises] * _RARE < len(self.rows)

    def row(self, state: Valuation) -> int:
        """A bit for each claim that is true in the state."""
        return int(bytes(self.run(state)).translate(_DIGITS), 2)


class Clauses:
    """The candidates of one attempt at a proof."""

    def __init__(self, atoms: Atoms) -> None:
        self.atoms = atoms
        self.rows = [(row, row) for row in atoms.rows]  # What is true in a state, and the claims that survive it.
        self.implied: dict[int, int] = {}  # By the premises.
        self.offered: dict[Term, tuple[int, int]] = {}  # Each with its premises and its claim.
        self.suggested: dict[Term, Evaluator | None] = {}  # None once a state has broken it.

    def _implied(self, premises: int) -> int:
        if premises not in self.implied:
            held = (spared for row, spared in self.rows if row & premises == premises)
            self.implied[premises] = reduce(and_, held, (1 << len(self.atoms.claims)) - 1)
        return self.implied[premises]

    def admit(self, state: Valuation, touching: set[Term] | None) -> None:
        """Gives up each clause that this state breaks, if its claim mentions a variable that is `touching`."""
        row = self.atoms.row(state)
        spared = row | ~(self.atoms.mentioning(touching) | 1)
        self.rows.append((row, spared))
        for premises in self.implied:
            if row & premises == premises:
                self.implied[premises] &= spared
        for clause, run in self.suggested.items():
            if run and not run(state)[0] and (touching is None or touching.issuperset(variables([clause]))):
                self.suggested[clause] = None

    def stands(self, clause: Term) -> bool:
        if clause in self.suggested:
            return self.suggested[clause] is not None
        premises, claim = self.offered[clause]
        return bool(self.implied[premises] >> claim & 1)

    def excluding_among(self, state: Valuation, suggestions: Iterable[Term]) -> Iterator[Term]:
        """Those of these further candidates that the state breaks, and that no known state does."""
        for clause in suggestions:
            if clause not in self.suggested:
                check = evaluator([clause])
                self.suggested[clause] = check if all(check(known)[0] for known in self.atoms.samples) else None
            if (run := self.suggested[clause]) and not run(state)[0]:
                yield clause

    def excluding(
        self, state: Valuation, wanted: list[Term], within: set[Term] | None, touching: set[Term] | None
    ) -> Iterator[tuple[int, Term]]:
        """The clauses that the state breaks, best first, each with its rank. The best have a `wanted` claim.

        They mention only variables `within`, and their claims mention one that is `touching`. None means any.
        """
        atoms, row, allowed = self.atoms, self.atoms.row(state), -1
        for unknown in atoms.mentions.keys() - within if within is not None else ():
            allowed &= ~atoms.mentions[unknown]
        found, unclaimed = [], ~row & allowed & atoms.mentioning(touching)
        best = atoms.bits(claim for claim in wanted if claim in atoms.position)
        applying = (premises for premises in atoms.cases if row & allowed & premises == premises)
        for rank, premises in enumerate(applying):
            broken = self._implied(premises) & atoms.cases[premises] & unclaimed
            if not broken:
                continue
            unclaimed &= ~broken | 1  # Each claim is offered once, but for bit 0, which is FALSE.
            cost = rank * _CASE_COST + (_RARITY_COST if atoms.is_rare(premises) else 0)
            found += [(cost, premises, claim) for claim in _positions(broken & best)]
            others = islice(_positions(broken & ~best), 1 if premises else None)
            found += [(cost + claim, premises, claim) for claim in others]
        for rank, premises, claim in sorted(found):
            clause = build.implies(build.and_(*(atoms.claims[at] for at in _positions(premises))), atoms.claims[claim])
            self.offered[clause] = premises, claim
            yield rank, clause


def _positions(bits: int) -> Iterator[int]:
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1
