"""Each fault is found and replayed natively, and its twin, which differs in one place, is proved."""

import pytest

N = "unsigned n = nondet_u8();"
PAIR = "struct pair { char a; long b; }; static struct pair same(struct pair p) { return p; }"
# The kind, what comes before main, its body with a hole, and what fills the hole to make it right and wrong.
CASES = {
    "overflow": ("overflow", "", "int x = nondet_u32(); if (x < INT_MAX @) x += 2;", "- 1", ""),
    "constant overflow": ("overflow", "", "const int x = INT_MAX; int y = x + @;", "0", "1"),
    "product": ("overflow", "", "int x = nondet_u16() @, y = x * (int)nondet_u16();", ">> 1", ""),
    "shift": ("shift", "", N + "if (n < @) n = 1u << n;", "32", "33"),
    "shift by a long": ("shift", "", "int x = 1 >> (nondet_u64() & @);", "31", "1ul << 32"),
    "division": ("division", "", N + "n = 7 / (n @);", "+ 1", "- 1"),
    "index": ("out-of-bounds", "", N + "char a[8]; if (n @ 8) a[n] = 0;", "<", "<="),
    "pointer": ("out-of-bounds", "", N + "int a[99], *p = a; p[n % @] = 0;", "99", "100"),
    "wrapping index": ("out-of-bounds", "", "long a[2], *p = a; p[nondet_u64() & @] = 0;", "1", "1ul << 61"),
    "heap": ("out-of-bounds", "", N + "char *p = malloc(n + @); if (p) p[n] = 0;", "1", "0"),
    "memcpy": ("out-of-bounds", "", N + "char a[8] = {0}, b[9]; if (n <= @) memcpy(b, a, n);", "8", "9"),
    "overlap": ("undefined", "", "char a[64] = {0}; @(a, a + 1, 40 + nondet_bool());", "memmove", "memcpy"),
    "malloc fails": ("null", "", "int *p = malloc(4); if (@) *p = 0;", "p", "1"),
    "use after free": (
        "lifetime",
        "",
        "int *p = malloc(4); if (!p) return 0; @",
        "*p = 0; free(p);",
        "free(p); *p = 0;",
    ),
    "double free": ("lifetime", "", N + "int *p = malloc(4); if (n) free(p); if (@) free(p);", "!n", "n > 9"),
    "out of scope": ("lifetime", "", "int y, *p; { int x; p = @; } *p = 0;", "&y", "&x"),
    "nondet_bytes": ("out-of-bounds", "", "uint8_t a[12]; nondet_bytes(a, @);", "12", "13"),
    "puts": ("out-of-bounds", "", "char a[2] = { 1, @ }; puts(a);", "0", "1"),
    "printf": ("out-of-bounds", "", 'char a[2] = { 1, @ }; printf("%d%% %5s", 1, a);', "0", "1"),
    "a memcpy of its own": (
        "assertion",
        "void *memcpy(void *to, const void *from, size_t n) { *(char *)to = *(char *)from; return to; }",
        "char a[2] = { 1, 1 }, b[2] = { 0 }; memcpy(b, a, 2); assert(b[@]);",
        "0",
        "1",
    ),
    "byte order": ("assertion", "#include <arpa/inet.h>", "assert(htonl(nondet_u8()) % (1 << @) == 0);", "24", "25"),
    "barriers": (
        "assertion",
        "",
        N + '__asm__("" : "+r"(n)); __asm__ volatile("" : : "r"(&n) : "memory"); assert(n < @);',
        "256",
        "255",
    ),
    "uninitialised": ("uninitialised", "", N + "int x; if (n) x = 1; if (@) { int y = x; }", "n", "1"),
    "declared again": (
        "uninitialised",
        "",
        "for (int i = 0; nondet_bool(); i = 1) { int x; if (@) x = 1; i = x; }",
        "1",
        "!i",
    ),
    "bit-field": ("uninitialised", "", "struct { int a:3, b:3; } s; s.a = 1; assert(s.@ < 9);", "a", "b"),
    "struct by value": ("uninitialised", PAIR, "struct pair p; p.b = 1; assert(same(p).@ < 999);", "b", "a"),
    "bool": ("undefined", "", "bool b; *(char *)&b = nondet_u8() & @; if (b) return 0;", "1", "3"),
    "abort": ("abort", "", N + "if (n > @) abort();", "255", "254"),
    "memcmp's magnitude": ("assertion", "", 'char a[1] = {0}; assert(memcmp(a, "x", 1) @);', "< 0", "== -1"),
    "atomics": (
        "assertion",
        "",
        N + "_Atomic unsigned a = n; unsigned e = 7; atomic_compare_exchange_strong(&a, &e, 8); assert(a != @);",
        "7",
        "8",
    ),
    "function pointer": (
        "assertion",
        "int one(void) { return 1; } int two(void) { return 2; }",
        "assert((nondet_bool() ? one : two)() < @);",
        "3",
        "2",
    ),
    "jump into a loop": (
        "assertion",
        "",
        "unsigned x = 0; if (nondet_bool()) goto in; while (nondet_bool()) { x += 2; in: x += @; } assert(x % 2 == 0);",
        "4",
        "3",
    ),
    "deep in a loop": ("assertion", "", "for (unsigned i = 0; i < 900000; i += 3) assert(i != @);", "600001", "600000"),
    "nested loops": (
        "assertion",
        "",
        "for (unsigned i = 0; nondet_bool(); i += 2) for (unsigned j = i; nondet_bool(); j += @) assert(j % 2 == 0);",
        "2",
        "1",
    ),
    "written invariant": ("invariant", "", "for (unsigned i = 0; i < 999; i++) vestigia_invariant(i < @);", "999", "5"),
}


