"""False laws that only one detail of the encoding or the rewriting keeps from being proved.

Each is put to the obligations without invariants, which no false law can meet. Its true twin does meet them.
"""

import pytest

from vestigia_nix.deadline import Deadline
from vestigia_nix.law.front.clang import Build
from vestigia_nix.law.front.program import compile_program
from vestigia_nix.law.logic.solver import Solver
from vestigia_nix.law.portfolio import first_summary
from vestigia_nix.law.proof.obligations import Obligations

N = "unsigned n = nondet_u32();"
BEFORE = "int a[256], b[256]; int depth(int n) { return n ? depth(n - 1) : 0; } int *ended(void) { int x; return &x; }"
# The body of main, and what fills the hole to make it true and false.
LAWS = {
    "a check before a loop": (N + "assert(n | @); while (nondet_bool()) {}", "1", "0"),
    "each iteration draws anew": (
        N + "int sum = 0; if (n == 2) for (unsigned i = 0; i < n * n / 2; i++) sum += nondet_bool(); assert(sum != @);",
        "3",
        "1",
    ),
    "the last iteration counts": (N + "unsigned i = 0; if (n < 4) while (i != n) i++; assert(i != @);", "4", "3"),
    "a use before a loop that is skipped": (
        "for (int k = 0; k < 2; k++) { once(@); if (nondet_bool()) while (nondet_bool()) once(9), exit(0); }",
        "k",
        "0",
    ),
    "freed in an earlier iteration": (
        "char *p = malloc(1); if (p) while (nondet_bool()) { *p = 0; if (@) free(p); }",
        "0",
        "nondet_bool()",
    ),
    "reset in an earlier iteration": (
        "int x = 0, blank, known = 0; while (nondet_bool()) { int y = x; memcpy(&x, &@, sizeof x); }",
        "known",
        "blank",
    ),
    "freed on one path": ("char *p = malloc(1); if (nondet_bool()) free(@); if (p) *p = 0;", "0", "p"),
    "a use before a loop": ("once(@); while (nondet_bool()) once(9), exit(0);", "8", "9"),
    "a pointer to an earlier iteration's variable": (
        "int *p = a; while (nondet_bool()) { *p = 0; p = @; }",
        "b",
        "ended()",
    ),
    "a pointer to an earlier iteration's block": (
        "int *p = a; while (nondet_bool()) { *p = 0; int *q = malloc(4); if (q) p = @; }",
        "b",
        "q",
    ),
    "an upper bound is inclusive": (N + "if (n <= 8) assert(n < @);", "9", "8"),
    "a lower bound is inclusive": (N + "if (n >= 8) assert(n > @);", "7", "8"),
    "the bounds of two paths": (
        N + "if (nondet_bool()) vestigia_assume(n < 5); else vestigia_assume(n < 9); assert(n < @);",
        "9",
        "5",
    ),
    "a misaligned offset": ("*(int *)((char *)a + (nondet_u8() & @)) = 0;", "4", "2"),
    "a length beyond the object": ("char c[4]; memset(c, 0, @);", "4", "5"),
    "one past an object may be the next": ("assert(a + @ != b);", "255", "256"),
    "the least integer by -1": ("int x = nondet_u32() | @, y = x / -(int)(nondet_u8() | 1);", "1", "0"),
    "calloc's product": ("assert(!calloc(@, 1ul << 32));", "1ul << 32", "1"),
    "an assumption's upper half": ("uint64_t x = nondet_u64(); @_assume(x); assert(x);", "vestigia", "gp"),
    "deep recursion": ("depth(@);", "15", "16"),
    "two arrays at one index": (
        "while (nondet_bool()) a[nondet_u8()] = 1, b[nondet_u8()] = 2; uint8_t i = nondet_u8(); assert(a[i] == @[i]);",
        "a",
        "b",
    ),
}


@pytest.mark.parametrize(("body", "true", "false"), LAWS.values(), ids=LAWS)
def test_a_false_law_fails_an_obligation(law_file, body, true, false):
    def holds(filling):
        law = law_file(body.replace("@", filling), BEFORE + "void once(int n) { vestigia_unique(n); }")
        summary = first_summary(compile_program(Build([law], [], Deadline(300))))
        return all(Solver(1000).solve(each.formula) is None for each in Obligations(summary.events, 0).under({}))

    assert (holds(true), holds(false)) == (True, False)
