from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix.cli.model_options import AllowReplaysOption, AutoQueriesOption, Peers, PeersOption, SessionsOption
from vestigia_nix.cli.output import write_stdout

SETTINGS = {"rich_help_panel": "Protocols"}


class Language(StrEnum):
    PROVERIF = "proverif"


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A Verifpal model.", show_default=False)],
    to: Annotated[Language, typer.Option("--to", help="The verifier to write it for.", show_default=False)],
    queries: Annotated[
        list[int] | None, typer.Option("--query", metavar="N", min=1, help="Export only the N-th query. Repeatable.")
    ] = None,
    sessions: SessionsOption = None,
    allow_replays: AllowReplaysOption = False,
    peers: PeersOption = Peers.ANY,
    auto_queries: AutoQueriesOption = False,
) -> None:
    """Print a protocol model for another verifier, with the questions that `verify` asks under the same options.

    Example: vestigia export --to proverif handshake.vp > handshake.pv
    """
    from vestigia_nix.protocol.export.proverif import export
    from vestigia_nix.protocol.load import source
    from vestigia_nix.protocol.verify import Options

    options = Options(sessions, allow_replays=allow_replays, peers=peers.value, auto_queries=auto_queries)
    with source(model) as text:
        exported = export(text, options, queries or ())
    write_stdout(exported.encode())
