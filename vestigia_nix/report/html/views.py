"""The shapes that the templates draw."""

from collections.abc import Sequence

from vestigia_nix.report import expectation, grouping, matrix, parts, wording
from vestigia_nix.report.binary import BinaryFinding, BinaryReport, Chain
from vestigia_nix.report.codec import Json
from vestigia_nix.report.encoding import counted
from vestigia_nix.report.model import Finding, MergedReport, Report
from vestigia_nix.report.protocol import ProtocolReport


def tone(report: Report) -> str:
    """The class that colours a verdict."""
    if expectation.is_met(report):
        return "expected" if report.findings else "pass"
    return "inconclusive" if report.verdict == "inconclusive" else "fail"


def tally(report: Report) -> str:
    """The result in a few words."""
    if isinstance(report, MergedReport):
        return parts.score(report)
    accepted = f", {len(report.accepted):,} accepted" if isinstance(report, BinaryReport) and report.accepted else ""
    if isinstance(report, BinaryReport) and report.in_baseline:
        accepted += f", {len(report.in_baseline):,} in the baseline"
    if report.findings:
        causes, findings = len(grouping.by_cause(report.findings)), len(report.findings)
        grouped = f"{counted(causes, 'cause')}, " if causes < findings else ""
        return f"{grouped}{counted(findings, 'finding')}{accepted}"
    if report.reasons:
        return "No findings, but not everything was covered"
    if isinstance(report, ProtocolReport):
        bounded = sum(query.proof == "bounded" for query in report.queries)
        return (
            f"Every query holds, {bounded} of them only within the bounds of the search"
            if bounded
            else "Every query holds"
        )
    return "Proved for runs of any length" if report.level == "law" else f"No findings{accepted}"


def other_chains(finding: Finding) -> list[Chain]:
    """The new chains of callers, after the one that the finding shows."""
    chains = finding.chains if isinstance(finding, BinaryFinding) else []
    return [chain for chain in chains if not chain.is_known][1:]


def listing(finding: Finding) -> list[tuple[int, str]]:
    """Numbered source lines, among them the finding's."""
    if finding.source is None or not finding.line:
        return []
    before, after = finding.context or ([], [])
    return list(enumerate([*before, finding.source, *after], finding.line - len(before)))


def distinct_findings(report: MergedReport) -> list[tuple[Finding, list[Report]]]:
    """Each cause in a matrix once, with the cells that have it."""
    seen: dict[object, tuple[Finding, dict[str, Report]]] = {}
    for cell in report.parts:
        for cause, _ in grouping.by_cause(cell.findings):
            key = (cause.kind, cause.file, cause.line, wording.whereabouts(cause), cause.message)
            seen.setdefault(key, (cause, {}))[1][matrix.place(cell)] = cell
    return [(cause, list(cells.values())) for cause, cells in seen.values()]


def columns(records: list[dict[str, Json]], wanted: Sequence[str] | None) -> list[str]:
    """The fields for which some record has a value, but for its position, which a table shows first."""
    filled = dict.fromkeys(name for record in records for name, value in record.items() if not is_blank(value))
    return [name for name in wanted or filled if name in filled and name not in ("file", "line")]


def is_blank(value: Json) -> bool:
    return value is None or value in ("", [], {})


def position(record: dict[str, Json]) -> str:
    """Where a row of a table is: in the source if that is known, else in its object."""
    names, separator = (("file", "line"), ":") if record.get("file") else (("object", "offset"), "+")
    return separator.join(str(record[name]) for name in names if record.get(name))
