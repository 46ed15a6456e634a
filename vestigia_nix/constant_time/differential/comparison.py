"""Lines up the sites of several runs, context by context, and finds where they differ."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vestigia_nix.constant_time.binary.locations import Location, Object, Stack
from vestigia_nix.constant_time.differential.chunks import Chunks
from vestigia_nix.constant_time.differential.dependence import COUNT, DIGEST, Summary, Witness, witness_among
from vestigia_nix.constant_time.differential.dump import KIND_SHIFT, PLACE_MASK, SITE, Dump, Kind, Table


class Run(NamedTuple):
    name: str
    seed: int | None
    is_designed: bool


class SiteKey(NamedTuple):
    context: int
    id: int

    @property
    def place(self) -> int:
        return self.id & PLACE_MASK

    @property
    def kind(self) -> Kind:
        return Kind(self.id >> KIND_SHIFT)

    @property
    def is_control(self) -> bool:
        return self.id >> KIND_SHIFT <= Kind.TARGET


class Difference(NamedTuple):
    site: SiteKey
    summaries: list[Summary]
    runs: list[list[int]]  # For each summary, the indices of the runs that have it.
    witness: Witness | None


class Comparison:
    """Takes runs one at a time. Of each context it keeps only the distinct records, with the runs that have each."""

    def __init__(self, first: Dump) -> None:
        self.first = first
        self.runs: list[Run] = []
        self.unsteady: set[SiteKey] = set()
        self.unrecorded: set[int] = set()
        self.implied: dict[int, set[int]] = defaultdict(set)
        self.order: dict[int, int] = {}  # Of each executed instruction's first execution.
        self._varying: set[int] = set()
        self._varying_in_control: set[int] = set()
        self._chunks = Chunks(first)
        self._first_chunks = self._chunks.by_context
        # By context, each record of its sites that differs from the first run's, and the runs that have it.
        self._variants: dict[int, dict[bytes, list[int]]] = defaultdict(dict)
        self._callers: dict[int, tuple[int, int]] = {}
        self._ranges: list[tuple[int, int, int, Object]] = []
        self._chains: dict[int, Stack] = {}
        self._common: dict[int, set[int]] = {}  # By context, the sites that are the same in every run.
        self._tables_seen: set[bytes] = set()
        self._runs_by_instructions: Counter[bytes] = Counter()
        self._first_counts = self._counts(first)

    @staticmethod
    def _counts(dump: Dump) -> dict[int, int]:
        words = dump.words(Table.INSTRUCTIONS)
        return dict(zip(words[::2], words[1::2], strict=True))

    def _is_new(self, dump: Dump, table: Table) -> bool:
        known = len(self._tables_seen)
        self._tables_seen.add(dump.table(table))
        return len(self._tables_seen) > known

    def _with_other_counts(self, counts: dict[int, int]) -> set[int]:
        return {place for place, _ in counts.items() ^ self._first_counts.items()}

    def _learn_places(self, dump: Dump) -> None:
        for start, size, offset, path, digest in dump.header.mappings:
            if not any(known[:2] == (start, start + size) for known in self._ranges):
                self._ranges.append(
                    (start, start + size, start - offset, Object(path, digest, digest == dump.header.digest))
                )
        if self._is_new(dump, Table.CONTEXTS):
            rows = dump.words(Table.CONTEXTS)
            self._callers.update(zip(rows[::4], zip(rows[1::4], rows[2::4], strict=True), strict=True))

    def add(self, dump: Dump, *, is_designed: bool) -> None:
        index = len(self.runs)
        self.runs.append(Run(dump.name, dump.header.seed, is_designed))
        self.unrecorded.update(dump.words(Table.UNRECORDED))
        if not is_designed:
            self._runs_by_instructions[dump.table(Table.INSTRUCTIONS)] += 1
        if index and dump.has_tables_of(self.first):
            return
        for context, chunk in Chunks(dump).unlike(self._chunks):
            self._variants[context].setdefault(chunk, []).append(index)
        self._learn_places(dump)
        if self._is_new(dump, Table.IMPLIED):
            pairs = dump.words(Table.IMPLIED)
            for recorded, implied in zip(pairs[::2], pairs[1::2], strict=True):
                self.implied[recorded].add(implied)
        if self._is_new(dump, Table.INSTRUCTIONS):
            counts = self._counts(dump)
            self._varying |= self._with_other_counts(counts)
            if not counts.keys() <= self.order.keys():
                self.order = dict(zip(counts, range(len(counts)), strict=True)) | self.order

    def add_control(self, control: Dump) -> None:
        self.unrecorded.update(control.words(Table.UNRECORDED))
        if control.has_tables_of(self.first):
            return
        self._varying_in_control |= self._with_other_counts(self._counts(control))
        self._learn_places(control)
        for context, chunk in Chunks(control).unlike(self._chunks):
            chunks = self._first_chunks.get(context, b""), chunk
            first, repeat = ({row[: DIGEST + 1] for row in SITE.iter_unpack(each)} for each in chunks)
            self.unsteady.update(SiteKey(context, row[0]) for row in first ^ repeat)

    @property
    def varying(self) -> set[int]:
        """The instructions that ran more often in one run than in another, though as often in the control."""
        return self._varying - self._varying_in_control

    def _all_variants(self, context: int) -> dict[bytes, list[int]]:
        others = self._variants.get(context, {})
        like_first = set(range(len(self.runs))).difference(*others.values())
        return {self._first_chunks.get(context, b""): sorted(like_first), **others}

    def sites(self, kind: Kind) -> Iterator[SiteKey]:
        for context in self._first_chunks | self._variants:
            chunks = self._first_chunks.get(context, b""), *self._variants.get(context, ())
            ids = {site for chunk in chunks for site in memoryview(chunk).cast("Q")[:: SITE.size // 8]}
            yield from (SiteKey(context, site) for site in sorted(ids) if site >> KIND_SHIFT == kind)

    def in_one_run(self) -> Iterator[SiteKey]:
        """The sites of the instructions that a single run executed, and that so were compared with nothing."""
        runs_by_place: Counter[int] = Counter()
        for table, runs in self._runs_by_instructions.items():
            runs_by_place.update(dict.fromkeys(memoryview(table).cast("Q")[::2], runs))
        single = {place for place, runs in runs_by_place.items() if runs == 1}
        for context, variants in self._variants.items() if single else ():
            for chunk in (self._first_chunks.get(context, b""), *variants):
                ids = memoryview(chunk).cast("Q")[:: SITE.size // 8]
                yield from (SiteKey(context, site) for site in ids if site & PLACE_MASK in single)

    def differences(self) -> Iterator[Difference]:
        for context in self._variants:
            variants = {chunk: runs for chunk, runs in self._all_variants(context).items() if chunk}
            if len(variants) > 1:
                yield from self._differences_in(context, variants)

    def _differences_in(self, context: int, variants: dict[bytes, list[int]]) -> Iterator[Difference]:
        parsed = [set(SITE.iter_unpack(chunk)) for chunk in variants]
        common = set.intersection(*parsed)
        by_site: dict[int, dict[Summary, list[int]]] = defaultdict(dict)
        for summaries, runs in zip(parsed, variants.values(), strict=True):
            declared = [index for index in runs if not self.runs[index].is_designed]
            for summary in summaries - common:
                # A designed run's input is unusual on purpose, so it counts for control alone.
                if chosen := runs if summary[0] >> KIND_SHIFT <= Kind.TARGET else declared:
                    by_site[summary[0]].setdefault(summary, []).extend(chosen)
        for site_id, seen in sorted(by_site.items()):
            site = SiteKey(context, site_id)
            if site not in self.unsteady and len({(summary[COUNT], summary[DIGEST]) for summary in seen}) > 1:
                yield Difference(site, list(seen), list(seen.values()), witness_among(list(seen), site.kind))

    def has_in_all(self, context: int) -> bool:
        return all(self._all_variants(context))

    def is_alike_in_all(self, site: SiteKey) -> bool:
        """Whether every run executed it, and in the same way."""
        if site.context not in self._common:
            chunks = self._all_variants(site.context)
            rows = ({row[: DIGEST + 1] for row in SITE.iter_unpack(chunk)} for chunk in chunks)
            self._common[site.context] = {row[0] for row in set.intersection(*rows)}
        return site.id in self._common[site.context]

    def outer_context(self, context: int, calls: int) -> int:
        for _ in range(calls):
            context = self._callers.get(context, (0, 0))[0]
        return context

    def locate(self, place: int) -> Location:
        for start, end, bias, elf_object in self._ranges:
            if start <= place < end:
                return Location(elf_object, place - bias)
        return Location(Object(""), place)

    def _chain_of(self, context: int) -> Stack:
        unknown = []
        while context not in self._chains and context not in unknown and self._callers.get(context, (0, 0))[0]:
            unknown.append(context)
            context = self._callers[context][0]
        chain = self._chains.get(context, ())
        for inner in reversed(unknown):
            place = self._callers[inner][1]  # A bit above the place marks a tail call.
            caller = self.locate(place & PLACE_MASK)._replace(is_tail_call=place > PLACE_MASK)
            chain = self._chains[inner] = (caller, *chain)
        return chain

    def stack_of(self, context: int, place: int) -> Stack:
        return self.locate(place), *self._chain_of(context)

    def stack_at(self, site: SiteKey) -> Stack:
        return self.stack_of(site.context, site.place)

    def by_object(self, places: Iterable[int]) -> dict[Object, set[int]]:
        ordered = sorted(places)
        offsets: dict[Object, set[int]] = defaultdict(set)
        for start, end, bias, elf_object in sorted(self._ranges, key=lambda row: row[3].name):
            if inside := ordered[bisect_left(ordered, start) : bisect_left(ordered, end)]:
                offsets[elf_object].update(place - bias for place in inside)
        return offsets
