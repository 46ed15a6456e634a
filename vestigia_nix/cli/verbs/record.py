from pathlib import Path
from typing import Annotated, Any

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import reporting, with_options
from vestigia_nix.report.model import Report

SETTINGS = binary.PANEL


@reporting
@with_options(binary.harness_options, binary.differential_options, binary.time_limit)
def command(
    harness_command: binary.Command,
    *,
    dump: Annotated[Path, typer.Option("--dump", metavar="FILE", help="Where the summary of the run goes.")],
    seed: binary.Seed = None,
    save_publics: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the bytes at each public mark.")
    ] = None,
    publics: Annotated[Path | None, typer.Option(metavar="FILE", help="Go on with these at each public mark.")] = None,
    **options: Any,
) -> Report:
    """Summarise one execution under QEMU, for `diff`.

    Example: vestigia record --dump 1.dump -- ./harness 1
    """
    from vestigia_nix.constant_time import verbs

    return verbs.record(harness_command, dump=dump, seed=seed, save_publics=save_publics, publics=publics, **options)
