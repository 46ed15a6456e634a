import signal
from typing import Annotated

import typer

from vestigia_nix.cli.model_options import (
    AllowReplaysOption,
    AutoQueriesOption,
    DepthOption,
    Peers,
    PeersOption,
    SessionsOption,
)
from vestigia_nix.cli.output import TimeoutOption

SETTINGS = {"rich_help_panel": "Protocols"}


def command(
    sessions: SessionsOption = None,
    depth: DepthOption = None,
    allow_replays: AllowReplaysOption = False,
    peers: PeersOption = Peers.ANY,
    auto_queries: AutoQueriesOption = False,
    timeout: TimeoutOption = 30,
    stdio: Annotated[bool, typer.Option("--stdio", help="Some editors pass this; there is no other transport.")] = True,
) -> None:
    """Serve protocol models to an editor, over stdin and stdout.

    Example: vestigia lsp --sessions 3
    """
    from vestigia_nix.protocol.editor.server import serve
    from vestigia_nix.protocol.verify import Options
    from vestigia_nix.version import version

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # Unwinding would wait for the reader of stdin.
        signal.signal(number, signal.SIG_DFL)
    serve(version(), Options(sessions, depth, timeout, allow_replays, peers.value, auto_queries))
