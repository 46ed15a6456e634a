"""A gate builds only if the verdict is the expected one, and its report builds whatever the verdict."""

import re

import pytest

RUNS = 'runs = [ [ "007" ] [ "142" ] ];'
FUNCTIONS = {"traceOf": RUNS, "diffOf": RUNS, "checkOf": "seeds = 2;"}


def gate(function, flag, more=""):
    return f'{function} {{ name = "c"; harness = "${{harnessWith "{flag}"}}/bin/h"; {FUNCTIONS[function]} {more} }}'


def functions_in(report):
    return sorted({finding["function"] for finding in report["findings"]})


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_clean_harness_builds_and_a_leaky_one_fails_with_its_finding(consumer, function):
    assert consumer(gate(function, "CLEAN")).report()["verdict"] == "pass"

    flake = consumer(gate(function, "LEAK"))
    assert re.search(r"harness\.c:13: address in look_up: [^\n]*\n\s*For full logs", flake.failed_log())
    (finding,) = flake.report("default.report")["findings"]
    assert (finding["file"], finding["line"]) == ("harness.c", 13)
    assert "table[secret]" in finding["source"]


@pytest.mark.parametrize(
    ("flag", "expect", "complaint"),
    [
        ("LEAK", '"fail"', None),
        ("CLEAN", '"fail"', "expected fail, got pass"),
        ("CRASH", '"pass"', "expected pass, got inconclusive"),
        ("CRASH", '"fail"', "expected fail, got inconclusive"),
        ("LEAK", '[ { kind = "address"; function = "look_up"; } ]', None),
        (
            "LEAK",
            '[ { kind = "control"; function = "look_up"; } ]',
            'missing: {"function": "look_up", "kind": "control"}',
        ),
        ("LEAK", "[ { funtcion = null; } ]", "missing"),
        ("TWO_LEAKS", '[ { function = "look_up"; } ]', "address in look_up_again"),
        ("LEAK_THEN_FAIL", '[ { function = "look_up"; } ]', "the harness exited with status 1"),
        ("LEAK_THEN_FAIL", '"fail"', "not everything was covered"),
    ],
)
def test_expect(consumer, flag, expect, complaint):
    flake = consumer(gate("diffOf", flag, f"expect = {expect};"))
    if complaint:
        assert complaint in flake.failed_log()
    else:
        assert flake.report()["verdict"] == "fail"


@pytest.mark.parametrize("function", ["traceOf", "diffOf"])
def test_a_time_out_is_never_cached(consumer, function):
    flake = consumer(gate(function, "HANG", "timeout = 1;"))
    for attribute in ("default.report", "default.hydra"):
        assert "never cached" in flake.failed_log(attribute)


@pytest.mark.parametrize("function", ["traceOf", "diffOf"])
def test_a_harness_without_a_mark_does_not_build(consumer, function):
    assert "mark" in consumer(gate(function, "UNMARKED")).failed_log()


@pytest.mark.parametrize(
    ("flag", "in_nix", "options"),
    [
        ("LEAK", "", "-- HARNESS {seed}"),
        (
            "CLEAN",
            'mustReach = [ "look_up" ]; cpu = "Haswell";',
            "--must-reach look_up --cpu Haswell -- HARNESS {seed}",
        ),
        ("LEAK", 'only = "taint"; args = [ ]; cpu = "all,-avx";', "--only taint --cpu all,-avx -- HARNESS"),
        ("LEAK", "args = [ ]; mutate = true;", "--mutate -- HARNESS"),
        ("CLEAN", "args = [ ];", "-- HARNESS"),
        (
            "LEAK",
            'only = "taint"; cpu = "Haswell"; mutate = true;',
            "--only taint --cpu Haswell --mutate -- HARNESS {seed}",
        ),
    ],
)
def test_a_gate_and_the_command_make_the_same_report(consumer, vestigia, flag, in_nix, options):
    harness = consumer(f'harnessWith "{flag}"').build()
    words = options.replace("HARNESS", str(harness / "bin/h")).split()
    direct = vestigia("check", "--seeds=2", "--format=json", *words, cwd=harness / "src")
    assert consumer(gate("checkOf", flag, in_nix)).report("default.report") == direct.json


