"""The C that real projects use needs no shim, on any target. Each law passes, and its twin fails natively."""

import pytest

N = "unsigned n = nondet_u8();"
SUM = """#include <stdarg.h>
struct pair { int a; long long b; };
long long sum(int count, ...) { va_list rest, again; va_start(rest, count); va_copy(again, rest);
    long long total = va_arg(again, int); while (--count) total += va_arg(again, long long);
    total += va_arg(again, struct pair).b + *va_arg(again, char *); va_end(again); va_end(rest); return total; }"""
SUM_LAW = N + 'assert(sum(3, n, 2ll, 3ll, (struct pair){ 4, 5 }, "\\1") < @);'
LOG = """#include <stdarg.h>
char line[16]; int say(const char *format, ...) { va_list rest; va_start(rest, format);
    int length = vsnprintf(line, sizeof line, format, rest); va_end(rest); return length; }"""
JUMP = "#include <setjmp.h>\njmp_buf out; int steps; void step(int n) { if (n > 99) longjmp(out, n); steps++; }"
SSE = "#include <emmintrin.h>"
CASES = {
    "variable arguments": (SUM, SUM_LAW, "267", "266"),
    "a logger": (LOG, N + 'assert(say("n = %u%s", n, "!") <= @ && line[1] == 32);', "8", "7"),
    "a double to log": (LOG, N + 'say("%.2f", 1.5); assert(strlen(line) < 16 && n < @);', "256", "255"),
    "a nonce as text": ("", N + 'char t[9]; sprintf(t, "%04x", n); assert(strcmp(t, "@") != 0);', "0100", "00fe"),
    "a zero letter": ("", N + 'char t[4]; sprintf(t, "%c.", n | @); assert(strlen(t) == 2);', "1", "0"),
    "snprintf cuts": ("", 'char t[4]; snprintf(t, @, "%d", -1234); assert(!strcmp(t, "-12"));', "4", "3"),
    "errno": ("#include <errno.h>", "errno = 0; void *p = malloc(1); assert(errno == @);", "(p ? 0 : ENOMEM)", "0"),
    "realloc": ("", "char *p = calloc(2, 1), *q; if (p && (p[1] = 7, q = realloc(p, 9))) assert(q[1] == @);", "7", "0"),
    "strcpy": ("", 'char a[4], b[8]; pick(a); a[3] = 0; strcat(strcpy(b, a), "x"); assert(strlen(b) < @);', "5", "4"),
    "strncpy": ("", "char a[3], b[2] = { nondet_u8() }; strncpy(a, b, 3); assert(!a[@]);", "2", "0"),
    "strchr": ("", "char a[4]; pick(a); a[3] = 0; char *p = strchr(a, 'x'); assert(!p || p - a < @);", "3", "2"),
    "ctype": ("#include <ctype.h>", N + "assert(!@(n) || toupper(n) <= 'F');", "isxdigit", "isalnum"),
    "clocks": (
        "#include <time.h>",
        "struct timespec a, b; clock_gettime(@, &a); clock_gettime(@, &b); assert(a.tv_sec <= b.tv_sec + 0 * time(0));",
        "CLOCK_MONOTONIC",
        "CLOCK_REALTIME",
    ),
    "random bytes": ("#include <sys/random.h>", "short a; getrandom(&a, 2, 0); assert(a != @);", "70000", "7"),
    "a packet": (
        "char in[1500], out[1508];",
        "size_t n = nondet_u16(); if (n > 1500) return 0; in[1400] = 1;"
        "memcpy(out + 8, in, n); assert(out[1408] == (n > @));",
        "1400",
        "1401",
    ),
    "a packet at an offset": (
        "uint8_t in[9000], out[9999];",
        """size_t n = nondet_u16(), at = nondet_u8(); vestigia_assume(n <= 9000); in[299] = nondet_u8();
        memset(out, 7, at); memcpy(out + at, in, n); if (n > 299) assert(out[at + 299] != @ && (!at || *out == 7));""",
        "256",
        "255",
    ),
    "setjmp": (JUMP, N + "int r = setjmp(out); if (!r) step(n); assert(r + steps @ 1);", ">=", "=="),
    "setjmp in a loop": (JUMP, "setjmp(out); while (steps < 999) step(nondet_u8()); assert(steps == @);", "999", "998"),
    "SSE2": (
        SSE,
        N
        + """uint32_t a[4] = { n, 2, 3, 4 }; __m128i v = _mm_loadu_si128((__m128i *)a);
        v = _mm_xor_si128(_mm_slli_si128(v, 4), _mm_srli_epi32(_mm_add_epi32(v, _mm_set_epi32(0, 0, 0, 1)), 1));
        _mm_storeu_si128((__m128i *)a, v); assert(a[1] == (n ^ 1) && a[0] < @);
        assert(_mm_movemask_epi8(_mm_cmpeq_epi8(v, v)) == 0xffff);""",
        "129",
        "128",
    ),
}
NEON = (
    N
    + """uint8_t a[16] = { n }; uint8x16_t v = veorq_u8(vld1q_u8(a), vdupq_n_u8(1));
    vst1q_u8(a, vextq_u8(v, v, 15)); assert(a[1] == (n ^ 1) && a[@] == 1);"""
)
WORDS = """struct s { char c; long long x; long *p; }; long n = nondet_u32() >> 1; struct s t[2] = { { .p = &n } };
    struct s *q = t + 1; assert((char *)q - (char *)t == %d && *q[-1].p >= 0); assert((unsigned long)n * @ >= n);"""
