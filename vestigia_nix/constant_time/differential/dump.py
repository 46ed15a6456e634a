"""One recorded execution: a line of JSON, then the tables that qemu-plugin/dump.h describes.

If it has a replay (causality.py), that lies in the same form between the two.
"""

import hashlib
import json
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from vestigia_nix.constant_time import stored
from vestigia_nix.constant_time.cpu.model import features_in_words
from vestigia_nix.constant_time.outside_marks import MarkOutcomes
from vestigia_nix.report.model import Reason

SCHEMA = "vestigia/dump-v2"
_FIRST_SCHEMA = "vestigia/dump-v1"
KIND_SHIFT = 60
PLACE_MASK = (1 << KIND_SHIFT) - 1
DRAWN = -2  # In place of a rule, for the system's randomness.
SITE = struct.Struct("<5Q4Q")


class Kind(IntEnum):
    BRANCH = 0
    TARGET = 1
    ADDRESS = 2
    DIVISION = 3
    OUTSIDE = 4
    PARTLY_OUTSIDE = 5
    HIDDEN_ACCESSES = 6
    SYSCALL = 7
    HIDDEN_MASK = 8


class Table(IntEnum):
    INSTRUCTIONS = 0
    CONTEXTS = 1
    SITES = 2
    IMPLIED = 3
    UNRECORDED = 4


ROW_SIZES = (16, 32, SITE.size, 16, 8)  # By table.


class Use(IntEnum):
    UNREAD = 0
    READ = 1
    REDUNDANT = 2  # An earlier mark covers its bytes.
    WIPED = 3  # Overwritten before the function that marked it returned.
    IN_REGISTER = 4  # And not shown to have an effect.


class Mark(NamedTuple):
    """The secret marks that one instruction made through one chain of callers, or that one option made."""

    key: int
    place: int
    rule: int  # The index of a mark from outside, DRAWN, or -1 for a mark in the source.
    use: Use
    digests: list[int]  # Of all the bytes that it marked, and then of each of the first few keys among them.


class Excuse(IntEnum):
    """Why a function of the C library may differ with the heap, even in relative addresses. From the weakest."""

    NONE = 0
    OVERREAD = 1  # An access in the heap moved far. It may have gone past a string's end, into whichever block is next.
    ALIGNMENT = 2  # The call used the heap, and may have suited its path or its addresses to a block's alignment.


class Residue(NamedTuple):
    """A site that differs between a run and its replay, even with addresses relative to the heap's blocks."""

    context: int
    site: int
    excuse: Excuse


class Mapping(NamedTuple):
    start: int
    size: int
    offset: int  # The address of its start in the file.
    path: str
    digest: str | None


def marks_in(rows: Iterable[list[Any]]) -> list[Mark]:
    return [Mark(key, place, rule, Use(use), list(map(int, digests))) for key, place, rule, use, digests in rows]


@dataclass
class Header:
    program: str
    digest: str
    architecture: str
    arguments: list[str]
    seed: int | None
    is_mutated: bool
    environment: list[int]  # How many variables, and their size. Their values may be secret.
    cpu: str
    contract: str | None
    qemu: str
    status: int | None
    reasons: list[Reason]
    features: list[str] = field(default_factory=list)  # Of the CPU that the harness was shown.
    version: int = 2  # Version 1 recorded one thread, and no tail call.
    replay_size: int = 0
    residues: list[Residue] | None = None  # None if they were not looked for.
    outside_marks: MarkOutcomes = field(default_factory=dict)
    without_debug_information: list[str] = field(default_factory=list)  # Functions that are marked from outside.
    # The rest is the plugin's, and missing if it wrote nothing.
    secret_marks: int = 0
    first_secret: int = 0
    secrets: int = 0
    mark_sequence: int = 0
    marks: list[Mark] = field(default_factory=list)  # Version 1 has none.
    bad_mark: bool = False
    has_public_randomness: bool = False
    forks: int = 0
    has_unmarked_transfer: bool = False  # From a secret file.
    has_hidden_mask: bool = False  # Whether any site is of that kind.
    is_threaded: bool = False
    entry_stack: int = 0
    mappings: list[Mapping] = field(default_factory=list)
    tables: list[int] = field(default_factory=lambda: [0] * len(Table))


@dataclass(eq=False)
class Dump:
    name: str
    header: Header
    content: bytes  # It ends with the tables.
    replay: "Dump | None" = None

    @property
    def is_whole(self) -> bool:
        """A run that was cut short differs from the others everywhere."""
        return self.header.status is not None and self.header.status >= 0 and self.header.secret_marks > 0

    @cached_property
    def tables_digest(self) -> str:
        return hashlib.sha256(memoryview(self.content)[self.start_of(Table.INSTRUCTIONS) :]).hexdigest()

    def start_of(self, which: Table) -> int:
        return len(self.content) - sum(self.header.tables[which:])

    def table(self, which: Table) -> bytes:
        return self.content[(start := self.start_of(which)) : start + self.header.tables[which]]

    def has_tables_of(self, other: "Dump") -> bool:
        tables = memoryview(other.content)[other.start_of(Table.INSTRUCTIONS) :]
        return self.header.tables == other.header.tables and self.content.endswith(tables)

    def words(self, which: Table) -> list[int]:
        return memoryview(self.table(which)).cast("Q").tolist()

    def _encoded(self) -> bytes:
        replay = self.replay._encoded() if self.replay else b""
        line = stored.json_line(vars(replace(self.header, replay_size=len(replay))))
        return line + replay + self.content[self.start_of(Table.INSTRUCTIONS) :]

    def save(self, path: Path) -> None:
        stored.store(path, SCHEMA, self._encoded())

    @classmethod
    def load(cls, path: Path) -> "Dump":
        schema, content = stored.load(path, SCHEMA, "a dump", earlier=[_FIRST_SCHEMA])
        with stored.parsing(path):
            dump = cls._decoded(path.name, content)
        if schema == _FIRST_SCHEMA:
            dump.header.version = 1
        return dump

    @classmethod
    def _decoded(cls, name: str, content: bytes) -> "Dump":
        line = content[: content.find(b"\n") + 1]
        header = Header(**(fields := json.loads(line)))
        header.mappings = [Mapping(*mapping) for mapping in header.mappings]
        header.marks = marks_in(fields.get("marks", ()))
        if header.residues:
            header.residues = [Residue(context, site, Excuse(excuse)) for context, site, excuse in fields["residues"]]
        if any(isinstance(each, int) for each in header.features):
            header.features = features_in_words(header.architecture, fields["features"])
        header.reasons = [Reason(*reason) for reason in header.reasons]
        dump = cls(name if header.seed is None else str(header.seed), header, content)
        replay_end = len(line) + header.replay_size
        if dump.start_of(Table.INSTRUCTIONS) != replay_end or not dump._has_whole_rows():
            raise ValueError("its tables do not have the sizes that it states")
        if header.replay_size:
            dump.replay = cls._decoded(name, content[len(line) : replay_end])
        return dump

    def _has_whole_rows(self) -> bool:
        sizes = self.header.tables
        if any(type(size) is not int or size < 0 or size % row for size, row in zip(sizes, ROW_SIZES, strict=True)):
            return False
        return sum(memoryview(self.table(Table.CONTEXTS)).cast("Q")[3::4]) * SITE.size == sizes[Table.SITES]