def test_a_filter_that_matches_nothing_does_not_build(consumer):
    assert "libabsent" in consumer(gate("checkOf", "LEAK", 'objects = [ "libabsent" ];')).failed_log()


def test_must_reach(consumer):
    assert consumer(gate("checkOf", "CLEAN", 'mustReach = [ "select_masked" ];')).report()["verdict"] == "pass"
    log = consumer(gate("checkOf", "CLEAN", 'mustReach = [ "look_up" ];')).failed_log()
    assert "got inconclusive" in log
    assert "look_up" in log


def test_an_accepted_finding_passes_and_a_new_one_fails(consumer, vestigia):
    flake = consumer('harnessWith "LEAK"')
    draft = flake.path / "accept.toml"
    assert vestigia("run", "--write-accept", draft, "--", flake.build() / "bin/h", "7").status == 1
    draft.write_text(re.sub(r"(?m)^reason = .*", 'reason = "The table is locked in the cache."', draft.read_text()))

    report = consumer(gate("checkOf", "LEAK", "accept = ./accept.toml;")).report()
    assert [finding["function"] for finding in report["accepted"]] == ["look_up"]
    report = consumer(gate("checkOf", "TWO_LEAKS", "accept = ./accept.toml;")).report("default.report")
    assert functions_in(report) == ["look_up_again"]


def test_a_contract_finds_what_the_instruments_alone_do_not(consumer):
    assert consumer(gate("diffOf", "CLEAN", 'contract = "intel-doitm";')).report()["verdict"] == "pass"
    report = consumer(gate("diffOf", "REALS", 'contract = "intel-doitm"; expect = "fail";')).report()
    assert "outside" in {finding["kind"] for finding in report["findings"]}
    assert functions_in(report) == ["divide_reals"]


def test_mutate_varies_a_fixed_secret(consumer):
    fixed = 'args = [ ]; mutate = true; only = "differential";'
    assert consumer(gate("checkOf", "CLEAN", fixed)).report()["verdict"] == "pass"
    assert functions_in(consumer(gate("checkOf", "LEAK", fixed)).report("default.report")) == ["look_up"]


def test_only_taint_needs_no_seed_and_records_nothing(consumer):
    flake = consumer(gate("checkOf", "CLEAN", 'args = [ ]; only = "taint";'))
    assert flake.report()["verdict"] == "pass"
    assert not any(path.endswith("-control.drv") for path in flake.derivations())
    assert "look_up" in consumer(gate("checkOf", "LEAK", 'args = [ ]; only = "taint";')).failed_log()


def test_a_designed_run_reaches_what_random_secrets_do_not(consumer):
    assert consumer(gate("diffOf", "RARE")).report()["verdict"] == "pass"
    assert "branch_on_zero" in consumer(gate("diffOf", "RARE", 'designed = [ [ "000" ] ];')).failed_log()


def test_what_is_marked_public_may_be_used(consumer):
    assert consumer(gate("checkOf", "PUBLIC")).report()["verdict"] == "pass"


@pytest.mark.parametrize("function", ["traceOf", "diffOf"])
def test_env_reaches_the_harness_as_it_is_written(consumer, function):
    assert consumer(gate(function, "ENVIRONMENT")).report()["verdict"] == "pass"
    assert "look_up" in consumer(gate(function, "ENVIRONMENT", """env.MODE = "it's $fast";""")).failed_log()


def test_any_derivations_executable_serves(consumer):
    flake = consumer("""checkOf {
      name = "c"; seeds = 2;
      harness = pkgs.runCommandCC "own" { meta.mainProgram = "own"; } ''
        mkdir -p $out/bin
        $CC -g -DLEAK -I${include} ${./harness.c} ${include}/vestigia.c -o $out/bin/own
      '';
    }""")
    assert "look_up" in flake.failed_log()


def test_a_model_is_gated_by_its_verdict_or_its_result_code(consumer):
    model = 'verifyOf {{ name = "m"; model = ./model.vp; {} }}'.format
    assert re.search(r"model\.vp:\d+: confidentiality", consumer(model("")).failed_log())
    assert consumer(model('expect = "c0c1";')).report()["code"] == "c0c1"
    assert "expected c0c0, got c0c1" in consumer(model('expect = "c0c0";')).failed_log()


