"""Function names, from an object or its separate debug file."""

import os
import re
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from vestigia_nix import tools
from vestigia_nix.architectures import ARCHITECTURES
from vestigia_nix.errors import ToolFailure

_UNTYPED, _FUNCTION, _INDIRECT_FUNCTION = 0, 2, 10
_LOCAL = 0
_HOLDS_CODE = 4
_SPECIAL_SECTIONS = 0xFF00
# What a compiler adds to its copies of a function, a symbol's version, and the prefix of valgrind's replacements.
_DECORATION = re.compile(
    r"(\.(constprop|isra|part|cold|lto_priv|localalias|llvm|specialized)(\.\d+)*)+$|@.*|^_vg[rw]\d+Z[UZ]_[^_]+_"
)


class Symbols:
    def __init__(self, path: Path) -> None:
        self.debug_file = path
        self.stubs: list[range] = []  # The procedure linkage tables.
        self.resolvers: set[int] = set()  # The starts of indirect functions, which return the code to call.
        self._thumb: set[int] = set()  # The starts of Arm's functions in Thumb.
        try:
            with ELFFile.load_from_path(os.fspath(path)) as elf:
                self.debug_file = next(_debug_files(path, elf), path)
                functions = self._functions_in(elf)
                tables = (section for section in elf.iter_sections() if section.name.startswith((".plt", ".iplt")))
                self.stubs = [range(each["sh_addr"], each["sh_addr"] + each["sh_size"]) for each in tables]
            if self.debug_file != path:
                with ELFFile.load_from_path(os.fspath(self.debug_file)) as elf:
                    functions += self._functions_in(elf)
        except ELFError:  # The loader needs no sections, so a program may run with broken ones.
            functions = []
        # Of several names for one address, the plainest sorts last, and is the one shown.
        functions.sort(key=lambda row: (row[0], -row[2].count(b"_"), -len(row[2]), row[2]))
        self.functions = functions
        self._starts = [start for start, _, _ in functions]

    def enclosing(self, address: int) -> str | None:
        index = bisect_right(self._starts, address) - 1
        if index < 0:
            return None
        start, size, name = self.functions[index]
        return name.decode(errors="replace") if address < start + size else None

    def extent_around(self, address: int) -> range | None:
        index = bisect_right(self._starts, address) - 1
        start, size, _ = self.functions[index] if index >= 0 else (0, 0, b"")
        return range(start, min(start + size, self._next_start(start))) if address < start + size else None

    def is_thumb(self, address: int) -> bool | None:
        """None if no function holds the address."""
        extent = self.extent_around(address)
        return None if extent is None else extent.start in self._thumb

    def matching(self, wanted: str) -> list[tuple[int, int, str]]:
        """The start, size and symbol of each function that a user would call by this name, mangled or not."""
        stem = max(re.findall(r"\w+", wanted.partition("(")[0]), key=len, default=wanted).encode()
        likely = [(start, size, name.decode(errors="replace")) for start, size, name in self.functions if stem in name]
        names = readable(name for _, _, name in likely)
        return [
            (start, min(size, self._next_start(start) - start), symbol)
            for start, size, symbol in likely
            if wanted in (symbol, names[symbol], names[symbol].partition("(")[0])
        ]

    def aliases_at(self, address: int) -> list[str]:
        rows = self.functions[bisect_left(self._starts, address) : bisect_right(self._starts, address)]
        return list(dict.fromkeys(name.decode(errors="replace") for _, _, name in rows))

    def named(self, wanted: str) -> list[tuple[int, int]]:
        return [(start, size) for start, size, _ in self.matching(wanted)]

    def _functions_in(self, elf: Any) -> list[tuple[int, int, bytes]]:
        rows = list(_symbol_rows(elf))
        self.resolvers.update(row.start for row in rows if row.kind == _INDIRECT_FUNCTION)
        self._thumb.update(row.start for row in rows if row.is_thumb)
        return _functions(elf, rows)

    def _next_start(self, address: int) -> int:
        index = bisect_right(self._starts, address)
        return self._starts[index] if index < len(self._starts) else 1 << 64


symbols_of = cache(Symbols)


