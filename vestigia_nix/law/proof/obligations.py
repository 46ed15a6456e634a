"""What makes invariants a proof. With the encoding and the solver, this is all that a pass relies on.

Consider the first moment of a run at which a check fails or an invariant is false at its loop's head. Everything before
it held, so it satisfies one of these formulas. If none of them can be satisfied, there is no such moment.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from vestigia_nix.law.encoding.summary import Check, Draw, Event, Loop, bound_by
from vestigia_nix.law.logic import build, smtlib
from vestigia_nix.law.logic.build import Substitution
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, below, like, variables

Invariants = Mapping[Loop, Sequence[Term]]
# For some terms, a variable that is arbitrary and never changes. Since it is arbitrary, we may take it to be the value
# that the term has at the moment at which a check fails.
Prophecies = Mapping[Term, Term]
_CHECKS_AT_ONCE = 48
_LARGE = 30  # A conjunct of more terms than this gets questions of its own.


class Obligation(NamedTuple):
    given: Term
    failures: tuple[Term, ...]
    claim: str
    position: int  # Of its point in the law.
    assumed: tuple[tuple[Loop, Term], ...]  # The loops whose invariants it assumes, each with when it is entered.
    loop: Loop | None = None  # Whose invariant it establishes,
    state: dict[Term, Term] | None = None  # for these values of its variables.
    conjuncts: tuple[Term, ...] = ()  # One for each failure.

    @property
    def is_large(self) -> bool:
        return any(map(is_large, self.conjuncts))

    @property
    def formula(self) -> Term:
        """Must have no solution."""
        return build.and_(self.given, build.or_(*self.failures))


class Scope:
    """What a loop's invariant may mention: the loop's own variables, and those that were settled before it."""

    def __init__(self, settled: frozenset[Term], heads: frozenset[Term]) -> None:
        self.variables, self.heads = settled | heads, heads
        self.known: dict[Term, bool] = {}
        self.varies: dict[Term, bool] = {}

    def knows(self, root: Term) -> bool:
        for term in below([root], self.known):
            if term.op == "var":
                self.known[term], self.varies[term] = term in self.variables, term in self.heads
            else:
                self.known[term] = all(self.known[argument] for argument in term.args)
                self.varies[term] = any(self.varies[argument] for argument in term.args)
        return self.known[root]

    def is_fixed(self, term: Term) -> bool:
        """Whether it can be mentioned, and is the same in every iteration."""
        return self.knows(term) and not self.varies[term]


def scopes(events: list[Event], prophecies: Prophecies) -> dict[Loop, Scope]:
    return _scopes(events, set(prophecies.values()))


def _scopes(events: list[Event], settled: set[Term]) -> dict[Loop, Scope]:
    found = {}
    for event in events:
        if isinstance(event, Draw):
            settled.add(event.input)
        elif isinstance(event, Loop):
            found[event] = Scope(frozenset(settled), frozenset(carried.head for carried in event.carried))
            found |= _scopes(event.body, set(found[event].variables))
            settled.update(bound_by(event))
    return found


class Obligations:
    """`depth` is how many earlier iterations may also be assumed to have passed: k-induction's k, less one."""

    def __init__(self, events: list[Event], depth: int, prophecies: Prophecies | None = None) -> None:
        self.events = events
        self.depth = depth
        self.prophecies = prophecies or {}
        self.copies: dict[tuple[Loop, int], Substitution] = {}
        self.prophesied = TRUE  # What may be assumed as a check fails.
        self.position = 0

    def well_formed(self, invariants: Invariants) -> bool:
        return all(
            scope.knows(conjunct)
            for loop, scope in scopes(self.events, self.prophecies).items()
            for conjunct in invariants.get(loop, ())
        )

    def under(self, invariants: Invariants) -> list[Obligation]:
        found: list[Obligation] = []
        used = set(variables(c for conjuncts in invariants.values() for c in conjuncts)) if self.prophecies else ()
        self.prophesied = build.and_(*(build.equal(*pair) for pair in self.prophecies.items() if pair[1] in used))
        self.position = 0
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
                failures = tuple(check.when for check in group)
                claim = f"no check fails from {group[0].stack[0].place} to {group[-1].stack[0].place}"
                self.position += 1
                found.append(
                    Obligation(build.and_(here, self.prophesied), failures, claim, self.position, tuple(assumed))
                )
                known = build.and_(known, build.not_(build.or_(*failures)))
                continue
            loop, conjuncts = group, invariants.get(group, ())
            entered = build.and_(here, loop.when)
            first, following = ({c.head: c[position] for c in loop.carried} for position in (1, 2))
            found += self._establish(loop, conjuncts, first, entered, "holds on entry", assumed)
            assumed.append((loop, entered))
            at_head = build.and_(*conjuncts, self._history(loop, invariants))
            inside = self._region(loop.body, invariants, build.and_(entered, at_head), assumed, found)
            repeats = build.and_(entered, at_head, inside, loop.again)
            found += self._establish(loop, conjuncts, following, repeats, "is preserved", assumed)
            known = build.and_(known, build.implies(loop.when, build.and_(at_head, inside)))
        return known

    def _establish(
        self,
        loop: Loop,
        conjuncts: Sequence[Term],
        state: dict[Term, Term],
        given: Term,
        claim: str,
        assumed: list[tuple[Loop, Term]],
    ) -> Iterator[Obligation]:
        """That the invariant holds in this state."""
        self.position += 1
        at, claim = Substitution(state), f"the invariant of the loop at {loop.site.place} {claim}"
        large = [conjunct for conjunct in conjuncts if is_large(conjunct)]
        small = [conjunct for conjunct in conjuncts if conjunct not in large]
        for group in (small, *([conjunct] for conjunct in large)):
            failures = tuple(build.not_(at(conjunct)) for conjunct in group)
            yield Obligation(given, failures, claim, self.position, tuple(assumed), loop, state, tuple(group))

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


@cache
def is_large(conjunct: Term) -> bool:
    return len(below([conjunct])) > _LARGE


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
    trivial = Obligation(FALSE, (), "every check was decided by simplification", 0, ())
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
