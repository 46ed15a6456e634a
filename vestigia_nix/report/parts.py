"""The analyses inside a merged report, and how each turned out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from vestigia_nix.report import matrix
from vestigia_nix.report.model import Reason, Report, Verdict


def own_reasons(report: Report) -> list[Reason]:
    """Those that no part accounts for, such as an input that could not be read."""
    return list(Counter(report.reasons) - Counter(reason for part in report.parts for reason in part.reasons))


def analyses(report: Report) -> Iterator[tuple[str, Report]]:
    """Each report that is not a merge, under a name that tells the cells of a matrix apart.

    A merge that has a blemish of its own appears too, without its parts.
    """
    if report.kind != "merged":
        yield report.subject, report
    elif (reasons := own_reasons(report)) or misses_expected_failure(report):
        yield report.subject or "inputs", replace(report, findings=[], reasons=reasons, parts=[])
    for part in report.parts:
        for name, analysis in analyses(part):
            yield f"{report.subject} [{matrix.place(part)}]".strip() if matrix.is_matrix(report) else name, analysis


def fails_as_expected(report: Report) -> bool:
    """Whether it is a broken twin that was caught, or a merge whose only blemishes are such."""
    if report.kind == "merged":
        return bool(report.findings) and is_fine(report)
    return report.verdict is Verdict.FAIL and report.details.get("expected") == "fail"


def misses_expected_failure(report: Report) -> bool:
    return report.verdict is Verdict.PASS and report.details.get("expected") == "fail"


def is_fine(report: Report) -> bool:
    if misses_expected_failure(report):
        return False
    if report.kind == "merged":
        return all(map(is_fine, report.parts)) and not own_reasons(report)
    return report.verdict is Verdict.PASS or fails_as_expected(report)


def outcome(report: Report) -> str:
    if fails_as_expected(report):
        return "as expected" if report.kind == "merged" else "fail, as expected"
    return "pass, but expected to fail" if report.verdict is Verdict.PASS and not is_fine(report) else report.verdict


def score(merge: Report) -> str:
    counted = [analysis for _, analysis in analyses(merge) if analysis.kind != "merged"]
    passed = sum(analysis.verdict is Verdict.PASS for analysis in counted)
    twins = sum(map(fails_as_expected, counted))
    rest = [f"{passed:,} of {len(counted) - twins:,} passed"] * (twins < len(counted))
    return ", and ".join(rest + [f"{twins:,} failed as expected"] * bool(twins))
