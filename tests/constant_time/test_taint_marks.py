"""Where secrets come from: marks, memcheck's other requests, and randomness."""

import pytest
from constant_time.sources import PRELUDE, main

LOOKUP = "AUDITED void fetch(uint32_t i) { sink = table[i & 255]; }\n"
MEMCHECK = "#include <valgrind/memcheck.h>\n"


def line_of(source, text):
    return (PRELUDE + source).partition(text)[0].count("\n") + 1


def marks_by_function(report):
    return {finding["function"]: [mark["line"] for mark in finding["marks"]] for finding in report["findings"]}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_finding_names_the_marks_that_reach_it_and_no_others(audit, build, level):
    source = """
        AUDITED void of_b(uint8_t i) { sink = table[i]; }
        AUDITED void of_a_and_c(uint8_t i) { sink = table[i + 1]; }
        int main(void) {
          uint8_t keys[3] = {0}, copy[3];
          vestigia_secret(keys, 1);
          vestigia_secret(keys + 1, 1);
          vestigia_secret(keys + 2, 1);
          memcpy(copy, keys, 3);
          of_b(copy[1]), of_a_and_c(copy[0] ^ copy[2]);
        }"""
    a = line_of(source, "vestigia_secret(keys, 1)")
    assert marks_by_function(audit("run", "--", build(source, level))) == {"of_b": [a + 1], "of_a_and_c": [a, a + 2]}


def test_one_mark_is_singled_out_among_many(audit, build):
    marks = "".join(f"vestigia_secret(keys + {index}, 1); sink = keys[{index}];\n" for index in range(14))
    source = LOOKUP + main(f"static uint8_t keys[14];\n{marks} fetch(keys[9])")
    assert marks_by_function(audit("run", "--", build(source))) == {"fetch": [line_of(source, "keys + 9")]}


def test_a_kept_run_names_its_marks_when_the_harness_is_gone(vestigia, audit, build, tmp_path):
    source = LOOKUP + main("SECRET(k); fetch(k)")
    harness = build(source)
    audit("run", "--dir", tmp_path / "kept", "--", harness, 5)
    harness.unlink()
    line = line_of(source, "SECRET(k); fetch")
    assert f"the secret comes from main (harness.c:{line})" in vestigia("read", tmp_path / "kept").out


@pytest.mark.parametrize(
    ("use", "doubts"),
    [
        ("sink = key[15]", []),
        ("sink = before[0]", ["unread-mark"]),
        ("key[15] = 1; sink = key[15]", ["unread-mark"]),
        ("vestigia_public((void *)key, 16); sink = key[0]", ["unread-mark"]),
        ("sink = key[0]; vestigia_secret((void *)before, 16)", ["unread-mark"]),
        ("sink = key[0]; vestigia_secret((void *)key, 16)", []),
        ("sink = key[0]; key[15] = 1; vestigia_secret((void *)key, 16)", ["unread-mark"]),
        ("sink = key[0]; vestigia_secret((void *)16, 16)", ["bad-mark"]),
    ],
)
def test_each_mark_must_be_read_while_it_is_secret(audit, build, use, doubts):
    source = main(f"volatile uint8_t before[16] = {{0}}, key[16] = {{0}}; vestigia_secret((void *)key, 16); {use}")
    report = audit("run", "--", build(source))
    assert report["doubts"] == doubts
    assert all(f"harness.c:{line_of(source, 'int main')}" in reason["message"] for reason in report["reasons"])


def test_a_mark_is_judged_for_each_caller_unless_its_own_function_wipes_it(audit, build):
    source = """AUDITED void hide(volatile uint32_t *p) { vestigia_secret((void *)p, 4); sink = 0; }
        AUDITED void encapsulate(int is_valid) {
          volatile uint32_t coins = 1; vestigia_secret((void *)&coins, 4); if (is_valid) sink = coins; coins = 0; }"""
    body = """volatile uint32_t a = 0, b = 0; encapsulate(1); encapsulate(0);
        hide(&a); hide(&b); sink = a; if (argc > 1) b = 0; else sink = b"""
    harness = build(source + main(body))
    assert audit("run", "--", harness)["verdict"] == "pass"
    assert audit("run", "--", harness, "skip")["doubts"] == ["unread-mark"]


