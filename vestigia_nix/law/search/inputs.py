"""Chooses random inputs, with a bias towards the numbers that the law compares with and towards repetition."""

from random import Random

from vestigia_nix.law.encoding.summary import Event, terms_of
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.evaluate import Valuation
from vestigia_nix.law.logic.term import Term, below, to_signed
from vestigia_nix.law.search.run import is_remainder


def constants_in(events: list[Event]) -> list[int]:
    """The numbers that the law compares with, or divides by to compare, as signed integers."""
    tests = [term for term in below(terms_of(events)) if term.op in ("eq", "ult", "slt")]
    sides = [side for test in tests for side in test.args if side.op in ("const", "sum")]
    sides += [side.args[1] for test in tests for side in test.args if side.op in ("band", "urem")]
    return sorted({to_signed(build.linear_parts(side)[0], side.width) for side in sides})


def _distances(events: list[Event]) -> list[int]:
    """The distances between two values at which the law may act differently: the sizes of a window and of its words."""
    terms = below(terms_of(events))
    gaps = [build.subtract(*term.args) for term in terms if term.op in ("ult", "slt")]
    limits = {abs(to_signed(build.linear_parts(gap)[0], gap.width)) for gap in gaps}
    moduli = {term.args[1].value + 1 for term in terms if is_remainder(term)}
    moduli |= {term.args[1].value for term in terms if term.op == "urem" and term.args[1].op == "const"}
    return sorted((limits | moduli) - {0})


class RandomInputs:
    def __init__(self, events: list[Event], random: Random) -> None:
        self.random = random
        self.constants = constants_in(events) or [0]
        self.distances = _distances(events) or [0]
        self.fixed: Valuation = {}  # The inputs that are not left to chance.
        self.repeats: dict[Term, tuple[float, int]] = {}  # How likely an input is to repeat, and its last value.
        self.drawn: dict[int, list[int]] = {}  # This run's inputs, by width.
        # Most inputs then equal earlier ones or lie at one of the law's distances from them, as replayed packets do.
        self.are_related = False

    def start_run(self, fixed: Valuation) -> None:
        self.repeats, self.drawn, self.fixed = {}, {}, fixed

    def _fresh(self, draw: Term) -> int:
        random = self.random
        kind = random.random()
        if random.random() < (0.9 if self.are_related else 0.1) and (earlier := self.drawn.get(draw.width)):
            base = earlier[0] if random.random() < 0.6 else random.choice(earlier)
            return base + (random.choice(self.distances) + random.choice((0, 0, 1, -1)) if kind < 0.4 else 0)
        if kind < (0.4 if self.are_related else 0.05):
            return (1 << random.randrange(min(draw.width, 16))) - random.randrange(3)
        if kind < 0.3:
            return random.randrange(4)
        if kind < 0.5:
            return random.randrange(-3, 24)
        if kind < 0.8:
            return (random.choice(self.constants) >> (32 if kind < 0.55 else 0)) + random.choice((0, 0, -1, 1, -2, -5))
        return random.getrandbits(draw.width if kind < 0.9 else random.randint(1, draw.width))

    def choose(self, draw: Term) -> int:
        if draw in self.fixed:
            self.drawn.setdefault(draw.width, [int(self.fixed[draw])])
            return int(self.fixed[draw])
        chance, last = self.repeats.get(draw) or (self.random.choice((0, 0.5, 0.9, 1)), -1)
        chance = 0 if self.are_related and draw.width > 8 else chance
        if last < 0 or self.random.random() >= chance:
            last = self._fresh(draw) & draw.mask
            self.repeats[draw] = chance, last
            self.drawn.setdefault(draw.width, []).append(last)
        return last
