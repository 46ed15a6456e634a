import tomllib

import pytest
from constant_time.sources import main

SOURCE = """AUDITED void fetch(uint32_t k) {
  sink = table[k & 255];
  %s
}
int main(int argc, char **argv) { SECRET(k); fetch(k); %s; return 0; }
"""


@pytest.fixture
def accepted(compare, build, tmp_path):
    path = tmp_path / "accept é.toml"
    assert compare(build(SOURCE % ("", "")), "--seeds", 2, "--write-accept", path)["verdict"] == "fail"
    path.write_text(path.read_text().replace('reason = ""', 'reason = "one cache line" # mine'))
    return path


def test_an_accepted_finding_survives_a_rebuild_moved_lines_and_windows(compare, build, accepted):
    accepted.write_bytes(b"\xef\xbb\xbf" + accepted.read_bytes().replace(b"\n", b"\r\n"))
    moved = build("\n\nvoid padding(void) { sink = 1; }\n" + SOURCE % ("", ""), "-O2", name="renamed")
    report = compare(moved, "--seeds", 2, "--accept", accepted)
    assert (report["verdict"], report["stale"]) == ("pass", [])
    assert [each["reason"] for each in report["accepted"]] == ["one cache line"]


@pytest.mark.parametrize(
    "additions",
    [("sink = table[k >> 8 & 255];", ""), ("sink = table[k & 255];", ""), ("", "fetch(k >> 8)")],
    ids=["another line", "the same line again", "another call"],
)
def test_a_new_leak_in_an_accepted_function_fails_until_it_is_accepted_too(compare, build, accepted, additions):
    harness = build(SOURCE % additions)
    assert compare(harness, "--seeds", 2, "--accept", accepted, "--write-accept", accepted)["verdict"] == "fail"
    assert "# mine" in accepted.read_text()
    accepted.write_text(accepted.read_text().replace('reason = ""', 'reason = "likewise"'))
    assert compare(harness, "--seeds", 2, "--accept", accepted)["verdict"] == "pass"


def test_an_entry_that_matches_nothing_is_reported(vestigia, build, accepted):
    harness = build((SOURCE % ("", "")).replace("k & 255", "0"))
    outcome = vestigia("check", "--only", "differential", "--accept", accepted, "--", harness, "{seed}")
    assert outcome.status == 0
    assert "stale in the accept-list: address in fetch" in outcome.out


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[[accept]]\nkind = "address"\nreason = " "', "needs a `reason`"),
        ('[[accept]]\nkind = "address"\nreason = "x"\nfunktion = "f"', "unknown field `funktion`"),
        ('[[accept]]\nkind = "address"\nreason = "x"\ncount = "2"', "wrong type"),
        ('[accept]\nkind = "address"', "[[accept]]"),
        ("version = 4", "version 4"),
        ('[[accept]]\nreason = "x"', "has no [[accept.leak]]"),
        ('[[accept]]\n[[accept.leak]]\nkind = "control"\ncode = ["x"]\nchains = [[]]', "needs a `reason`"),
        ('[[accept]]\nreason = "x"\n[[accept.leak]]\nkind = "control"\ncode = ["x"]', "leak 1 needs `chains`"),
        ('[[accept]]\nreason = "x"\n[[accept.leak]]\nkind = "control"\ncode = ["x"]\nchains = ["f"]', "wrong type"),
        pytest.param(
            '[[accept]]\nreason = "x"\n[[accept.leak]]\nkind = "control"\n'
            f"code = {['x'] * 2000}\nchains = {[[]] * 2000}",
            "pairs of an instruction and a chain",
            id="large",
        ),
        ("kind: address", "not valid TOML"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="deep"),
    ],
)
def test_a_bad_list_is_refused_before_the_analysis(vestigia, tmp_path, text, complaint):
    (tmp_path / "list.toml").write_text(text)
    outcome = vestigia("check", "--accept", tmp_path / "list.toml", "--", "/bin/true")
    assert outcome.status == 2
    assert complaint in outcome.err


def give_reasons(path):
    path.write_text(path.read_text().replace('reason = ""', 'reason = "known"'))
    return path


@pytest.fixture
def accepting(compare, tmp_path):
    """Accepts all that a harness shows now, and returns the options that say so."""

    def run(harness, *options):
        path = tmp_path / "drafted.toml"
        assert compare(harness, "--seeds", 2, "--write-accept", path, *options)["verdict"] == "fail"
        return "--seeds", 2, "--accept", give_reasons(path), *options

    return run


WRAPPED = """%s void fetch(uint32_t k) { sink = table[k & 255]; }
%s void wrapper(uint32_t k) { fetch(k); sink = 0; }
int main(int argc, char **argv) { SECRET(k); SECRET(tag);
  %s
}
"""
OLD_CALL, NEW_CALL = "wrapper(k);", "wrapper(tag);"


def wrapped(*calls, attribute="AUDITED"):
    return WRAPPED % (attribute, attribute, "\n".join(calls))


@pytest.mark.parametrize("calls", [[OLD_CALL, NEW_CALL], [NEW_CALL], [OLD_CALL, OLD_CALL]], ids=str)
def test_a_new_chain_through_an_accepted_wrapper_fails(compare, build, accepting, calls):
    options = accepting(build(wrapped(OLD_CALL)))
    (finding,) = compare(build(wrapped(*calls)), *options)["findings"]
    assert [caller["function"] for caller in finding["callers"]] == ["wrapper", "main"]
    assert len(finding["chains"]) == len(calls)


