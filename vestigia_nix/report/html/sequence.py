"""Lays out a sequence diagram on a CSS grid. Its lines count from 1, and each lane has an even one in its middle."""

from typing import NamedTuple

from vestigia_nix.report.protocol import ATTACKER, ActorStep, AttackStep, MessageStep, PhaseStep


class Place(NamedTuple):
    shape: str  # CSS classes.
    left: int
    right: int


class Lanes:
    def __init__(self, names: list[str]) -> None:
        self._middles = {name: 2 * index + 2 for index, name in enumerate(names)}
        self._edge = 2 * len(names) + 1

    def banner(self) -> Place:
        return Place("phase", 1, self._edge)

    def arrow(self, sender: str, recipient: str) -> Place:
        start, end = self._middles[sender], self._middles[recipient]
        if start == end:
            return self.note(sender, "message")
        return Place("arrow right", start, end) if start < end else Place("arrow left", end, start)

    def note(self, lane: str, kind: str) -> Place:
        middle = self._middles[lane]
        reach = min(2, middle - 1, self._edge - middle)
        return Place(f"note {kind}", middle - reach, middle + reach)


class Diagram(NamedTuple):
    lanes: list[str]
    rows: list[tuple[AttackStep, Place]]


def parties(step: AttackStep) -> list[str]:
    if isinstance(step, MessageStep):
        return [step.from_, step.to]
    return [step.actor if isinstance(step, ActorStep) else ATTACKER]


def lanes_of(attack: list[AttackStep]) -> list[str]:
    """The attacker's lane runs between the first principal and the rest, where the network is."""
    names = list(dict.fromkeys(party for step in attack for party in parties(step) if party != ATTACKER))
    return [*names[:1], ATTACKER, *names[1:]]


def diagram(attack: list[AttackStep]) -> Diagram:
    names = lanes_of(attack)
    lanes = Lanes(names)

    def place(step: AttackStep) -> Place:
        if isinstance(step, MessageStep):
            return lanes.arrow(step.from_, step.to)
        return lanes.banner() if isinstance(step, PhaseStep) else lanes.note(parties(step)[0], step.kind)

    return Diagram(names, [(step, place(step)) for step in attack])
