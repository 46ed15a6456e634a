from pathlib import Path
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
from vestigia_nix.cli.output import TimeoutOption, write_stdout
from vestigia_nix.errors import Refused, VestigiaError

SETTINGS = {"rich_help_panel": "Protocols"}


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A Verifpal model.", show_default=False)],
    attack: Annotated[
        int | None, typer.Option("--attack", metavar="N", min=1, help="Draw the attack on the N-th query instead.")
    ] = None,
    sessions: SessionsOption = None,
    depth: DepthOption = None,
    allow_replays: AllowReplaysOption = False,
    peers: PeersOption = Peers.ANY,
    auto_queries: AutoQueriesOption = False,
    timeout: TimeoutOption = 120,
) -> None:
    """Draw a protocol model, or an attack on it, as a Mermaid sequence diagram.

    Example: vestigia diagram --attack 1 handshake.vp
    """
    from vestigia_nix.protocol import diagram
    from vestigia_nix.protocol.load import load, source
    from vestigia_nix.protocol.questions import automatic_queries
    from vestigia_nix.protocol.syntax.parser import parse
    from vestigia_nix.protocol.verify import Analysis, Options

    with source(model) as text:
        tree = parse(text)
        loaded = load(tree)
    if attack is None:
        write_stdout(diagram.of_model(tree).encode())
        return
    if auto_queries:
        loaded = load(tree, automatic_queries(loaded))
    queries = loaded.queries
    if attack > len(queries):
        raise Refused(f"--attack {attack}: the queries of {model} end at number {len(queries)}")
    loaded.queries = queries[attack - 1 : attack]
    analysis = Analysis(loaded, Options(sessions, depth, timeout, allow_replays, peers.value))
    analysis.run_in_time()
    report = analysis.report(str(model), text)
    if report.reasons and not report.findings:
        raise VestigiaError(report.reasons[0].message)
    if not report.findings:
        query = report.queries[0]
        raise Refused(f"there is no attack to draw: `{query.query}` holds ({query.coverage})")
    write_stdout(diagram.of_attack(report.findings[0].attack).encode())
