"""The options that the verbs on protocol models share."""

from enum import StrEnum
from typing import Annotated

import typer


class Peers(StrEnum):
    ANY = "any"
    FIXED = "fixed"


SessionsOption = Annotated[
    int | None,
    typer.Option(
        "--sessions", metavar="N", min=1, max=16, help="Accept a search of N sessions of each principal for a proof."
    ),
]
DepthOption = Annotated[
    int | None,
    typer.Option("--depth", metavar="D", min=0, help="Search only attacks that substitute at most D values, D deep."),
]
AllowReplaysOption = Annotated[
    bool, typer.Option("--allow-replays", help="Do not count it as an attack that one message is accepted twice.")
]
PeersOption = Annotated[
    Peers, typer.Option("--peers", help="Whether principals also talk to the attacker, or only to their fixed peers.")
]
AutoQueriesOption = Annotated[
    bool, typer.Option("--auto-queries", help="Also ask about each secret, and each item that is received and used.")
]
