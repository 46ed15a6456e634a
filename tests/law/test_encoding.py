"""The encoding against native execution, on seeded random programs."""

import subprocess
from random import Random

import pytest

from vestigia_nix.deadline import Deadline
from vestigia_nix.law.encoding.executor import summarise
from vestigia_nix.law.encoding.loops import SHORT
from vestigia_nix.law.encoding.summary import Draw, Fault
from vestigia_nix.law.front.clang import Build
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.front.program import Program
from vestigia_nix.law.logic.evaluate import evaluate
from vestigia_nix.law.search.simulate import Simulator

TYPES = ("uint8_t", "int8_t", "uint16_t", "int16_t", "uint32_t", "int32_t", "uint64_t", "int64_t")
EDGES = (0, 1, 2, 7, 31, 127, 128, 255, 2**15, 2**31 - 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1)
INPUTS = 4
PRELUDE = """#include <string.h>
#include <vestigia_law.h>
void observe(uint64_t);
struct s { uint8_t bytes[6]; uint32_t word; int low : 5; unsigned high : 9; uint16_t many[40]; } s = { "abc", 5 };
uint8_t big[700] = { 1, 2, 3 };
static uint64_t mix(uint64_t *p, uint64_t x) { if (x & 4) return *p; *p += x; return x >> 1; }
"""
DRIVER = """#include <stdio.h>
#include <stdint.h>
uint64_t nondet_u64(void) { uint64_t x; scanf("%lu", &x); return x; }
void observe(uint64_t x) { printf("%lu", x); }
"""


class Writer:
    def __init__(self, seed):
        self.random = Random(seed)
        self.labels = 0

    def place(self, depth):
        index = f"(uint64_t){self.expression(depth - 1)}" if depth > 0 else "3"
        plain = [f"v{number}" for number in range(INPUTS)]
        return self.random.choice(
            [*plain, *plain, "s.word", "s.low", "s.high", "*p", f"s.bytes[{index} % 6]", f"s.many[{index} % 40]"]
        )

    def expression(self, depth=3):
        pick = self.random.choice
        if depth <= 0:
            return pick([self.place(0), self.place(0), f"({pick(TYPES)}){pick(EDGES)}u"])
        a, b = self.expression(depth - 1), self.expression(depth - 1 - self.random.randrange(2))
        return pick(
            [
                *[f"({a} {pick(['+', '-', '*', '&', '|', '^', '<', '<=', '==', '>', '&&', '||'])} {b})"] * 5,
                f"({a} {pick('/%')} ({b} | {pick('0111')}))",
                f"((uint64_t){a} << ({b} & 63))",
                f"({a} >> ({b} & {pick([7, 31])}))",
                f"({pick(TYPES)}){a}",
                f"({a} ? {b} : ~{self.place(0)})",
                f"__builtin_{pick(['bswap32', 'popcountll', 'bitreverse8'])}({a})",
                self.place(depth),
            ]
        )

    def statement(self, depth, looping=False):
        pick, test = self.random.choice, self.expression(2)
        plain = [
            *[f"{self.place(2)} {pick(['=', '=', '^=', '+='])} {self.expression()};"] * 4,
            f"p = {test} ? &a : &b;",
            f"t = {test}; t = mix(p, t); v0 ^= t;",
            f"t = (uint8_t){test} % 5; memmove(s.bytes + 1, &a, t);",
            f"memcpy(p, s.many + {pick(range(30))}, {pick([3, 8])});",
            f"t = {test}; memset(s.many + {pick(range(30))}, t, {pick(range(11))});",
            f"t = (uint16_t){test} % 400; memmove(big + (uint8_t)v1, big + (uint8_t)v2, t); big[(uint8_t)v3] = t | 1;",
            f"t = (uint16_t){test} % 400; memset(big + 9, v0, t); memcpy(big + (uint8_t)v2, s.many, 80);",
            *[f"if ({test}) {pick(['break', 'continue'])};"] * looping,
        ]
        if depth <= 0 or self.random.random() < 0.5:
            return pick(plain)
        kind = self.random.randrange(4)
        one, other = (" ".join(self.statement(depth - 1, looping or kind == 0) for _ in range(2)) for _ in range(2))
        self.labels += 1
        bound = pick(["3", f"(uint32_t){test} % 3", "rounds"])
        return [
            f"for (unsigned i = 0, n = {bound}; i < n; i++) {{ int8_t k = i; v1 ^= k; {one} }}",
            f"if ({test}) {{ {one} }} else {{ {other} }}",
            f"switch ({test} & 3) {{ case 0: {one} case 2: {other} }}",
            f"if ({test}) goto l{self.labels}; {one} l{self.labels}:;",
        ][kind]

    def program(self):
        inputs = "".join(f"{self.random.choice(TYPES)} v{number} = nondet_u64();" for number in range(INPUTS))
        body = "\n".join(self.statement(2) for _ in range(6))
        digest = "".join(
            f"t = t * 31 + {part};" for part in ("v0", "v1", "v2", "v3", "a", "b", "s.word", "s.low", "s.high")
        )
        return f"""{PRELUDE} int main(void) {{ {inputs} uint64_t rounds = nondet_u64(), a = 1, b = 2, *p = &a, t = 0;
            {body}
            {digest} for (int i = 0; i < 40; i++) t = t * 31 + s.many[i] + s.bytes[i % 6] + big[i * 17];
            observe(t); }}"""


def compare(seed, folder):
    """Returns how many runs ended normally. The encoding sees `observe` as unsupported, and shows `t` beside it."""
    law, driver, binary = folder / "law.c", folder / "driver.c", folder / "law"
    law.write_text(Writer(seed).program())
    driver.write_text(DRIVER)
    build = Build([law], ["-fwrapv"] * (seed % 3 > 0), Deadline(300))
    checks = build.checks(law)
    assert (
        build.clang(
            *build.flags, "-w", f"-fsanitize={checks}", f"-fsanitize-trap={checks}", law, driver, "-o", binary
        ).status
        == 0
    )
    events = summarise(Program([build.to_ir(law)]), SHORT).events
    draws = [event.input for event in events if isinstance(event, Draw)]
    simulator, random, ended = Simulator(events), Random(seed), 0
    for _ in range(12):
        inputs = [random.choice([random.getrandbits(64), random.choice(EDGES)]) for _ in range(INPUTS)] + [
            random.randrange(4)
        ]
        native = subprocess.run([binary], input=" ".join(map(str, inputs)), capture_output=True, text=True, check=False)
        run = simulator.run_on(dict(zip(draws, inputs, strict=False)))
        assert (run.failure.fault is Fault.UNSUPPORTED) == (native.returncode == 0), (inputs, run.failure)
        if native.returncode == 0:
            assert evaluate([dict(run.failure.watched())[Name("t")]], run.values) == (int(native.stdout),), inputs
            ended += 1
    return ended


@pytest.mark.parametrize("batch", range(3))
def test_random_programs_compute_and_fail_as_they_do_natively(batch, tmp_path):
    assert sum(compare(seed, tmp_path) for seed in range(batch * 6, batch * 6 + 6)) > 20
