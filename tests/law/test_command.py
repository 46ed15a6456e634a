import json
import subprocess
from pathlib import Path

import pytest
import z3

LAWS = sorted(Path(__file__).with_name("laws").glob("*.c"))


@pytest.mark.parametrize("law", LAWS, ids=lambda law: law.stem)
def test_a_nonce_law_is_proved_and_its_broken_twin_fails(decide, law):
    assert decide(law).verdict == "pass"
    assert [finding.kind for finding in decide(law, flags=["-DBROKEN"]).findings] == ["assertion"]


def test_each_question_of_a_certificate_is_unsatisfiable(vestigia, checkout, tmp_path):
    certificate = tmp_path / "proof.smt2"
    assert vestigia("prove", "--certificate", certificate, checkout / "etc/probe/law.c").status == 0
    context = z3.Context()
    answers = z3.Z3_eval_smtlib2_string(context.ref(), certificate.read_text()).split()
    assert answers
    assert set(answers) == {"unsat"}


def test_a_replay_file_builds_and_fails(vestigia, checkout, tmp_path):
    replay, law = tmp_path / "replay.c", checkout / "etc/probe/law-broken.c"
    done = vestigia("prove", "--replay", replay, law)
    assert done.status == 1
    assert "expected = 0xffffffffffffe03e" in done.out
    command = next(line for line in replay.read_text().splitlines() if "clang" in line).removeprefix(" * ")
    subprocess.run(command, shell=True, cwd=tmp_path, check=True)
    assert (
        "an assertion fails" in subprocess.run([tmp_path / "a.out"], capture_output=True, text=True, check=False).stderr
    )


def test_sources_are_linked_and_keep_their_static_names(vestigia, law_file, tmp_path):
    (tmp_path / "code.c").write_text("static int step = STEP; unsigned next(unsigned x) { return x + step; }")
    law = law_file(
        "unsigned x = nondet_u32(); assert(next(x) == x + step);", "static int step = 2; unsigned next(unsigned);"
    )
    assert vestigia("prove", "-DSTEP=2", law, tmp_path / "code.c").status == 0
    assert vestigia("prove", "-D", "STEP=3", law, tmp_path / "code.c").status == 1


def test_a_law_as_windows_saves_it_gives_the_same_report(vestigia, checkout, tmp_path):
    text = (checkout / "etc/probe/law.c").read_text().replace(">= LIMIT", "> LIMIT")
    reports = []
    for folder, content in (("plain", text), ("ré pertoire", "\ufeff" + text.replace("\n", "\r\n"))):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "la é.c").write_bytes(content.encode())
        reports.append(vestigia("prove", "--format", "json", "la é.c", cwd=tmp_path / folder).json)
    assert reports[0] == reports[1]
    assert reports[0]["findings"][0]["file"] == "la é.c"


@pytest.mark.parametrize(
    ("text", "words"), [("int main(void) { return x; }", "undeclared identifier"), ("int x;", "function main")]
)
def test_bad_c_is_refused(vestigia, tmp_path, text, words):
    (tmp_path / "law.c").write_text(text)
    done = vestigia("prove", tmp_path / "law.c")
    assert done.status == 2
    assert words in done.err


def test_an_output_never_replaces_a_source(vestigia, law_file):
    law = law_file("assert(nondet_bool());")
    assert vestigia("prove", "--replay", law, law).status == 2
    assert "nondet_bool" in law.read_text()


@pytest.mark.parametrize(("name", "language"), [("law.cpp", "C++"), ("law.rs", "Rust")])
def test_other_languages_are_refused(vestigia, tmp_path, name, language):
    (tmp_path / name).write_text("int main() {}")
    done = vestigia("prove", tmp_path / name)
    assert (done.status, f"is {language}, and laws are proved for C only" in done.err) == (2, True)


def test_a_big_endian_target_is_refused(vestigia, tmp_path):
    (tmp_path / "law.c").write_text("int main(void) {}")
    assert "little-endian" in vestigia("prove", "--cflag=--target=powerpc-linux-gnu", tmp_path / "law.c").err


def test_each_file_gets_its_flags_from_a_compilation_database(vestigia, law_file, tmp_path):
    """The checkout has moved since the database was written, and one flag is gcc's own."""
    (tmp_path / "headers").mkdir()
    (tmp_path / "headers/step.h").write_text("int next(int);")
    (tmp_path / "code.c").write_text("#include <step.h>\nint next(int x) { return x + STEP; }")
    (tmp_path / "limit.c").write_text("int limit = STEP;")
    law = law_file("int x = nondet_u32(); assert(next(x) - limit == x);", "#include <step.h>\nextern int limit;")
    for step, status in ((2, 0), (3, 1)):
        command = "gcc -I../headers -D STEP=2 -fwrapv -fconserve-stack -Werror -MD -MF x.d -o code.o -c ../code.c"
        entries = [
            {"directory": "/gone/build", "file": "../code.c", "command": command},
            {"directory": "/gone", "file": "limit.c", "arguments": ["cc", f"-DSTEP={step}", "-c", "limit.c"]},
        ]
        (tmp_path / "commands.json").write_text("\ufeff" + json.dumps(entries))
        done = vestigia("prove", "--compile-commands", "commands.json", law, "code.c", "limit.c", cwd=tmp_path)
        assert done.status == status, done
        assert ("replayed natively" if status else "-fconserve-stack") in done.out


