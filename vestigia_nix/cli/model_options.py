"""The options that the verbs on protocol models share."""

from typing import Annotated

import typer

SessionsOption = Annotated[
    int, typer.Option("--sessions", metavar="N", min=1, max=16, help="Search this many sessions of each principal.")
]
DepthOption = Annotated[
    int | None,
    typer.Option("--depth", metavar="D", min=0, help="Search only attacks that substitute at most D values, D deep."),
]
