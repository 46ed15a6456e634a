"""Makes an attack minimal: no turn can be left out, no substitution undone, and the phase is the first that will do."""

from collections.abc import Iterator
from itertools import count

from vestigia_nix.protocol.model import Model
from vestigia_nix.protocol.questions import Question
from vestigia_nix.protocol.replay.execution import Execution, Trace, Turn
from vestigia_nix.protocol.replay.queries import replay
from vestigia_nix.protocol.terms import OWN, Terms, subterms


def shrink(model: Model, terms: Terms, question: Question, trace: Trace) -> Iterator[Trace]:
    """Yields ever smaller attacks, starting from a confirmed one, so that the caller can stop at any time."""

    def confirm(candidate: Trace) -> Execution | None:
        confirmed = replay(model, terms, question, candidate)
        return confirmed[0] if confirmed else None

    current = Execution.of(model, terms, trace)
    while True:
        trace = _only_substitutions(trace, current)
        yield trace
        for candidate in _smaller(trace, terms):
            execution = confirm(candidate)
            if (
                execution
                and _substitutions(execution) <= _substitutions(current)
                and execution.nesting <= current.nesting
            ):
                trace, current = candidate, execution
                break
        else:
            return


def _substitutions(execution: Execution) -> int:
    return sum(len(event.tampered) for event in execution.events)


def _only_substitutions(trace: Trace, execution: Execution) -> Trace:
    """What the attacker supplied just as it was sent is left to arrive by itself."""
    starts = [event for event in execution.events if event.step.place == event.step.block]
    turns = [
        turn._replace(supplied={name: turn.supplied[name] for name in event.tampered})
        for turn, event in zip(trace.turns, starts, strict=True)
    ]
    return trace._replace(turns=tuple(turns))


def _smaller(trace: Trace, terms: Terms) -> Iterator[Trace]:
    turns = trace.turns

    def with_turn(index: int, *replacement: Turn) -> Trace:
        return trace._replace(turns=(*turns[:index], *replacement, *turns[index + 1 :]))

    for phase in range(trace.phase):
        yield trace._replace(phase=phase)
    last_turns = {(turn.role, turn.session): index for index, turn in enumerate(turns)}
    yield from map(with_turn, sorted(last_turns.values(), reverse=True))  # A session stops one turn earlier.
    if trace.sessions > max((turn.session for turn in turns), default=1):
        yield trace._replace(sessions=trace.sessions - 1)
    taken = {
        part.label
        for part in subterms(*(value for turn in turns for value in turn.supplied.values()))
        if part.head == OWN
    }
    fresh = terms.atom(OWN, next(str(number) for number in count(1) if str(number) not in taken))
    for index, turn in enumerate(turns):
        if len(turn.supplied) > 1:
            yield with_turn(index, turn._replace(supplied={}))
        for name, value in turn.supplied.items():
            yield with_turn(index, turn._replace(supplied={key: x for key, x in turn.supplied.items() if key != name}))
            if value.head != OWN:
                yield with_turn(index, turn._replace(supplied={**turn.supplied, name: fresh}))
