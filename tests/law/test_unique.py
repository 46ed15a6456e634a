"""`vestigia_unique`: what counts as the same call and the same value, and what a failure shows."""

import subprocess

import pytest

from vestigia_nix.errors import Refused

RECORD = "struct record { uint8_t kind; uint32_t low : 5, high : 9, flag : 1; uint8_t id[2]; int64_t time; };"
# Each with what replaces the @ in a true law, and in a false one.
CASES = {
    "all 64 bits count": (
        "vestigia_unique(1ull << 40); for (int i = 0; i < 2; i++) vestigia_unique((@)i << 31 << 1);",
        "uint64_t",
        "uint32_t",
    ),
    "a tuple differs if any part does": ("for (int i = 0; i < 4; i++) vestigia_unique(i / 2, @);", "i % 2", "i / 3"),
    "the last byte of an array": (
        "uint8_t n[24] = { 0 }; for (int i = 0; i < 3; i++) { n[23] = @; vestigia_unique(n); }",
        "i",
        "i & 1",
    ),
    "padding is no difference": (
        """for (int i = 0; i < 2; i++) {
            struct record r; memset(&r, i, sizeof r);
            r.kind = r.low = r.flag = r.id[0] = r.id[1] = r.time = 0; r.high = @; vestigia_unique(r);
        }""",
        "i << 8",
        "i << 9",
    ),
    "an argument is evaluated once": ("uint8_t n = 0; for (int i = 0; i < @; i++) vestigia_unique(n++);", "256", "257"),
    "a function's call is one for all its callers": ("once(1); if (nondet_bool()) once(@);", "2", "1"),
    "two calls on a line are two": (
        "for (int i = 0; i < 2; i++) { vestigia_unique(i); vestigia_unique(@); }",
        "i",
        "7",
    ),
    "before, inside and after loops": (
        """uint32_t n = 1; once(0);
        while (n < 99999 && nondet_bool()) while (n < 99999 && nondet_bool()) once(n++);
        once(@);""",
        "n",
        "70000",
    ),
}


@pytest.mark.parametrize(("body", "right", "wrong"), CASES.values(), ids=CASES)
def test_a_law_is_proved_and_its_broken_twin_fails(twins, body, right, wrong):
    before = RECORD + ("void once(uint32_t n) { vestigia_unique(n); }" if "once(" in body else "")
    (finding,) = twins(before, body, right, wrong).findings
    assert (finding.message, finding.confirmed) == ("the same value is used twice", "native")
    assert len(finding.uses) == 2


def test_many_independent_counters_are_proved_one_by_one(twins):
    cases = "".join(f"case {n}: if (next[{n}] < UINT32_MAX) vestigia_unique(next[{n}]++); break;\n" for n in range(15))
    body = f"for (;;) switch (nondet_u8()) {{ {cases} default: if (next[15] @ 9) vestigia_unique(next[15]++ % 9); }}"
    assert twins("uint32_t next[16];", body, "<", "<=").verdict == "fail"


def test_a_failure_shows_the_value_and_both_uses(vestigia, law_file, tmp_path):
    before = f"""{RECORD} void seal(const uint8_t *nonce) {{
        struct record r = {{ .kind = 3, .id = {{ 1, 2 }}, .time = -5 }};
        vestigia_unique(*(const uint8_t (*)[3])nonce, r, 9);
    }}"""
    body = """uint8_t nonce[3] = { 0xab, 0, 0xcd };
        seal(nonce);
        if (nondet_u8() == 7) seal(nonce);"""
    law, replay = law_file(body, before), tmp_path / "replay.c"
    done = vestigia("prove", "--replay", replay, law)
    value = "(ab00cd, { .kind = 3, .low = 0, .high = 0, .flag = 0, .id = 0102, .time = -5 }, 9)"
    first, second = (line for line in done.out.splitlines() if f"use of {value}" in line)
    lines = [number for number, text in enumerate(law.read_text().splitlines(), 1) if "seal(nonce);" in text]
    assert first.endswith(f"before any input, in seal, called from main, {law}:{lines[0]}")
    assert second.endswith(f"after input 1, in seal, called from main, {law}:{lines[1]}")
    command = next(line for line in replay.read_text().splitlines() if "clang" in line).removeprefix(" * ")
    subprocess.run(command, shell=True, cwd=tmp_path, check=True)
    assert "used twice" in subprocess.run([tmp_path / "a.out"], capture_output=True, text=True, check=False).stderr


def test_a_header_that_two_files_include_has_one_call(vestigia, law_file, tmp_path):
    (tmp_path / "seal.h").write_text("#include <vestigia_law.h>\nstatic void seal(int n) { vestigia_unique(n); }\n")
    (tmp_path / "other.c").write_text('#include "seal.h"\nvoid other(void) { seal(1); }\n')
    law = law_file("seal(1); other();", '#include "seal.h"\nvoid other(void);')
    assert vestigia("prove", law, tmp_path / "other.c").status == 1


def test_a_pointer_is_refused_since_its_bytes_were_meant(decide):
    with pytest.raises(Refused, match="takes no pointer"):
        decide("uint8_t n[12] = { 0 }; seal(n);", "void seal(uint8_t nonce[12]) { vestigia_unique(nonce); }")


def test_an_uninitialised_part_fails(decide):
    assert decide("uint8_t n[2]; n[0] = 1; vestigia_unique(n);").findings[0].kind == "uninitialised"


def test_a_call_that_no_run_reaches_claims_nothing(decide):
    report = decide("uint8_t n = nondet_u8(); if (n * n == 2) vestigia_unique(n);")
    assert [reason.kind for reason in report.reasons] == ["vacuous"]
