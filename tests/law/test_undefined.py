"""Undefined behaviour that no sanitizer sees is still never proved absent."""

import pytest

from vestigia_nix.deadline import Deadline
from vestigia_nix.law.front.clang import Build

N = "unsigned n = nondet_u8();"
STRUCT = "struct s { char a[4]; int k; char b[4]; int l; }; void put(char *p, int n) { p[n] = 0; }"
CONTAINER = "struct s *of(char *b) { return (struct s *)(b - offsetof(struct s, b)); }"
# The kind, what comes before main, its body, and what fills the hole to make it right and wrong.
FAILING = {
    "next member": ("out-of-bounds", STRUCT, "struct s s; put(s.a, @);", "3", "4"),
    "previous member": ("out-of-bounds", STRUCT, N + "struct s s; put(s.b, n % 4 - @);", "0", "1"),
    "a global's first member": ("out-of-bounds", STRUCT + "struct s g;", "put(@, 4);", "(char *)&g", "g.a"),
    "a global's other member": ("out-of-bounds", STRUCT + "struct s g;", "memset(g.b + 1, 0, @);", "3", "4"),
    "a member on the heap": ("out-of-bounds", STRUCT, "struct s *p = malloc(16); if (p) bzero(p->a, @);", "4", "5"),
    "a member in a table": ("out-of-bounds", STRUCT, N + "struct s t[99]; put(t[n % 99].b, @);", "3", "4"),
    "after container_of": ("out-of-bounds", STRUCT + CONTAINER, "struct s s; put(of(s.b)->a, @);", "3", "4"),
    "after a cast back": ("out-of-bounds", STRUCT, "struct s s; put(((struct s *)s.a)->b, @);", "3", "4"),
    "a pointer that is only formed": ("out-of-bounds", "", "char a[4], *p = a + @; assert(p > a);", "4", "5"),
    "a compound literal": (
        "lifetime",
        "",
        "int y = 1, *p = &y; if (nondet_bool()) { p = @; } y = *p;",
        "&y",
        "&(int){2}",
    ),
    "a variable near a label": (
        "lifetime",
        "",
        "int y, *p; again: { int x; p = &@; } *p = 0; if (*p) goto again;",
        "y",
        "x",
    ),
    "unsequenced": ("undefined", "", N + "unsigned m; @ = n++;", "m", "n"),
    "unsequenced by pointers": (
        "undefined",
        "void f(int *p, int *q) { *p = (*q)++; }",
        "int a = 0, b; f(&@, &a);",
        "b",
        "a",
    ),
    "just before a member": ("out-of-bounds", STRUCT, "struct s s; put(s.b + 1 - @, 0);", "1", "2"),
    "a last member": (
        "out-of-bounds",
        "struct s { int k; char a[4]; } t[99]; void put(struct s *p, int n) { p->a[n] = 0; }",
        "put(t + nondet_u8() % 9, nondet_u8() % @);",
        "4",
        "5",
    ),
    "through a wrapper": (
        "out-of-bounds",
        STRUCT + "struct w { char a[4]; };",
        "struct s s; struct w *w = (void *)s.b; put(w->a, 0); put(w->a + 1, @);",
        "2",
        "3",
    ),
    "a union's neighbour": (
        "out-of-bounds",
        STRUCT + "struct { union { char a[4]; } u; int k; } v;",
        "put(v.u.a, @);",
        "3",
        "4",
    ),
    "an initialiser's pointer": ("out-of-bounds", STRUCT + "struct s g; char *p = g.b;", "put(p, @);", "3", "4"),
    "a const local": ("undefined", "void set(const int *p) { *(int *)p = 2; }", "@ int x = 1; set(&x);", "", "const"),
    "a result's array": (
        "lifetime",
        "struct { int a[2]; } s; typeof(s) f(void) { return s; }",
        "int *p = @.a; int x = *p;",
        "s",
        "f()",
    ),
    "null for memcpy": ("null", "", "char a[1], b[1], *p = @; memcpy(a, p, nondet_bool() * 0);", "b", "0"),
    "moving null": ("null", "", "char *p = 0; p += nondet_u8() & @;", "0", "1"),
    "an assumed alignment": ("undefined", "", "long a[2]; __builtin_assume_aligned((char *)a + @, 8);", "8", "4"),
    "printing into itself": ("undefined", "", 'char a[9] = "a", b[9]; sprintf(@, "%s.", a);', "b", "a"),
    "printf's types": ("undefined", "", 'printf("%@d", (long)nondet_u8());', "l", ""),
    "abs": ("overflow", "", "int x = abs((int)nondet_u32() | @);", "1", "0"),
    "a shift's count": ("shift", "", "unsigned x = 1u >> (nondet_u64() & @);", "31", "1ul << 32"),
}
PUN = "void f(int *p, @ *q) { *p = 1; *q = 2; }"
INCONCLUSIVE = {
    "strict aliasing": (
        "strict aliasing",
        PUN,
        "int x; f(&x, (void *)&x);",
        "unsigned",
        "short",
        "-fno-strict-aliasing",
    ),
    "types at an unknown index": (
        "strict aliasing",
        "void f(int *p, @ *q, int n) { p[n] = 1; q[n] = 2; }",
        "int a[8]; f(a, (void *)a, nondet_u8() % 8);",
        "unsigned",
        "short",
        "-fno-strict-aliasing",
    ),
    "members of overlapping structs": (
        "strict aliasing",
        "struct s { int x, y; } g[2]; void f(struct s *p, struct s *q) { p->y = 1; q->x = 2; }",
        "f(g, (void *)((int *)g + @));",
        "2",
        "1",
        "-fno-strict-aliasing",
    ),
    "unrelated structs": (
        "in struct b",
        "struct a { int x; } g; struct b { int x; }; void f(struct a *p, struct @ *q) { p->x = q->x; }",
        "f(&g, (void *)&g);",
        "a",
        "b",
        "-fno-strict-aliasing",
    ),
    "alignment": (
        "alignment of 4",
        "",
        "@ char a[8]; char *p = a; *(int *)p = 0;",
        "_Alignas(4)",
        "",
        "-fno-sanitize=alignment",
    ),
    "restrict": (
        "restrict",
        "void f(int *restrict p, int *q) { p[0] = 1; q[0] = p[0]; }",
        "int a[2]; f(a, a + @);",
        "1",
        "0",
        "-Drestrict=",
    ),
}


