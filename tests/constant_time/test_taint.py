import subprocess

import pytest
from constant_time.sources import main

LOOKUP = "AUDITED void fetch(uint32_t i) { sink = table[i & 255]; }\n"


def test_an_index_read_from_a_high_byte_is_found(audit, build):
    body = 'SECRET(k); uint32_t i; __asm__("movzbl %%ah, %0" : "=c"(i) : "a"(k)); fetch(i)'
    assert audit("run", "--", build(LOOKUP + main(body)), 5)["found"] == [("address", "fetch")]


def test_uninitialised_memory_is_public_and_hides_no_secret_that_is_mixed_with_it(audit, build):
    body = "SECRET(k); volatile uint32_t *v = malloc(4); sink = k; fetch(argc > 2 ? *v ^ k : *v)"
    harness = build(LOOKUP + main(body))
    assert audit("run", "--", harness, 5)["verdict"] == "pass"
    assert audit("run", "--", harness, 5, "leak")["found"] == [("address", "fetch")]


def test_what_is_loaded_through_a_secret_address_is_secret(audit, build):
    source = "AUDITED void decide(uint8_t v) { if (v == 77) sink = 1; }\n" + main("SECRET(k); decide(table[k & 255])")
    assert audit("run", "--", build(source), 5)["found"] == [("address", "main"), ("control", "decide")]


def test_a_load_whose_result_is_unused_still_leaks(audit, build):
    body = 'SECRET(k); __asm__ volatile("movzbl (%0), %%ecx; xor %%ecx, %%ecx" : : "r"(table + (k & 255)) : "rcx")'
    assert audit("run", "--", build(main(body)), 5)["found"] == [("address", "main")]


def test_a_secret_branch_followed_by_a_public_one_is_found(audit, build):
    source = """AUDITED void both(int secret, int public) {
        __asm__ volatile("test %0, %0; jz 1f; test %1, %1; jz 1f; nop; 1:" : : "r"(secret), "r"(public)); }"""
    assert audit("run", "--", build(source + main("SECRET(k); both(k, 0)")), 5)["found"] == [("control", "both")]


@pytest.mark.parametrize(("dividend", "divisor", "leaks"), [("k", "7", True), ("7", "k", True), ("7", "3", False)])
@pytest.mark.parametrize("division", ["divq %1", "mov %1, %%r9; div %%r9", "mov %1, %%ecx; idiv %%ecx"])
def test_a_division_leaks_through_either_operand_even_after_public_ones(
    audit, build, division, dividend, divisor, leaks
):
    source = """AUDITED uint64_t divide(uint64_t a, volatile uint64_t b) {
        __asm__("xor %%edx, %%edx; @; mov $1, %%eax" : "+a"(a) : "m"(b) : "rdx", "rcx", "r9"); return a; }"""
    source = source.replace("@", division)
    body = f"SECRET(k); for (int i = 1; i < 300; i++) sink = divide(i, i); sink = divide({dividend}, {divisor})"
    assert audit("run", "--", build(source + main(body)), 5)["found"] == [("operand", "divide")] * leaks


def test_a_jump_to_a_secret_target_is_control(audit, build):
    source = "void landing(void) {}\n" + main("SECRET(k); void (*to)(void) = landing + (k >> 31); to()")
    assert audit("run", "--", build(source), 5)["found"] == [("control", "main")]


def test_plain_clang_debug_information_works_in_a_program_and_its_library(audit, build, tmp_path):
    build(LOOKUP, "-shared", name="libfetch.so", cc="clang")
    source = "void fetch(uint32_t);\n" + main("SECRET(k); fetch(k)")
    harness = build(source, f"-L{tmp_path}", "-lfetch", "-Wl,-rpath,$ORIGIN", cc="clang")
    (finding,) = audit("run", "--", harness, 5)["findings"]
    assert (finding["object"], finding["file"], finding["callers"][0]["file"]) == (
        "libfetch.so",
        "libfetch.so.c",
        "harness.c",
    )


def test_a_leak_on_a_second_thread_is_found(audit, build):
    source = """#include <pthread.h>
        void *work(void *k) { fetch(*(volatile uint32_t *)k & MASK); return NULL; }"""
    source = LOOKUP + source + main("SECRET(k); pthread_t t; pthread_create(&t, NULL, work, &k); pthread_join(t, NULL)")
    for mask, found in ((255, [("address", "fetch")]), (0, [])):
        report = audit("check", "--seeds", 2, "--", build(source, f"-DMASK={mask}"), "{seed}")
        assert (report["found"], report["doubts"]) == (found, [])
        assert all(each["instruments"] == ["taint", "differential"] for each in report["findings"])


def test_a_fork_is_never_a_pass(audit, build):
    source = "#include <sys/wait.h>\n" + LOOKUP + main("SECRET(k); if (fork()) wait(NULL); else fetch(k & MASK)")
    assert audit("check", "--seeds", 2, "--", build(source, "-DMASK=0"), "{seed}")["doubts"] == ["forked"]
    assert audit("run", "--", build(source, "-DMASK=9"), 5)["found"] == [("address", "fetch")]


def test_a_valgrindrc_cannot_switch_the_checks_off(audit, build, monkeypatch):
    monkeypatch.setenv("VALGRIND_OPTS", "--undef-value-errors=no")
    assert audit("run", "--", build(LOOKUP + main("SECRET(k); fetch(k)")), 5)["verdict"] == "fail"


