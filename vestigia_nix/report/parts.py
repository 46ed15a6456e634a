"""The analyses inside a merged report, and how each turned out."""

from collections.abc import Iterator
from dataclasses import replace

from vestigia_nix.report import expectation
from vestigia_nix.report.model import MergedReport, Report, Verdict


def analyses(report: Report, name: str | None = None) -> Iterator[tuple[str, Report]]:
    """Each report that is not a merge, under a name that tells the cells of a matrix apart.

    A merge that has a blemish of its own appears too, without its parts.
    """
    if not isinstance(report, MergedReport):
        yield name or report.subject, report
        return
    reasons, is_judged_whole = expectation.own_reasons(report), not expectation.leaves_it_to_parts(report)
    is_met = is_judged_whole and expectation.is_met(report)
    if reasons or (is_judged_whole and not is_met):
        yield name or report.subject or "inputs", replace(report, reasons=reasons, parts=[])
    for part in report.parts:
        # Where the merge as a whole was meant to fail as it did, so was each part that has findings.
        judged = replace(part, expect="fail") if is_met and part.findings else part
        yield from analyses(judged, expectation.name_of_part(report, part))


def fails_as_expected(report: Report) -> bool:
    """Whether it is a broken twin that was caught, or a merge whose only blemishes are such."""
    return bool(report.findings) and expectation.is_met(report)


def lacks_expected_findings(report: Report) -> bool:
    """Whether a planted fault went unseen, with no reason for doubt to explain it."""
    if expectation.leaves_it_to_parts(report) or report.reasons:
        return False
    return any(each.missing or not each.unexpected for each in expectation.shortfalls(report))


def outcome(report: Report) -> str:
    if fails_as_expected(report):
        return "as expected" if isinstance(report, MergedReport) else "fail, as expected"
    if report.verdict is Verdict.PASS and not expectation.is_met(report):
        is_other_code = isinstance(report.expect, str) and not expectation.wants_failure(report)
        return (
            "pass, but not as expected" if is_other_code and report.expect != "pass" else "pass, but expected to fail"
        )
    if report.findings and expectation.wants_failure(report):
        return "fail, but not everything was covered" if report.reasons else "fail, but not as expected"
    if report.verdict is Verdict.PASS and getattr(report, "kind", None) == "record":
        return "recorded, not judged"
    return report.verdict


def score(merge: MergedReport) -> str:
    counted = [analysis for _, analysis in analyses(merge) if not isinstance(analysis, MergedReport)]
    passed = sum(analysis.verdict is Verdict.PASS for analysis in counted)
    twins = sum(map(fails_as_expected, counted))
    phrases = []
    if twins < len(counted):
        phrases.append(f"{passed:,} of {len(counted) - twins:,} passed")
    if twins:
        phrases.append(f"{twins:,} failed as expected")
    return ", and ".join(phrases)
