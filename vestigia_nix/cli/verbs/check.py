from enum import StrEnum
from typing import Annotated

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import FormatOption, OutOption, TimeoutOption, finish, progress
from vestigia_nix.errors import Refused
from vestigia_nix.report.forms import Form

SETTINGS = binary.PANEL


class Instrument(StrEnum):
    TAINT = "taint"
    DIFFERENTIAL = "differential"


def command(
    harness_command: binary.Command,
    *,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="How many secrets to try.")] = 4,
    only: Annotated[Instrument | None, typer.Option(help="Do without the other instrument.")] = None,
    mutate: binary.Mutate = False,
    cpu: binary.Cpu = "max",
    contract: binary.Contract = None,
    watch: binary.Watch = None,
    objects: binary.Objects = None,
    must_reach: binary.MustReach = None,
    accept: binary.Accept = None,
    write_accept: binary.WriteAccept = None,
    timeout: TimeoutOption = binary.TIMEOUT,
    form: FormatOption = Form.TEXT,
    out: OutOption = None,
) -> None:
    """Audit a harness with both instruments, over several secrets.

    In an argument, `{seed}` becomes a nine-digit number, from which the harness derives its secret.

    Example: vestigia check --must-reach crypto_scalarmult -- ./harness {seed}
    """
    from vestigia_nix.constant_time.check import gather
    from vestigia_nix.constant_time.harness import Deadline, Harness
    from vestigia_nix.constant_time.judgement import judge

    if only is Instrument.TAINT and (contract or watch):
        raise Refused("only the differential judges a contract, so --only taint would leave it unchecked")
    if only is not Instrument.TAINT and seeds < 2:
        raise Refused("the differential compares at least two secrets; raise --seeds, or add --only taint")
    policy = binary.policy_of(objects, must_reach, accept, write_accept)
    harness = Harness.from_command(harness_command)
    settings = binary.settings_of(harness, cpu, contract, watch, mutate=mutate)
    instruments = [each.value for each in Instrument if only in (None, each)]
    with progress(harness.path.name) as on_progress:
        evidence = gather(harness, seeds, instruments, settings, policy.scope, Deadline(timeout), on_progress)
    finish(judge("check", evidence, policy), form, out)
