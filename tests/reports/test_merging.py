import json

import pytest

from vestigia_nix.report import stored
from vestigia_nix.report.forms import Form, render


def test_a_stored_report_converts_without_loss(each_report):
    assert render(stored.load(each_report), Form.JSON) == each_report.read_bytes()


@pytest.mark.parametrize("form", Form)
def test_converting_gives_what_the_analysis_would_have_printed(vestigia, reports, form):
    direct = vestigia("verify", "--format", form, "exchange.vp", cwd=reports["verify"].parent)
    assert vestigia("report", "--format", form, reports["verify"]) == direct


@pytest.mark.parametrize(
    ("names", "status", "last_line"),
    [
        (["check-clean", "prove-clean"], 0, "pass (2 of 2 passed)"),
        (["check-clean", "unreached"], 3, "inconclusive (1 of 2 passed)"),
        (["unreached", "verify", "prove-clean"], 1, "fail (1 of 3 passed)"),
        (["verify-unread"], 3, "inconclusive (1 of 1 passed)"),
    ],
)
def test_the_worst_verdict_wins(vestigia, reports, names, status, last_line):
    done = vestigia("report", *(reports[name] for name in names))
    assert (done.status, done.out.splitlines()[-1]) == (status, last_line)


def test_several_forms_are_written_at_once(vestigia, reports, tmp_path):
    also = ["--also", "html=a=b.html", "--also", "junit=c.xml", "--out", "d.json"]
    assert vestigia("report", "--exit-zero", *also, reports["check"], cwd=tmp_path).status == 0
    starts = {path.name: path.read_text()[:5] for path in tmp_path.iterdir()}
    assert starts == {"a=b.html": "<!doc", "c.xml": "<?xml", "d.json": '{\n  "'}


def test_a_matrix_ends_with_its_grid(vestigia, reports):
    count = len(json.loads(reports["check"].read_text())["findings"])
    assert vestigia("report", reports["matrix"]).out.splitlines()[-6:] == [
        "target: native",
        "compiler  -O0           -O2       -Os",
        f"gcc       pass          FAIL ({count})  FAIL ({count})",
        "clang     inconclusive  -         pass",
        "",
        "sbox: fail (2 of 5 passed)",
    ]


@pytest.mark.parametrize(
    ("name", "shown", "alarms"), [("check", "as expected", False), ("check-clean", "pass, but expected to fail", True)]
)
def test_a_broken_twin_keeps_its_verdict_and_says_what_was_expected(vestigia, reports, tmp_path, name, shown, alarms):
    twin = json.loads(reports[name].read_text()) | {"expected": "fail"}
    (tmp_path / "twin.json").write_text(json.dumps(twin))
    done = vestigia("report", "--out", "all.json", "twin.json", reports["prove-clean"], cwd=tmp_path)
    assert done.out.splitlines()[-1].startswith(shown)
    assert json.loads((tmp_path / "all.json").read_text())["verdict"] == twin["verdict"]
    merge = stored.load(tmp_path / "all.json")
    results = json.loads(render(merge, Form.SARIF))["runs"][0]["results"]
    assert {result["level"] for result in results} == {"error" if alarms else "note"}
    assert (b"<failure" in render(merge, Form.JUNIT)) == alarms


def test_line_ends_and_a_byte_order_mark_change_nothing(vestigia, reports, tmp_path):
    (tmp_path / "r.json").write_bytes(b"\xef\xbb\xbf\r\n" + reports["audit"].read_bytes().replace(b"\n", b"\r\n"))
    assert vestigia("report", tmp_path / "r.json") == vestigia("report", reports["audit"])


def nested(report):
    for _ in range(stored.DEPTH_LIMIT + 1):
        report.update(kind="merged", parts=[dict(report)])


@pytest.mark.parametrize(
    ("name", "spoil", "complaint"),
    [
        ("check", lambda report: report.update(verdict="pass"), "make it 'fail'"),
        ("check", lambda report: report.update(findings=[]), "make it 'pass'"),
        ("audit", lambda report: report.update(findings=[], reasons=[], verdict="pass"), "not those of its parts"),
        ("audit", lambda report: report["parts"][0].update(verdict="pass"), "parts[0].verdict is 'pass'"),
        ("check-clean", lambda report: report.update(parts=[{"verdict": "fail"}]), "has parts"),
        ("audit", lambda report: report.update(reasons=[]), "reasons do not begin with"),
        ("audit", lambda report: report.update(parts=[]), "parts must have at least 1"),
        ("check-clean", lambda report: report.update(kind="invented"), "kind is 'invented'"),
        ("check-clean", nested, "more than 16 deep"),
        ("check", lambda report: report.update(schema="vestigia/report-v2"), 'is not "vestigia/report-v1"'),
        ("check", lambda report: report["findings"][0].update(line="7"), "findings[0].line must be a whole number"),
        ("verify", lambda report: report["findings"][0].pop("attack"), "lacks a field"),
        ("matrix", lambda report: report["parts"][1].update(cell=["gcc"]), "one string for each of the axes"),
        ("matrix", lambda report: report["parts"][1].update(cell=report["parts"][0]["cell"]), "two cells are at"),
    ],
)
def test_a_spoilt_report_is_refused_and_nothing_is_written(vestigia, reports, tmp_path, name, spoil, complaint):
    report = json.loads(reports[name].read_text())
    spoil(report)
    (tmp_path / "r.json").write_text(json.dumps(report))
    done = vestigia("report", "--exit-zero", "--out", "out.json", reports["prove-clean"], "r.json", cwd=tmp_path)
    assert (done.status, done.out, (tmp_path / "out.json").exists()) == (2, "", False)
    assert complaint in done.err


@pytest.mark.parametrize("content", [b"", b'{"schema": "vestigia/report-v1", "kind"', b"\xff", b"[]", b"[" * 2000])
def test_what_is_no_report_is_refused_by_name(vestigia, tmp_path, content):
    (tmp_path / "r.json").write_bytes(content)
    done = vestigia("report", "r.json", cwd=tmp_path)
    assert (done.status, done.err.startswith("vestigia: r.json")) == (2, True)


@pytest.mark.parametrize("arguments", [[], ["--matrix", "m.json", "r.json"], ["--also", "pdf=x", "r.json"], ["r.json"]])
def test_bad_usage_is_refused(vestigia, tmp_path, arguments):
    done = vestigia("report", *arguments, cwd=tmp_path)
    assert (done.status, done.err.startswith("vestigia: ")) == (2, True)
