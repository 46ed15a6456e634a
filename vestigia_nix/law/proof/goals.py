"""Candidate invariants that are read off what must be proved: the law's checks, moved back to a loop's head."""

from collections.abc import Iterator

from vestigia_nix.law.encoding.summary import Check, Event, Fault, Loop, Summary, bound_by, loops_in, terms_of, walk
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.build import Substitution
from vestigia_nix.law.logic.invert import solutions
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, below, serial_of, variable, variables
from vestigia_nix.law.proof.obligations import Prophecies, Scope, scopes

_MOST_CHECKS, _MOST_PROPHECIES, _MOST_LAGGING = 60, 4, 6
_STATED = (Fault.INVARIANT, Fault.ASSERTION, Fault.ABORT, Fault.NULL)
Goals = dict[Loop, list[Term]]


def _cause(check: Check) -> Term:
    """What makes a check fail, without the path to it. For a sanitizer's check, that is the last test on the path."""
    return (
        build.not_(check.claim)
        if check.claim.op != "const"
        else max(build.conjuncts(check.when) or [TRUE], key=serial_of)
    )


def _index(offset: Term) -> Term:
    """An offset without its scale and its constant part."""
    while offset.op in ("zext", "sext") or (offset.op == "sum" and len(offset.args) == 1 and offset.value[1] != (1,)):
        offset = offset.args[0]
    return offset


def _indices(check: Check) -> list[Term]:
    return [_index(term.args[1]) for term in below([_cause(check)]) if term.op == "select"]


def prophecies_for(summary: Summary) -> Prophecies:
    """Prophecy variables: each stands for the index at which a check will read a long array when it fails.

    An invariant about that one element then does the work of one about all elements.
    """
    repeated = {unknown for loop in loops_in(summary.events) for unknown in bound_by(loop)}
    indices = dict.fromkeys(index for e in walk(summary.events) if isinstance(e, Check) for index in _indices(e))
    watched = set()  # Indices that the law compares with a fixed value need no prophecy.
    for scope in scopes(summary.events, {}).values() if indices else ():
        equations = equations_with_known_side(terms_of(summary.events), scope)
        watched |= {one for one, other in equations if other.op == "var" and other not in repeated}
    moving = [i for i in indices if repeated.intersection(variables([i])) and watched.isdisjoint(variables([i]))]
    found = {index: variable(index.width) for index in moving[:_MOST_PROPHECIES]}
    for number, prophecy in enumerate(found.values(), 1):
        summary.names[prophecy] = Name(f"any_index_{number}" if len(found) > 1 else "any_index")
    return found


def progress_tests(events: list[Event], prophecies: Prophecies) -> list[Term]:
    """Tests of whether a loop that goes through an array has passed the element that a prophecy names."""
    stores = [term for term in below(terms_of(events)) if term.op == "store"] if prophecies else []
    counters = [index for store in stores if (index := _index(store.args[1])).op == "var"]
    return [build.less(one, other) for one in prophecies.values() for other in counters if one.width == other.width]


def from_goals(events: list[Event], prophecies: Prophecies, *, written_only: bool) -> Goals:
    order, found = list(walk(events)), Goals()
    for loop, scope in scopes(events, prophecies).items():
        later = order[order.index(loop) + 1 :]
        checks = [
            event
            for event in later
            if isinstance(event, Check) and (event.fault is Fault.INVARIANT or not written_only)
        ]
        checks = sorted(checks, key=lambda check: (*_STATED, check.fault).index(check.fault))[:_MOST_CHECKS]
        claims = [part for check in checks if check.fault is Fault.INVARIANT for part in build.conjuncts(check.claim)]
        failures = list(map(build.not_, claims))
        for check in checks:
            element = {index: prophecies[index] for index in _indices(check) if index in prophecies}
            if element:
                at = Substitution(element)
                failures += [
                    at(_cause(check)),
                    build.and_(at(check.when), *map(build.equal, element, element.values())),
                ]
            failures.append(check.when)
        found[loop] = _invariants_against(failures, loop, scope, later)
    return found


def _invariants_against(failures: list[Term], loop: Loop, scope: Scope, later: list[Event]) -> list[Term]:
    skipped, left = _exits([event for event in later if isinstance(event, Loop)], skip=True), _exits([loop], skip=False)
    candidates = (
        build.not_(weaker)
        for failure in map(skipped, failures)
        for variant in dict.fromkeys((left(failure), failure))
        for weaker in _without_inputs(variant, scope)
    )
    return [candidate for candidate in dict.fromkeys(candidates) if not scope.is_fixed(candidate)]


