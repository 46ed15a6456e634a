"""Lays the cells of a matrix out on a plane."""

from typing import NamedTuple

from vestigia_nix.report.model import MergedReport, Report

_MOST_COLUMNS = 8


class Grid(NamedTuple):
    shared: list[tuple[str, str]]  # The axes that have one value, with it.
    row_axes: list[str]
    column_axis: str
    columns: list[str]
    rows: dict[tuple[str, ...], list[Report | None]]


def is_matrix(report: Report) -> bool:
    return isinstance(report, MergedReport) and report.axes is not None


def grid(matrix: MergedReport) -> Grid:
    """The longest axis that fits runs across, and the others run down."""
    axes = matrix.axes or []
    places = [part.cell or [] for part in matrix.parts]
    values = [list(dict.fromkeys(along)) for along in zip(*places, strict=True)]
    varied = [axis for axis in range(len(axes)) if len(values[axis]) > 1]
    fitting = [axis for axis in varied if len(values[axis]) <= _MOST_COLUMNS]
    across = max(fitting, key=lambda axis: (len(values[axis]), axis), default=None)
    down = [axis for axis in varied if axis != across]
    columns = ["verdict"] if across is None else values[across]
    rows: dict[tuple[str, ...], list[Report | None]] = {}
    for part, place in zip(matrix.parts, places, strict=True):
        row = rows.setdefault(tuple(place[axis] for axis in down), [None] * len(columns))
        row[0 if across is None else columns.index(place[across])] = part
    shared = [(name, along[0]) for name, along in zip(axes, values, strict=True) if len(along) == 1]
    return Grid(shared, [axes[axis] for axis in down], "" if across is None else axes[across], columns, rows)


def place(cell: Report) -> str:
    return ", ".join(filter(None, cell.cell or []))
