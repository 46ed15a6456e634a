from pathlib import Path
from typing import Annotated, Any

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import reporting, with_options
from vestigia_nix.report.model import Report

SETTINGS = binary.PANEL


@reporting
@with_options(binary.policy_options, binary.time_limit)
def command(
    dumps: Annotated[list[Path], typer.Argument(metavar="DUMP...", help="Runs with different secrets.")],
    *,
    controls: binary.Controls = None,
    designed: Annotated[
        list[Path] | None,
        typer.Option(metavar="DUMP", help="A run with an unusual secret, compared for branches alone."),
    ] = None,
    **options: Any,
) -> Report:
    """Find where recorded runs differ.

    Example: vestigia diff --control again.dump 1.dump 2.dump 3.dump
    """
    from vestigia_nix.constant_time import verbs

    return verbs.diff(dumps, controls=controls or [], designed=designed or [], **options)
