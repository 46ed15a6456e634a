"""Unification modulo the theory, against trying every value from a small pool."""

from itertools import product
from random import Random

from vestigia_nix.protocol.search.unify import Unifier
from vestigia_nix.protocol.terms import PRIVATE, VARIABLE, Terms

WIDTHS = {"ENC": 2, "DEC": 2, "CONCAT": 2, "SPLIT": 1, "SPLIT.2": 1, "PUBKEY": 1, "DH_KEX": 2}


def test_unifiers_solve_the_equation_and_cover_each_solution():
    terms, random = Terms(), Random(1)
    unifier = Unifier(terms)
    a, b, x, y = (terms.atom(head, name) for head, name in zip([PRIVATE] * 2 + [VARIABLE] * 2, "abxy", strict=True))
    pool = [a, b, *(terms.call("PUBKEY", (key,)) for key in (a, b))]
    pool += [terms.call(head, pair) for head in ("ENC", "CONCAT") for pair in product((a, b), repeat=2)]
    grounds = [unifier.empty.then(((x, one), (y, other))) for one, other in product(pool, repeat=2)]

    def term(depth):
        if not depth or random.random() < 0.25:
            return random.choice([a, b, x, x, y])
        head = random.choice(list(WIDTHS))
        return terms.call(head, tuple(term(depth - 1) for _ in range(WIDTHS[head])))

    solvable = 0
    for _ in range(1000):
        left, right = term(3), term(2)
        solutions = [unifier.empty.then(each) for each in unifier.solve(((left, right),))]
        assert all(each.apply(left) is each.apply(right) for each in solutions), (left, right)
        for ground in [each for each in grounds if each.apply(left) is each.apply(right)][:5]:
            solvable += 1
            covers = (tuple((each.apply(z), ground.apply(z)) for z in (x, y)) for each in solutions)
            assert any(map(unifier.solve, covers)), (left, right, ground.bindings)
    assert solvable > 300


def test_narrowing_ends_when_its_own_variable_holds_the_call():
    terms = Terms()
    unifier = Unifier(terms)
    x = terms.atom(VARIABLE, "x")
    call = terms.call("DEC", (terms.nil, x))
    (((_, ciphertext),),) = unifier.narrowings("DEC", call.args)
    assert unifier.solve(((x, ciphertext), (ciphertext.args[1], terms.call("HASH", (call,))))) == []
