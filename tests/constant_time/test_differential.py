import os

import pytest
from constant_time.sources import main

FETCH = "AUDITED void fetch(uint32_t i) { sink = table[i]; }\n"


def test_a_lookup_in_a_secret_loop_is_a_finding_and_a_public_one_is_downstream(compare, build):
    source = """AUDITED void public(uint32_t i) { sink = table[i]; if (i & 1) sink = 0; }
        AUDITED void walk(uint32_t k) {
            for (uint32_t i = 0; i <= (k & 15); i++) { fetch(k >> 4 & 255); public(i); } }"""
    report = compare(build(FETCH + source + main("SECRET(k); walk(k)")))
    assert report["found"] == [("address", "fetch"), ("control", "walk")]
    assert report["downstream"]["harness"] > 0


def test_a_helper_with_public_arguments_from_two_arms_is_no_finding(compare, build):
    source = "AUDITED void pick(uint32_t k) { if (k & 1) { fetch(1); sink = 2; } else { sink = 3; fetch(900); } }\n"
    assert compare(build(FETCH + source + main("SECRET(k); pick(k)")))["found"] == [("control", "pick")]


def test_another_run_never_erases_a_finding(audit, build, record):
    harness = build(FETCH + main("SECRET(k); for (uint32_t i = 0; i < k / 10; i++) fetch(i == 2 ? k : 0)"))
    dumps = [record(harness, secret) for secret in (51, 52, 70)]
    for given in (dumps[:2], dumps):
        (finding,) = (each for each in audit("diff", *given)["findings"] if each["function"] == "fetch")
        assert finding["groups"][:2] == [["51.dump"], ["52.dump"]]


def test_a_designed_run_counts_for_branches_alone(audit, build, record):
    harness = build(FETCH + main("SECRET(k); fetch(k >> 6); if (k == 99) sink = 1"))
    first, second, odd = (record(harness, secret) for secret in (10, 11, 99))
    assert audit("diff", first, second)["verdict"] == "pass"
    assert audit("diff", "--designed", odd, first, second)["found"] == [("control", "main")]


@pytest.mark.parametrize(("stride", "granularity"), [(1, "byte"), (64, "cache-line"), (4096, "page")])
def test_an_address_says_how_far_it_moves(compare, build, stride, granularity):
    (finding,) = compare(build(FETCH + main(f"SECRET(k); fetch((k & 3) * {stride})")))["findings"]
    assert finding["granularity"] == granularity


@pytest.mark.parametrize(
    ("statement", "kind"),
    [
        (
            'char b[99], *p = b; long n = k & 63; __asm__ volatile("rep stosb" : "+D"(p), "+c"(n) : : "memory")',
            "control",
        ),
        ('volatile char b[16 + (k & 7) * 64]; __asm__ volatile("" : : "r"(b))', "address"),
        ('__asm__ volatile("bt %1, %0" : : "m"(table[0]), "r"(k & 1023))', "address"),
        ('__asm__ volatile("clflush %0" : : "m"(table[k & 1023]))', "address"),
        (
            'char *p = table; __asm__ volatile("movb (%0), %%dl; add %1, %0; movb (%0), %%dl" '
            ': "+r"(p) : "r"(k & 7L) : "rdx")',
            "address",
        ),
        ('__asm__ volatile("mov $9, %%eax; divb %h0" : : "b"(k | 256) : "rax")', "operand"),
    ],
)
def test_unusual_instructions_leak_too(compare, build, statement, kind):
    source = f"AUDITED void odd(uint32_t k) {{ {statement}; }}\n" + main("SECRET(k); sink = k; odd(argc > 2 ? 5 : k)")
    harness = build(source)
    assert compare(harness, "--seeds", 2)["found"] == [(kind, "odd")]
    assert compare(harness, "--seeds", 2, more=["clean"])["verdict"] == "pass"


def test_accesses_through_one_pointer_are_each_a_finding_and_read_as_one(compare, build):
    source = "AUDITED void three(volatile uint8_t *p) { sink = p[0] + p[1] + p[2]; }\n"
    findings = compare(build(source + main("SECRET(k); three(table + (k & 255))")))["findings"]
    assert [each["cause"] for each in findings] == [None, findings[0]["fingerprint"], findings[0]["fingerprint"]]


WORLD = """#include <fcntl.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/time.h>
#include <time.h>
AUDITED void use(uint64_t value) { for (int i = 0; i < 64; i += 8) fetch(value >> i & 255); }
void caught(int signal) { sink = 77; }
uint64_t counter(void) {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  uint64_t ticks; __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks)); return ticks;
#endif
}
""" + main("""SECRET(k); sink = k; uint64_t word; struct timespec now; struct timeval day;
    clock_gettime(CLOCK_MONOTONIC, &now); use(now.tv_nsec); gettimeofday(&day, NULL); use(day.tv_usec);
    use(time(NULL)); use(clock()); use(counter()); use(getpid());
    use((uintptr_t)malloc(1 << 20)); use((uintptr_t)&word);
    getrandom(&word, 8, 0); use(word); read(open("/dev/urandom", O_RDONLY), &word, 8); use(word);
    signal(SIGUSR1, caught); if (raise(SIGUSR1) || sink != 77 || kill(getpid(), 0)) return 1;
    if (argc > 2) use(word ^ k)""")


