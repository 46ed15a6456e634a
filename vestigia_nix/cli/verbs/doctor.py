import os
import re
import sys

import typer

from vestigia_nix import tools
from vestigia_nix.errors import MissingTool
from vestigia_nix.version import version

SETTINGS = {"rich_help_panel": "Set-up"}


def command() -> None:
    """Say which tools were found, whether they work, and how to get the rest.

    It tries each level on a planted fault. The exit status is 2 if one does not work for this machine's architecture.

    Example: vestigia doctor
    """
    from vestigia_nix.cli import trials

    print(f"vestigia {version()}, Python {sys.version.split()[0]}, {os.uname().machine}\n\nTools")
    for name in tools.TOOLS:
        _print_tool(name)
    print("\nTrials, each of which must find a planted fault", flush=True)
    obstacles = [_print_trial(*trial) for trial in trials.native()]
    print("\nParts for harnesses of other architectures, if you have any")
    for trial in trials.foreign():
        _print_trial(*trial)
    raise typer.Exit(2 if any(obstacles) else 0)


def _print_tool(name: str) -> None:
    try:
        path = tools.find(name)
        said = tools.run([path, "--version"], timeout=30).stdout.decode(errors="replace")
    except (MissingTool, OSError) as error:
        if _is_needed(name):
            print(f"  missing  {name:<13} {error}")
    else:
        number = re.search(r"\d+(\.\d+)+", said)
        print(f"  found    {name:<13} {number[0] if number else '?':<8} {path}")


def _is_needed(name: str) -> bool:
    """The Nix package comes with the plugin built."""
    return name != "pkg-config" or not os.environ.get("VESTIGIA_PLUGIN")


def _print_trial(title: str, obstacle: str | None) -> str | None:
    print(f"  no       {title}: {obstacle}" if obstacle else f"  ok       {title}", flush=True)
    return obstacle
