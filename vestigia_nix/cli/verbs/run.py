from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import TimeoutOption, reporting
from vestigia_nix.report.model import Report

SETTINGS = binary.PANEL


@reporting
def command(
    harness_command: binary.Command,
    *,
    folder: Annotated[Path | None, typer.Option("--dir", metavar="DIR", help="Keep the run, for `read`.")] = None,
    seed: binary.Seed = None,
    secret: binary.Secret = None,
    public: binary.Public = None,
    secret_file: binary.SecretFile = None,
    randomness: binary.RandomnessOption = None,
    cpu: binary.Cpu = "max",
    objects: binary.Objects = None,
    must_reach: binary.MustReach = None,
    accept: binary.Accept = None,
    write_accept: binary.WriteAccept = None,
    baseline: binary.Baseline = None,
    baseline_cell: binary.BaselineCell = None,
    timeout: TimeoutOption = binary.TIMEOUT,
) -> Report:
    """Follow the secret through one run, under valgrind.

    Example: vestigia run --dir kept -- ./harness 1
    """
    from vestigia_nix.constant_time import verbs

    return verbs.run(
        harness_command,
        folder=folder,
        seed=seed,
        secret=secret,
        public=public,
        secret_file=secret_file,
        randomness=randomness,
        cpu=cpu,
        objects=objects,
        must_reach=must_reach,
        accept=accept,
        write_accept=write_accept,
        baseline=baseline,
        baseline_cell=baseline_cell,
        timeout=timeout,
    )
