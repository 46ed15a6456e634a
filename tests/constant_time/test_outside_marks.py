"""--secret, --public and --secret-file, on programs that make no marks of their own."""

import re
import subprocess
import sys

import pytest
from constant_time.sources import COMPILERS
from hypothesis import given
from hypothesis import strategies as st

import vestigia_nix
from vestigia_nix.constant_time.binary.symbols import symbols_of
from vestigia_nix.constant_time.harness import Harness
from vestigia_nix.constant_time.outside_marks import parse_marks
from vestigia_nix.constant_time.taint.execution import execute
from vestigia_nix.deadline import Deadline
from vestigia_nix.errors import Refused

PROGRAM = r"""
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>
#define KEPT __attribute__((noipa))
static volatile uint8_t table[256], sink;
#define USER(name) KEPT void name(unsigned index) { sink = table[index & 255]; }
USER(by_bytes) USER(by_value) USER(by_ninth) USER(by_output) USER(by_result) USER(by_file) USER(by_mapping)
USER(by_vector) USER(past_the_size) USER(by_declassified) USER(by_public_field) USER(by_other_file) USER(by_recursion)

KEPT void takes_bytes(const uint8_t *key, int size) { by_bytes(key[size - 1]); past_the_size(key[size]); }
KEPT void takes_value(int other, unsigned value) { by_value(value); past_the_size(other); }
KEPT void takes_nine(int a, int b, int c, int d, int e, int f, int g, int h, int i) { past_the_size(h); by_ninth(i); }
KEPT void writes(uint8_t *out, size_t size) { memset(out, 7, size); }
KEPT unsigned gives(int depth) { if (depth) by_recursion(gives(depth - 1)); return 200; }
KEPT unsigned reveals(const uint8_t *key) { return key[0] ^ key[1]; }
KEPT void takes_record(const uint8_t *record) { by_public_field(record[0]); sink = record[1]; }
KEPT void ignores(const uint8_t *key, int value) { sink = 1; }
KEPT void never_runs(const uint8_t *key) { sink = *key; }
static __attribute__((noinline)) void gets_copied(int unused, const uint8_t *key) { sink = table[*key]; }

int main(int argc, char **argv) {
    static const uint8_t constant[] = "a constant key";
    uint8_t key[16] = "0123456789abcde", out[8], unread[16], record[2] = {1, 2}, byte;
    takes_bytes(constant, 4);
    takes_value(argc, 100);
    takes_nine(1, 2, 3, 4, 5, 6, 7, 8, 99);
    writes(NULL, 0);
    writes(out, sizeof out);
    by_output(out[7]);
    by_result(gives(1));
    by_declassified(reveals(key));
    takes_record(record);
    ignores(unread, 5);
    gets_copied(0, key + argc + 2);
    if (argc > 9) never_runs(key);

    by_file(getc(fopen(argv[1], "r")));
    by_other_file(getc(fopen(argv[0], "r")));
    int file = open(argv[1], O_RDWR);
    by_mapping(*(uint8_t *)mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    readv(file, &(struct iovec){&byte, 1}, 1);
    by_vector(byte);
    return 0;
}
"""
SECRET = [
    "takes_bytes:arg1[arg2]",
    "takes_value:arg2",
    "takes_nine:arg9",
    "writes:arg1[arg2]@return",
    "gives:return",
    "reveals:arg1[2]",
    "takes_record:arg1[0x2]",
]
PUBLIC = ["reveals:return", "takes_record:arg1[1]"]
KEY = b"the bytes of a key\n"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Yields the command for a target. Its last word is the key's file."""
    folder = tmp_path_factory.mktemp("unmarked")
    (folder / "program.c").write_text(PROGRAM)
    (folder / "key").write_bytes(KEY)

    def build(target="x86_64"):
        if not (folder / target).exists():
            subprocess.run([COMPILERS[target], "-O2", "-g", "-w", "program.c", "-o", target], cwd=folder, check=True)
        return [folder / target, folder / "key"]

    return build


USERS = {
    f"by_{name}" for name in ("bytes", "value", "ninth", "output", "result", "recursion", "file", "mapping", "vector")
}


@pytest.mark.parametrize("target", COMPILERS)
def test_each_form_varies_just_what_it_names(target, program, audit):
    command = program(target)
    marks = [*(f"--secret={mark}" for mark in SECRET), *(f"--public={mark}" for mark in PUBLIC)]
    report = audit("check", "--only=differential", *marks, "--secret-file", command[-1], "--", *command)
    assert (report["found"], report["doubts"]) == (sorted(("address", name) for name in USERS), [])
    assert command[-1].read_bytes() == KEY


