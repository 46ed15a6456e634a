import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vestigia_nix import tools
from vestigia_nix.cli.model_options import DepthOption, SessionsOption
from vestigia_nix.cli.output import FormatOption, OutOption, TimeoutOption, complain, finish, progress, write_stdout
from vestigia_nix.errors import Refused, VestigiaError
from vestigia_nix.report.forms import Form, render
from vestigia_nix.report.model import Reason, Report, merged

if TYPE_CHECKING:
    from vestigia_nix.protocol.verify import Options

Result = Report | VestigiaError | OSError

SETTINGS = {"rich_help_panel": "Protocols"}


def command(
    models: Annotated[list[Path], typer.Argument(metavar="MODEL...", help="Verifpal models.", show_default=False)],
    sessions: SessionsOption = 2,
    depth: DepthOption = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print no report.")] = False,
    result_code: Annotated[bool, typer.Option("--result-code", help="Print each model's result code last.")] = False,
    timeout: TimeoutOption = 120,
    form: FormatOption = Form.TEXT,
    out: OutOption = None,
) -> None:
    """Find the attacks on a protocol model, or prove that it has none.

    The time-out is for each model.

    Example: vestigia verify --sessions 3 handshake.vp
    """
    from vestigia_nix.protocol.verify import Options

    if result_code and not quiet and form is not Form.TEXT:
        raise Refused(f"--result-code would spoil --format {form}; read the report's `code` instead")
    results = dict(_verify_all(models, Options(sessions, depth, timeout, codes_only=quiet and not out)))
    reports, statuses, codes = [], [], ""
    for index, path in enumerate(models):
        result = results[index]
        if isinstance(result, Report):
            reports.append(result)
            codes += f"{f'{path} ' * (len(models) > 1)}{result.details['code']}\n"
        else:
            statuses.append(complain(result))
    if not reports:
        raise typer.Exit(min(statuses))
    report = reports[0] if len(models) == 1 else merged(reports)
    if statuses:  # The stored report must not read as a pass of everything that was asked.
        report.reasons.append(Reason("refused", f"{len(statuses)} of {len(models)} models could not be read"))
    if not quiet:
        write_stdout(render(report, form))
    if result_code:
        write_stdout(os.fsencode(codes))
    finish(report, None, out, *statuses)


def _verify_all(models: list[Path], options: "Options") -> Iterator[tuple[int, Result]]:
    from vestigia_nix.protocol.verify import verify

    if len(models) == 1:
        with progress(f"Queries of {models[0]}") as advance:
            yield 0, verify(models[0], options, advance)
        return

    def verify_batch(indices: range) -> dict[int, Result]:
        results: dict[int, Result] = {}
        for index in indices:
            try:
                results[index] = verify(models[index], options)
            except (VestigiaError, OSError) as error:
                results[index] = error
        return results

    # Most models take less time than a fork does.
    count = min(len(models), 8 * tools.cores())
    done = 0
    with progress("Models") as advance:
        for _, results in tools.in_processes(
            verify_batch, [range(first, len(models), count) for first in range(count)]
        ):
            done += len(results)
            advance(done, len(models))
            yield from results.items()
