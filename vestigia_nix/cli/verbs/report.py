from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix import outputs
from vestigia_nix.cli.output import (
    ExpectOption,
    FormatOption,
    OutOption,
    complain,
    exit_for,
    print_shortfalls,
    write_stdout,
)
from vestigia_nix.errors import Refused
from vestigia_nix.report import expectation, hydra, stored
from vestigia_nix.report.encoding import json_bytes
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
    parts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Merge the reports that this file names, with expectations.")
    ] = None,
    also: Annotated[
        list[str] | None, typer.Option(metavar="FORM=FILE", help="Also write this form to this file. Repeatable.")
    ] = None,
    exit_zero: Annotated[bool, typer.Option("--exit-zero", help="Exit with 0 whatever the verdict.")] = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of reports, and no more.")] = False,
    metrics: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the counts that Hydra charts.")
    ] = None,
    expect: ExpectOption = None,
    form: FormatOption = Form.TEXT,
    out: OutOption = None,
) -> None:
    """Merge stored reports, and convert them to text, JSON, SARIF, JUnit or HTML.

    The exit status is that of the merged verdict, or with --expect says whether that was met.

    Example: vestigia report --subject audit --also html=audit.html model.json nonces.json x25519.json
    """
    if schema:
        if reports or matrix or parts:
            raise Refused("--schema prints the schema and reads no report")
        from vestigia_nix.report.schema import schema as schema_of_reports

        write_stdout(json_bytes(schema_of_reports()))
        return
    if sum(map(bool, (reports, matrix, parts))) != 1:
        raise Refused("give either report files, or --matrix, or --parts")
    targets = [*map(_target, also or []), *([(Form.JSON, out)] if out else [])]
    listing = matrix or parts
    manifest = stored.read_manifest(listing, is_matrix=bool(matrix)) if listing else None
    named = [listing.parent / entry.report for entry in manifest.entries] if listing and manifest else []
    wanted = None if expect is None else expectation.parse(expect)
    with outputs.claimed([*(path for _, path in targets), *filter(None, [metrics])], reports or named):
        if listing and manifest:
            report: Report = stored.load_manifest(manifest, listing.parent, subject or "")
        else:
            report = _loaded(reports or [], subject)
        if wanted:
            expectation.attach(report, wanted)
        contents = {each: render(report, each) for each in {form, *(each for each, _ in targets)}}
        for each, path in targets:
            outputs.write(path, contents[each])
        if metrics:
            outputs.write(metrics, hydra.metrics(report).encode())
    write_stdout(contents[form])
    if not exit_zero:
        exit_for(report, is_expecting=bool(wanted))
    if wanted:
        print_shortfalls(report)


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