@pytest.mark.parametrize("target", COMPILERS)
def test_each_form_taints_just_what_it_names(target, program):
    """This is one execution, where the command would make a dozen more to tell which mark reaches which leak."""
    executable, key = program(target)
    harness = Harness.from_command([str(executable), str(key)], parse_marks(SECRET, PUBLIC, [key]))
    execution = execute(harness, [], Deadline(600))
    assert {symbols_of(executable).enclosing(stack[0].offset) for _, stack in execution.log.leaks} == USERS
    assert (execution.reasons, set(execution.outside_marks.values())) == ([], {None})
    assert len(execution.log.read_marks) == len(SECRET) + 1


def test_a_pass_lists_its_marks(program, vestigia):
    outcome = vestigia("check", "--secret=reveals:arg1[2]", "--public=reveals:return", "--", *program())
    assert outcome.status == 0
    assert "marked from outside: --secret reveals:arg1[2] --public reveals:return" in outcome.out


def test_without_the_public_mark_it_fails_and_names_the_secret(program):
    report = vestigia_nix.check(program(), secret=["reveals:arg1[2]"])
    (finding,) = report.findings
    assert (finding.function, [mark.function for mark in finding.marks]) == ("by_declassified", ["reveals"])


@pytest.mark.parametrize("instrument", ["taint", "differential"])
@pytest.mark.parametrize(
    ("mark", "said"),
    [
        ("--secret=take_value:arg1", "no object that ran has a function take_value; .* near matches: takes_value"),
        ("--secret=never_runs:arg1[4]", "never_runs never ran"),
        ("--public=never_runs:return", "never_runs never returned"),
        ("--secret=gets_copied:arg2[1]", "the compiler made a copy of gets_copied"),
        ("--secret=strspn:arg1[1]", "strspn is an indirect function"),
        (f"--secret-file={__file__}", "the program did not read that file"),
    ],
    ids=["absent", "never-run", "public", "copy", "indirect", "file"],
)
def test_a_mark_that_takes_no_effect_is_never_a_pass(mark, said, instrument, program, vestigia):
    good = ["--secret=reveals:arg1[2]", "--public=reveals:return"]
    outcome = vestigia("check", "--only", instrument, "--seeds", 2, mark, *good, "--", *program())
    assert outcome.status == 3
    assert re.search(said, outcome.out)


@pytest.mark.parametrize("verb", [["run"], ["check", "--only=differential"]])
def test_with_no_other_secret_it_is_refused(verb, program, vestigia):
    outcome = vestigia(*verb, "--secret=take_value:arg1", "--", *program())
    assert outcome.status == 2
    assert "near matches: takes_value" in outcome.err


@pytest.mark.parametrize(
    ("marks", "doubt"),
    [
        (["ignores:arg1[16]"], "unread-mark"),
        (["ignores:arg2"], "unread-mark"),
        (["takes_record:arg1[2]", "takes_record:arg3"], "unread-mark"),
        (["ignores:arg2[16]"], "bad-mark"),
    ],
)
def test_a_mark_on_the_wrong_argument_is_inconclusive(marks, doubt, program, audit):
    options = [*(f"--secret={mark}" for mark in marks), "--public=takes_record:arg1[1]"]
    report = audit("run", *options, "--", *program())
    assert (report["verdict"], report["doubts"]) == ("inconclusive", [doubt])


def test_a_mutated_secret_never_reaches_a_mapped_file(build, audit, tmp_path):
    source = """
        #include <sys/mman.h>
        AUDITED void use(const uint8_t *key) { sink = *key; }
        int main(void) { use(mmap(NULL, 4, PROT_READ | PROT_WRITE, MAP_SHARED, open("key", 2), 0)); return 0; }
    """
    (tmp_path / "key").write_bytes(KEY)
    report = audit("check", "--only=differential", "--secret=use:arg1[4]", "--", build(source), cwd=tmp_path)
    assert (report["doubts"], (tmp_path / "key").read_bytes()) == (["bad-mark"], KEY)


def test_a_loop_back_to_the_first_instruction_is_no_new_call(build, audit):
    source = r"""
        __asm__(".globl counts; .type counts, @function; counts: shr %edi; jnz counts; ret; .size counts, . - counts");
        int main(void) { counts(1000); return 0; }
    """
    report = audit("check", "--secret=counts:arg1", "--timeout=120", "--", build(source))
    assert (report["found"], report["doubts"]) == ([("control", "counts")], [])


