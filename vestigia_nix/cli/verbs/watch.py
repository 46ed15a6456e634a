from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import TimeoutOption
from vestigia_nix.delivery import guarding_files

SETTINGS = binary.PANEL


def command(
    harness_command: binary.Command,
    *,
    contract: Annotated[str, typer.Option(metavar="NAME", help="`arm-dit` or `intel-doitm`.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where the list goes, as JSON.")],
    cpu: binary.Cpu = "max",
    timeout: TimeoutOption = binary.TIMEOUT,
) -> None:
    """List the instructions of a harness and its libraries that are outside a contract.

    Example: vestigia watch --contract intel-doitm --out outside.json -- ./harness
    """
    from vestigia_nix.constant_time import verbs

    with guarding_files({"command": harness_command, "out": out}):
        print(verbs.watch(harness_command, contract=contract, out=out, cpu=cpu, timeout=timeout))
