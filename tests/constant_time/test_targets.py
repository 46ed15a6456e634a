"""i686, 32-bit Arm and riscv64. Emulation is slow, so each harness holds many leaks and their clean twins."""

import pytest
from constant_time.sources import COMPILERS, main

BUILDS = {
    "i686": ("i686",),
    "thumb": ("arm", "-mthumb"),
    "a32": ("arm", "-marm", "-static"),
    "riscv64": ("riscv64",),
}
FUNCTIONS = """
#define AUDITED __attribute__((noipa))
AUDITED void branches(uint32_t k) { if (k & 1) sink = getppid(); }
AUDITED void looks_up(uint32_t k) { sink = table[k & 255]; }
AUDITED void stores(uint32_t k) { table[k & 255] = 1; }
AUDITED uint32_t divides(uint32_t k, uint32_t by) { return k / by + 1; }
AUDITED uint64_t divides_wide(uint64_t k, uint64_t by) { return k / by + 1; }
AUDITED uint32_t divides_public(uint32_t k, uint32_t by) { return k + 1000 / by; }
AUDITED void carries(uint64_t k) { sink = table[(k + 0x80000000u) >> 32]; }
AUDITED void masks(uint32_t k) { if ((k | 16) == 0 || (k & 255) + 1 == 0 || k << 8 & 1) sink = table[k & 1]; }
AUDITED uint64_t mixes(uint64_t a, uint64_t b) { return (a * b ^ a >> (b & 63)) + (a << 13 | a >> 51) - b; }
AUDITED void declassifies(uint32_t k) { vestigia_public(&k, sizeof k); sink = table[k & 255]; }
"""
CALLS = """
SECRET(k); branches(k); looks_up(k); stores(k); divides_public(k, argc); carries(k << 31);
masks(k); mixes(k * 0x100000001, k); declassifies(k);
/* Their operands' sizes are public, so only the check at a software routine's entry finds them. */
divides(k | 1u << 31, argc + 1); divides_wide(k | 1ull << 63, argc + 1)
"""
LEAKS = {("control", "branches"), ("address", "looks_up"), ("address", "stores"), ("address", "carries")}


def seen_by(report, instrument):
    """Each finding's kind, and the function of the harness that it is in or was called from."""
    return {
        (finding["kind"], next(name for name in names if name and not name.startswith(("_", "."))))
        for finding in report["findings"]
        if instrument in finding["instruments"]
        for names in [[frame["function"] for frame in (finding, *finding["callers"])]]
    }


@pytest.mark.parametrize("name", BUILDS)
def test_both_instruments_find_each_leak_and_nothing_else(name, build, audit):
    target, *flags = BUILDS[name]
    harness = build("#undef AUDITED" + FUNCTIONS + main(CALLS), "-O2", *flags, cc=COMPILERS[target])
    report = audit("check", "--seeds", 2, "--must-reach", "mixes", "--", harness, "{seed}")
    assert (report["coverage"]["architecture"], report["doubts"]) == (target, [])
    for instrument in ("taint", "differential"):
        found = seen_by(report, instrument) - {("control", "divides"), ("control", "divides_wide")}
        assert found == LEAKS | {("operand", "divides"), ("operand", "divides_wide")}, instrument
    (look_up,) = (finding for finding in report["findings"] if finding["function"] == "looks_up")
    assert look_up["instruction"].startswith(("movzx eax", "ldrb r", "lbu a"))
    assert [caller["function"] for caller in look_up["callers"]] == ["main"]
    assert "table[k & 255]" in harness.with_suffix(".c").read_text().splitlines()[look_up["line"] - 1]


