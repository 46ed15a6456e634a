"""Removes the loops whose number of iterations is unknown but small, such as a shift over the words of a bitmap.

The solver finds the bound. A check that no run exceeds it (an unwinding assertion) is proved with the rest of the law.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from vestigia_nix.law.encoding.summary import (
    Check,
    Draw,
    Event,
    Fault,
    Loop,
    Summary,
    bound_by,
    is_innermost,
    loops_in,
    restated,
)
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.build import Substitution
from vestigia_nix.law.logic.solver import GaveUp, Solver
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, below, like

_LARGEST_TEST = 80  # In terms, with all that it depends on through any number of iterations.
_MOST_TERMS = 60_000  # In one unrolled loop.
_EFFORT = 3
# From a loop, when it is entered and whether it is inside another: how many passes to keep, or None to leave it.
Bound = Callable[[Loop, Term, bool], int | None]


def unrolled(summary: Summary, most: int) -> Summary:
    """The summary without the loops that go round at most `most` times. It is the same object if there are none."""
    return _without_loops(summary, lambda loop, entered, _: _passes(loop, entered, most))


def with_short_inner_loops(summary: Summary, most: int) -> Summary:
    """Only the runs in which each inner loop goes round at most `most` times. The others fail an unwinding assertion.

    That is no good for a proof. But the outer loop is then a plain one, which a search can jump over.
    """
    return _without_loops(summary, lambda _, __, is_inner: most + 1 if is_inner else None)


def _without_loops(summary: Summary, bound: Bound) -> Summary:
    result = replace(summary, names=dict(summary.names))
    result.events = _region(summary.events, Substitution(), [], bound, result)
    return summary if len(loops_in(result.events)) == len(loops_in(summary.events)) else result


def _region(events: list[Event], at: Substitution, entered: list[Term], bound: Bound, summary: Summary) -> list[Event]:
    """`entered` has the condition of each enclosing loop."""
    found: list[Event] = []
    for event in events:
        if not isinstance(event, Loop):
            found.append(restated(event, at))
            continue
        inside = Substitution(at)  # A copy, since a check works out the values that it shows only when it fails.
        body = _region(event.body, inside, [*entered, at(event.when)], bound, summary)
        loop = replace(restated(event, inside), body=body)
        passes = bound(loop, build.and_(*entered, loop.when), bool(entered)) if is_innermost(loop) else None
        copies, last = _copies(loop, passes, summary) if passes else ([loop], Substitution())
        found += copies
        at.update({unknown: last(inside(unknown)) for unknown in bound_by(event)})
    return found


def _exit_tests(loop: Loop) -> Term:
    """As much of `again` as is about counting: small, and free of the iterations' inputs."""
    following = {carried.head: carried.next for carried in loop.carried}
    inputs, kept = set(bound_by(loop)).difference(following), []
    outside = set(below([loop.when, *(carried.first for carried in loop.carried)]))
    for test in build.conjuncts(loop.again):
        cone: set[Term] = set()
        roots = [test]
        while new := [term for term in below(roots, outside) if term not in cone]:
            cone.update(new)
            roots = [following[term] for term in new if term in following]
        if len(cone) <= _LARGEST_TEST and inputs.isdisjoint(cone):
            kept.append(test)
    return build.and_(*kept)


def _passes(loop: Loop, entered: Term, most: int) -> int | None:
    """How often its head can be reached in one visit, if that is at most `most` + 1."""
    tests = _exit_tests(loop)
    if tests is TRUE:
        return None
    size = len(below([loop.again, *(c.next for c in loop.carried), *(event.when for event in loop.body)]))
    most = min(most, _MOST_TERMS // size)
    needed = set(below([tests]))
    while more := [c.next for c in loop.carried if c.head in needed and c.next not in needed]:
        needed.update(below(more))
    counters = [carried for carried in loop.carried if carried.head in needed]
    state, goes_on = {carried.head: carried.first for carried in counters}, [entered]
    for _ in range(most + 1):
        at = Substitution(state)
        goes_on.append(build.and_(goes_on[-1], at(tests)))
        state = {carried.head: at(carried.next) for carried in counters}
    solver, possible, impossible = Solver(_EFFORT), 0, most + 1
    try:
        if solver.solve(goes_on[impossible]) is not None:
            return None
    except GaveUp:
        return None
    with suppress(GaveUp):
        while impossible - possible > 1:
            middle = (possible + impossible) // 2
            if solver.solve(goes_on[middle]) is None:
                impossible = middle
            else:
                possible = middle
    return impossible


def _copies(loop: Loop, passes: int, summary: Summary) -> tuple[list[Event], Substitution]:
    """The events of each pass, and the values that the loop's variables and inputs have in the last one."""
    events: list[Event] = []
    state, active = {carried.head: carried.first for carried in loop.carried}, loop.when
    done: list[Substitution] = []
    while len(done) < passes and (active is not FALSE or not done):
        at = Substitution(state)
        for draw in (event for event in loop.body if isinstance(event, Draw)):
            at[draw.input] = like(draw.input)
            summary.names[at[draw.input]] = draw.name
        events += [replace(restated(event, at), when=build.and_(active, at(event.when))) for event in loop.body]
        done.append(at)
        state, active = {c.head: at(c.next) for c in loop.carried}, build.and_(active, at(loop.again))
    if active is not FALSE:
        events.append(Check(active, Fault.UNSUPPORTED, "a loop goes on beyond its bound", (loop.site,), list))
    last = Substitution({unknown: done[-1](unknown) for unknown in bound_by(loop)})
    for at in reversed(done[:-1]):
        last = Substitution({unknown: build.ite(at(loop.again), last[unknown], at(unknown)) for unknown in last})
    return events, last
