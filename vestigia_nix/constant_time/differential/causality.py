"""Tells the differences that the marked bytes cause from those that the seed, the heap or a race causes.

Runs with different arguments differ in more than their secrets. So a run that differs from the first has a replay: the
first run's arguments with this run's secret bytes. A difference is a leak if the replays show it too. If they do not:

                                  the replays ran it alike       they did not run it, or there are none
    the heap may explain it       listed, and harmless           in doubt
    it may not                    in doubt                       a leak

To be harmless, a difference must be shown to come from the heap (heap.py). To be in doubt, it need only look so.
"""

import re
from collections.abc import Iterator
from functools import cache

from vestigia_nix.constant_time.binary.frames import function_around, symbol_at
from vestigia_nix.constant_time.binary.locations import Location, Stack
from vestigia_nix.constant_time.differential.comparison import Comparison, Difference, SiteKey
from vestigia_nix.constant_time.differential.dependence import COUNT, DIGEST, Witness, witness_among
from vestigia_nix.constant_time.differential.dump import Dump, Excuse, Kind, Residue
from vestigia_nix.constant_time.evidence import Evidence, Leak, Scope
from vestigia_nix.constant_time.hooks import ALLOCATORS
from vestigia_nix.report.binary import LeakKind
from vestigia_nix.report.model import Reason

_LEAK_KINDS: dict[Kind, LeakKind] = {
    Kind.BRANCH: "control",
    Kind.TARGET: "control",
    Kind.ADDRESS: "address",
    Kind.DIVISION: "operand",
    Kind.OUTSIDE: "outside",
    Kind.PARTLY_OUTSIDE: "outside",
    Kind.HIDDEN_ACCESSES: "address",
    Kind.HIDDEN_MASK: "address",
    Kind.SYSCALL: "syscall",
}
_ALLOCATOR = {*ALLOCATORS, "cfree"}
_ALIGNMENT = 16  # Of malloc's blocks.
_UNSTEADY = Reason(
    "unsteady", "the control run differs from the run that it repeats, so some instructions could not be compared"
)


@cache
def _is_allocator(location: Location) -> bool:
    return (symbol_at(location.object, location.offset) or "").removeprefix("__libc_") in _ALLOCATOR


@cache
def _is_excused(location: Location, excuse: Excuse) -> bool:
    """Alignment hardly ever steers memcmp, while a copy of a key does. memcpy reads nothing beyond its source."""
    name = symbol_at(location.object, location.offset) or ""
    if not location.object.is_runtime or re.search("memcmp|bcmp", name):
        return False
    return excuse >= (Excuse.ALIGNMENT if re.search("memp?cpy|memmove|memset", name) else Excuse.OVERREAD)


def _runtime_frames(stack: Stack) -> int:
    """How many of its innermost frames are the C runtime's. In a static program, only the allocator is told apart."""
    in_library = next((depth for depth, frame in enumerate(stack) if not frame.object.is_runtime), len(stack))
    return max([in_library, *(depth + 1 for depth, frame in enumerate(stack) if _is_allocator(frame))])


def _keeps_alignment(difference: Difference) -> bool:
    """Whether it is an address that may have moved with a block of the heap, unlike most look-ups in a table.

    The lowest bits of a digest depend only on the lowest bits of the addresses.
    """
    remainders = {(summary[COUNT], summary[DIGEST] % _ALIGNMENT) for summary in difference.summaries}
    return difference.site.kind == Kind.ADDRESS and len(remainders) == len({count for count, _ in remainders})


def _witnessed(comparison: Comparison, differences: list[Difference]) -> dict[SiteKey, Difference]:
    """The differences in which the instruction itself behaved otherwise, and did not just run more or less often."""
    has_diverged = bool(comparison.unsteady) or any(each.witness and each.site.is_control for each in differences)
    if has_diverged:
        return {each.site: each for each in differences if each.witness}
    # No branch differs, so an instruction with another count, such as a masked load, caused that by itself.
    return {
        each.site: each._replace(witness=each.witness or Witness(0, len(each.summaries) - 1)) for each in differences
    }


