import os
from pathlib import Path
from typing import Annotated, Any

import typer

from vestigia_nix.cli.model_options import (
    AllowReplaysOption,
    AutoQueriesOption,
    DepthOption,
    Peers,
    PeersOption,
    SessionsOption,
)
from vestigia_nix.cli.output import (
    CacheableOption,
    ExpectOption,
    FormatOption,
    OutOption,
    TimeoutOption,
    complain,
    exit_for,
    progress,
    write_stdout,
)
from vestigia_nix.delivery import deliver
from vestigia_nix.errors import Refused
from vestigia_nix.report.forms import Form, render
from vestigia_nix.report.model import MergedReport, Report
from vestigia_nix.report.protocol import ProtocolReport

SETTINGS = {"rich_help_panel": "Protocols"}


def command(
    models: Annotated[list[Path], typer.Argument(metavar="MODEL...", help="Verifpal models.", show_default=False)],
    sessions: SessionsOption = None,
    depth: DepthOption = None,
    allow_replays: AllowReplaysOption = False,
    peers: PeersOption = Peers.ANY,
    auto_queries: AutoQueriesOption = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print no report.")] = False,
    result_code: Annotated[bool, typer.Option("--result-code", help="Print each model's result code last.")] = False,
    timeout: TimeoutOption = 120,
    expect: ExpectOption = None,
    form: FormatOption = Form.TEXT,
    out: OutOption = None,
    cacheable: CacheableOption = False,
) -> None:
    """Find the attacks on a protocol model, or prove that it has none.

    The time-out is for each model.

    Example: vestigia verify handshake.vp
    """
    from vestigia_nix.protocol import verbs

    refusals: list[int] = []

    def analyse(models: list[Path], **options: Any) -> Report:
        if result_code and not quiet and form is not Form.TEXT:
            raise Refused(f"--result-code would spoil --format {form}; read the report's `code` instead")
        if len(models) == 1:
            with progress(f"Queries of {models[0]}") as advance:
                return verbs.verify(models[0], on_progress=advance, **options)
        with progress("Models") as advance:
            results = verbs.verify_each(models, on_progress=advance, **options)
        refusals.extend(complain(result) for result in results if not isinstance(result, ProtocolReport))
        if len(refusals) == len(models):
            raise typer.Exit(min(refusals))
        return verbs.merge(results)

    def show(report: Report) -> None:
        if not quiet:
            write_stdout(render(report, form))
        if result_code:
            write_stdout(os.fsencode(_codes(report)))

    codes_only = quiet and not out and expect is None
    options: dict[str, object] = {"models": models, "sessions": sessions, "depth": depth, "timeout": timeout}
    options |= {"allow_replays": allow_replays, "peers": peers.value, "auto_queries": auto_queries}
    report = deliver(analyse, options | {"codes_only": codes_only}, expect, out, show)
    if Refused.status in refusals:
        raise typer.Exit(Refused.status)
    exit_for(report, is_expecting=expect is not None, cacheable=cacheable)


def _codes(report: Report) -> str:
    if isinstance(report, MergedReport):
        return "".join(f"{part.subject} {_codes(part)}" for part in report.parts)
    return f"{report.code}\n" if isinstance(report, ProtocolReport) else ""