def test_the_compilers_copy_of_a_marked_constant_is_secret_too(audit, build):
    source = """static const uint8_t key[32] = "0123456789abcdefghijklmnopqrstuv";
        static const uint8_t pool[32] = "0123456789abcdefghijklmnopqrstuv", *volatile copy = pool;"""
    harness = build(LOOKUP + source + main("vestigia_secret((void *)key, 32); fetch(argc > 1 ? copy[20] : 0)"))
    assert audit("run", "--", harness)["doubts"] == ["unread-mark"]
    report = audit("run", "--", harness, "leak")
    assert (report["found"], report["doubts"]) == ([("address", "fetch")], [])


def test_bits_can_be_marked_and_read_back_one_by_one(audit, build):
    body = """volatile uint8_t key = 5; uint8_t bits = 0xf0, out, shadow = 0;
        if (VALGRIND_SET_VBITS(&key, &bits, 1) != 1) return 1;
        out = key >> 1;
        if (VALGRIND_GET_VBITS(&out, &shadow, 1) != 1 || shadow != 0x78) return 2;
        fetch(key & (argc > 1 ? 31 : 15))"""
    harness = build(MEMCHECK + LOOKUP + main(body))
    assert audit("run", "--", harness)["verdict"] == "pass"
    assert audit("run", "--", harness, "leak")["found"] == [("address", "fetch")]


def test_a_secret_that_is_asserted_to_be_public_is_a_finding(audit, build):
    body = """SECRET(k); uint32_t out = k + 1;
        if (argc > 2) VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(&out, 4);
        if (VALGRIND_CHECK_MEM_IS_ADDRESSABLE(&out, 4)) return 1;
        if (VALGRIND_CHECK_MEM_IS_DEFINED(&out, 4) != (argc > 2 ? 0 : (uintptr_t)&out)) return 2"""
    harness = build(MEMCHECK + main(body))
    report = audit("run", "--", harness, 5)
    assert (report["found"], report["doubts"]) == ([("assertion", "main")], [])
    assert audit("run", "--", harness, 5, "declassify")["verdict"] == "pass"


DRAWS = """#include <fcntl.h>
#include <sys/random.h>
AUDITED void early(uint32_t i) { sink = table[i & 255]; }
AUDITED void by_syscall(uint32_t i) { sink = table[i & 511]; }
AUDITED void by_device(uint32_t i) { sink = table[i & 1023]; }
int main(int argc, char **argv) {
  uint32_t nonces[3], k = atoi(argv[1]);
  getentropy(nonces, 4);
  vestigia_secret(&k, 4);
  sink = k;
  getrandom(nonces + 1, 4, GRND_NONBLOCK);
  read(open("/dev/urandom", O_RDONLY), nonces + 2, 4);
  char name[] = "scratch-XXXXXX";
  free(malloc(1)), close(mkstemp(name)), unlink(name); /* These draw for the C runtime. */
  early(nonces[0]), by_syscall(nonces[1]), by_device(nonces[2]);
}"""