def to_preserve(clause: Term, outer: Loop, inner: Loop, scope: Scope) -> list[Term]:
    """Candidates for an inner loop, so that the loop around it may preserve a clause."""
    following, later = Substitution({carried.head: carried.next for carried in outer.carried}), list(walk(outer.body))
    found = (
        [candidate for candidate in _meanwhile(inner, clause) if scope.knows(candidate)] if inner in outer.body else []
    )
    failure = build.and_(build.not_(inner.again), build.not_(following(clause)))
    return found + _invariants_against([failure], inner, scope, later[later.index(inner) + 1 :])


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


def _meanwhile(loop: Loop, clause: Term) -> Iterator[Term]:
    """The enclosing loop's invariant may also hold all through this one.

    A variable that catches up only afterwards, as the top of a window does once the slots are cleared, is tried as
    if it had kept pace with this loop's count.
    """
    yield Substitution(loop.outer)(clause)
    lagging = [head for head in variables([clause]) if loop.outer.get(head) is head and not head.array]
    for count in _counts(loop):
        for head in [head for head in lagging if head.width > 1][:_MOST_LAGGING]:
            ahead = build.add(head, build.resize(count, head.width))
            yield Substitution(loop.outer | {head: ahead})(clause)


def _counts(loop: Loop) -> list[Term]:
    """The number of iterations so far, by each variable that goes up or down by one in every iteration."""
    return [
        build.times(build.subtract(head, first), step)
        for head, first, following in loop.carried
        for step in (1, -1)
        if head.width > 1 and not head.array and following is build.plus(head, step)
    ]


def equations_with_known_side(roots: list[Term], scope: Scope) -> list[tuple[Term, Term]]:
    """The sides of equality tests, where the second is no constant and can be said at the loop's head."""
    tests = [term.args for term in below(roots) if term.op == "eq"]
    return [(one, other) for pair in tests for one, other in (pair, pair[::-1]) if other.args or other.op == "var"
            if scope.knows(other)]  # fmt: skip


def _without_inputs(failure: Term, scope: Scope) -> Iterator[Term]:
    """Restates a failure without the iteration's inputs, which an invariant may not mention.

    An input that the failure equates with a known value is replaced by it. Conditions on the others are dropped.
    """
    equations = [pair for pair in equations_with_known_side([failure], scope) if not scope.knows(pair[0])]
    watches = [pair for pair in equations if scope.is_fixed(pair[1])]
    instances = []
    for chosen in (watches, equations):
        solved = solutions(chosen, scope.knows, scope.knows)
        instances.append(Substitution({one: values[0] for one, values in solved.items() if not scope.knows(one)}))
    for instance in dict.fromkeys((*(inputs(failure) for inputs in instances), failure)):
        yield build.and_(*filter(scope.knows, build.conjuncts(instance)))
    if watches:
        yield _possible(_unaffected(instances[0](failure), scope), scope, {}, wanted=True)


def _unaffected(root: Term, scope: Scope) -> Term:
    """Pretends that the steps which unknown inputs may add, such as expiring old entries, are not taken."""
    at = Substitution()
    for term in below([root]):
        if (new := at(term)).op == "ite" and new.width > 1 and not scope.knows(new.args[0]):
            known = [side for side in new.args[1:] if side.op != "const" and scope.knows(side)]
            at[term] = min(known, key=serial_of, default=new)
    return at[root]


def _possible(test: Term, scope: Scope, done: dict[tuple[Term, bool], Term], *, wanted: bool) -> Term:
    """When the test can have the wanted value, if each unknown test in it may go either way."""
    if scope.knows(test):
        return test if wanted else build.not_(test)
    if (test, wanted) not in done:
        if test.op == "not":
            found = _possible(test.args[0], scope, done, wanted=not wanted)
        elif test.op == "and":
            parts = [_possible(part, scope, done, wanted=wanted) for part in test.args]
            found = build.and_(*parts) if wanted else build.or_(*parts)
        elif test.op == "ite":
            sides = [_possible(side, scope, done, wanted=wanted) for side in test.args[1:]]
            found = build.ite(test.args[0], *sides) if scope.knows(test.args[0]) else build.or_(*sides)
        else:
            found = TRUE
        done[test, wanted] = found
    return done[test, wanted]
