"""A report as bytes, in each of its forms."""

from enum import StrEnum
from importlib import import_module

import orjson

from vestigia_nix.report.model import Report


class Form(StrEnum):
    TEXT = "text"
    JSON = "json"


def render(report: Report, form: Form) -> bytes:
    if form is Form.JSON:
        return orjson.dumps(report.to_json(), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    # Imported by name, so that start-up pays only for the form that was asked for.
    text: str = import_module(f"vestigia_nix.report.{form}").render(report)
    return text.encode(errors="replace")
