"""Taint loses no secret on the smaller targets: in random C, each bit that changes with the secret must be tainted."""

import os
import random

import pytest
from constant_time.sources import COMPILERS

from vestigia_nix.constant_time.binary.symbols import symbols_of
from vestigia_nix.constant_time.harness import Harness
from vestigia_nix.constant_time.taint.execution import execute
from vestigia_nix.deadline import Deadline

FUNCTIONS = int(os.environ.get("VESTIGIA_RANDOM_FUNCTIONS", "25"))
BUILDS = {
    "i686": ("i686", "-mssse3"),
    "thumb": ("arm", "-mthumb", "-mfpu=neon-vfpv4", "-mcpu=cortex-a15"),
    "a32": ("arm", "-marm", "-mfpu=neon-vfpv4", "-mcpu=cortex-a15"),
    "riscv64": ("riscv64",),
}
TYPES = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
SHAPES = [
    *(f"(A {operator} B)" for operator in ("+", "-", "*", "&", "|", "^", "<", "<=", "==", "!=")),
    *("~A", "-A", "(A << (B & 7))", "(A >> (B & 7))", "(A >> 5)", "(A << 3)", "(A < B ? A : B)", "(A + 1 == 0)"),
    *("(A + B < A)", "(A / ((B & 127) | 1))", "((uint64_t)A * B >> 32)", "((uint32_t)A >> 9 | (uint32_t)A << 23)"),
    *("__builtin_bswap32(A)", "__builtin_clz(A | 1)", "__builtin_ctzll(A | 1ull << 63)", "(int)((int16_t)A * 0.3)"),
]
DRIVER = """
#include <valgrind/memcheck.h>
int main(void) {
    for (unsigned f = 0; f < sizeof functions / sizeof *functions; f++)
        for (int trial = 0; trial < 16; trial++) {
            static uint8_t in[64] __attribute__((aligned(16))), out[2][32] __attribute__((aligned(16)));
            uint8_t secret[64], flipped[64], taint[32];
            for (int i = 0; i < 64; i++) {
                in[i] = trial % 3 ? rand() : -(rand() % 8 > trial % 8);
                secret[i] = rand() % 8 ? 0 : trial & 1 ? 1 << rand() % 8 : rand();
                flipped[i] = in[i] ^ (secret[i] & rand());
            }
            VALGRIND_SET_VBITS(in, secret, 64);
            functions[f](out[0], in);
            VALGRIND_GET_VBITS(out[0], taint, 32);
            vestigia_public(out, sizeof out);
            memcpy(in, flipped, 64);
            functions[f](out[1], in);
            for (int i = 0; i < 32; i++)
                if ((out[0][i] ^ out[1][i]) & ~taint[i]) lose[f]();
        }
    return 0;
}
"""


def expression(chance, depth):
    if not depth:
        return chance.choice(["a[i]", "b[i]", "a[i]", "b[i]", "(T)0x80f0", "(T)1"])
    operands = {name: expression(chance, depth - 1) for name in "AB"}
    return "(T)" + chance.choice(SHAPES).translate(str.maketrans(operands))


def program(chance):
    """Function N computes; lose_N runs if it lost a secret, and shows as a leak of its own."""
    parts = []
    for number in range(FUNCTIONS):
        loop = f"for (int i = 0; i < {chance.choice(['1', '32 / sizeof(T)'])}; i++)"
        body = f"typedef {chance.choice(TYPES)} T; T *restrict r = out; const T *a = in, *b = in + 32;"
        body += f"{loop} r[i] = {expression(chance, chance.randint(1, 2))};"
        if number == 0:  # The broken twin.
            body = "memcpy(out, in, 32); vestigia_public(out, 32);"
        parts.append(f"AUDITED void f_{number}(void *restrict out, void *restrict in) {{ memset(out, 0, 32); {body} }}")
        parts.append(
            f"AUDITED void lose_{number}(void) {{ uint8_t k = {number}; vestigia_secret(&k, 1); sink = table[k]; }}"
        )
    for table, name, parameters in (("functions", "f", "void *, void *"), ("lose", "lose", "void")):
        names = ", ".join(f"{name}_{number}" for number in range(FUNCTIONS))
        parts.append(f"static void (*{table}[])({parameters}) = {{{names}}};")
    return "\n".join(parts) + DRIVER


@pytest.mark.parametrize("name", BUILDS)
def test_each_bit_that_changes_with_the_secret_is_tainted(name, build):
    target, *flags = BUILDS[name]
    headers = f"-I{os.environ[f'VESTIGIA_SYSROOT_{target.upper()}']}/usr/include"
    harness = build(
        program(random.Random(name)), "-O3", "-fwrapv", "-fno-strict-aliasing", headers, *flags, cc=COMPILERS[target]
    )
    status, log, reasons, *_ = execute(Harness.from_command([str(harness)]), [], Deadline(600))
    assert (status, reasons) == (0, [])

    def numbers(kind, prefix):
        names = (
            symbols_of(harness).enclosing(at.offset) or "" for each, stack in log.leaks if each == kind for at in stack
        )
        return {name.removeprefix(prefix) for name in names if name.startswith(prefix)}

    # What a secret branch chose is not followed, but the branch is a finding.
    branching = numbers("control", "f_")
    assert numbers("address", "lose_") - branching == {"0"}
    assert len(branching) < FUNCTIONS * 2 / 3
