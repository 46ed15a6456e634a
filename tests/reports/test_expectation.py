import json
import os

import pytest

from vestigia_nix.report import expectation, stored
from vestigia_nix.report.forms import Form, render
from vestigia_nix.report.model import Notice, Reason, merged

ATTACKS = '[{"kind": "confidentiality"}, {"kind": "authentication"}]'


@pytest.mark.parametrize(
    ("name", "expect", "status", "complaint"),
    [
        ("verify-clean", "pass", 0, ""),
        ("verify-clean", "fail", 1, "expected fail, got pass"),
        ("verify", "fail", 0, ""),
        ("verify", "pass", 1, "expected pass, got fail"),
        ("verify", "c1c0a1", 0, ""),
        ("verify", "c1c1a1", 1, "expected c1c1a1, got c1c0a1"),
        ("verify", ATTACKS, 0, ""),
        ("verify", '[{"kind": "confidentiality"}]', 1, "authentication"),
        ("verify", '[{"line": 0}]', 1, 'missing: {"line": 0}'),
        ("verify-clean", ATTACKS, 1, "missing"),
        ("run", '[{"callers": [{"function": "main"}]}, {"function": "main"}]', 0, ""),
        ("run", '[{"callers": [{"function": "other"}]}]', 1, "missing"),
        ("prove", '[{"kind": "assertion", "line": 0}]', 1, "missing"),
        ("prove", '[{"funtcion": null}]', 1, "missing"),
        ("verify", '[{"attack": [{"kind": "violation"}, {"kind": "phase"}]}]', 1, "missing"),
        ("audit", "pass", 1, "exchange.vp: expected pass"),
        ("prove", "c1", 1, "no result code"),
        ("unreached", "pass", 3, "did not run"),
        ("unreached", "fail", 3, "did not run"),
        ("audit", "fail", 3, "not everything was covered"),
        ("verify-unread", "pass", 3, "could not be read"),
        *(("verify", bad, 2, "--expect takes") for bad in ("", "green", "c?", "[]", "[{}]", "[1]", "{}", "[" * 5000)),
    ],
)
def test_the_exit_status_says_whether_it_is_met(vestigia, reports, name, expect, status, complaint):
    done = vestigia("report", "--expect", expect, reports[name])
    assert (done.status, bool(done.err)) == (status, bool(complaint))
    assert complaint in done.err


def test_an_analysis_takes_patterns_from_a_file_and_stores_them(vestigia, reports, tmp_path):
    (tmp_path / "known.json").write_bytes(b"\xef\xbb\xbf" + ATTACKS.encode() + b"\r\n")
    model = reports["verify"].with_name("exchange.vp")
    done = vestigia("verify", "--expect", "known.json", "--out", "r.json", model, cwd=tmp_path)
    assert (done.status, done.out.splitlines()[-1]) == (0, f"{model}: fail, as expected (2 findings)")
    report = stored.load(tmp_path / "r.json")
    assert (report.verdict, report.expect, report.is_green) == ("fail", json.loads(ATTACKS), True)


@pytest.mark.parametrize("expect", ["fail", "c1c0a1", json.loads(ATTACKS)])
@pytest.mark.parametrize("wrap", [lambda report: report, lambda report: merged([merged([report])])])
def test_a_doubt_spoils_every_expectation_and_shows_in_every_form(reports, expect, wrap):
    twin = stored.load(reports["verify"])
    expectation.attach(twin, expect)
    assert wrap(twin).is_green
    twin.reasons.append(Reason("harness-failed", "it crashed halfway"))
    report = wrap(twin)
    assert (report.is_green, expectation.status(report)) == (False, 3)
    assert all(b"it crashed halfway" in render(report, form) for form in Form)
    assert b"<error" in render(report, Form.JUNIT)
    assert b"suppressions" not in render(report, Form.SARIF)
    assert b"as expected" not in render(report, Form.TEXT)


def test_a_merge_that_should_fail_as_a_whole_does_so_in_every_form(reports):
    report = merged([stored.load(reports[name]) for name in ("verify", "prove-clean")])
    assert b"<failure" in render(report, Form.JUNIT)
    expectation.attach(report, "fail")
    assert (report.is_green, b"<failure" in render(report, Form.JUNIT)) == (True, False)

    clean = merged([stored.load(reports["prove-clean"])])
    expectation.attach(clean, "fail")
    assert (clean.is_green, b"<failure" in render(clean, Form.JUNIT)) == (False, True)


def test_a_warning_shows_in_every_form_and_fails_nothing(reports):
    part = stored.load(reports["verify-clean"])
    part.warnings.append(Notice("beyond", "mind the gap"))
    for report in (part, merged([part])):
        assert report.is_green
        assert all(b"mind the gap" in render(report, form) for form in Form)


def test_a_time_out_is_not_cacheable_and_a_finding_is(vestigia, reports):
    arguments = ("prove", "--cacheable", "-DLIMIT=256", reports["prove"].with_name("counter.c"))
    assert vestigia(*arguments).status == 0
    late = vestigia(*arguments, "--timeout", "0.001")
    assert (late.status, "never cached" in late.err) == (3, True)


def test_nor_is_a_crashed_tool(vestigia, reports):
    broken = os.environ | {"VESTIGIA_CLANG": "python3"}  # It exits with 2 on clang's options.
    done = vestigia("prove", "--cacheable", reports["prove"].with_name("counter.c"), env=broken)
    assert (done.status, "never cached" in done.err) == (3, True)


@pytest.mark.parametrize(
    ("expect", "status", "label"), [(ATTACKS, 0, "fail"), ('[{"kind": "confidentiality"}]', 1, None), ("pass", 1, None)]
)
def test_each_part_of_a_manifest_has_its_own(vestigia, reports, tmp_path, expect, status, label):
    parts = [{"report": str(reports["prove-clean"])}, {"report": str(reports["verify"]), "expect": expect}]
    (tmp_path / "parts.json").write_text(json.dumps({"parts": parts}))
    done = vestigia("report", "--format", "json", "--expect", "pass", "--parts", tmp_path / "parts.json")
    assert (done.status, done.json["parts"][1].get("expected")) == (status, label)


def test_a_manifests_expected_verdict_replaces_the_one_that_a_part_was_stored_with(vestigia, reports, tmp_path):
    vestigia("report", "--expect", "fail", "--out", tmp_path / "twin.json", reports["verify"])
    (tmp_path / "parts.json").write_text(json.dumps({"parts": [{"report": "twin.json", "expected": "pass"}]}))
    assert vestigia("report", "--expect", "pass", "--parts", tmp_path / "parts.json").status == 1
