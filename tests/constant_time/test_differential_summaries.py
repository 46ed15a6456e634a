"""What a fixed-size summary must still tell apart. The runs take their secret from the first argument."""

import pytest
from constant_time.sources import COMPILERS, main

from vestigia_nix.constant_time.differential.dump import KIND_SHIFT, SITE, Dump, Kind, Table

# Each function has one leak, or none, which only one part of the summary or of the rules can show.
FUNCTIONS = {
    "late_address": ("address", "for (int i = 0; i < 999; i++) sink = table[hide(i == 900) & odd]"),
    "late_branch": ("control", "for (int i = 0; i < 999; i++) if (hide(i == 900 + odd)) getuid()"),
    "late_arm": ("control", "for (int i = 0; i < 999; i++) if (hide(i == 900 & odd)) getuid()"),
    "called": ("control", "void (*volatile callee)(void) = hide(odd) * ((char *)one - (char *)two) + two; callee()"),
    "returned_to": (
        "control",
        '__asm__ volatile("sub $128, %%rsp; lea 1f(%%rip), %%rax; add %0, %%rax; push %%rax; ret;'
        '1: nop; add $128, %%rsp" : : "r"(odd) : "rax")',
    ),
    "divisor_in_memory": (
        "operand",
        'volatile int d = odd + 1; __asm__ volatile("mov $9, %%eax; cltd; idivl %0" : : "m"(d) : "rax", "rdx")',
    ),
    "second_pointer": (
        "address",
        '__asm__ volatile("movb (%0), %%al; movb (%1), %%al" : : "r"(table), "r"(table + odd) : "rax")',
    ),
}
SHARED = """AUDITED long hide(long value) { __asm__ volatile("" : "+r"(value)); return value; }
AUDITED void one(void) { sink = 1; }
AUDITED void two(void) { sink = 2; }
AUDITED void steer(long odd) { if (odd) getuid(); sink = 0; }
AUDITED void fetch(long i) { sink = table[i]; }
"""


@pytest.fixture
def differences(audit, build, record):
    def run(source, body, *secrets, options=()):
        harness = build(SHARED + source + main(f"SECRET(k); long odd = k & 1; {body}"))
        *declared, last = (record(harness, secret) for secret in secrets or (2, 3))
        return audit("diff", *declared, *options, last)

    return run


def test_each_part_of_a_summary_shows_its_leak(differences):
    source = "".join(f"AUDITED void {name}(long odd) {{ {body}; }}\n" for name, (_, body) in FUNCTIONS.items())
    report = differences(source, "".join(f"{name}(odd);" for name in FUNCTIONS))
    assert set(report["found"]) == {(kind, name) for name, (kind, _) in FUNCTIONS.items()}


@pytest.mark.parametrize("execution", [2, 4, 16])
def test_an_early_execution_is_compared_in_a_secret_loop_after_a_secret_call(differences, execution):
    body = f"steer(odd); for (long i = 1; i < 20 + odd; i++) fetch(hide(i == {execution}) & odd)"
    assert ("address", "fetch") in differences("", body)["found"]


def test_a_branch_that_parts_between_the_samples_is_found_by_its_first_decisions(differences):
    source = "AUDITED void fifth(long flag) { if (flag) getuid(); sink = 0; }\n"
    body = "steer(odd); for (long i = 1; i < 8 + odd; i++) fifth(hide(i == 5) & odd)"
    assert ("control", "fifth") in differences(source, body)["found"]


def test_a_call_whose_target_parts_between_the_samples_is_found_by_its_proportions(differences):
    source = (
        "AUDITED void call(long flag) { ((void (*)(void))(flag * ((char *)one - (char *)two) + two))(); sink = 0; }\n"
    )
    body = "for (long i = 1; i < 8 + odd; i++) call(hide(i == 5) & odd)"
    assert ("control", "call") in differences(source, body)["found"]


def test_a_designed_run_counts_for_the_target_of_a_jump(differences):
    source = 'AUDITED void jump(long far) { __asm__ volatile("lea 1f(%%rip), %%rax; add %0, %%rax; jmp *%%rax; 1: nop"'
    source += ' : : "r"(far) : "rax"); }\n'
    assert differences(source, "jump(odd)", 2, 4, 5, options=["--designed"])["found"] == [("control", "jump")]


def test_a_designed_run_does_not_stand_for_a_second_secret(audit, build, record):
    body = "SECRET(k); sink = k;\n uint32_t other = k == 9; vestigia_secret(&other, 4); sink = other"
    harness = build(main(body))
    one, two, nine = (record(harness, secret) for secret in (1, 2, 9))
    (reason,) = audit("diff", "--designed", nine, one)["reasons"]
    assert reason["message"].startswith("every run marked the same secret")
    (reason,) = audit("diff", "--designed", nine, one, two)["reasons"]
    assert "never varied" in reason["message"]


def test_an_access_before_the_mark_stands_for_none_after_it(audit, build, record):
    """On aarch64 the request changes few registers. Here it lies in one block with two accesses through one pointer."""
    request = "ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61; orr x10, x10, x10"
    body = f"""volatile char key = *argv[1]; uintptr_t words[6] = {{0x4d430001, (uintptr_t)&key, 1}};
        __asm__ volatile("mov x4, %0; ldrb w5, [%1]; {request}; ldrb w5, [%1, #1]"
                         : : "r"(words), "r"(table + key) : "x3", "x4", "x5", "memory");
        sink = key"""
    harness = build(main(body), cc=COMPILERS["aarch64"])
    assert audit("diff", record(harness, 1), record(harness, 2))["found"] == [("address", "main")]


def test_runs_with_another_contract_or_library_are_refused(vestigia, build, record):
    library = "void keep(uint32_t k) { sink = k + %d; }"
    harness = build(main("SECRET(k); keep(k)"), build(library % 1, "-shared", name="libkeep.so"))
    first, strict = record(harness, 1), record(harness, 2, options=("--contract", "intel-doitm"))
    assert "different contracts" in vestigia("diff", first, strict).err
    build(library % 2, "-shared", name="libkeep.so")
    assert "different builds of libkeep.so" in vestigia("diff", first, record(harness, 3)).err


def test_more_accesses_that_no_branch_explains_are_a_finding(audit, build, record):
    """No known instruction does this without a site of its own for it, so a dump is edited."""
    harness = build(SHARED + main("SECRET(k); sink = k; fetch(0)"))
    first, second = record(harness, 1), record(harness, 2)
    assert audit("diff", first, second)["verdict"] == "pass"
    dump = Dump.load(second)
    sites = dump.table(Table.SITES)
    more = (
        SITE.pack(id_, count + (id_ >> KIND_SHIFT == Kind.ADDRESS), *rest)
        for id_, count, *rest in SITE.iter_unpack(sites)
    )
    dump.content = dump.content.replace(sites, b"".join(more))
    dump.save(edited := second.with_name("edited"))
    assert ("address", "fetch") in audit("diff", first, edited)["found"]
