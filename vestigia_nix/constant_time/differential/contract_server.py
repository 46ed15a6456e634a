"""Tells the plugin which instructions are outside a contract, as it meets them (qemu-plugin/contract.h).

Unlike disassembling ahead, asking covers libraries that are opened late and costs nothing for code that never runs.
"""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from vestigia_nix.constant_time.binary.disassembly import decode, inputs_of
from vestigia_nix.constant_time.contracts import CONTRACTS
from vestigia_nix.errors import Refused

INSIDE, _OUTSIDE, _PARTLY_READ = "-", "+", "?"  # How an answer begins.


class ContractServer:
    def __init__(self, name: str, architecture: str, known: dict[bytes, str] | None = None) -> None:
        if name not in CONTRACTS:
            raise Refused(f"there is no contract {name}; choose {' or '.join(CONTRACTS)}")
        self.contract = CONTRACTS[name]
        if self.contract.architecture != architecture:
            raise Refused(
                f"the contract {name} is for {self.contract.architecture}, and the harness is for {architecture}"
            )
        self._answers = known or {}
        self._decoding = threading.Lock()  # capstone's handles are not for sharing.

    def answer(self, code: bytes, mnemonic: str, operands: str) -> str:
        if not self.contract.is_outside(mnemonic, operands):
            return INSIDE
        inputs, is_whole = inputs_of(self.contract.architecture, code)
        sign = _OUTSIDE if is_whole else _PARTLY_READ
        return sign + "".join(f"{register}:{offset}:{size}," for register, offset, size in inputs)

    def _answer_all(self, codes: list[bytes]) -> list[str]:
        with self._decoding:
            unknown = [code for code in codes if code not in self._answers]
            # One call for the block. Where capstone disagrees with QEMU about a length, each is decoded alone.
            rows = list(decode(self.contract.architecture, b"".join(unknown))) if unknown else []
            if [row[1] for row in rows] != list(map(len, unknown)):
                rows = [next(decode(self.contract.architecture, code), (0, 0, ".byte", "")) for code in unknown]
            for code, (_, _, mnemonic, operands) in zip(unknown, rows, strict=True):
                self._answers[code] = self.answer(code, mnemonic, operands)
        return [self._answers[code] for code in codes]

    @contextmanager
    def serving(self) -> Iterator[int]:
        """Yields the descriptor that the plugin is to inherit."""
        ours, theirs = socket.socketpair()

        def serve() -> None:
            with ours, ours.makefile() as questions, suppress(ConnectionError):
                for question in questions:
                    answers = self._answer_all(list(map(bytes.fromhex, question.split())))
                    ours.sendall(f"{' '.join(answers)}\n".encode())

        threading.Thread(target=serve, daemon=True).start()
        with theirs:
            yield theirs.fileno()
