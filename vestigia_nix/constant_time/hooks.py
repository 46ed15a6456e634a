"""Tells an instrument which functions and files to act on, and hears which it met.

A *rule* says what to do, and a *hook* ties a rule to a function's first instruction. The instrument asks for each
object's hooks as it meets the object, which covers libraries that are opened late, such as a Python extension.

Both instruments speak one protocol, over a socket that they inherit. We send tables: a number of rows, then the rows,
all in little-endian words of 64 bits. The first table holds the rules. The instrument sends text that ends in a zero
byte: `?PATH` asks for the table of that object's hooks, `fPATH` for that of its functions (binary/functions.py), and
`!N` says that rule N has taken effect.
"""

import os
import re
import socket
import struct
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from vestigia_nix.architectures import ARCHITECTURES
from vestigia_nix.constant_time.binary.elf import Elf, NotElf
from vestigia_nix.constant_time.binary.functions import regions_of
from vestigia_nix.constant_time.binary.locations import Object
from vestigia_nix.constant_time.harness import Harness
from vestigia_nix.constant_time.outside_marks import FileMark, FunctionMark, MarkOutcomes, OutsideMark
from vestigia_nix.report.model import Reason

# The routines of libgcc, compiler-rt and Arm's run-time ABI that divide or multiply, by the size of an operand.
_SOFTWARE_ARITHMETIC = {
    4: re.compile(rb"__(u?(div|mod)si3|u?divmodsi4|mulsi3|aeabi_u?idiv(mod)?)"),
    8: re.compile(rb"__(u?(div|mod)di3|u?divmoddi4|muldi3|aeabi_u?ldivmod|aeabi_lmul)"),
    16: re.compile(rb"__(u?(div|mod)ti3|u?divmodti4|multi3)"),
}
# A compiler's copy of a function, which may take other arguments, and a part of one that only the function enters.
_COPY = re.compile(r"\.(constprop|isra|specialized|argprom|argelim)\b")
_PART = re.compile(r"\.(part|cold)\b")


class Action(IntEnum):
    SECRET = 0
    PUBLIC = 1
    SECRET_FILE = 2
    CHECK_OPERANDS = 3  # The first `size` arguments must not depend on a secret.
    NOTICE = 4  # Only say that the function ran.
    # The result, or what `argument` then points at, is a block of the heap. Its size is `size_argument`, times the
    # argument whose number is `size`, if there is one. Only the differential is given such rules.
    ALLOCATE = 5


class Rule(NamedTuple):
    action: Action
    argument: int = 0
    size: int = 0
    size_argument: int = 0
    at_return: bool = False
    device: int = 0
    inode: int = 0


class Hook(NamedTuple):
    file_offset: int
    rule: int


ALLOCATORS = {
    "free": Rule(Action.ALLOCATE),  # It gives no block, but its work is the allocator's too.
    "malloc": Rule(Action.ALLOCATE, size_argument=1, at_return=True),
    "calloc": Rule(Action.ALLOCATE, size=1, size_argument=2, at_return=True),
    "realloc": Rule(Action.ALLOCATE, size_argument=2, at_return=True),
    "memalign": Rule(Action.ALLOCATE, size_argument=2, at_return=True),
    "aligned_alloc": Rule(Action.ALLOCATE, size_argument=2, at_return=True),
    "posix_memalign": Rule(Action.ALLOCATE, argument=1, size_argument=3, at_return=True),
}


def _rule_of(mark: OutsideMark) -> Rule:
    if isinstance(mark, FileMark):
        return Rule(Action.SECRET_FILE, size=mark.size, device=mark.device, inode=mark.inode)
    action = Action.SECRET if mark.is_secret else Action.PUBLIC
    return Rule(action, mark.argument, mark.size, mark.size_argument, mark.at_return)


def _table(rows: Sequence[Sequence[int]]) -> bytes:
    words = [len(rows), *(word for row in rows for word in row)]
    return struct.pack(f"<{len(words)}Q", *words)