def test_a_return_is_seen_on_each_thread_and_after_a_longjmp(build, audit):
    source = """
        #include <pthread.h>
        #include <setjmp.h>
        static __thread jmp_buf landing;
        AUDITED void jumps(const uint8_t *key) { sink = *key; longjmp(landing, 1); }
        AUDITED void writes(uint8_t *out) { if (!setjmp(landing)) jumps((uint8_t *)"key"); *out = 1; }
        AUDITED void *on_thread(void *unused) { uint8_t out; writes(&out); sink = table[out]; return NULL; }
        AUDITED void late(uint8_t *key) { sink = table[*key]; }
        int main(void) {
            uint8_t key = 0;
            pthread_t thread;
            pthread_create(&thread, NULL, on_thread, NULL);
            pthread_join(thread, NULL);
            late(&key);
            return 0;
        }
    """
    marks = ["--secret=jumps:arg1[1]", "--secret=writes:arg1[1]@return", "--secret=late:arg1[1]"]
    report = audit("check", *marks, "--", build(source, "-pthread"))
    assert (report["found"], report["doubts"]) == ([("address", "late"), ("address", "on_thread")], [])
    assert all(finding["instruments"] == ["taint", "differential"] for finding in report["findings"])


def test_both_registers_of_a_wide_result_are_secret(build, audit):
    source = """
        __attribute__((noipa)) uint64_t draws(void) { return 0x1234567800000000; }
        int main(void) { sink = table[draws() >> 32 & 255]; return 0; }
    """
    report = audit("run", "--secret=draws:return", "--", build(source, cc=COMPILERS["arm"]))
    assert (report["found"], report["doubts"]) == ([("address", "main")], [])


def test_a_library_that_python_opens_late(build, audit):
    library = build("int compare(const char *key) { return table[key[0] & 255]; }", "-shared", name="late")
    script = f"import ctypes; ctypes.CDLL({str(library)!r}).compare(b'a key')"
    report = audit(
        "check",
        "--seeds=2",
        "--secret=compare:arg1[1]",
        "--public=compare:return",
        "--",
        sys.executable,
        "-ISc",
        script,
    )
    assert (report["found"], report["doubts"]) == ([("address", "compare")], [])
    assert report["findings"][0]["instruments"] == ["taint", "differential"]


def test_a_cxx_function_goes_by_its_name_in_the_source(tmp_path, audit):
    source = "namespace a { [[gnu::noipa]] int f(volatile char *t, int k) { return t[k]; } } char t[256];"
    (tmp_path / "a.cc").write_text(source + "int main() { a::f(t, 100); }")
    subprocess.run(["g++", "-O1", "a.cc"], cwd=tmp_path, check=True)
    assert audit("run", "--secret=a::f:arg2", "--", tmp_path / "a.out")["verdict"] == "fail"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("sign", "write FUNCTION:argN"),
        (":arg1", "is malformed"),
        ("sign:1[32]", r"did you mean sign:arg1\[32\]\?"),
        ("sign:arg1(arg2)@ret", r"did you mean sign:arg1\[arg2\]@return\?"),
        ("sign:ret", r"did you mean sign:return\?"),
        ("sign:arg0", "count from 1"),
        ("sign:arg1[arg1]", "both the pointer and the size"),
        ("sign:arg1[0]", "size from 1"),
        ("sign:arg1[99999999999]", "size from 1"),
        ("sign:arg1@return", "lacks a size"),
    ],
)
def test_a_malformed_mark_is_refused_with_the_nearest_form(text, said):
    with pytest.raises(Refused, match=said):
        parse_marks([text], [], [])


def test_a_secret_file_must_exist(tmp_path):
    with pytest.raises(Refused, match="cannot be found"):
        parse_marks([], [], [tmp_path / "absent"])
    with pytest.raises(Refused, match="is a folder"):
        parse_marks([], [], [tmp_path])


@given(st.lists(st.sampled_from([*"f:[]@ -é\n", "arg", "return", "0", "1", "32", "0x", "9" * 30, "٣"])).map("".join))
def test_any_text_is_a_mark_or_is_refused(text):
    try:
        (mark,) = parse_marks([text], [], [])
    except Refused:
        return
    assert mark.function and mark.argument <= 32 and (mark.argument or mark.at_return)
