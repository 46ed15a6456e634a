"""A difference between runs is a finding only if the marked bytes cause it."""

import subprocess

import pytest
from constant_time.sources import COMPILERS, main

from vestigia_nix.constant_time.differential.dump import Dump, Excuse

FETCH = "AUDITED void fetch(uint32_t i) { sink = table[i & 255]; }\n"
SCRATCH = "AUDITED void scratch(void) { volatile char *p = malloc(64); *p = 1; free((void *)p); }\n"
# As parsing a key does, this leaves the heap, and the key's place in it, different for each seed.
PARSED = main("""uint32_t seed = atoi(argv[1]); void *volatile parsed = malloc(200 + (seed & 0xf0));
    uint32_t *k = malloc(4); *k = seed; vestigia_secret(k, 4); scratch(); sink = *k;
    if (argc > 2) fetch(*k)""")


def test_a_heap_that_differs_before_the_mark_is_no_finding_and_hides_none(compare, build):
    harness = build(FETCH + SCRATCH + PARSED)
    report = compare(harness, "--seeds", 2)
    assert report["verdict"] == "pass"
    assert "scratch" in [each["function"] for each in report["not_from_secret"]]
    report = compare(harness, "--seeds", 2, more=["leak"])
    assert (report["found"], report["doubts"]) == ([("address", "fetch")], [])


def test_runs_that_needed_no_replay_keep_their_group(compare, build):
    body = "uint32_t seed = atoi(argv[1]); SECRET(k); if (k & 1) sink = 1; fetch(%s)"
    for index in ("0", "seed & 1"):
        (finding,) = compare(build(FETCH + main(body % index)))["findings"]
        assert list(map(len, finding["groups"])) == [2, 2]


def test_a_heap_that_the_secret_moves_is_a_finding(compare, build):
    harness = build(SCRATCH + main("SECRET(k); void *volatile p = malloc(200 + (k & 0xf0)); scratch()"))
    assert ("address", "scratch") in compare(harness, "--seeds", 2)["found"]


def test_a_replay_is_stored_with_its_dump_and_without_one_the_heap_is_a_doubt(audit, build, record, tmp_path):
    harness, publics = build(FETCH + SCRATCH + PARSED), tmp_path / "publics"
    first = record(harness, 16, options=("--save-publics", publics))
    assert audit("diff", first, record(harness, 99, options=("--publics", publics)))["verdict"] == "pass"
    report = audit("diff", first, record(harness, 99))
    assert (report["found"], report["doubts"]) == ([], ["other-input"])


def test_a_replay_leaves_no_secret_in_any_file(build, record, tmp_path):
    body = "char key[16]; memset(key, *argv[1] ^ 32, 16); vestigia_secret(key, 16); fetch(key[0])"
    harness, publics = build(FETCH + main(body)), tmp_path / "publics"
    dumps = (
        record(harness, "a", options=("--save-publics", publics)),
        record(harness, "b", options=("--publics", publics)),
    )
    assert not any(secret in path.read_bytes() for path in (publics, *dumps) for secret in (b"A" * 8, b"B" * 8))


def test_another_input_that_varies_is_a_doubt_until_it_is_accepted(compare, build, tmp_path):
    source = FETCH + main("uint32_t copy = atoi(argv[1]); SECRET(k); sink = k; fetch((argc > 2 ? k : copy) & 0xf0)")
    harness, path = build(source), tmp_path / "accept.toml"
    report = compare(harness, "--seeds", 2, "--write-accept", path)
    assert (report["found"], report["doubts"]) == ([], ["other-input"])
    assert [each["function"] for each in report["not_from_secret"]] == ["fetch"]
    path.write_text(path.read_text().replace('reason = ""', 'reason = "the message is public"'))
    assert compare(harness, "--seeds", 2, "--accept", path)["verdict"] == "pass"
    assert compare(harness, "--seeds", 2, "--accept", path, more=["the secret"])["verdict"] == "fail"