ARM, AARCH64 = "--target=arm-linux-gnueabihf", "--target=aarch64-linux-gnu"
ON_TARGETS = {
    "i386": (["-m32"], "", WORDS % 16, "2", "3"),
    "arm": ([ARM], "", WORDS % 24, "2", "3"),
    "variable arguments on i386": (["-m32"], SUM, SUM_LAW, "267", "266"),
    "variable arguments on arm": ([ARM], SUM, SUM_LAW, "267", "266"),
    "variable arguments on aarch64": ([AARCH64], SUM, SUM_LAW, "267", "266"),
    "setjmp on i386": (["-m32"], *CASES["setjmp"]),
    "a logger on arm": ([ARM], *CASES["a logger"]),
    "NEON": ([AARCH64], "#include <arm_neon.h>", NEON, "0", "1"),
}
ALL = {name: ([], *case) for name, case in CASES.items()} | ON_TARGETS


@pytest.mark.parametrize(("flags", "before", "body", "right", "wrong"), ALL.values(), ids=ALL)
def test_a_law_is_proved_and_its_twin_fails(twins, flags, before, body, right, wrong):
    report = twins(before, body, right, wrong, flags)
    assert [(found.kind, found.confirmed) for found in report.findings] == [("assertion", "native")], report.reasons


@pytest.mark.parametrize(
    ("kind", "before", "body", "right", "wrong"),
    [
        ("lifetime", "", "char *p = malloc(2), *q; if (p && (q = realloc(p, 9))) *@ = 0;", "q", "p"),
        ("out-of-bounds", "", 'char a[@]; sprintf(a, "%d", nondet_u8());', "4", "3"),
        ("lifetime", JUMP + "void set(void) { if (!setjmp(out)) step(@ ? 0 : 100); }", "set(); step(@);", "0", "100"),
    ],
)
def test_the_library_is_checked_too(twins, kind, before, body, right, wrong):
    assert [finding.kind for finding in twins(before, "assert(1);" + body, right, wrong).findings] == [kind]


def test_the_preprocessed_text_is_not_expanded_again(decide):
    before = '#undef unix\n#pragma pack(1)\nstruct { char unix; int é; } s = { 1 }; char *text = "é;{(";'
    assert decide("assert(s.unix == 1 && sizeof s == 5);", before).verdict == "pass"


def test_a_variable_that_changed_is_indeterminate_after_a_jump(twins):
    report = twins(JUMP, "@ int x = 0; if (!setjmp(out)) { x = 1; step(100); } assert(x);", "volatile", "")
    assert "uninitialised" in report.reasons[0].message


def test_a_microcontroller_is_replayed_with_its_data_model(decide, tmp_path):
    law = tmp_path / "bare.c"
    law.write_text(
        "#include <vestigia_law.h>\nint main(void) { char c = nondet_u8(); vestigia_assert(c + 0ul + N > 9); }"
    )
    flags = ["--target=thumbv7m-none-eabi", "-mcpu=cortex-m3"]
    assert decide(law, flags=[*flags, "-DN=0xffffff00"]).verdict == "pass"
    assert decide(law, flags=[*flags, "-DN=0xffffff01"]).findings[0].confirmed == "native"


def test_all_missing_functions_are_named_at_once(decide):
    (reason,) = decide(
        "if (nondet_bool()) third(first(), second()); assert(1);", "int first(), second(), third();"
    ).reasons
    assert all(name in reason.message for name in ("first", "second", "third"))
