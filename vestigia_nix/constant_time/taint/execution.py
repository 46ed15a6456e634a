"""Runs a harness under the tool."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from vestigia_nix import tools
from vestigia_nix.constant_time.cpu.fallback import Attempt, unhidden_features, with_fallback
from vestigia_nix.constant_time.cpu.model import Cpu
from vestigia_nix.constant_time.harness import Harness, doubts_about, launched
from vestigia_nix.constant_time.hooks import Hooks
from vestigia_nix.constant_time.outside_marks import MarkOutcomes
from vestigia_nix.constant_time.taint import tool
from vestigia_nix.constant_time.taint.log import Log, read_log
from vestigia_nix.deadline import Deadline
from vestigia_nix.report.model import TOOL_FAILURE, Reason

_OPTIONS = (
    "--tool=vestigia",
    "--command-line-only=yes",  # A user's .valgrindrc is meant for other tools.
    "--vgdb=no",
    "--quiet",
    "--quick-after=1000000",  # Blocks of code. A shorter run would not make up for translating its code again.
)
PRECISE = "--quick-after=-1"
# A run that ends with one of these is repeated in a slower way.
_REMEDIES = {
    "needs-precise-rules": PRECISE,
    "needs-exact-faults": "--exact-faults=yes",
    "vex-failed": "--vex-guest-max-insns=2",  # Most likely, a block of code overflowed one of its buffers.
}


class Execution(NamedTuple):
    status: int | None  # None if the harness did not get to its end.
    log: Log
    reasons: list[Reason]
    complaints: list[str]  # What valgrind, QEMU or the loader said on stderr.
    cpu: Cpu  # What the harness was shown in the end.
    outside_marks: MarkOutcomes
    without_debug_information: list[str]


def execute(harness: Harness, options: Sequence[str], deadline: Deadline) -> Execution:
    """The options are the tool's own; valgrind-tool/main.c lists them."""

    def attempt(shown: Harness) -> Attempt[Execution]:
        done = _execute(shown, options, deadline)
        return Attempt(done, done.status, done.reasons, done.log.illegal, done.log.objects)

    execution, reasons = with_fallback(harness, "taint", attempt)
    reasons += unhidden_features(harness, execution.log.probes, execution.log.illegal)
    return execution._replace(reasons=reasons)


def _execute(harness: Harness, options: Sequence[str], deadline: Deadline) -> Execution:
    program = tool.build(harness)
    # valgrind insists on knowing its launcher. It would preload a library from VALGRIND_LIB, which this tool lacks.
    environment = harness.environment | {"VALGRIND_LAUNCHER": str(program), "VALGRIND_LIB": "/nonexistent"}
    hooks = Hooks(harness)
    with tempfile.TemporaryDirectory(prefix="vestigia-") as scratch, hooks.serving() as socket:
        folder = Path(scratch).resolve()
        command: tools.Command = [
            *(harness.emulator() if harness.sysroot else []),
            program,
            *_OPTIONS,
            f"--log-file={str(folder).replace('%', '%%')}/%p.log",
            f"--cpu={harness.cpu.answers()}",
            f"--cpuinfo={harness.cpu.write_cpuinfo(folder)}",
            *options,
            f"--hooks={socket}",
            harness.path,
            *harness.arguments,
        ]
        with launched(command, environment, pass_fds=[socket]) as (child, complaints):
            status = child.wait(deadline.left)
        own = folder / f"{child.process.pid}.log"
        log = read_log(own, harness.path)
        children = [read_log(path, harness.path) for path in sorted(folder.glob("*.log")) if path != own]

    for need, option in _REMEDIES.items():
        if option not in options and any(need in each.events for each in (log, *children)):
            return _execute(harness, [*options, option], deadline)
    log.objects = [path for path in log.objects if Path(path) != program.resolve()]
    reasons = doubts_about(status, "taint")
    if status is not None and "end" not in log.events:
        status, reasons = None, [_failure(log, complaints)]
    if "fork" in log.events:
        reasons.append(Reason("forked", "the harness forked, and taint cannot watch all that a child does"))
    reasons += [Reason("lost-secret", f"{doubt}, which taint cannot follow") for doubt in dict.fromkeys(log.doubts)]
    for each in children:
        log.leaks |= dict.fromkeys(each.leaks, len(log.marks))
    return Execution(
        status,
        log,
        reasons + hooks.doubts(),
        complaints,
        harness.cpu,
        hooks.outcomes(status),
        hooks.without_debug_information(),
    )


def _failure(log: Log, complaints: list[str]) -> Reason:
    if log.failure:
        return Reason(TOOL_FAILURE, log.failure)
    said = [*log.complaints, *complaints]
    cause = said[0] if said else "it was killed, or the harness replaced itself with another program"
    return Reason(TOOL_FAILURE, f"valgrind did not finish: {cause}")
