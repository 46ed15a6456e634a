"""The `vestigia` command: finds the verb, and turns every failure into a message and an exit status."""

import json
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from vestigia_nix import outputs, tools
from vestigia_nix.cli.output import complain
from vestigia_nix.delivery import OUTPUT_OPTIONS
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
        application.command(verb, **getattr(module, "SETTINGS", {}))(module.command)
    return application


def _discard_earlier_results(arguments: list[str]) -> None:
    """For a command line that was refused before its verb could claim the outputs."""
    if outputs.has_claimed:
        return
    names = {f"--{name.replace('_', '-')}" for name in (*OUTPUT_OPTIONS, "also")}
    if arguments[:1] != ["record"]:
        names.remove("--dump")  # The others read dumps.
    written, others, manifests, words = [], [], [], iter(arguments)
    for word in words:
        option, has_value, value = word.partition("=")
        if option in names:
            value = value if has_value else next(words, "")
            written.append(Path(value.partition("=")[2] if option == "--also" else value))
        elif option in ("--matrix", "--parts"):
            manifests.append(Path(value if has_value else next(words, "")))
        else:
            others += [word, *words] if word == "--" else [word]
    with suppress(VestigiaError, OSError):
        # A manifest names more inputs. It may be the very thing that is malformed, so it is searched as plain text.
        listed = [path for path in written if any(_mentions(manifest, path) for manifest in manifests)]
        with outputs.claimed(written, [*outputs.named_by(others), *manifests, *listed]):
            pass


def _mentions(manifest: Path, path: Path) -> bool:
    if not manifest.is_file():
        return manifest.exists()  # A pipe cannot be read again, and may have named any file.
    names = {spell(each.name) for each in (path, path.resolve()) for spell in (os.fsencode, _as_in_json)}
    return any(name + b'"' in manifest.read_bytes() for name in names)


def _as_in_json(name: str) -> bytes:
    return json.dumps(name).encode()[1:-1]


def main() -> NoReturn:
    tools.own_this_process()
    try:
        _application(sys.argv[1:])(prog_name="vestigia")
    except SystemExit as stop:
        if stop.code == 2:
            _discard_earlier_results(sys.argv[1:])
        raise
    except (VestigiaError, OSError) as error:
        _discard_earlier_results(sys.argv[1:])
        sys.exit(complain(error))
    except Exception as error:
        if os.environ.get("VESTIGIA_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        print(f"vestigia: internal error: {error!r}; VESTIGIA_DEBUG=1 shows where, for a bug report", file=sys.stderr)
    sys.exit(3)
