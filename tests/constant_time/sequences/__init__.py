"""Random sequences of instructions, as a test of taint's rules: a bit that a secret can change must be tainted.

For a long campaign: cd tests && python -m constant_time.sequences x86_64 precise 100000
"""

import os
import random
import re
import subprocess
import zlib
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from constant_time.sources import COMPILERS

from vestigia_nix.architectures import ARCHITECTURES
from vestigia_nix.constant_time.harness import Harness
from vestigia_nix.constant_time.taint.execution import PRECISE, execute
from vestigia_nix.deadline import Deadline

_HERE = Path(__file__).parent
_LONGEST = 6
_DIRECTIVES = {
    "x86_64": ".intel_syntax noprefix",
    "i686": ".intel_syntax noprefix",
    "aarch64": ".arch armv8.4-a+crypto+sha3+sve",
    "arm": ".syntax unified; .arch armv8-a; .fpu crypto-neon-fp-armv8",
    "riscv64": "",
}
_LEAKS = "leaks: "
RULES = {"precise": PRECISE, "quick": "--quick-after=0"}


class Outcome(NamedTuple):
    misses: dict[tuple[str, ...], str]  # For each sequence that lost a secret, where it did.
    changed: int  # How many bits a secret changed.
    tainted: int


class Grammar:
    """A line of its file is a kind of instruction, or defines a `<name>`. `{a|b}` is a choice, and `<name>` stands for
    one of its words. `<name=>` is the same word each time in a line. `<3-9>` is a number, and `«»` are braces.

    The quick rules end a run at its first leak, so they are not given the kinds that begin with `leaks: `.
    """

    def __init__(self, architecture, rules="precise"):
        lines = [line for line in (_HERE / f"{architecture}.txt").read_text().splitlines() if line[:1] not in "#"]
        definitions = [line.partition(" = ") for line in lines if line.startswith("<") and " = " in line]
        self._words = {name.strip("<>"): words.split() for name, _, words in definitions}
        self._kinds = [line for line in lines if " = " not in line and not (rules == "quick" and _LEAKS in line)]

    def _instruction(self, rng):
        text, kept = rng.choice(self._kinds).removeprefix(_LEAKS), {}

        def word(found):
            if found[1] not in self._words:
                return str(rng.randint(*map(int, found[1].split("-"))))
            chosen = rng.choice(self._words[found[1]])
            return kept.setdefault(found[1], chosen) if found[2] else chosen

        while True:
            before = text
            text = re.sub(r"\{([^{}]*\|[^{}]*)\}", lambda found: rng.choice(found[1].split("|")), text)
            text = re.sub(r"<([\w-]+)(=?)>", word, text)
            if text == before:
                return text.replace("«", "{").replace("»", "}")

    def sequences(self, seed, count):
        rng = random.Random(seed)
        return [tuple(self._instruction(rng) for _ in range(rng.randint(1, _LONGEST))) for _ in range(count)]


def _assembly(architecture, sequences):
    lines = [_DIRECTIVES[architecture]]
    for index, sequence in enumerate(sequences):
        if architecture == "arm":  # A sequence has the same instruction set in every run.
            lines.append(".balign 4; .arm" if zlib.crc32(sequence[-1].encode()) % 2 else ".thumb")
        lines += [f".type s{index}, %function; s{index}:", *sequence, "bx lr" if architecture == "arm" else "ret"]
    lines += [".data; .balign 8; .globl sequences; sequences:", *(f".dc.a s{index}" for index in range(len(sequences)))]
    return "\n".join([*lines, '.dc.a 0; .section .note.GNU-stack, "", %progbits', ""])


def run(architecture, sequences, folder, rules="precise", *, trials=8, flags=()):
    """Runs each sequence from several states, each with its own secret bits."""
    (folder / "sequences.s").write_text(_assembly(architecture, sequences))
    sources = [_HERE / "driver.c", folder / "sequences.s"]
    headers = f"-I{os.environ.get(ARCHITECTURES[architecture].variable('SYSROOT'), '')}/usr/include/valgrind"
    if architecture == "arm":
        flags = [*flags, "-Wa,-mimplicit-it=always,--no-warn"]
    subprocess.run(
        [COMPILERS[architecture], "-O2", "-static", headers, *flags, *sources, "-o", folder / "h"], check=True
    )
    harness = Harness.from_command([str(folder / "h"), str(folder / "results"), str(trials)])
    execution = execute(harness, [RULES[rules]], Deadline(3600))
    lines = (folder / "results").read_text().splitlines()
    assert not execution.reasons, (sequences[len(lines)], execution.reasons)
    assert rules == "precise" or not execution.log.leaks
    misses = {sequence: where for sequence, where in zip(sequences, lines[:-1], strict=True) if where}
    return Outcome(misses, *map(int, lines[-1].split()))


def smallest(architecture, sequences, folder, rules):
    """For each of these sequences, the shortest part of it that still loses a secret, and where."""
    parts = {each: [part for size in range(len(each)) for part in combinations(each, size + 1)] for each in sequences}
    candidates = list(dict.fromkeys(part for each in parts.values() for part in each))
    misses = run(architecture, candidates, folder, rules, trials=300).misses
    shortest = (next((part for part in each if part in misses), each[-1]) for each in parts.values())
    return {" / ".join(part): misses.get(part, "rarely") for part in shortest}
