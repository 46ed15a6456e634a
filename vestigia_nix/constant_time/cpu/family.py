"""How a family of CPUs is described: its features, its models, and the answers by which a program learns of them."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

ANY_DETAIL = 0xFFFFFFFF
AT_HWCAP, AT_HWCAP2 = 16, 26

# On x86, a leaf of `cpuid` and its subleaf, answered in eax, ebx, ecx and edx. Elsewhere, answered in the first word:
# the type of an entry in the auxiliary vector, the encoding of an instruction that reads one of Arm's registers of
# identity, or the number of RISC-V's `hwprobe` and one of its keys.
Question = tuple[int, int]
Answers = Mapping[Question, tuple[int, ...]]


class Bits(NamedTuple):
    """What is added to one word of one answer."""

    question: Question
    word: int
    value: int

    def are_in(self, answers: Answers) -> bool:
        return self.question in answers and answers[self.question][self.word] & self.value == self.value


def word_of(question: Question, word: int = 0) -> Callable[..., Bits]:
    """A function from the numbers of some bits to those bits of this word."""
    return lambda *numbers: Bits(question, word, sum(1 << number for number in numbers))


class Feature(NamedTuple):
    """An extension by which cryptographic libraries choose their code."""

    bits: list[Bits]  # The first tells whether a CPU has it.
    needs: str | None = None
    instructions: str | None = None  # A pattern for how they begin, in the form of the family's `as_text`.
    is_emulated: bool = True  # Whether either instrument can run them.
    linux: str | None = None  # Its names in /proc/cpuinfo, if they are not ours.


class Model(NamedTuple):
    features: frozenset[str]
    identity: Answers  # Its answers, before the features are added.


class Family(NamedTuple):
    features: Mapping[str, Feature]  # An instruction belongs to the first whose pattern it matches.
    models: Mapping[str, Model]  # Each has the name that QEMU gives it.
    identity_in: Callable[[Answers], Answers]  # From the answers that a CPU of QEMU's gave.
    as_text: Callable[[bytes], str]  # An instruction's bytes, in hexadecimal or binary digits.
    cpuinfo: Callable[[list[str]], str]  # The lines of /proc/cpuinfo that list these features.
    emulated_as: str = "max"  # What QEMU runs while it gives one of these models' answers.
    hidden_from_glibc: tuple[str, ...] = ()  # In glibc's own names.

    def features_in(self, answers: Answers) -> frozenset[str]:
        return frozenset(name for name, feature in self.features.items() if feature.bits[0].are_in(answers))

    def feature_of(self, code: bytes) -> str | None:
        text, features = self.as_text(code), self.features.items()
        return next((name for name, each in features if each.instructions and re.match(each.instructions, text)), None)

    def supported(self, names: Iterable[str]) -> frozenset[str]:
        """Those that have all that they need."""
        kept = frozenset(names)
        fewer = frozenset(name for name in kept if self.features[name].needs in (None, *kept))
        return kept if fewer == kept else self.supported(fewer)


def bits_of_word(code: bytes) -> str:
    """An instruction of 32 bits as manuals draw it, from the highest."""
    return f"{int.from_bytes(code[:4], 'little'):032b}"


def features(*groups: str) -> frozenset[str]:
    return frozenset(" ".join(groups).split())
