from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix.cli.output import TimeoutOption, reporting
from vestigia_nix.report.model import Report

SETTINGS = {"rich_help_panel": "Laws in C"}


@reporting
def command(
    sources: Annotated[
        list[Path], typer.Argument(metavar="LAW.c [SOURCE.c]...", help="The law, then the code under test.")
    ],
    defines: Annotated[list[str] | None, typer.Option("-D", metavar="NAME=VALUE", help="Define a macro.")] = None,
    includes: Annotated[list[Path] | None, typer.Option("-I", metavar="DIR", help="Look for headers here.")] = None,
    cflags: Annotated[
        list[str] | None, typer.Option("--cflag", metavar="FLAG", help="Give clang a flag, such as -fwrapv.")
    ] = None,
    compile_commands: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take each file's flags from this compile_commands.json.")
    ] = None,
    malloc_succeeds: Annotated[
        bool, typer.Option("--malloc-succeeds", help="Assume that malloc and its kin do not run out of memory.")
    ] = False,
    certificate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a proof's obligations as SMT-LIB.")
    ] = None,
    replay: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a failing run's inputs as C.")] = None,
    timeout: TimeoutOption = 120,
) -> Report:
    """Prove that no run of a C law, of any length, fails an assertion or has undefined behaviour.

    Example: vestigia prove -DLIMIT=1000 --replay failure.c law.c counter.c
    """
    from vestigia_nix.law import verbs

    return verbs.prove(
        sources[0],
        sources=sources[1:],
        defines=defines or [],
        includes=includes or [],
        cflags=cflags or [],
        compile_commands=compile_commands,
        malloc_succeeds=malloc_succeeds,
        certificate=certificate,
        replay=replay,
        timeout=timeout,
    )
