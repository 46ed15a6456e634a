"""An ELF file as the loader sees it. Every run needs this much, so it imports only the layouts of pyelftools."""

import hashlib
import mmap
from array import array
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from elftools.construct import ConstructError
from elftools.elf.structs import ELFStructs

from vestigia_nix.architectures import ARCHITECTURES

_LITTLE_ENDIAN = 1
_EXECUTABLE = 1


class NotElf(ValueError):
    """Says what the file is instead."""


class Segment(NamedTuple):
    kind: str
    flags: int
    file_offset: int
    address: int
    size: int


def digest_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@cache
def _layouts(word_size: int) -> Any:
    layouts = ELFStructs(little_endian=True, elfclass=8 * word_size)
    layouts.create_basic_structs()
    layouts.create_advanced_structs()
    return layouts


class Elf:
    """Addresses are the file's own, as objdump prints them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as stream:
            start = stream.read(6)
            if not start.startswith(b"\x7fELF"):
                raise NotElf("a script, not an ELF executable" if start.startswith(b"#!") else "not an ELF file")
            self.content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        word_size = 4 if start[4:5] == b"\x01" else 8
        try:
            header = _layouts(word_size).Elf_Ehdr.parse_stream(self.content)
            names = [
                each.name
                for each in ARCHITECTURES.values()
                if (each.elf_machine, each.word_size, _LITTLE_ENDIAN) == (header.e_machine, word_size, start[5])
            ]
            if not names:
                raise NotElf(f"built for none of {', '.join(ARCHITECTURES)} (little-endian)")
            starts = (header.e_phoff + index * header.e_phentsize for index in range(header.e_phnum))
            rows = [_layouts(word_size).Elf_Phdr.parse(self.content[at : at + header.e_phentsize]) for at in starts]
        except ConstructError:
            raise NotElf("a truncated ELF file") from None
        self.architecture, self.entry = names[0], header.e_entry
        self.segments = [Segment(row.p_type, row.p_flags, row.p_offset, row.p_vaddr, row.p_filesz) for row in rows]
        self.loaded = [segment for segment in self.segments if segment.kind == "PT_LOAD"]
        self.code = [segment for segment in self.loaded if segment.flags & _EXECUTABLE]
        if not self.code:
            raise NotElf("an ELF file with no code to load; link it first")
        if any(segment.file_offset + segment.size > len(self.content) for segment in self.loaded):
            raise NotElf("a truncated ELF file")

    def bytes_of(self, segment: Segment) -> bytes:
        return self.content[segment.file_offset : segment.file_offset + segment.size]

    def file_offset_of(self, address: int) -> int | None:
        """None if the address holds no code."""
        for segment in self.code:
            if 0 <= address - segment.address < segment.size:
                return segment.file_offset + address - segment.address
        return None

    def code_at(self, address: int, size: int) -> bytes:
        start = self.file_offset_of(address)
        return b"" if start is None else self.content[start : start + size]

    @cached_property
    def function_starts(self) -> list[int]:
        """From the index of the unwind tables, which survives stripping. Empty if there is none."""
        for segment in self.segments:
            index = self.bytes_of(segment) if segment.kind == "PT_GNU_EH_FRAME" else b""
            if index.startswith(b"\x01\x1b\x03\x3b"):  # The one encoding that linkers write.
                count = min(int.from_bytes(index[8:12], "little"), (len(index) - 12) // 8)
                return [segment.address + start for start in array("i", index[12 : 12 + 8 * count])[::2]]
        return []