class Hooks:
    """The hooks of one run."""

    def __init__(self, harness: Harness, *, follows_heap: bool = False) -> None:
        self._marks, self._architecture = harness.marks, ARCHITECTURES[harness.architecture]
        self._rules = [_rule_of(mark) for mark in harness.marks]  # A mark's rule has the mark's index.
        self._notices = {mark: self._add(Rule(Action.NOTICE)) for mark in self._function_marks()}
        self._inlinings = {mark: self._add(Rule(Action.NOTICE)) for mark in self._function_marks()}
        self._arithmetic = {
            names: self._add(Rule(Action.CHECK_OPERANDS, size=2 * max(1, size // self._architecture.word_size)))
            for size, names in _SOFTWARE_ARITHMETIC.items()
            if self._architecture.has_software_arithmetic
        }
        self._allocators = {name: self._add(rule) for name, rule in ALLOCATORS.items() if follows_heap}
        self._objects: list[Path] = []
        self._unreadable: set[Path] = set()
        self._found: set[FunctionMark] = set()
        self._obstacles: dict[FunctionMark, str] = {}
        self._misfits: dict[FunctionMark, str] = {}
        self._undescribed: set[FunctionMark] = set()
        self._used: set[int] = set()

    def _add(self, rule: Rule) -> int:
        self._rules.append(rule)
        return len(self._rules) - 1

    def _function_marks(self) -> list[FunctionMark]:
        return [mark for mark in self._marks if isinstance(mark, FunctionMark)]

    @contextmanager
    def serving(self) -> Iterator[int]:
        """Yields the descriptor that the instrument is to inherit."""
        ours, theirs = socket.socketpair()
        with ours, theirs, ThreadPoolExecutor(1) as thread:
            server = thread.submit(self._serve, ours)
            try:
                yield theirs.fileno()
            finally:
                theirs.shutdown(socket.SHUT_RDWR)  # A stray child of the harness may still hold it open.
            server.result()

    def _serve(self, instrument: socket.socket) -> None:
        unfinished = b""
        try:
            with suppress(ConnectionError):
                instrument.sendall(_table(self._rules))
                while received := instrument.recv(1 << 16):
                    *messages, unfinished = (unfinished + received).split(b"\0")
                    for message in messages:
                        if message.startswith(b"?"):
                            instrument.sendall(_table(self._hooks_in(Path(os.fsdecode(message[1:])))))
                        elif message.startswith(b"f"):
                            regions = regions_of(Path(os.fsdecode(message[1:])))
                            instrument.sendall(struct.pack(f"<{1 + len(regions)}Q", len(regions), *regions))
                        else:
                            self._used.add(int(message[1:]))
        finally:
            instrument.shutdown(socket.SHUT_RDWR)  # After an error here, the instrument must not wait for an answer.

    def _hooks_in(self, path: Path) -> list[Hook]:
        # The C library's own copies of the routines serve only itself.
        has_arithmetic = bool(self._arithmetic) and (not Object(str(path)).is_runtime or "libgcc" in path.name)
        if not (has_arithmetic or self._allocators or self._function_marks()):
            return []
        try:
            elf = Elf(path)
        except NotElf:
            return []
        except OSError:
            if path.is_absolute():  # Otherwise it is code that the kernel or the emulator supplies.
                self._unreadable.add(path)
            return []
        self._objects.append(path)
        entries = [entry for mark in self._function_marks() for entry in self._entries_for(mark, path)]
        if has_arithmetic:
            entries += self._arithmetic_in(path)
        if self._allocators:
            entries += self._allocators_in(path)
        offsets = ((elf.file_offset_of(address), rule) for address, rule in entries)
        return sorted({Hook(offset, rule) for offset, rule in offsets if offset is not None})

    def _entries_for(self, mark: FunctionMark, path: Path) -> Iterator[tuple[int, int]]:
        from vestigia_nix.constant_time.binary.symbols import symbols_of

        symbols = symbols_of(path)
        for address, _, symbol in symbols.matching(mark.function):
            if address in symbols.resolvers:
                self._obstacles[mark] = "is an indirect function, which only chooses another; mark one that calls it"
            elif "." in mark.function and symbols.matching("runtime.goexit"):
                self._obstacles[mark] = "is written in Go, which passes arguments in its own way; mark it in the source"
            elif symbol == mark.function or not (_COPY.search(symbol) or _PART.search(symbol)):
                self._found.add(mark)
                yield address, self._marks.index(mark)
                yield from self._gaps_in(mark, path, symbol, address)
            elif _COPY.search(symbol):
                yield address, self._notices[mark]

    def _gaps_in(self, mark: FunctionMark, path: Path, symbol: str, address: int) -> Iterator[tuple[int, int]]:
        """Notes what the mark will miss, and yields a hook for each function that has the marked one inlined."""
        from vestigia_nix.constant_time.binary.declarations import declaration_of
        from vestigia_nix.constant_time.binary.symbols import symbols_of
        from vestigia_nix.constant_time.calling_convention import misfit

        symbols = symbols_of(path)
        # Debug information knows a function by only one of its symbols.
        names = dict.fromkeys([symbol, *symbols.aliases_at(address)])
        described = [each for name in names if (each := declaration_of(symbols.debug_file, name, address))]
        declaration = max(described, key=lambda each: each.is_defined, default=None)
        if complaint := misfit(mark, self._function_marks(), declaration, self._architecture):
            self._misfits[mark] = complaint
        if not mark.is_secret:
            return
        if not (declaration and declaration.is_defined):
            self._undescribed.add(mark)
            # gcc splits a function so that its callers can inline the start and call the rest.
            parts = (start for start, _, name in symbols.matching(mark.function) if ".part." in name)
            yield from ((start, self._inlinings[mark]) for start in parts)
        for caller in declaration.inlined_into if declaration else ():
            yield from ((start, self._inlinings[mark]) for start, _, _ in symbols.matching(caller))

    def _arithmetic_in(self, path: Path) -> Iterator[tuple[int, int]]:
        from vestigia_nix.constant_time.binary.symbols import symbols_of

        for address, _, name in symbols_of(path).functions:
            if name.startswith(b"__"):
                yield from ((address, rule) for names, rule in self._arithmetic.items() if names.fullmatch(name))

    def _allocators_in(self, path: Path) -> Iterator[tuple[int, int]]:
        from vestigia_nix.constant_time.binary.symbols import symbols_of

        rules = {name.encode(): rule for name, rule in self._allocators.items()}
        return ((address, rules[name]) for address, _, name in symbols_of(path).functions if name in rules)

    def outcomes(self, status: int | None) -> MarkOutcomes:
        """`status` is the run's, and None if it did not get to its end."""
        outcomes: MarkOutcomes = dict.fromkeys(mark.option for mark in self._marks)
        for index, mark in enumerate(self._marks):
            if index not in self._used:
                outcomes[mark.option] = self._why_unused(mark) if status == 0 else "the run failed before that"
        return outcomes

    def without_debug_information(self) -> list[str]:
        """The functions with a secret mark whose inlined calls, if they have any, cannot be found."""
        return sorted({mark.function for mark in self._undescribed})

    def doubts(self) -> list[Reason]:
        """A mark may be on the wrong word, or miss the calls that go to another version of its function."""
        complaints = [f"{mark.option} {complaint}" for mark, complaint in self._misfits.items()]
        for mark, notice in self._notices.items():
            if not mark.is_secret or self._marks.index(mark) not in self._used:
                continue
            if notice in self._used or mark in self._obstacles:
                complaints.append(f"{mark.option} missed a call: {self._why_unused(mark)}")
            if self._inlinings[mark] in self._used:
                cause = "the compiler split it for inlining" if mark in self._undescribed else "a caller has it inlined"
                remedy = "mark a function that its callers cannot inline"
                complaints.append(f"{mark.option} may have missed a call, since {cause}; {remedy}")
            for path in sorted(self._unreadable):
                complaints.append(f"{mark.option} may have missed a call in {path}, which cannot be read as a file")
        return [Reason("unused-mark", complaint) for complaint in complaints]

    def _why_unused(self, mark: OutsideMark) -> str:
        if isinstance(mark, FileMark):
            return "the program did not read that file"
        name = mark.function
        if self._notices[mark] in self._used:
            return (
                f"the compiler made a copy of {name} that may take other arguments; mark a function that is not "
                "static, or name the copy's own symbol"
            )
        if mark in self._obstacles:
            return f"{name} {self._obstacles[mark]}"
        near = self._near_matches(name)
        others = f"; near matches: {', '.join(near)}" if near else ""
        if mark in self._found:
            verb = "returned" if mark.at_return else "ran"
            bytes_to_mark = " with bytes to mark" if mark.size or mark.size_argument else ""
            return f"{name} never {verb}{bytes_to_mark}, unless its callers have it inlined{others}"
        return f"no object that ran has a function {name}; it may be misspelt, inlined or stripped{others}"

    def _near_matches(self, name: str) -> list[str]:
        from vestigia_nix.constant_time.binary.symbols import readable, symbols_of

        symbols = {
            symbol.decode(errors="replace") for path in self._objects for *_, symbol in symbols_of(path).functions
        }
        names = {each.partition("(")[0] for each in readable(symbols).values()} - {name}
        longer = sorted((each for each in names if name.lower() in each.lower()), key=lambda each: (len(each), each))
        return list(dict.fromkeys([*get_close_matches(name, names, cutoff=0.7), *longer]))[:4]
