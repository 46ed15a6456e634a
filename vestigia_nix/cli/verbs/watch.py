from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import TimeoutOption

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
    from vestigia_nix.constant_time.differential.oracle import Oracle
    from vestigia_nix.constant_time.differential.record import Settings
    from vestigia_nix.constant_time.differential.watch import write_watch
    from vestigia_nix.constant_time.harness import Deadline, Harness

    harness = Harness.from_command(harness_command).seeded(1)
    count = write_watch(harness, Oracle(contract, harness.architecture), Settings(cpu), Deadline(timeout), out)
    print(f"{harness.path.name}: {count:,} instructions are outside {contract}")
