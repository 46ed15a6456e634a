"""Reports that release 0.1.0 wrote, kept as it wrote them."""

import json
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from vestigia_nix.report import stored
from vestigia_nix.report.forms import Form, render
from vestigia_nix.report.schema import schema

SAMPLES = sorted(Path(__file__).with_name("released").glob("*.json"))


def contains(new, old):
    if isinstance(old, dict):
        return all(key in new and contains(new[key], item) for key, item in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains, new, old))
    return new == old


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_it_converts_to_every_form_and_loses_nothing(path, sarif_validator):
    old, report = json.loads(path.read_text()), stored.load(path)
    forms = {form: render(report, form).decode() for form in Form}
    assert contains(json.loads(forms[Form.JSON]), old)
    jsonschema.validate(old, schema())
    sarif_validator.validate(json.loads(forms[Form.SARIF]))
    ElementTree.fromstring(forms[Form.JUNIT])
    for form in (Form.TEXT, Form.HTML, Form.SARIF):
        assert all(finding["file"] in forms[form] for finding in old["findings"])
    assert all(reason["message"] in forms[Form.TEXT] for reason in old["reasons"])


@pytest.mark.parametrize("form", Form)
def test_they_merge_with_one_another_and_with_a_new_one(vestigia, reports, tmp_path, form):
    paths = [*SAMPLES, reports["check"]]
    assert vestigia("report", "--format", form, "--out", tmp_path / "all.json", *paths).status == 1
    assert contains(stored.load(tmp_path / "all.json").to_json()["parts"], [json.loads(p.read_text()) for p in paths])


def test_a_twins_label_still_counts(vestigia):
    twins = SAMPLES[0].with_name("twins.json")
    assert (vestigia("report", twins).status, vestigia("report", "--expect", "pass", twins).status) == (1, 0)


def test_fields_of_a_later_version_survive_a_conversion(vestigia, reports, tmp_path):
    report = json.loads(reports["check"].read_text())
    report["novel"], report["findings"][0]["callers"][0]["novel"] = [1], {"a": None}
    (tmp_path / "r.json").write_text(json.dumps(report))
    assert vestigia("report", "--format", "json", tmp_path / "r.json").json == report
