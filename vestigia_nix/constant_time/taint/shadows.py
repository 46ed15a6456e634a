"""Finds where memcheck keeps the shadows of a thread's registers, which say which of their bits are undefined.

The gdbserver's own shadow registers do not exist on aarch64, and on x86_64 take several times longer to read.
"""

import re
import struct
from pathlib import Path

from vestigia_nix.constant_time.taint.gdbserver import GdbServer
from vestigia_nix.errors import ToolFailure

# In VEX's guest state: the offset and size of the stack, frame and instruction pointers. Then gdb's numbers for the
# first and the last.
_POINTERS = {"x86_64": ((48, 8, 56, 8, 184, 8), 7, 16), "aarch64": ((264, 8, 0, 0, 272, 8), 31, 32)}
_FIRST_REGISTER = 16
_GENERAL_REGISTERS = {"x86_64": 16, "aarch64": 31}


class Shadows:
    """They follow the registers themselves. Every offset is looked up, and without one there is no verdict."""

    def __init__(self, server: GdbServer, architecture: str, tool: Path) -> None:
        self._server = server
        self._states: dict[int, int] = {}
        self._size = 8 * _GENERAL_REGISTERS[architecture]
        server.monitor("v.set hostvisibility yes")
        # VgdbShared64, which valgrind publishes for debuggers. Its thread table starts with an unused entry.
        table, count, stride, self._id_at = struct.unpack_from("<16xQii4xi", server.shared.read_bytes())
        self._table = range(table + stride, table + count * stride, stride)

        # VexGuestLayout gives the size of the state, just before its pointers.
        layout, stack, counter = _POINTERS[architecture]
        content = tool.read_bytes()
        found = re.finditer(re.escape(struct.pack("<6i", *layout)), content)
        sizes = [int.from_bytes(content[each.start() - 4 : each.start()], "little") for each in found]
        registers, words = server.registers(), server.words_at(self._table[0], 128)
        starts = [
            8 * index - layout[0]
            for index, pair in enumerate(zip(words, words[(layout[4] - layout[0]) // 8 :], strict=False))
            if pair == (registers.value(stack), registers.value(counter))
        ]
        if len(sizes) != 1 or len(starts) != 1:
            raise ToolFailure("this valgrind keeps its registers in an unknown way, so divisions cannot be checked")
        self._first_shadow = starts[0] + sizes[0] + _FIRST_REGISTER

    def of(self, thread: int) -> range:
        """Where the shadows of its general registers are."""
        if thread not in self._states:
            ids = ((state, self._server.words_at(state + self._id_at, 1)[0] & 0xFFFFFFFF) for state in self._table)
            self._states[thread] = next(state for state, found in ids if found == thread)
        start = self._states[thread] + self._first_shadow
        return range(start, start + self._size)

    def any_tainted(self, thread: int, registers: tuple[int, ...]) -> bool:
        """aarch64's zero register lies past the others, and so is never tainted."""
        shadows = self._server.read(self.of(thread))
        return not shadows or any(any(shadows[8 * register : 8 * register + 8]) for register in registers)
