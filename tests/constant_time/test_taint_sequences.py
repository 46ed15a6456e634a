"""Taint's rules against execution, on random sequences of instructions."""

import pytest
from constant_time.sequences import Grammar, run, smallest


@pytest.mark.parametrize(("architecture", "count"), [("x86_64", 3000), ("aarch64", 800)])
def test_each_bit_that_a_secret_changes_is_tainted(architecture, count, tmp_path):
    outcome = run(architecture, Grammar(architecture).sequences(1, count), tmp_path)
    assert not outcome.misses, smallest(architecture, list(outcome.misses)[:10], tmp_path)
    assert outcome.changed > outcome.tainted / 2  # Tainting everything would pass too.


def test_a_lost_secret_is_noticed(tmp_path):
    harmless, losing = ("cmp rax, rcx", "setb al"), ("setb al", "cmp rax, rcx")
    assert list(run("x86_64", [harmless, losing], tmp_path, trials=100, flags=["-DFORGETFUL"]).misses) == [losing]