@pytest.mark.parametrize(("kind", "before", "body", "right", "wrong"), FAILING.values(), ids=FAILING)
def test_a_fault_that_no_sanitizer_sees_fails(twins, kind, before, body, right, wrong):
    report = twins(before, "assert(1);" + body, right, wrong)
    assert [finding.kind for finding in report.findings] == [kind], report.reasons


@pytest.mark.parametrize(("words", "before", "body", "right", "wrong", "flag"), INCONCLUSIVE.values(), ids=INCONCLUSIVE)
def test_what_an_optimiser_may_read_otherwise_is_inconclusive(decide, twins, words, before, body, right, wrong, flag):
    body = "assert(1);" + body
    (reason,) = twins(before, body, right, wrong).reasons
    assert words in reason.message
    assert decide(body.replace("@", wrong), before.replace("@", wrong), [flag]).verdict == "pass"


@pytest.mark.parametrize(
    ("words", "before", "body", "right", "wrong"),
    [
        (
            "attribute pure",
            "int n; __attribute__((@)) int next(void) { return ++n; }",
            "assert(next());",
            "cold",
            "pure",
        ),
        (
            "may wrap",
            "",
            "char a[8]; size_t n = nondet_size() % @; assert((uintptr_t)a + n >= (uintptr_t)a);",
            "9",
            "LONG_MAX",
        ),
        ("endless loop", "void halt(void) { for (;;) {} }", N + "assert(1); if (n > @) halt();", "255", "254"),
        ("only 32 bits", "@ nondet_i64(void);", "assert(nondet_i64() | 1);", "long", "int"),
    ],
)
def test_what_depends_on_the_build_is_inconclusive(twins, words, before, body, right, wrong):
    assert words in twins(before, body, right, wrong).reasons[0].message


def test_ordinary_idioms_are_not_taken_for_faults(decide):
    before = """struct packet { int length; char data[1]; }; union word { int whole; short halves[2]; };
        struct buffer { char *next; int used; char bytes[8]; };
        void add(struct buffer *b, char c) { b->bytes[b->used++] = c; *b->next++ = b->used; }"""
    body = """struct packet *p = malloc(sizeof *p + 8); if (p) memset(p->data, 0, 9);
        union word w = { 0x10002 }; assert(w.halves[1] == 1);
        char room[2]; struct buffer b = { room }; add(&b, 1); add(&b, 2); assert(room[1] == 2);
        assert((uintptr_t)&w % 4 == 0);
        for (int i = 0; i < 2; i++) { int *q = (int[]){ i }; if (*q) assert(q[0] == i); }"""
    report = decide(body, before)
    assert report.verdict == "pass", report


@pytest.mark.parametrize("flags", [["-fwrapv", "-fstrict-overflow"], ["-fno-wrapv", "-fno-strict-overflow"]])
def test_overflow_wraps_exactly_if_this_clang_says_so(decide, flags):
    plan = Build([], [], Deadline(60)).clang(*flags, "-###", "-c", "-x", "c", "/dev/null").stderr
    assert decide("int x = nondet_u32(); assert(x + 1 != x);", flags=flags).verdict == (
        "pass" if b'"-fwrapv"' in plan else "fail"
    )
