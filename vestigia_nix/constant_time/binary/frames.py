"""Turns locations into what a report shows."""

import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, partial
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
_STARTS_GOROUTINE = re.compile(r"runtime\.(main|execute|goexit)\b")


@cache
def file_of(elf_object: Object) -> Elf | None:
    """The object's file, unless it has gone or changed since the run, when its names would mislead."""
    try:
        return (
            Elf(Path(elf_object.path))
            if elf_object.digest and digest_of(Path(elf_object.path)) == elf_object.digest
            else None
        )
    except (OSError, NotElf):
        return None


@cache
def symbol_at(elf_object: Object, address: int) -> str | None:
    elf = file_of(elf_object)
    return symbols_of(elf.path).enclosing(address) if elf else None


def functions_at(elf_object: Object, addresses: Iterable[int]) -> list[str]:
    elf = file_of(elf_object)
    symbols = set(map(symbols_of(elf.path).enclosing, addresses)) if elf else set()
    return sorted(set(readable(symbol for symbol in symbols if symbol).values()))


def function_around(elf_object: Object, address: int) -> range | None:
    """By its symbol, or else by the unwind tables, which a stripped object keeps."""
    if not (elf := file_of(elf_object)):
        return None
    if extent := symbols_of(elf.path).extent_around(address):
        return extent
    starts, index = elf.function_starts, bisect_right(elf.function_starts, address)
    if not index:
        return None
    segment_end = max(segment.address + segment.size for segment in elf.code)
    return range(starts[index - 1], starts[index] if index < len(starts) else segment_end)


def is_in_stub(elf_object: Object, address: int) -> bool:
    elf = file_of(elf_object)
    return bool(elf and any(address in table for table in symbols_of(elf.path).stubs))


def without_start_up(stack: Stack, *, is_return: bool = False) -> Stack:
    """Ends a stack at `main`, or where Rust or Go hands over to the user's code. `is_return` is of the first frame."""
    for depth, location in enumerate(stack):
        symbol = symbol_at(location.object, location.offset - (is_return or depth > 0)) or ""
        # Rust may have inlined the user's function into its own.
        if (location.object.is_program and symbol in ("main", "main.main")) or "__rust_begin_short_backtrace" in symbol:
            return stack[: depth + 1]
        if (is_return or depth > 0) and _STARTS_GOROUTINE.match(symbol):
            return stack[:depth]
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
        stacks = list(stacks)
        for top in {stack[0] for stack in stacks}:
            wanted[top.object].add(top.offset)
        for caller in {caller for callers in {stack[1:] for stack in stacks} for caller in callers}:
            wanted[caller.object].add(caller.offset - 1)
        self._lines: dict[Object, dict[int, list[SourceLine]]] = {}
        symbols: set[str | None] = set()
        for elf_object, addresses in wanted.items():
            if elf := file_of(elf_object):
                self._lines[elf_object] = lines_of(symbols_of(elf.path).debug_file, addresses)
                symbols.update(symbol_at(elf_object, address) for address in addresses)
                symbols.update(line.function for lines in self._lines[elf_object].values() for line in lines[:-1])
        self._names = readable(symbol for symbol in symbols if symbol)
        self._shown = cache(self._relative)
        self._source_of = cache(self._most_telling_line)
        self._caller = cache(partial(self.describe, is_return=True))

    def _relative(self, file: str | None) -> str | None:
        if file is None:
            return None
        path = Path(os.fsencode(file).decode(errors="replace"))
        return str(next((path.relative_to(base) for base in self._bases if path.is_relative_to(base)), path))

    def source_of(self, location: Location, *, is_return: bool = False) -> SourceLine:
        """Its enclosing function and its most telling line, with the file's whole path."""
        return self._source_of(location, is_return)

    def _most_telling_line(self, location: Location, is_return: bool) -> SourceLine:
        if location.object not in self._lines:
            return SourceLine(location.function, location.file, location.line)
        address = location.offset - is_return  # A return address may already be the next line's.
        lines = self._lines[location.object][address] or [SourceLine(None, None, None)]
        line = next((line for line in lines if not _is_toolchains(line.file)), lines[0])
        return SourceLine(self._names.get(symbol_at(location.object, address) or ""), line.file, line.line)

    def source_lines(self, location: Location, *, is_return: bool = False) -> list[SourceLine]:
        """From the innermost inlined function to the enclosing one, less those of the toolchain."""
        enclosing = self.source_of(location, is_return=is_return)
        *inlined, outermost = self._lines.get(location.object, {}).get(location.offset - is_return) or [enclosing]
        lines = [line._replace(function=self._names.get(line.function or "")) for line in inlined]
        lines.append(outermost._replace(function=enclosing.function))
        return [line for line in lines if not _is_toolchains(line.file)] or [enclosing]

    def describe(self, location: Location, *, is_return: bool = False) -> Frame:
        function, file, line = self.source_of(location, is_return=is_return)
        offset = hex(location.offset) if location.object.digest else None
        return Frame(function=function, object=location.object.name, offset=offset, file=self._shown(file), line=line)

    def describe_callers(self, stack: Stack) -> list[Frame]:
        return list(map(self._caller, stack[1:]))

    def describe_stack(self, stack: Stack) -> Backtrace:
        top = stack[0]
        inlined = self._lines[top.object][top.offset][:-1] if top.object in self._lines else []
        return Backtrace(
            **vars(self.describe(top)),
            symbol=symbol_at(top.object, top.offset),
            inlined=[
                Site(function=self._names.get(function or ""), file=self._shown(file), line=line)
                for function, file, line in inlined
            ],
            callers=self.describe_callers(stack),
        )