def test_a_models_options_reach_the_command(consumer):
    options = 'expect = "fail"; sessions = 1; allowReplays = true; peers = "fixed"; autoQueries = true;'
    report = consumer(f'verifyOf {{ name = "m"; model = ./model.vp; {options} }}').report()
    assert [report["coverage"][name] for name in ("sessions", "replays", "peers")] == [1, "allowed", "fixed"]
    assert len(report["queries"]) > 2


def test_a_model_that_does_not_parse_fails_even_as_a_report(consumer):
    flake = consumer('verifyOf { name = "m"; model = ./model.vp; expect = "fail"; }')
    flake.edit("model.vp", "ENC(key, hidden)", "ENK(key, hidden)")
    assert "model.vp:6" in flake.failed_log("default.report")


def test_a_law_is_proved_under_its_flags(consumer):
    law = 'verifyOf {{ name = "l"; law = ./law.c; flags = [ {} ]; }}'.format
    assert consumer(law('"-DLIMIT=0xffff"')).report()["verdict"] == "pass"
    assert "law.c:7" in consumer(law('"-DLIMIT=0x7fffffff"')).failed_log()  # Signed overflow, which -fwrapv would hide.
    assert consumer(law('"-DLIMIT=0x7fffffff" "-fwrapv"')).report()["verdict"] == "pass"


def test_a_law_takes_its_projects_flags_and_policy(consumer):
    options = 'compileCommands = ./commands.json; mallocSucceeds = true; flags = [ "-m32" ];'
    flake = consumer(f'verifyOf {{ name = "l"; law = ./heap.c; {options} }}')
    flake.write("commands.json", '[{"directory": "/project", "file": "heap.c", "command": "cc -DSIZE=4 -c heap.c"}]')
    flake.write(
        "heap.c",
        "#include <assert.h>\n#include <stdlib.h>\nint main(void) { assert(malloc(1) && sizeof(long) == SIZE); }",
    )
    assert flake.report()["verdict"] == "pass"


def test_an_audit_builds_only_if_each_of_its_gates_would(consumer):
    twin = gate("diffOf", "LEAK", 'expect = "fail";')
    audit = 'auditOf {{ name = "a"; checks = {{ twin = {}; other = {}; }}; }}'.format
    flake = consumer(audit(twin, gate("diffOf", "CLEAN")))
    parts = [(part["subject"], part["verdict"], part.get("expected")) for part in flake.report()["parts"]]
    assert parts == [("other", "pass", None), ("twin", "fail", "fail")]
    assert "look_up" in (flake.build() / "report.html").read_text()
    assert "look_up_again" in consumer(audit(twin, gate("diffOf", "TWO_LEAKS"))).failed_log()


def test_a_twin_with_a_new_leak_is_not_shown_as_expected(consumer):
    twin = gate("diffOf", "TWO_LEAKS", 'expect = [ { function = "look_up"; } ];')
    flake = consumer(f'auditOf {{ name = "a"; checks = [ ({twin}) ]; }}')
    assert "expected" not in flake.report("default.report")["parts"][0]
    assert "<failure" in (flake.build("default.report") / "report.xml").read_text()


def test_a_finding_in_the_users_include_folder_has_its_own_line(consumer):
    flake = consumer("""traceOf { name = "c"; runs = [ [ ] ]; expect = "fail";
      harness = harnessOf { name = "gcc-test"; sources = [ ./main.c ./include ]; flags = [ "-O2" ]; }; }""")
    flake.write("include/sbox.h", "volatile char table[256];\nstatic inline int sbox(int k) { return table[k]; }\n")
    body = "unsigned char k = 1; vestigia_secret(&k, 1); table[0] = sbox(k);"
    flake.write("main.c", f"#include <sbox.h>\n#include <vestigia.h>\nint main(void) {{ {body} }}\n")
    assert [(each["file"], each["line"]) for each in flake.report()["findings"]] == [("include/sbox.h", 2)]
