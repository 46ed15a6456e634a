"""The differential alone passes only if each mark was read and took several values."""

import os

import pytest
from constant_time.sources import COMPILERS, main

FETCH = "AUDITED void fetch(uint32_t i) { sink = table[i & 255]; }\n"
# It uses up the blocks that are watched in full after a mark, so that only the second run sees the stack.
DETOUR = "getuid(); getgid(); geteuid();"
KEY = """volatile uint8_t copy[16] = {0}, key[16] = {0}; key[0] = copy[0] = atoi(argv[1]);
    vestigia_secret((void *)key, 16);"""


@pytest.mark.parametrize(
    ("use", "doubts"),
    [
        ("sink = key[15]", []),
        (DETOUR + "key[0] = key[14] = 1; sink = key[15]", []),
        (DETOUR + "key[15] = 1; sink = key[0]", []),
        ("fetch(copy[0])", ["unread-mark"]),
        ("key[15] = 1; sink = key[15]", ["unread-mark"]),
        (DETOUR + "key[15] = 1; sink = load(key + 15)", ["unread-mark"]),
        ("vestigia_public((void *)key, 16); sink = key[0]", ["unread-mark"]),
        ("getentropy((void *)key, 16); sink = key[0]", ["unread-mark"]),
        ('read(open("/dev/zero", 0), (void *)key, 16); sink = key[0]', ["unread-mark"]),
        ("sink = key[0]; vestigia_secret((void *)copy, 16)", ["unread-mark"]),
        ("sink = key[0]; vestigia_secret((void *)key + 4, 8)", []),
        ("sink = key[0]; vestigia_public((void *)key, 16); vestigia_secret((void *)key, 16)", ["unread-mark"]),
        ("sink = key[0]; key[5] ^= 1; vestigia_secret((void *)key, 16)", ["unread-mark"]),
    ],
)
def test_each_mark_must_be_read_while_it_is_secret(audit, build, use, doubts):
    harness = build(FETCH + "AUDITED int load(volatile uint8_t *p) { return *p; }\n" + main(KEY + use))
    report = audit("check", "--only", "differential", "--seeds", 2, "--mutate", "--", harness, 5)
    assert (report["found"], report["doubts"]) == ([], doubts)
    assert all("marked at harness.c:" in reason["message"] for reason in report["reasons"])


@pytest.mark.parametrize("cc", [COMPILERS["x86_64"], COMPILERS["arm"]])
def test_separate_recordings_notice_an_unread_mark(audit, build, record, cc):
    harness = build(main(KEY + DETOUR + "sink = *argv[2] == 'k' ? key[3] : 0"), cc=cc)
    for choice, doubts in (("k", []), ("-", ["unread-mark"])):
        assert audit("diff", record(harness, 1, choice), record(harness, 2, choice))["doubts"] == doubts


def test_a_mark_is_judged_for_each_caller_unless_its_own_function_wipes_it(compare, build):
    source = """AUDITED void hide(volatile uint32_t *p) { vestigia_secret((void *)p, 4); sink = 0; }
        AUDITED void encapsulate(uint32_t seed, int is_valid) {
          volatile uint32_t coins = seed; vestigia_secret((void *)&coins, 4);
          if (is_valid) sink = coins; coins = 0; }"""
    body = """volatile uint32_t a = atoi(argv[1]), b = a; encapsulate(a, argc != 4); encapsulate(a + 1, 0);
        hide(&a); hide(&b); sink = a; if (argc == 3) b = 0; else sink = b"""
    harness = build(source + main(body))
    assert compare(harness, "--seeds", 2)["verdict"] == "pass"
    assert compare(harness, "--seeds", 2, more=["skip"])["doubts"] == ["unread-mark"]
    assert compare(harness, "--seeds", 2, more=["never", "valid"])["doubts"] == ["unread-mark"]


def test_a_mark_from_outside_on_the_wrong_argument_is_named(audit, build):
    source = FETCH + "AUDITED void sign(uint8_t *unused, uint8_t *key) { fetch(*key); }\n"
    harness = build(source + main("static uint8_t a[8], b[8]; sign(a, b)"))
    report = audit("check", "--only", "differential", "--seeds", 2, "--secret", "sign:arg1[8]", "--", harness)
    assert report["doubts"] == ["unread-mark"]
    assert "--secret sign:arg1[8]" in report["reasons"][0]["message"]


@pytest.mark.parametrize("target", ["x86_64", "i686"], ids=["in registers", "on the stack"])
def test_a_marked_value_must_have_an_effect(audit, build, target):
    source = "AUDITED int mix(int stored, int unused) { return stored & 0xf0; }\n"
    harness = build(source + main("sink = mix(argc + 99, argc + 99)"), cc=COMPILERS[target])
    options = "check", "--only", "differential", "--seeds", 2, "--secret", "mix:arg1"
    assert audit(*options, "--", harness)["verdict"] == "pass"
    (reason,) = audit(*options, "--secret", "mix:arg2", "--", harness)["reasons"]
    assert reason["message"].startswith("nothing read the secret of --secret mix:arg2;")


