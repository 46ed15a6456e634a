"""The shapes that the templates draw."""

from typing import Any, NamedTuple

from vestigia_nix.report import matrix, parts, wording
from vestigia_nix.report.model import Finding, Json, Report

_ATTACKER = "Attacker"


def tone(report: Report) -> str:
    """The class that colours a verdict."""
    if parts.is_fine(report):
        return "expected" if report.findings else "pass"
    return "inconclusive" if report.verdict == "inconclusive" else "fail"


def listing(finding: Finding) -> list[tuple[int, str]]:
    """Numbered source lines, among them the finding's."""
    source = finding.details.get("source")
    if source is None or not finding.line:
        return []
    context = finding.details.get("context") or {"before": [], "after": []}
    return list(enumerate([*context["before"], source, *context["after"]], finding.line - len(context["before"])))


class Row(NamedTuple):
    """A step of an attack. Lanes count from 0; a step within one lane starts and ends there."""

    step: Json
    start: int
    end: int


class Diagram(NamedTuple):
    lanes: list[str]
    rows: list[Row]


def diagram(attack: list[Json]) -> Diagram:
    """The attacker's lane runs between the first principal and the rest, where the network is."""
    ends = [(step.get("from") or step.get("actor") or _ATTACKER, step.get("to")) for step in attack]
    lanes = [name for name in dict.fromkeys(name for pair in ends for name in pair) if name and name != _ATTACKER]
    lanes.insert(1, _ATTACKER)
    lane = {name: index for index, name in enumerate(lanes)}
    return Diagram(
        lanes, [Row(step, lane[one], lane[other or one]) for step, (one, other) in zip(attack, ends, strict=True)]
    )


def distinct_findings(report: Report) -> list[tuple[Finding, list[Report]]]:
    """Each cause in a matrix once, with the cells that have it."""
    seen: dict[object, tuple[Finding, dict[str, Report]]] = {}
    for cell in report.parts:
        for cause, _ in wording.by_cause(cell.findings):
            key = (cause.kind, cause.file, cause.line, cause.details.get("function") or cause.message)
            seen.setdefault(key, (cause, {}))[1][matrix.place(cell)] = cell
    return [(cause, list(cells.values())) for cause, cells in seen.values()]


def columns(records: list[Json], *hidden: str) -> list[str]:
    """The fields for which some record has a value."""
    filled = (name for record in records for name, value in record.items() if not is_blank(value))
    return [name for name in dict.fromkeys(filled) if name not in hidden]


def is_blank(value: Any) -> bool:
    return value is None or value in ("", [], {})
