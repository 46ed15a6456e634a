from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import TimeoutOption, reporting
from vestigia_nix.report.model import Report

SETTINGS = binary.PANEL


@reporting
def command(
    dumps: Annotated[list[Path], typer.Argument(metavar="DUMP...", help="Runs with different secrets.")],
    *,
    controls: binary.Controls = None,
    designed: Annotated[
        list[Path] | None,
        typer.Option(metavar="DUMP", help="A run with an unusual secret, compared for branches alone."),
    ] = None,
    objects: binary.Objects = None,
    must_reach: binary.MustReach = None,
    accept: binary.Accept = None,
    write_accept: binary.WriteAccept = None,
    baseline: binary.Baseline = None,
    baseline_cell: binary.BaselineCell = None,
    timeout: TimeoutOption = binary.TIMEOUT,
) -> Report:
    """Find where recorded runs differ.

    Example: vestigia diff --control again.dump 1.dump 2.dump 3.dump
    """
    from vestigia_nix.constant_time import verbs

    return verbs.diff(
        dumps,
        controls=controls or [],
        designed=designed or [],
        objects=objects,
        must_reach=must_reach,
        accept=accept,
        write_accept=write_accept,
        baseline=baseline,
        baseline_cell=baseline_cell,
        timeout=timeout,
    )