@pytest.mark.parametrize(
    ("options", "functions", "is_any_public"),
    [
        ((), ["by_device", "by_syscall"], True),
        (("--randomness", "secret"), ["by_device", "by_syscall", "early"], False),
        (("--randomness", "public"), [], True),
    ],
    ids=["default", "secret", "public"],
)
def test_both_instruments_take_the_same_randomness_as_secret(audit, build, tmp_path, options, functions, is_any_public):
    report = audit("check", "--seeds", 2, *options, "--", build(DRAWS), "{seed}", cwd=tmp_path)
    assert (report["found"], report["doubts"]) == ([("address", function) for function in functions], [])
    assert all(finding["instruments"] == ["taint", "differential"] for finding in report["findings"])
    assert report["coverage"]["public_randomness"] == is_any_public
    drawn_at = {"early": "getentropy(", "by_syscall": "getrandom(", "by_device": "read(open"}
    assert marks_by_function(report) == {function: [line_of(DRAWS, drawn_at[function])] for function in functions}


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_randomness_can_be_the_only_secret(vestigia, audit, build, flags):
    body = "uint32_t *key = malloc(32); getentropy(key, 32); fetch(*key & (argc > 1 ? 255 : 0)); free(key)"
    harness = build(LOOKUP + main(body), *flags)
    assert vestigia("run", "--", harness).status == 2
    assert audit("check", "--seeds", 2, "--randomness", "secret", "--", harness)["verdict"] == "pass"
    assert audit("run", "--randomness", "secret", "--", harness, "leak")["found"] == [("address", "fetch")]


def test_randomness_that_the_runtime_draws_for_the_program_is_secret(audit, build):
    report = audit(
        "check", "--seeds", 2, "--", build(LOOKUP + main("SECRET(k); sink = k; fetch(arc4random())")), "{seed}"
    )
    assert [(each["function"], each["instruments"]) for each in report["findings"]] == [
        ("fetch", ["taint", "differential"])
    ]


@pytest.mark.parametrize(
    ("index", "verdict"), [("99", "fail"), ("100", "pass"), ("99 + SIZE", "pass"), ("100 + SIZE", "fail")]
)
def test_declassifying_a_large_range_leaves_the_bytes_beside_it_secret(audit, build, index, verdict):
    body = f"""enum {{ SIZE = 1 << 20 }}; static _Alignas(4096) volatile uint8_t room[2 * SIZE];
        vestigia_secret((void *)room, sizeof room); sink = room[0];
        vestigia_public((void *)room + 100, SIZE); fetch(room[{index}])"""
    assert audit("run", "--", build(LOOKUP + main(body)))["verdict"] == verdict


def test_a_pass_shows_the_sizes_of_its_marks(vestigia, build):
    body = "SECRET(k); sink = k; char *key = calloc(1, 32); vestigia_secret(key, sizeof key); sink = *key"
    assert "secret marks, in bytes: 4, 8\n" in vestigia("run", "--", build(main(body)), 5).out


def test_a_run_that_fails_while_marks_are_told_apart_is_a_doubt(audit, build):
    body = """SECRET(a); SECRET(b); uint8_t bits[4]; fetch(a ^ b);
        VALGRIND_GET_VBITS(&b, bits, 4); if (!bits[0]) execl("/bin/true", "true", NULL)"""
    source = MEMCHECK + LOOKUP + main(body.replace(";", ";\n"))
    assert audit("run", "--", build(source), 5)["doubts"] == ["tool-failure"]


def test_each_source_of_randomness_is_secret_in_a_static_program_too(audit, build):
    draws = {
        "word": "getrandom(&r, 4, GRND_NONBLOCK)",
        "device": 'read(open("/dev/random", O_RDONLY), &r, 4)',
        "vector": 'readv(open("/dev/urandom", O_RDONLY), &(struct iovec){&r, 4}, 1)',
        "offset": 'pread(open("/dev/urandom", O_RDONLY), &r, 4, 0)',
        "rdrand": '__asm__ volatile("rdrand %0" : "=r"(r))',
        "rdseed": '__asm__ volatile("rdseed %0" : "=r"(r))',
    }
    source = "#include <fcntl.h>\n#include <sys/random.h>\n#include <sys/uio.h>\n" + "".join(
        f"AUDITED void by_{name}(void) {{ uint32_t r = 0; {draw}; sink = table[r & 255]; }}\n"
        for name, draw in draws.items()
    )
    body = "SECRET(k); sink = k;" + "".join(f"by_{name}();" for name in draws)
    report = audit("run", "--", build(source + main(body), "-static"), 5)
    assert report["found"] == sorted(("address", f"by_{name}") for name in draws)
