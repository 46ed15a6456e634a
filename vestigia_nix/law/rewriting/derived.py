"""Removes the derived variables of a loop, such as a copy of the last nonce, so that the loop can be accelerated.

Acceleration needs each variable to change by a constant stride. The bytes of a nonce do not, but the counter that they
were made from does. So the loop keeps that counter's last value instead, and computes the nonce from it.
"""

from vestigia_nix.law.encoding.summary import (
    CarriedVariable,
    Loop,
    Summary,
    bound_by,
    is_innermost,
    loops_in,
    restate_all,
)
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.build import Substitution
from vestigia_nix.law.logic.term import FALSE, TRUE, const, like, mixes_bits, variable, variables


def without_derived_variables(summary: Summary) -> Summary:
    for position in range(len(loops_in(summary.events))):
        loop = loops_in(summary.events)[position]  # Each change copies the events.
        if is_innermost(loop) and (substitution := _restate(loop)):
            restate_all(summary.events, substitution)
    return summary


def _restate(loop: Loop) -> Substitution:
    """Swaps each variable that every iteration computes afresh for the last values of what it is computed from."""
    fresh = {c.head: c for c in loop.carried if not c.head.array and c.head not in variables([c.next])}
    derived = [c for c in fresh.values() if mixes_bits([c.next]) and fresh.keys().isdisjoint(variables([c.next]))]
    own = set(bound_by(loop))
    sources = [source for source in variables(carried.next for carried in derived) if source in own]
    if not derived or any(source.array for source in sources):
        return Substitution()
    started, last = variable(1), Substitution({source: like(source) for source in sources})
    loop.carried = [carried for carried in loop.carried if carried not in derived]
    loop.carried += [
        CarriedVariable(started, FALSE, TRUE),
        *(CarriedVariable(last[s], const(0, s.width), s) for s in sources),
    ]
    return Substitution({head: build.ite(started, last(following), first) for head, first, following in derived})
