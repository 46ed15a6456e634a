"""JUnit XML: a suite for each analysis, a failure for each cause, and an error for each doubt."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from vestigia_nix.report import parts, wording
from vestigia_nix.report.encoding import counted
from vestigia_nix.report.model import Finding, Report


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

    held = [query["query"] for query in analysis.details.get("queries", ()) if query["status"] == "holds"]
    for query in held:
        case(query)
    if parts.fails_as_expected(analysis):
        case("fails as expected")
    elif parts.is_fine(analysis) and not held:
        case(analysis.kind)
    elif parts.misses_expected_failure(analysis):
        SubElement(case("fails as expected"), "failure", type="unexpected-pass", message=parts.outcome(analysis))
    else:
        for cause, consequences in wording.by_cause(analysis.findings):
            failure = SubElement(case(_title(cause), cause), "failure", type=cause.kind, message=cause.message)
            failure.text = "\n".join(_explanation(cause, consequences))
        for reason in analysis.reasons:
            error = SubElement(case(f"inconclusive: {reason.kind}"), "error", type=reason.kind, message=reason.message)
            error.text = reason.message
    for fields in analysis.details.get("accepted", ()):
        accepted = Finding.from_json(fields)
        SubElement(case(_title(accepted), accepted), "skipped", message=f"accepted: {fields['reason']}")
    return suite


def _title(finding: Finding) -> str:
    """The same across rebuilds, so that a server can follow the case."""
    if query := finding.details.get("query"):
        return str(query)
    return " ".join([finding.kind, *wording.whereabouts(finding), f"[{finding.details['fingerprint']}]"])


def _explanation(cause: Finding, consequences: list[Finding]) -> Iterator[str]:
    yield _headline(cause)
    if source := cause.details.get("source"):
        yield f"    {source.strip()}"
    yield from (f"  in {frame.get('function') or '?'} at {wording.position(frame)}" for frame in wording.frames(cause))
    yield from (f"  {number}. {step.text}" for number, step in enumerate(wording.steps(cause), 1))
    if consequences:
        yield f"{counted(len(consequences), 'related finding')}:"
        yield from (f"  {_headline(finding)}" for finding in consequences)


def _headline(finding: Finding) -> str:
    return ": ".join(filter(None, (wording.position(finding.to_json()), wording.sentence(finding))))
