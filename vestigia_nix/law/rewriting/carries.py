"""Replaces a chain of carries over the digits of a counter by one addition, once the solver has shown them equal.

However the code spells it, the prover then sees `counter + 1`. This is SAT sweeping, for one family of equivalences.
"""

from contextlib import suppress
from itertools import compress

from vestigia_nix.law.encoding.summary import Summary, loops_in, restate_all, terms_of
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.evaluate import evaluate, evaluator
from vestigia_nix.law.logic.solver import GaveUp, Solver
from vestigia_nix.law.logic.term import Term, below

_EFFORT = 10


def with_additions(summary: Summary) -> Summary:
    terms = below(terms_of(summary.events))
    heads = {carried.head for loop in loops_in(summary.events) for carried in loop.carried}
    equal: dict[Term, Term] = {}
    for counter in dict.fromkeys(term.args[0] for term in terms if term.op == "extract" and term.args[0] in heads):
        with suppress(GaveUp):
            equal |= _digits_of_successor(counter, terms)
    if equal:
        restate_all(summary.events, build.Substitution(equal))
    return summary


def _digits_of_successor(counter: Term, terms: list[Term]) -> dict[Term, Term]:
    """The terms that depend on nothing but the counter, and always equal some of the digits of `counter + 1`."""
    own: dict[Term, None] = {counter: None}
    for term in terms:
        if term.args and all(argument in own or argument.op == "const" for argument in term.args):
            own[term] = None
    starts = sorted({0, *(term.value for term in own if term.op == "extract" and term.args[0] is counter)})
    if len(starts) < 2:
        return {}
    # Each trial has a carry that stops at another digit, and differing digits above it.
    pattern = int.from_bytes(bytes(range(3, 3 + 7 * 32, 7)) * (counter.width // 256 + 1)) & counter.mask
    trials = [pattern | (1 << low) - 1 for low in (*starts, counter.width)]
    run, candidates = evaluator(list(own)), {}
    for term, values in zip(own, zip(*(run({counter: trial}) for trial in trials), strict=True), strict=True):
        for low in (low for low in starts if 1 < term.width <= counter.width - low):
            if all((trial + 1) >> low & term.mask == value for trial, value in zip(trials, values, strict=True)):
                candidates[term] = build.extract(build.plus(counter, 1), low, term.width)
    candidates = {term: digits for term, digits in candidates.items() if term is not digits}
    solver = Solver(_EFFORT)
    while (
        found := solver.solve(build.or_(*(build.not_(build.equal(*pair)) for pair in candidates.items())))
    ) is not None:
        agree = evaluate([build.equal(*pair) for pair in candidates.items()], found)
        candidates = dict(compress(candidates.items(), agree))
    return candidates
