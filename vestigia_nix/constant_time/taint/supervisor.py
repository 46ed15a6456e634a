"""Watches a harness from outside memcheck, for what memcheck does not report: marks, divisions, functions reached.

valgrind's breakpoints change no code and fire only where an instruction really starts, so one that is set on
bytes that merely look like an instruction is harmless.
"""

import os
import random
import re
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from vestigia_nix.constant_time.binary.divisions import Division, divisions_in
from vestigia_nix.constant_time.binary.elf import Elf, NotElf
from vestigia_nix.constant_time.taint.gdbserver import TRAP, GdbServer, Registers, Stop, word
from vestigia_nix.constant_time.taint.shadows import Shadows

_MAKE_MEM_UNDEFINED, _SET_VBITS = 0x4D430001, 0x4D430009
_CPUID = b"\x0f\xa2"
_HWCAP, _HWCAP2 = 16, 26
MOST_COUNTED = 100  # A division is no longer watched once it has had this many tainted operands.


class Machine(NamedTuple):
    request: bytes  # The instructions of a client request.
    request_register: int
    stack_register: bytes
    counter_register: bytes
    first_argument: int
    mmap: bytes
    brk: bytes
    getrandom: bytes


_MACHINES = {
    "x86_64": Machine(bytes.fromhex("48c1c70348c1c70d48c1c73d48c1c7334887db"), 0, b"07", b"10", 5, b"9", b"c", b"13e"),
    "aarch64": Machine(
        bytes.fromhex("8c0dcc938c35cc938ccdcc938cf5cc934a010aaa"), 4, b"1f", b"20", 0, b"de", b"d6", b"116"
    ),
}


class Divides(Exception):
    """The harness divides after its mark, and must be run again with every register kept exact."""


class Loaded(NamedTuple):
    elf: Elf
    bias: int


@dataclass(frozen=True)
class Watch:
    """An instruction with an action before it, after it, or both."""

    role: str
    holder: Loaded
    start: int
    end: int
    before: Callable[["Watch"], None] | None = None
    after: Callable[["Watch"], None] | None = None


@dataclass
class Observed:
    is_marked: bool = False
    marks_are_off: bool = False
    objects: list[Loaded] = field(default_factory=list)
    features: list[int] = field(default_factory=lambda: [0, 0])
    earlier_errors: str = ""  # What memcheck had reported before the first mark, with the counts then.
    reached: set[str] = field(default_factory=set)
    divisions: Counter[int] = field(default_factory=Counter)  # How often each had a tainted operand.
    division_stacks: list[tuple[int, ...]] = field(default_factory=list)


