"""The `vestigia` command: finds the verb, and turns every failure into a message and an exit status."""

import atexit
import gc
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from vestigia_nix import tools
from vestigia_nix.cli.output import complain, sparing_inputs
from vestigia_nix.errors import VestigiaError

_VERBS = sorted(path.stem.replace("_", "-") for path in Path(__file__).with_name("verbs").glob("[a-z]*.py"))


def _print_version(wanted: bool) -> None:
    if wanted:
        from vestigia_nix.version import version

        print("vestigia", version())
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Ask whether a binary leaks its secrets, a protocol can be broken, or a nonce can repeat.

    Exit status: 0 pass, 1 findings, 2 bad usage or refused input, 3 inconclusive.
    """


def _application(arguments: list[str]) -> typer.Typer:
    application = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown")
    application.callback()(_root)
    for verb in [name for name in arguments[:1] if name in _VERBS] or _VERBS:
        module = import_module(f"vestigia_nix.cli.verbs.{verb.replace('-', '_')}")
        application.command(verb, **getattr(module, "SETTINGS", {}))(sparing_inputs(module.command))
    return application


def main() -> NoReturn:
    # Our data has few cycles, and collecting at the default pace costs large inputs a third of their time.
    gc.set_threshold(200_000, 50, 100)
    atexit.register(gc.freeze)
    tools.stop_children_on_signals()
    try:
        _application(sys.argv[1:])(prog_name="vestigia")
    except (VestigiaError, OSError) as error:
        sys.exit(complain(error))
    except Exception as error:
        if os.environ.get("VESTIGIA_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        print(f"vestigia: internal error: {error!r}; VESTIGIA_DEBUG=1 shows where, for a bug report", file=sys.stderr)
    sys.exit(3)
