"""Reads reports back from their files, and refuses any whose verdict does not follow from its content."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import orjson

from vestigia_nix import files
from vestigia_nix.errors import Refused
from vestigia_nix.report import codec, expectation
from vestigia_nix.report.binary import BinaryReport
from vestigia_nix.report.law import LawReport
from vestigia_nix.report.model import SCHEMA, Expectation, MergedReport, Report, Verdict, merged
from vestigia_nix.report.protocol import ProtocolReport

REPORT_TYPES = (BinaryReport, ProtocolReport, LawReport, MergedReport)
SIZE_LIMIT = 256 << 20
DEPTH_LIMIT = 16

Record = TypeVar("Record")


@dataclass(kw_only=True)
class Entry:
    """A report that a manifest names, by a path relative to the manifest."""

    report: str
    subject: str | None = None
    at: list[str] | None = None
    expect: Expectation | None = None
    expected: Verdict | None = None


@dataclass(kw_only=True)
class Manifest:
    """A file that lists the reports to merge: as `parts`, or as the `cells` of a matrix with `axes`."""

    parts: list[Entry] | None = None
    axes: list[str] | None = None
    cells: list[Entry] | None = None

    @property
    def entries(self) -> list[Entry]:
        return self.cells or self.parts or []


def load(path: Path) -> Report:
    fields = _parsed(path)
    if not isinstance(fields, dict) or fields.get("schema") != SCHEMA:
        raise Refused(f'{path}: its "schema" is not "{SCHEMA}"; give a file that --out or --format json wrote')
    where = f"{path}: report"
    if _depth(fields) > DEPTH_LIMIT:
        raise Refused(f"{where} is merged more than {DEPTH_LIMIT} deep")
    report = _decoded(Report, fields, where)
    _check(report, fields, where)
    return report


def read_manifest(path: Path, *, is_matrix: bool) -> Manifest:
    where = f"{path}: {'matrix' if is_matrix else 'manifest'}"
    manifest = _decoded(Manifest, _parsed(path), where)
    if is_matrix:
        _check_grid(manifest.axes, [cell.at for cell in manifest.cells or []], where)
    elif not manifest.parts or manifest.axes or manifest.cells:
        raise Refused(f"{where} needs `parts`, a list of at least one report, and neither `axes` nor `cells`")
    return manifest


def load_manifest(manifest: Manifest, folder: Path, subject: str) -> MergedReport:
    parts = [load(folder / entry.report) for entry in manifest.entries]
    for part, entry in zip(parts, manifest.entries, strict=True):
        part.subject, part.cell = entry.subject or part.subject, entry.at
        if entry.expect:
            expectation.attach(part, expectation.parse(entry.expect))
        elif entry.expected:
            part.expect, part.expected = None, entry.expected
    report = merged(parts, subject)
    report.axes = manifest.axes
    return report


def _parsed(path: Path) -> Any:
    try:
        return orjson.loads(files.read_text(path, limit=SIZE_LIMIT))
    except orjson.JSONDecodeError as error:
        raise Refused(f"{path}:{error.lineno}: this is not JSON: {error.msg}") from None


def _decoded(record: type[Record], fields: Any, where: str) -> Record:
    try:
        return cast(Record, codec.decode(record, fields))
    except codec.Mismatch as mismatch:
        raise Refused(f"{where}{mismatch}") from None


def _depth(fields: dict[str, Any]) -> int:
    depth, layer = -1, [fields]
    while layer:
        lists = [each["parts"] for each in layer if isinstance(each.get("parts"), list)]
        depth, layer = depth + 1, [part for parts in lists for part in parts if isinstance(part, dict)]
    return depth


def _check(report: Report, fields: dict[str, Any], where: str) -> None:
    """Compares what the file says with what follows from the rest of it."""
    if isinstance(report, MergedReport):
        for index, (part, part_fields) in enumerate(zip(report.parts, fields["parts"], strict=True)):
            _check(part, part_fields, f"{where}.parts[{index}]")
        if fields["findings"] != [finding for part in fields["parts"] for finding in part["findings"]]:
            raise Refused(f"{where}.findings are not those of its parts")
        inherited = merged(report.parts).reasons
        if report.reasons[: len(inherited)] != inherited:
            raise Refused(f"{where}.reasons do not begin with those of its parts")
        if report.axes is not None:
            _check_grid(report.axes, [part.cell for part in report.parts], where)
    elif "parts" in fields:
        raise Refused(f"{where} has parts, but its kind is not 'merged'")
    if fields["verdict"] != report.verdict:
        earned = report.verdict.value
        raise Refused(f"{where}.verdict is {fields['verdict']!r}, but its findings and reasons make it {earned!r}")


def _check_grid(axes: list[str] | None, places: list[list[str] | None], where: str) -> None:
    if not (axes and places):
        raise Refused(f"{where} needs the name of at least one axis, and at least one cell")
    seen = set()
    for index, place in enumerate(places):
        if place is None or len(place) != len(axes):
            raise Refused(f"{where}: cell {index} needs one string for each of the axes {axes}")
        if tuple(place) in seen:
            raise Refused(f"{where}: two cells are at {place}")
        seen.add(tuple(place))
