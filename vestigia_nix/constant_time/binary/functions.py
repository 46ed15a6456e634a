"""Where functions begin, by which both instruments tell a tail call from any other jump.

A tail call is a jump from a function to the start of another, to one of the linker's stubs, or to another object.
Every run needs this for every library, so it reads no more than it must. symbols.py, which names functions, takes five
times as long.
"""

import struct
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from vestigia_nix.architectures import ARCHITECTURES
from vestigia_nix.constant_time.binary.elf import Elf, NotElf
from vestigia_nix.constant_time.binary.locations import Object

_SYMBOL_TABLES = (2, 11)  # SHT_SYMTAB and SHT_DYNSYM.
# Values of st_info: a local, global or weak function, and a global label, which is all that some assembly has.
_FUNCTIONS = frozenset({0x02, 0x12, 0x22, 0x10})


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int


class _Sections:
    def __init__(self, elf: Elf) -> None:
        self._content, self._architecture = elf.content, ARCHITECTURES[elf.architecture]
        self._is_wide = self._architecture.word_size == 8
        start, size, count, self._names = struct.unpack_from(
            "<40xQ10x3H" if self._is_wide else "<32xI10x3H", elf.content
        )
        layout = struct.Struct("<2I4QI" if self._is_wide else "<7I")
        self._all = [_Section(*layout.unpack_from(elf.content, start + index * size)) for index in range(count)]

    def _bytes_of(self, section: _Section) -> bytes:
        return self._content[section.offset : section.offset + section.size]

    def stubs(self) -> list[range]:
        names = self._bytes_of(self._all[self._names]) if self._all else b""
        tables = (each for each in self._all if each.size and names.startswith((b".plt", b".iplt"), each.name))
        return [range(each.address, each.address + each.size) for each in tables]

    def functions(self) -> Iterator[tuple[int, bool]]:
        """Each start, and whether it only begins a function's cold part, which the compiler keeps elsewhere."""
        layout = "<IBxHQ8x" if self._is_wide else "<II4xBxH"
        in_order = itemgetter(0, 1, 2, 3) if self._is_wide else itemgetter(0, 2, 3, 1)
        mask = ~int(self._architecture.has_thumb)
        for table in (each for each in self._all if each.kind in _SYMBOL_TABLES):
            names = self._bytes_of(self._all[table.link])
            has_cold = b".cold" in names
            for name, info, section, value in map(in_order, struct.iter_unpack(layout, self._bytes_of(table))):
                if section and info in _FUNCTIONS:
                    yield value & mask, has_cold and b".cold" in names[name : names.find(b"\0", name)]


@cache
def regions_of(path: Path) -> list[int]:
    """Divides the code into functions and tables of stubs. Each region reaches to the next one.

    A region is twice its offset in the file, plus 1 for stubs. The C runtime has none, as chains leave out its frames.
    """
    if Object(str(path)).is_runtime:
        return []
    try:
        elf = Elf(path)
    except (OSError, NotElf):
        return []
    try:
        sections = _Sections(elf)
        stubs, is_cold = sections.stubs(), dict(sections.functions())
    except (struct.error, IndexError, OverflowError):  # The loader needs no sections, so they may be broken.
        stubs, is_cold = [], {}
    starts = {*elf.function_starts, *is_cold} - {start for start, cold in is_cold.items() if cold}
    starts.update((segment.address for segment in elf.code), (table.stop for table in stubs))
    regions = sorted(2 * start for start in starts)
    for table in stubs:
        regions[bisect_left(regions, 2 * table.start) : bisect_left(regions, 2 * table.stop)] = [2 * table.start + 1]
    in_file = []
    for segment in sorted(elf.code, key=lambda each: each.file_offset):
        first, end = (bisect_left(regions, 2 * each) for each in (segment.address, segment.address + segment.size))
        shift = 2 * (segment.file_offset - segment.address)
        in_file += [region + shift for region in regions[first:end]]
    return in_file
