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
    UseOfValue,
    first_wrong_round,
    flattened,
    goes_on,
    moved,
    tests_on_variables,
)

_MOST_TERMS = 400_000
_SHORT_JUMPS = (1 << 18, 1 << 27)  # Tried first, since they replay quickly.
_MOST_GUESSES = 8
_DEEPEST_UNRESTRICTED = 2  # Deeper unfoldings try only the jumps that `monotonic` allows.
State = dict[Term, Term]


class _Occurrence(NamedTuple):
    when: Term
    event: Draw | Check | Reach
    at: Substitution


class _SymbolicJump(NamedTuple):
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
        self.log: list[_Occurrence | _SymbolicJump] = []
        self.constraints: list[Term] = []
        self.monotonic: list[Term] = []  # They make a jump likely to be true, and rule out some true ones.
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
                self.log.append(_Occurrence(when, event, at))

    def _loop(self, loop: Loop, at: Substitution, active: Term) -> None:
        state = {carried.head: at(carried.first) for carried in loop.carried}
        passes: list[tuple[Term, Substitution]] = []
        while active is not FALSE and len(passes) < self.depth:
            if self.jumps:
                state = self._accelerate(flattened(loop), at, state, active)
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

    def _accelerate(self, loop: Loop, at: Substitution, state: State, active: Term) -> State:
        """Skips an unknown number of iterations. The formula checks the first and last; `_confirmed` checks all."""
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
        self.monotonic.append(build.or_(build.is_(rounds, 0), alike))
        self.constraints.append(build.or_(build.is_(rounds, 0), build.and_(active, *claims)))
        self.log.append(_SymbolicJump(build.nonzero(rounds), loop, rounds, strides, first, holds_in))
        return after(rounds)

    def find(self, wanted: Callable[[Event], bool], solver: Solver) -> Run | None:
        """A run that comes to a wanted event without failing before it, or None if this unfolding has none."""
        goals, clear, visible = [], TRUE, []
        for entry in self.log:
            if isinstance(entry, _Occurrence) and wanted(entry.event):
                goals.append(build.and_(clear, entry.when))
                if isinstance(entry.event, Check):
                    visible.append(build.implies(entry.when, entry.at(entry.event.visible)))
            elif isinstance(entry, _Occurrence) and isinstance(entry.event, Check):
                clear = build.and_(clear, build.not_(entry.when))
        jumps = [entry for entry in self.log if isinstance(entry, _SymbolicJump)]
        preferences = [
            build.and_(*visible),
            *(
                build.and_(*(build.less(symbolic.rounds, const(most, 64)) for symbolic in jumps))
                for most in _SHORT_JUMPS
            ),
        ]
        goal = build.or_(*goals)
        run = self._confirmed(build.and_(goal, *self.monotonic), preferences, solver, _MOST_GUESSES)
        if not run and jumps and self.depth <= _DEEPEST_UNRESTRICTED:
            with suppress(GaveUp):
                run = self._confirmed(goal, preferences, solver, 2)
        return run

    def _confirmed(self, goal: Term, preferences: list[Term], solver: Solver, guesses: int) -> Run | None:
        """Solves until each jump of the solution is proved, learning from the iterations at which one goes wrong."""
        for _ in range(guesses):
            found = _preferring(build.and_(goal, *self.constraints), preferences, solver)
            if found is None:
                return None
            run = self._run(found)
            checker = Solver(
                max(JUMP_EFFORT, solver.left // UNIT)
            )  # The preferences may have used up all that there was.
            doubts = {jump.loop: doubt for jump in run.jumps if (doubt := first_wrong_round(jump, checker)) is not None}
            if not doubts:
                return run
            # Where a jump goes wrong by failing early, ending it there gives the run that we want.
            taken = [
                symbolic for symbolic in self.log if isinstance(symbolic, _SymbolicJump) and found.get(symbolic.rounds)
            ]
            preferences = [
                *(
                    build.is_(symbolic.rounds, doubts[symbolic.loop])
                    for symbolic in taken
                    if 0 < doubts.get(symbolic.loop, 0) < found[symbolic.rounds]
                ),
                *preferences,
            ]
            for symbolic in self.log:
                if isinstance(symbolic, _SymbolicJump) and symbolic.loop in doubts:
                    for index in (const(number, 64) for number in dict.fromkeys((doubts[symbolic.loop], 1))):
                        self.constraints.append(
                            build.implies(build.less(index, symbolic.rounds), symbolic.holds_in(index))
                        )
        raise GaveUp

    def _run(self, found: Valuation) -> Run:
        def values(at: Substitution, unknowns: list[Term]) -> Valuation:
            return dict(zip(unknowns, evaluate([at(unknown) for unknown in unknowns], found), strict=True))

        run = Run()
        used: dict[tuple[Watch, tuple[int, ...]], UseOfValue] = {}
        for entry, happens in zip(self.log, evaluate([entry.when for entry in self.log], found), strict=True):
            if not happens:
                continue
            if isinstance(entry, _SymbolicJump):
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
                    value, now = evaluate([*map(entry.at, use.values)], found), UseOfValue(use, len(run.steps))
                    if (earlier := used.setdefault((use.watch, value), now)) is not now:
                        run.repeated, run.uses = value, (earlier, now)
            else:
                run.failure = entry.event
                shown = variables(term for _, term in entry.event.watched())
                run.values = values(entry.at, [unknown for unknown in shown if unknown in entry.at])
                break
        return run


def _preferring(formula: Term, preferences: list[Term], solver: Solver) -> Valuation | None:
    """A solution that also meets as many of the preferences, in their order, as it can."""
    found = solver.solve(formula)
    for preference in preferences if found is not None else ():
        assert found is not None
        try:
            better = found if evaluate([preference], found)[0] else solver.solve(build.and_(formula, preference))
        except GaveUp:
            break
        if better is not None:
            formula, found = build.and_(formula, preference), better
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
