"""The program under audit: its arguments, its seeds, and how it is started under an instrument."""

import os
import re
import shutil
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from vestigia_nix import tools
from vestigia_nix.constant_time.binary.elf import Elf, NotElf
from vestigia_nix.constant_time.cpu.glibc import with_tunables
from vestigia_nix.constant_time.cpu.model import Cpu
from vestigia_nix.errors import Refused
from vestigia_nix.report.model import TIMEOUT, Reason

SEED = "{seed}"
_PAGE = 4096


def seed_value(number: int) -> int:
    """Seeds 1, 2, ...: nine digits each, that fit an int. Those of a pair differ in all of their low 28 bits, and the
    first 2^n differ in their low n bits, so a harness that takes a few bits of the seed still gets different secrets.
    """
    pair, is_second = divmod(number - 1, 2)
    bits = 0x5A3C9D4 + pair * 0x9E3779A
    return 1 << 28 | (~bits if is_second else bits) % (1 << 28)


@dataclass(frozen=True)
class Harness:
    path: Path
    architecture: str
    arguments: tuple[str, ...]
    cpu: Cpu
    environment: dict[str, str]
    seed: int | None = None

    @classmethod
    def from_command(cls, command: Sequence[str]) -> "Harness":
        if not command:
            raise Refused("the command is empty; give the harness, then its arguments")
        name, *arguments = command
        path = Path(name if "/" in name or Path(name).exists() else shutil.which(name) or name).resolve()
        if not path.is_file():
            raise Refused(f"the harness {name} {'is not a file' if path.exists() else 'does not exist'}")
        try:
            elf = Elf(path)
        except NotElf as error:
            raise Refused(f"the harness {name} is {error}") from None
        if not os.access(path, os.X_OK):
            raise Refused(f"the harness {name} is not executable; try chmod +x")
        cpu = Cpu.newest(elf.architecture)
        # Lazy binding would run the loader in the middle of the code under audit.
        return cls(
            path, elf.architecture, tuple(arguments), cpu, with_tunables(os.environ, cpu.family) | {"LD_BIND_NOW": "1"}
        )

    @property
    def takes_seed(self) -> bool:
        return any(SEED in argument for argument in self.arguments)

    @property
    def sysroot(self) -> Path | None:
        """Where a foreign harness's loader and libraries are."""
        if self.architecture == os.uname().machine:
            return None
        return Path(
            os.environ.get(f"VESTIGIA_SYSROOT_{self.architecture.upper()}", f"/usr/{self.architecture}-linux-gnu")
        )

    def emulator(self) -> list[str | Path]:
        return [tools.find(f"qemu-{self.architecture}"), *(["-L", str(self.sysroot)] if self.sysroot else [])]

    def seeded(self, number: int | None) -> "Harness":
        if number is None:
            if self.takes_seed:
                raise Refused(f"{SEED} is filled in by `vestigia check`; here, write a number or add --seed 1")
            return self
        seed = seed_value(number)
        return replace(self, seed=seed, arguments=tuple(each.replace(SEED, str(seed)) for each in self.arguments))

    def evened_out(self) -> "Harness":
        """Pads the environment so that the stack starts at one offset in its page, whoever runs us from wherever."""
        pads = ["VESTIGIA_PAD", "VESTIGIA_PAD_2"][: 1 + (len(self.environment) + len(self.arguments)) % 2]
        environment = self.environment | dict.fromkeys(pads, "")
        strings = [str(self.path), str(self.path), *self.arguments, *map("=".join, environment.items())]
        used = sum(len(os.fsencode(string)) + 1 + 8 for string in strings)
        return replace(self, environment=environment | {pads[0]: "." * (-used % _PAGE)})


class Running(NamedTuple):
    child: tools.Child
    complaints: list[str]  # What the instrument or the loader said on stderr. Filled when the block ends.


_COMPLAINT = re.compile(rb"^(?:(?:qemu[-\w]*|valgrind): .*)|error while loading shared libraries: .*", re.MULTILINE)


@contextmanager
def launched(command: tools.Command, environment: dict[str, str], **options: Any) -> Iterator[Running]:
    """Starts an instrument. The harness's own output, which may hold its secrets, is thrown away."""
    tools.adopt_strays()
    reader, writer = os.pipe()
    tail = bytearray()

    def keep_tail() -> None:
        with os.fdopen(reader, "rb", buffering=0) as stream:
            while chunk := stream.read(1 << 16):
                tail[:] = (tail + chunk)[-8192:]

    drain = threading.Thread(target=keep_tail, daemon=True)
    drain.start()
    complaints: list[str] = []
    with os.fdopen(writer, "wb") as stderr, tools.started(command, env=environment, stderr=stderr, **options) as child:
        yield Running(child, complaints)
    drain.join(1)
    complaints += [line.decode(errors="replace").strip() for line in _COMPLAINT.findall(bytes(tail))]


def doubts_about(status: int | None, instrument: str) -> list[Reason]:
    """What a run's end leaves in doubt. The status is None after a time-out, and negative for a signal."""
    if status is None:
        return [
            Reason(TIMEOUT, f"the harness did not end in time under {instrument}; raise --timeout if it only is slow")
        ]
    if status < 0:
        return [Reason("harness-failed", f"the harness was killed ({signal.strsignal(-status)}) under {instrument}")]
    return [Reason("harness-failed", f"the harness exited with status {status} under {instrument}")] if status else []


def refuse_unmarked(status: int | None, complaints: Sequence[str] = ()) -> None:
    """For a run that marked no secret. One that crashed or timed out might have gone on to, and is inconclusive."""
    if status == 0:
        raise Refused("the harness marked no secret; call vestigia_secret(p, n) before the code under audit")
    if status is not None and status > 0:
        raise Refused(
            ": ".join([f"the harness exited with status {status} before it marked a secret", *complaints[-1:]])
        )
