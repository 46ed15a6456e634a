"""Decides whether a report is what its user expected. The command, Nix and every form ask here, and nowhere else.

An expectation is "pass", "fail", a protocol's result code, or a list of patterns for the findings. None is met while
the report holds a reason for doubt: a harness that crashed after its known leak may have had another further on.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from vestigia_nix import files
from vestigia_nix.errors import Refused
from vestigia_nix.report import codec
from vestigia_nix.report.model import Expectation, Finding, MergedReport, Reason, Report, Verdict

_RESULT_CODE = re.compile("([acefu][01])+")
_SIZE_LIMIT = 16 << 20


def parse(given: Expectation) -> Expectation:
    """Checks an expectation. On the command line, a list of patterns is JSON, or the name of a .json file."""
    if isinstance(given, str) and (given in ("pass", "fail") or _RESULT_CODE.fullmatch(given)):
        return str(given)
    try:
        if isinstance(given, str) and given.endswith(".json"):
            given = files.read_text(Path(given), limit=_SIZE_LIMIT)
        patterns = json.loads(given if isinstance(given, str) else json.dumps(given))
    except (ValueError, TypeError, RecursionError):
        patterns = None
    if not (patterns and isinstance(patterns, list) and all(each and isinstance(each, dict) for each in patterns)):
        raise Refused(
            "--expect takes pass, fail, a result code such as c0a1, or a JSON list of patterns for the findings such"
            f' as [{{"kind": "address", "function": "lookup"}}]; got {str(given)[:80]!r}'
        )
    return list(patterns)


def attach(report: Report, expect: Expectation) -> None:
    """Stores the expectation in the report, and labels a broken twin as such, unless its findings are not its own."""
    report.expect = expect
    has_news = bool(report.findings) and not is_met(report)
    report.expected = Verdict.FAIL if wants_failure(report) and not has_news else None


def of(report: Report) -> Expectation:
    return report.expect or ("fail" if report.expected is Verdict.FAIL else "pass")


def wants_failure(report: Report) -> bool:
    """Whether it is a broken twin: a deliberate fault, which shows that a check can fail."""
    expect = of(report)
    return isinstance(expect, list) or expect == "fail" or "1" in expect


def leaves_it_to_parts(report: Report) -> bool:
    """A merge that should pass does so if each of its parts meets its own expectation."""
    return isinstance(report, MergedReport) and of(report) == "pass"


def own_reasons(report: Report) -> list[Reason]:
    """Those that no part accounts for, such as an input that could not be read."""
    parts = report.parts if isinstance(report, MergedReport) else []
    return list(Counter(report.reasons) - Counter(reason for part in parts for reason in part.reasons))


class Shortfall(NamedTuple):
    """How one report misses its expectation."""

    name: str
    summary: str
    missing: list[dict[str, object]]  # The patterns that matched no finding.
    unexpected: Sequence[Finding]
    reasons: list[Reason]


def shortfalls(report: Report, name: str | None = None) -> Iterator[Shortfall]:
    name, expect = name or report.subject or "the merge", of(report)
    if isinstance(report, MergedReport) and leaves_it_to_parts(report):
        for part in report.parts:
            yield from shortfalls(part, name_of_part(report, part))
        if reasons := own_reasons(report):
            yield Shortfall(name, "expected pass, got inconclusive", [], [], reasons)
    elif isinstance(expect, list):
        missing, unexpected = _compare(expect, report.findings)
        if missing or unexpected:
            yield Shortfall(name, "the findings are not the expected ones", missing, unexpected, report.reasons)
        elif report.reasons:
            yield Shortfall(name, "the findings are the expected ones, but there may be more", [], [], report.reasons)
    else:
        got = report.verdict if expect in ("pass", "fail") else getattr(report, "code", "no result code")
        if got != expect:
            yield Shortfall(name, f"expected {expect}, got {got}", [], report.findings, report.reasons)
        elif report.reasons:
            yield Shortfall(name, f"got {got} as expected, but not everything was covered", [], [], report.reasons)


def name_of_part(merge: MergedReport, part: Report) -> str:
    if merge.axes and part.cell:
        return f"{merge.subject} [{', '.join(filter(None, part.cell))}]".strip()
    return part.subject


def is_met(report: Report) -> bool:
    return next(shortfalls(report), None) is None


def status(report: Report) -> int:
    """The exit status under --expect: 0 if it is met, 3 if only doubts stand in the way, and otherwise 1."""
    missed = list(shortfalls(report))
    if not missed:
        return 0
    return 3 if all(each.reasons and not each.unexpected for each in missed) else 1


def _compare(
    patterns: list[dict[str, object]], findings: Sequence[Finding]
) -> tuple[list[dict[str, object]], list[Finding]]:
    """The patterns that match no finding, and the findings that match no pattern."""
    written = codec.encode(list(findings))
    missing = [pattern for pattern in patterns if not any(_matches(fields, pattern) for fields in written)]
    unexpected = [
        finding
        for finding, fields in zip(findings, written, strict=True)
        if not any(_matches(fields, pattern) for pattern in patterns)
    ]
    return missing, unexpected


def _matches(value: object, pattern: object) -> bool:
    """An object asks for some of the fields, and a list of objects for some of the items. The rest must be equal."""
    if isinstance(pattern, dict) and isinstance(value, dict):
        return all(name in value and _matches(value[name], part) for name, part in pattern.items())
    if isinstance(pattern, list) and isinstance(value, list) and pattern and isinstance(pattern[0], dict):
        return all(any(_matches(item, part) for item in value) for part in pattern)
    return value == pattern
