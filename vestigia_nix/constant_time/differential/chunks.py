"""A dump's sites by calling context, and the quick way to those that differ from another dump's."""

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from vestigia_nix.constant_time.differential.dump import ROW_SIZES, SITE, Dump, Table

_STRIDE = 64
_ROW = ROW_SIZES[Table.CONTEXTS]


class Chunks:
    """Each context's sites, unparsed. Most are the same in every run, and are never looked into."""

    def __init__(self, dump: Dump) -> None:
        self.content, self.table = dump.content, dump.table(Table.CONTEXTS)
        rows = memoryview(self.table).cast("Q")
        self.contexts = rows[::4].tolist()
        self.bounds = list(accumulate(map(SITE.size.__mul__, rows[3::4]), initial=dump.start_of(Table.SITES)))

    def between(self, low: int, high: int) -> Iterator[tuple[int, bytes]]:
        slices = map(slice, self.bounds[low:high], self.bounds[low + 1 : high + 1])
        return zip(self.contexts[low:high], map(self.content.__getitem__, slices), strict=True)

    @cached_property
    def by_context(self) -> dict[int, bytes]:
        return dict(self.between(0, len(self.contexts)))

    def unlike(self, first: "Chunks") -> Iterator[tuple[int, bytes]]:
        """The contexts whose sites differ from the first run's, with our sites. One that we lack has none."""
        ours, theirs, view = first.by_context, self.contexts, memoryview(self.content)
        positions = first.positions
        for low in range(0, len(theirs), _STRIDE):
            high = min(low + _STRIDE, len(theirs))
            # Runs mostly list their contexts in the same order, so a whole stretch is compared at once.
            at = positions.get(theirs[low], 0)
            if not (
                first.table.startswith(self.table[_ROW * low : _ROW * high], _ROW * at)
                and first.content.startswith(view[self.bounds[low] : self.bounds[high]], first.bounds[at])
            ):
                yield from (
                    (context, chunk) for context, chunk in self.between(low, high) if ours.get(context) != chunk
                )
        if self.table != first.table:
            yield from ((context, b"") for context in sorted(ours.keys() - theirs))

    @cached_property
    def positions(self) -> dict[int, int]:
        return {context: index for index, context in enumerate(self.contexts)}
