from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import FormatOption, OutOption, TimeoutOption, finish
from vestigia_nix.errors import Refused
from vestigia_nix.report.forms import Form

SETTINGS = binary.PANEL


def command(
    *,
    kept: Annotated[list[Path] | None, typer.Option(metavar="DIR", help="A run that `run --dir` kept.")] = None,
    dumps: Annotated[
        list[Path] | None, typer.Option("--dump", metavar="DUMP", help="A run that `record` made.")
    ] = None,
    controls: binary.Controls = None,
    objects: binary.Objects = None,
    must_reach: binary.MustReach = None,
    accept: binary.Accept = None,
    write_accept: binary.WriteAccept = None,
    timeout: TimeoutOption = binary.TIMEOUT,
    form: FormatOption = Form.TEXT,
    out: OutOption = None,
) -> None:
    """Make the report of `check` from runs that were made separately, as Nix makes them.

    Example: vestigia combine --kept kept-1 --dump 1.dump --dump 2.dump --control again.dump
    """
    from vestigia_nix.constant_time.differential.dump import Dump
    from vestigia_nix.constant_time.differential.evidence import differential_evidence
    from vestigia_nix.constant_time.judgement import judge
    from vestigia_nix.constant_time.taint.evidence import taint_evidence
    from vestigia_nix.constant_time.taint.run import load

    if not kept and not dumps:
        raise Refused("there is nothing to combine; give --kept, --dump or both")
    policy = binary.policy_of(objects, must_reach, accept, write_accept)
    with binary.time_limit(timeout):
        evidence = [taint_evidence([load(path) for path in kept], policy.scope)] if kept else []
        if dumps:
            evidence.append(
                differential_evidence(map(Dump.load, dumps), [], map(Dump.load, controls or ()), policy.scope)
            )
        if len({each.program for each in evidence}) > 1:
            raise Refused("the kept runs and the dumps are of different programs")
        report = judge("check", evidence, policy)
    finish(report, form, out)
