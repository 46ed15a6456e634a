import os
from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix import files
from vestigia_nix.cli.output import complain, write_stdout
from vestigia_nix.errors import Refused, VestigiaError
from vestigia_nix.report.model import worst_status

SETTINGS = {"rich_help_panel": "Protocols"}


def command(
    models: Annotated[list[Path], typer.Argument(metavar="MODEL...", help="Verifpal models.", show_default=False)],
    write: Annotated[
        bool, typer.Option("--write", "-w", help="Rewrite the files, and list those that changed.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="List the files that would change, and exit 1 if any.")
    ] = False,
) -> None:
    """Print protocol models in canonical form, comments included.

    Example: vestigia pretty --write handshake.vp
    """
    from vestigia_nix.protocol.load import source
    from vestigia_nix.protocol.syntax.parser import parse
    from vestigia_nix.protocol.syntax.pretty import pretty

    if write and check:
        raise Refused("--write and --check exclude each other")
    statuses = [0]
    for path in models:
        try:
            with source(path) as text:
                canonical = pretty(parse(text))
            if not (write or check):
                write_stdout(canonical.encode())
            elif canonical != text:
                if write:
                    files.replace(path, canonical.encode())
                write_stdout(os.fsencode(f"{path}\n"))
                statuses.append(int(check))
        except (VestigiaError, OSError) as error:
            statuses.append(complain(error))
    raise typer.Exit(worst_status(statuses))
