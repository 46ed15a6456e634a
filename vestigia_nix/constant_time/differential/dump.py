"""One recorded execution: a line of JSON, then the tables that qemu-plugin/dump.h describes."""

import json
import struct
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from vestigia_nix.constant_time import stored
from vestigia_nix.constant_time.cpu.model import features_in_words
from vestigia_nix.report.model import Reason

SCHEMA = "vestigia/dump-v1"
KIND_SHIFT = 60
PLACE_MASK = (1 << KIND_SHIFT) - 1
SITE = struct.Struct("<5Q4Q")


class Kind(IntEnum):
    BRANCH = 0
    TARGET = 1
    ADDRESS = 2
    DIVISION = 3
    OUTSIDE = 4
    PARTLY_OUTSIDE = 5


class Table(IntEnum):
    INSTRUCTIONS = 0
    CONTEXTS = 1
    SITES = 2
    FOLLOWERS = 3
    UNRECORDED = 4


ROW_SIZES = (16, 32, SITE.size, 16, 8)  # By table.


class Mapping(NamedTuple):
    start: int
    size: int
    offset: int  # The address of its start in the file.
    path: str
    digest: str | None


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
    # The rest is the plugin's, and missing if it wrote nothing.
    secret_marks: int = 0
    first_secret: int = 0
    secrets: int = 0
    mark_sequence: int = 0
    bad_mark: bool = False
    has_public_randomness: bool = False
    forks: int = 0
    entry_stack: int = 0
    mappings: list[Mapping] = field(default_factory=list)
    tables: list[int] = field(default_factory=lambda: [0] * len(Table))


@dataclass(eq=False)
class Dump:
    name: str
    header: Header
    content: bytes  # It ends with the tables.

    def start_of(self, which: Table) -> int:
        return len(self.content) - sum(self.header.tables[which:])

    def table(self, which: Table) -> bytes:
        return self.content[(start := self.start_of(which)) : start + self.header.tables[which]]

    def has_tables_of(self, other: "Dump") -> bool:
        tables = memoryview(other.content)[other.start_of(Table.INSTRUCTIONS) :]
        return self.header.tables == other.header.tables and self.content.endswith(tables)

    def words(self, which: Table) -> list[int]:
        return memoryview(self.table(which)).cast("Q").tolist()

    def save(self, path: Path) -> None:
        tables = self.content[self.start_of(Table.INSTRUCTIONS) :]
        stored.store(path, SCHEMA, stored.json_line(vars(self.header)) + tables)

    @classmethod
    def load(cls, path: Path) -> "Dump":
        content = stored.load(path, SCHEMA, "a dump")
        line = content[: content.find(b"\n") + 1]
        with stored.parsing(path):
            header = Header(**(fields := json.loads(line)))
            header.mappings = [Mapping(*mapping) for mapping in header.mappings]
            if any(isinstance(each, int) for each in header.features):
                header.features = features_in_words(header.architecture, fields["features"])
            header.reasons = [Reason(*reason) for reason in header.reasons]
            dump = cls(path.name if header.seed is None else str(header.seed), header, content)
            if dump.start_of(Table.INSTRUCTIONS) != len(line) or not dump._has_whole_rows():
                raise ValueError("its tables do not have the sizes that it states")
        return dump

    def _has_whole_rows(self) -> bool:
        sizes = self.header.tables
        if any(type(size) is not int or size < 0 or size % row for size, row in zip(sizes, ROW_SIZES, strict=True)):
            return False
        return sum(memoryview(self.table(Table.CONTEXTS)).cast("Q")[3::4]) * SITE.size == sizes[Table.SITES]