@pytest.mark.parametrize(
    ("rest", "function"),
    [
        ("fetch(seed)", "fetch"),
        # Both ways lead to a multiple of 16, as a block of the heap would.
        ('__asm__ volatile("test $1, %0; .p2align 4; .nops 14; jz 1f; .nops 16; 1:" : : "r"(seed))', "main"),
        ("if (k == seed) fetch(k & 0xf0)", "fetch"),
        ("if (k == seed) sink = strlen((char *)table + (k & 0xf0))", "__strlen"),
        ("fetch(seed & 0xf0)", "fetch"),
        ("volatile char *rows = malloc(4096); sink = rows[seed & 0xf00]", "main"),
        ("char *p = malloc(16); sink = (long)memcpy(p, (char *)table + (seed & 0xf00), 14 + argc); puts(p)", "__mem"),
        ("char *p = malloc(4096); memcpy(p, p + (seed & 0xf00) + 16, 14 + argc); puts(p)", "__mem"),
        ("void *(*volatile set)() = memset; set(table, 0, 8L + (seed & 1) * 99)", "__memset"),
        ("*(volatile char *)parsed = 0; if (seed & 1) getuid()", "main"),
        ("char *t = malloc(128); fill(t, seed); sink = memcmp(t, t + 64, 62 + argc)", "__memcmp"),
        ("volatile char *a = malloc(8); volatile char *b = malloc(8); sink = *(a + (b - a) * (seed & 1))", "main"),
    ],
    ids=[
        "a look-up by a copy",
        "a branch on a copy",
        "what the replay skips",
        "likewise in the runtime",
        "rows as far apart as blocks",
        "rows in the heap",
        "rows that the runtime copies",
        "likewise from the heap",
        "a length for the runtime",
        "a branch beside the heap",
        "a comparison in the runtime",
        "a choice of block",
    ],
)
def test_another_heap_excuses_only_what_it_can_explain(compare, build, rest, function):
    start = """uint32_t seed = atoi(argv[1]); void *volatile parsed = malloc(200 + (seed & 0xf0));
        SECRET(k); scratch(); sink = k;"""
    fill = "AUDITED void fill(volatile char *t, int bit) { for (int i = 0; i < 128; i++) t[i] = bit & (i == 0); }\n"
    report = compare(build(FETCH + SCRATCH + fill + main(start + rest)), "--seeds", 2)
    assert "other-input" in report["doubts"]
    assert report["not_from_secret"][0]["function"].startswith(function)


@pytest.mark.parametrize("cc", [COMPILERS["x86_64"], COMPILERS["arm"]])
def test_blocks_of_every_allocator_may_move(compare, build, cc):
    body = """void *volatile parsed = malloc(200 + (atoi(argv[1]) & 0x30)); char *early = calloc(9, 100);
        char *word = strdup("a"); void *volatile next = malloc(1 + (atoi(argv[1]) & 1) * 99);
        SECRET(k); sink = k; void *aligned; posix_memalign(&aligned, 16, 900);
        char *blocks[] = {early, aligned, realloc(malloc(1), 900), aligned_alloc(16, 912)};
        for (int i = 0; i < 4; i++) { memset(blocks[i], 1, 898 + argc); ((volatile char *)blocks[i])[899] = 0; }
        memcpy(blocks[0], blocks[1], 898 + argc); sink = strlen(blocks[0]);
        sink = strcmp(word, strdup(argv[0])) + strlen(word)"""
    report = compare(build(main(body), cc=cc), "--seeds", 2)
    assert report["verdict"] == "pass"
    assert "main" in [each["function"] for each in report["not_from_secret"]]


@pytest.mark.parametrize("ending", ["abort()", "return 1"])
def test_a_leak_stands_if_the_replay_does_not_reach_it(compare, build, ending):
    harness = build(FETCH + main(f"uint32_t copy = atoi(argv[1]); SECRET(k); if (k != copy) {ending}; fetch(k)"))
    assert compare(harness, "--seeds", 2)["found"] == [("address", "fetch")]


def test_code_that_a_branch_outside_the_audit_runs_more_often_is_no_pass(compare, build):
    library = build("void step(void) { sink = 1; }", "-shared", name="libstep.so")
    harness = build(main("SECRET(k); for (uint32_t i = 0; i <= (k & 7); i++) step()"), library)
    report = compare(harness, "--seeds", 2, "--object", "libstep")
    assert (report["found"], report["doubts"]) == ([], ["uncompared"])


