"""JUnit XML: a suite for each analysis, a failure for each cause, and an error for each doubt."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from vestigia_nix.report import expectation, grouping, parts, wording
from vestigia_nix.report.binary import BinaryReport
from vestigia_nix.report.encoding import counted
from vestigia_nix.report.model import Finding, Report
from vestigia_nix.report.protocol import ProtocolFinding, ProtocolReport


def render(report: Report) -> str:
    root = Element("testsuites", name=report.subject or "vestigia")
    root.extend([_suite(name, analysis) for name, analysis in parts.analyses(report)])
    for element in (root, *root):
        tags = Counter(each.tag for each in element.iter())
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(tags[tag]))
        element.set("skipped", str(tags["skipped"]))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(name: str, analysis: Report) -> Element:
    suite = Element("testsuite", name=name)
    slug = wording.LEVELS[analysis.level].slug
    taken: Counter[str] = Counter()

    def case(title: str, finding: Finding | None = None) -> Element:
        taken[title] += 1  # Some servers keep only one of the cases that share a name.
        unique = title if taken[title] == 1 else f"{title} ({taken[title]})"
        place = {"file": finding.file, "line": finding.line} if finding else {}
        known = {key: str(value) for key, value in place.items() if value}
        return SubElement(suite, "testcase", known, name=unique, classname=f"{slug}.{name}")

    queries = analysis.queries if isinstance(analysis, ProtocolReport) else []
    held = [query.query for query in queries if query.status == "holds"]
    for query in held:
        case(query)
    if parts.fails_as_expected(analysis):
        case("fails as expected")
    elif expectation.is_met(analysis):
        if not held:
            case(analysis.kind)
    else:
        if parts.lacks_expected_findings(analysis):
            SubElement(case("fails as expected"), "failure", type="unexpected-pass", message=parts.outcome(analysis))
        for cause, consequences in grouping.by_cause(analysis.findings):
            failure = SubElement(case(_title(cause), cause), "failure", type=cause.kind, message=cause.message)
            failure.text = "\n".join(_explanation(cause, consequences))
        for reason in analysis.reasons:
            error = SubElement(case(f"inconclusive: {reason.kind}"), "error", type=reason.kind, message=reason.message)
            error.text = reason.message
    for warning in analysis.warnings:
        SubElement(case(f"warning: {warning.kind}"), "skipped", message=f"warning: {warning.message}")
    for accepted in analysis.accepted if isinstance(analysis, BinaryReport) else ():
        SubElement(case(_title(accepted), accepted), "skipped", message=f"accepted: {accepted.reason}")
    for known in analysis.in_baseline if isinstance(analysis, BinaryReport) else ():
        SubElement(case(_title(known), known), "skipped", message="the baseline has it too")
    return suite


def _title(finding: Finding) -> str:
    """The same across rebuilds, so that a server can follow the case."""
    if isinstance(finding, ProtocolFinding):
        return finding.query
    return " ".join([finding.kind, *wording.whereabouts(finding), f"[{finding.fingerprint}]"])


def _explanation(cause: Finding, consequences: list[Finding]) -> Iterator[str]:
    yield _headline(cause)
    if cause.source:
        yield f"    {cause.source.strip()}"
    yield from (f"  in {frame.function or '?'} at {frame.where}" for frame in wording.frames(cause))
    yield from (f"  {number}. {step.text}" for number, step in enumerate(wording.steps(cause), 1))
    if consequences:
        yield f"{counted(len(consequences), 'related finding')}:"
        yield from (f"  {_headline(finding)}" for finding in consequences)


def _headline(finding: Finding) -> str:
    return ": ".join(filter(None, (finding.where, wording.sentence(finding))))
