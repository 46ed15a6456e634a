"""Bounded search: a formula for the runs that take each loop a few times, perhaps with a jump before each iteration."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from vestigia_nix.law.encoding.summary import Check, Draw, Event, Loop, Reach, Use, Watch, bound_by, terms_of
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.build import Substitution
from vestigia_nix.law.logic.evaluate import Valuation, evaluate
from vestigia_nix.law.logic.solver import UNIT, GaveUp, Solver
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, const, like, node, to_signed, variable, variables
from vestigia_nix.law.search.run import (
    JUMP_EFFORT,
    Input,
    Jump,
    Run,
    Sighting,
    first_doubt,
    flattened,
    goes_on,
    moved,
    tests_on_variables,
)

_MOST_TERMS = 400_000
_SHORT_JUMPS = (1 << 18, 1 << 27)  # Tried first, since they replay quickly.
_MOST_GUESSES = 8
_DEEPEST_BOLD = 2  # Deeper unfoldings try only cautious jumps.
State = dict[Term, Term]


class _Happening(NamedTuple):
    when: Term
    event: Draw | Check | Reach
    at: Substitution


class _Leap(NamedTuple):
    when: Term
    loop: Loop
    rounds: Term
    strides: State
    at: Substitution  # As its first iteration starts.
    holds_in: Callable[[Term], Term]  # The iteration with this number does what the jump says.


class Unfolding:
    def __init__(self, events: list[Event], depth: int, *, jumps: bool) -> None:
        self.depth = depth
        self.jumps = jumps
        self.log: list[_Happening | _Leap] = []
        self.constraints: list[Term] = []
        self.cautions: list[Term] = []  # They make a jump likely to be true, and rule out some true ones.
        self.size = 0
        self._region(events, Substitution(), TRUE)

    def _region(self, events: list[Event], at: Substitution, active: Term) -> None:
        for event in events:
            if isinstance(event, Draw):
                at[event.input] = like(event.input)
            when = build.and_(active, at(event.when))
            if isinstance(event, Loop):
                self._loop(event, at, when)
            elif when is not FALSE:
                self.log.append(_Happening(when, event, at))

    def _loop(self, loop: Loop, at: Substitution, active: Term) -> None:
        state = {carried.head: at(carried.first) for carried in loop.carried}
        passes: list[tuple[Term, Substitution]] = []
        while active is not FALSE and len(passes) < self.depth:
            if self.jumps:
                state = self._leap(flattened(loop), at, state, active)
            inner = Substitution(at | state)
            self._region(loop.body, inner, active)
            passes.append((inner(loop.again), inner))
            state = {carried.head: inner(carried.next) for carried in loop.carried}
            active = build.and_(active, passes[-1][0])
            self.size += len(inner) - len(at) + len(at) // 50
            if self.size > _MOST_TERMS:
                raise GaveUp
        for unknown in bound_by(loop) if passes else ():
            last = passes[-1][1](unknown)
            for again, inner in reversed(passes[:-1]):
                last = build.ite(again, last, inner(unknown))
            at[unknown] = last

    def _leap(self, loop: Loop, at: Substitution, state: State, active: Term) -> State:
        """Guesses that many iterations add the same strides. Only the first and last are required to, for now."""
        rounds = variable(64)
        inputs = {event.input: like(event.input) for event in loop.body if isinstance(event, Draw)}
        first = Substitution(at | inputs | state)
        strides = {head: first(stride) for head, stride in _strides(loop).items()}
        strides = {head: _one_of(stride) for head, stride in strides.items()}

        def after(count: Term) -> State:
            return {
                head: moved(start, count, strides[head]) if head in strides else start for head, start in state.items()
            }

        def holds_in(count: Term, inside: Substitution | None = None) -> Term:
            before = after(count)
            inside = inside or Substitution(at | inputs | before)
            claims = [inside(goes_on(loop))]
            for head, _, following in loop.carried:
                wanted = build.add(before[head], strides[head]) if head in strides else before[head]
                claims.append(
                    build.equal(inside(following), wanted)
                    if not head.array
                    else TRUE
                    if inside(following) is wanted
                    else FALSE
                )
            return build.and_(*claims)

        final = build.plus(rounds, -1)
        last = Substitution(at | inputs | after(final))
        claims = [holds_in(const(0, 64), first), holds_in(final, last)]
        # What is true at both ends of a straight line tends to be true between them.
        for head, stride in strides.items():
            claims.append(build.map_choices(stride, lambda leaf: _no_wrap(state[head], last[head], final, leaf)))  # noqa: B023
        orders = [test if test.op != "eq" else build.less(*test.args) for test in tests_on_variables(loop)]
        alike = build.and_(*(build.equal(first(order), last(order)) for order in orders))
        self.cautions.append(build.or_(build.is_(rounds, 0), alike))
        self.constraints.append(build.or_(build.is_(rounds, 0), build.and_(active, *claims)))
        self.log.append(_Leap(build.nonzero(rounds), loop, rounds, strides, first, holds_in))
        return after(rounds)

    def find(self, wanted: Callable[[Event], bool], solver: Solver) -> Run | None:
        """A run that comes to a wanted event without failing before it, or None if this unfolding has none."""
        goals, clear, visible = [], TRUE, []
        for entry in self.log:
            if isinstance(entry, _Happening) and wanted(entry.event):
                goals.append(build.and_(clear, entry.when))
                if isinstance(entry.event, Check):
                    visible.append(build.implies(entry.when, entry.at(entry.event.visible)))
            elif isinstance(entry, _Happening) and isinstance(entry.event, Check):
                clear = build.and_(clear, build.not_(entry.when))
        leaps = [entry for entry in self.log if isinstance(entry, _Leap)]
        wishes = [
            build.and_(*visible),
            *(build.and_(*(build.less(leap.rounds, const(most, 64)) for leap in leaps)) for most in _SHORT_JUMPS),
        ]
        goal = build.or_(*goals)
        run = self._confirmed(build.and_(goal, *self.cautions), wishes, solver, _MOST_GUESSES)
        if not run and leaps and self.depth <= _DEEPEST_BOLD:
            with suppress(GaveUp):
                run = self._confirmed(goal, wishes, solver, 2)
        return run

    def _confirmed(self, goal: Term, wishes: list[Term], solver: Solver, guesses: int) -> Run | None:
        """Solves until each jump of the solution is proved, learning from the iterations at which one goes wrong."""
        for _ in range(guesses):
            found = _preferring(build.and_(goal, *self.constraints), wishes, solver)
            if found is None:
                return None
            run = self._run(found)
            judge = Solver(max(JUMP_EFFORT, solver.left // UNIT))  # The wishes may have used up all that there was.
            doubts = {jump.loop: doubt for jump in run.jumps if (doubt := first_doubt(jump, judge)) is not None}
            if not doubts:
                return run
            # Where a jump goes wrong by failing early, ending it there gives the run that we want.
            taken = [leap for leap in self.log if isinstance(leap, _Leap) and found.get(leap.rounds)]
            wishes = [
                *(
                    build.is_(leap.rounds, doubts[leap.loop])
                    for leap in taken
                    if 0 < doubts.get(leap.loop, 0) < found[leap.rounds]
                ),
                *wishes,
            ]
            for leap in self.log:
                if isinstance(leap, _Leap) and leap.loop in doubts:
                    for index in (const(number, 64) for number in dict.fromkeys((doubts[leap.loop], 1))):
                        self.constraints.append(build.implies(build.less(index, leap.rounds), leap.holds_in(index)))
        raise GaveUp

    def _run(self, found: Valuation) -> Run:
        def values(at: Substitution, unknowns: list[Term]) -> Valuation:
            return dict(zip(unknowns, evaluate([at(unknown) for unknown in unknowns], found), strict=True))

        run = Run()
        used: dict[tuple[Watch, tuple[int, ...]], Sighting] = {}
        for entry, happens in zip(self.log, evaluate([entry.when for entry in self.log], found), strict=True):
            if not happens:
                continue
            if isinstance(entry, _Leap):
                start = values(entry.at, variables(terms_of([entry.loop])))
                draws = [event for event in entry.loop.body if isinstance(event, Draw)]
                choice = values(entry.at, [draw.input for draw in draws])
                drawn = evaluate([draw.when for draw in draws], start)
                inputs = [Input(draw, choice[draw.input]) for draw, taken in zip(draws, drawn, strict=True) if taken]
                strides = dict(zip(entry.strides, evaluate(list(entry.strides.values()), found), strict=True))
                run.steps.append(Jump(entry.loop, found[entry.rounds], start, strides, [choice], inputs))
            elif isinstance(entry.event, Draw):
                run.steps.append(Input(entry.event, found.get(entry.at[entry.event.input], 0)))
            elif isinstance(entry.event, Reach):
                run.reached[entry.event] = None
                if isinstance(use := entry.event, Use):
                    value, now = evaluate([*map(entry.at, use.values)], found), Sighting(use, len(run.steps))
                    if (earlier := used.setdefault((use.watch, value), now)) is not now:
                        run.repeated, run.sightings = value, (earlier, now)
            else:
                run.failure = entry.event
                shown = variables(term for _, term in entry.event.watched())
                run.values = values(entry.at, [unknown for unknown in shown if unknown in entry.at])
                break
        return run


def _preferring(formula: Term, wishes: list[Term], solver: Solver) -> Valuation | None:
    """A solution that also grants as many of the wishes, in their order, as it can."""
    found = solver.solve(formula)
    for wish in wishes if found is not None else ():
        assert found is not None
        try:
            better = found if evaluate([wish], found)[0] else solver.solve(build.and_(formula, wish))
        except GaveUp:
            break
        if better is not None:
            formula, found = build.and_(formula, wish), better
    return found


def _strides(loop: Loop) -> State:
    """What an iteration adds to each number: a tree of choices, whose leaves may be a variable for "unknown"."""
    changing = set(bound_by(loop))

    def stride(head: Term, following: Term) -> Term:
        difference = build.subtract(following, head)
        if not changing.intersection(variables([difference])) or difference.choices:
            return difference
        for part in build.linear_parts(difference)[1]:
            if part.op == "ite" and budget:
                budget.pop()
                then, otherwise = (stride(head, Substitution({part: side})(following)) for side in part.args[1:])
                return build.ite(part.args[0], then, otherwise)
        return node("unknown", head.width, ())

    found = {}
    for head, _, following in loop.carried:
        if head.width > 1 and not head.array:
            budget = [None] * 40
            found[head] = stride(head, following)
    return found


def _one_of(stride: Term) -> Term:
    """Lets the solver choose among the usual strides where the code does not say."""

    def choice(leaf: Term) -> Term:
        if leaf.op != "unknown":
            return leaf
        still, up, down = (const(number, leaf.width) for number in (0, 1, -1))
        return build.ite(variable(1), still, build.ite(variable(1), up, down))

    return build.map_choices(stride, choice)


def _no_wrap(start: Term, end: Term, count: Term, stride: Term) -> Term:
    if stride.op != "const" or not stride.value:
        return TRUE
    step = to_signed(stride.value, stride.width)
    ordered = build.at_most(start, end) if step > 0 else build.at_most(end, start)
    return build.and_(build.at_most(count, const(start.mask // abs(step), 64)), ordered)
