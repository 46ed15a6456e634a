"""Decides whether one site's summaries, from several runs, show that it depends on the secret.

Every rule looks at pairs of runs, so adding a run never removes a finding.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vestigia_nix.constant_time.differential.dump import Kind
from vestigia_nix.report.binary import Granularity

# A site's record, as qemu-plugin/trace.h lays it out.
Summary = tuple[int, ...]
COUNT, DIGEST = 1, 2
_LINES, _PAGES = 3, 4  # Of an address.
_TOTAL, _FIRST_TAKEN = 3, 4  # Of a successor.
_SAMPLES = range(5, 9)
_EARLY = 64
_WORD = (1 << 64) - 1
GRANULARITIES: tuple[Granularity | None, ...] = (None, "byte", "cache-line", "page")


class Witness(NamedTuple):
    """The evidence that a site depends on the secret: two summaries that disagree, by their indices."""

    first: int
    second: int
    granularity: Granularity | None = None


def _same_count(summaries: Sequence[Summary], kind: Kind) -> Iterator[Witness]:
    firsts: dict[int, int] = {}
    for index, theirs in enumerate(summaries):
        first = firsts.setdefault(theirs[COUNT], index)
        ours = summaries[first]
        if ours[DIGEST] != theirs[DIGEST]:
            reach = 3 if ours[_PAGES] != theirs[_PAGES] else 2 if ours[_LINES] != theirs[_LINES] else 1
            yield Witness(first, index, GRANULARITIES[reach] if kind == Kind.ADDRESS else None)


def _same_path(summaries: Sequence[Summary]) -> Iterator[Witness]:
    """Runs that reached an execution by the same branches must agree there, whatever their counts."""
    for sample in _SAMPLES:
        firsts: dict[int, int] = {}
        for index, summary in enumerate(summaries):
            first = firsts.setdefault(path := summary[sample] & 0xFFFFFFFF, index)
            if path and summaries[first][sample] != summary[sample]:
                yield Witness(first, index)


def _other_proportions(summaries: Sequence[Summary], kind: Kind) -> Iterator[Witness]:
    """A branch that went each way in other proportions.

    So does a public branch, such as `if (i & 1)`, in a loop that a secret ends early. But then the longer run begins
    with the same decisions as the shorter one, which can be checked if the shorter has no more than _EARLY.
    """
    for index, theirs in enumerate(summaries):
        for first, ours in enumerate(summaries[:index]):
            shorter = min(ours[COUNT], theirs[COUNT])
            if (ours[_TOTAL] * theirs[COUNT] - theirs[_TOTAL] * ours[COUNT]) & _WORD and (
                kind == Kind.TARGET or shorter > _EARLY or (ours[_FIRST_TAKEN] ^ theirs[_FIRST_TAKEN]) % (1 << shorter)
            ):
                yield Witness(first, index)


def witness_among(summaries: Sequence[Summary], kind: Kind) -> Witness | None:
    """Two runs that disagree, and for an address by the widest distance. Without any, the site only ran more or less
    often, because of a branch elsewhere: it is *downstream*.
    """
    best = None
    for witness in _same_count(summaries, kind):
        if not best or GRANULARITIES.index(witness.granularity) > GRANULARITIES.index(best.granularity):
            best = witness
        if best.granularity in (None, "page"):
            break
    best = best or next(_same_path(summaries), None)
    return best or (next(_other_proportions(summaries, kind), None) if kind <= Kind.TARGET else None)
