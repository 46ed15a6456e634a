from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import TimeoutOption, reporting
from vestigia_nix.report.model import Report

SETTINGS = binary.PANEL


@reporting
def command(
    *,
    kept: Annotated[list[Path] | None, typer.Option(metavar="DIR", help="A run that `run --dir` kept.")] = None,
    dumps: Annotated[
        list[Path] | None, typer.Option("--dump", metavar="DUMP", help="A run that `record` made.")
    ] = None,
    controls: binary.Controls = None,
    objects: binary.Objects = None,
    must_reach: binary.MustReach = None,
    accept: binary.Accept = None,
    write_accept: binary.WriteAccept = None,
    baseline: binary.Baseline = None,
    baseline_cell: binary.BaselineCell = None,
    timeout: TimeoutOption = binary.TIMEOUT,
) -> Report:
    """Make the report of `check` from runs that were made separately, as Nix makes them.

    Example: vestigia combine --kept kept-1 --dump 1.dump --dump 2.dump --control again.dump
    """
    from vestigia_nix.constant_time import verbs

    return verbs.combine(
        kept=kept or [],
        dumps=dumps or [],
        controls=controls or [],
        objects=objects,
        must_reach=must_reach,
        accept=accept,
        write_accept=write_accept,
        baseline=baseline,
        baseline_cell=baseline_cell,
        timeout=timeout,
    )
