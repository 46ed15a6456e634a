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


def test_a_time_out_says_how_deep_the_search_got(vestigia, law_file):
    collatz = """unsigned __int128 x = nondet_u64() | 1;
        for (int i = 0; x != 1; i++) { x = x % 2 ? 3 * x + 1 : x / 2; assert(i < 99999); }"""
    done = vestigia("prove", "--timeout", "1.5", "--format", "json", law_file(collatz))
    assert done.status == 3
    assert [reason["kind"] for reason in done.json["reasons"]] == ["timeout"]
    assert done.json["coverage"]["depth"] >= 0
