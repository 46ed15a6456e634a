"""One CPU, as the harness is shown it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from vestigia_nix.constant_time.cpu.arm import AARCH64, ARM
from vestigia_nix.constant_time.cpu.family import ANY_DETAIL, AT_HWCAP, AT_HWCAP2, Answers, Family, Model
from vestigia_nix.constant_time.cpu.riscv import RISCV64
from vestigia_nix.constant_time.cpu.x86 import I686, X86_64

NEWEST = "max"
FAMILIES = {"x86_64": X86_64, "aarch64": AARCH64, "i686": I686, "arm": ARM, "riscv64": RISCV64}


class Cpu(NamedTuple):
    name: str  # As --cpu gave it.
    family: Family
    model: Model
    emulated_as: str  # QEMU's -cpu.

    @classmethod
    def newest(cls, architecture: str) -> "Cpu":
        family = FAMILIES[architecture]
        return cls(NEWEST, family, family.models[NEWEST], family.emulated_as)

    @property
    def features(self) -> list[str]:
        return sorted(self.model.features)

    def without(self, *features: str) -> "Cpu":
        kept = self.family.supported(self.model.features.difference(features))
        return self._replace(model=self.model._replace(features=kept))

    def answers(self) -> str:
        """For both instruments: six numbers in hexadecimal for each question, which are its own two and four words."""
        answers = {question: [*words, 0, 0, 0][:4] for question, words in self.model.identity.items()}
        for name in self.features:
            for question, word, value in self.family.features[name].bits:
                answers.setdefault(question, [0, 0, 0, 0])[word] += value
        return ":".join(f"{number:x}" for question, words in answers.items() for number in (*question, *words))

    def write_cpuinfo(self, folder: Path) -> Path:
        """What both instruments open in place of /proc/cpuinfo."""
        names = [each for name in self.features for each in (self.family.features[name].linux or name).split()]
        path = folder / "cpuinfo"
        path.write_text(f"processor\t: 0\n{self.family.cpuinfo(names)}\n")
        return path


def features_in_words(architecture: str, words: Sequence[int]) -> list[str]:
    """From the two words that the first dumps have in place of names."""
    (first_high, first_low), (second_high, second_low) = (divmod(word, 1 << 32) for word in words)
    answers: Answers = {
        (1, ANY_DETAIL): (0, 0, first_low, first_high),
        (7, 0): (0, second_low, second_high, 0),
        (AT_HWCAP, 0): (words[0],),
        (AT_HWCAP2, 0): (words[1],),
    }
    return sorted(FAMILIES[architecture].features_in(answers))
