import subprocess

import pytest
from constant_time.sources import main

from vestigia_nix.constant_time.harness import seed_value
from vestigia_nix.files import INCLUDE_DIR

FETCH = "AUDITED uint8_t fetch(uint32_t i) { return table[i & 255]; }\n"


@pytest.fixture
def check(audit):
    return lambda harness, *options, more=(): audit("check", "--seeds", 2, *options, "--", harness, "{seed}", *more)


def test_seeds_have_one_width_and_differ_in_their_low_bits():
    seeds = [seed_value(number) for number in range(1, 257)]
    assert {len(str(seed)) for seed in seeds} == {9}
    assert all(len({seed % count for seed in seeds[:count]}) == count for count in (2, 4, 16, 256))


def test_what_is_marked_public_may_steer_execution(check, build):
    body = """SECRET(k); uint32_t candidate = k; int rejected;
        do { candidate = candidate * 0x9e3779b1 + 1; rejected = candidate >> 30;
             vestigia_public(&rejected, 4); } while (rejected);
        uint32_t shown = k * 77; vestigia_public(&shown, 4); printf("%u\\n", shown); fetch(shown);
        if (argc > 2) fetch(candidate)"""
    harness = build(FETCH + main(body))
    assert check(harness)["verdict"] == "pass"
    assert check(harness, more=["leak"])["found"] == [("address", "fetch")]


def test_what_taint_loses_is_found_and_grouped_under_its_cause(check, build):
    source = FETCH + "AUDITED void choose(uint32_t k) { if (k & 1) sink = 64; }\n"
    cause, consequence = check(build(source + main("SECRET(k); choose(k); fetch(sink)")))["findings"]
    assert (cause["function"], cause["cause"]) == ("choose", None)
    assert (consequence["function"], consequence["instruments"]) == ("fetch", ["differential"])
    assert consequence["cause"] == cause["fingerprint"]


@pytest.mark.parametrize(("leak", "runs"), [("sink = table[k & 255]", 1), ("if (k & 1) sink = 1", 2)])
def test_seeds_that_leak_along_one_path_share_a_taint_run(audit, build, leak, runs):
    report = audit("check", "--seeds", 4, "--", build(main(f"SECRET(k); {leak}")), "{seed}")
    assert (report["verdict"], len(report["coverage"]["taint"]["runs"])) == ("fail", runs)


def test_mutated_runs_say_nothing_of_the_path_that_a_seeds_own_secret_takes(check, build):
    report = check(build(main("SECRET(k); sink = table[k & 255]")), "--mutate")
    assert len(report["coverage"]["taint"]["runs"]) == 2


@pytest.mark.parametrize(
    ("body", "runs", "found"),
    [
        ("uint32_t out = k * 3; vestigia_public(&out, 4)", 1, []),
        ("if (!(atoi(argv[1]) & 1) == FIRST_IS_ODD) rare(k); sink = k", 2, [("control", "rare")]),
        ("int odd = k & 1; vestigia_public(&odd, 4); if (odd != FIRST_IS_ODD) rare(k)", 2, [("control", "rare")]),
    ],
    ids=["one path", "steered by the seed", "steered by a declassified value"],
)
def test_taint_runs_again_only_where_another_seed_may_take_another_path(check, build, body, runs, found):
    source = "AUDITED void rare(uint32_t k) { if (k == 12345) sink = 1; }\n" + main(f"SECRET(k); {body}")
    report = check(build(source, f"-DFIRST_IS_ODD={seed_value(1) & 1}"))
    seen = [(each["kind"], each["function"]) for each in report["findings"] if "taint" in each["instruments"]]
    assert (len(report["coverage"]["taint"]["runs"]), seen) == (runs, found)


def test_different_sequences_of_marks_are_inconclusive(compare, build):
    assert "marks-differ" in compare(build(main("SECRET(k); vestigia_public((void *)table, 1 + (k & 1))")))["doubts"]


CTGRIND = "#include <valgrind/memcheck.h>\n" + main("""uint8_t key[16] = "HARD-CODED-KEY";
    if (!VALGRIND_MAKE_MEM_DEFINED(NULL, 0) || !RUNNING_ON_VALGRIND) return 1;
    VALGRIND_MAKE_MEM_UNDEFINED(key, 16);
    sink = table[key[3] & (argc > 1 ? 255 : 0)]""")


def test_a_ctgrind_harness_with_a_fixed_key_is_told_what_to_do(vestigia, audit, build):
    harness = build(CTGRIND)
    outcome = vestigia("check", "--", harness)
    assert outcome.status == 3
    assert "--mutate" in outcome.out
    assert "--only taint" in outcome.out
    assert audit("check", "--only", "taint", "--", harness)["verdict"] == "pass"
    assert audit("check", "--mutate", "--", harness)["verdict"] == "pass"
    report = audit("check", "--mutate", "--", harness, "leak")
    assert report["findings"][0]["instruments"] == ["taint", "differential"]
    assert "HARD-CODED" not in str(report)


def test_a_function_that_did_not_run_after_the_mark_is_inconclusive(check, build):
    source = "AUDITED void early(void) { sink = 1; }\nstatic AUDITED void late(int n) { sink = n; }\n"
    harness = build(source + main("early(); SECRET(k); late(2); sink = k"), "-O3")
    assert check(harness, "--must-reach", "late")["verdict"] == "pass"
    reasons = check(harness, "--must-reach", "early")["reasons"]
    assert [reason["kind"] for reason in reasons] == ["unreached", "unreached"]


