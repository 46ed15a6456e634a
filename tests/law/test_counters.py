"""Ways of keeping a counter or a ring, which the prover must decide with no written invariant."""

import pytest

from vestigia_nix.deadline import Deadline
from vestigia_nix.law.encoding.summary import loops_in
from vestigia_nix.law.front.clang import Build
from vestigia_nix.law.front.program import compile_program
from vestigia_nix.law.portfolio import first_summary

LOAD = "uint64_t load(uint8_t *p) { uint64_t v = 0; for (int i = 0; i < 8; i++) v = v << 8 | p[i]; return v; }"
WATCH = "uint64_t watched = nondet_u64(); int seen = 0;"
ONCE = "{ assert(!seen); seen = 1; }"
# Each with what replaces the @ in a true law, and in a false one.
CASES = {
    "a counter for each direction": (
        """uint64_t counts[2] = { 0 };
        while (nondet_bool()) {
            bool up = nondet_bool();
            if (counts[up] >> @) continue;
            uint64_t nonce = up ? counts[1]++ | 1 << 7 : counts[0]++;
            vestigia_unique(nonce);
        }""",
        "7",
        "8",
    ),
    "a carry that stops at an unknown byte": (
        """uint8_t c[8] = { 0 }; unsigned i, top = nondet_bool() ? 2 : 0; uint64_t least = 0;
        do { assert(load(c) >= least); least = load(c) + 1; for (i = 8; i > top && !++c[i - 1]; i--); } while (@);""",
        "i > top",
        "1",
    ),
    "the last nonce kept as bytes": (
        """uint8_t last[8] = { 0 }, next[8] = { 0 };
        for (uint64_t n = 1; n; n++) {
            for (int i = 0; i < @; i++) next[7 - i] = n >> 8 * i;
            assert(memcmp(next, last, 8) > 0); memcpy(last, next, 8);
        }""",
        "8",
        "3",
    ),
    "two words with a carry": (
        WATCH
        + f"""uint32_t low = 0, high = 0;
        while (high < 9) {{ if (((uint64_t)high << @ | low) == watched) {ONCE} if (!++low) high++; }}""",
        "32",
        "31",
    ),
    "two parties that share a key": (
        WATCH
        + f"""uint64_t n[2] = {{ 0, @ }};
        while (n[0] < 1ul << 63 && n[1] < 1ul << 63) if ((n[nondet_bool()] += 2) == watched) {ONCE}""",
        "1",
        "4",
    ),
    "a table of peers": (
        WATCH
        + f"""uint64_t n[4] = {{ 0 }}; uint8_t peer = nondet_u8();
        for (uint8_t i; (i = nondet_u8()) < 4 && n[i] < UINT64_MAX; n[@]++) if (i == peer && n[i] == watched) {ONCE}""",
        "i",
        "i | 1",
    ),
    "a nonce from which the counter cannot be worked out": (
        """for (uint32_t n = 0; n < UINT32_MAX; n++) vestigia_unique(n @ n >> 1);""",
        "^",
        "|",
    ),
    "a counter that is stored at each multiple of 128, and rounded up on boot": (
        """uint32_t n = 0, stored = 0;
        while (n < 0xffffff) {
            if (nondet_bool()) { n = stored + @ - stored % 128; continue; }
            vestigia_unique(n);
            if (++n % 128 == 0) stored = n;
        }""",
        "127",
        "126",
    ),
    "a table of windows, for each class and kind": (
        """static uint32_t newest[17][2];
        for (;;) {
            uint32_t n = nondet_u32(), class = nondet_u8() % 17; bool kind = nondet_bool();
            if (n > newest[class][kind]) { newest[@][kind] = n; vestigia_unique(class, kind, n); }
        }""",
        "class",
        "class & 15",
    ),
    "a long loop over each payload": (
        """uint64_t least = 0;
        for (uint64_t n = 0; n < UINT64_MAX; n++) {
            assert((@)n >= least); least = n + 1;
            for (size_t left = nondet_size(); left; left--);
        }""",
        "uint64_t",
        "uint32_t",
    ),
}


@pytest.mark.parametrize(("body", "right", "wrong"), CASES.values(), ids=CASES)
def test_a_counter_is_proved_and_its_broken_twin_fails(decide, body, right, wrong):
    assert decide(body.replace("@", right), LOAD).verdict == "pass"
    assert [finding.kind for finding in decide(body.replace("@", wrong), LOAD).findings] == ["assertion"]


@pytest.mark.parametrize("skipped", [0, 17, 39])
def test_one_word_left_out_of_a_cleared_array_stays_as_it_was(decide, skipped):
    body = f"""int a[40]; @ for (int i = 0; i < 40; i++) if (i != {skipped}) a[i] = 0;
        while (nondet_bool()) {{ a[nondet_u8() % 40] = 0; assert(!a[nondet_u8() % 40]); }}"""
    assert decide(body.replace("@", "")).findings[0].kind == "uninitialised"
    assert decide(body.replace("@", f"a[{skipped}] = 1;")).findings[0].kind == "assertion"


def test_clearing_a_ring_of_words_does_not_split_it_into_bytes(law_file):
    body = """struct ring *r = malloc(sizeof *r); if (!r) return 0; memset(r, 0, sizeof *r);
        while (nondet_bool()) { assert(r->slots[r->head] < 2); r->slots[r->head] = 1; r->head = (r->head + 1) % 64; }"""
    law = law_file(body, "struct ring { unsigned head; uint64_t slots[64]; };")
    (loop,) = loops_in(first_summary(compile_program(Build([law], [], Deadline(300)))).events)
    assert sorted((c.head.array, c.head.width) for c in loop.carried) == [(False, 32), (True, 64)]


def test_a_failure_in_an_unrolled_loop_shows_the_values_of_its_own_iteration(decide):
    body = "unsigned n = nondet_u8(); if (n * n == 36) for (unsigned i = 0; i != n; i++) assert(i != 2);"
    (finding,) = decide(body).findings
    assert {value.name: value.value for value in finding.values} == {"i": "2", "n": "6"}
