"""Takes memcheck's XML, made elsewhere, for a taint run. It can show leaks, but never that there are none."""

from pathlib import Path

from vestigia_nix.constant_time.binary.locations import Location, Object, Stack
from vestigia_nix.constant_time.taint.run import Sighting, TaintRun
from vestigia_nix.constant_time.taint.xml import Error, Frame, read_xml
from vestigia_nix.report.model import Reason

# The errors of memcheck that an undefined value causes, as kinds of finding. Any other error is a fault.
_UNDEFINED = {"UninitCondition": "control", "UninitValue": "address", "SyscallParam": "syscall"}


def _sighting_of(error: Error, stack: Stack, *, is_unrelated: bool) -> Sighting:
    if error.kind not in _UNDEFINED or "unaddressable" in error.what:
        return Sighting("faults", error.what, stack)
    return Sighting("unrelated" if is_unrelated else _UNDEFINED[error.kind], error.what, stack)


def run_from_xml(path: Path) -> TaintRun:
    output = read_xml(path)
    program = f"/{Path(output.program).name}"
    locations: dict[Frame, Location] = {}
    for frame in {frame for error in output.errors for frame in error.stack}:
        holder = Object(frame.object, is_program=frame.object.endswith(program))
        locations[frame] = Location(holder, frame.address, frame.function, frame.file, frame.line)
    run = TaintRun(output.program, output.arguments, valgrind=output.version)
    run.objects = sorted({output.program, *(frame.object for frame in locations)})
    for error in {(error.kind, error.what, error.stack, error.origin): error for error in output.errors}.values():
        # An error without an origin stays a finding: memcheck loses origins, such as that of a byte read from %ah.
        is_unrelated = "value was created by a" in error.origin and "client request" not in error.origin
        run.sightings.append(
            _sighting_of(error, tuple(map(locations.__getitem__, error.stack)), is_unrelated=is_unrelated)
        )
    if output.fatal_signal:
        run.reasons.append(Reason("harness-failed", f"the harness of {path.name} died of signal {output.fatal_signal}"))
    doubt = "shows neither that a secret was marked nor any division; for a pass, use `vestigia run --dir`"
    run.reasons.append(Reason("bare-xml", f"memcheck's XML {doubt}"))
    return run
