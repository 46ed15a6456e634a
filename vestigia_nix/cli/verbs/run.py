from pathlib import Path
from typing import Annotated, Any

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import reporting, with_options
from vestigia_nix.report.model import Report

SETTINGS = binary.PANEL


@reporting
@with_options(binary.harness_options, binary.policy_options, binary.time_limit)
def command(
    harness_command: binary.Command,
    *,
    folder: Annotated[Path | None, typer.Option("--dir", metavar="DIR", help="Keep the run, for `read`.")] = None,
    keep_only: Annotated[bool, typer.Option("--keep-only", help="Leave the verdict to `read` or `combine`.")] = False,
    seed: binary.Seed = None,
    **options: Any,
) -> Report:
    """Follow the secret through one run, under valgrind.

    Example: vestigia run --dir kept -- ./harness 1
    """
    from vestigia_nix.constant_time import verbs

    return verbs.run(harness_command, folder=folder, keep_only=keep_only, seed=seed, **options)
