from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import FormatOption, OutOption, TimeoutOption, finish
from vestigia_nix.errors import Refused
from vestigia_nix.report.forms import Form

SETTINGS = binary.PANEL


def command(
    dumps: Annotated[list[Path], typer.Argument(metavar="DUMP...", help="Runs with different secrets.")],
    *,
    controls: binary.Controls = None,
    designed: Annotated[
        list[Path] | None,
        typer.Option(metavar="DUMP", help="A run with an unusual secret, compared for branches alone."),
    ] = None,
    objects: binary.Objects = None,
    must_reach: binary.MustReach = None,
    accept: binary.Accept = None,
    write_accept: binary.WriteAccept = None,
    timeout: TimeoutOption = binary.TIMEOUT,
    form: FormatOption = Form.TEXT,
    out: OutOption = None,
) -> None:
    """Find where recorded runs differ.

    Example: vestigia diff --control again.dump 1.dump 2.dump 3.dump
    """
    from vestigia_nix.constant_time.differential.dump import Dump
    from vestigia_nix.constant_time.differential.evidence import differential_evidence
    from vestigia_nix.constant_time.judgement import judge

    if len(dumps) + len(designed or ()) < 2:
        raise Refused("a comparison needs at least two dumps")
    policy = binary.policy_of(objects, must_reach, accept, write_accept)
    with binary.time_limit(timeout):
        declared, unusual, repeats = (map(Dump.load, paths or ()) for paths in (dumps, designed, controls))
        report = judge("diff", [differential_evidence(declared, unusual, repeats, policy.scope)], policy)
    finish(report, form, out)
