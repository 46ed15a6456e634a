"""An invariant that lists the states which a loop's flags and other small variables can be in together.

Threads bring dozens of flags, for their program counters, their locks and the order of their accesses. How these depend
on each other fits no short clause. So we enumerate their reachable values, as an explicit-state model checker does, and
leave the other variables arbitrary. The result is a candidate like any other.
"""

from collections.abc import Mapping
from itertools import groupby
from random import Random

from vestigia_nix.law.encoding.summary import Draw, Event, Loop, is_innermost
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.evaluate import Valuation, evaluate, evaluator
from vestigia_nix.law.logic.solver import Solver
from vestigia_nix.law.logic.term import TRUE, Term, to_signed
from vestigia_nix.law.proof.obligations import Obligations
from vestigia_nix.law.search.run import goes_on

_MOST_VALUES = 100  # A variable that takes more is left arbitrary.
_FEW_VALUES = 8
_MOST_STATES = 6000
_TRIALS = 12  # Of random inputs in each state. The solver finds the steps that these miss.
_State = tuple[int, ...]


def reachable_states(events: list[Event], samples: Mapping[Loop, list[Valuation]], solver: Solver) -> dict[Loop, Term]:
    """For each loop, a condition that holds on entry and is preserved."""
    sets, obligations = {loop: _StateSet(loop, known) for loop, known in samples.items()}, Obligations(events, 0)
    while True:
        invariants = {loop: [states.condition()] for loop, states in sets.items()}
        for step in (each for each in obligations.under(invariants) if each.loop):
            if (values := solver.solve(step.formula)) is not None:
                assert step.loop
                assert step.state is not None
                after = dict(zip(step.state, evaluate(list(step.state.values()), values), strict=True))
                sets[step.loop].explore([values | after])
                break
        else:
            return {loop: condition for loop, (condition,) in invariants.items()}


def _is_small(head: Term, sample: Valuation) -> bool:
    """Simulation jumps ahead, so a counter soon shows that it is one."""
    return head.width <= 8 or abs(to_signed(sample.get(head, 0), head.width)) <= _MOST_VALUES


class _StateSet:
    def __init__(self, loop: Loop, samples: list[Valuation]) -> None:
        self.loop, self.random = loop, Random(0)
        self.heads = [carried.head for carried in loop.carried]
        small = (head for head in self.heads if not head.array and all(_is_small(head, each) for each in samples))
        self.small: dict[Term, set[int]] = {head: set() for head in small}  # Each with the values that it takes.
        self.states: set[_State] = set()
        self.inputs = [event.input for event in loop.body if isinstance(event, Draw)]
        self.step = evaluator([goes_on(loop), *(carried.next for carried in loop.carried)])
        self.explore(samples)

    def explore(self, starts: list[Valuation]) -> None:
        """Adds these states, and those that random inputs lead to from them."""
        waiting = [start for start in starts if self._add(start)]
        while waiting and is_innermost(self.loop):
            values = waiting.pop()
            for _ in range(_TRIALS):
                inputs = {each: self.random.randrange(4) & each.mask for each in self.inputs}
                goes, *after = self.step(values | inputs)
                if goes and self._add(following := values | dict(zip(self.heads, after, strict=True))):
                    waiting.append(following)

    def _add(self, values: Valuation) -> bool:
        """Says whether the state is new."""
        state = tuple(values.get(head, 0) for head in self.small)
        if state in self.states:
            return False
        self.states.add(state)
        for (head, known), value in zip(list(self.small.items()), state, strict=True):
            if value not in known:
                known.add(value)
                if len(known) > _MOST_VALUES or (len(known) > _FEW_VALUES and self._multiplies_states(head)):
                    self._drop(head)
        while len(self.states) > _MOST_STATES:
            self._drop(max(self.small, key=lambda head: len(self.small[head])))
        return True

    def _without(self, head: Term) -> set[_State]:
        at = list(self.small).index(head)
        return {state[:at] + state[at + 1 :] for state in self.states}

    def _multiplies_states(self, head: Term) -> bool:
        """A counter does. A sum that follows from the program counters, which have 8 bits, does not."""
        return head.width > 8 and len(self._without(head)) + _FEW_VALUES < len(self.states)

    def _drop(self, head: Term) -> None:
        self.states = self._without(head)
        del self.small[head]

    def condition(self) -> Term:
        """A decision diagram. Equal parts of it are one term, so it is much smaller than the list of states."""
        heads = list(self.small)

        def diagram(states: list[_State], depth: int) -> Term:
            if depth == len(heads):
                return TRUE
            cases = ((value, list(group)) for value, group in groupby(states, lambda state: state[depth]))
            return build.or_(*(build.and_(build.is_(heads[depth], n), diagram(rest, depth + 1)) for n, rest in cases))

        return diagram(sorted(self.states), 0) if self.states else build.or_()