def test_the_report_shows_the_new_chain_and_not_the_accepted_one(vestigia, build, accepting):
    options = accepting(build(wrapped(OLD_CALL)))
    harness = build(wrapped(OLD_CALL, NEW_CALL))
    line = harness.with_suffix(".c").read_text().splitlines().index(NEW_CALL) + 1
    text = vestigia("check", "--only", "differential", *options, "--", harness, "{seed}").out
    assert (text.count("called from"), f"harness.c:{line})\n    besides 1 known chain" in text) == (1, True)


def test_an_entry_survives_inlining(compare, build, accepting):
    source = wrapped(OLD_CALL, NEW_CALL, attribute="static")
    options = accepting(build(source, "-O0"))
    report = compare(build(source, "-O2"), *options)
    assert (report["verdict"], [each["function"] for each in report["accepted"]]) == ("pass", ["main", "main"])


STRIPPED = """%s
static AUDITED void first(uint32_t k) { if (k & 1) sink = 1; }
static AUDITED void second(uint32_t k) { sink = 2; if (k & 1) sink = 3; }
void derive(uint32_t k, uint32_t n) { first(%s); second(%s); if (%s & 1) sink = 4; if (%s & 2) sink = 5; }
"""


@pytest.mark.parametrize(("old", "new"), [("knnn", "nknn"), ("nnkn", "nnnk")], ids=["unnamed", "exported"])
def test_in_a_stripped_library_an_entry_is_for_one_branch(compare, build, accepting, tmp_path, old, new):
    def release(operands, more=""):
        build(STRIPPED % (more, *operands), "-shared", "-s", name="libdemo.so")

    release(old)
    harness = build(main("SECRET(k); derive(k, argc)"), tmp_path / "libdemo.so")
    options = accepting(harness)
    release(old, more="void added(void) { puts(getenv(0)); }")
    assert compare(harness, *options)["verdict"] == "pass"
    release(new)
    assert compare(harness, *options)["verdict"] == "fail"


def test_a_fixed_key_in_a_callers_line_stays_out_of_the_list(build, accepting):
    options = accepting(build(wrapped('wrapper(k ^ *"HARD-CODED");')))
    assert "HARD-CODED" not in options[3].read_text()


def test_one_reason_covers_a_cause_and_what_follows_from_it(compare, build, accepting):
    helpers = "".join(f"AUDITED void use{n}(uint32_t k) {{ sink = table[k & 255 | {n} << 8]; }}\n" for n in range(12))
    calls = " ".join(f"use{n}(k);" for n in range(12))
    harness = build(f"{helpers} AUDITED void sign(uint32_t k) {{ {calls} sink = 0; }}\n" + main("SECRET(k); sign(k)"))
    options = accepting(harness)
    assert len(tomllib.loads(options[3].read_text())["accept"]) == 1
    assert len(compare(harness, *options)["accepted"]) == 12


OLD_ENTRY = 'version = 1\n[[accept]]\nkind = "{}"\n{}\ncount = 1\ncallers = ["{}"]\nreason = "old"\n'.format


def test_an_old_entry_matches_only_while_one_chain_leads_to_its_call(compare, build, tmp_path):
    path, line = tmp_path / "old.toml", wrapped().partition("\n")[0]
    path.write_text(OLD_ENTRY("address", f'function = "fetch"\ncode = "{line}"', "wrapper"))
    options = "--seeds", 2, "--accept", path
    assert [each["reason"] for each in compare(build(wrapped(OLD_CALL)), *options)["accepted"]] == ["old"]
    path.write_text(path.read_text().replace("count = 1", "count = 0"))
    assert compare(build(wrapped(OLD_CALL)), *options)["verdict"] == "fail"
    path.write_text(path.read_text().replace("count = 0", "count = 1"))

    harness = build(wrapped(OLD_CALL, NEW_CALL))
    report = compare(harness, *options, "--write-accept", path)
    assert (report["verdict"], [each["kind"] for each in report["warnings"]]) == ("fail", ["ambiguous-entry"])
    assert give_reasons(path).read_text().startswith("version = 3\n")
    report = compare(harness, *options)
    assert (report["verdict"], [each["reason"] for each in report["stale"]]) == ("pass", ["old"])


@pytest.mark.parametrize(
    ("body", "name", "verdict"),
    [("", "branch", "pass"), ("if (sink & 4) sink = 2;", "branch", "fail"), ("", None, "fail")],
    ids=["the only one", "one of two", "no name"],
)
def test_an_old_entry_with_a_mnemonic_matches_only_the_one_in_its_function(
    compare, build, tmp_path, body, name, verdict
):
    source = f"static AUDITED void branch(uint32_t k) {{ if (k & 1) sink = 1; {body} }}\n"
    harness = build(source + main("SECRET(k); branch(k)"), "-g0", *([] if name else ["-Wl,--discard-all"]))
    fields = f'function = "{name}"\ncode = "je"' if name else 'code = "je"'
    (tmp_path / "old.toml").write_text(OLD_ENTRY("control", fields, "main").replace("count = 1\n", ""))
    report = compare(harness, "--seeds", 2, "--accept", tmp_path / "old.toml")
    assert (report["verdict"], bool(report["warnings"])) == (verdict, verdict == "fail")


def test_an_entry_for_one_library_is_not_for_its_copy_in_another(compare, build, accepting):
    def harness_with(library):
        path = build("void fetch(uint32_t k) { sink = table[k & 255]; }", "-shared", name=library)
        return build(main("SECRET(k); fetch(k)"), path)

    options = accepting(harness_with("libold.so.1"))
    assert [compare(harness_with(name), *options)["verdict"] for name in ("libold.so.2", "libnew.so")] == [
        "pass",
        "fail",
    ]