@pytest.mark.parametrize("text", ["", "{}x", '[{"file": "a.c"}]', "[1]", "[]"])
def test_a_bad_compilation_database_is_refused(vestigia, law_file, tmp_path, text):
    (tmp_path / "commands.json").write_text(text)
    done = vestigia("prove", "--compile-commands", tmp_path / "commands.json", law_file("assert(1);"))
    assert (done.status, "commands.json" in done.err) == (2, True)


def test_malloc_may_be_taken_to_succeed(vestigia, law_file):
    law = law_file("assert(malloc(nondet_u8()));")
    assert [vestigia("prove", *option, law).status for option in ([], ["--malloc-succeeds"])] == [1, 0]
    assert vestigia("prove", "--malloc-succeeds", law_file("assert(malloc(nondet_size()));")).status == 1


def test_a_law_whose_calls_multiply_is_refused_early(vestigia, law_file):
    levels = "".join(f"void f{n + 1}(void) {{ f{n}(); f{n}(); }}" for n in range(40))
    law = law_file("if (RUNS) f40(); assert(!count || RUNS);", "unsigned count; void f0(void) { count++; }" + levels)
    done = vestigia("prove", "-DRUNS=1", law)
    assert (done.status, "with its calls inlined" in done.err) == (2, True)
    assert vestigia("prove", "-DRUNS=count", law).status == 0


def test_a_counterexample_is_short_and_shows_operands_and_bytes(decide):
    body = """struct { unsigned sent; } state = { 0 }, *s = &state; uint8_t key[3], zero[3] = { 0 }; pick(key);
        vestigia_assume(key[0] == 0xab && key[1] == 0 && key[2] == 1);
        while (nondet_bool()) { s->sent += nondet_u8() % 4; assert(s->sent + 1 < 13 || !memcmp(key, zero, 3)); }"""
    (finding,) = decide(body).findings
    assert (finding.inputs[0].name, finding.inputs[0].value) == ("key", "hex:ab0001")
    assert [each.name for each in finding.inputs].count("nondet_u8()") == 4
    assert [(each.name, each.value) for each in finding.values] == [
        ("s->sent + 1", "13"),
        ("key", "hex:ab0001"),
        ("zero", "hex:000000"),
    ]


def test_a_time_out_says_how_deep_the_search_got(vestigia, law_file):
    collatz = """unsigned __int128 x = nondet_u64() | 1;
        for (int i = 0; x != 1; i++) { x = x % 2 ? 3 * x + 1 : x / 2; assert(i < 99999); }"""
    done = vestigia("prove", "--timeout", "1.5", "--format", "json", law_file(collatz))
    assert done.status == 3
    assert [reason["kind"] for reason in done.json["reasons"]] == ["timeout"]
    depth = done.json["coverage"]["depth"]  # It depends on the machine's speed, but the message must agree.
    assert (f"at most {depth} time" if depth else "not yet cleared") in done.json["reasons"][0]["message"]


@pytest.mark.parametrize(
    ("compiler", "flags", "status"),
    [
        ("ccache /usr/bin/gcc-12", [], 0),
        ("'C:\\tools\\arm-none-eabi-gcc.exe'", [], 1),
        ("ccache i686-linux-gnu-g++-12", [], 1),
        ("emcc", [], 2),
        ("cl.exe", [], 2),
        ("clang -arch armv7", [], 2),
        ("iccarm", ["--cflag=--target=thumbv7m-none-eabi"], 1),
        ("iccarm", ["--cflag=--target=aarch64-none-elf"], 0),
    ],
)
def test_a_database_s_compiler_is_never_taken_for_this_machine_s(vestigia, tmp_path, compiler, flags, status):
    (tmp_path / "law.c").write_text("#include <vestigia_law.h>\nint main(void) { vestigia_assert(-1ul > -1u); }")
    entry = {"directory": ".", "file": "law.c", "command": f"{compiler} -ffreestanding -c law.c"}
    (tmp_path / "database.json").write_text(json.dumps([entry]))
    outcome = vestigia("prove", "--compile-commands=database.json", *flags, "law.c", cwd=tmp_path)
    assert (outcome.status, "--target" in outcome.err) == (status, status == 2), outcome
