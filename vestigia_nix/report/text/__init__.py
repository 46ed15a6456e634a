"""The readable summary. Each level has a module here whose `lines` yields the body of its reports."""

from collections.abc import Iterator
from importlib import import_module

from vestigia_nix.report import expectation, matrix, parts
from vestigia_nix.report.encoding import counted
from vestigia_nix.report.model import MergedReport, Report, Verdict


def render(report: Report) -> str:
    # A line break in a user's text must not start what looks like a line of ours.
    return "".join(line.replace("\n", "\n    | ") + "\n" for line in _lines(report))


def _lines(report: Report) -> Iterator[str]:
    if isinstance(report, MergedReport):
        yield from _merged(report)
        return
    yield from import_module(f"{__name__}.{report.level}").lines(report)
    yield from _doubts(report)
    tally = f" ({counted(len(report.findings), 'finding')})" if report.findings else ""
    yield f"{report.subject}: {parts.outcome(report)}{tally}"


def _merged(report: MergedReport) -> Iterator[str]:
    is_matrix = matrix.is_matrix(report)
    for part in report.parts:
        if not is_matrix:
            yield from (*_lines(part), "")
        elif part.verdict is not Verdict.PASS or part.warnings:
            yield from (f"== {matrix.place(part)}", *_lines(part), "")
    if is_matrix:
        yield from (*_table(matrix.grid(report)), "")
    yield from _doubts(report)
    title = f"{report.subject}: " if report.subject else ""
    yield f"{title}{parts.outcome(report)} ({parts.score(report)})"


def _doubts(report: Report) -> list[str]:
    warnings = [f"warning: {warning.message}" for warning in report.warnings]
    return warnings + [f"inconclusive: {reason.message}" for reason in expectation.own_reasons(report)]


def _table(grid: matrix.Grid) -> Iterator[str]:
    if grid.shared:
        yield ", ".join(f"{axis}: {value}" for axis, value in grid.shared if value)
    rows = [[*grid.row_axes, *grid.columns], *([*names, *map(_cell, cells)] for names, cells in grid.rows.items())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _cell(report: Report | None) -> str:
    if report is None:
        return "-"
    alarming = report.findings and not expectation.is_met(report)
    return f"FAIL ({len(report.findings):,})" if alarming else parts.outcome(report)
