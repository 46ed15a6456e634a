"""Leaks that are known already, from the accept-list or the baseline, and which chains of callers they cover."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vestigia_nix.constant_time.binary.disassembly import decode_function
from vestigia_nix.constant_time.binary.frames import file_of, function_around
from vestigia_nix.constant_time.binary.locations import Object
from vestigia_nix.constant_time.judgement.findings import Located
from vestigia_nix.constant_time.judgement.signatures import Key, fingerprint
from vestigia_nix.report.binary import Frame


class OldEntry(NamedTuple):
    """A leak as version 1 of the accept-list has it, and as a report without `chains` does."""

    key: Key
    instructions: int
    callers: Counter[str]  # For each call that leads to it, the function that makes it. Outer callers are not named.
    reason: str = ""


@dataclass
class Known:
    # How many pairs of an instruction and a chain may have each fingerprint.
    allowed: Counter[str] = field(default_factory=Counter)
    old_entries: list[OldEntry] = field(default_factory=list)
    lacks_tail_calls: bool = False  # Whether it may have been written before chains had them.

    def names_of(self, located: Located) -> list[str]:
        """For each of a finding's chains, the fingerprint under which it is looked up."""
        names = [chain.fingerprint for chain in located.finding.chains]
        if self.lacks_tail_calls:
            for index, stack in enumerate(located.stacks):
                if names[index] not in self.allowed:
                    names[index] = fingerprint(*located.key, located.signatures.steps_without_tail_calls(stack))
        return names

    def covers(self, located: Sequence[Located]) -> set[str]:
        """The fingerprints of the chains that are known.

        If more chains are found under one name than are known, nothing tells which is new, so none is covered.
        """
        names = list(map(self.names_of, located))
        found = Counter(name for each in names for name in each)
        matched = self.matches_of_old_entries(located)
        covered: set[str] = set()
        uncovered: set[str] = set()
        for each, own_names in zip(located, names, strict=True):
            for chain, name in zip(each.finding.chains, own_names, strict=True):
                is_known = each.first_key in matched or found[name] <= self.allowed[name]
                (covered if is_known else uncovered).add(chain.fingerprint)
        return covered - uncovered

    def matches_of_old_entries(self, located: Sequence[Located]) -> set[Key]:
        entries, findings = defaultdict(list), defaultdict(list)
        for entry in self.old_entries:
            entries[entry.key].append(entry)
        for each in located:
            if each.first_key in entries:
                findings[each.first_key].append(each)
        return {key for key, alike in findings.items() if _is_unambiguous(entries[key], alike)}


def nearest_caller(callers: Sequence[Frame]) -> list[str]:
    """The function that an old entry names for this chain, if it has any caller outside the C runtime."""
    return [caller.function or "?" for caller in callers if not Object(caller.object or "").is_runtime][:1]


def _is_unambiguous(entries: Sequence[OldEntry], alike: Sequence[Located]) -> bool:
    """Whether the findings with one key are no more, and have no more callers, than the old entries with it count."""
    instructions = sum(entry.instructions for entry in entries)
    callers = sum((entry.callers for entry in entries), Counter[str]())
    for each in alike:
        # An old entry names only the nearest caller, so it cannot vouch for two chains that pass through one call.
        names: Counter[str] = Counter()
        for stack in each.stacks:
            calls = tuple(place for place in stack if not place.is_tail_call)
            names.update(nearest_caller(each.frames.describe_callers(calls)))
        if names - callers:
            return False
    return len(alike) <= instructions and (bool(alike[0].finding.source) or _candidates(alike[0]) <= instructions)


def _candidates(located: Located) -> float:
    """How many instructions a mnemonic could stand for."""
    elf, extent = file_of(located.top.object), function_around(located.top.object, located.top.offset)
    if not (elf and extent and located.first_key.function):
        return float("inf")
    return sum(text.split()[0] == located.first_key.code for text in decode_function(elf, extent))
