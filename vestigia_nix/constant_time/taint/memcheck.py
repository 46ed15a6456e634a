"""Runs a harness under memcheck, and tells what its secret caused from what it did not."""

import os
import re
import tempfile
from collections import Counter, defaultdict
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from vestigia_nix import tools
from vestigia_nix.constant_time.binary.elf import digest_of
from vestigia_nix.constant_time.binary.locations import Location, Object, Stack
from vestigia_nix.constant_time.features import feature_names
from vestigia_nix.constant_time.harness import Harness, doubts_about, launched, refuse_unmarked
from vestigia_nix.constant_time.taint.blinding import Blinding
from vestigia_nix.constant_time.taint.gdbserver import Ended, GdbServer
from vestigia_nix.constant_time.taint.run import DIVISION, TaintRun, is_undefined, sighting_of
from vestigia_nix.constant_time.taint.supervisor import MOST_COUNTED, Divides, Observed, Supervisor
from vestigia_nix.constant_time.taint.xml import Error, Frame, Output, read_xml
from vestigia_nix.deadline import Deadline
from vestigia_nix.errors import MissingTool, Refused
from vestigia_nix.report.model import TOOL_FAILURE, Reason

_OPTIONS = (
    "--tool=memcheck",
    "--command-line-only=yes",  # A user's .valgrindrc could switch the checks off.
    "--default-suppressions=no",  # They hide every branch in zlib's deflate, for one.
    "--vex-guest-chase=no",  # It fuses `a && b` into one branch, which a defined false b makes defined.
    "--expensive-definedness-checks=yes",
    "--error-limit=no",
    "--num-callers=24",
    "--read-inline-info=no",
    "--show-leak-kinds=none",
    "--errors-for-leak-kinds=none",
    "--run-libc-freeres=no",
    "--run-cxx-freeres=no",
    "--xml=yes",
    "--vgdb=yes",
    "--vgdb-stop-at=startup",
    "--vgdb-poll=0",
)
# Without these, a register's shadow may be stale at a breakpoint. They cost up to twice the time.
_EXACT = ("--px-default=allregs-at-each-insn", "--px-file-backed=allregs-at-each-insn")
_FRAMES_THAT_TELL_ERRORS_APART = 4


def valgrind_for(harness: Harness) -> tuple[list[str | Path], dict[str, str]]:
    """The command that starts memcheck, and the variables that it needs."""
    if not harness.sysroot:
        return [tools.find("valgrind")], {}
    variable = f"VESTIGIA_VALGRIND_LIB_{harness.architecture.upper()}"
    folder = Path(os.environ.get(variable) or harness.sysroot / "usr/libexec/valgrind")
    tool = folder / f"memcheck-{'arm64' if harness.architecture == 'aarch64' else 'amd64'}-linux"
    if not tool.exists():
        raise MissingTool(
            f"taint on {harness.architecture} needs {tool.name}: unpack its valgrind, libc6 and libc6-dbg "
            f"into a folder and set VESTIGIA_SYSROOT_{harness.architecture.upper()} to it, or set {variable}"
        )
    return [*harness.emulator(), tool], {"VALGRIND_LIB": str(folder), "VALGRIND_LAUNCHER": str(tool)}


class Execution(NamedTuple):
    status: int | None
    observed: Observed
    output: Output
    reasons: list[Reason]
    complaints: list[str]


class _Memcheck:
    def __init__(self, harness: Harness, must_reach: tuple[str, ...], deadline: Deadline, scratch: Path) -> None:
        self._harness, self._must_reach, self._deadline, self._scratch = harness, must_reach, deadline, scratch
        self._blinding = Blinding(harness, scratch / "blinded")
        self._exact = harness.sysroot is not None  # Under emulation, starting twice costs more.
        self._digest_of = cache(digest_of)

    def execute(self, *, unmark: bool) -> Execution:
        while True:
            folder = Path(tempfile.mkdtemp(dir=self._scratch))
            try:
                status, observed, complaints, pid = self._supervise(folder, unmark=unmark)
            except Divides:
                self._exact = True
                continue
            log = (folder / "log").read_text(errors="replace") if (folder / "log").exists() else ""
            unreadable = self._blinding.unreadable_in(log)
            if not unreadable or not self._blinding.add(unreadable):
                break
        if status is None:
            return Execution(None, observed, Output(), doubts_about(None, "taint"), complaints)
        try:
            output = read_xml(folder / f"{pid}.xml")
        except (Refused, FileNotFoundError):
            return Execution(None, observed, Output(), [_failure(log, complaints, unreadable)], complaints)
        reasons = doubts_about(status, "taint")
        _discount(output.errors, observed.earlier_errors)
        for error in output.errors:
            if error.kind == "SyscallParam":  # memcheck names the instruction after the call.
                top, size = error.stack[0], 2 if self._harness.architecture == "x86_64" else 4
                error.stack = (top._replace(address=top.address - size), *error.stack[1:])
        for child in sorted(set(folder.glob("*.xml")) - {folder / f"{pid}.xml"}):
            reasons.append(Reason("forked", "the harness forked, and taint cannot watch all that a child does"))
            with suppress(Refused):
                output.errors += read_xml(child).errors
        output.errors += _division_errors(observed)
        return Execution(status, observed, output, reasons, complaints)

    def _supervise(self, folder: Path, *, unmark: bool) -> tuple[int | None, Observed, list[str], int]:
        harness, escaped = self._harness, str(folder).replace("%", "%%")
        valgrind, variables = valgrind_for(harness)
        files = (f"--xml-file={escaped}/%p.xml", f"--log-file={escaped}/log", f"--vgdb-prefix={folder}/gdb")
        command = [*valgrind, *_OPTIONS, *_EXACT * self._exact, *files, self._blinding.program, *harness.arguments]
        with (
            launched(command, self._blinding.environment | variables) as (child, complaints),
            closing(GdbServer(child, self._deadline)) as server,
        ):
            pid = child.process.pid
            supervisor = Supervisor(
                server, pid, harness.architecture, self._must_reach, exact=self._exact, unmark=unmark
            )
            with suppress(Ended):
                server.connect(folder / "gdb")
                supervisor.follow()
            status = child.wait(self._deadline.left)
        return status, supervisor.observed, complaints, pid

    def original(self, path: Path) -> Path:
        return self._blinding.originals.get(path, path)

    def locate(self, frames: tuple[Frame, ...], observed: Observed) -> Stack:
        stack = []
        for depth, frame in enumerate(frames):
            address = frame.address + bool(depth)
            holders = [(elf.path, bias) for elf, bias in observed.objects if elf.code_at(frame.address - bias, 1)]
            # Several held it in turn if libraries were unloaded. valgrind names the right one.
            holders.sort(key=lambda holder: str(holder[0]) != frame.object)
            if holders:
                path, address = self.original(holders[0][0]), address - holders[0][1]
                holder = Object(str(path), self._digest_of(path), path == self._harness.path)
                stack.append(Location(holder, address, frame.function, frame.file, frame.line))
            elif depth:  # The unwinder has lost its way.
                break
            else:
                stack.append(Location(Object(""), address))
        return tuple(stack)