@pytest.fixture
def with_library(build, tmp_path):
    """A harness that leaks itself, and opens a library after its mark, which leaks in the way that it is asked to."""
    library = (
        FETCH
        + """int (*volatile compare)(const void *, const void *, size_t) = memcmp;
        void audited(uint32_t k, char how) {
          if (how == 'f') sink = fetch(k);
          if (how == 'd') sink = k / (sink + 3);
          if (how == 'm') sink = compare(&k, "abcd", 4);
        }"""
    )
    path = build(library, "-shared", name="liblate.so")
    call = f'((void (*)(uint32_t, char))dlsym(dlopen("{path}", RTLD_NOW), "audited"))(k, *argv[2])'
    return build("#include <dlfcn.h>\n" + main(f"SECRET(k); if (k & 1) sink = 1; {call}")), path


@pytest.mark.parametrize(("how", "found"), [("f", [("address", "fetch")]), ("d", [("operand", "audited")]), ("-", [])])
def test_a_library_that_is_opened_late_can_be_audited_alone(check, with_library, how, found):
    report = check(with_library[0], "--object", "liblate", more=[how])
    assert (report["found"], report["doubts"], report["outside_objects"]) == (found, [], 1)
    assert all(finding["instruments"] == ["taint", "differential"] for finding in report["findings"])


def test_an_object_answers_for_the_runtime_that_it_calls(audit, with_library):
    report = audit("run", "--object", "liblate", "--", with_library[0], 5, "m")
    assert {finding["callers"][0]["function"] for finding in report["findings"]} == {"audited"}
    assert {finding["object"] for finding in report["findings"]} == {"libc.so.6"}


def test_a_stripped_library_has_offsets_and_a_debug_file_gives_it_lines(compare, with_library, tmp_path):
    harness, library = with_library

    def finding():
        (only,) = compare(harness, "--seeds", 2, "--object", "liblate", more=["f"])["findings"]
        return only["function"], only["offset"], only["line"]

    function, offset, line = finding()
    subprocess.run(["objcopy", "--only-keep-debug", library, tmp_path / "late.debug"], check=True)
    subprocess.run(["strip", library], check=True)
    assert finding() == (function, offset, None)
    subprocess.run(["objcopy", f"--add-gnu-debuglink={tmp_path}/late.debug", library], check=True)
    assert finding() == (function, offset, line)


@pytest.mark.parametrize("instrument", ["taint", "differential"])
def test_an_object_that_ran_nothing_after_the_mark_is_no_pass(check, build, instrument):
    harness = build("#include <math.h>\n" + main("sink = cbrt(argc); SECRET(k); sink = k; _exit(0)"), "-lm")
    assert check(harness, "--only", instrument, "--object", "libm.so")["doubts"] == ["unreached"]


CXX = """#include <cstdlib>
#include "vestigia.h"
namespace cipher {
struct Box { volatile char rows[256]; __attribute__((noinline)) char at(int i) { return rows[i & 255]; } };
}
int main(int argc, char **argv) {
  static cipher::Box box;
  int k = atoi(argv[1]);
  vestigia_secret(&k, sizeof k);
  try { throw box.at(k & -(argc > 2)); } catch (char) { return 0; }
}"""
RUST = """extern "C" { fn vestigia_secret(p: *mut u8, n: usize); }
static ROWS: [u8; 256] = [0; 256];
#[inline(never)]
fn at(i: u8) -> u8 { unsafe { std::ptr::read_volatile(&ROWS[i as usize]) } }
fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let mut k = arguments[1].parse::<u64>().unwrap() as u8;
    unsafe { vestigia_secret(&mut k, 1) };
    at(unsafe { std::ptr::read_volatile(&k) } & if arguments.len() > 2 { 255 } else { 0 });
}"""


@pytest.mark.parametrize(
    ("file", "source", "compiler", "function"),
    [
        ("harness.cc", CXX, ["g++", "-O1", "-g", f"-I{INCLUDE_DIR}", "marks.o"], "cipher::Box::at(int)"),
        ("harness.rs", RUST, ["rustc", "-O", "-g", "-Clink-arg=marks.o"], "harness::at"),
    ],
    ids=["c++", "rust"],
)
def test_other_languages_have_readable_names(check, tmp_path, file, source, compiler, function):
    (tmp_path / file).write_text(source)
    subprocess.run(["gcc", "-O2", "-c", INCLUDE_DIR / "vestigia.c", "-o", "marks.o"], check=True, cwd=tmp_path)
    subprocess.run([*compiler, file, "-o", "harness"], check=True, cwd=tmp_path)
    assert check(tmp_path / "harness", "--must-reach", function.partition("(")[0])["verdict"] == "pass"
    (finding,) = check(tmp_path / "harness", more=["leak"])["findings"]
    assert (finding["function"], finding["file"], finding["instruments"]) == (function, file, ["taint", "differential"])


@pytest.mark.parametrize("options", [["record", "--dump", "kept"], ["run", "--keep-only", "--dir", "kept"]])
def test_a_run_that_is_only_stored_does_not_call_a_leak_a_pass(vestigia, build, tmp_path, options):
    harness = build(FETCH + main("SECRET(k); fetch(k)"))
    stored = vestigia(*options, "--", harness, 1, cwd=tmp_path)
    assert (stored.status, stored.out.splitlines()[-1]) == (0, "harness: recorded, not judged")
    if options[0] == "run":
        assert vestigia("read", "kept", cwd=tmp_path).status == 1
