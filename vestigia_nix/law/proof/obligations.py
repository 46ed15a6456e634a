"""What makes invariants a proof. With the encoding and the solver, this is all that a pass relies on.

Consider the first moment of a run at which a check fails or an invariant is false at its loop's head. Everything before
it held, so it satisfies one of these formulas. If none of them can be satisfied, there is no such moment.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from vestigia_nix.law.encoding.summary import Check, Draw, Event, Loop, bound_by
from vestigia_nix.law.logic import build, smtlib
from vestigia_nix.law.logic.build import Substitution
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, like, variables

Invariants = Mapping[Loop, Sequence[Term]]
_CHECKS_AT_ONCE = 48


class Obligation(NamedTuple):
    formula: Term  # Must have no solution.
    claim: str
    assumed: tuple[tuple[Loop, Term], ...]  # The loops whose invariants it assumes, each with when it is entered.
    loop: Loop | None = None  # Whose invariant it establishes,
    state: dict[Term, Term] | None = None  # for these values of its variables.


def scopes(events: list[Event], before: frozenset[Term] = frozenset()) -> dict[Loop, frozenset[Term]]:
    """The variables that each loop's invariant may mention: its own, and those that were settled before it."""
    found, known = {}, set(before)
    for event in events:
        if isinstance(event, Draw):
            known.add(event.input)
        elif isinstance(event, Loop):
            found[event] = frozenset(known.union(carried.head for carried in event.carried))
            found |= scopes(event.body, found[event])
            known.update(bound_by(event))
    return found


def well_formed(events: list[Event], invariants: Invariants) -> bool:
    return all(scope.issuperset(variables(invariants.get(loop, ()))) for loop, scope in scopes(events).items())


class Obligations:
    """`depth` is how many earlier iterations may also be assumed to have passed: k-induction's k, less one."""

    def __init__(self, events: list[Event], depth: int) -> None:
        self.events = events
        self.depth = depth
        self.copies: dict[tuple[Loop, int], Substitution] = {}

    def under(self, invariants: Invariants) -> list[Obligation]:
        found: list[Obligation] = []
        self._region(self.events, invariants, TRUE, [], found)
        return [obligation for obligation in found if obligation.formula is not FALSE]

    def _region(
        self,
        events: list[Event],
        invariants: Invariants,
        context: Term,
        assumed: list[tuple[Loop, Term]],
        found: list[Obligation],
    ) -> Term:
        """Adds the events' obligations, and returns what is known after them."""
        known = TRUE
        for group in _groups(events):
            here = build.and_(context, known)
            if isinstance(group, list):
                fails = build.or_(*(check.when for check in group))
                claim = f"no check fails from {group[0].stack[0].place} to {group[-1].stack[0].place}"
                found.append(Obligation(build.and_(here, fails), claim, tuple(assumed)))
                known = build.and_(known, build.not_(fails))
                continue
            loop, invariant = group, build.and_(*invariants.get(group, ()))
            entered, subject = build.and_(here, loop.when), f"the invariant of the loop at {loop.site.place}"
            first, following = ({c.head: c[position] for c in loop.carried} for position in (1, 2))
            broken = build.not_(Substitution(first)(invariant))
            found.append(
                Obligation(build.and_(entered, broken), f"{subject} holds on entry", tuple(assumed), loop, first)
            )
            assumed.append((loop, entered))
            at_head = build.and_(invariant, self._history(loop, invariants))
            inside = self._region(loop.body, invariants, build.and_(entered, at_head), assumed, found)
            broken = build.and_(entered, at_head, inside, loop.again, build.not_(Substitution(following)(invariant)))
            found.append(Obligation(broken, f"{subject} is preserved", tuple(assumed), loop, following))
            known = build.and_(known, build.implies(loop.when, build.and_(at_head, inside)))
        return known

    def _history(self, loop: Loop, invariants: Invariants) -> Term:
        """An iteration is the first, or follows one that passed; and so on, `depth` times."""
        if not self.depth:
            return TRUE
        inside = Obligations(loop.body, 0)._region(loop.body, invariants, TRUE, [], [])
        passed = build.and_(*invariants.get(loop, ()), inside, loop.again)
        numbers = [carried for carried in loop.carried if not carried.head.array]
        history = TRUE
        for back in range(self.depth, 0, -1):
            earlier, later = self._copy(loop, back), self._copy(loop, back - 1)
            is_first = build.and_(*(build.equal(later(head), first) for head, first, _ in numbers))
            follows = build.and_(*(build.equal(later(head), earlier(following)) for head, _, following in numbers))
            history = build.or_(is_first, build.and_(follows, earlier(passed), history))
        return history

    def _copy(self, loop: Loop, back: int) -> Substitution:
        if (loop, back) not in self.copies:
            self.copies[loop, back] = Substitution({unknown: like(unknown) for unknown in bound_by(loop) if back})
        return self.copies[loop, back]


def _groups(events: list[Event]) -> Iterator[Loop | list[Check]]:
    checks: list[Check] = []
    for event in events:
        if checks and (isinstance(event, Loop) or len(checks) == _CHECKS_AT_ONCE):
            yield checks
            checks = []
        if isinstance(event, Loop):
            yield event
        elif isinstance(event, Check):
            checks.append(event)
    if checks:
        yield checks


def certificate(obligations: list[Obligation], notes: list[str]) -> str:
    """A script for any SMT-LIB 2 solver, which must answer unsat to each of its questions."""

    def comment(text: str) -> str:
        return "; " + " ".join(text.splitlines())

    lines = [comment("vestigia/certificate-v1: the law holds if every answer is unsat"), *map(comment, notes)]
    trivial = Obligation(FALSE, "every check was decided by simplification", ())
    for obligation in obligations or [trivial]:
        lines += [
            "",
            comment(obligation.claim),
            "(set-logic QF_ABV)",
            smtlib.script(obligation.formula),
            "(check-sat)",
            "(reset)",
        ]
    return "\n".join(lines) + "\n"