def test_a_secret_bound_is_found_where_no_sampled_iteration_shows_it(audit, build, record):
    """The loop parts after its 16th iteration, and another branch could explain its count, so only proportions tell."""
    source = "AUDITED void count(uint32_t n) { for (uint32_t i = 0; i < n; i++) sink = i; }\n"
    harness = build(source + main("SECRET(k); count(k); if (k & 4) sink = 1"))
    report = audit("diff", record(harness, 200), record(harness, 300))
    assert report["found"] == [("control", "count"), ("control", "main")]


@pytest.mark.parametrize("flags", [[], ["-fno-plt"]], ids=["through a stub", "directly"])
def test_a_library_answers_for_what_it_tail_calls(audit, build, flags):
    inner = build(FETCH, "-shared", name="libinner.so")
    outer = build("void verify(uint32_t k) { fetch(k); }", "-shared", "-O2", *flags, inner, name="libouter.so")
    harness = build(main("SECRET(k); verify(argc > 2 ? k : 0); fetch(k)"), outer, inner)
    for instrument in ("taint", "differential"):
        options = "--seeds", 2, "--only", instrument, "--object", "libouter", "--", harness, "{seed}"
        assert audit("check", *options)["verdict"] == "pass"
        (finding,) = audit("check", *options, "leak")["findings"]
        assert [caller["object"] for caller in finding["callers"]] == ["libouter.so", "harness"]


UNTYPED = r"""__asm__(".text; .globl untyped; untyped: mov $2, %ecx; again: movzbl %dil, %eax; movb (%rsi,%rax), %al;"
  "dec %ecx; jnz again; ret; .globl after; after: ret");
"""


def test_assembly_without_a_type_or_a_size_has_its_name(audit, build):
    harness = build(UNTYPED + main("SECRET(k); untyped(k, table)"))
    report = audit("check", "--seeds", 2, "--must-reach", "untyped", "--must-reach", "after", "--", harness, "{seed}")
    assert report["found"] == [("address", "untyped")]
    assert {reason["message"].split()[0] for reason in report["reasons"]} == {"after"}


def test_runs_are_combined_by_the_programs_content(vestigia, build, record, tmp_path):
    source, library = main("SECRET(k); keep(k)"), "void keep(uint32_t k) { sink = k + %d; }"
    harness = build(source, build(library % 1, "-shared", name="libkeep.so"))
    assert vestigia("run", "--dir", tmp_path / "kept", "--", harness, 1).status == 0

    def combined(program):
        dumps = [word for key in (1, 2) for word in ("--dump", record(program, key))]
        return vestigia("combine", "--kept", tmp_path / "kept", *dumps)

    subprocess.run(["cp", harness, tmp_path / "copy"], check=True)
    assert combined(tmp_path / "copy").status == 0
    build(library % 2, "-shared", name="libkeep.so")
    assert "different builds of libkeep.so" in combined(harness).err
    outcome = combined(build(source, "-O2", tmp_path / "libkeep.so"))
    assert (outcome.status, "different programs" in outcome.err) == (2, True)


def test_an_instrument_that_refuses_the_runs_discards_no_finding(vestigia, audit, build):
    moved = "if (atoi(argv[1]) & 1) for (int i = 0; i < 99; i++) sink = (uintptr_t)malloc(1 << 18)"
    body = f'{moved}; dlopen("libm.so.6", RTLD_NOW); SECRET(k); fetch(argc > 2 ? k : 0); sink = k'
    command = "check", "--seeds", 2, "--", build("#include <dlfcn.h>\n" + FETCH + main(body)), "{seed}"
    report = audit(*command, "leak")
    assert (report["found"], report["doubts"]) == ([("address", "fetch")], ["not-compared"])
    assert vestigia(*command).status == 2


