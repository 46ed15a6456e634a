import json

from junitparser import Error, Failure, JUnitXml, Skipped

from vestigia_nix.report import stored
from vestigia_nix.report.forms import Form, render


def sarif_run(path):
    [run] = json.loads(render(stored.load(path), Form.SARIF))["runs"]
    return run


def junit_cases(path):
    return [case for suite in JUnitXml.fromstring(render(stored.load(path), Form.JUNIT)) for case in suite]


def test_sarif_is_valid_and_is_empty_only_for_a_pass(each_report, sarif_validator):
    report = stored.load(each_report)
    log = json.loads(render(report, Form.SARIF))
    sarif_validator.validate(log)
    [run] = log["runs"]
    assert {result["ruleId"] for result in run["results"]} == {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    levels = {result["level"] for result in run["results"]}
    assert ("error" in levels, "warning" in levels) == (bool(report.findings), bool(report.reasons))


def test_a_sarif_result_points_at_its_line_and_its_callers(reports):
    results = sarif_run(reports["check"])["results"]
    assert len(results) == len(stored.load(reports["check"]).findings)
    first = next(result for result in results if result["ruleId"] == "constant-time/address")
    place = first["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("harness.c", 7)
    assert "table[index]" in place["region"]["snippet"]["text"]
    assert first["stacks"][0]["frames"][-1]["location"]["logicalLocations"][0]["name"] == "main"


def test_a_finding_without_source_is_shown_at_the_call_that_leads_to_it(reports):
    report = stored.load(reports["run"])
    finding = next(finding for finding in report.findings if finding.kind == "address")
    finding.file = finding.line = None
    finding.function, finding.inlined, finding.source, finding.context = None, [], None, None
    result = json.loads(render(report, Form.SARIF))["runs"][0]["results"][report.findings.index(finding)]
    assert result["locations"][0]["physicalLocation"]["region"] == {"startLine": 20}
    assert "under main" in result["message"]["text"]
    leaking = result["stacks"][0]["frames"][0]["location"]["physicalLocation"]
    assert hex(leaking["address"]["absoluteAddress"]) == finding.offset


def test_sarif_tells_an_attack_step_by_step(reports):
    [flow] = sarif_run(reports["verify"])["results"][0]["codeFlows"][0]["threadFlows"]
    attack = stored.load(reports["verify"]).findings[0].attack
    assert [step["location"]["message"]["text"] for step in flow["locations"]] == [step.text for step in attack]


def test_sarif_has_a_finding_of_several_cells_once(reports):
    results = [result for result in sarif_run(reports["matrix"])["results"] if result["level"] == "error"]
    assert len(results) == len(sarif_run(reports["check"])["results"])
    assert results[0]["properties"]["subjects"] == ["sbox [gcc, -O2, native]", "sbox [gcc, -Os, native]"]


def test_fingerprints_survive_moved_lines(vestigia, reports, tmp_path):
    (tmp_path / "exchange.vp").write_text("\n\n" + reports["verify"].with_name("exchange.vp").read_text())
    moved = vestigia("verify", "--format", "sarif", "exchange.vp", cwd=tmp_path).json["runs"][0]["results"]
    original = sarif_run(reports["verify"])["results"]
    assert [each["partialFingerprints"] for each in moved] == [each["partialFingerprints"] for each in original]
    assert moved[0]["locations"] != original[0]["locations"]


def test_accepted_findings_are_shown_and_fail_nothing(reports):
    results = sarif_run(reports["read-accepted"])["results"]
    assert {result["suppressions"][0]["justification"] for result in results} == {"a public table"}
    skipped = [case for case in junit_cases(reports["read-accepted"]) if case.result]
    assert [type(case.result[0]) for case in skipped] == [Skipped] * len(results)


def test_junit_is_green_only_for_a_pass(each_report):
    report, cases = stored.load(each_report), junit_cases(each_report)
    outcomes = [type(result) for case in cases for result in case.result]
    assert cases
    assert (Failure in outcomes, Error in outcomes) == (bool(report.findings), bool(report.reasons))
    root = JUnitXml.fromstring(render(report, Form.JUNIT))
    assert (root.tests, root.failures, root.errors) == (len(cases), outcomes.count(Failure), outcomes.count(Error))


def test_junit_has_a_case_for_each_query(reports):
    assert {case.name: case.is_passed for case in junit_cases(reports["verify"])} == {
        "confidentiality? m": False,
        "confidentiality? a": True,
        "authentication? Bob -> Alice: e": False,
    }
