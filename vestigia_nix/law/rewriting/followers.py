"""Restates a loop that keeps the last nonce, so that all its variables move in strides and a jump can skip it.

The bytes of a nonce do not move in strides, but the counter that they were made from does.
"""

from vestigia_nix.law.encoding.summary import Carried, Loop, Summary, bound_by, is_innermost, loops_in, restate_all
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.build import Substitution
from vestigia_nix.law.logic.term import FALSE, TRUE, const, like, scrambles, variable, variables


def without_followers(summary: Summary) -> Summary:
    for position in range(len(loops_in(summary.events))):
        loop = loops_in(summary.events)[position]  # Each change copies the events.
        if is_innermost(loop) and (substitution := _restate(loop)):
            restate_all(summary.events, substitution)
    return summary


def _restate(loop: Loop) -> Substitution:
    """Swaps each variable that every iteration computes afresh for the last values of what it is computed from."""
    fresh = {c.head: c for c in loop.carried if not c.head.array and c.head not in variables([c.next])}
    followers = [c for c in fresh.values() if scrambles([c.next]) and fresh.keys().isdisjoint(variables([c.next]))]
    own = set(bound_by(loop))
    sources = [source for source in variables(carried.next for carried in followers) if source in own]
    if not followers or any(source.array for source in sources):
        return Substitution()
    started, last = variable(1), Substitution({source: like(source) for source in sources})
    loop.carried = [carried for carried in loop.carried if carried not in followers]
    loop.carried += [Carried(started, FALSE, TRUE), *(Carried(last[s], const(0, s.width), s) for s in sources)]
    return Substitution({head: build.ite(started, last(following), first) for head, first, following in followers})