@pytest.mark.parametrize("cc", ["gcc", "aarch64-linux-gnu-gcc"])
def test_clocks_pids_entropy_and_addresses_are_the_same_in_every_run(compare, build, cc):
    harness = build(FETCH + WORLD, cc=cc)
    assert compare(harness, "--seeds", 2, "--randomness", "public")["verdict"] == "pass"
    report = compare(harness, "--seeds", 2, "--randomness", "public", more=["leak"])
    assert (report["found"], report["doubts"]) == ([("address", "fetch")], [])


def test_an_instruction_that_differs_in_the_control_is_inconclusive(audit, build, record):
    harness = build(FETCH + main('SECRET(k); sink = k; fetch(*getenv("NOISE"))'))
    first, second, control = (
        record(harness, secret, name=noise, env=os.environ | {"NOISE": noise})
        for secret, noise in ((1, "a"), (2, "b"), (1, "c"))
    )
    report = audit("diff", "--control", control, first, second)
    assert (report["found"], report["doubts"]) == ([], ["unsteady"])
    assert [each["function"] for each in report["unsteady"]] == ["fetch"]


def test_a_dump_does_not_grow_with_the_run(build, record):
    source = "AUDITED void down(int n) { if (n) down(n - 1); sink = n; }\n"
    harness = build(FETCH + source + main("SECRET(k); for (uint32_t i = 0; i < k; i++) fetch(i & 255); down(k >> 8)"))
    short, long = (record(harness, count).stat().st_size for count in ("0001000", "3000000"))
    assert abs(long - short) < 50


def test_runs_that_cannot_be_compared_are_refused_with_the_cause(vestigia, build, record):
    source = "#include <dlfcn.h>\n" + main(
        """if (*argv[1] == '9') for (int i = 0; i < 99; i++) sink = (uintptr_t)malloc(1 << 18);
        dlopen("libm.so.6", RTLD_NOW); SECRET(k)"""
    )
    harness = build(source)
    first, second = record(harness, 1), record(harness, 2)
    causes = {
        "different lengths": [record(harness, 22)],
        "numbers of arguments": [record(harness, 3, 3)],
        "environments": [record(harness, 4, env=os.environ | {"MORE": "1" * 5000})],
        "CPU models": [record(harness, 5, options=("--cpu", "Westmere"))],
        "layout": [record(harness, 9)],
        "must repeat": [second, "--control", second],
        "different programs": [record(build(source, "-O0"), 6)],
        "at least two": [],
    }
    for cause, others in causes.items():
        outcome = vestigia("diff", first, *others)
        assert outcome.status == 2
        assert cause in outcome.err


def test_a_secret_compared_with_itself_is_no_pass(audit, build, record):
    harness = build(FETCH + main("SECRET(k); fetch(k)"))
    assert audit("diff", record(harness, 1), record(harness, 1, name="again"))["doubts"] == ["same-secret"]


def test_the_cpu_model_chooses_the_features(compare, build):
    harness = build(FETCH + main('SECRET(k); sink = k; if (!__builtin_cpu_supports("avx2")) fetch(k & 255)'))
    assert compare(harness, "--seeds", 2)["verdict"] == "pass"
    report = compare(harness, "--seeds", 2, "--cpu", "Westmere")
    assert report["found"] == [("address", "fetch")]
    assert "avx2" not in report["coverage"]["differential"]["features"]


def test_a_watch_file_names_the_instructions_and_serves_as_the_contract(vestigia, audit, build, record, tmp_path):
    source = """AUDITED void root(uint32_t k) { __asm__ volatile("movd %0, %%xmm1; sqrtss %%xmm1, %%xmm0" : : "r"(k)); }
        AUDITED void stale(uint32_t k) {
            __asm__ volatile("movd %0, %%xmm0; pxor %%xmm1, %%xmm1; sqrtss %%xmm1, %%xmm0" : : "r"(k)); }"""
    harness, watch = build(source + main("SECRET(k); root(k); stale(k)"), "-static"), tmp_path / "watch.json"
    assert vestigia("watch", "--contract", "intel-doitm", "--out", watch, "--", harness).status == 0
    assert '"sqrtss xmm0, xmm1"' in watch.read_text()
    report = audit("diff", *(record(harness, secret, options=("--watch", watch)) for secret in (1, 2)))
    assert [(each["kind"], each["function"], each["instruction"]) for each in report["findings"]] == [
        ("outside", "root", "sqrtss xmm0, xmm1")
    ]
    assert audit("diff", *(record(harness, secret) for secret in (1, 2)))["verdict"] == "pass"
    assert vestigia("check", "--contract", "arm-dit", "--", harness, "{seed}").status == 2


def test_an_outside_instruction_whose_input_cannot_be_read_is_no_pass(compare, build):
    wide = (
        "vmovd %0, %%xmm1; vpxor %%ymm0, %%ymm0, %%ymm0; vinserti128 $1, %%xmm1, %%ymm0, %%ymm0; vsqrtps %%ymm0, %%ymm0"
    )
    harness = build(main(f'SECRET(k); __asm__ volatile("{wide}" : : "r"(k))'))
    report = compare(harness, "--seeds", 2, "--contract", "intel-doitm")
    assert report["doubts"] == ["uncompared"]
