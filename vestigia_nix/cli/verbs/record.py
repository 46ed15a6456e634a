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
    dump: Annotated[Path, typer.Option("--dump", metavar="FILE", help="Where the summary of the run goes.")],
    seed: binary.Seed = None,
    mutate: binary.Mutate = False,
    secret: binary.Secret = None,
    public: binary.Public = None,
    secret_file: binary.SecretFile = None,
    randomness: binary.RandomnessOption = None,
    cpu: binary.Cpu = "max",
    contract: binary.Contract = None,
    watch: binary.Watch = None,
    save_publics: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the bytes at each public mark.")
    ] = None,
    publics: Annotated[Path | None, typer.Option(metavar="FILE", help="Go on with these at each public mark.")] = None,
    timeout: TimeoutOption = binary.TIMEOUT,
) -> Report:
    """Summarise one execution under QEMU, for `diff`.

    Example: vestigia record --dump 1.dump -- ./harness 1
    """
    from vestigia_nix.constant_time import verbs

    return verbs.record(
        harness_command,
        dump=dump,
        seed=seed,
        mutate=mutate,
        secret=secret,
        public=public,
        secret_file=secret_file,
        randomness=randomness,
        cpu=cpu,
        contract=contract,
        watch=watch,
        save_publics=save_publics,
        publics=publics,
        timeout=timeout,
    )
