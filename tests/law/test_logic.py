"""Simplification, the evaluator and both of the solver's encodings agree, on seeded random terms."""

from itertools import product
from random import Random

import pytest
import z3

from vestigia_nix.law.logic import build, integers, smtlib
from vestigia_nix.law.logic.bits import by_position
from vestigia_nix.law.logic.evaluate import evaluate, evaluator
from vestigia_nix.law.logic.invert import solutions
from vestigia_nix.law.logic.solver import Solver
from vestigia_nix.law.logic.term import below, const, node, to_signed, variable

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


def raw_bitmap(random, unknowns, width, depth):
    """A word as a replay window treats one: shifted by unknown counts, masked, widened and narrowed."""
    x, y, z = (node("zext", 16, (unknown,)) if width == 16 else unknown for unknown in unknowns)
    count = random.choice([y, z, node("band", width, (y, const(7, width))), const(3, width)])
    single = node(
        *random.choice([("shl", width, (const(1, width), count)), ("lshr", width, (const(128, width), count))])
    )
    if not depth:
        below_single = node("sum", width, (single,), (single.mask, (1,)))
        return random.choice([x, x, single, below_single, const(random.choice([0, 1, 0x3C, 0xA5, -1]), width)])
    a, b = (raw_bitmap(random, unknowns, width, random.randrange(depth)) for _ in range(2))
    other = raw_bitmap(random, unknowns, 24 - width, depth - 1)
    resized = (
        [node("extract", 8, (other,), random.randrange(9))]
        if width == 8
        else [node(random.choice(["zext", "sext"]), 16, (other,)), node("concat", 16, (other, unknowns[0]))]
    )
    return random.choice(
        [
            node(random.choice(["shl", "lshr", "ashr"]), width, (a, count)),
            node(random.choice(["band", "bor", "bxor"]), width, (a, b)),
            node("sum", width, (a,), (0, (random.choice([2, 8, 6]),))),
            node("ite", width, (node("ult", 1, (y, z)), a, b)),
            *resized,
        ]
    )


def test_bit_tests_keep_their_meaning_by_position():
    random, unknowns, rewritten = Random(0), [variable(8) for _ in range(3)], 0
    for _ in range(1200):
        width = random.choice([8, 16])
        word, mask = (simplified(raw_bitmap(random, unknowns, width, random.randrange(most))) for most in (4, 2))
        for op, other in (("band", const(0, width)), ("band", mask), ("bor", word)):
            test = node("eq", 1, (node(op, width, (word, mask)), other))
            run = evaluator([test, by_position(test)])
            rewritten += any(term.op == "bit" for term in below([by_position(test)]))
            for most in (9, 9, 9, 18, 18, 256):
                values = {unknowns[0]: random.randrange(256)} | {u: random.randrange(most) for u in unknowns[1:]}
                assert len(set(run(values))) == 1
    assert rewritten > 100


@pytest.mark.parametrize("signed", [False, True])
def test_integers_agree_with_bits_at_every_wrap_around(signed):
    """Exhaustive on three bits: the integers have a solution exactly where the bits do."""
    x, y = variable(3), variable(3, signed=signed)
    first, second = (z3.Int(smtlib.name_of(unknown)) for unknown in (x, y))
    pins = {
        (a, b): z3.And(first == a, second == (to_signed(b, 3) if signed else b)) for a in range(8) for b in range(8)
    }
    for factors, constant in product([(1, 1), (1, 7), (7, 7), (3, 6)], [0, 5]):
        total = node("sum", 3, (x, y), (constant, factors))
        for op, other in (("eq", const(2, 3)), ("eq", y), ("ult", const(3, 3)), ("slt", const(3, 3))):
            test, solver = node(op, 1, (total, other)), z3.SimpleSolver()
            solver.from_string(integers.script(test))
            run = evaluator([test])
            true = [pair for pair in pins if run(dict(zip((x, y), pair, strict=True)))[0]]
            assert all(solver.check(pins[pair]) == z3.sat for pair in true)
            assert solver.check(z3.Or([pins[pair] for pair in pins if pair not in true])) == z3.unsat


@pytest.mark.parametrize("op", sorted(set(BINARY)))
def test_integers_allow_the_true_result_of_each_operation_by_a_constant(op):
    x, result = variable(4), variable(4)
    for number in (0, 1, 3, 6, 15):
        term, solver = node(op, 4, (x, const(number, 4))), z3.SimpleSolver()
        solver.from_string(integers.script(node("eq", 1, (term, result))))
        for value in range(16):
            pins = zip((x, result), (value, *evaluate([term], {x: value})), strict=True)
            assert solver.check(*(z3.Int(smtlib.name_of(unknown)) == n for unknown, n in pins)) == z3.sat


def test_a_solved_equation_gives_the_counter_back():
    counter, iv, watched = variable(32), variable(32), variable(32)
    swapped = build.concat_all(
        [build.extract(build.plus(build.times(counter, 3), 5), low, 8) for low in range(0, 32, 8)]
    )
    nonce = build.binary("bxor", swapped, iv)
    (answer,) = solutions([(nonce, watched)], lambda term: term is iv, lambda _: False)[counter]
    for value in (0, 77, 0xFFFFFFFF):
        given = {counter: value, iv: 0x12345678}
        assert evaluate([answer], given | {watched: evaluate([nonce], given)[0]}) == (value,)


def test_a_solution_gives_each_byte_of_a_number():
    digits = [variable(8) for _ in range(3)]
    found = Solver(5).solve(build.is_(build.plus(build.concat_all(digits), 1), 0x010300))
    assert [found[digit] for digit in digits] == [1, 2, 255]
