"""A summary, compiled for simulation."""

from typing import Any, NamedTuple

from vestigia_nix.law.encoding.summary import Check, Draw, Event, Loop, Reach
from vestigia_nix.law.logic.evaluate import Evaluator, evaluator
from vestigia_nix.law.logic.term import Term, below

State = tuple[Any, ...]  # The values of a loop's variables.


class Stage(NamedTuple):
    """The events up to a loop or the end. `run` gives their conditions, then the loop's condition and state."""

    events: list[Event]
    draws: list[Term]
    run: Evaluator
    size: int
    loop: Loop | None


def stages_of(events: list[Event], owner: Loop | None) -> list[Stage]:
    stages = []
    plain: list[Event] = []
    for event in [*events, None]:
        if isinstance(event, Draw | Check | Reach):
            plain.append(event)
            continue
        roots = [earlier.when for earlier in plain]
        if event:
            roots += [event.when, *(carried.first for carried in event.carried)]
        elif owner:
            roots += [owner.again, *(carried.next for carried in owner.carried)]
        draws = [earlier.input for earlier in plain if isinstance(earlier, Draw)]
        stages.append(Stage(list(plain), draws, evaluator(roots), len(below(roots)) + 10 * len(draws) + 40, event))
        plain = []
    return stages
