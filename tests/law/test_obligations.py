"""The code that grants a pass, on its own. No search for a failure runs beside it, so none can hide a wrong proof."""

from pathlib import Path

import pytest
import z3

from vestigia_nix.deadline import Deadline
from vestigia_nix.law import portfolio
from vestigia_nix.law.encoding.executor import summarise
from vestigia_nix.law.encoding.loops import SHORT
from vestigia_nix.law.encoding.summary import Check, Fault, loops_in, sliced, walk
from vestigia_nix.law.front.clang import Build
from vestigia_nix.law.front.program import compile_program
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.solver import Solver
from vestigia_nix.law.logic.term import FALSE, const, variable
from vestigia_nix.law.proof.goals import prophecies_for
from vestigia_nix.law.proof.obligations import Obligations, certificate
from vestigia_nix.law.proof.strategy import Prover
from vestigia_nix.law.rewriting import unrolling
from vestigia_nix.law.rewriting.carries import with_additions
from vestigia_nix.law.search.strategy import Search

LAWS = sorted(Path(__file__).with_name("laws").glob("*.c"))
EVEN = "uint32_t x = @; while (nondet_bool()) x += 2; assert(x != 7);"


def program_of(law, *flags):
    return compile_program(Build([law], flags, Deadline(300)))


@pytest.fixture
def summary_of(law_file):
    return lambda body, before="": sliced(summarise(program_of(law_file(body, before)), SHORT))


def head(summary, name, loop=0):
    return next(c.head for c in loops_in(summary.events)[loop].carried if summary.names[c.head].text == name)


def unmet(summary, *invariants, depth=0, prophecies=None):
    """The end of the claim of each obligation that fails, with these conjuncts for each loop."""
    given = dict(zip(loops_in(summary.events), invariants, strict=False))
    questions = Obligations(summary.events, depth, prophecies).under(given)
    failing = [question.claim for question in questions if Solver(1000).solve(question.formula) is not None]
    return ["check" if claim.startswith("no check") else claim.split()[-1] for claim in failing]


def is_even(term):
    return build.is_(build.binary("band", term, const(1, term.width)), 0)


def test_an_invariant_must_hold_on_entry_be_preserved_and_imply_the_checks(summary_of):
    true, false = summary_of(EVEN.replace("@", "0")), summary_of(EVEN.replace("@", "1"))
    assert unmet(true, [is_even(head(true, "x"))]) == []
    assert unmet(false, [is_even(head(false, "x"))]) == ["entry"]
    assert unmet(false, [FALSE]) == ["entry"]
    assert unmet(true, [build.less(head(true, "x"), const(7, 32))]) == ["preserved"]
    assert unmet(true, []) == ["check"]


def test_an_invariant_must_be_preserved_by_the_iterations_that_go_on(summary_of):
    summary = summary_of("uint32_t x = 0; for (;;) { uint8_t n = nondet_u8(); x += n; if (!n) break; } assert(x != 7);")
    assert unmet(summary, [is_even(head(summary, "x"))]) == ["preserved"]


def test_every_check_is_in_one_of_the_questions(summary_of):
    summary = summary_of("".join(f"assert(nondet_u8() != {n});" for n in range(100)))
    failures = [failure for question in Obligations(summary.events, 0).under({}) for failure in question.failures]
    assert len(set(failures)) == 100


def test_a_value_used_before_a_loop_is_remembered_in_it(summary_of):
    for before, failing in (("", []), ("once(8);", ["entry"])):
        body = before + "while (nondet_bool()) once(9);"
        summary = summary_of(body, "void once(uint8_t n) { vestigia_unique(n); }")
        assert [each for each in unmet(summary, [build.not_(head(summary, "seen"))]) if each == "entry"] == failing


def test_a_large_conjunct_is_checked_like_a_small_one(summary_of):
    summary = summary_of(EVEN.replace("@", "0"))
    large = build.or_(*(build.is_(head(summary, "x"), value) for value in range(0, 80, 2)))
    assert unmet(summary, [is_even(head(summary, "x")), large]) == ["preserved"]


def test_an_invariant_is_assumed_only_where_its_loop_is_entered(summary_of):
    summary = summary_of("uint32_t n = nondet_u32(), x = n; if (n < 5) while (nondet_bool()) x ^= 1; assert(n < 6);")
    (loop,) = loops_in(summary.events)
    assert unmet(summary, [loop.when]) == ["check"]


def test_an_inner_invariant_is_checked_in_every_outer_iteration(summary_of):
    summary = summary_of("uint32_t x = 0; while (nondet_bool()) { while (nondet_bool()) x += 2; assert(x != 7); x++; }")
    outer, inner = (is_even(head(summary, "x", loop)) for loop in (0, 1))
    assert unmet(summary, [], [inner]) == ["entry"]
    assert unmet(summary, [outer], [inner]) == ["preserved"]


def test_an_invariant_may_not_mention_an_input_of_its_own_iteration(summary_of):
    summary = summary_of("uint32_t x = 0; while (nondet_bool()) x += nondet_u32(); assert(x != 7);")
    (loop,) = loops_in(summary.events)
    assert Obligations(summary.events, 0).well_formed({loop: [is_even(head(summary, "x"))]})
    assert not Obligations(summary.events, 0).well_formed({loop: [loop.again]})
    with pytest.raises(AssertionError, match="no proof"):
        Prover(summary).checked(Obligations(summary.events, 0), {loop: [build.not_(loop.again)]}, 10)


