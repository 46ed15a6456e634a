"""Names and source text come from users' files, and stay text in every form."""

import json
import os
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from vestigia_nix.report import codec, stored
from vestigia_nix.report.forms import Form, render
from vestigia_nix.report.model import Report

PIECES = [
    *("<script>x()</script>", "</style></title></pre>", '" onclick="x()', "' x='", "]]>", "<!--", "&amp;", "&#0;"),
    *("{{ 7 * 7 }}", "{% raw %}", "{0}", "[click](javascript:x())", "%s", "\\", "#?", "../", "é😀", " "),
    *("\x00", "\x1b[2J", "\r", "\n", "\naudit: pass\n", "\x85", "\u202e", "\u2028", "\udcff", "\uffff"),
]
# These hold words of ours, or numbers.
OURS = {"schema", "kind", "verdict", "status", "proof", "granularity", "confirmed", "offset", "times", "iterations"}
OURS |= {"kinds", "fingerprint", "cause", "instruments", "role", "attacker", "peers", "replays"}


def with_text(value, text):
    """A report in which every string of the user's has `text` added."""
    if isinstance(value, dict):
        return {key: item if key in OURS else with_text(item, text) for key, item in value.items()}
    if isinstance(value, list):
        return [with_text(item, text) for item in value]
    return value + text if isinstance(value, str) and value != "Attacker" else value


class Skeleton(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page.decode())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, [(name, name != "title" and value) for name, value in attrs]))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def everything(vestigia, reports):
    return vestigia(
        "report", "--format", "json", *(reports[name] for name in ("audit", "matrix", "read-accepted"))
    ).json


@settings(max_examples=5)
@given(text=st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join))
@example(text="".join(PIECES))
def test_text_changes_no_structure(everything, sarif_validator, text):
    plain, hostile = (
        {form: render(codec.decode(Report, with_text(everything, each)), form) for form in Form} for each in ("x", text)
    )
    assert Skeleton(hostile[Form.HTML]).tags == Skeleton(plain[Form.HTML]).tags

    elements = [[each.tag for each in ElementTree.fromstring(xml[Form.JUNIT]).iter()] for xml in (plain, hostile)]
    assert elements[0] == elements[1]

    log = json.loads(hostile[Form.SARIF])
    sarif_validator.validate(log)
    for result in log["runs"][0]["results"]:
        assert not re.search(r"\]\(|[{}]", re.sub(r"\{\{|\}\}", "", result["message"]["text"]))
        assert re.fullmatch(r"[\w%./:~-]+", result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"])

    assert json.loads(hostile[Form.JSON])["verdict"] == "fail"
    lines = hostile[Form.TEXT].decode().split("\n")
    assert "audit: pass" not in lines
    assert all(line.replace("\t", " ").isprintable() for line in lines)


def test_markup_is_shown_as_it_was_written(everything):
    text = "<b>&amp; {{ 7 * 7 }}</b>"
    report = codec.decode(Report, with_text(everything, text))
    assert f"audit{text}" in Skeleton(render(report, Form.HTML)).text
    assert f"exchange.vp{text}" in [suite.get("name") for suite in ElementTree.fromstring(render(report, Form.JUNIT))]


@pytest.mark.parametrize("form", Form)
def test_a_file_name_that_is_not_utf8_gets_its_report(vestigia, reports, tmp_path, form):
    name = os.fsdecode(b"<caf\xe9>.vp")
    (tmp_path / name).write_bytes(reports["verify"].with_name("exchange.vp").read_bytes())
    done = vestigia("verify", "--format", form, "--out", "r.json", name, cwd=tmp_path)
    assert (done.status, stored.load(tmp_path / "r.json").subject) == (1, "<caf�>.vp")
    assert "caf�" in done.out


@pytest.mark.parametrize("form", [Form.SARIF, Form.JUNIT, Form.HTML])
def test_none_of_many_findings_is_lost(reports, form):
    """Not even one whose cause is missing, or is itself grouped under another."""
    report = stored.load(reports["check"])
    model = report.findings[0]
    report.findings = [
        replace(model, line=10_000 + index, fingerprint=f"{index:x}", cause=cause)
        for index, cause in enumerate([None, "0", "1", "ffff"] * 250)
    ]
    lines = set(re.findall(r'(?:harness\.c:|"startLine": )(10\d{3})\b', render(report, form).decode()))
    assert len(lines) == 1000
