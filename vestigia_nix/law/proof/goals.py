"""Guesses at invariants that are read off what must be proved: the law's checks, moved back to a loop's head."""

from collections.abc import Iterator
from itertools import product

from vestigia_nix.law.encoding.summary import Check, Event, Fault, Loop, loops_in, terms_of, walk
from vestigia_nix.law.encoding.values import leaves
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.build import Substitution
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, below, to_signed, variables
from vestigia_nix.law.proof.obligations import scopes

_MOST_CHECKS, _MOST_CHOICES = 60, 3
_WIDEST_TALLY = 32
_STATED = (Fault.INVARIANT, Fault.ASSERTION, Fault.ABORT, Fault.NULL)


def from_goals(events: list[Event], *, written_only: bool) -> dict[Loop, list[Term]]:
    order, scope_of = list(walk(events)), scopes(events)
    found: dict[Loop, list[Term]] = {}
    for loop, scope in scope_of.items():
        later = order[order.index(loop) + 1 :]
        checks = [
            event
            for event in later
            if isinstance(event, Check) and (event.fault is Fault.INVARIANT or not written_only)
        ]
        checks = sorted(checks, key=lambda check: (*_STATED, check.fault).index(check.fault))[:_MOST_CHECKS]
        claims = [part for check in checks if check.fault is Fault.INVARIANT for part in build.conjuncts(check.claim)]
        failures = [*map(build.not_, claims), *(check.when for check in checks)]
        for outer, guesses in found.items():
            if loop in loops_in(outer.body):
                following = Substitution({carried.head: carried.next for carried in outer.carried})
                failures += [build.not_(following(guess)) for guess in guesses[:_MOST_CHECKS]]
        skipped = _exits([event for event in later if isinstance(event, Loop)], skip=True)
        left, head = _exits([loop], skip=False), _Head(loop, scope)
        guesses = [
            build.not_(weaker)
            for failure in map(skipped, failures)
            for variant in dict.fromkeys((left(failure), failure))
            for weaker in head.without_inputs(variant)
        ]
        guesses += () if written_only else _onwards(loop)
        found[loop] = [guess for guess in dict.fromkeys(guesses) if head.heads.intersection(variables([guess]))]
    return found


def _exits(loops: list[Loop], *, skip: bool) -> Substitution:
    """Pretends that the loops' first tests say to stop; with `skip`, that they do so at once."""
    pretence = Substitution()
    for loop in loops:
        for literal in build.conjuncts(loop.again)[:1]:
            test, stops = (literal.args[0], TRUE) if literal.op == "not" else (literal, FALSE)
            if test.op != "const":
                pretence.setdefault(test, stops)
        if skip:
            firsts = {carried.head: Substitution(pretence)(carried.first) for carried in loop.carried}
            pretence.update(firsts)
    return pretence


