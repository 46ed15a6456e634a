"""One taint run: what it found, and how it is kept. A kept run has no time, pid or scratch path in it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from vestigia_nix.constant_time import stored
from vestigia_nix.constant_time.binary.elf import digest_of
from vestigia_nix.constant_time.binary.locations import Location, Object, Stack
from vestigia_nix.constant_time.outside_marks import MarkOutcomes
from vestigia_nix.errors import Refused
from vestigia_nix.report.model import Reason

SCHEMA = "vestigia/taint-run-v3"
# These spell out each sighting's locations, and their fields are among those of v3.
_EARLIER_SCHEMAS = ["vestigia/taint-run-v1", "vestigia/taint-run-v2"]
_FILE = "run.jsonl"


class Sighting(NamedTuple):
    """An instruction that used a secret, by one chain of callers."""

    kind: str  # A kind of finding. From memcheck, also `unrelated` or `faults`.
    what: str  # memcheck's words for it.
    stack: Stack
    marks: tuple[Location, ...] = ()  # Those that reach it.


@dataclass
class TaintRun:
    program: str
    arguments: list[str]
    digest: str | None = None  # Of the program.
    seed: int | None = None
    architecture: str | None = None
    valgrind: str | None = None
    cpu: str | None = None
    features: list[str] | None = None
    objects: list[str] = field(default_factory=list)
    objects_run: list[str] | None = None  # Those that ran code after the mark, where that is known.
    objects_without_secret: list[str] = field(default_factory=list)  # Of those, as in the log.
    builds: dict[str, str] = field(default_factory=dict)  # In a kept run, their digests by their names.
    reached: list[str] = field(default_factory=list)
    looked_for: list[str] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    # Each mark's key, which tells its chains of callers apart; its place; and whether its bytes were read.
    marks: list[tuple[str, Location, bool]] = field(default_factory=list)
    mark_sizes: list[int] = field(default_factory=list)
    bad_marks: list[Location] = field(default_factory=list)  # Those of memory that the harness cannot read.
    outside_marks: MarkOutcomes = field(default_factory=dict)
    without_debug_information: list[str] = field(default_factory=list)  # Functions that are marked from outside.
    has_public_randomness: bool = False
    is_steered: bool = True  # Whether a declassified value might have led it down another path.
    reasons: list[Reason] = field(default_factory=list)


def file_in(folder: Path) -> Path:
    return folder / _FILE


def _stored_fields(run: TaintRun) -> dict[str, object]:
    """Each location gains its function and line, so that a kept run can be read when its files are gone.

    Sightings share most of their locations, so those are in a table, `locations`, and lists of indices into it are in
    another, `stacks`. A sighting is its kind, its words, and the indices of three stacks: top, callers and marks.
    """
    if not run.sightings and not run.bad_marks and all(is_read for _, _, is_read in run.marks):
        return vars(run)
    from vestigia_nix.constant_time.binary.frames import Frames

    places = [(place,) for place in (*(place for _, place, _ in run.marks), *run.bad_marks)]
    frames = Frames([*places, *(sighting.stack for sighting in run.sightings)], Path(run.program))
    locations: dict[Location, int] = {}
    stacks: list[list[int]] = []

    @cache
    def named(location: Location, is_return: bool = False) -> Location:
        function, file, line = frames.source_of(location, is_return=is_return)
        return location._replace(function=function, file=file, line=line)

    @cache
    def index_of(stack: Stack, is_return: bool = False) -> int:
        stacks.append([locations.setdefault(named(each, is_return), len(locations)) for each in stack])
        return len(stacks) - 1

    return vars(run) | {
        "sightings": [
            (kind, what, index_of(stack[:1]), index_of(stack[1:], True), index_of(marks))
            for kind, what, stack, marks in run.sightings
        ],
        "locations": list(locations),
        "stacks": stacks,
        "marks": [(key, named(place), is_read) for key, place, is_read in run.marks],
        "bad_marks": list(map(named, run.bad_marks)),
    }


def keep(run: TaintRun, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    run.builds = {path.name: digest_of(path) for path in map(Path, run.objects_run or ()) if path.is_file()}
    stored.store(file_in(folder), SCHEMA, stored.json_line(_stored_fields(run)))


def _location(fields: list[Any]) -> Location:
    return Location(Object(*fields[0]), *fields[1:])


def _sighting(kind: str, what: str, stack: list[Any], marks: Sequence[Any] = ()) -> Sighting:
    return Sighting(kind, what, tuple(map(_location, stack)), tuple(map(_location, marks)))


def load(path: Path) -> TaintRun:
    """A kept run, or memcheck's XML from elsewhere."""
    if not path.is_dir():
        from vestigia_nix.constant_time.taint.memcheck import run_from_xml

        return run_from_xml(path)
    if not file_in(path).exists():
        raise Refused(f"{path} holds no kept run; `vestigia run --dir` makes one")
    with stored.parsing(file_in(path)):
        schema, content = stored.load(file_in(path), SCHEMA, "a kept run", earlier=_EARLIER_SCHEMAS)
        fields = json.loads(content)
        locations = dict(enumerate(map(_location, fields.pop("locations", ()))))
        stacks = {index: tuple(locations[each] for each in row) for index, row in enumerate(fields.pop("stacks", ()))}
        run = TaintRun(**fields)
        run.reasons = [Reason(*reason) for reason in fields["reasons"]]
        if schema == SCHEMA:
            run.sightings = [
                Sighting(kind, what, stacks[top] + stacks[callers], stacks[marks])
                for kind, what, top, callers, marks in fields["sightings"]
            ]
        else:
            run.sightings = [_sighting(*sighting) for sighting in fields["sightings"]]
        run.marks = [(key, _location(place), is_read) for key, place, is_read in fields.get("marks", ())]
        run.bad_marks = list(map(_location, fields.get("bad_marks", ())))
    return run
