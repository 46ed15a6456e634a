"""Tells a block that lies elsewhere in the heap from a look-up by another input.

A run and its replay have the same secret. If they differ, both are repeated with each address in the heap taken
relative to its block, and without the allocator's own work. What still differs then, a *residue*, is not explained by
where the blocks lie.
"""

from typing import NamedTuple

from vestigia_nix.constant_time.differential.chunks import Chunks
from vestigia_nix.constant_time.differential.dump import KIND_SHIFT, SITE, Dump, Excuse, Kind, Residue

_WIDEST_VECTOR = 64
_WORD = 1 << 64


class _Site(NamedTuple):
    """The start of a site's record, as qemu-plugin/trace.h lays it out for relative addresses."""

    id: int
    executions: int
    digest: int
    address_sum: int
    heap_count: int

    @property
    def is_access(self) -> bool:
        return self.id >> KIND_SHIFT == Kind.ADDRESS


def _sites(chunk: bytes) -> dict[int, _Site]:
    return {row[0]: _Site(*row[:5]) for row in SITE.iter_unpack(chunk)}


def _excuse(ours: _Site | None, theirs: _Site | None) -> Excuse:
    """For a site in a call that used the heap."""
    if not ours or not theirs or not ours.is_access or ours.executions != theirs.executions:
        return Excuse.ALIGNMENT
    distance = (ours.address_sum - theirs.address_sum) % _WORD
    if min(distance, _WORD - distance) < _WIDEST_VECTOR * ours.executions:
        return Excuse.ALIGNMENT
    return Excuse.OVERREAD if ours.heap_count or theirs.heap_count else Excuse.NONE


def residues(run: Dump, replay: Dump) -> list[Residue]:
    """Both have relative addresses."""
    of_run = Chunks(run)
    found = []
    for context, chunk in Chunks(replay).unlike(of_run):
        ours, theirs = _sites(of_run.by_context.get(context, b"")), _sites(chunk)
        uses_heap = any(each.is_access and each.heap_count for each in (*ours.values(), *theirs.values()))
        for site in sorted({each.id for each in {*ours.values()} ^ {*theirs.values()}}):
            excuse = _excuse(ours.get(site), theirs.get(site)) if uses_heap else Excuse.NONE
            found.append(Residue(context, site, excuse))
    return found
