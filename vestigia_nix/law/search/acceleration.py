"""Loop acceleration during simulation: finds by bisection how often the last few iterations can repeat."""

from vestigia_nix.law.encoding.summary import Check, Loop
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.evaluate import Evaluator, Valuation, evaluator
from vestigia_nix.law.logic.term import Term, to_signed
from vestigia_nix.law.search.run import is_remainder, tests_on_variables
from vestigia_nix.law.search.stages import Stage, State

Gaps = tuple[list[int], Evaluator]


def gaps_of(loop: Loop) -> Gaps:
    """The differences between the sides of its equality tests, and their widths."""
    tests = [test for test in tests_on_variables(loop) if test.op == "eq"]
    widths = [min(s.args[1].value.bit_length() if is_remainder(s) else s.width for s in test.args) for test in tests]
    return widths, evaluator([build.subtract(*test.args) for test in tests])


class Rounds:
    """A round is the iterations that led from `earlier` to `state`. `choices` has the inputs of each."""

    def __init__(
        self, loop: Loop, stage: Stage, values: Valuation, earlier: State, state: State, choices: list[Valuation]
    ) -> None:
        self.heads = [carried.head for carried in loop.carried]
        self.stage, self.values, self.state, self.choices = stage, values.copy(), state, choices
        self.strides = [
            0 if head.array else to_signed(now - before & head.mask, head.width)
            for head, now, before in zip(self.heads, state, earlier, strict=True)
        ]
        self.checks = [at for at, event in enumerate(stage.events) if isinstance(event, Check)]
        self.cost = 0  # In operations.

    def state_after(self, rounds: int) -> State:
        moving = zip(self.heads, self.state, self.strides, strict=True)
        return tuple(value + rounds * stride & head.mask if stride else value for head, value, stride in moving)

    def count(self, gaps: Gaps) -> int:
        """A guess at how many rounds in a row add the same strides."""
        most, good, bad = self._most(gaps), -1, 0
        while bad < most and self._repeats(bad):
            good, bad = bad, min(8 * bad + 1, most)
        if bad == most > 0 and self._repeats(most - 1):
            good = most - 1
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if self._repeats(middle) else (good, middle)
        return good

    def _most(self, gaps: Gaps) -> int:
        """The rounds until a variable wraps, or meets a test for one exact value, which bisection would step over."""
        moving = zip(self.heads, self.state, self.strides, strict=True)
        most = min((_room(head, value, stride) for head, value, stride in moving if stride), default=0)
        widths, differences = gaps
        states = (dict(zip(self.heads, self.state_after(rounds), strict=True)) for rounds in (0, 1))
        for width, old, new in zip(widths, *(differences(self.values | state) for state in states), strict=True):
            if slope := to_signed((new - old) % (1 << width), width):
                distance = (-old if slope > 0 else old) % (1 << width)
                most = min(most, distance // abs(slope)) if distance % slope == 0 else most
        return most

    def _repeats(self, rounds: int) -> bool:
        """Whether the round after so many fails no check, and adds the strides."""
        stage, current = self.stage, self.state_after(rounds)
        for choice in self.choices:
            self.cost += stage.size
            self.values.update(choice)
            self.values.update(zip(self.heads, current, strict=True))
            results = stage.run(self.values)
            if not results[len(stage.events)] or any(results[at] for at in self.checks):
                return False
            current = results[len(stage.events) + 1 :]
        return current == self.state_after(rounds + 1)


def _room(head: Term, value: int, stride: int) -> int:
    """How many strides fit before the value wraps, in either reading of its sign."""
    half = 1 << (head.width - 1)
    return (half - 1 - value % half) // stride if stride > 0 else value % half // -stride
