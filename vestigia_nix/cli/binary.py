"""The options that the binary level's verbs share."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vestigia_nix.errors import VestigiaError

if TYPE_CHECKING:
    from vestigia_nix.constant_time.differential.record import Settings
    from vestigia_nix.constant_time.harness import Harness
    from vestigia_nix.constant_time.judgement import Policy

PANEL = {"rich_help_panel": "Binary: does execution depend on a secret?"}
TIMEOUT = 600

Command = Annotated[list[str], typer.Argument(metavar="-- HARNESS ARG...", help="The harness and its arguments.")]
Objects = Annotated[
    list[str] | None, typer.Option("--object", metavar="TEXT", help="Audit only objects with this in their path.")
]
MustReach = Annotated[
    list[str] | None,
    typer.Option("--must-reach", metavar="SYMBOL", help="Be inconclusive unless this function runs after the mark."),
]
Accept = Annotated[Path | None, typer.Option("--accept", metavar="FILE", help="Findings that were judged harmless.")]
WriteAccept = Annotated[
    Path | None, typer.Option("--write-accept", metavar="FILE", help="Add the findings to this accept-list, as drafts.")
]
Seed = Annotated[
    int | None, typer.Option("--seed", metavar="K", min=1, help="Fill in `{seed}` as the K-th run of `check`.")
]
Cpu = Annotated[str, typer.Option("--cpu", metavar="MODEL", help="The CPU that QEMU shows the harness.")]
Contract = Annotated[
    str | None,
    typer.Option("--contract", metavar="NAME", help="Also judge instructions by `arm-dit` or `intel-doitm`."),
]
Watch = Annotated[
    Path | None, typer.Option("--watch", metavar="FILE", help="The contract, as `vestigia watch` listed it.")
]
Mutate = Annotated[bool, typer.Option("--mutate", help="Replace the marked bytes, for a harness with a fixed secret.")]
Controls = Annotated[
    list[Path] | None, typer.Option("--control", metavar="DUMP", help="A repeat of the first run, to expose noise.")
]


def policy_of(
    objects: list[str] | None, must_reach: list[str] | None, accept: Path | None, draft: Path | None
) -> "Policy":
    from vestigia_nix.constant_time.evidence import Scope
    from vestigia_nix.constant_time.judgement import Policy

    if accept:  # A mistake in it is worth knowing before the analysis.
        from vestigia_nix.constant_time.judgement.accept import read

        read(accept)
    return Policy(Scope(tuple(objects or ()), tuple(must_reach or ())), accept, draft)


def settings_of(harness: "Harness", cpu: str, contract: str | None, watch: Path | None, *, mutate: bool) -> "Settings":
    from vestigia_nix.constant_time.differential.record import Settings

    if watch:
        from vestigia_nix.constant_time.differential.watch import read_watch

        return Settings(cpu, read_watch(watch, contract, harness.architecture), mutate)
    if contract:
        from vestigia_nix.constant_time.differential.oracle import Oracle

        return Settings(cpu, Oracle(contract, harness.architecture), mutate)
    return Settings(cpu, None, mutate)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """For the verbs that only read runs, and so have no harness to stop."""

    def expire(*_: object) -> None:
        raise VestigiaError(f"the runs were not read within {seconds:g} s; raise --timeout")

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
