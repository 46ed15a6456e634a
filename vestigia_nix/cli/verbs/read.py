from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import FormatOption, OutOption, TimeoutOption, finish
from vestigia_nix.report.forms import Form

SETTINGS = binary.PANEL


def command(
    paths: Annotated[list[Path], typer.Argument(metavar="DIR-OR-XML...", help="Kept runs, or memcheck's XML.")],
    *,
    objects: binary.Objects = None,
    must_reach: binary.MustReach = None,
    accept: binary.Accept = None,
    write_accept: binary.WriteAccept = None,
    timeout: TimeoutOption = binary.TIMEOUT,
    form: FormatOption = Form.TEXT,
    out: OutOption = None,
) -> None:
    """Make one report of several taint runs.

    Example: vestigia read --object libsodium kept-1 kept-2
    """
    from vestigia_nix.constant_time.judgement import judge
    from vestigia_nix.constant_time.taint.evidence import taint_evidence
    from vestigia_nix.constant_time.taint.run import load

    policy = binary.policy_of(objects, must_reach, accept, write_accept)
    with binary.time_limit(timeout):
        report = judge("read", [taint_evidence([load(path) for path in paths], policy.scope)], policy)
    finish(report, form, out)
