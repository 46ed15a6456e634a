from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import TimeoutOption, progress, reporting
from vestigia_nix.report.binary import Instrument
from vestigia_nix.report.model import Report

SETTINGS = binary.PANEL


@reporting
def command(
    harness_command: binary.Command,
    *,
    seeds: Annotated[int, typer.Option(metavar="N", help="How many secrets to try.")] = 4,
    only: Annotated[Instrument | None, typer.Option(help="Do without the other instrument.")] = None,
    mutate: binary.Mutate = False,
    secret: binary.Secret = None,
    public: binary.Public = None,
    secret_file: binary.SecretFile = None,
    randomness: binary.RandomnessOption = None,
    cpu: binary.Cpu = "max",
    contract: binary.Contract = None,
    watch: binary.Watch = None,
    objects: binary.Objects = None,
    must_reach: binary.MustReach = None,
    accept: binary.Accept = None,
    write_accept: binary.WriteAccept = None,
    baseline: binary.Baseline = None,
    baseline_cell: binary.BaselineCell = None,
    timeout: TimeoutOption = binary.TIMEOUT,
) -> Report:
    """Audit a harness with both instruments, over several secrets.

    In an argument, `{seed}` becomes a nine-digit number, from which the harness derives its secret.

    Example: vestigia check --must-reach crypto_scalarmult -- ./harness {seed}
    """
    from vestigia_nix.constant_time import verbs

    with progress(Path(harness_command[0]).name) as on_progress:
        return verbs.check(
            harness_command,
            seeds=seeds,
            only=only,
            mutate=mutate,
            secret=secret,
            public=public,
            secret_file=secret_file,
            randomness=randomness,
            cpu=cpu,
            contract=contract,
            watch=watch,
            objects=objects,
            must_reach=must_reach,
            accept=accept,
            write_accept=write_accept,
            baseline=baseline,
            baseline_cell=baseline_cell,
            timeout=timeout,
            on_progress=on_progress,
        )
