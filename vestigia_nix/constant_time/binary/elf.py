"""An ELF file as the loader sees it. Every run needs this much, and should not pay for importing pyelftools."""

import hashlib
import mmap
import struct
from array import array
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

_ARCHITECTURES = {62: "x86_64", 183: "aarch64"}
_LOAD, _UNWIND_INDEX = 1, 0x6474E550
_EXECUTABLE = 1


class NotElf(ValueError):
    """Says what the file is instead."""


class Segment(NamedTuple):
    kind: int
    flags: int
    file_offset: int
    address: int
    size: int


def digest_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class Elf:
    """Addresses are the file's own, as objdump prints them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as stream:
            start = stream.read(6)
            if not start.startswith(b"\x7fELF"):
                raise NotElf("a script, not an ELF executable" if start.startswith(b"#!") else "not an ELF file")
            self.content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        try:
            machine, self.entry, table, entry_size, count = struct.unpack_from("<18xH4xQQ14xHH", self.content)
            if start[4:] != b"\x02\x01" or machine not in _ARCHITECTURES:
                raise NotElf("not built for x86_64 or aarch64")
            rows = (struct.unpack_from("<IIQQ8xQ", self.content, table + i * entry_size) for i in range(count))
            self.segments = [Segment(*row) for row in rows]
        except (struct.error, OverflowError):
            raise NotElf("a truncated ELF file") from None
        self.architecture = _ARCHITECTURES[machine]
        self.loaded = [segment for segment in self.segments if segment.kind == _LOAD]
        self.code = [segment for segment in self.loaded if segment.flags & _EXECUTABLE]
        if not self.code:
            raise NotElf("an ELF file with no code to load; link it first")
        if any(segment.file_offset + segment.size > len(self.content) for segment in self.loaded):
            raise NotElf("a truncated ELF file")

    def bytes_of(self, segment: Segment) -> bytes:
        return self.content[segment.file_offset : segment.file_offset + segment.size]

    def code_at(self, address: int, size: int) -> bytes:
        for segment in self.code:
            if 0 <= address - segment.address < segment.size:
                start = segment.file_offset + address - segment.address
                return self.content[start : start + size]
        return b""

    @cached_property
    def function_starts(self) -> list[int]:
        """From the index of the unwind tables, which survives stripping. Empty if there is none."""
        for segment in self.segments:
            index = self.bytes_of(segment) if segment.kind == _UNWIND_INDEX else b""
            if index.startswith(b"\x01\x1b\x03\x3b"):  # The one encoding that linkers write.
                count = min(int.from_bytes(index[8:12], "little"), (len(index) - 12) // 8)
                return [segment.address + start for start in array("i", index[12 : 12 + 8 * count])[::2]]
        return []
