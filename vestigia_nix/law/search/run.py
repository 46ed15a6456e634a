"""One run of a law, and the check that its jumps over long loops are true to the loop."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

from vestigia_nix.law.encoding.summary import Check, Draw, Event, Loop, Reach, Use, is_innermost, restated, terms_of
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.evaluate import Valuation
from vestigia_nix.law.logic.solver import GaveUp, Solver
from vestigia_nix.law.logic.term import TRUE, Term, below, const, variable, variables

JUMP_EFFORT = 20


class Input(NamedTuple):
    draw: Draw
    value: int


@dataclass(eq=False)
class Jump:
    """Loop acceleration: many rounds that are skipped at once.

    A round is a few iterations. Each round draws the same inputs, and adds the same stride to each variable.
    """

    loop: Loop
    rounds: int
    start: Valuation
    strides: dict[Term, int]
    choices: list[Valuation]  # For each iteration of a round, the values of all its inputs.
    inputs: list[Input]  # Those that a round really draws.


class UseOfValue(NamedTuple):
    """A use of the value that a run repeats."""

    use: Use
    after: int  # So many of the run's steps.


@dataclass
class Run:
    steps: list[Input | Jump] = field(default_factory=list)
    reached: dict[Reach, None] = field(default_factory=dict)
    failure: Check | None = None
    values: Valuation = field(default_factory=dict)  # As it ends.
    repeated: tuple[int, ...] = ()  # If it fails `vestigia_unique`: the tuple, and its two uses.
    uses: tuple[UseOfValue, ...] = ()

    @property
    def jumps(self) -> list[Jump]:
        return [step for step in self.steps if isinstance(step, Jump)]

    @property
    def jumped_instructions(self) -> int:
        return sum(jump.rounds * len(jump.choices) * jump.loop.cost for jump in self.jumps)


@cache
def flattened(loop: Loop) -> Loop:
    """An innermost loop whose iterations are those of this one in which no inner loop repeats."""
    body: list[Event] = []
    at, repeats = build.Substitution(), []

    def flatten(events: list[Event], entered: Term) -> None:
        for event in events:
            when = build.and_(entered, at(event.when))
            if isinstance(event, Loop):
                at.update({carried.head: at(carried.first) for carried in event.carried})
                flatten(event.body, when)
                repeats.append(build.and_(when, at(event.again)))
            else:
                body.append(replace(restated(event, at), when=when))

    if is_innermost(loop):
        return loop
    flatten(loop.body, TRUE)
    carried = [carried._replace(next=at(carried.next)) for carried in loop.carried]
    return replace(loop, carried=carried, body=body, again=build.and_(at(loop.again), *map(build.not_, repeats)))


def goes_on(loop: Loop) -> Term:
    """An iteration fails none of the loop's own checks, and is followed by another."""
    return build.and_(loop.again, *(build.not_(event.when) for event in loop.body if isinstance(event, Check)))


def tests_on_variables(loop: Loop) -> list[Term]:
    heads = {carried.head for carried in loop.carried}
    tests = [
        term for term in below([goes_on(loop), *(c.next for c in loop.carried)]) if term.op in ("eq", "ult", "slt")
    ]
    return [test for test in tests if any(_moves_with(heads, side) for side in test.args)]


def is_remainder(term: Term) -> bool:
    """Of a division by a power of two."""
    return term.op == "band" and term.args[1].op == "const" and (term.args[1].value + 1).bit_count() == 1


def _moves_with(heads: set[Term], term: Term) -> bool:
    """Whether it goes up in strides as one of the variables does, until it wraps."""
    if is_remainder(term):
        return _moves_with(heads, term.args[0])
    if term.op == "sum" or term.op in ("zext", "sext") or (term.op == "extract" and not term.value):
        return any(_moves_with(heads, part) for part in term.args)
    return _moves_with(heads, term.args[1]) if term.op == "concat" else term in heads


def _literal(unknown: Term, value: Any) -> Term:
    if not unknown.array:
        return const(value or 0, unknown.width)
    elements, default = value or ({}, 0)
    array = build.fill(const(default, unknown.width))
    for index, element in elements.items():
        array = build.store(array, const(index, 64), const(element, unknown.width))
    return array


def moved(start: Term, rounds: Term, stride: Term) -> Term:
    steps = build.resize(rounds, start.width)
    return build.add(start, build.map_choices(stride, lambda leaf: build.binary("mul", steps, leaf)))


def first_wrong_round(jump: Jump, solver: Solver) -> int | None:
    """A round that does not do what the jump says, or None if the solver proves that each of them does."""
    loop, index = jump.loop, variable(64)
    fixed = {unknown: _literal(unknown, jump.start.get(unknown)) for unknown in variables(terms_of([loop]))}
    strides = {head: const(stride, head.width) for head, stride in jump.strides.items() if stride}
    start = {
        c.head: moved(fixed[c.head], index, strides[c.head]) if c.head in strides else fixed[c.head]
        for c in loop.carried
    }
    state, claims = start, []
    for choice in jump.choices:
        at = build.Substitution(
            fixed | {unknown: _literal(unknown, value) for unknown, value in choice.items()} | state
        )
        claims.append(at(goes_on(loop)))
        state = {carried.head: at(carried.next) for carried in loop.carried}
    for head, before in start.items():
        after, anywhere = build.add(before, strides[head]) if head in strides else before, variable(64)
        pair = (build.select(side, anywhere) if head.array else side for side in (state[head], after))
        claims.append(build.equal(*pair))
    wrong, doubt = build.not_(build.and_(*claims)), None
    found = solver.solve(build.and_(build.less(index, const(jump.rounds, 64)), wrong))
    while found is not None:  # Halves it for as long as that is cheap, since the earliest says the most.
        doubt = int(found.get(index, 0))
        try:
            found = solver.solve(build.and_(build.less(index, const((doubt + 1) // 2, 64)), wrong))
        except GaveUp:
            found = None
    return doubt
