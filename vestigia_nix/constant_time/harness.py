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
from vestigia_nix.architectures import ARCHITECTURES
from vestigia_nix.constant_time.binary.elf import Elf, NotElf
from vestigia_nix.constant_time.cpu.glibc import with_tunables
from vestigia_nix.constant_time.cpu.model import Cpu
from vestigia_nix.constant_time.outside_marks import OutsideMark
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
    marks: tuple[OutsideMark, ...] = ()

    @classmethod
    def from_command(cls, command: Sequence[str], marks: tuple[OutsideMark, ...] = ()) -> "Harness":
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
        environment = with_tunables(os.environ, cpu.family) | {"LD_BIND_NOW": "1"}
        return cls(path, elf.architecture, tuple(arguments), cpu, environment, marks=marks)

    @property
    def takes_seed(self) -> bool:
        return any(SEED in argument for argument in self.arguments)

    @property
    def sysroot(self) -> Path | None:
        """Where a foreign harness's loader and libraries are."""
        if self.architecture == os.uname().machine:
            return None
        target = ARCHITECTURES[self.architecture]
        return Path(os.environ.get(target.variable("SYSROOT"), f"/usr/{target.debian_triple}"))

    @property
    def needs_mutation(self) -> bool:
        """Whether it is marked from outside and takes no seed, so that nothing else would vary its secret."""
        return bool(self.marks) and not self.takes_seed

    def emulator(self) -> list[str | Path]:
        qemu = tools.find(ARCHITECTURES[self.architecture].qemu)
        return [qemu, *(["-L", str(self.sysroot)] if self.sysroot else [])]

    def seeded(self, number: int | None) -> "Harness":
        if number is None:
            if self.takes_seed:
                raise Refused(f"{SEED} is filled in by `vestigia check`; here, write a number or add --seed 1")
            return self
        seed = seed_value(number)
        return replace(self, seed=seed, arguments=tuple(each.replace(SEED, str(seed)) for each in self.arguments))

    def evened_out(self) -> "Harness":
        """Pads the environment so that the stack starts at one offset in its page, whoever runs us from wherever."""
        # The pointers to these strings must fill a whole number of the stack's 16-byte steps.
        word_size = ARCHITECTURES[self.architecture].word_size
        count = 1 + -(len(self.environment) + len(self.arguments)) % (16 // word_size)
        pads = ["VESTIGIA_PAD", *(f"VESTIGIA_PAD_{number}" for number in range(2, count + 1))]
        environment = self.environment | dict.fromkeys(pads, "")
        strings = [str(self.path), str(self.path), *self.arguments, *map("=".join, environment.items())]
        used = sum(len(os.fsencode(string)) + 1 + word_size for string in strings)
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
        raise Refused(
            "the harness marked no secret; call vestigia_secret(p, n) before the code under audit, or give --secret"
        )
    if status is not None and status > 0:
        raise Refused(
            ": ".join([f"the harness exited with status {status} before it marked a secret", *complaints[-1:]])
        )