def test_an_accepted_branch_does_not_excuse_an_arm_that_one_run_took(audit, build, record, tmp_path):
    harness = build(FETCH + main("SECRET(k); if (k > 4) fetch(k & 6)"))
    accept, dumps = tmp_path / "accept.toml", {secret: record(harness, secret) for secret in (1, 5, 6, 7)}
    assert audit("diff", "--write-accept", accept, dumps[1], dumps[5])["doubts"] == []
    accept.write_text(accept.read_text().replace('reason = ""', 'reason = "its size is public"'))
    (reason,) = audit("diff", "--accept", accept, dumps[1], dumps[5])["reasons"]
    assert "only one run reached code in fetch" in reason["message"]
    assert audit("diff", "--accept", accept, dumps[1], dumps[6], dumps[7])["verdict"] == "pass"
    assert audit("diff", "--accept", accept, dumps[1], dumps[5], dumps[6])["found"] == [("address", "fetch")]


@pytest.mark.parametrize(
    ("rest", "function"),
    [
        ("if (k == copy) sink = strlen((char *)table + (k & 0xf0))", "__strlen"),
        ("if (k != copy) vestigia_secret(&argc, 1); vestigia_secret(&copy, 4); fetch(copy)", "fetch"),
    ],
    ids=["it does not make the call", "it makes other marks"],
)
def test_a_replay_that_goes_another_way_clears_nothing(compare, build, rest, function):
    harness = build(FETCH + main(f"uint32_t copy = atoi(argv[1]); SECRET(k); {rest}"))
    assert compare(harness, "--seeds", 2)["findings"][0]["function"].startswith(function)


@pytest.fixture
def with_noise(build, record, tmp_path):
    """Dumps of a harness whose heap varies: the first run's, two with replays, and one without."""

    def run(rest, *libraries):
        start = """uint32_t seed = atoi(argv[1]); void *volatile parsed = malloc(200 + (seed & 0xf0));
            SECRET(k); scratch(); sink = k;"""
        harness, publics = build(FETCH + SCRATCH + main(start + rest), *libraries), tmp_path / "publics"
        first = record(harness, 16, options=("--save-publics", publics))
        return first, *(record(harness, seed, options=("--publics", publics)) for seed in (48, 80)), record(harness, 17)

    return run


def test_other_runs_replays_do_not_clear_a_run_that_has_none(audit, build, with_noise):
    library = build("void step(void) { sink = 1; }", "-shared", name="libstep.so")
    first, replayed, _, bare = with_noise("fetch(k & 1); for (int i = 0; i <= (k & 1); i++) step()", library)
    assert audit("diff", first, replayed)["verdict"] == "pass"
    assert ("address", "fetch") in audit("diff", first, replayed, bare)["found"]
    assert audit("diff", "--object", "libstep", first, replayed, bare)["doubts"] == ["uncompared"]


def test_the_heap_excuses_only_what_it_explains_in_every_run(audit, with_noise):
    first, second, third, _ = with_noise(
        "char *p = malloc(16); memcpy(p, (char *)table + seed * 16, 14 + argc); puts(p)"
    )
    dump = Dump.load(third)
    dump.header.residues = [each._replace(excuse=Excuse.ALIGNMENT) for each in dump.header.residues]
    dump.save(excused := third.with_name("excused"))
    assert audit("diff", first, excused)["verdict"] == "pass"
    assert audit("diff", first, second, excused)["doubts"] == ["other-input"]
    dump.header.residues = None
    dump.save(unknown := third.with_name("unknown"))
    assert audit("diff", first, unknown)["doubts"] == ["other-input"]


def test_the_heap_excuses_nothing_if_the_runs_that_would_show_it_crash(audit, build, record, tmp_path):
    """The harness counts its executions. The third is the replay, and those with relative addresses follow."""
    body = """int file = open("count", O_CREAT | O_WRONLY | O_APPEND, 0600); write(file, "x", 1);
        if (lseek(file, 0, SEEK_END) > 3) abort();
        uint32_t seed = atoi(argv[1]); SECRET(k); fetch(k & sink); fetch(seed & 0xf0)"""
    harness, publics = build("#include <fcntl.h>\n" + FETCH + main(body)), tmp_path / "publics"
    first = record(harness, 16, options=("--save-publics", publics), cwd=tmp_path)
    second = record(harness, 48, options=("--publics", publics), cwd=tmp_path)
    assert (tmp_path / "count").read_text() == "xxxxx"
    assert audit("diff", first, second)["doubts"] == ["other-input"]
