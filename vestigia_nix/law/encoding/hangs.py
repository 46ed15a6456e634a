"""Notices a loop that can never be left, such as the `while (counter == LIMIT);` that halts firmware.

Such a loop would discard the run silently, as an assumption does. Worse, C lets a compiler take it that the loop ends
(C11 6.8.5), and clang then deletes it, so the code after it runs after all.
"""

from contextlib import suppress

from vestigia_nix.law.encoding.recorder import PathEnds, Recorder
from vestigia_nix.law.encoding.state import State
from vestigia_nix.law.encoding.summary import CarriedVariable, Draw, Event, Fault, Reach, influences, loops_in, walk
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.front.scheduling import STALLS
from vestigia_nix.law.logic import build

_ENDLESS = "an endless loop, which a compiler may delete; if such runs do not matter, discard them by vestigia_assume"


def refuse_hang(recorder: Recorder, carried: list[CarriedVariable], back: State) -> None:
    """Checks that an iteration changes something that decides whether there is another. `back` is its end."""
    if any(map(_is_the_laws_work, walk(recorder.events))):
        return
    inner = loops_in(recorder.events)
    tests = [back.when, *(test for loop in inner for test in (loop.when, loop.again))]
    needed = influences(tests, [*carried, *(each for loop in inner for each in loop.carried)])
    deciding = [each for each in carried if each.head in needed and each.next is not each.head]
    if any(each.head.array for each in deciding):  # Terms cannot compare arrays.
        return
    progresses = build.or_(*(build.not_(build.equal(each.head, each.next)) for each in deciding))
    recorder.state = back
    if any(isinstance(event, Draw) for event in walk(recorder.events)):
        # A thread that may stall. The check ends a run, so some runs must skip it to show what the others do meanwhile.
        progresses = build.or_(progresses, recorder.draw(1, Name(STALLS), native=False))
    with suppress(PathEnds):
        recorder.check(progresses, Fault.UNSUPPORTED, _ENDLESS)


def _is_the_laws_work(event: Event) -> bool:
    """A loop that draws inputs or makes claims may well run for ever."""
    if isinstance(event, Draw):
        return event.name.text != STALLS
    return isinstance(event, Reach) and event.claim is not None