class _Row(NamedTuple):
    name: bytes
    kind: int
    binding: int
    section: int
    start: int
    size: int
    is_thumb: bool


def _symbol_rows(elf: Any) -> Iterator[_Row]:
    """The symbols that may be of code. pyelftools would take 20 microseconds for each."""
    layout = struct.Struct("<IBxHQQ" if elf.elfclass == 64 else "<IIIBxH")
    in_order = itemgetter(0, 1, 2, 3, 4) if elf.elfclass == 64 else itemgetter(0, 3, 4, 1, 2)
    has_thumb = any(each.has_thumb and each.elf_machine == elf["e_machine"] for each in ARCHITECTURES.values())
    for table in (*elf.iter_sections("SHT_SYMTAB"), *elf.iter_sections("SHT_DYNSYM")):
        names, content = table.stringtable.data() + b"\0", table.data()
        rows = layout.iter_unpack(content[: len(content) - len(content) % layout.size])
        for name, info, section, value, size in map(in_order, rows):
            if 0 < section < _SPECIAL_SECTIONS and info & 15 in (_UNTYPED, _FUNCTION, _INDIRECT_FUNCTION):
                text, is_thumb = names[name : names.find(b"\0", name)], has_thumb and value % 2 == 1
                yield _Row(text, info & 15, info >> 4, section, value - is_thumb, size, is_thumb)


def _functions(elf: Any, rows: Iterable[_Row]) -> list[tuple[int, int, bytes]]:
    """Start, size and name. Assembly often gives a function no size, and sometimes no type either."""
    functions, labels = [], []
    section_header = cache(lambda index: elf.get_section(index).header)
    for name, kind, binding, section, start, size, _ in rows:
        header = section_header(section)
        if kind == _UNTYPED and not (header["sh_flags"] & _HOLDS_CODE and (size or binding != _LOCAL)):
            continue  # Data, or a local label such as a loop's.
        if size:
            functions.append((start, size, name))
        else:  # The next symbol ends it, or else its section does.
            labels.append((start, header["sh_addr"] + header["sh_size"] - start, name))
    functions.sort()
    starts = [start for start, _, _ in functions]

    def is_inside_another(address: int) -> bool:
        index = bisect_left(starts, address) - 1
        return index >= 0 and address < starts[index] + functions[index][1]

    return functions + [label for label in labels if label[1] > 0 and not is_inside_another(label[0])]


def _debug_files(path: Path, elf: Any) -> Iterator[Path]:
    """The places that gdb searches, also below the sysroot that holds the object."""
    if elf.has_section(".debug_info"):
        return
    roots = [parent / "usr/lib/debug" for parent in path.parents]
    roots += [Path(folder) for folder in os.environ.get("NIX_DEBUG_INFO_DIRS", "").split(":") if folder]
    candidates = []
    for notes in elf.iter_sections("SHT_NOTE"):
        for note in notes.iter_notes():
            if (note["n_name"], note["n_type"]) == ("GNU", "NT_GNU_BUILD_ID"):
                build = note["n_desc"]
                candidates += [root / ".build-id" / build[:2] / f"{build[2:]}.debug" for root in roots]
    if link := elf.get_section_by_name(".gnu_debuglink"):
        name = os.fsdecode(link.data().partition(b"\0")[0])
        candidates += [path.parent / name, path.parent / ".debug" / name, Path(f"/usr/lib/debug{path.parent}", name)]
    yield from (candidate for candidate in candidates if candidate.is_file() and candidate != path)


def readable(symbols: Iterable[str]) -> dict[str, str]:
    """Each symbol as the source names it: demangled, and without what the compiler adds to its copies."""
    names = {symbol: _DECORATION.sub("", symbol) for symbol in symbols}
    mangled = [symbol for symbol in names if symbol.startswith(("_Z", "_R")) and symbol.isprintable()]
    if mangled:
        lines = "".join(f"{names[symbol]}\n" for symbol in mangled).encode()
        done = tools.run([tools.find("c++filt"), "--no-verbose"], stdin=lines, timeout=600)
        if done.status != 0:
            raise ToolFailure("c++filt failed")
        names |= zip(mangled, done.stdout.decode(errors="replace").splitlines(), strict=True)
    return names
