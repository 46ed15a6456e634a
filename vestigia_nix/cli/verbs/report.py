from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix import files
from vestigia_nix.cli.output import FormatOption, OutOption, complain, write_stdout
from vestigia_nix.errors import Refused
from vestigia_nix.report import stored
from vestigia_nix.report.forms import Form, render
from vestigia_nix.report.model import Report, merged

SETTINGS = {"rich_help_panel": "Reports"}


def command(
    reports: Annotated[
        list[Path] | None, typer.Argument(metavar="REPORT.json...", help="Reports that --out or Nix wrote.")
    ] = None,
    subject: Annotated[str | None, typer.Option(metavar="TITLE", help="The title of the merged report.")] = None,
    matrix: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Merge the reports that this file places on a grid.")
    ] = None,
    also: Annotated[
        list[str] | None, typer.Option(metavar="FORM=FILE", help="Also write this form to this file. Repeatable.")
    ] = None,
    exit_zero: Annotated[bool, typer.Option("--exit-zero", help="Exit with 0 whatever the verdict.")] = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of reports, and no more.")] = False,
    form: FormatOption = Form.TEXT,
    out: OutOption = None,
) -> None:
    """Merge stored reports, and convert them to text, JSON, SARIF, JUnit or HTML.

    The exit status is that of the merged verdict.

    Example: vestigia report --subject audit --also html=audit.html model.json nonces.json x25519.json
    """
    if schema:
        if reports or matrix:
            raise Refused("--schema prints the schema and reads no report")
        write_stdout(stored.JSON_SCHEMA.read_bytes())
        return
    if bool(reports) == bool(matrix):
        raise Refused("give either report files or --matrix")
    targets = [*map(_target, also or []), *([(Form.JSON, out)] if out else [])]
    report = stored.load_matrix(matrix, subject or "") if matrix else _loaded(reports or [], subject)
    try:
        contents = {each: render(report, each) for each in {form, *(each for each, _ in targets)}}
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        # Loading checks the envelope; only the forms know which fields of a level they need.
        raise Refused(f"a report lacks a field of its kind, or has one of the wrong type: {error!r}") from None
    for each, path in targets:
        files.replace(path, contents[each])
    write_stdout(contents[form])
    raise typer.Exit(0 if exit_zero else report.verdict.status)


def _target(request: str) -> tuple[Form, Path]:
    name, _, path = request.partition("=")
    if name not in list(Form) or not path:
        raise Refused(f"--also takes FORM=FILE, where FORM is one of {', '.join(Form)}; got {request!r}")
    return Form(name), Path(path)


def _loaded(paths: list[Path], subject: str | None) -> Report:
    parts = []
    for path in paths:
        try:
            parts.append(stored.load(path))
        except (Refused, OSError) as error:
            complain(error)
    if len(parts) < len(paths):  # A merge of the rest could say "pass".
        raise typer.Exit(2)
    return parts[0] if len(parts) == 1 and subject is None else merged(parts, subject or "")