def test_kept_runs_are_reproducible_and_outlive_their_harness(audit, build, tmp_path):
    harness = build(LOOKUP + main("SECRET(k); fetch(k)"))
    direct = [audit("run", "--dir", tmp_path / name, "--", harness, 5) for name in "ab"]
    assert (tmp_path / "a/run.jsonl").read_bytes() == (tmp_path / "b/run.jsonl").read_bytes()
    assert audit("read", tmp_path / "a", tmp_path / "b")["findings"] == direct[0]["findings"]
    harness.unlink()
    assert audit("read", tmp_path / "a")["found"] == [("address", "fetch")]


def test_xml_from_elsewhere_shows_leaks_but_never_passes(vestigia, audit, build, tmp_path):
    harness = build(LOOKUP + main("SECRET(k); fetch(argc > 2 ? *(volatile int *)malloc(4) : k)"))
    xml = tmp_path / "memcheck.xml"
    memcheck = ["valgrind", "--xml=yes", "--track-origins=yes", f"--xml-file={xml}", harness, "5"]
    subprocess.run([*memcheck, "\x01"], check=True)
    report = audit("read", xml)
    assert (report["doubts"], len(report["unrelated"]), report["found"]) == (["bare-xml"], 1, [])

    subprocess.run(memcheck, check=True)
    whole = xml.read_bytes()
    as_in_3_26 = whole.replace(b"<errorcounts>", b"<leak_summary><still_reachable></leak_summary><errorcounts>")
    xml.write_bytes(b"\xef\xbb\xbf\r\n" + as_in_3_26.replace(b"\n", b"\r\n"))
    assert audit("read", xml)["found"] == [("address", "fetch")]
    for cut in (0, 100, len(whole) - 30):
        xml.write_bytes(whole[:cut])
        outcome = vestigia("read", xml)
        assert outcome.status == 2
        assert "truncated" in outcome.err


@pytest.mark.parametrize(
    ("ending", "found", "doubts"),
    [
        ("fetch(((k & 15) + sink) >> 20)", [], []),  # The quick rules take every carry for secret.
        ("fetch(k)", [("address", "fetch")], []),
        ("vestigia_secret(&argc, 4)", [], ["unread-mark"]),
        ("vestigia_secret(&argc, 4); sink = argc", [], []),
    ],
)
def test_a_long_run_has_the_verdict_of_a_short_one(audit, build, ending, found, doubts):
    body = f"SECRET(k); table[0] = k; for (int i = 0; i < 3000000; i++) sink = 1; {ending}"
    report = audit("run", "--", build(LOOKUP + main(body)), 5)
    assert (report["found"], report["doubts"]) == (found, doubts)


CHAINS = """typedef unsigned __int128 wide;
#define CHAIN(op, set) ({ uint64_t x = a, y = c, z = 0; \\
  __asm__("test %2, %2; " op " %3, %0; " op " %4, %1; " op " %2, %2" \\
          : "+&r"(x), "+&r"(y), "+&r"(z) : "r"(b), "r"(d)); \\
  (x ^ (uint64_t)(set)) | (y ^ (uint64_t)((set) >> 64)) | (z & 1) << 1; })
AUDITED uint64_t errors(uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  wide left = (wide)c << 64 | a, right = (wide)d << 64 | b, sum = left + right;
  uint64_t carry = (sum < left) << 1, borrow = (left < right) << 1;
  return (CHAIN("adc", sum) ^ carry) | (CHAIN("adcx", sum) ^ carry) | (CHAIN("adox", sum) ^ carry) |
         (CHAIN("sbb", left - right) ^ borrow);
}"""


def test_a_long_run_computes_its_carries_right(audit, build):
    body = """SECRET(k); sink = k; for (int i = 0; i < 3000000; i++) sink = 1;
        static volatile uint64_t edges[] = {0, 1, -1, -2};
        for (int i = 0; i < 256; i++)
          if (errors(edges[i & 3], edges[i >> 2 & 3], edges[i >> 4 & 3], edges[i >> 6])) return 1"""
    assert audit("run", "--", build(CHAINS + main(body)), 5)["verdict"] == "pass"


def test_a_chain_that_many_findings_share_is_stored_once(vestigia, audit, build, tmp_path):
    lookups = "".join(f"sink = table[k + {n} & 255];" for n in range(50))
    layers = "".join(f"AUDITED void f{n + 1}(uint32_t k) {{ f{n}(k);\n f{n}(k); }}\n" for n in range(5))
    harness = build(f"AUDITED void f0(uint32_t k) {{ {lookups} }}\n{layers}" + main("SECRET(k); f5(k)"))
    report = audit("run", "--dir", tmp_path / "kept", "--out", tmp_path / "report.json", "--", harness, 5)
    assert ([len(each["chains"]) for each in report["findings"]], len(report["calls"])) == ([32] * 50, 63)
    assert (tmp_path / "kept/run.jsonl").stat().st_size < 50 * 32 * 50
    assert audit("read", tmp_path / "kept")["calls"] == report["calls"]
    for form, text, count in (("text", "called from f1", 6), ("html", "and 11 more", 1), ("sarif", '"f3"', 100)):
        assert vestigia("report", "--format", form, tmp_path / "report.json").out.count(text) >= count


def test_a_later_run_that_fails_is_a_doubt(audit, build, tmp_path):
    harness = build(main("SECRET(k); sink = k; return argc > 2"))
    audit("run", "--dir", tmp_path / "good", "--", harness, 5)
    audit("run", "--dir", tmp_path / "bad", "--", harness, 5, "fail")
    assert audit("read", tmp_path / "good", tmp_path / "bad")["doubts"] == ["harness-failed"]
