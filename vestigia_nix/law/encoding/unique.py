"""The meaning of `vestigia_unique`.

A run draws one watched tuple for each such call before it starts, and fails when the call meets that tuple for the
second time. The tuple is arbitrary, so this covers every repetition, at the cost of one flag instead of a set.
"""

from collections.abc import Hashable, Iterator
from itertools import groupby

from vestigia_nix.law.encoding.memory import Memory
from vestigia_nix.law.encoding.recorder import site_of
from vestigia_nix.law.encoding.summary import (
    CarriedVariable,
    Check,
    Draw,
    Event,
    Fault,
    Loop,
    Summary,
    Use,
    Watch,
    restated,
    walk,
)
from vestigia_nix.law.encoding.values import Value
from vestigia_nix.law.front.claims import USE
from vestigia_nix.law.front.debug import Name, Scalar
from vestigia_nix.law.front.ir import Instruction, Unsupported
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, Term, below, const, variable

MOST_BYTES = 1024


class Uses:
    """Records the calls as the program is executed. `track_uses` completes their checks afterwards."""

    def __init__(self, memory: Memory) -> None:
        self.memory, self.recorder = memory, memory.recorder
        self.watches: dict[Hashable, Watch] = {}

    def record(self, call: Instruction, pointer: Value, size: Value, line: Value) -> None:
        recorder = self.recorder
        if size.bits.op != "const" or size.bits.value > MOST_BYTES:
            raise Unsupported(f"vestigia_unique of more than {MOST_BYTES:,} bytes")
        watch = self._watch(call, size.bits.value, line.bits.value)
        values = [self._read(pointer, scalar) for scalar in watch.scalars]
        repeats = variable(1)
        recorder.check(build.not_(repeats), Fault.ASSERTION, "the same value is used twice")
        check = recorder.events.pop()
        assert isinstance(check, Check)
        use = Use(recorder.state.when, check.stack[0], watch=watch, values=values, stack=check.stack, repeats=repeats)
        recorder.events += [use, check]

    def _watch(self, call: Instruction, size: int, line: int) -> Watch:
        """All copies of one call in the source share a watch, even if several files include it."""
        frame = self.recorder.frame
        function, site = frame.function, site_of(frame)
        position = [other for other in function.instructions if other.callee == USE].index(call)
        scalars = frame.module.debug.scalars(function.variables.get(call.operands[1].value))
        if not scalars:
            raise Unsupported(f"a call of {USE} that vestigia_unique did not make, or whose arguments are empty")
        key = function.name, str(site.place.file).rpartition("/")[2], line, position, tuple(scalars)
        if key not in self.watches:
            watched = [variable(scalar.bits, signed=scalar.signed) for scalar in scalars]
            self.watches[key] = Watch(site, line, size, scalars, watched)
        return self.watches[key]

    def _read(self, pointer: Value, scalar: Scalar) -> Term:
        start, low = divmod(scalar.offset, 8)
        place = pointer._replace(bits=build.plus(pointer.bits, start))
        size = (low + scalar.bits + 7) // 8
        targets = self.memory.targets(place, const(size, place.bits.width), writing=False)
        whole = self.memory.get(targets, place.bits, size)
        bits, uninit_mask = (build.extract(part, low, scalar.bits) for part in (whole.bits, whole.uninit_mask))
        # The native replay cannot tell this from padding, so no sanitizer will see it.
        self.recorder.check(
            build.is_(uninit_mask, 0), Fault.UNINITIALISED, "an uninitialised value is read", visible=FALSE
        )
        return self.recorder.integer(Value(bits, whole.provenance, const(0, scalar.bits)))


def track_uses(summary: Summary) -> Summary:
    """Draws each watched tuple, and threads the flag that says that it has been met through the events."""
    watches = list(dict.fromkeys(event.watch for event in walk(summary.events) if isinstance(event, Use)))
    draws: list[Event] = []
    for watch in watches:
        suffix = f"@{watch.line}" if len(watches) > 1 else ""
        _thread(summary.events, watch, FALSE, summary.names, Name(f"seen{suffix}"))
        several = watch.scalars[-1].member > 0
        for scalar, watched in zip(watch.scalars, watch.watched, strict=True):
            argument = f"_{scalar.member + 1}" if several else ""
            name = summary.names[watched] = Name(f"watched{argument}{suffix}{scalar.path}", scalar.signed)
            draws.append(Draw(FALSE, watched, 0, name, watch.site))
    summary.events[:0] = draws
    return summary


def _equalities(use: Use) -> Iterator[Term]:
    """That the tuple is the watched one. An argument's bytes are compared as one number, in the simpler order."""
    parts = zip(use.watch.scalars, use.values, use.watch.watched, strict=True)
    for (_, bits), group in groupby(parts, lambda part: (part[0].member, part[0].bits)):
        _, values, watched = map(list, zip(*group, strict=True))
        if bits == 8 and len(values) * bits <= build.WIDEST_NUMBER:
            orders = (build.equal(*(build.concat_all(side[::step]) for side in (values, watched))) for step in (1, -1))
            yield min(orders, key=lambda equality: len(below([equality])))
        else:
            yield from map(build.equal, values, watched)


def _thread(events: list[Event], watch: Watch, seen: Term, names: dict[Term, Name], name: Name) -> Term:
    """Returns the flag's value after the events."""
    outer_head = seen
    for position, event in enumerate(events):
        if isinstance(event, Use) and event.watch is watch:
            matches = build.and_(*_equalities(event))
            settled = build.Substitution({event.repeats: build.and_(seen, matches)})
            events[position + 1] = restated(events[position + 1], settled)
            seen = build.or_(seen, build.and_(event.when, matches))
        elif isinstance(event, Loop):
            head = seen
            if any(isinstance(use, Use) and use.watch is watch for use in walk(event.body)):
                head = variable(1)
                names[head] = name
                after = _thread(event.body, watch, head, names, name)
                event.carried.append(CarriedVariable(head, seen, after))
                seen = build.ite(event.when, after, seen)
            if outer_head is not FALSE:
                event.outer[outer_head] = head
    return seen
