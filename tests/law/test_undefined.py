"""Undefined behaviour that no sanitizer sees is still never proved absent."""

import pytest

from vestigia_nix.deadline import Deadline
from vestigia_nix.law.front.clang import Build
from vestigia_nix.law.prove import prove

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
    "an initialiser's first member": (
        "out-of-bounds",
        STRUCT + "struct s g; char *p = @;",
        "p[4] = 0;",
        "(char *)&g",
        "g.a",
    ),
    "an initialiser's end": ("out-of-bounds", STRUCT + "struct s g; char *p = g.a + 4;", "put(p, @);", "-1", "0"),
    "a local's initialiser": ("out-of-bounds", STRUCT + "struct s g;", "char *t[] = { g.a }; put(t[0], @);", "3", "4"),
    "a const pointer": ("out-of-bounds", STRUCT + "struct s g; char *const p = @;", "put(p, 4);", "(char *)&g", "g.a"),
    "beside its struct": (
        "out-of-bounds",
        STRUCT + "struct s g; void f(void *s, char *a) { memset(s, 0, sizeof g); put(a, @); }",
        "f(&g, g.a);",
        "3",
        "4",
    ),
    "a nested first member": ("out-of-bounds", STRUCT + "struct { int k; struct s s; } g;", "put(g.s.a, @);", "3", "4"),
    "a wide read": ("out-of-bounds", STRUCT + "_Alignas(8) struct s g;", "long x = *(@ *)g.a;", "int", "int64_t"),
    "unsequenced assignments": ("undefined", "int a, b, *p = &a, *q = &@;", "int x = (*p = 1) + (*q = 2);", "b", "a"),
    "unsequenced in some runs": (
        "undefined",
        "int a, b, *p = &a;",
        "int x = (nondet_bool() ? *p = 1 : 0) + @;",
        "b",
        "a",
    ),
    "unsequenced bit-fields": ("undefined", "struct { unsigned a : 3, b : 3; } g, *p = &g;", "p->@ = g.a++;", "b", "a"),
    "unsequenced in a macro": (
        "undefined",
        "#define M(p) do { *p = 0; *p = 1 @ (*p)++; } while (0)",
        "int a; M(&a);",
        ",",
        "+",
    ),
    "an unsequenced struct": (
        "undefined",
        "struct { int a; } s, t, u, *p = &@;",
        "s = t; int x = (s = t).a + p->a;",
        "u",
        "s",
    ),
    "a static bound": ("out-of-bounds", "void f(int a[static 4]) {}", "int a[@]; f(a);", "4", "3"),
    "a variable static bound": (
        "out-of-bounds",
        "void f(int n, int a[static 2 * n]) {}",
        "int a[@]; f(2, a);",
        "4",
        "3",
    ),
    "a prototype's static bound": (
        "out-of-bounds",
        STRUCT + "void f(char a[static @]); void f(char *a) {}",
        "struct s s; f(s.a);",
        "4",
        "5",
    ),
    "a variable before the cases": (
        "lifetime",
        "",
        N + "int y, *p; switch (n) { int x; default: p = &@; } *p = 0;",
        "y",
        "x",
    ),
    "memcpy onto itself": ("undefined", "", "char a[4] = { 0 }, b[4]; memcpy(@, a, 4);", "b", "a"),
    "va_arg's type": (
        "undefined",
        "#include <stdarg.h>\nvoid f(int n, ...) { va_list l; va_start(l, n); va_arg(l, int); va_end(l); }",
        "f(0, (@)1);",
        "int",
        "int64_t",
    ),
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
    "a restrict variable": (
        "restrict",
        "",
        "int a[2]; for (int i = 0; i < 2; i++) { int *restrict p = a + i; *p = 1; a[@] = 2; }",
        "1 - i",
        "i",
        "-Drestrict=",
    ),
    "a restrict member": (
        "restrict",
        "int a; struct { int *@ p; } s = { &a };",
        "*s.p = 1;",
        "",
        "restrict",
        "-Drestrict=",
    ),
    "a constant that overflows": (
        "compilers disagree",
        "long limit = 3600@ * 24 * 365 * 100;",
        "assert(limit);",
        "l",
        "",
        "-fwrapv",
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
        ("endless loop", "", N + "assert(1); while (n == @) {}", "256", "255"),
        ("endless loop", "", N + "assert(1); for (unsigned spins = 0; n == @;) spins++;", "256", "255"),
        ("endless loop", "volatile int led;", N + "assert(1); if (n > @) for (;;) led ^= 1;", "255", "254"),
        ("endless loop", "", N + "assert(1); for (unsigned i = 0; i < 99; i += n + @) {}", "1", "0"),
        ("compilers disagree", "enum { LIMIT = 1 << @ };", "assert(LIMIT);", "30", "40"),
        ("compilers disagree", "#define M(n) (n == 64 ? -1 : (1 << n) - 1)\nlong m = M(@);", "assert(m);", "64", "48"),
        ("compilers disagree", "", "static long m = 1 << @; assert(m);", "30", "40"),
        (
            "attribute malloc",
            "int g; __attribute__((malloc)) void *f(void) { return @; }",
            "assert(1); f();",
            "malloc(4)",
            "&g",
        ),
        ("does not match", "int f(int a) { return a; }", "assert(((int (*)())f)(@));", "1", "1, 2"),
        ("names both", STRUCT + "struct s g;", "assert(1); put(nondet_bool() ? g.a : (char *)&g, @);", "3", "4"),
        ("uninitialised", "", "union { char low; int all; } u = { .@ = 1 }; assert(u.all);", "all", "low"),
        ("uninitialised", "", "struct { @ a; int b; } s = { 1, 2 }, t = s; assert(!memcmp(&s, &t, 8));", "int", "char"),
        ("only 32 bits", "@ nondet_i64(void);", "assert(nondet_i64() | 1);", "long", "int"),
    ],
)
def test_what_depends_on_the_build_is_inconclusive(twins, words, before, body, right, wrong):
    assert words in twins(before, body, right, wrong).reasons[0].message


