"""Runs a harness under QEMU and the plugin."""

import os
import re
import signal
import tempfile
import zlib
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote_to_bytes

import orjson

from vestigia_nix import tools
from vestigia_nix.constant_time.binary.elf import Elf, NotElf, digest_of
from vestigia_nix.constant_time.binary.locations import Location, Object
from vestigia_nix.constant_time.cpu.fallback import Attempt, Illegal, with_fallback
from vestigia_nix.constant_time.differential import plugin
from vestigia_nix.constant_time.differential.dump import Dump, Header, Mapping
from vestigia_nix.constant_time.harness import Harness, doubts_about, launched
from vestigia_nix.deadline import Deadline
from vestigia_nix.errors import MissingTool, Refused
from vestigia_nix.report.binary import Randomness
from vestigia_nix.report.model import TOOL_FAILURE, Reason

if TYPE_CHECKING:
    from vestigia_nix.constant_time.differential.oracle import Oracle

_STACK_SIZE = 8 << 20  # QEMU would take the caller's limit, which would move everything that lies below the stack.
_digest_of = cache(digest_of)


@dataclass(frozen=True)
class Settings:
    oracle: "Oracle | None" = None
    mutate: bool = False
    randomness: Randomness | None = None


class Recording(NamedTuple):
    dump: Dump
    publics: bytes  # The bytes at its public marks, unless it was given another run's.
    complaints: list[str]
    answers: list[list[int]]  # Those that QEMU gave about its CPU, if the plugin was given none.


@cache
def _version(qemu: Path) -> str:
    found = re.search(rb"version (\S+)", tools.run([qemu, "--version"], timeout=60).stdout)
    return found[1].decode() if found else "unknown"


def _mapping(start: int, size: int, file_offset: int, quoted_path: str) -> Mapping:
    path = Path(os.fsdecode(unquote_to_bytes(quoted_path)))
    try:
        elf = Elf(path)
    except (OSError, NotElf):
        return Mapping(start, size, start, "", None)
    segment = next((each for each in elf.code if each.file_offset + each.size > file_offset), elf.code[-1])
    return Mapping(start, size, file_offset - segment.file_offset + segment.address, str(path), _digest_of(path))


def _failure(complaints: list[str], harness: Harness) -> Reason:
    said = " ".join(complaints)
    if "unable to find CPU model" in said or re.search(r"Property '?\S+'? not found", said):
        raise Refused(f"QEMU knows no CPU {harness.cpu.name}; its `-cpu help` lists the models")
    if "plugin" in said and "qemu-plugin:" not in said:
        raise MissingTool(f"QEMU cannot load the plugin ({said}): {tools.TOOLS['qemu-x86_64'].remedy}")
    if "Could not open" in said:
        raise MissingTool(
            f"{said}; for a foreign harness, VESTIGIA_SYSROOT_<ARCHITECTURE> names the folder of its libraries"
        )
    cause = complaints[-1] if complaints else "it was killed, or the harness replaced itself with another program"
    return Reason(TOOL_FAILURE, f"QEMU did not finish: {cause}")


def record(harness: Harness, settings: Settings, deadline: Deadline, publics: bytes | None = None) -> Recording:
    recording, reasons = with_fallback(
        harness, "differential", lambda each: _attempt(each, settings, deadline, publics)
    )
    recording.dump.header.reasons = reasons
    return recording


def _illegal(header: Header, place: int, code: str) -> list[Illegal]:
    if header.status != -signal.SIGILL or not code:
        return []
    location = Location(Object(""), place)
    for start, size, offset, path, digest in header.mappings:
        if path and start <= place < start + size:
            location = Location(Object(path, digest, digest == header.digest), place - start + offset)
    return [Illegal(bytes.fromhex(code), (location,))]


def _attempt(harness: Harness, settings: Settings, deadline: Deadline, publics: bytes | None) -> Attempt[Recording]:
    emulator, oracle = harness.emulator(), settings.oracle
    library = plugin.build(Path(emulator[0]))
    with (
        tempfile.TemporaryDirectory(prefix="vestigia-") as scratch,
        oracle.serving() if oracle else nullcontext() as socket,
    ):
        output, publics_file = Path(scratch, "dump").resolve(), Path(scratch, "publics").resolve()
        publics_file.write_bytes(publics or b"")
        options = {
            "file": library,
            "dump": output,
            "save-publics" if publics is None else "publics": publics_file,
            "mutate": harness.seed if settings.mutate else None,
            "contract": socket,
            "cpu": harness.cpu.answers(),
            "randomness": settings.randomness,
            "entropy": zlib.crc32(repr((harness.seed, harness.arguments)).encode()),  # A control repeats both.
        }
        joined = ",".join(f"{name}={value}".replace(",", ",,") for name, value in options.items() if value is not None)
        flags = [
            "-U",
            "MALLOC_ARENA_MAX",
            "-cpu",
            harness.cpu.emulated_as,
            "-seed",
            "0",
            "-s",
            str(_STACK_SIZE),
            "-plugin",
            joined,
        ]
        # A thread of QEMU's would otherwise map an arena among the guest's memory, sooner or later under load.
        environment = harness.environment | {"MALLOC_ARENA_MAX": "1"}
        command = [*emulator, *flags, harness.path, *harness.arguments]
        with launched(command, environment, pass_fds=[socket] if socket else []) as (child, complaints):
            status = child.wait(deadline.left)
        line, _, body = (output.read_bytes() if output.exists() and status is not None else b"").partition(b"\n")
        saved = publics_file.read_bytes()

    header = Header(
        program=str(harness.path),
        digest=_digest_of(harness.path),
        architecture=harness.architecture,
        arguments=list(harness.arguments),
        seed=harness.seed,
        is_mutated=settings.mutate,
        environment=[
            len(harness.environment),
            sum(len(os.fsencode("=".join(pair))) for pair in harness.environment.items()),
        ],
        cpu=harness.cpu.name,
        features=harness.cpu.features,
        contract=oracle.contract.name if oracle else None,
        qemu=_version(Path(emulator[0])),
        status=status,
        reasons=doubts_about(status, "QEMU"),
    )
    facts = orjson.loads(line) if line.endswith(b"]}") else None
    answers, last = [], (0, "")
    if facts and facts["mappings"] and sum(facts["tables"]) == len(body):
        answers, last = facts.pop("answers_of_qemu"), facts.pop("last_translated")
        header = replace(header, **facts | {"mappings": [_mapping(*row) for row in facts["mappings"]]})
    elif status is not None:
        header, body = replace(header, status=None, reasons=[_failure(complaints, harness)]), b""
    recording = Recording(Dump(str(harness.seed), header, body), saved, complaints, answers)
    return Attempt(
        recording, header.status, header.reasons, _illegal(header, *last), [each.path for each in header.mappings]
    )
