from pathlib import Path
from typing import Annotated, Any

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import progress, reporting, with_options
from vestigia_nix.report.binary import Instrument
from vestigia_nix.report.model import Report

SETTINGS = binary.PANEL


@reporting
@with_options(binary.harness_options, binary.differential_options, binary.policy_options, binary.time_limit)
def command(
    harness_command: binary.Command,
    *,
    seeds: Annotated[int, typer.Option(metavar="N", help="How many secrets to try.")] = 4,
    only: Annotated[Instrument | None, typer.Option(help="Do without the other instrument.")] = None,
    **options: Any,
) -> Report:
    """Audit a harness with both instruments, over several secrets.

    In an argument, `{seed}` becomes a nine-digit number, from which the harness derives its secret.

    Example: vestigia check --must-reach crypto_scalarmult -- ./harness {seed}
    """
    from vestigia_nix.constant_time import verbs

    with progress(Path(harness_command[0]).name) as on_progress:
        return verbs.check(harness_command, seeds=seeds, only=only, on_progress=on_progress, **options)
