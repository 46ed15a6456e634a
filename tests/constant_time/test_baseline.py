import json

import pytest

import vestigia_nix

SOURCE = """AUDITED void fetch(uint32_t k) { sink = table[k & 255]; }
AUDITED void pick(uint32_t k) { if (k & 1) sink = 1; }
int main(int argc, char **argv) { SECRET(k);
  fetch(k);
  %s
}
"""


@pytest.fixture
def baseline(compare, build, tmp_path):
    assert compare(build(SOURCE % ""), "--seeds", 2, "--out", tmp_path / "main.json")["verdict"] == "fail"
    return tmp_path / "main.json"


def test_what_the_baseline_has_is_listed_and_passes_also_in_the_next_baseline(compare, build, baseline, tmp_path):
    harness, following = build("\n\n" + SOURCE % "", "-O2", name="renamed"), tmp_path / "next.json"
    report = compare(harness, "--seeds", 2, "--baseline", baseline, "--out", following)
    assert (report["verdict"], [each["function"] for each in report["in_baseline"]]) == ("pass", ["fetch"])
    assert vestigia_nix.check([harness, "{seed}"], seeds=2, only="differential", baseline=following).verdict == "pass"


@pytest.mark.parametrize(
    ("addition", "found"), [("pick(k);", "pick"), ("fetch(k >> 8);", "fetch"), ("fetch(k);", "fetch")]
)
def test_only_a_new_finding_or_chain_fails(compare, build, baseline, addition, found):
    report = compare(build(SOURCE % addition), "--seeds", 2, "--baseline", baseline)
    assert [each["function"] for each in report["findings"]] == [found]


def test_every_form_shows_what_the_baseline_has(vestigia, compare, build, baseline, tmp_path):
    compare(build(SOURCE % ""), "--seeds", 2, "--baseline", baseline, "--out", tmp_path / "next.json")
    for form in ("text", "html", "sarif", "junit"):
        assert "the baseline" in vestigia("report", "--format", form, tmp_path / "next.json").out.lower()


def test_a_matrix_serves_cell_by_cell(vestigia, compare, build, baseline, tmp_path):
    harness = build(SOURCE % "pick(k);")
    compare(harness, "--seeds", 2, "--out", tmp_path / "worse.json")
    cells = [{"at": [name], "report": f"{name}.json"} for name in ("main", "worse")]
    (tmp_path / "cells.json").write_text(json.dumps({"axes": ["build"], "cells": cells}))
    vestigia("report", "--matrix", tmp_path / "cells.json", "--out", matrix := tmp_path / "matrix.json")

    def found(cell):
        return len(compare(harness, "--seeds", 2, "--baseline", matrix, "--baseline-cell", cell)["findings"])

    assert [found("worse"), found("main"), found("new")] == [0, 1, 2]
    outcome = vestigia("check", "--only", "differential", "--baseline", matrix, "--", harness, "{seed}")
    assert (outcome.status, "--baseline-cell" in outcome.err) == (2, True)


def test_neither_another_harness_nor_another_architecture_excuses_a_finding(vestigia, compare, build, baseline):
    harness, report = build(SOURCE % ""), json.loads(baseline.read_text())
    others = [baseline.with_name(f"{name}.json") for name in ("sign", "verify")]
    for path in others:
        path.write_text(json.dumps(report | {"subject": path.stem}))
    vestigia("report", *others, "--out", merge := baseline.with_name("merge.json"))
    baseline.write_text(json.dumps(report | {"coverage": report["coverage"] | {"architecture": "another"}}))
    for path in (merge, baseline):
        assert compare(harness, "--seeds", 2, "--baseline", path)["verdict"] == "fail"


def test_a_baseline_does_not_excuse_a_doubt(compare, build, baseline):
    assert compare(build(SOURCE % "return 1;"), "--seeds", 2, "--baseline", baseline)["verdict"] == "inconclusive"


def test_a_bad_baseline_is_refused_before_the_analysis(vestigia, checkout, tmp_path):
    (tmp_path / "cut.json").write_text('{"schema": ')
    law = checkout / "tests/reports/released/jump.json"
    for path, complaint in ((tmp_path / "cut.json", "not JSON"), (tmp_path / "none", "none"), (law, "no audit of")):
        outcome = vestigia("check", "--baseline", path, "--", "/bin/true")
        assert (outcome.status, complaint in outcome.err) == (2, True)
