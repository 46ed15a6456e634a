"""Turns locations into what a report shows."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from vestigia_nix.constant_time.binary.elf import Elf, NotElf, digest_of
from vestigia_nix.constant_time.binary.lines import SourceLine, lines_of
from vestigia_nix.constant_time.binary.locations import Location, Object, Stack
from vestigia_nix.constant_time.binary.symbols import readable, symbols_of
from vestigia_nix.report.binary import Backtrace, Frame
from vestigia_nix.report.model import Site

# Where compilers and C libraries keep their headers. Under Nix, the user's own include/ is in the store too.
_TOOLCHAINS = re.compile(
    r"/rustc/|/usr/([\w.]+-linux-\w+/)?include/|/usr/lib(64)?/.*/include/"
    r"|/nix/store/[^-/]+-([\w.]+-){0,4}(gcc|clang|glibc|musl|libcxx)-(wrapper-|[\w-]+-linux-\w+-)?\d[^/]*/(.*/)?include/"
)


@cache
def file_of(holder: Object) -> Elf | None:
    """The object's file, unless it has gone or changed since the run, when its names would mislead."""
    try:
        return Elf(Path(holder.path)) if holder.digest and digest_of(Path(holder.path)) == holder.digest else None
    except (OSError, NotElf):
        return None


def _symbol_at(holder: Object, address: int) -> str | None:
    elf = file_of(holder)
    return symbols_of(elf.path).enclosing(address) if elf else None


def functions_at(holder: Object, addresses: Iterable[int]) -> list[str]:
    elf = file_of(holder)
    symbols = set(map(symbols_of(elf.path).enclosing, addresses)) if elf else set()
    return sorted(set(readable(symbol for symbol in symbols if symbol).values()))


def up_to_main(stack: Stack) -> Stack:
    for depth, location in enumerate(stack):
        if location.object.is_program and _symbol_at(location.object, location.offset - bool(depth)) == "main":
            return stack[: depth + 1]
    return stack


def _is_toolchains(file: str | None) -> bool:
    """Whether a line is an intrinsic's or the standard library's, which tells the user less than its caller."""
    return bool(file and _TOOLCHAINS.match(file))


class Frames:
    """Describes the locations of some stacks. It looks them all up at once, with one addr2line for each object."""

    def __init__(self, stacks: Iterable[Stack], program: Path) -> None:
        # Paths are shown from the current folder or the harness's, so that a report is the same in every checkout.
        self._bases = [base for base in (Path.cwd(), program.parent) if base != base.parent]
        wanted: dict[Object, set[int]] = defaultdict(set)
        for stack in stacks:
            for depth, location in enumerate(stack):
                wanted[location.object].add(location.offset - bool(depth))
        self._lines: dict[Object, dict[int, list[SourceLine]]] = {}
        symbols: set[str | None] = set()
        for holder, addresses in wanted.items():
            if elf := file_of(holder):
                self._lines[holder] = lines_of(symbols_of(elf.path).debug_file, addresses)
                symbols.update(_symbol_at(holder, address) for address in addresses)
                symbols.update(line.function for lines in self._lines[holder].values() for line in lines[:-1])
        self._names = readable(symbol for symbol in symbols if symbol)
        self._shown = cache(self._relative)

    def _relative(self, file: str | None) -> str | None:
        if file is None:
            return None
        path = Path(os.fsencode(file).decode(errors="replace"))
        return str(next((path.relative_to(base) for base in self._bases if path.is_relative_to(base)), path))

    def source_of(self, location: Location, *, is_return: bool = False) -> SourceLine:
        """Its enclosing function and its most telling line, with the file's whole path."""
        if location.object not in self._lines:
            return SourceLine(location.function, location.file, location.line)
        address = location.offset - is_return  # A return address may already be the next line's.
        lines = self._lines[location.object][address] or [SourceLine(None, None, None)]
        line = next((line for line in lines if not _is_toolchains(line.file)), lines[0])
        return line._replace(function=self._names.get(_symbol_at(location.object, address) or ""))

    def describe(self, location: Location, *, is_return: bool = False) -> Frame:
        function, file, line = self.source_of(location, is_return=is_return)
        offset = hex(location.offset) if location.object.digest else None
        return Frame(function=function, object=location.object.name, offset=offset, file=self._shown(file), line=line)

    def describe_stack(self, stack: Stack) -> Backtrace:
        top = stack[0]
        inlined = self._lines[top.object][top.offset][:-1] if top.object in self._lines else []
        return Backtrace(
            **vars(self.describe(top)),
            symbol=_symbol_at(top.object, top.offset),
            inlined=[
                Site(function=self._names.get(function or ""), file=self._shown(file), line=line)
                for function, file, line in inlined
            ],
            callers=[self.describe(caller, is_return=True) for caller in stack[1:]],
        )
