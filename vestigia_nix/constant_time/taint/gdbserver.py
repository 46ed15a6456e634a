"""A client of valgrind's gdbserver, over its FIFOs: the part of gdb's remote protocol that taint needs."""

import os
import re
import select
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from vestigia_nix import tools
from vestigia_nix.deadline import Deadline
from vestigia_nix.errors import ToolFailure

_PACKET = re.compile(rb"\$([^#]*)#..", re.DOTALL)
_RUN = re.compile(rb"(.)\*(.)", re.DOTALL)
_ESCAPE = re.compile(rb"}(.)", re.DOTALL)
_BATCH = 500  # Packets sent before their answers are read, few enough that neither FIFO fills.
TRAP = 5


class Ended(Exception):
    """valgrind exited, or the time is up."""


class Stop(NamedTuple):
    signal: int
    fields: dict[bytes, bytes]


class Registers(NamedTuple):
    """The general registers, in gdb's order."""

    dump: bytes

    def value(self, number: int) -> int:
        return word(self.dump[16 * number : 16 * number + 16])


def word(digits: bytes) -> int:
    return int.from_bytes(bytes.fromhex(digits.decode()), "little")


def _reading(addresses: range) -> bytes:
    return b"m%x,%x" % (addresses.start, len(addresses))


class GdbServer:
    def __init__(self, child: tools.Child, deadline: Deadline) -> None:
        self._child, self._deadline = child, deadline
        self._peeked: dict[range, bytes] = {}
        self._descriptors: list[int] = []
        self._unread = self._console = b""

    def connect(self, prefix: Path) -> None:
        # valgrind makes the FIFO that it reads last. Opened for both directions, neither blocks.
        while not (requests := list(prefix.parent.glob(f"{prefix.name}-from-vgdb-*"))):
            if select.select([self._child.ended], [], [], 0.005)[0] or not self._deadline.left:
                raise Ended
        replies = next(prefix.parent.glob(f"{prefix.name}-to-vgdb-*"))
        self._descriptors += [os.open(path, os.O_RDWR) for path in (requests[0], replies)]
        self.command(b"QStartNoAckMode")
        os.write(self._descriptors[0], b"+")
        self.shared = next(prefix.parent.glob(f"{prefix.name}-shared-mem-*"))

    def close(self) -> None:
        for descriptor in self._descriptors:
            os.close(descriptor)

    def _send(self, packets: Iterable[bytes]) -> None:
        os.write(self._descriptors[0], b"".join(b"$%s#%02x" % (packet, sum(packet) & 255) for packet in packets))

    def _receive(self) -> bytes:
        while True:
            if packet := _PACKET.search(self._unread):
                self._unread = self._unread[packet.end() :]
                content = _RUN.sub(lambda run: run[1] * (run[2][0] - 28), packet[1])
                if not content.startswith(b"O") or content == b"OK":
                    return content
                self._console += bytes.fromhex(content[1:].decode())
                continue
            replies, left = self._descriptors[1], self._deadline.left
            if not left or replies not in select.select([replies, self._child.ended], [], [], left)[0]:
                raise Ended
            self._unread += os.read(replies, 1 << 16)

    def ask(self, packet: bytes) -> bytes:
        self._send([packet])
        return self._receive()

    def command(self, *packets: bytes) -> None:
        for start in range(0, len(packets), _BATCH):
            self._send(batch := packets[start : start + _BATCH])
            for packet in batch:
                if self._receive() != b"OK":
                    raise ToolFailure(f"valgrind's gdbserver refused {packet[:20].decode()}")

    def monitor(self, line: str) -> bytes:
        """Runs a monitor command, and returns what it printed."""
        self._console = b""
        self.command(b"qRcmd," + line.encode().hex().encode())
        return self._console

    def resume(self, signal: int, peek: range | None) -> Stop:
        """`peek` is memory that will probably be wanted at the next stop. Asking now saves a round trip."""
        self._send([b"C%02x" % signal if signal else b"c", *([_reading(peek)] if peek else [])])
        reply = self._receive()
        if not reply.startswith(b"T"):
            raise Ended
        self._peeked = {peek: self._receive()} if peek else {}
        fields = (field.partition(b":") for field in reply[3:].split(b";"))
        return Stop(int(reply[1:3], 16), {name: value for name, _, value in fields})

    def registers(self) -> Registers:
        return Registers(self.ask(b"g"))

    def read(self, addresses: range) -> bytes:
        """Empty if the memory cannot be read."""
        digits = self._peeked.get(addresses) or self.ask(_reading(addresses))
        return bytes.fromhex(digits.decode()) if len(digits) == 2 * len(addresses) else b""

    def words_at(self, address: int, count: int) -> list[int]:
        """Zeros where the memory cannot be read."""
        return memoryview(self.read(range(address, address + 8 * count))).cast("Q").tolist() or [0] * count

    def write(self, address: int, content: bytes) -> None:
        for at in range(0, len(content), 1024):
            part = content[at : at + 1024]
            self.ask(b"M%x,%x:%s" % (address + at, len(part), part.hex().encode()))

    def auxiliary_vector(self) -> dict[int, int]:
        content = _ESCAPE.sub(lambda escaped: bytes([escaped[1][0] ^ 0x20]), self.ask(b"qXfer:auxv:read::0,800")[1:])
        words = memoryview(content[: len(content) // 16 * 16]).cast("Q")
        return dict(zip(words[::2], words[1::2], strict=True))
