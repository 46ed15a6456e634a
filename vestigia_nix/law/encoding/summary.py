"""Every run of a law, as a list of events whose conditions are terms.

Calls are inlined, short loops unrolled and paths merged, so the only structure left is the loops that can run long.
A condition says when its event happens, given that the enclosing loop has been entered. It does not say that earlier
checks passed: a run ends at its first failure, and whoever reads the events in order accounts for that.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from vestigia_nix.law.front.claims import Claim
from vestigia_nix.law.front.debug import Name, Scalar
from vestigia_nix.law.front.ir import Place
from vestigia_nix.law.logic.term import TRUE, Term, below


class Fault(StrEnum):
    ASSERTION = "assertion"
    INVARIANT = "invariant"
    ABORT = "abort"
    EXIT = "exit"
    RACE = "data-race"
    OVERFLOW = "overflow"
    SHIFT = "shift"
    DIVISION = "division"
    BOUNDS = "out-of-bounds"
    NULL = "null"
    LIFETIME = "lifetime"
    UNINITIALISED = "uninitialised"
    UNDEFINED = "undefined"
    UNSUPPORTED = "unsupported"  # Not the law's fault, but a proof must show that no run gets here.


class Site(NamedTuple):
    function: str
    place: Place


@dataclass(eq=False)
class Draw:
    """An input. Natively it is read from the next `size` bytes of the replay."""

    when: Term
    input: Term
    size: int
    name: Name
    site: Site


@dataclass(eq=False)
class Check:
    when: Term  # It fails.
    fault: Fault
    message: str
    stack: tuple[Site, ...]  # Innermost first.
    watched: Callable[[], list[tuple[Name, Term]]]  # The variables to show beside it.
    claim: Term = TRUE  # What was asserted, without the path to it.
    visible: Term = TRUE  # It fails in a way that a sanitizer is sure to see. FALSE if none looks for this fault.
    calls_missing: bool = False  # What is unsupported is a function without a body.


@dataclass(eq=False)
class Reach:
    """An assertion is evaluated."""

    when: Term
    site: Site
    claim: Claim | None = None  # If a pass needs some run to get here.


@dataclass(eq=False)
class Watch:
    """A call of `vestigia_unique` in the source, and the arbitrary tuple that stands for all that it could meet."""

    site: Site
    line: int  # Natively, the call is known by this and by the size of its tuple.
    size: int
    scalars: list[Scalar]
    watched: list[Term]  # A variable for each scalar.


@dataclass(eq=False, kw_only=True)
class Use(Reach):
    """`vestigia_unique` meets a tuple. The next event is its check."""

    watch: Watch
    values: list[Term]
    stack: tuple[Site, ...]
    repeats: Term  # Stands in the check for "this is the watched tuple again", until all uses are known.


class CarriedVariable(NamedTuple):
    """A value that a loop changes."""

    head: Term  # The variable for its value as an iteration starts.
    first: Term
    next: Term


@dataclass(eq=False)
class Loop:
    """Events after it see the variables and inputs of its last iteration, the one in which `again` is false."""

    when: Term
    carried: list[CarriedVariable]
    body: list["Event"]
    again: Term
    site: Site
    cost: int  # Instructions in one iteration, at most.
    outer: dict[Term, Term] = field(default_factory=dict)  # What the enclosing loop's variables hold at this head.


Event = Draw | Check | Reach | Loop
AnyEvent = TypeVar("AnyEvent", bound=Event)


@dataclass(eq=False)
class Summary:
    events: list[Event]
    names: dict[Term, Name] = field(default_factory=dict)
    unrolls_further: bool = False  # A higher limit on unrolling would remove a loop.
    functions: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)  # What the encoding of this law takes for granted.
    has_threads: bool = False

    @cached_property
    def size(self) -> int:
        """1 for a small law. Efforts grow with it."""
        return 1 + len(below(terms_of(self.events))) // 1000


def walk(events: list[Event]) -> Iterator[Event]:
    for event in events:
        yield event
        if isinstance(event, Loop):
            yield from walk(event.body)


def loops_in(events: list[Event]) -> list[Loop]:
    return [event for event in walk(events) if isinstance(event, Loop)]


def is_innermost(loop: Loop) -> bool:
    return not any(isinstance(event, Loop) for event in loop.body)


def bound_by(loop: Loop) -> list[Term]:
    """The variables that take new values in each of its iterations."""
    found = [carried.head for carried in loop.carried]
    for event in loop.body:
        found += [event.input] if isinstance(event, Draw) else bound_by(event) if isinstance(event, Loop) else []
    return found


def terms_of(events: list[Event]) -> list[Term]:
    found = []
    for event in walk(events):
        found.append(event.when)
        if isinstance(event, Loop):
            found += [event.again, *(term for carried in event.carried for term in carried)]
    return found


def restated(event: AnyEvent, at: Callable[[Term], Term]) -> AnyEvent:
    """A copy with a substitution applied to its terms. A loop keeps its variables and its body."""
    changes: dict[str, Any] = {"when": at(event.when)}
    if isinstance(event, Draw):
        changes["input"] = at(event.input)
    elif isinstance(event, Use):
        changes["values"] = [at(value) for value in event.values]
    elif isinstance(event, Check):
        watched = event.watched
        changes |= {"claim": at(event.claim), "visible": at(event.visible)}
        changes["watched"] = lambda: [(name, at(term)) for name, term in watched()]
    elif isinstance(event, Loop):
        changes["carried"] = [
            CarriedVariable(head, at(first), at(following)) for head, first, following in event.carried
        ]
        changes |= {"again": at(event.again), "outer": {head: at(value) for head, value in event.outer.items()}}
    return replace(event, **changes)


def restate_all(events: list[Event], at: Callable[[Term], Term]) -> None:
    """Applies a substitution in place, to the loops' bodies too."""
    events[:] = [restated(event, at) for event in events]
    for event in events:
        if isinstance(event, Loop):
            restate_all(event.body, at)


def influences(roots: list[Term], carried: list[CarriedVariable]) -> set[Term]:
    """The terms that these depend on, through any number of iterations: their cone of influence."""
    sources = {head: (first, following) for head, first, following in carried}
    found: set[Term] = set()
    while new := below(roots, found):
        found.update(new)
        roots = [source for term in new for source in sources.get(term, ())]
    return found


def sliced(summary: Summary) -> Summary:
    """Drops the loops' variables that no condition depends on."""
    loops = loops_in(summary.events)
    conditions = [event.when for event in walk(summary.events)] + [loop.again for loop in loops]
    needed = influences(conditions, [carried for loop in loops for carried in loop.carried])
    for loop in loops:
        loop.carried = [carried for carried in loop.carried if carried.head in needed]
        loop.outer = {head: value for head, value in loop.outer.items() if head in needed}
    return summary
