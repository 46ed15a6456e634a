"""A report as bytes, in each of its forms."""

from enum import StrEnum
from importlib import import_module

from vestigia_nix.report.encoding import json_bytes, printable
from vestigia_nix.report.model import Report


class Form(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    JUNIT = "junit"
    HTML = "html"


def render(report: Report, form: Form) -> bytes:
    if form is Form.JSON:
        return json_bytes(report.to_json())
    # Imported by name, so that start-up pays only for the form that was asked for.
    rendered = import_module(f"vestigia_nix.report.{form}").render(report)
    return json_bytes(rendered) if form is Form.SARIF else printable(rendered).encode()
