"""A pass needs a claim that runs reach, and the program must end well."""

import pytest

N = "unsigned n = nondet_u8();"
CHECK = "static void fail(void) { volatile int *p = 0; *p = 0; }\n#define CHECK(c) do { if (!(c)) fail(); } while (0)"
# What comes before main, its body, what fills the hole to make it pass and claim too little, and the words for that.
VACUOUS = {
    "one of two": ("", N + "assert(n < 256); if (n > @) assert(n);", "9", "300", "reaches this assertion"),
    "on one line": ("", N + "if (n < @) assert(n < 999); else assert(n);", "9", "300", "reaches this assertion"),
    "in a stub": ("void f(int n) { if (n > @) assert(n); }", N + "f(n); assert(1);", "9", "300", "law.c:8"),
    "never called": ("static void f(int n) { vestigia_assert(n); }", "@; assert(1);", "f(1)", "", "never called"),
    "dead code": ("", "assert(1); if (@)\nassert(nondet_u8() < 256);", "1", "0", "code is dead"),
    "after an endless loop": ("", "for (;@;) assert(1);\nassert(2);", "nondet_bool()", "", "law.c:11"),
    "a null check": ("void f(int *p) { assert(@); }", "int x = 1; f(&x);", "*p", "p != NULL", "claims nothing"),
    "abort outside main": ("void f(int n) { @ }", N + "f(n);", "assert(n < 999);", "if (n > 999) abort();", "nothing"),
    "abort's test": ("", N + "if (n > @) { if (n > 999) abort(); }", "9", "300", "reaches this assertion"),
    "assert(0)'s test": ("", N + 'if (n > @) switch (n) { case 999: puts("!"); assert(0); }', "9", "300", "reaches"),
    "a short circuit": ("", N + "vestigia_assume(n > @); if (n > 999 && n % 2) abort();", "9", "300", "reaches"),
    "a store through null": (CHECK + "\nvoid f(int n) { if (n > @) CHECK(n); }", N + "f(n);", "9", "300", "reaches"),
    "compiled out": ("#define NDEBUG\n#include <assert.h>", "vestigia_assert(1); @(1);", "(void)", "assert", "NDEBUG"),
    "compiled out in a stub": (
        "#define NDEBUG\n#include <assert.h>\nvoid f(void) { @(1); }",
        "vestigia_assert(1); f();",
        "(void)",
        "assert",
        "NDEBUG",
    ),
    "a macro's two uses": (
        "#define USE(n) vestigia_unique(n)",
        "USE(1);\n@(1);",
        "vestigia_unique",
        "USE",
        "never compared",
    ),
    "only an invariant": ("", "while (nondet_bool()) @(1);", "assert", "vestigia_invariant", "claims nothing"),
}


@pytest.mark.parametrize(("before", "body", "right", "wrong", "words"), VACUOUS.values(), ids=VACUOUS)
def test_a_law_that_claims_too_little_is_inconclusive(twins, before, body, right, wrong, words):
    (reason,) = twins(before, body, right, wrong).reasons
    assert reason.kind == "vacuous"
    assert words in reason.message


def test_an_unreachable_assertion_of_the_code_under_test_is_no_claim(decide, tmp_path):
    (tmp_path / "code.c").write_text(
        "#include <assert.h>\nint f(int n) { if (n > 999) assert(n % 2); assert(n >= 0); return n; }"
    )
    assert decide(N + "assert(f(n) == n);", '#include "code.c"').verdict == "pass"
    assert decide(N + "f(n);", '#include "code.c"').reasons[0].kind == "vacuous"


def test_a_law_may_keep_all_its_assertions_in_a_header(twins, tmp_path):
    (tmp_path / "checks.h").write_text("static void small(int n) { if (n > 9) vestigia_assert(n < 999); }")
    assert twins('#include "checks.h"', N + "small(n % @);", "99", "9").reasons[0].kind == "vacuous"


@pytest.mark.parametrize("end", ["exit(n == @);", "if (n == @) _Exit(2);", "if (n == @)\nreturn -1;", "return n == @;"])
def test_a_status_other_than_0_fails(twins, end):
    (finding,) = twins("", N + "assert(n < 256);" + end, "256", "255").findings
    assert (finding.kind, finding.confirmed) == ("exit", "native")
    assert end.split("\n")[-1].replace("@", "255") in finding.source


def test_a_body_for_gp_assert_cannot_silence_it(twins):
    assert twins("void gp_assert(int holds) {}", N + "vestigia_assert(n < @);", "256", "255").verdict != "pass"


def test_the_code_is_judged_as_its_flags_build_it(decide):
    before = "int count; int next(void) { assert(++count); return count; }"
    assert decide("vestigia_assert(next() == 1);", before).verdict == "pass"
    assert decide("vestigia_assert(next() == 1);", before, ["-DNDEBUG"]).verdict == "fail"
    optimised = "#ifdef __OPTIMIZE__\n#define STEP 0\n#else\n#define STEP 1\n#endif"
    assert [
        decide("assert(STEP == 1 + nondet_bool() * 0);", optimised, [level]).verdict for level in ("-O0", "-Os")
    ] == ["pass", "fail"]


def test_a_pass_lists_what_it_assumed_of_this_law(decide):
    plain = decide("int x = 1; assert(x);").coverage.assumptions
    more = decide(
        "volatile int x = 1; int *p = malloc(4); *p = x; assert(*p);", malloc_succeeds=True
    ).coverage.assumptions
    assert [text.split()[:2] for text in more if text not in plain] == [["a", "volatile"], ["allocations", "succeed"]]
