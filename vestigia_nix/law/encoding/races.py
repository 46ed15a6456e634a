"""Finds data races: conflicting accesses of two threads, neither of which happens before the other.

This is the method of vector clocks, with a bit for each kind of access in place of a number for each thread. Each
thread, lock and atomic object has a vector, whose bit is set while the latest such access does not happen before it.

Only sequentially consistent runs are explored. With atomics of a weaker memory order, other runs exist only if one of
these has a cycle in the sense of Shasha and Snir: two accesses of one atomic, which a chain through other objects
orders although neither happens before the other. A second set of vectors follows such chains (a robustness check).
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from vestigia_nix.law.encoding.memory import Access, Memory
from vestigia_nix.law.encoding.recorder import site_of
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.encoding.values import Value, number
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.front.ir import Instruction, Place, Unsupported
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, const

_MOST_BITS = 1 << 16
_MOST_LOCKS_IN_AN_ARRAY = 64
_ACQUIRING, _RELEASING = {"acquire", "acq_rel", "seq_cst"}, {"release", "acq_rel", "seq_cst"}
_WEAK = {"unordered", "monotonic", "acquire", "release", "acq_rel"}
_SAW_RACING_WRITE = "saw a racing write"  # Holds a bit for each kind of read.
Clock = Hashable  # Whose vector it is: a thread's number, or the object and offset of a lock or an atomic.


@dataclass
class Sharing:
    """What earlier executions found. An execution that adds to it is stale, and is done again."""

    objects: set[int] = field(default_factory=set)  # Those that several threads access.
    atomics: set[tuple[int, int]] = field(default_factory=set)  # The object and offset of each such atomic.
    has_weak_order: bool = False  # One of those is accessed with another order than seq_cst.
    clocks: dict[Clock, None] = field(default_factory=lambda: {0: None})
    is_stale: bool = False


class _Kind(NamedTuple):
    thread: int
    object: int
    extent: (
        tuple[int, int] | None
    )  # None if it depends on the run. The access then counts if it covers the watched byte.
    writing: bool
    atomic: bool


@dataclass(frozen=True)
class _Chain:
    """Names a vector whose bit is set while no chain of accesses, in the order of this run, leads to it."""

    to: Clock


def _is_same_place(one: _Kind, other: _Kind) -> bool:
    return one.object == other.object and (one.extent == other.extent or not one.extent or not other.extent)


class Races:
    def __init__(self, memory: Memory, sharing: Sharing, *, has_fences: bool) -> None:
        self.memory, self.recorder, self.sharing = memory, memory.recorder, sharing
        self.has_fences = has_fences
        self.first_users: dict[int, int] = {}  # For each object, the thread that first accessed it.
        self.kinds: dict[_Kind, Place] = {}
        self.offsets: dict[tuple[Clock, _Kind], int] = {}
        self.bits = memory.create(("races",), "global", const(_MOST_BITS, 64), self._name, zeroed=True)
        memory.untouched[self.bits.number] = self.bits.empty()
        self.watched = build.resize(self.recorder.draw(32, Name("(a watched byte)"), native=False), 64)
        memory.observers.append(self.access)

    def _name(self, offset: int, _size: int) -> Name:
        clock, kind = list(self.offsets)[offset]
        clock = clock.to if isinstance(clock, _Chain) else clock
        observer = f"thread {clock}" if isinstance(clock, int) else "a lock or atomic"
        return Name(f"(thread {kind.thread}'s access at line {self.kinds[kind].line} is unordered with {observer})")

    def _offset(self, clock: Clock, kind: _Kind) -> int:
        if len(self.offsets) >= _MOST_BITS:
            raise Unsupported("threads that share too many objects")
        return self.offsets.setdefault((clock, kind), len(self.offsets))

    def _get(self, clock: Clock, kind: _Kind) -> Term:
        content = self.memory.content(self.bits)
        assert content
        return self.recorder.state.decide(build.nonzero(content.read(self._offset(clock, kind), 1).bits))

    def _set(self, changes: dict[tuple[Clock, _Kind], Term], when: Term) -> None:
        old = self.memory.content(self.bits)
        assert old
        values = {self._offset(*at): build.ite(when, bit, self._get(*at)) for at, bit in changes.items()}
        content = self.recorder.state.memory[self.bits.number] = old.copy()
        for offset, bit in values.items():
            content.write(offset, number(build.resize(bit, 8)))

    def _known(self, clock: Clock) -> Clock:
        self.sharing.is_stale |= clock not in self.sharing.clocks
        self.sharing.clocks[clock] = None
        return clock

    def learn(self, learner: Clock, source: Clock, when: Term = TRUE) -> None:
        """All that happened before the source now happens before the learner too."""
        self._known(learner), self._known(source)
        self._set({(learner, k): build.and_(self._get(learner, k), self._get(source, k)) for k in self.kinds}, when)
        if self.may_reorder and not isinstance(learner, _Chain):
            self._chain(_Chain(learner), _Chain(source), when)

    @property
    def may_reorder(self) -> bool:
        """The accesses of a single atomic are always seen in one order."""
        return self.sharing.has_weak_order and len(self.sharing.atomics) > 1

    def _chain(self, learner: _Chain, source: _Chain, when: Term, *, apart_from: Hashable = None) -> None:
        """Like `learn`, for the atomic accesses that some chain puts first."""
        self._known(learner), self._known(source)
        kinds = [k for k in self.kinds if k.atomic and (k.object, k.extent) != apart_from]
        self._set({(learner, k): build.and_(self._get(learner, k), self._get(source, k)) for k in kinds}, when)

    def _note_atomic(self, access: Access, atomic: Instruction) -> list[tuple[Term, Clock]]:
        sharing, could = self.sharing, self.may_reorder
        places = self._clocks(access.object.number, access.offset, range(*access.bounds, access.length.value))
        sharing.atomics.update(place for _, place in places if access.writing)
        sharing.has_weak_order |= not _WEAK.isdisjoint(atomic.flags)
        sharing.is_stale |= self.may_reorder != could
        return list(places)

    def _check_chains(self, access: Access, kind: _Kind, places: list[tuple[Term, Clock]]) -> None:
        """A write comes after all earlier accesses of its atomic, and a read after the writes."""
        thread, own_place = _Chain(kind.thread), kind.extent and (kind.object, kind.extent)
        for other, place in list(self.kinds.items()):
            if other.atomic and other.thread != kind.thread and _is_same_place(kind, other):
                cycle = build.and_(access.when, self._get(kind.thread, other), build.not_(self._get(thread, other)))
                if not kind.writing and not other.writing:  # The second could read an older value than the first.
                    cycle = build.and_(cycle, self._get(_SAW_RACING_WRITE, other))
                message = (
                    f"atomics that a processor may reorder: this access and the one at {place} are ordered only"
                    " if all atomics are sequentially consistent; use memory_order_seq_cst"
                )
                self.recorder.check(build.not_(cycle), Fault.UNSUPPORTED, message)
        for when, clock in places:
            writes, accesses, here = _Chain(("writes", clock)), _Chain(("all", clock)), build.and_(access.when, when)
            self._chain(thread, accesses if kind.writing else writes, here, apart_from=own_place)
            for later in (writes, accesses) if kind.writing else (accesses,):
                self._chain(later, thread, here)

    def synchronise(self, lock: Value, *, acquires: bool) -> None:
        thread = self.recorder.frame.thread
        for target in self.memory.targets(lock, const(1, 64), writing=False):
            for when, clock in self._clocks(target.object.number, lock.bits, range(target.start, target.end, 4)):
                learner, source = (thread, clock) if acquires else (clock, thread)
                self.learn(learner, source, build.and_(target.when, when))

    def _clocks(self, object_: int, offset: Term, anywhere: range) -> list[tuple[Term, tuple[int, int]]]:
        places = sorted(offset.choices) if offset.choices else anywhere
        if len(places) > _MOST_LOCKS_IN_AN_ARRAY:
            raise Unsupported(f"an unknown index into more than {_MOST_LOCKS_IN_AN_ARRAY} locks or atomics")
        return [(build.is_(offset, at), (object_, at)) for at in places]

    def access(self, access: Access) -> None:
        frame, target = self.recorder.frame, access.object.number
        is_ours = frame.module.is_runtime and frame.module in access.object.key
        if is_ours or "__vestigia_yield" in frame.module.definitions or access.object.kind == "constant":
            return  # The runtime's own variables, and the inside of a lock.
        if self.first_users.setdefault(target, frame.thread) != frame.thread and target not in self.sharing.objects:
            self.sharing.objects.add(target)
            self.sharing.is_stale = True
        if target not in self.sharing.objects:
            return
        atomic = access.instruction if access.instruction and access.instruction.is_atomic else None
        exact = access.offset.op == "const" == access.length.op
        extent = (access.offset.value, access.length.value) if exact else None
        kind = _Kind(frame.thread, target, extent, access.writing, bool(atomic))
        if atomic:
            places = self._note_atomic(access, atomic)
            if self.may_reorder:
                self._check_chains(access, kind, places)
            if not access.writing:
                self._order(access, atomic)
            if self.may_reorder and not access.writing:
                writes = (k for k in self.kinds if k.writing and _is_same_place(k, kind))
                races = build.or_(*(self._get(frame.thread, write) for write in writes))
                self._set({(_SAW_RACING_WRITE, kind): races}, access.when)
        self._check(access, kind)
        self.kinds.setdefault(kind, site_of(frame).place)
        own = (frame.thread, _Chain(frame.thread))
        clocks = (h for h in self.sharing.clocks if h not in own and (atomic or not isinstance(h, _Chain)))
        others = {(clock, kind): TRUE for clock in clocks}
        self._set(others, build.and_(access.when, TRUE if exact else _covers(access, self.watched)))
        if atomic and access.writing:
            self._order(access, atomic)

    def _copy(self, clock: Clock, source: Clock, when: Term) -> None:
        self._known(clock), self._known(source)
        self._set({(clock, kind): self._get(source, kind) for kind in self.kinds}, when)

    def fence(self, fence: Instruction) -> None:
        thread = self.recorder.frame.thread
        if not _ACQUIRING.isdisjoint(fence.flags):
            self.learn(thread, ("for the next fence", thread))
        if not _RELEASING.isdisjoint(fence.flags):
            self._copy(("at the last fence", thread), thread, TRUE)

    def _order(self, access: Access, atomic: Instruction) -> None:
        """A relaxed write releases what came before the last fence, and a relaxed read acquires at the next one."""
        own_clock: Clock = self.recorder.frame.thread
        if (_RELEASING if access.writing else _ACQUIRING).isdisjoint(atomic.flags):
            if not self.has_fences and atomic.op != "store":
                return
            own_clock = "at the last fence" if access.writing else "for the next fence", own_clock
        places = range(*access.bounds, access.length.value)
        for when, clock in self._clocks(access.object.number, access.offset, places):
            here = build.and_(access.when, when)
            if atomic.op == "store":  # It ends the release sequences that came before it.
                self._copy(clock, own_clock, here)
            elif access.writing:
                self.learn(clock, own_clock, here)
            else:
                self.learn(own_clock, clock, here)

    def _check(self, access: Access, kind: _Kind) -> None:
        for other, place in list(self.kinds.items()):
            conflicts = (kind.writing or other.writing) and not (kind.atomic and other.atomic)
            if conflicts and other.object == kind.object and other.thread != kind.thread:
                overlaps = _covers(access, self.watched)
                if other.extent:
                    start, size = (const(number, 64) for number in other.extent)
                    overlaps = build.or_(_covers(access, start), build.less(build.subtract(access.offset, start), size))
                races = build.and_(access.when, overlaps, self._get(kind.thread, other))
                verbs = ["write" if each.writing else "read" for each in (kind, other)]
                message = f"a {verbs[0]} races with another thread's {verbs[1]} at {place}"
                self.recorder.check(build.not_(races) if races is not FALSE else TRUE, Fault.RACE, message)


def _covers(access: Access, byte: Term) -> Term:
    return build.less(build.subtract(byte, access.offset), access.length)