class _Head:
    """Restates failures in what is known at a loop's head."""

    def __init__(self, loop: Loop, scope: frozenset[Term]) -> None:
        self.scope, self.heads = scope, {carried.head for carried in loop.carried}
        terms = below(terms_of([loop]))
        self.orders = [term for term in terms if term.op in ("ult", "slt") and self.heads.intersection(term.args)]
        self.counted = [
            build.times(build.subtract(head, first), step)
            for head, first, following in loop.carried
            for step in (1, -1)
            if any(leaf.op == "sum" and leaf.value[0] == step & head.mask for leaf in leaves(following))
        ][:_MOST_CHOICES]
        self.tallies = {
            head: build.not_(build.equal(head, first))
            for head, first, following in loop.carried
            if 1 < head.width <= _WIDEST_TALLY and not head.array and _counts(head, following)
        }
        self.knows: dict[Term, bool] = {}

    def known(self, root: Term) -> bool:
        for term in below([root], self.knows):
            self.knows[term] = term in self.scope if term.op == "var" else all(map(self.knows.get, term.args))
        return self.knows[root]

    def _facts(self, failure: Term) -> list[Term]:
        return list(filter(self.known, build.conjuncts(failure)))

    def without_inputs(self, failure: Term) -> Iterator[Term]:
        """The failure for the inputs that it compares with something known, less what it says of others."""
        tests = [sides for term in below([failure]) if term.op == "eq" for sides in _aligned(*term.args)]
        pairs = [pair for sides in tests for pair in (sides, sides[::-1]) if pair[1].op != "const"]
        pairs = [(one, other) for one, other in pairs if self.known(other) and not self.known(one)]
        watched = Substitution(
            (one, other) for one, other in pairs if one.op == "var" and self.heads.isdisjoint(variables([other]))
        )
        watches = bool(watched)
        for instance in dict.fromkeys((watched(failure), Substitution(pairs)(failure), failure)):
            yield build.and_(*self._facts(instance))
        if watches:
            yield from self._ahead(failure, watched)
        yield from self._passed(watched(failure))

    def _met(self, failure: Term) -> list[Term]:
        """What says that a value has occurred: facts about one variable, or else a tally that has moved."""
        facts = [fact for fact in self._facts(failure) if self.heads.issuperset(variables([fact]))]
        facts = [fact for fact in facts if len(variables([fact])) == 1]
        flags = [fact for fact in facts if variables([fact])[0].width == 1]
        return flags or [moved for head, moved in self.tallies.items() if head in variables([failure])][:1] or facts

    def _ahead(self, failure: Term, watched: Substitution) -> Iterator[Term]:
        """An input that was met lies on one side of a variable that inputs are compared with."""
        met = self._met(failure)
        orders = [watched(order) for order in self.orders if not self.known(order) and self.known(watched(order))]
        for order in orders[:_MOST_CHOICES] if met else ():
            yield from (build.and_(*met, side) for side in (order, build.not_(order)))

    def _passed(self, failure: Term) -> Iterator[Term]:
        """Whichever counter the inputs choose, it does not meet a value because it is already past it."""
        choices = dict.fromkeys(term.args[0] for term in below([failure]) if term.op == "ite" and term.width > 1)
        free = [choice for choice in choices if self.scope.isdisjoint(variables([choice]))]
        for values in product((TRUE, FALSE), repeat=len(free)) if len(free) <= _MOST_CHOICES else ():
            facts = self._facts(Substitution(zip(free, values, strict=True))(failure))
            matches = [fact for fact in facts if fact.op == "eq" and fact.args[1].op != "const"]
            for match in matches if len(matches) <= _MOST_CHOICES else ():
                for sides in (match.args, match.args[::-1]):
                    for kept in (self._met(failure) + matches, facts):
                        yield build.and_(build.at_most(*sides), *(fact for fact in kept if fact is not match))
                    yield from (build.and_(*self._met(failure), far) for far in self._further(build.subtract(*sides)))

    def _further(self, distance: Term) -> Iterator[Term]:
        """A counter that may wrap is no further past a value than another variable has counted."""
        own = self.heads.intersection(variables([distance]))
        for counted in self.counted if own.issubset(distance.args) else ():
            if counted.width >= distance.width and own.isdisjoint(variables([counted])):
                yield build.less(counted, build.resize(distance, counted.width))


def _counts(head: Term, following: Term) -> bool:
    steps = [build.subtract(leaf, head).choices or {None} for leaf in leaves(following)]
    return set().union(*steps) == {0, 1}


def _onwards(loop: Loop) -> Iterator[Term]:
    """A variable with a fixed stride stays on one side of its start."""
    for head, first, following in loop.carried:
        if head.width > 1 and not head.array and (stride := build.subtract(following, head)).op == "const":
            sides = (first, head) if to_signed(stride.value, head.width) > 0 else (head, first)
            yield build.at_most(*sides, signed=head.value)


def _aligned(left: Term, right: Term) -> list[tuple[Term, Term]]:
    """The parts that are equal if two concatenations are."""
    found = [(left, right)]
    for one, other in ((left, right), (right, left)):
        low = 0
        for piece in reversed(build.pieces(one)) if one.op == "concat" else ():
            found.append((piece, build.extract(other, low, piece.width)))
            low += piece.width
    return found
