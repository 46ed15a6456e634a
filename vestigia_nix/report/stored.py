"""Reads reports back from their files, and refuses any whose verdict does not follow from its content."""

from pathlib import Path
from types import NoneType
from typing import Any

import orjson

from vestigia_nix import files
from vestigia_nix.errors import Refused
from vestigia_nix.report.model import LEVEL_OF_KIND, SCHEMA, Report, merged

JSON_SCHEMA = Path(__file__).with_name("schema.json")
SIZE_LIMIT = 256 << 20
DEPTH_LIMIT = 16

_Shape = dict[str, tuple[type, ...]]
_REPORT: _Shape = dict.fromkeys(("kind", "subject", "verdict"), (str,)) | {
    "findings": (list,),
    "reasons": (list,),
    "coverage": (dict,),
}
_REASON: _Shape = {"kind": (str,), "message": (str,)}
_FINDING: _Shape = _REASON | {"file": (str, NoneType), "line": (int, NoneType)}
_JSON_NAMES = {str: "a string", int: "a whole number", list: "a list", dict: "an object", NoneType: "null"}


def load(path: Path) -> Report:
    fields = _parsed(path)
    if not isinstance(fields, dict) or fields.get("schema") != SCHEMA:
        raise Refused(f'{path}: its "schema" is not "{SCHEMA}"; give a file that --out or --format json wrote')
    _check(fields, f"{path}: report", depth=0)
    return Report.from_json(fields)


def load_matrix(path: Path, subject: str) -> Report:
    """The reports that a matrix file names, merged, each with its place in the grid."""
    matrix = _parsed(path)
    _expect(matrix, {"axes": (list,), "cells": (list,)}, f"{path}: matrix")
    for index, cell in enumerate(matrix["cells"]):
        _expect(cell, {"at": (list,), "report": (str,)}, f"{path}: matrix.cells[{index}]")
    _check_grid(matrix["axes"], [cell["at"] for cell in matrix["cells"]], f"{path}: matrix")
    parts = [load(path.parent / cell["report"]) for cell in matrix["cells"]]
    for part, cell in zip(parts, matrix["cells"], strict=True):
        part.details |= {"cell": cell["at"]} | ({"expected": cell["expected"]} if "expected" in cell else {})
    report = merged(parts, subject)
    report.details["axes"] = matrix["axes"]
    return report


def _parsed(path: Path) -> Any:
    try:
        return orjson.loads(files.read_text(path, limit=SIZE_LIMIT))
    except orjson.JSONDecodeError as error:
        raise Refused(f"{path}:{error.lineno}: this is not JSON: {error.msg}") from None


def _expect(value: Any, shape: _Shape, where: str) -> None:
    if not isinstance(value, dict):
        raise Refused(f"{where} must be an object")
    for name, types in shape.items():
        if type(value.get(name, ...)) not in types:
            raise Refused(f"{where}.{name} must be {' or '.join(_JSON_NAMES[each] for each in types)}")


def _check(report: Any, where: str, depth: int) -> None:
    if depth > DEPTH_LIMIT:
        raise Refused(f"{where} is merged more than {DEPTH_LIMIT} deep")
    _expect(report, _REPORT, where)
    if report["kind"] not in LEVEL_OF_KIND:
        raise Refused(f"{where}.kind is {report['kind']!r}, which is none of {', '.join(LEVEL_OF_KIND)}")
    for name, shape in (("findings", _FINDING), ("reasons", _REASON)):
        for index, item in enumerate(report[name]):
            _expect(item, shape, f"{where}.{name}[{index}]")
    earned = "fail" if report["findings"] else "inconclusive" if report["reasons"] else "pass"
    if report["verdict"] != earned:
        raise Refused(f"{where}.verdict is {report['verdict']!r}, but its findings and reasons make it {earned!r}")
    if report["kind"] == "merged" or "parts" in report:
        _check_parts(report, where, depth)


def _check_parts(report: Any, where: str, depth: int) -> None:
    parts = report.get("parts")
    if not parts or not isinstance(parts, list):
        raise Refused(f"{where}.parts must be a list of at least one report")
    for index, part in enumerate(parts):
        _check(part, f"{where}.parts[{index}]", depth + 1)
    inherited = {name: [item for part in parts for item in part[name]] for name in ("findings", "reasons")}
    if report["findings"] != inherited["findings"]:
        raise Refused(f"{where}.findings are not those of its parts")
    if report["reasons"][: len(inherited["reasons"])] != inherited["reasons"]:
        raise Refused(f"{where}.reasons do not begin with those of its parts")
    if "axes" in report:
        _check_grid(report["axes"], [part.get("cell") for part in parts], where)


def _check_grid(axes: Any, places: list[Any], where: str) -> None:
    def is_words(value: Any) -> bool:
        return isinstance(value, list) and all(isinstance(word, str) for word in value)

    if not (axes and is_words(axes) and places):
        raise Refused(f"{where} needs the name of at least one axis, and at least one cell")
    seen = set()
    for index, place in enumerate(places):
        if not is_words(place) or len(place) != len(axes):
            raise Refused(f"{where}: cell {index} needs one string for each of the axes {axes}")
        if tuple(place) in seen:
            raise Refused(f"{where}: two cells are at {place}")
        seen.add(tuple(place))
