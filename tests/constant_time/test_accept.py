import pytest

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
        ("version = 2", "version 2"),
        ("kind: address", "not valid TOML"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="deep"),
    ],
)
def test_a_bad_list_is_refused_before_the_analysis(vestigia, tmp_path, text, complaint):
    (tmp_path / "list.toml").write_text(text)
    outcome = vestigia("check", "--accept", tmp_path / "list.toml", "--", "/bin/true")
    assert outcome.status == 2
    assert complaint in outcome.err
