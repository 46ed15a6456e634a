from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import TimeoutOption, reporting
from vestigia_nix.report.model import Report

SETTINGS = binary.PANEL


@reporting
def command(
    paths: Annotated[list[Path], typer.Argument(metavar="DIR-OR-XML...", help="Kept runs, or memcheck's XML.")],
    *,
    objects: binary.Objects = None,
    must_reach: binary.MustReach = None,
    accept: binary.Accept = None,
    write_accept: binary.WriteAccept = None,
    baseline: binary.Baseline = None,
    baseline_cell: binary.BaselineCell = None,
    timeout: TimeoutOption = binary.TIMEOUT,
) -> Report:
    """Make one report of several taint runs.

    Example: vestigia read --object libsodium kept-1 kept-2
    """
    from vestigia_nix.constant_time import verbs

    return verbs.read(
        paths,
        objects=objects,
        must_reach=must_reach,
        accept=accept,
        write_accept=write_accept,
        baseline=baseline,
        baseline_cell=baseline_cell,
        timeout=timeout,
    )
