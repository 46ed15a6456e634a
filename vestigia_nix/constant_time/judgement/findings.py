"""Merges the instruments' leaks into one finding for each instruction."""

import hashlib
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from vestigia_nix.constant_time.binary.disassembly import text_at
from vestigia_nix.constant_time.binary.frames import Frames, file_of, up_to_main
from vestigia_nix.constant_time.binary.locations import Location, Object, Stack
from vestigia_nix.constant_time.differential.origins import GRANULARITIES
from vestigia_nix.constant_time.evidence import Leak
from vestigia_nix.report.binary import BinaryFinding, Instrument, LeakKind
from vestigia_nix.report.excerpt import excerpt
from vestigia_nix.report.model import Context

# In order of precedence, for an instruction that leaks in several ways.
_MESSAGES: dict[LeakKind, str] = {
    "control": "a branch depends on the secret",
    "address": "a memory address depends on the secret",
    "operand": "a division's operand depends on the secret",
    "syscall": "a system call's argument depends on the secret",
    "assertion": "a value that is asserted to be public depends on the secret",
    "outside": "an instruction outside the contract handles the secret",
}
_JUMPS_TO_REGISTER = re.compile(r"(notrack |bnd )?(jmp|call|bl?r\w*|ret)\b[^\[]*")
_LITERALS = re.compile(r'"(?:\\.|[^"\\])*"|(?:(?:\b\d\w*|\'\\?\w+\'),\s*){2,}(?:\d\w*)?|\b0x[0-9a-fA-F]{8,}|\b\d{8,}')
_LARGEST_SOURCE = 1 << 26


class Key(NamedTuple):
    """What identifies a finding across rebuilds and moved lines."""

    kind: str
    object: str | None  # None for the harness, whatever it is called.
    function: str | None
    code: str | None  # The text of its line, or else its mnemonic.


@dataclass
class Site:
    """An instruction with all that was seen of it."""

    leaks: list[tuple[Instrument, Leak]] = field(default_factory=list)  # With the instrument that saw each.
    # For each call through which it leaked, a stack that shows it.
    stacks: dict[tuple[Object, int] | None, Stack] = field(default_factory=dict)


@dataclass
class Located:
    finding: BinaryFinding
    key: Key
    callers: Counter[str]  # How many of the calls that lead to it stand in each function.
    order: int | None
    function_start: int | None  # Known also where the name is stripped.


@cache
def _lines_of(file: str | None) -> list[str]:
    path = Path(file or "")
    try:
        is_readable = path.is_file() and path.stat().st_size < _LARGEST_SOURCE
        return path.read_text("utf-8-sig", "replace").split("\n") if is_readable else []
    except OSError:
        return []


def _excerpt(file: str | None, line: int | None) -> tuple[str | None, Context | None]:
    """The lines around a finding lose their literals, one of which may be a harness's fixed key."""
    source, context = excerpt(_lines_of(file), line)
    for lines in context or ():
        lines[:] = [_LITERALS.sub("…", text) for text in lines]
    return source, context


def _client_of(stack: Stack) -> Location | None:
    return next((caller for caller in stack[1:] if not caller.object.is_runtime), None)


def sites_of(leaks: Sequence[tuple[Instrument, Leak]]) -> list[Site]:
    sites: dict[tuple[str, int], Site] = {}
    for instrument, leak in leaks:
        top = leak.stack[0]
        site = sites.setdefault((top.object.digest or top.object.path, top.offset), Site())
        site.leaks.append((instrument, leak))
        stack = up_to_main(leak.stack)
        client = _client_of(stack)
        site.stacks.setdefault(client and (client.object, client.offset), stack)
    return sorted(sites.values(), key=lambda site: _position(site.leaks[0][1].stack[0]))


def _position(location: Location) -> tuple[bool, str, int]:
    return not location.object.is_program, location.object.name, location.offset


def _located(site: Site, frames: Frames) -> Located:
    stack = next(iter(site.stacks.values()))
    top = stack[0]
    elf = file_of(top.object)
    instruction = text_at(elf, top.offset) if elf else None
    kinds = {leak.kind for _, leak in site.leaks}
    if _JUMPS_TO_REGISTER.fullmatch(instruction or "") and "address" in kinds:  # As memcheck calls a jump's target.
        kinds = kinds - {"address"} | {"control"}
    kind = next(kind for kind in _MESSAGES if kind in kinds)
    differences = [leak for _, leak in site.leaks if leak.groups]
    telling = max(differences, key=lambda leak: GRANULARITIES.index(leak.granularity), default=Leak(kind, stack))

    source = frames.source_of(top)
    text, context = _excerpt(source.file, source.line)
    finding = BinaryFinding(
        **vars(frames.describe_stack(stack)),
        kind=kind,
        message=_MESSAGES[kind],
        fingerprint="",  # It depends on the findings before it.
        source=text,
        context=context,
        instruction=instruction,
        kinds=[each for each in _MESSAGES if each in kinds],
        instruments=list(dict.fromkeys(instrument for instrument, _ in site.leaks)),
        groups=telling.groups,
        seeds=telling.seeds,
        granularity=telling.granularity,
        cause=None,
        marks=[frames.describe(mark) for mark in dict.fromkeys(mark for _, leak in site.leaks for mark in leak.marks)],
    )
    code = " ".join((text or "").split()) or (instruction and instruction.split()[0])
    library = None if top.object.is_program else top.object.name.partition(".so")[0]
    clients = filter(None, map(_client_of, site.stacks.values()))
    callers = Counter(frames.source_of(client, is_return=True).function or "?" for client in clients)
    start = elf.function_starts[index - 1] if elf and (index := bisect_right(elf.function_starts, top.offset)) else None
    return Located(finding, Key(kind, library, finding.function, code), callers, telling.order, start)


def locate_all(sites: Sequence[Site], frames: Frames) -> list[Located]:
    located = [_located(site, frames) for site in sites]
    seen: Counter[Key] = Counter()
    for each in located:
        seen[each.key] += 1
        each.finding.fingerprint = hashlib.sha256(repr((*each.key, seen[each.key])).encode()).hexdigest()[:16]
    return located
