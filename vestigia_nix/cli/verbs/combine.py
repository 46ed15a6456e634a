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
    *,
    kept: Annotated[list[Path] | None, typer.Option(metavar="DIR", help="A run that `run --dir` kept.")] = None,
    dumps: Annotated[
        list[Path] | None, typer.Option("--dump", metavar="DUMP", help="A run that `record` made.")
    ] = None,
    controls: binary.Controls = None,
    **options: Any,
) -> Report:
    """Make the report of `check` from runs that were made separately, as Nix makes them.

    Example: vestigia combine --kept kept-1 --dump 1.dump --dump 2.dump --control again.dump
    """
    from vestigia_nix.constant_time import verbs

    return verbs.combine(kept=kept or [], dumps=dumps or [], controls=controls or [], **options)
