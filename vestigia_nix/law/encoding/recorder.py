"""Collects the events of a summary while the program is executed symbolically."""

from collections.abc import Callable
from functools import partial

from vestigia_nix.law.encoding.state import Frame, Slot, State
from vestigia_nix.law.encoding.summary import Check, Draw, Event, Fault, Reach, Site
from vestigia_nix.law.encoding.values import NO_PROVENANCE, Value
from vestigia_nix.law.front.claims import Claim
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, variable

Watched = list[tuple[Name, Term]]


class PathEnds(Exception):
    """No run goes on from here."""


class Recorder:
    """Holds the point of execution: the current frame and state."""

    frame: Frame
    state: State

    def __init__(self, only_reports: Callable[[Frame], bool]) -> None:
        self.events: list[Event] = []
        self.checked: set[Term] = set()  # The failures that are among the events already.
        self.names: dict[Term, Name] = {}
        self.assumptions: dict[str, None] = {}
        self.executed = 0  # Instructions.
        self.only_reports = only_reports

    def blamed(self) -> Frame:
        """The innermost frame that is more than a helper for assertions."""
        frame = self.frame
        while frame.caller and (frame.module.is_runtime or self.only_reports(frame)):
            frame = frame.caller
        return frame

    def check(
        self,
        holds: Term,
        fault: Fault,
        message: str,
        *,
        visible: Term = TRUE,
        operands: Callable[[], Watched] = list,
        calls_missing: bool = False,
    ) -> None:
        if holds is TRUE:
            return
        when = build.and_(self.state.when, build.not_(self.state.decide(holds)))
        if when is not FALSE and when not in self.checked:
            self.checked.add(when)
            frame = self.blamed()
            stack: list[Site] = []
            watched = partial(_shown, operands, frame, {slot: self.state.slots.get(slot) for slot in frame.slots})
            caller: Frame | None = frame
            while caller:
                stack += [] if caller.module.is_runtime and stack else [site_of(caller)]
                caller = caller.caller
            self.events.append(Check(when, fault, message, tuple(stack), watched, holds, visible, calls_missing))
        if holds is FALSE:
            raise PathEnds

    def fail(self, fault: Fault, message: str) -> None:
        self.check(FALSE, fault, message)

    def reach(self, claim: Claim | None = None) -> None:
        self.events.append(Reach(self.state.when, site_of(self.blamed()), claim))

    def draw(self, width: int, name: Name, *, when: Term = TRUE, native: bool = True) -> Term:
        drawn = variable(width, signed=name.signed)
        self.names[drawn] = name
        size = (width + 7) // 8 if native else 0
        self.events.append(Draw(build.and_(self.state.when, when), drawn, size, name, site_of(self.frame)))
        return drawn

    def defined(self, value: Value) -> Value:
        if value.uninit_mask.high:
            self.check(build.is_(value.uninit_mask, 0), Fault.UNINITIALISED, "an uninitialised value is read")
        return value

    def integer(self, value: Value) -> Term:
        """The bits of a value that is about to be used as a number."""
        if self.defined(value).provenance is not NO_PROVENANCE:
            self.check(build.is_(value.provenance, 0), Fault.UNSUPPORTED, "an address used as a number")
        return value.bits


def site_of(frame: Frame) -> Site:
    while frame.module.is_runtime and frame.caller:
        frame = frame.caller
    return Site(frame.function.name, frame.module.debug.place(frame.at.location if frame.at else None))


def slot_name(frame: Frame, slot: Slot, size: int) -> Name | None:
    here, frame = frame.thread, frame.kept.get(slot[0], frame)
    while frame.level > slot[0] and frame.caller:
        frame = frame.caller
    name = frame.module.debug.name(frame.function.variables.get(slot[1]), 0, size)
    return name._replace(text=f"thread{frame.thread}.{name.text}") if name and frame.thread != here else name


def _shown(operands: Callable[[], Watched], frame: Frame, slots: dict[Slot, Value | None]) -> Watched:
    found: dict[str, tuple[Name, Term]] = {}
    for name, term in (*operands(), *named_values(frame, slots)):
        found.setdefault(name.text, (name, term))
    return list(found.values())


def named_values(frame: Frame, slots: dict[Slot, Value | None]) -> list[tuple[Name, Term]]:
    """The initialised integers among these variables, in the order of their declarations."""
    found = []
    for slot in ((frame.level, register) for register in frame.function.variables):
        value = slots.get(slot)
        if (
            value
            and value.provenance is NO_PROVENANCE
            and not value.uninit_mask.high
            and (name := slot_name(frame, slot, value.size))
        ):
            found.append((name, value.bits))
    return found