def _leaks(comparison: Comparison, difference: Difference) -> Iterator[Leak]:
    site, witness = difference.site, difference.witness
    assert witness
    agreeing: dict[tuple[int, int], list[int]] = {}
    for summary, indices in zip(difference.summaries, difference.runs, strict=True):
        agreeing.setdefault((summary[COUNT], summary[DIGEST]), []).extend(indices)
    groups = [[comparison.runs[index].name for index in group] for group in sorted(map(sorted, agreeing.values()))]
    first, second = (comparison.runs[min(difference.runs[index])].seed for index in witness[:2])
    seeds = None if first is None or second is None else (first, second)
    kind, order = _LEAK_KINDS[site.kind], comparison.order
    yield Leak(kind, comparison.stack_at(site), groups, seeds, witness.granularity, order.get(site.place))
    for implied in sorted(comparison.implied.get(site.place, ())) if site.kind == Kind.ADDRESS else ():
        yield Leak(kind, comparison.stack_of(site.context, implied), groups, seeds, None, order.get(implied))


class Experiment:
    """The runs as they were asked for, and beside them their replays."""

    def __init__(self, first: Dump) -> None:
        self.runs = Comparison(first)
        self._replays: Comparison | None = None
        self._unreplayed = {0}  # The first run, and those that differ from it and have no replay.
        self._has_moved_secret = False
        # With the weakest excuse that any run has for each. None if they are unknown for a run that needs them.
        self._residues: dict[SiteKey, Excuse] | None = {}
        self._are_replays_exact = True  # Whether each is just like its run, as when only the secret has the seed in it.

    def add(self, dump: Dump, *, is_designed: bool) -> None:
        first, index = self.runs.first, len(self.runs.runs)
        self.runs.add(dump, is_designed=is_designed)
        self._has_moved_secret |= dump.header.first_secret != first.header.first_secret
        replay = dump.replay
        if replay and replay.is_whole and replay.header.mark_sequence == dump.header.mark_sequence:
            if not self._replays:
                self._replays = Comparison(first)
                self._replays.add(first, is_designed=False)
                earlier = enumerate(self.runs.runs[:index])
                self._replays.runs += [run for number, run in earlier if number not in self._unreplayed]
            replay.name = dump.name
            self._replays.add(replay, is_designed=is_designed)
            if not replay.has_tables_of(dump):
                self._are_replays_exact = False
                self._add_residues(dump.header.residues)
        elif not dump.has_tables_of(first):
            self._unreplayed.add(index)
        elif self._replays:  # A run that is like the first needs no replay.
            self._replays.add(dump, is_designed=is_designed)

    def _add_residues(self, residues: list[Residue] | None) -> None:
        if residues is None or self._residues is None:
            self._residues = None
            return
        for context, site_id, excuse in residues:
            site = SiteKey(context, site_id)
            self._residues[site] = min(self._residues.get(site, excuse), excuse)

    def weigh(self, scope: Scope, evidence: Evidence) -> None:
        runs, replays = self.runs, self._replays
        if replays and self._are_replays_exact and len(self._unreplayed) == 1:
            replays = runs
        everything = list(runs.differences())
        if runs.unrecorded:  # With threads that an old dump left out, how the runtime waits for them is luck.
            everything = [each for each in everything if not runs.locate(each.site.place).object.is_runtime]
        witnessed = replayed = _witnessed(runs, everything)
        if replays is not runs:
            replayed = _witnessed(replays, list(replays.differences())) if replays else {}
        for site in (each.site for each in everything):
            if replays and site in replayed:
                evidence.leaks += _leaks(replays, replayed[site])

        rest = [each for site, each in witnessed.items() if site not in replayed]
        is_heap_unlike = self._is_heap_unlike(rest)
        from_heap: dict[object, Stack] = {}  # One for each function.
        for difference in rest:
            stack = runs.stack_at(difference.site)
            is_cleared = self._is_cleared(difference, stack)
            may_be_heap = is_heap_unlike and (_runtime_frames(stack) > 0 or _keeps_alignment(difference))
            if is_cleared and self._is_from_heap(difference.site, stack):
                elf_object, offset = stack[0][:2]
                from_heap.setdefault((elf_object, function_around(elf_object, offset) or offset), stack)
            elif is_cleared or may_be_heap:
                evidence.other_inputs += _leaks(runs, difference)
            else:
                evidence.leaks += _leaks(runs, difference)
        evidence.notes["not_from_secret"] = [
            ("the heap was in another state", stack) for stack in from_heap.values() if scope.covers(stack)
        ]
        self._weigh_unsteady(scope, evidence)
        self._weigh_downstream(scope, evidence)

    def _is_cleared(self, difference: Difference, stack: Stack) -> bool:
        """Whether the replays show that the secret is not the cause. A replay that never ran the site shows nothing."""
        pairs = zip(difference.summaries, difference.runs, strict=True)
        unreplayed = [summary for summary, indices in pairs if not self._unreplayed.isdisjoint(indices)]
        if not self._replays or witness_among(unreplayed, difference.site.kind):
            return False
        if not (depth := _runtime_frames(stack)):
            return self._replays.is_alike_in_all(difference.site)
        # Another heap takes other paths through the runtime, so it is enough that the replays made the call.
        return self._replays.has_in_all(self.runs.outer_context(difference.site.context, depth - 1))

    def _is_from_heap(self, site: SiteKey, stack: Stack) -> bool:
        """Whether it is the allocator's own work, or is explained by where the blocks lie."""
        if self._residues is None:
            return False
        return site not in self._residues or _is_excused(stack[0], self._residues[site])

    def _is_heap_unlike(self, differences: list[Difference]) -> bool:
        """Whether the heap was in another state. Without a replay, the allocator must differ before any branch does,
        since a secret branch could have caused the rest.
        """
        if self._has_moved_secret:
            return True
        for site in sorted((each.site for each in differences), key=lambda site: self.runs.order.get(site.place, 0)):
            if any(map(_is_allocator, self.runs.stack_at(site))):
                return True
            if site.is_control and not self._replays:
                return False
        return False

    def _weigh_unsteady(self, scope: Scope, evidence: Evidence) -> None:
        stacks = [stack for stack in map(self.runs.stack_at, sorted(self.runs.unsteady)) if scope.covers(stack)]
        if self.runs.unrecorded:
            stacks = [stack for stack in stacks if not stack[0].object.is_runtime]
        evidence.notes["unsteady"] = [("differs between two runs with the same secret", stack) for stack in stacks]
        if stacks:
            evidence.reasons.append(_UNSTEADY)

    def _weigh_downstream(self, scope: Scope, evidence: Evidence) -> None:
        runs, leaks = self.runs, evidence.leaks
        varying = runs.varying
        if self._replays and len(self._unreplayed) == 1:
            varying &= self._replays.varying
        found = {leak.stack[0][:2] for leak in leaks}
        evidence.downstream = {
            elf_object.name: count
            for elf_object, offsets in runs.by_object(varying).items()
            if scope.names(elf_object) and not (runs.unrecorded and elf_object.is_runtime)
            if (count := sum((elf_object, offset) not in found for offset in offsets))
        }
        branches = (leak for leak in (*leaks, *evidence.other_inputs) if leak.kind == "control")
        is_explained = any(scope.covers(leak.stack) for leak in branches)
        if evidence.downstream and not is_explained:
            names = ", ".join(evidence.downstream)
            message = f"code in {names} ran more often with some secrets, for a cause outside the audit"
            evidence.reasons.append(Reason("uncompared", message))
