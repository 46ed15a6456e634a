"""Decides one law: compiles it, runs the portfolio until the time-out, and makes the report."""

import gc
import math
import mmap
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from vestigia_nix import tools
from vestigia_nix.deadline import Deadline, OutOfTime
from vestigia_nix.errors import Refused, ToolFailure
from vestigia_nix.law import reporting
from vestigia_nix.law.assumptions import assumptions
from vestigia_nix.law.encoding.inlining import MOST_INSTRUCTIONS, TooLarge
from vestigia_nix.law.encoding.library import missing_functions
from vestigia_nix.law.front.claims import claims_of
from vestigia_nix.law.front.clang import Build
from vestigia_nix.law.front.flags import from_database
from vestigia_nix.law.front.ir import Unsupported
from vestigia_nix.law.front.program import compile_program
from vestigia_nix.law.portfolio import Outcome, seek_failure, seek_proof
from vestigia_nix.report.law import LawReport
from vestigia_nix.report.model import TIMEOUT, TOOL_FAILURE, Reason

_RECURSION_LIMIT = 200_000  # Terms can be deep, and Python's own calls take no room on the C stack.


class Result(NamedTuple):
    report: LawReport
    certificate: str | None
    replay: str | None


class _Depth:
    """How many iterations of each loop the search has cleared, in memory that outlives the worker."""

    def __init__(self) -> None:
        self.shared = mmap.mmap(-1, 4)

    @property
    def value(self) -> int:
        return int.from_bytes(self.shared[:4])

    def raise_to(self, depth: int) -> None:
        self.shared[:4] = max(depth, self.value).to_bytes(4)

    def __str__(self) -> str:
        if not self.value:
            return "the search had not yet cleared the first iteration"
        times = "1 time" if self.value == 1 else f"{self.value} times"
        return f"no run fails that takes each long loop at most {times}"


def prove(
    sources: Sequence[Path],
    flags: Sequence[str],
    *,
    timeout: float,
    with_certificate: bool = False,
    replay_name: str = "replay.c",
    compile_commands: Path | None = None,
    malloc_succeeds: bool = False,
) -> Result:
    project_flags = from_database(compile_commands, sources, flags) if compile_commands else {}
    build, depth = Build(sources, flags, Deadline(timeout), project_flags), _Depth()
    program = None
    try:
        program = compile_program(build, malloc_succeeds=malloc_succeeds)
        if not program.sv_comp:
            claims_of(program)  # Once, for both workers.
        with tempfile.TemporaryDirectory(prefix="vestigia-") as scratch:
            outcome = _race(
                build.deadline,
                lambda: seek_proof(program, with_certificate=with_certificate),
                lambda: seek_failure(program, build, Path(scratch), depth.raise_to, replay_name),
            )
    except OutOfTime:
        outcome = _doubt(TIMEOUT, f"no verdict in {timeout:g} s; {depth}")
    except ToolFailure as failure:
        outcome = _doubt(TOOL_FAILURE, str(failure))
    coverage = outcome.coverage or reporting.coverage(None)
    if program:
        coverage.compiler, coverage.architecture = f"clang {program.law.compiler}", program.target.architecture
        coverage.assumptions = assumptions(program, build) + (coverage.assumptions or [])
    if not outcome.decided:
        coverage.depth = depth.value
        if not outcome.reasons:
            outcome = _doubt(
                "undecided",
                f"found neither a proof nor a failure; {depth}. A vestigia_invariant() in the loop may help",
            )
        if program and outcome.reasons[0].kind in (TIMEOUT, "undecided") and (names := missing_functions(program)):
            hint = f"the law may call {', '.join(names)}, which none of the source files defines"
            outcome = outcome._replace(reasons=(*outcome.reasons, Reason("unsupported", hint)))
    report = LawReport(
        subject=str(sources[0]), findings=list(outcome.findings), reasons=list(outcome.reasons), coverage=coverage
    )
    return Result(report, outcome.certificate, outcome.replay)


def _doubt(kind: str, message: str) -> Outcome:
    return Outcome(False, reasons=(Reason(kind, message),))


def _race(deadline: Deadline, *searches: Callable[[], Outcome]) -> Outcome:
    def clock() -> Outcome:
        time.sleep(deadline.left)
        raise OutOfTime

    def work(search: Callable[[], Outcome]) -> Outcome:
        signal.alarm(math.ceil(deadline.left) + 5)  # Ends it even if its parent is killed.
        gc.disable()  # Terms last for ever and form no cycles, so collecting would only cost time.
        sys.setrecursionlimit(_RECURSION_LIMIT)
        try:
            return search()
        except TooLarge:
            raise Refused(
                f"with its calls inlined, the law exceeds the limit of {MOST_INSTRUCTIONS:,} instructions;"
                " replace the largest functions that it calls by stubs"
            ) from None
        except Unsupported as construct:
            return _doubt("unsupported", f"this is not supported: {construct}")

    undecided = {}
    with closing(tools.in_processes(work, [*searches, clock], workers=len(searches) + 1)) as outcomes:
        for index, outcome in outcomes:
            if outcome.decided:
                return outcome
            undecided[index] = outcome.reasons
            if len(undecided) == len(searches):
                break
    return Outcome(
        False, reasons=tuple(dict.fromkeys(reason for index in sorted(undecided) for reason in undecided[index]))
    )
