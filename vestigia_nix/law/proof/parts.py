"""Splits a law whose checks depend on different variables, such as one counter for each channel (cone of influence).

Each part is a small law. Their invariants together are then checked against the whole, so nothing here is trusted.
"""

from dataclasses import replace
from functools import reduce
from operator import or_

from vestigia_nix.law.encoding.summary import Check, Draw, Event, Loop, Summary, Use, loops_in, terms_of, walk
from vestigia_nix.law.logic.term import Term, below

_FEWEST_PARTS = 4


def independent_parts(summary: Summary) -> list[Summary]:
    """Each has all the loops, with some of their variables. There are none unless each is much smaller than the law."""
    loops = loops_in(summary.events)
    cones = _Cones(summary)
    heads = reduce(or_, (cones.bits[carried.head] for loop in loops for carried in loop.carried), 0)
    control = reduce(or_, (cones.of(term) for loop in loops for term in (loop.when, loop.again)), 0)
    needs = {event: cones.of(event.when) | control for event in walk(summary.events) if isinstance(event, Check)}
    largest: list[int] = []
    for cone in sorted({needed & heads for needed in needs.values()}, key=lambda cone: (-cone.bit_count(), cone)):
        if not any(cone | other == other for other in largest):
            largest.append(cone)
    if len(largest) < _FEWEST_PARTS or 2 * largest[0].bit_count() > heads.bit_count():
        return []
    parts = []
    for cone in largest:
        checks = {check for check, needed in needs.items() if needed & heads | cone == cone}
        needed = reduce(or_, (needs[check] for check in checks))
        kept = {unknown for unknown, bit in cones.bits.items() if bit & needed}
        parts.append(replace(summary, events=_only(summary.events, checks, kept)))
    return parts


class _Cones:
    """The variables that a term depends on through any number of iterations, as the bits of a number."""

    def __init__(self, summary: Summary) -> None:
        terms = below(terms_of(summary.events))
        self.bits = {unknown: 1 << at for at, unknown in enumerate(term for term in terms if term.op == "var")}
        self.direct: dict[Term, int] = {}
        for term in terms:
            self.direct[term] = reduce(or_, (self.direct[part] for part in term.args), self.bits.get(term, 0))
        self.sources = {
            self.bits[head]: self.direct[first] | self.direct[following]
            for loop in loops_in(summary.events)
            for head, first, following in loop.carried
        }
        self.closed: dict[int, int] = {}

    def of(self, term: Term) -> int:
        start = found = waiting = self.direct[term]
        while waiting and start not in self.closed:
            bit = waiting & -waiting
            new = self.sources.get(bit, 0) & ~found
            found, waiting = found | new, waiting ^ bit | new
        return self.closed.setdefault(start, found)


def _only(events: list[Event], checks: set[Check], kept: set[Term]) -> list[Event]:
    found: list[Event] = []
    for position, event in enumerate(events):
        if isinstance(event, Loop):
            carried = [each for each in event.carried if each.head in kept]
            outer = {head: value for head, value in event.outer.items() if head in kept}
            found.append(replace(event, carried=carried, body=_only(event.body, checks, kept), outer=outer))
        elif isinstance(event, Draw):
            found += [event] if event.input in kept else []
        elif (events[position + 1] if isinstance(event, Use) else event) in checks:
            found.append(event)
    return found
