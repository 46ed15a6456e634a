"""Merges the instruments' leaks into one finding for each instruction."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from vestigia_nix.constant_time.binary.disassembly import text_at
from vestigia_nix.constant_time.binary.frames import Frames, file_of, function_around, without_start_up
from vestigia_nix.constant_time.binary.locations import Location, Stack
from vestigia_nix.constant_time.differential.dependence import GRANULARITIES
from vestigia_nix.constant_time.evidence import Leak
from vestigia_nix.constant_time.judgement.signatures import Key, Signatures, Steps, fingerprint, library_name
from vestigia_nix.constant_time.judgement.sources import excerpt_of, text_of
from vestigia_nix.report.binary import BinaryFinding, Call, Chain, Instrument, LeakKind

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

# An object by its content where that is known, and an offset in it.
Address = tuple[str, int]


@dataclass
class Site:
    """An instruction with all that was seen of it."""

    leaks: list[tuple[Instrument, Leak]] = field(default_factory=list)  # With the instrument that saw each.
    stacks: dict[tuple[Address, ...], Stack] = field(default_factory=dict)  # One for each chain of callers.


@dataclass
class Located:
    finding: BinaryFinding
    top: Location
    key: Key
    stacks: list[Stack]  # For each of the finding's chains, as are the steps.
    steps: list[Steps]
    frames: Frames
    signatures: Signatures
    first_key: Key  # As version 1 of the accept-list has it: by the enclosing function, and a line or a mnemonic.
    order: int | None
    function_start: int | None  # Known also where the name is stripped.


class CallTree:
    """Gives each distinct chain of callers a node, so that a report states it once however many findings have it."""

    def __init__(self, frames: Frames, calls: list[Call]) -> None:
        self._frames, self._calls = frames, calls
        self._nodes: dict[tuple[Location, int | None], int] = {}
        self.node_of = cache(self._add)

    def _add(self, callers: Stack) -> int | None:
        node = None
        for caller in reversed(callers):
            if (caller, node) not in self._nodes:
                self._nodes[caller, node] = len(self._calls)
                self._calls.append(Call(**vars(self._frames.describe(caller, is_return=True)), caller=node))
            node = self._nodes[caller, node]
        return node


def _address(location: Location) -> Address:
    return location.object.digest or location.object.path, location.offset


def sites_of(leaks: Sequence[tuple[Instrument, Leak]]) -> list[Site]:
    @cache
    def chain_of(callers: Stack) -> tuple[tuple[Address, ...], Stack]:
        callers = without_start_up(callers, is_return=True)
        return tuple(_address(caller) for caller in callers if not caller.object.is_runtime), callers

    sites: dict[Address, Site] = {}
    for instrument, leak in leaks:
        top = leak.stack[0]
        site = sites.setdefault(_address(top), Site())
        site.leaks.append((instrument, leak))
        is_outermost = len(without_start_up(leak.stack[:2])) == 1
        addresses, callers = chain_of(() if is_outermost else leak.stack[1:])
        site.stacks.setdefault(addresses, (top, *callers))
    return sorted(sites.values(), key=lambda site: _position(site.leaks[0][1].stack[0]))


def _position(location: Location) -> tuple[bool, str, int]:
    return not location.object.is_program, location.object.name, location.offset


def _kinds(site: Site, instruction: str | None) -> list[LeakKind]:
    kinds = {leak.kind for _, leak in site.leaks}
    if _JUMPS_TO_REGISTER.fullmatch(instruction or "") and "address" in kinds:  # As memcheck calls a jump's target.
        kinds = kinds - {"address"} | {"control"}
    return [kind for kind in _MESSAGES if kind in kinds]


def _located(site: Site, frames: Frames, signatures: Signatures, key_kind: str | None) -> Located:
    stacks = list(site.stacks.values())
    top = stacks[0][0]
    elf = file_of(top.object)
    instruction = text_at(elf, top.offset) if elf else None
    kinds = _kinds(site, instruction)
    kind = kinds[0]
    differences = [leak for _, leak in site.leaks if leak.groups]
    telling = max(differences, key=lambda leak: GRANULARITIES.index(leak.granularity), default=Leak(kind, stacks[0]))

    key, steps = signatures.key(key_kind or kind, top), list(map(signatures.steps, stacks))
    source = frames.source_of(top)
    text, context = excerpt_of(source)
    finding = BinaryFinding(
        **vars(frames.describe_stack(stacks[0])),
        kind=kind,
        message=_MESSAGES[kind],
        fingerprint="",  # It depends on the findings before it.
        source=text,
        context=context,
        instruction=instruction,
        kinds=kinds,
        instruments=list(dict.fromkeys(instrument for instrument, _ in site.leaks)),
        groups=telling.groups,
        seeds=telling.seeds,
        granularity=telling.granularity,
        cause=None,
        marks=[frames.describe(mark) for mark in dict.fromkeys(mark for _, leak in site.leaks for mark in leak.marks)],
        cpus=list(dict.fromkeys(leak.cpu for _, leak in site.leaks if leak.cpu)) or None,
        chains=[Chain(fingerprint=fingerprint(*key, each)) for each in steps],
    )
    code = text_of(source) or (instruction and instruction.split()[0])
    first_key = Key(key.kind, library_name(top.object), finding.function, code)
    extent = function_around(top.object, top.offset)
    return Located(
        finding, top, key, stacks, steps, frames, signatures, first_key, telling.order, extent.start if extent else None
    )


def locate_all(sites: Sequence[Site], frames: Frames, *, key_kind: str | None = None) -> list[Located]:
    """`key_kind` files them under a kind of their own in the accept-list."""
    signatures = Signatures(frames)
    located = [_located(site, frames, signatures, key_kind) for site in sites]
    seen: Counter[Key] = Counter()
    for each in located:
        seen[each.first_key] += 1
        each.finding.fingerprint = fingerprint(*each.first_key, seen[each.first_key])
    return located
