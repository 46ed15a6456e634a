"""Reads which bits of a register are undefined, at a breakpoint."""

import re
import struct
from itertools import pairwise
from pathlib import Path
from typing import Protocol

from vestigia_nix.constant_time.taint.gdbserver import GdbServer, Registers
from vestigia_nix.errors import ToolFailure


class Shadows(Protocol):
    def read(self, thread: int, register: int) -> int: ...


class FromServer:
    """On x86_64, the gdbserver appends two shadows to the registers once it has been asked to describe them."""

    def __init__(self, server: GdbServer) -> None:
        self._server = server
        if not server.ask(b"qXfer:features:read:target.xml:0,100").startswith((b"m", b"l")):
            raise ToolFailure("valgrind's gdbserver offers no shadow registers; its XML files may not be installed")

    def read(self, thread: int, register: int) -> int:
        dump = self._server.registers().dump
        return Registers(dump[len(dump) // 3 :]).value(register)


class FromThreadState:
    """On aarch64 it has no shadow registers, so they are read from memcheck's memory, just after the real ones.

    No offset is assumed: each is looked up, and a valgrind in which one cannot be found gives no verdict.
    """

    _X0, _SP, _PC = 16, 264, 272  # Within VexGuestARM64State.

    def __init__(self, server: GdbServer, tool: Path) -> None:
        self._server = server
        server.monitor("v.set hostvisibility yes")
        # VgdbShared64, which valgrind publishes for debuggers.
        self._threads, self._most, self._stride, self._id_at = struct.unpack_from(
            "<16xQii4xi", server.shared.read_bytes()
        )
        # VexGuestLayout: the state's size, then the offset and size of its stack, frame and instruction pointers.
        sizes = re.findall(
            b"(....)" + re.escape(struct.pack("<6i", self._SP, 8, 0, 0, self._PC, 8)), tool.read_bytes(), re.DOTALL
        )
        registers, state = server.registers(), server.words_at(self._threads + self._stride, 128)
        pairs = list(pairwise(state))
        if len(sizes) != 1 or (stack_and_counter := (registers.value(31), registers.value(32))) not in pairs:
            raise ToolFailure("this valgrind keeps its registers in an unknown way, so divisions cannot be checked")
        self._shadow_at = 8 * pairs.index(stack_and_counter) - self._SP + int.from_bytes(sizes[0], "little") + self._X0

    def read(self, thread: int, register: int) -> int:
        for state in range(self._threads + self._stride, self._threads + self._most * self._stride, self._stride):
            if self._server.words_at(state + self._id_at, 1)[0] & 0xFFFFFFFF == thread:
                return self._server.words_at(state + self._shadow_at + 8 * register, 1)[0]
        raise ToolFailure("valgrind stopped in a thread that it does not list")
