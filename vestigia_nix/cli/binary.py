"""The options that the binary level's verbs share."""

from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix.cli.output import TimeoutOption
from vestigia_nix.report.binary import Randomness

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
Baseline = Annotated[
    Path | None,
    typer.Option("--baseline", metavar="REPORT", help="Fail only on what this earlier JSON report lacks."),
]
BaselineCell = Annotated[
    list[str] | None,
    typer.Option("--baseline-cell", metavar="VALUE", help="If the baseline is a matrix, the cell: once for each axis."),
]
Seed = Annotated[
    int | None, typer.Option("--seed", metavar="K", min=1, help="Fill in `{seed}` as the K-th run of `check`.")
]
Cpu = Annotated[
    str,
    typer.Option(
        "--cpu",
        metavar="MODEL",
        help="The CPU that the harness is shown, such as Haswell or max,-avx512f. `check` also takes `all`.",
    ),
]
Contract = Annotated[
    str | None,
    typer.Option("--contract", metavar="NAME", help="Also judge instructions by `arm-dit` or `intel-doitm`."),
]
Watch = Annotated[
    Path | None, typer.Option("--watch", metavar="FILE", help="The contract, as `vestigia watch` listed it.")
]
Mutate = Annotated[bool, typer.Option("--mutate", help="Replace the marked bytes, for a harness with a fixed secret.")]
Secret = Annotated[
    list[str] | None,
    typer.Option(
        "--secret",
        metavar="MARK",
        help="Mark a secret from outside: `FUNCTION:argN[SIZE]`, `FUNCTION:argN[SIZE]@return`, `FUNCTION:argN` or "
        "`FUNCTION:return`. SIZE is a number or another `argN`.",
    ),
]
Public = Annotated[
    list[str] | None,
    typer.Option("--public", metavar="MARK", help="Declassify from outside, in the forms of `--secret`."),
]
SecretFile = Annotated[
    list[Path] | None, typer.Option("--secret-file", metavar="PATH", help="Whatever is read from this file is secret.")
]
RandomnessOption = Annotated[
    Randomness | None,
    typer.Option(
        "--randomness",
        help="Take all of the system's randomness as this. By default it is secret after the first mark.",
    ),
]
Controls = Annotated[
    list[Path] | None, typer.Option("--control", metavar="DUMP", help="A repeat of the first run, to expose noise.")
]


# Groups of options, for `with_options`.


def harness_options(
    *,
    secret: Secret = None,
    public: Public = None,
    secret_file: SecretFile = None,
    randomness: RandomnessOption = None,
    cpu: Cpu = "max",
) -> None:
    """What a harness is shown, and what in it is secret."""


def differential_options(*, mutate: Mutate = False, contract: Contract = None, watch: Watch = None) -> None:
    """What a run under QEMU varies and watches."""


def policy_options(
    *,
    objects: Objects = None,
    must_reach: MustReach = None,
    accept: Accept = None,
    write_accept: WriteAccept = None,
    baseline: Baseline = None,
    baseline_cell: BaselineCell = None,
) -> None:
    """Which findings count."""


def time_limit(*, timeout: TimeoutOption = TIMEOUT) -> None:
    """How long the verb may take."""
