import json

import jsonschema
import pytest


@pytest.fixture(scope="module")
def validator(vestigia):
    schema = vestigia("report", "--schema").json
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_the_stored_copy_is_current(validator, checkout):
    remedy = "run `vestigia report --schema >vestigia_nix/report/schema.json`"
    assert json.loads((checkout / "vestigia_nix/report/schema.json").read_text()) == validator.schema, remedy


def test_a_real_report_is_valid(validator, each_report):
    validator.validate(json.loads(each_report.read_text()))


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("check", lambda report: report.update(verdict="pass")),
        ("unreached", lambda report: report.update(verdict="pass")),
        ("check", lambda report: report["findings"][0].update(kind="invented")),
        ("check", lambda report: report["findings"][0].update(offset=16)),
        ("verify", lambda report: report["findings"][0]["attack"][0].pop("from")),
        ("prove", lambda report: report["findings"][0]["inputs"][0].update(value=1)),
        ("audit", lambda report: report["parts"][1].pop("queries")),
    ],
)
def test_a_spoilt_report_is_not(validator, reports, name, spoil):
    report = json.loads(reports[name].read_text())
    spoil(report)
    assert not validator.is_valid(report)