def _failure(log: str, complaints: list[str], unreadable: Path | None) -> Reason:
    if unreadable:
        remedy = "build it with -gdwarf-4, or use valgrind 3.20 or later"
        return Reason(TOOL_FAILURE, f"valgrind cannot read the debug information of {unreadable.name}; {remedy}")
    said = [*complaints, *re.findall(r"^(?:valgrind|vex|Memcheck): +(.+)", log, re.MULTILINE)]
    cause = said[0] if said else "it was killed, or the harness replaced itself with another program"
    return Reason(TOOL_FAILURE, f"valgrind did not finish: {cause}")


def _discount(errors: list[Error], listing: str) -> None:
    """Takes from each error's count what it was when memcheck made this listing, before there was a secret."""
    _, *parts = re.split(r"(\d+) errors in context \d+ of \d+:", listing)
    by_top = defaultdict(list)
    for error in errors:
        by_top[error.stack[0].address].append(error)
    for count, text in zip(parts[::2], parts[1::2], strict=True):
        addresses = [int(address, 16) for address in re.findall(r" (?:at|by) (0x\w+): ", text)]
        for error in by_top[addresses[0]] if addresses else ():
            top = [frame.address for frame in error.stack[:_FRAMES_THAT_TELL_ERRORS_APART]]
            if error.what in text and addresses[: len(top)] == top:
                error.count -= int(count)
                break


def _division_errors(observed: Observed) -> list[Error]:
    return [
        Error(
            DIVISION,
            "Division of uninitialised value(s)",
            tuple(Frame(address, "", None, None, None) for address in stack),
            "",
            observed.divisions[stack[0]],
        )
        for stack in observed.division_stacks
    ]


def _tally(memcheck: _Memcheck, execution: Execution) -> tuple[list[Stack], Counter[tuple[str, Stack]]]:
    stacks = [memcheck.locate(error.stack, execution.observed) for error in execution.output.errors]
    counts: Counter[tuple[str, Stack]] = Counter()
    for error, stack in zip(execution.output.errors, stacks, strict=True):
        counts[error.kind, stack[:_FRAMES_THAT_TELL_ERRORS_APART]] += error.count
    return stacks, counts


def taint(harness: Harness, must_reach: tuple[str, ...], deadline: Deadline) -> TaintRun:
    with tempfile.TemporaryDirectory(prefix="vestigia-") as scratch:
        memcheck = _Memcheck(harness, must_reach, deadline, Path(scratch).resolve())
        marked = memcheck.execute(unmark=False)
        observed = marked.observed
        run = TaintRun(
            str(harness.path),
            list(harness.arguments),
            harness.seed,
            harness.architecture,
            marked.output.version,
            feature_names(harness.architecture, observed.features),
            objects=sorted({str(memcheck.original(elf.path)) for elf, _ in observed.objects}),
            reached=sorted(observed.reached),
            looked_for=sorted(must_reach),
            reasons=marked.reasons,
        )
        if not observed.is_marked:
            refuse_unmarked(marked.status, marked.complaints)
            return run

        # Origin tracking is slow and loses real leaks. An error is set aside only if it is as frequent unmarked.
        stacks, counts = _tally(memcheck, marked)
        ordinary: Counter[tuple[str, Stack]] = Counter()
        if any(is_undefined(error) and error.count for error in marked.output.errors):
            unmarked = memcheck.execute(unmark=True)
            run.reasons += unmarked.reasons
            if unmarked.observed.marks_are_off:
                ordinary = _tally(memcheck, unmarked)[1]
        for error, stack in zip(marked.output.errors, stacks, strict=True):
            key = error.kind, stack[:_FRAMES_THAT_TELL_ERRORS_APART]
            is_capped = error.kind == DIVISION and error.count == MOST_COUNTED
            run.sightings.append(sighting_of(error, stack, is_unrelated=counts[key] <= ordinary[key] and not is_capped))
        return run
