"""The states at the heads of loops that simulation has seen. Candidate invariants are fitted to them."""

from random import Random

from vestigia_nix.law.encoding.summary import Loop
from vestigia_nix.law.logic.evaluate import Valuation

_MOST_SAMPLES = 800


class Samples:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.sampled: dict[Loop, dict[tuple[int, ...], list[Valuation]]] = {}

    def add(self, loop: Loop, values: Valuation) -> None:
        """Common states must not crowd out rare ones, so they are kept apart by the magnitudes of their variables."""
        kinds = self.sampled.setdefault(loop, {})
        kind = tuple(
            (values[c.head].bit_length() + 15) // 16
            for c in loop.carried[:12]
            if not c.head.array and c.head.width != 8
        )
        samples = kinds.setdefault(kind, []) if kind in kinds or len(kinds) < _MOST_SAMPLES // 4 else []
        if len(samples) < max(_MOST_SAMPLES // max(len(kinds), 2), 4):
            samples.append(values.copy())
        elif self.random.random() < 0.2:
            samples[self.random.randrange(len(samples))] = values.copy()

    def of(self, loop: Loop) -> list[Valuation]:
        kinds = self.sampled.get(loop, {}).values()
        share = max(_MOST_SAMPLES // (len(kinds) or 1), 4)
        return [sample for samples in kinds for sample in samples[:share]]
