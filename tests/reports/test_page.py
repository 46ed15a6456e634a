"""The page as headless Chromium lays it out, with no network."""

import html
import json
import re
import subprocess

import pytest

from vestigia_nix.report import stored
from vestigia_nix.report.forms import Form, render

# The page may run no script, so a frame around it does the measuring.
FRAME = """<!doctype html><iframe src="page.html" style="width: %dpx; height: 900px"></iframe><pre id="answer"></pre>
<script>onload = async () => {
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((element) => element.textContent.trim());
  const box = (element) => element.getBoundingClientRect();
  answer.textContent = JSON.stringify(await (async () => { %s })());
};</script>"""
OFFLINE = (
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"),
    *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"),
)


@pytest.fixture
def measure(tmp_path):
    def run(report, script, width=1200):
        (tmp_path / "page.html").write_bytes(render(report, Form.HTML))
        (tmp_path / "frame.html").write_text(FRAME % (width, script))
        flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--virtual-time-budget=2000"]
        command = ["chromium", *flags, *OFFLINE, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
        done = subprocess.run(
            [*command, (tmp_path / "frame.html").as_uri()], capture_output=True, timeout=120, check=True
        )
        return json.loads(html.unescape(re.search(r'<pre id="answer">(.*?)</pre>', done.stdout.decode(), re.S)[1]))

    return run


def test_a_page_states_the_verdict_and_refers_to_nothing_outside(each_report):
    report = stored.load(each_report)
    page = render(report, Form.HTML).decode()
    assert f"<title>{'recorded, not judged' if report.kind == 'record' else report.verdict}: " in page
    targets = {f"#{name}" for name in re.findall(r' id="(.*?)"', page)}
    assert set(re.findall(r'(?:href|src)="(.*?)"', page)) <= targets | {"data:,"}
    assert not re.search(r"<script|url\(|@import", page)


def test_an_audit_shows_source_attacks_and_counterexamples(reports, measure):
    audit = stored.load(reports["audit"])
    seen = measure(
        audit,
        """const diagram = all(".sequence")[0], lanes = [...diagram.querySelectorAll(".lanes b")];
        const lane = (x) => lanes.find((name) => Math.abs(box(name).x + box(name).width / 2 - x) < 2)?.textContent;
        const ends = (arrow) => [lane(box(arrow).left), lane(box(arrow).right)];
        return {
          arrows: [...diagram.querySelectorAll(".arrow")].map((a) => a.matches(".left") ? ends(a).reverse() : ends(a)),
          marked: texts(".source .here"), inputs: texts(".inputs td:first-child"), doubts: texts(".doubts .chip"),
          cards: all(".finding").filter((card) => card.checkVisibility()).length,
        };""",
    )
    attack = audit.parts[1].findings[0].attack
    causes = [finding for finding in audit.findings if not getattr(finding, "cause", None)]
    assert seen["arrows"] == [[step.from_, step.to] for step in attack if step.kind == "message"]
    assert seen["marked"] == [finding.source.strip() for finding in causes]
    assert seen["cards"] == len(causes) < len(audit.findings)
    assert set(seen["inputs"]) == {given.name for given in audit.parts[2].findings[0].inputs}
    assert seen["doubts"] == ["unreached"]


def test_a_cell_of_the_grid_opens_its_report(reports, measure):
    seen = measure(
        stored.load(reports["matrix"]),
        """const link = page.querySelector(".cell.pass a"), target = page.querySelector(link.hash);
        const before = target.checkVisibility();
        link.click();
        await new Promise((resolve) => setTimeout(resolve, 200));
        return {
          rows: all(".grid tbody tr").map((row) => [...row.cells].map((cell) => cell.textContent.split(" (")[0])),
          visible: [before, target.checkVisibility()], opened: target.parentNode.querySelector("h2").textContent,
        };""",
    )
    assert seen["rows"] == [["gcc", "pass", "fail", "fail"], ["clang", "inconclusive", "not run", "pass"]]
    assert (seen["visible"], seen["opened"]) == ([False, True], "gcc, -O0, native")


def test_a_page_fits_a_phone(reports, measure):
    script = """all("details").forEach((each) => each.open = true);
    return page.documentElement.scrollWidth - page.documentElement.clientWidth;"""
    assert measure(stored.load(reports["audit"]), script, width=380) == 0