class Supervisor:
    def __init__(
        self, server: GdbServer, pid: int, architecture: str, must_reach: tuple[str, ...], *, exact: bool, unmark: bool
    ) -> None:
        self.observed = Observed(marks_are_off=unmark)
        self._server, self._pid, self._architecture, self._must_reach = server, pid, architecture, must_reach
        self._machine = _MACHINES[architecture]
        self._exact, self._unmark = exact, unmark
        self._mapped: dict[tuple[str, int], Loaded | None] = {}
        self._watches: dict[int, list[Watch]] = {}
        self._breakpoints: set[int] = set()
        self._begun: dict[bytes, list[Watch]] = {}  # By thread.
        self._stop = Stop(0, {})
        self._stacks_shown: set[tuple[int, bytes]] = set()
        self._shadows: Shadows
        self._leaf = (0, 0)
        self._heap_end = 0
        self._peek: range | None = None
        self._entropy = random.Random(0)
        self._entropy_buffers: dict[bytes, int] = {}

    def follow(self) -> None:
        """Runs the harness until the server raises Ended."""
        if self._architecture == "aarch64":
            vector = self._server.auxiliary_vector()
            self.observed.features = [vector.get(_HWCAP, 0), vector.get(_HWCAP2, 0)]
        self._server.command(
            b";".join([b"QCatchSyscalls:1", self._machine.mmap, self._machine.brk, self._machine.getrandom])
        )
        self._server.monitor("v.clo --leak-check=no")  # XML output forces it on at start-up.
        self._look_for_objects()
        if self._exact:
            tool = next(Path(path) for path, _ in self._mapped if _is_memcheck(Path(path)))
            self._shadows = Shadows(self._server, self._architecture, tool)
        signal = 0
        while True:
            self._stop = self._server.resume(signal, self._peek)
            self._peek = None
            signal = 0 if self._stop.signal == TRAP and self._handle_stop() else self._stop.signal

    def _handle_stop(self) -> bool:
        """False if the trap is the harness's own."""
        fields = self._stop.fields
        thread, entered, returned = fields[b"thread"], fields.get(b"syscall_entry"), fields.get(b"syscall_return")
        if entered == self._machine.getrandom:
            self._entropy_buffers[thread] = self._server.registers().value(self._machine.first_argument)
        elif returned == self._machine.getrandom:  # Fixed, so that the run repeats and can be compared with its twin.
            if (size := self._server.registers().value(0)) < 1 << 31:
                self._server.write(self._entropy_buffers[thread], self._entropy.randbytes(size))
        elif returned == self._machine.brk:
            # The kernel zeroes it, and a static libc relies on that, but memcheck calls it undefined.
            start, self._heap_end = self._heap_end, self._server.registers().value(0)
            if start and self._heap_end > start:
                self._server.monitor(f"make_memory defined {start:#x} {self._heap_end - start}")
        elif returned:
            self._look_for_objects()
        if entered or returned:
            return True

        address = word(fields[self._machine.counter_register])
        is_ours = address in self._breakpoints
        # An instruction's end may also be reached by a jump, so it counts only just after its start.
        for watch in self._begun.pop(thread, []):
            if watch.after and watch.end == address:
                watch.after(watch)
        for watch in self._watches.get(address, []):
            if watch.before:
                watch.before(watch)
        self._begun[thread] = self._watches.get(address, [])
        return is_ours

    def _change_watches(self, add: list[Watch], drop: Callable[[Watch], bool] = lambda watch: False) -> None:
        kept = [watch for watches in self._watches.values() for watch in watches if not drop(watch)] + add
        self._watches = {}
        for watch in kept:
            self._watches.setdefault(watch.start, []).append(watch)
        wanted = {*self._watches, *(watch.end for watch in kept if watch.after)}
        self._server.command(*(b"z0,%x,1" % address for address in self._breakpoints - wanted))
        self._server.command(*(b"Z0,%x,1" % address for address in wanted - self._breakpoints))
        self._breakpoints = wanted

    def _look_for_objects(self) -> None:
        mapped = set()
        for line in os.fsdecode(Path(f"/proc/{self._pid}/maps").read_bytes()).split("\n"):
            if len(fields := line.split(maxsplit=5)) == 6 and fields[5].startswith("/") and not int(fields[2], 16):
                mapped.add((fields[5], int(fields[0].partition("-")[0], 16)))
        if mapped == self._mapped.keys():
            return
        gone = {self._mapped.pop(key) for key in self._mapped.keys() - mapped}
        fresh = []
        for path, start in sorted(mapped - self._mapped.keys()):
            self._mapped[path, start] = loaded = self._load(Path(path), start)
            if loaded:
                self.observed.objects.append(loaded)
                fresh += self._first_watches(loaded) + (self._audit_watches(loaded) if self.observed.is_marked else [])
        self._change_watches(fresh, lambda watch: watch.holder in gone)

    def _load(self, path: Path, start: int) -> Loaded | None:
        try:
            elf = Elf(path) if path.is_file() and not _is_memcheck(path) else None
        except (OSError, NotElf):
            return None
        if not elf or elf.architecture != self._architecture:
            return None
        return Loaded(elf, start - (elf.loaded[0].address - elf.loaded[0].file_offset))

    def _first_watches(self, loaded: Loaded) -> list[Watch]:
        def watches(role: str, code: bytes, **actions: Callable[[Watch], None]) -> list[Watch]:
            starts = [loaded.bias + address for address in loaded.elf.find_code(code)]
            return [Watch(role, loaded, start, start + len(code), **actions) for start in starts]

        found = []
        if (self._unmark or not self.observed.is_marked) and not loaded.elf.path.name.startswith("vgpreload_"):
            found += watches("request", self._machine.request, after=self._after_request)
        if not all(self.observed.features) and not self.observed.is_marked and self._architecture == "x86_64":
            found += watches("cpuid", _CPUID, before=self._before_cpuid, after=self._after_cpuid)
        return found

    def _audit_watches(self, loaded: Loaded) -> list[Watch]:
        found = []
        for division in _divisions_in(loaded.elf.path):
            start, end = loaded.bias + division.start, loaded.bias + division.end
            found.append(Watch("division", loaded, start, end, partial(self._before_division, division)))
        for name in self._must_reach:
            from vestigia_nix.constant_time.binary.symbols import symbols_of

            starts = [loaded.bias + start for start, _ in symbols_of(loaded.elf.path).named(name)]
            found += [Watch(f"reach {name}", loaded, start, start, partial(self._reach, name)) for start in starts]
        return found

    def _after_request(self, _: Watch) -> None:
        code, address, size = self._server.words_at(self._server.registers().value(self._machine.request_register), 3)
        if code == _SET_VBITS:
            self.observed.marks_are_off = False
        if code != _MAKE_MEM_UNDEFINED or not size:
            return
        if self._unmark:
            self._server.monitor(f"make_memory defined {address:#x} {size}")
        if not self.observed.is_marked:
            self.observed.is_marked = True
            self.observed.earlier_errors = self._server.monitor("v.info all_errors").decode(errors="replace")
            audits = [watch for loaded in self._mapped.values() if loaded for watch in self._audit_watches(loaded)]
            self._change_watches(audits, lambda watch: watch.role == "cpuid" or not self._unmark)

    def _before_cpuid(self, _: Watch) -> None:
        registers = self._server.registers()
        self._leaf = (_low_half(registers, 0), _low_half(registers, 2))

    def _after_cpuid(self, _: Watch) -> None:
        if self._leaf[0] == 1 or self._leaf == (7, 0):
            is_extended, registers = self._leaf[0] == 7, self._server.registers()
            low, high = (1, 2) if is_extended else (2, 3)  # gdb's order is rax, rbx, rcx, rdx.
            self.observed.features[is_extended] = _low_half(registers, low) | _low_half(registers, high) << 32
        if all(self.observed.features):
            self._change_watches([], lambda watch: watch.role == "cpuid")

    def _reach(self, name: str, reached: Watch) -> None:
        self.observed.reached.add(name)
        self._change_watches([], lambda watch: watch.role == reached.role)

    def _any_tainted(self, *registers: int) -> bool:
        thread = int(self._stop.fields[b"thread"], 16)
        self._peek = self._shadows.of(thread)  # The next stop is most likely at a division too.
        return self._shadows.any_tainted(thread, registers)

    def _before_division(self, division: Division, watch: Watch) -> None:
        """One stop clears a division of clean registers. Any other is from then on also watched at its end."""
        if not self._exact:
            raise Divides
        if self._any_tainted(*division.operands or ()) or not division.operands:
            closer = replace(watch, before=None, after=partial(self._after_division, division.quotient))
            self._change_watches([closer], lambda other: other is watch)

    def _after_division(self, quotient: int, division: Watch) -> None:
        # memcheck makes the whole quotient undefined if any bit of either operand is, so no operand needs decoding.
        if not self._any_tainted(quotient):
            return
        self.observed.divisions[division.start] += 1
        if (call := (division.start, self._stop.fields[self._machine.stack_register])) not in self._stacks_shown:
            self._stacks_shown.add(call)
            running = self._server.monitor("v.info scheduler").partition(b"VgTs_Runnable")[2].partition(b"\nThread ")[0]
            callers = [int(address, 16) for address in re.findall(rb" by (0x\w+): ", running)]
            self.observed.division_stacks.append((division.start, *callers))
        if self.observed.divisions[division.start] == MOST_COUNTED:
            self._change_watches([], lambda watch: watch is division)


_scanned: dict[Path, list[Division]] = {}
_scanning = threading.Lock()  # Runs start together, and each would scan the same libraries.


def _divisions_in(path: Path) -> list[Division]:
    with _scanning:
        if path not in _scanned:
            _scanned[path] = list(divisions_in(Elf(path)))
    return _scanned[path]


def _is_memcheck(path: Path) -> bool:
    return path.name in ("memcheck-amd64-linux", "memcheck-arm64-linux")


def _low_half(registers: Registers, number: int) -> int:
    return registers.value(number) & 0xFFFFFFFF