def test_a_secret_file_must_arrive_by_a_way_that_is_marked(audit, build, tmp_path):
    body = """int file = open("key", 0), ends[2]; char first, *page; read(file, &first, 1); sink = first; pipe(ends);
        switch (*argv[1]) {
          case 'f': sendfile(ends[1], file, NULL, 8); break;
          case 's': splice(file, NULL, ends[1], NULL, 8, 0); break;
          case 'c': copy_file_range(file, NULL, creat("copy", 0600), NULL, 8, 0); break;
          case 'n': mprotect(mmap(0, 4096, PROT_NONE, MAP_PRIVATE, file, 0), 4096, PROT_READ); break;
          case 'g': mremap(mmap(0, 4096, PROT_READ, MAP_PRIVATE, file, 0), 4096, 8192, MREMAP_MAYMOVE); break;
          case 'p': page = mmap(0, 1, PROT_READ, MAP_PRIVATE, file, 0); fetch(page[99]);
        }"""
    headers = "#include <fcntl.h>\n#include <sys/mman.h>\n#include <sys/sendfile.h>\n"
    harness = build(headers + FETCH + main(body), "-D_GNU_SOURCE")
    (tmp_path / "key").write_bytes(bytes(8192))
    options = "check", "--only", "differential", "--seeds", 2, "--secret-file", "key", "--", harness
    outcomes = {way: audit(*options, way, cwd=tmp_path) for way in "-fscngp"}
    assert {way for way, report in outcomes.items() if report["doubts"] == ["unused-mark"]} == set("fscng")
    assert (outcomes["-"]["verdict"], outcomes["p"]["found"]) == ("pass", [("address", "fetch")])


def test_one_mark_that_never_varies_needs_mutation_or_taint(audit, compare, build):
    body = """SECRET(k); sink = k;
        uint32_t nonce = 7; vestigia_secret(&nonce, 4); fetch(argc > 2 ? nonce : 0); sink = nonce"""
    harness = build(FETCH + main(body))
    report = compare(harness, "--seeds", 2, more=["leak"])
    assert (report["found"], report["doubts"]) == ([], ["same-secret"])
    assert len(report["reasons"]) == 1
    assert compare(harness, "--seeds", 2, "--mutate", more=["leak"])["found"] == [("address", "fetch")]
    assert audit("check", "--seeds", 2, "--", harness, "{seed}")["verdict"] == "pass"


def test_a_key_that_is_declassified_between_the_rounds_of_a_loop_varies_only_in_the_first(compare, build):
    body = """uint32_t key[4] = {atoi(argv[1])};
        for (volatile int round = 0; round < 2; round++) {
          vestigia_secret(key, 16); fetch(*key * round); if (argc > 2) vestigia_public(key, 16); }"""
    harness = build(FETCH + main(body))
    assert compare(harness, "--seeds", 2)["found"] == [("address", "fetch")]
    assert compare(harness, "--seeds", 2, more=["declassify"])["doubts"] == ["same-secret"]
    assert compare(harness, "--seeds", 2, "--mutate", more=["declassify"])["found"] == [("address", "fetch")]


def test_only_the_bits_that_are_marked_are_mutated(compare, build):
    body = """SECRET(k); sink = k; volatile uint32_t word = 5; uint32_t bits = 0xfffffff0;
        if (VALGRIND_SET_VBITS(&word, &bits, 4) != 1) return 1;
        fetch(word & (argc > 2 ? 255 : 15))"""
    harness = build("#include <valgrind/memcheck.h>\n" + FETCH + main(body))
    assert compare(harness, "--mutate")["verdict"] == "pass"
    assert compare(harness, "--mutate", more=["leak"])["found"] == [("address", "fetch")]


@pytest.mark.parametrize(
    ("target", "instruction", "register"),
    [
        ("x86_64", "rdrand %0", "uint64_t"),
        ("x86_64", "rdseed %0", "uint16_t"),
        ("aarch64", "mrs %0, s3_3_c2_c4_0", "uint64_t"),
    ],
)
def test_the_cpus_randomness_is_secret_after_the_mark(compare, build, target, instruction, register):
    source = (
        f'AUDITED int draw(void) {{ {register} r; __asm__ volatile("{instruction}" : "=r"(r) :: "cc"); return r; }}'
    )
    body = "sink = table[draw() & 255]; SECRET(k); sink = k; fetch(draw())"
    harness = build(FETCH + source + main(body), cc=COMPILERS[target])
    report = compare(harness, "--seeds", 2)
    assert (report["found"], report["doubts"]) == ([("address", "fetch")], [])
    assert report["coverage"]["public_randomness"]
    assert compare(harness, "--seeds", 2, "--randomness", "public")["verdict"] == "pass"


def test_randomness_varies_with_a_key_that_is_not_in_the_arguments(audit, build, record):
    body = (
        'uint32_t k = atoi(getenv("KEY")), nonce; vestigia_secret(&k, 4); sink = k; getentropy(&nonce, 4); fetch(nonce)'
    )
    harness = build(FETCH + main(body))
    dumps = [record(harness, name=key, env=os.environ | {"KEY": key}) for key in "12"]
    assert audit("diff", *dumps)["found"] == [("address", "fetch")]
