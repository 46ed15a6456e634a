"""Guesses at invariants that are read off what must be proved: the law's checks, moved back to a loop's head."""

from collections.abc import Iterator

from vestigia_nix.law.encoding.summary import Check, Event, Fault, Loop, loops_in, walk
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.build import Substitution
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, below, variables
from vestigia_nix.law.proof.obligations import scopes

_MOST_CHECKS = 60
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
        left, heads = _exits([loop], skip=False), {carried.head for carried in loop.carried}
        guesses = [
            build.not_(weaker)
            for failure in map(skipped, failures)
            for variant in dict.fromkeys((left(failure), failure))
            for weaker in _without_inputs(variant, scope)
        ]
        found[loop] = [guess for guess in dict.fromkeys(guesses) if heads.intersection(variables([guess]))]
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


def _without_inputs(failure: Term, scope: frozenset[Term]) -> Iterator[Term]:
    """The failure for the inputs that it compares with something known, and with what it says of others left out."""

    def known(term: Term) -> bool:
        return scope.issuperset(variables([term]))

    instances = [failure]
    if not known(failure):
        tests = [term.args for term in below([failure]) if term.op == "eq"][:200]
        pairs = [
            (one, other) for sides in tests for one, other in (sides, sides[::-1]) if known(other) and not known(one)
        ]
        matched = {one: other for one, other in pairs if other.op != "const"}
        instances = [Substitution(matched)(failure), *instances] if matched else instances
    for instance in instances:
        yield build.and_(*filter(known, build.conjuncts(instance)))