CONDITIONAL = r"""
#define ASM(name, code) __attribute__((naked, noinline)) void name(uint32_t k, volatile uint8_t *p) { \
    __asm__(".syntax unified; tst r0, #1;" code "; bx lr"); }
ASM(loads, "it ne; ldrne r2, [r1]")
ASM(stores, "ite ne; movne r2, #1; strbeq r2, [r1]")
ASM(returns, "it ne; bxne lr; nop")
ASM(idles, "nop")
ASM(calls, "push {r4, lr}; it ne; blne idles; pop {r4, lr}")
ASM(calls_on_public, "push {r4, lr}; cmp r1, #0; it ne; blne stores; pop {r4, lr}")
ASM(selects, "ite ne; movne r2, r0; addeq r2, r0, #1; itt ne; eorne r2, r2, r0; mulne r2, r0, r2")
ASM(loads_on_public, "adds r0, r0, r0; movs r3, r1; it ne; ldrne r2, [r1]")
/* Whatever the secret, it loads once in two calls. */
ASM(loads_in_turn, "it ne; ldrne r2, [r1]")
"""


@pytest.mark.parametrize("mode", ["-mthumb", "-marm"])
def test_a_conditional_access_on_arm_is_a_leak_and_a_conditional_move_is_none(mode, build, audit):
    names = ("loads", "calls_on_public", "returns", "calls", "selects", "loads_on_public")
    calls = "".join(f"{name}(k, table);" for name in names)
    body = f"SECRET(k); {calls} for (int i = 0; i < argc; i++) loads_in_turn(k ^ i, table)"
    harness = build(CONDITIONAL + main(body), mode, cc=COMPILERS["arm"])
    report = audit("check", "--seeds", 2, "--", harness, "{seed}")
    accesses = {("address", name) for name in ("loads", "stores", "loads_in_turn")}
    for instrument in ("taint", "differential"):
        found = seen_by(report, instrument) - {("control", "idles")}  # Its return address is there by a secret choice.
        assert found == accesses | {("control", "returns"), ("control", "calls")}, instrument
    (store,) = (finding for finding in report["findings"] if finding["function"] == "stores")
    assert [caller["function"] for caller in store["callers"]] == ["calls_on_public", "main"]
    assert "ldrne r2, [r1]" in {finding["instruction"] for finding in report["findings"]}


def test_a_software_multiplication_is_found(build, audit):
    source = """
        /* As a compiler would for a core that has no multiplier. */
        __int128 __multi3(__int128, __int128);
        AUDITED uint64_t multiplies(uint64_t k) { return __multi3(k, 3329) + 1; }
        AUDITED uint64_t multiplies_public(uint64_t k) { return __multi3(getppid(), 3329) + k; }
    """
    harness = build(source + main("SECRET(k); sink = multiplies(k) + multiplies_public(k)"), cc=COMPILERS["riscv64"])
    report = audit("check", "--seeds", 2, "--", harness, "{seed}")
    assert seen_by(report, "taint") == seen_by(report, "differential") == {("operand", "multiplies")}


WORLD = """
#include <pthread.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/time.h>
#include <time.h>
static uint32_t k;
static void handle(int number) { sink = k; }
static void *work(void *unused) {
    nanosleep(&(struct timespec){0, 1000}, NULL);
    sink = k * 3;
    return NULL;
}
int main(int argc, char **argv) {
    uint8_t drawn;
    getrandom(&drawn, 1, 0);
    k = atoi(argv[1]);
    vestigia_secret(&k, sizeof k);
    struct timespec now;
    struct timeval today;
    clock_gettime(CLOCK_MONOTONIC, &now);
    gettimeofday(&today, NULL);
    sink = table[(drawn + now.tv_nsec + today.tv_usec + getpid()) % sizeof table];
    signal(SIGUSR1, handle);
    raise(SIGUSR1);
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    return now.tv_nsec >= 1000000000;
}
"""


@pytest.mark.parametrize("target", ["i686", "arm", "riscv64"])
def test_time_signals_and_threads_do_not_disturb_a_pass(target, build, audit):
    report = audit("check", "--seeds", 2, "--", build(WORLD, "-pthread", cc=COMPILERS[target]), "{seed}")
    assert (report["verdict"], report["found"], report["doubts"]) == ("pass", [], [])
