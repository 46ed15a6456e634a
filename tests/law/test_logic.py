"""Simplification, the evaluator and both of the solver's encodings agree, on seeded random terms."""

from random import Random

import pytest
import z3

from vestigia_nix.law.logic import build, integers, smtlib
from vestigia_nix.law.logic.bits import by_position
from vestigia_nix.law.logic.evaluate import evaluate, evaluator
from vestigia_nix.law.logic.solver import Solver
from vestigia_nix.law.logic.term import const, node, variable

BINARY = ("mul", "udiv", "urem", "sdiv", "srem", "shl", "lshr", "ashr", "band", "band", "bor", "bxor")


def raw_number(random, unknowns, depth):
    """A term of 8 bits, made without any simplification."""
    if not depth:
        return random.choice([*unknowns, const(1, 8), const(random.choice([0, 2, 3, 7, 8, 127, 128, 255]), 8)])
    a, b = (raw_number(random, unknowns, random.randrange(depth)) for _ in range(2))
    wide = random.choice([node("zext", 16, (a,)), node("sext", 16, (a,)), node("concat", 16, (a, b))])
    return random.choice(
        [
            *(node(random.choice(BINARY), 8, (a, b)) for _ in range(3)),
            node("sum", 8, (a, b), (random.choice([0, 1, 200]), (random.choice([1, 4]), random.choice([1, 255])))),
            node("extract", 8, (wide,), random.randrange(9)),
            node("ite", 8, (raw_truth(random, unknowns, depth - 1), a, b)),
        ]
    )


def raw_truth(random, unknowns, depth):
    if depth and random.random() < 0.4:
        parts = [raw_truth(random, unknowns, depth - 1) for _ in range(2)]
        denied = node("not", 1, (node("and", 1, tuple(parts)),))
        return random.choice([denied, node("and", 1, (denied, parts[0]))])
    return node(random.choice(["eq", "ult", "slt"]), 1, tuple(raw_number(random, unknowns, depth) for _ in range(2)))


def raw_word(random, unknowns, depth):
    """A term of 32 bits that is shifted, masked and put together from parts, as C handles bytes."""
    if not depth:
        return random.choice([*unknowns, const(random.choice([0, 1, 0xFF00, 0xFFFF0000, 77]), 32)])
    a, b = (raw_word(random, unknowns, depth - 1) for _ in range(2))
    cut, test = random.choice([8, 8, 16, 24, 3]), node("ult", 1, tuple(unknowns))
    high, low = (node("extract", n, (w,), random.choice([0, 32 - n, 3])) for w, n in ((a, 32 - cut), (b, cut)))
    moved = node(random.choice(["shl", "lshr"]), 32, (a, const(cut, 32)))
    masked = node("band", 32, (b, const(255 << cut, 32)))
    truths = tuple(node("ite", 32, (node("eq", 1, (w, const(0, 32))), const(1, 32), const(0, 32))) for w in (a, b))
    return random.choice(
        [
            node("concat", 32, (high, low)),
            node("concat", 32, (node("extract", 32 - cut, (a,), cut), node("extract", cut, (a,), 0))),
            node("concat", 32, tuple(node("ite", p.width, (test, p, const(5, p.width))) for p in (high, low))),
            node(random.choice(["bor", "bxor"]), 32, (moved, random.choice([masked, node("zext", 32, (low,))]))),
            node(random.choice(["band", "bor", "bxor"]), 32, random.choice([truths, (a, b)])),
            node("ite", 32, (node("ult", 1, (a, b)), *random.choice([(a, b), (b, a)]))),
            random.choice([moved, masked, node("zext", 32, (low,))]),
        ]
    )


def simplified(term):
    return build.rebuild(term, [simplified(argument) for argument in term.args]) if term.args else term


def answer(script):
    solver = z3.SimpleSolver()
    solver.from_string(script)
    return solver.check()


@pytest.mark.parametrize("seed", range(3))
def test_every_reading_of_a_formula_agrees(seed):
    random, unknowns = Random(seed), [variable(8), variable(8, signed=True)]
    for trial in range(400):
        raw = raw_truth(random, unknowns, 3)
        simple = simplified(raw)
        for _ in range(8):
            values = {
                unknown: random.choice([random.randrange(256), random.randrange(9), 255, 128]) for unknown in unknowns
            }
            (truth,) = evaluate([raw], values)
            assert evaluate([simple], values) == (truth,)
        if trial % 4 == 0:
            pinned = [node("eq", 1, (unknown, const(value, 8))) for unknown, value in values.items()]
            right, wrong = (simple, build.not_(simple)) if truth else (build.not_(simple), simple)
            assert answer(smtlib.script(node("and", 1, (wrong, *pinned)))) == z3.unsat
            assert answer(integers.script(node("and", 1, (right, *pinned)))) == z3.sat


def test_words_keep_their_values_and_bounds_as_bytes_are_joined():
    random, unknowns = Random(0), [variable(32), variable(32)]
    for _ in range(1500):
        raw = raw_word(random, unknowns, random.randint(1, 4))
        simple = simplified(raw)
        run = evaluator([raw, simple])
        for _ in range(6):
            value, same = run({u: random.getrandbits(random.choice([1, 9, 32, 32])) for u in unknowns})
            assert value == same
            assert all(term.low <= value <= term.high and not value & ~term.ones for term in (raw, simple))


def test_bit_tests_keep_their_meaning_by_position():
    random, unknowns = Random(0), [variable(8), variable(8)]
    for _ in range(300):
        word, at = (simplified(raw_number(random, unknowns, random.randrange(3))) for _ in range(2))
        bit = node("shl", 8, (const(1, 8), at))
        for op, other in (("band", const(0, 8)), ("bor", word)):
            test = node("eq", 1, (node(op, 8, (word, bit)), other))
            run = evaluator([test, by_position(test)])
            assert all(len(set(run({u: random.randrange(most) for u in unknowns}))) == 1 for most in (9, 9, 9, 256))


def test_a_solution_gives_each_byte_of_a_number():
    digits = [variable(8) for _ in range(3)]
    found = Solver(5).solve(build.is_(build.plus(build.concat_all(digits), 1), 0x010300))
    assert [found[digit] for digit in digits] == [1, 2, 255]
