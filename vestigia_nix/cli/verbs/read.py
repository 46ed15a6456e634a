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
    paths: Annotated[list[Path], typer.Argument(metavar="DIR-OR-XML...", help="Kept runs, or memcheck's XML.")],
    **options: Any,
) -> Report:
    """Make one report of several taint runs.

    Example: vestigia read --object libsodium kept-1 kept-2
    """
    from vestigia_nix.constant_time import verbs

    return verbs.read(paths, **options)
