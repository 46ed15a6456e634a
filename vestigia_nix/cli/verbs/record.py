from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import FormatOption, OutOption, TimeoutOption, finish
from vestigia_nix.errors import Refused
from vestigia_nix.report.forms import Form
from vestigia_nix.report.model import Report

SETTINGS = binary.PANEL

_PUBLICS_SCHEMA = "vestigia/publics-v1"


def command(
    harness_command: binary.Command,
    *,
    dump_path: Annotated[Path, typer.Option("--dump", metavar="FILE", help="Where the summary of the run goes.")],
    seed: binary.Seed = None,
    mutate: binary.Mutate = False,
    cpu: binary.Cpu = "max",
    contract: binary.Contract = None,
    watch: binary.Watch = None,
    save_publics: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the bytes at each public mark.")
    ] = None,
    publics: Annotated[Path | None, typer.Option(metavar="FILE", help="Go on with these at each public mark.")] = None,
    timeout: TimeoutOption = binary.TIMEOUT,
    form: FormatOption = Form.TEXT,
    out: OutOption = None,
) -> None:
    """Summarise one execution under QEMU, for `diff`.

    Example: vestigia record --dump 1.dump -- ./harness 1
    """
    from vestigia_nix.constant_time import stored
    from vestigia_nix.constant_time.differential.record import record
    from vestigia_nix.constant_time.harness import Deadline, Harness, refuse_unmarked

    if mutate and seed is None:
        raise Refused("--mutate needs --seed: run 1 keeps the harness's own secret, and each other run gets its own")
    if publics and save_publics:
        raise Refused("the first run takes --save-publics and the others --publics, but no run takes both")
    harness = Harness.from_command(harness_command).seeded(seed)
    settings = binary.settings_of(harness, cpu, contract, watch, mutate=mutate and seed != 1)
    given = stored.load(publics, _PUBLICS_SCHEMA, "a file of public values") if publics else None
    dump, revealed, complaints = record(harness, settings, Deadline(timeout), given)
    header = dump.header
    if not header.secret_marks:
        refuse_unmarked(header.status, complaints)
    dump.save(dump_path)
    if save_publics:
        stored.store(save_publics, _PUBLICS_SCHEMA, revealed)
    coverage = {
        "architecture": header.architecture,
        "contract": header.contract,
        "qemu": header.qemu,
        "cpu": header.cpu,
    }
    finish(Report("record", harness.path.name, reasons=header.reasons, coverage=coverage), form, out)
