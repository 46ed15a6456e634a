"""The JSON Schema of reports, made from their types."""

import inspect
from collections.abc import Sequence
from types import NoneType
from typing import Annotated, Any, get_args, get_origin

from vestigia_nix.report import codec
from vestigia_nix.report.codec import AtLeast, Json, Matching
from vestigia_nix.report.stored import REPORT_TYPES

_TYPE_NAMES = {str: "string", int: "integer", bool: "boolean", NoneType: "null"}
# The verdict follows from the findings and the reasons, which a type cannot say.
_VERDICTS: dict[str, Json] = {
    "pass": {"findings": {"maxItems": 0}, "reasons": {"maxItems": 0}},
    "fail": {"findings": {"minItems": 1}},
    "inconclusive": {"findings": {"maxItems": 0}, "reasons": {"minItems": 1}},
}


def schema() -> dict[str, Json]:
    definitions: dict[str, Json] = {}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": "urn:vestigia:report-v1",
        "title": "A vestigia report",
        "description": "Fields may be added within this version, so ignore those that you do not know.",
        "type": "object",
        "anyOf": [_described(each, definitions) for each in REPORT_TYPES],
        "allOf": [
            {"if": {"properties": {"verdict": {"const": verdict}}}, "then": {"properties": demands}}
            for verdict, demands in _VERDICTS.items()
        ],
        "$defs": definitions,
    }


def _described(annotation: Any, definitions: dict[str, Json]) -> dict[str, Json]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if members := codec.alternatives(annotation):
        is_any_report = set(members) == set(REPORT_TYPES)
        return {"$ref": "#"} if is_any_report else {"anyOf": [_described(each, definitions) for each in members]}
    if origin is Annotated:
        return _described(arguments[0], definitions) | dict(map(_keyword, arguments[1:]))
    if codec.is_record(annotation):
        _define(annotation, definitions)
        return {"$ref": f"#/$defs/{annotation.__name__}"}
    if values := codec.choices(annotation):
        return {"enum": values}
    if origin is tuple:
        items: list[Json] = [_described(each, definitions) for each in arguments]
        return {"type": "array", "prefixItems": items, "minItems": len(items), "maxItems": len(items)}
    if origin in (list, Sequence):
        return {"type": "array", "items": _described(arguments[0], definitions)}
    if origin is dict:
        return {"type": "object", "additionalProperties": _described(arguments[1], definitions)}
    return {} if annotation is object else {"type": _TYPE_NAMES[annotation]}


def _keyword(note: str | Matching | AtLeast) -> tuple[str, Json]:
    if isinstance(note, Matching):
        return "pattern", f"^(?:{note.pattern})$"
    return ("minItems", note.items) if isinstance(note, AtLeast) else ("description", note)


def _define(record: type, definitions: dict[str, Json]) -> None:
    if record.__name__ in definitions:
        return
    definition: dict[str, Json] = {"type": "object"}
    definitions[record.__name__] = definition
    # Python makes up a docstring from the signature for a class that has none.
    if record.__doc__ and not record.__doc__.startswith(f"{record.__name__}("):
        definition["description"] = inspect.cleandoc(record.__doc__)
    fields = codec.fields_of(record)
    definition["required"] = [field.key for field in fields if field.is_required]
    definition["properties"] = {field.key: _described(field.type, definitions) for field in fields}