def test_the_last_step_does_not_take_inference_at_its_word(summary_of):
    summary = summary_of(EVEN.replace("@", "1"))
    wrong = {loops_in(summary.events)[0]: [is_even(head(summary, "x"))]}
    with pytest.raises(AssertionError, match="no proof"):
        Prover(summary).checked(Obligations(summary.events, 0), wrong, 10)


@pytest.mark.parametrize("depth", range(5))
@pytest.mark.parametrize("iteration", range(4))
def test_induction_of_any_depth_sees_a_failure_in_the_first_iterations(summary_of, depth, iteration):
    summary = summary_of(f"for (uint8_t i = 0; nondet_bool(); i = i < 9 ? i + 1 : i) assert(i != {iteration});")
    assert unmet(summary, depth=depth) == ["check"]


@pytest.mark.parametrize("choice", ["x = nondet_u8();", "while (nondet_bool()) x++;"], ids=["input", "inner loop"])
def test_the_earlier_iterations_of_an_induction_have_values_of_their_own(summary_of, choice):
    iteration = f"uint8_t x = 0; {choice} assert(last < 0 || x == last); last = x;"
    body = f"int last = -1; while (nondet_bool()) {{ {iteration} }}"
    assert unmet(summary_of(body), depth=1) == ["check"]


def test_a_prophecy_covers_every_element_and_is_not_assumed_by_the_invariant(summary_of):
    body = "while (nondet_bool()) { table[nondet_u8()] = 2; @ assert(table[nondet_u8()] != 1); }"
    for write, failing in (("", []), ("table[200] = 1;", ["check", "preserved"])):
        summary = summary_of(body.replace("@", write), "int table[256];")
        prophecies = prophecies_for(summary)
        ((_, index),) = prophecies.items()
        element = build.select(head(summary, "words(table)"), build.times(build.resize(index, 64), 4))
        assert unmet(summary, [build.not_(build.is_(element, 1))], prophecies=prophecies) == failing
        assert unmet(summary, [], prophecies=prophecies) == ["check"]
        assert "entry" in unmet(summary, [build.is_(index, 0)], prophecies=prophecies)


def test_a_bound_that_is_too_low_fails_its_unwinding_assertion(summary_of, monkeypatch):
    summary = summary_of("unsigned n = nondet_u8(), i = 0; if (n * n < 30) while (i != n) i++; assert(i < 6);")
    assert not loops_in(unrolling.unrolled(summary, 16).events)
    assert unmet(unrolling.unrolled(summary, 16)) == []
    monkeypatch.setattr(unrolling, "_passes", lambda *_: 5)
    assert unmet(unrolling.unrolled(summary, 16)) == ["check"]


def test_a_carry_chain_is_replaced_only_where_it_is_an_addition(summary_of):
    body = """uint8_t c[4] = { 0 };
        for (uint32_t n = 0; nondet_bool(); n++) {
            assert(!memcmp(c, &n, 4));
            unsigned carry = 1;
            for (int i = 0; i < 4; i++) { unsigned sum = c[i] + carry; c[i] = sum; carry = sum >> 8 && @; }
        }"""
    assert unmet(with_additions(summary_of(body.replace("@", "1"))), depth=1) == []
    assert unmet(with_additions(summary_of(body.replace("@", "c[3] != 0x77"))), depth=1) == ["check"]


def test_a_certificate_of_a_wrong_proof_has_a_satisfiable_question(summary_of):
    answers = []
    for start in "01":
        summary = summary_of(EVEN.replace("@", start))
        invariants = {loops_in(summary.events)[0]: [is_even(head(summary, "x"))]}
        text, context = certificate(Obligations(summary.events, 0).under(invariants), []), z3.Context()
        answers.append(z3.Z3_eval_smtlib2_string(context.ref(), text).split())
    assert answers == [["unsat", "unsat"], ["sat", "unsat", "unsat"]]


class Unwarned(Prover):
    """It does not stop when simulation comes upon a failure, so only the obligations stand between it and a pass."""

    def simulate(self, fuel):
        for _ in self.search.simulator.runs(fuel // 4):
            pass


@pytest.mark.parametrize("law", LAWS, ids=lambda law: law.stem)
def test_the_prover_alone_proves_no_broken_twin(law):
    assert Unwarned(portfolio.first_summary(program_of(law, "-DBROKEN"))).prove(1, thorough=False) is None


@pytest.mark.parametrize("access", ["s.nonce[nondet_u8() % @] = 1;", "memset(s.nonce, 1, nondet_u8() % (@ + 1));"])
def test_an_access_past_an_array_into_the_next_member_has_a_check(summary_of, access):
    before = "struct { uint8_t nonce[12]; uint32_t counter; } s; void write(uint8_t *nonce) { %s }"
    for size, failing in (("12", []), ("13", ["check"])):
        summary = summary_of("write(s.nonce);", before % access.replace("s.nonce", "nonce").replace("@", size))
        assert unmet(summary) == failing
    assert {event.fault for event in walk(summary.events) if isinstance(event, Check)} == {Fault.BOUNDS}


def test_an_unknown_is_not_in_scope_before_it_is_drawn(summary_of):
    summary = summary_of(EVEN.replace("@", "0"))
    assert not Obligations(summary.events, 0).well_formed({loops_in(summary.events)[0]: [variable(1)]})


def test_the_search_clears_only_the_depths_at_which_no_run_fails(summary_of):
    search, cleared = Search(summary_of("for (uint8_t i = 1; nondet_bool(); i++) assert(i != 3);").events), []
    plan = [(depth, False) for depth in range(1, 6)]
    assert len(list(search.by_unfolding(lambda event: isinstance(event, Check), plan, 10, cleared.append))) == 3
    assert cleared == [1, 2]
