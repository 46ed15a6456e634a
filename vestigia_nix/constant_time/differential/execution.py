"""Runs a harness once under QEMU and the plugin."""

import os
import re
import signal
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote_to_bytes

import orjson

from vestigia_nix import tools
from vestigia_nix.constant_time.binary.elf import Elf, NotElf, digest_of
from vestigia_nix.constant_time.binary.locations import Location, Object
from vestigia_nix.constant_time.cpu.fallback import Attempt, Illegal, unhidden_features, with_fallback
from vestigia_nix.constant_time.differential import plugin
from vestigia_nix.constant_time.differential.dump import Dump, Header, Mapping, marks_in
from vestigia_nix.constant_time.harness import Harness, doubts_about, launched
from vestigia_nix.constant_time.hooks import Hooks
from vestigia_nix.constant_time.outside_marks import refuse_unused
from vestigia_nix.deadline import Deadline
from vestigia_nix.errors import MissingTool, Refused
from vestigia_nix.report.binary import Randomness
from vestigia_nix.report.model import TOOL_FAILURE, Reason

if TYPE_CHECKING:
    from vestigia_nix.constant_time.differential.contract_server import ContractServer

_STACK_SIZE = 8 << 20  # QEMU would take the caller's limit, which would move everything that lies below the stack.
_digest_of = cache(digest_of)


@dataclass(frozen=True)
class Settings:
    contract_server: "ContractServer | None" = None
    mutate: bool = False
    randomness: Randomness | None = None
    confirms_reads: bool = True  # Whether a mark that seems unread is worth a second run.


class Execution(NamedTuple):
    dump: Dump
    complaints: list[str]
    answers: list[list[int]]  # Those that QEMU gave about its CPU, if the plugin was given none.
    stores: int  # A digest of the values stored, if every access was watched. It is in no dump, as they are secret.
    probes: list[Illegal]  # The instructions that may have tested for a feature,
    illegal: list[Illegal]  # and those that raised SIGILL.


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


def execute(harness: Harness, settings: Settings, deadline: Deadline, plugin_options: dict[str, object]) -> Execution:
    """`plugin_options` are those of qemu-plugin/plugin.c, and must include `dump`."""
    attempt = partial(_attempt, settings=settings, deadline=deadline, plugin_options=plugin_options)
    execution, reasons = with_fallback(harness, "differential", attempt)
    execution.dump.header.reasons = reasons + unhidden_features(harness, execution.probes, execution.illegal)
    return execution


def _illegal(header: Header, place: int, code: str) -> Illegal:
    location = Location(Object(""), place)
    for start, size, offset, path, digest in header.mappings:
        if path and start <= place < start + size:
            location = Location(Object(path, digest, digest == header.digest), place - start + offset)
    return Illegal(bytes.fromhex(code), (location,))


def _attempt(
    harness: Harness, *, settings: Settings, deadline: Deadline, plugin_options: dict[str, object]
) -> Attempt[Execution]:
    emulator, server = harness.emulator(), settings.contract_server
    library = plugin.build(Path(emulator[0]))
    output = Path(str(plugin_options["dump"]))
    output.unlink(missing_ok=True)
    hooks = Hooks(harness, follows_heap="addresses" in plugin_options)
    with server.serving() if server else nullcontext() as socket, hooks.serving() as hooks_socket:
        options = {
            "file": library,
            "cpu": harness.cpu.answers(),
            "cpuinfo": harness.cpu.write_cpuinfo(output.parent),
            **plugin_options,
        }
        options |= {"contract": socket, "hooks": hooks_socket}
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
        sockets = [each for each in (socket, hooks_socket) if each]
        with launched(command, environment, pass_fds=sockets) as (child, complaints):
            status = child.wait(deadline.left)
        line, _, body = (output.read_bytes() if output.exists() and status is not None else b"").partition(b"\n")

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
        contract=server.contract.name if server else None,
        qemu=_version(Path(emulator[0])),
        status=status,
        reasons=doubts_about(status, "QEMU") + hooks.doubts(),
        outside_marks=hooks.outcomes(status),
        without_debug_information=hooks.without_debug_information(),
    )
    facts = orjson.loads(line) if line.endswith(b"]}") else None
    answers, probes, illegal, stores = [], [], [], 0
    if facts and facts["mappings"] and sum(facts["tables"]) == len(body):
        answers, stores = facts.pop("answers_of_qemu"), facts.pop("stores")
        tried, caught, last = map(facts.pop, ("probes", "caught", "last"))
        facts["marks"] = marks_in(facts["marks"])
        header = replace(header, **facts | {"mappings": [_mapping(*row) for row in facts["mappings"]]})
        probes = [_illegal(header, *row) for row in tried]
        fatal = [last] if last and status == -signal.SIGILL else []
        illegal = [_illegal(header, *row) for row in (*sorted(caught), *fatal)]
    elif status is not None:
        header, body = replace(header, status=None, reasons=[_failure(complaints, harness)]), b""
    if not header.secret_marks:
        refuse_unused(header.status, header.outside_marks)
    execution = Execution(Dump(str(harness.seed), header, body), complaints, answers, stores, probes, illegal)
    return Attempt(execution, header.status, header.reasons, illegal, [each.path for each in header.mappings])
