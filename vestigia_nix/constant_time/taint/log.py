"""Reads the tool's log. Its own lines start with `@` and a word; the rest are valgrind's."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from vestigia_nix.constant_time.binary.elf import Elf, NotElf, Segment, digest_of
from vestigia_nix.constant_time.binary.locations import Location, Object, Stack
from vestigia_nix.constant_time.cpu.fallback import Illegal

_LEAKS = ("control", "address", "operand", "syscall", "assertion")
_COMPLAINT = re.compile(
    r"^(?:==\d+== +)?(?:[Vv]algrind|vex|vestigia|VEX)(?:'s memory management)?: +(.+:\n.+|.+)", re.MULTILINE
)


class Mark(NamedTuple):
    """A place that makes bytes secret, by one chain of callers."""

    key: str
    place: Location  # An address in the line that the user wrote.


@dataclass
class Log:
    valgrind: str | None = None
    objects: list[str] = field(default_factory=list)
    # The code that ran after the first mark, by object. Unless the tool was asked for all, one block of each.
    blocks: dict[str, list[range]] = field(default_factory=lambda: defaultdict(list))
    marks: dict[str, Mark] = field(default_factory=dict)
    read_marks: list[Mark] = field(default_factory=list)  # The marks whose bytes were read, in that order.
    # The keys of marks by what else was seen of them: `redundant`, `wiped` or `constant`.
    remarks: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    bad_marks: list[Location] = field(default_factory=list)
    # By kind and stack, with the length of `read_marks` when it last leaked.
    leaks: dict[tuple[str, Stack], int] = field(default_factory=dict)
    illegal: list[Illegal] = field(default_factory=list)
    probes: list[Illegal] = field(default_factory=list)  # What ran soon after a handler for SIGILL was set.
    # The objects that first ran after a secret branch, and then handled no secret.
    without_secret: set[str] = field(default_factory=set)
    mark_sizes: set[int] = field(default_factory=set)
    events: set[str] = field(default_factory=set)  # The lines of one word, such as `end` and `fork`.
    doubts: list[str] = field(default_factory=list)  # How a secret may have gone where the tool cannot follow.
    failure: str | None = None  # Why the tool gave up.
    complaints: list[str] = field(default_factory=list)  # valgrind's.


def _code_of(path: str) -> list[Segment]:
    try:
        return Elf(Path(path)).code
    except (OSError, NotElf):  # No file, a deleted one, or one of generated code.
        return []


class _Reader:
    def __init__(self, program: Path) -> None:
        self.log = Log()
        self._program = program
        self._paths = {"0": ""}  # By the tool's numbers for objects.
        self._chains: dict[str, Stack] = {"0": ()}  # By the tool's names for them.
        self._location, self._code_of, self._object = cache(self._locate), cache(_code_of), cache(self._identify)

    def _identify(self, path: str) -> Object:
        return Object(path, digest_of(Path(path)) if self._code_of(path) else None, Path(path) == self._program)

    def _address(self, place: str) -> tuple[str, int]:
        """The tool gives an offset in a file, and a location has the address that the file gives it."""
        number, _, digits = place.partition(":")
        path, offset = self._paths[number], int(digits, 16)
        for segment in self._code_of(path):
            if 0 <= offset - segment.file_offset <= segment.size:
                return path, offset - segment.file_offset + segment.address
        return path, offset

    def _locate(self, place: str) -> Location:
        path, address = self._address(place)
        return Location(self._object(path), address)

    def _stack(self, place: str, chain: str) -> Stack:
        return self._location(place), *self._chains[chain]

    def _place_of_mark(self, word: str, stack: Stack) -> Location:
        """The user's own line: outside vestigia_secret, and outside the C runtime's wrappers of a system call."""
        is_static = not any(Object(path).is_runtime for path in self.log.objects)
        is_in_wrapper = word.endswith("-by-caller") or (word == "random" and is_static)
        if not is_in_wrapper and not stack[0].object.is_runtime:
            return stack[0]
        for caller in stack[1:]:
            if not caller.object.is_runtime:
                return Location(caller.object, caller.offset - 1)  # In the call, not after it.
        return stack[0]

    def take(self, word: str, rest: str) -> None:
        log, (first, *places) = self.log, rest.split(" ")
        if word in _LEAKS:
            log.leaks[word, self._stack(*places)] = int(first, 16)
        elif word in ("call", "tail-call"):
            caller = self._location(places[0])._replace(is_tail_call=word == "tail-call")
            self._chains[first] = caller, *self._chains[places[1]]
        elif word in ("mark", "mark-by-caller", "random"):
            log.marks[first] = Mark(first, self._place_of_mark(word, self._stack(*places)))
        elif word in ("bad-mark", "bad-mark-by-caller"):
            log.bad_marks.append(self._place_of_mark(word, self._stack(*places)))
        elif word == "read":
            log.read_marks.append(log.marks.get(first) or Mark(first, Location(Object(""), 0)))  # Marked before a fork.
        elif word in ("redundant", "wiped", "constant"):
            log.remarks[word].add(first)
        elif word == "ran":
            path, start = self._address(first)
            log.blocks[path].append(range(start, start + int(places[0], 16)))
        elif word == "object":
            self._paths[first] = os.fsdecode(bytes.fromhex(places[0]))
            log.objects.append(self._paths[first])
        elif word == "start":
            log.valgrind = rest
        elif word in ("illegal", "probe"):
            instructions = log.illegal if word == "illegal" else log.probes
            instructions.append(Illegal(bytes.fromhex(first), self._stack(*places[1:])))
        elif word == "awaits-secret":
            log.without_secret.add(self._paths[first])
        elif word == "has-secret":
            log.without_secret.discard(self._paths.get(first, ""))
        elif word == "mark-size":
            log.mark_sizes.add(int(first))
        elif word == "doubt":
            log.doubts.append(rest)
        elif word == "failure":
            log.failure = rest
        else:
            log.events.add(word)


def read_log(path: Path, program: Path) -> Log:
    reader = _Reader(program)
    text = path.read_text(errors="replace") if path.exists() else ""
    for line in text.split("\n")[:-1]:  # A run that was killed may have left half a line.
        if line.startswith("@"):
            word, _, rest = line[1:].partition(" ")
            reader.take(word, rest)
    reader.log.complaints = [" ".join(complaint.split()) for complaint in _COMPLAINT.findall(text)]
    if "\nvex storage:" in text:  # VEX prints this as it gives up.
        reader.log.events.add("vex-failed")
    return reader.log