def test_a_thread_may_not_hang_either(twins):
    before = "#include <pthread.h>\nint n; void *work(void *unused) { while (n == @) {} return 0; }"
    body = "pthread_t t; n = nondet_u8(); pthread_create(&t, 0, work, 0); assert(1);"
    assert "endless loop" in twins(before, body, "256", "255").reasons[0].message


def test_an_optimiser_may_or_may_not_know_the_size_of_an_object(twins):
    before = "size_t room(char *p) { return __builtin_object_size(p, 0); }"
    body = "char key[8]; size_t size = room(key + 2); assert(@);"
    for wrong in ("size == 6", "size == -1"):
        assert twins(before, body, "size == 6 || size == -1", wrong, ["-O2"]).verdict != "pass"


def test_the_code_does_not_see_the_provers_own_sanitizers(twins):
    assert twins("", "assert(__has_feature(undefined_behavior_sanitizer) == @);", "0", "1").verdict != "pass"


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


def test_a_global_may_be_named_whole_and_by_its_members(decide):
    before = STRUCT + "struct s g, h, t[3]; void *whole = &g, *part = g.a; static struct s *const c = &g;"
    body = """assert(1); memset(&g, 0, sizeof g); put(g.a, 3); g = h; t[1] = g; memset(t + 1, 0, 2 * sizeof g);
        memset(whole, 0, sizeof g); memset(c, 0, sizeof *c); memcpy((&g)->a, h.b, 4);
        for (int i = 0; i < 4; i++) g.a[i] = ((char *)&g)[i + 8];"""
    assert decide(body, before).verdict == "pass"


def test_the_first_member_of_another_files_global_confines_its_pointers(law_file, tmp_path):
    (tmp_path / "code.c").write_text("struct s { char a[4]; int k; char b[4]; int l; } g;")
    sources = [law_file("assert(1); put(g.a, AT);", STRUCT + "extern struct s g;"), tmp_path / "code.c"]
    assert [prove(sources, [f"-DAT={at}"], timeout=300).report.verdict for at in (3, 4)] == ["pass", "fail"]


def test_sequence_points_order_accesses(decide):
    body = """assert(1); int x = 0, *p = &x, *q = &x;
        *p = same((*q)++); *p = ((*q)++, 1); (*p)++ && (*q)++; (*p = 1) ? (*q = 2) : (*q = 3); *p = (*q)++ ? 1 : 2;
        if ((*p = 1)) *q = 2; else *p = 3;
        for (*p = 0; *q < 2; ++*p) *q += 1;
        do (*p)++; while ((*q)++ < 0);
        switch ((*p)++) { case 1: (*q)++; default: *p = 1; *q = 2; }
        *p = ({ *q = 1; *q + 1; }); *p += *q; x = (int)((*p)++, *q); *p = (*same)((*q)++);
        struct { int n; } t[2] = { 0 }, *r = t; *r++ = t[0]; t[0] = *--r; *r = t[r->n];
        int u = (*p)++, v = (*q)++, w[2] = { (*p)++, (*q)++ };"""
    report = decide(body, "int same(int x) { return x; }")
    assert report.verdict == "pass", report


@pytest.mark.parametrize("flags", [["-fwrapv", "-fstrict-overflow"], ["-fno-wrapv", "-fno-strict-overflow"]])
def test_overflow_wraps_exactly_if_this_clang_says_so(decide, flags):
    plan = Build([], [], Deadline(60)).clang(*flags, "-###", "-c", "-x", "c", "/dev/null").stderr
    assert decide("int x = nondet_u32(); assert(x + 1 != x);", flags=flags).verdict == (
        "pass" if b'"-fwrapv"' in plan else "fail"
    )
