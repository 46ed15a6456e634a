from pathlib import Path
from typing import Annotated

import typer

from vestigia_nix.cli import binary
from vestigia_nix.cli.output import FormatOption, OutOption, TimeoutOption, finish
from vestigia_nix.report.forms import Form

SETTINGS = binary.PANEL


def command(
    harness_command: binary.Command,
    *,
    folder: Annotated[Path | None, typer.Option("--dir", metavar="DIR", help="Keep the run, for `read`.")] = None,
    seed: binary.Seed = None,
    objects: binary.Objects = None,
    must_reach: binary.MustReach = None,
    accept: binary.Accept = None,
    write_accept: binary.WriteAccept = None,
    timeout: TimeoutOption = binary.TIMEOUT,
    form: FormatOption = Form.TEXT,
    out: OutOption = None,
) -> None:
    """Follow the secret through one run under memcheck.

    Example: vestigia run --dir kept -- ./harness 1
    """
    from vestigia_nix.constant_time.harness import Deadline, Harness
    from vestigia_nix.constant_time.judgement import judge
    from vestigia_nix.constant_time.taint.evidence import taint_evidence
    from vestigia_nix.constant_time.taint.memcheck import taint
    from vestigia_nix.constant_time.taint.run import keep

    policy = binary.policy_of(objects, must_reach, accept, write_accept)
    run = taint(Harness.from_command(harness_command).seeded(seed), policy.scope.must_reach, Deadline(timeout))
    if folder:
        keep(run, folder)
    finish(judge("run", [taint_evidence([run], policy.scope)], policy), form, out)
