"""Taint's rules against execution, on random sequences of instructions."""

import pytest
from constant_time.sequences import RULES, Grammar, run, smallest


@pytest.mark.parametrize(
    ("architecture", "rules", "count"),
    [
        *(("x86_64", rules, 3000) for rules in RULES),
        *(("aarch64", rules, 500) for rules in RULES),
        *((architecture, "precise", 300) for architecture in ("i686", "arm", "riscv64")),
    ],
)
def test_each_bit_that_a_secret_changes_is_tainted(architecture, count, rules, tmp_path):
    outcome = run(architecture, Grammar(architecture, rules).sequences(1, count), tmp_path, rules)
    assert not outcome.misses, smallest(architecture, list(outcome.misses)[:10], tmp_path, rules)
    assert outcome.changed > outcome.tainted / 2  # Or tainting everything would pass.


def test_the_quick_rules_are_the_ones_under_test(tmp_path):
    sequences = Grammar("x86_64", "quick").sequences(1, 200)
    assert run("x86_64", sequences, tmp_path, "quick").tainted > run("x86_64", sequences, tmp_path, "precise").tainted


def test_a_lost_secret_is_noticed(tmp_path):
    harmless, losing = ("cmp rax, rcx", "setb al"), ("setb al", "cmp rax, rcx")
    assert list(run("x86_64", [harmless, losing], tmp_path, trials=100, flags=["-DFORGETFUL"]).misses) == [losing]


@pytest.mark.parametrize(
    "instruction",
    [
        "bsf rdx, rax",
        "psrlq xmm0, xmm1",
        "vpsraw ymm0, ymm2, xmm1",
        "movq mm0, rax; movq mm1, rbx; psrld mm0, mm1; movq rcx, mm0; emms",
        "vpmaskmovd [rdi], ymm0, ymm1",
        "vpminsd ymm2, ymm0, ymm1",
        "pcmpgtb xmm0, xmm1",
    ],
)
def test_an_instruction_with_a_treacherous_rule_loses_no_secret(instruction, tmp_path):
    assert not run("x86_64", [(instruction,)], tmp_path, trials=3000).misses
