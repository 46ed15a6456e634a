"""Function names, from an object or its separate debug file."""

import os
import re
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from vestigia_nix import tools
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
        try:
            with ELFFile.load_from_path(os.fspath(path)) as elf:
                self.debug_file = next(_debug_files(path, elf), path)
                functions = _functions(elf)
                tables = (section for section in elf.iter_sections() if section.name.startswith((".plt", ".iplt")))
                self.stubs = [range(each["sh_addr"], each["sh_addr"] + each["sh_size"]) for each in tables]
            if self.debug_file != path:
                with ELFFile.load_from_path(os.fspath(self.debug_file)) as elf:
                    functions += _functions(elf)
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

    def named(self, wanted: str) -> list[tuple[int, int]]:
        """The start and size of each function that a user would call by this name, mangled or not."""
        stem = max(re.findall(r"\w+", wanted.partition("(")[0]), key=len, default=wanted).encode()
        likely = [(start, size, name.decode(errors="replace")) for start, size, name in self.functions if stem in name]
        names = readable(name for _, _, name in likely)
        return [
            (start, min(size, self._next_start(start) - start))
            for start, size, symbol in likely
            if wanted in (symbol, names[symbol], names[symbol].partition("(")[0])
        ]

    def _next_start(self, address: int) -> int:
        index = bisect_right(self._starts, address)
        return self._starts[index] if index < len(self._starts) else 1 << 64


symbols_of = cache(Symbols)


def _functions(elf: Any) -> list[tuple[int, int, bytes]]:
    """Start, size and name. Assembly often gives a function no size, and sometimes no type either."""
    functions, labels = [], []
    section_header = cache(lambda index: elf.get_section(index).header)
    for table in (*elf.iter_sections("SHT_SYMTAB"), *elf.iter_sections("SHT_DYNSYM")):
        names, content = table.stringtable.data() + b"\0", table.data()
        # pyelftools takes 20 microseconds a symbol.
        rows = struct.iter_unpack("<IBxHQQ", content[: len(content) // 24 * 24])
        for name, info, section, start, size in rows:
            kind, binding = info & 15, info >> 4
            if not 0 < section < _SPECIAL_SECTIONS or kind not in (_UNTYPED, _FUNCTION, _INDIRECT_FUNCTION):
                continue
            header = section_header(section)
            if kind == _UNTYPED and not (header["sh_flags"] & _HOLDS_CODE and (size or binding != _LOCAL)):
                continue  # Data, or a local label such as a loop's.
            text = names[name : names.find(b"\0", name)]
            if size:
                functions.append((start, size, text))
            else:  # The next symbol ends it, or else its section does.
                labels.append((start, header["sh_addr"] + header["sh_size"] - start, text))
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