@pytest.mark.parametrize(("kind", "before", "body", "right", "wrong"), CASES.values(), ids=CASES)
def test_a_fault_is_found_and_its_twin_is_proved(decide, kind, before, body, right, wrong):
    body = "vestigia_assert(nondet_u8() < 256);" + body
    broken = decide(body.replace("@", wrong), before)
    assert [(found.kind, found.confirmed) for found in broken.findings] == [(kind, "native")], broken.reasons
    assert decide(body.replace("@", right), before).verdict == "pass"


@pytest.mark.parametrize(
    "body",
    [
        "int y, *p = &y; for (int i = 0; i < 2; i++) { int x; if (i) *p = 0; p = &@; }",
        "int y, *p[1] = { &y }; while (nondet_bool()) { int x; *p[0] = 0; p[0] = &@; }",
    ],
)
def test_a_variable_of_an_earlier_iteration_has_ended(decide, body):
    body = "vestigia_assert(nondet_u8() < 256);" + body
    (finding,) = decide(body.replace("@", "x")).findings  # Natively the next variable has the same address.
    assert (finding.kind, finding.confirmed) == ("lifetime", "inputs")
    assert decide(body.replace("@", "y")).verdict == "pass"


@pytest.mark.parametrize("flag", ["-fwrapv", "-fno-strict-overflow"])
def test_a_flag_makes_overflow_wrap(decide, flag):
    assert decide("int x = nondet_u32(); assert(x + 1 != x);", flags=[flag]).verdict == "pass"
    assert decide("int x = nondet_u32(); assert(x + 1 > x);", flags=[flag]).findings[0].kind == "assertion"


def test_a_walk_along_a_short_list_is_unrolled(decide):
    before = "struct node { struct node *next; } head, nodes[3] = { { &nodes[1] }, { &nodes[2] }, { &head } };"
    report = decide("int n = 0; for (struct node *p = nodes; p != &head; p = p->next) n++; assert(n == 3);", before)
    assert (report.verdict, report.coverage.method) == ("pass", "unrolling")


def test_optimisation_cannot_hide_a_fault(decide):
    report = decide("int x = nondet_u32(); assert(x + 1 > x);", flags=["-O2"])
    assert report.findings[0].kind == "overflow"


def test_a_run_too_long_to_replay_is_confirmed_by_its_jumps(decide):
    (finding,) = decide("for (uint64_t i = 0; nondet_bool(); i++) assert(i < 1ul << 50);").findings
    assert finding.confirmed == "solver"
    assert [(each.name, each.value) for each in finding.values] == [("i", hex(1 << 50))]


def test_in_sv_comp_abort_ends_a_run(decide):
    before = "void reach_error(void) {} int __VERIFIER_nondet_int(void);"
    body = "int x = __VERIFIER_nondet_int(); if (x < 0) abort(); if (x < @) { reach_error(); abort(); }"
    assert decide(body.replace("@", "0"), before).verdict == "pass"
    assert decide(body.replace("@", "1"), before).findings[0].inputs[0].value == "0"


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("", "vacuous", "claims nothing"),
        (N + "vestigia_assume(n % 2 == 0); vestigia_assume(n * n % 2); assert(n == 9);", "vacuous", "assumptions"),
        (
            "double d = nondet_u8(); assert(d < 300);",
            "unsupported",
            "law.c:10: a run reaches what is not supported: floating",
        ),
        ('__asm__("nop"); assert(nondet_u8() < 256);', "unsupported", "inline assembly"),
        ('int x; __asm__("" : "=r"(x)); assert(x);', "unsupported", "inline assembly"),
        ("__attribute__((weak)) int absent(void); assert(absent);", "unsupported", "the weak symbol absent"),
        ('int n = 0; printf("ab%n", &n); assert(n == 0);', "unsupported", "an unusual conversion"),
        ("int missing(void); assert(missing());", "unsupported", "a call of missing"),
        ("int x; assert((uintptr_t)&x % 4096 == 0);", "unsupported", "an address used as a number"),
    ],
)
def test_what_proves_nothing_is_inconclusive(decide, body, kind, words):
    report = decide(body)
    assert not report.findings
    assert [reason.kind for reason in report.reasons] == [kind]
    assert words in report.reasons[0].message
