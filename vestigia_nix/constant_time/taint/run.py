"""One taint run: what it found, and how it is kept. A kept run has no time, pid or scratch path in it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from vestigia_nix.constant_time import stored
from vestigia_nix.constant_time.binary.locations import Location, Object, Stack
from vestigia_nix.constant_time.taint.xml import Error, Frame, read_xml
from vestigia_nix.errors import Refused
from vestigia_nix.report.model import Reason

SCHEMA = "vestigia/taint-run-v1"
_FILE = "run.jsonl"
DIVISION = "Division"
# The kinds of error that an undefined value causes, as kinds of finding. Any other error is a fault.
UNDEFINED = {"UninitCondition": "control", "UninitValue": "address", "SyscallParam": "syscall", DIVISION: "operand"}


class Sighting(NamedTuple):
    kind: str  # A kind of finding, or `unrelated` or `faults`.
    what: str
    stack: Stack


@dataclass
class TaintRun:
    program: str
    arguments: list[str]
    seed: int | None = None
    architecture: str | None = None
    valgrind: str | None = None
    features: list[str] | None = None
    objects: list[str] = field(default_factory=list)
    reached: list[str] = field(default_factory=list)
    looked_for: list[str] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)


def is_undefined(error: Error) -> bool:
    return error.kind in UNDEFINED and "unaddressable" not in error.what


def sighting_of(error: Error, stack: Stack, *, is_unrelated: bool) -> Sighting:
    if not is_undefined(error):
        return Sighting("faults", error.what, stack)
    return Sighting("unrelated" if is_unrelated else UNDEFINED[error.kind], error.what, stack)


def file_in(folder: Path) -> Path:
    return folder / _FILE


def keep(run: TaintRun, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    stored.store(file_in(folder), SCHEMA, stored.json_line(vars(run)))


def load(path: Path) -> TaintRun:
    """A kept run, or memcheck's XML from elsewhere."""
    if not path.is_dir():
        return _from_xml(path)
    if not (path / _FILE).exists():
        raise Refused(f"{path} holds no kept run; `vestigia run --dir` makes one")
    with stored.parsing(path / _FILE):
        fields = json.loads(stored.load(path / _FILE, SCHEMA, "a kept run"))
        run = TaintRun(**fields)
        run.reasons = [Reason(*reason) for reason in fields["reasons"]]
        run.sightings = [
            Sighting(kind, what, tuple(Location(Object(*holder), *rest) for holder, *rest in stack))
            for kind, what, stack in fields["sightings"]
        ]
    return run


def _from_xml(path: Path) -> TaintRun:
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
            sighting_of(error, tuple(map(locations.__getitem__, error.stack)), is_unrelated=is_unrelated)
        )
    if output.fatal_signal:
        run.reasons.append(Reason("harness-failed", f"the harness of {path.name} died of signal {output.fatal_signal}"))
    doubt = "shows neither that a secret was marked nor any division; for a pass, use `vestigia run --dir`"
    run.reasons.append(Reason("bare-xml", f"memcheck's XML {doubt}"))
    return run
