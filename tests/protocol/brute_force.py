"""Runs the checker on every schedule, with every value of a finite pool. It knows nothing of the search."""

from itertools import product

from vestigia_nix.protocol.honest import HonestRun
from vestigia_nix.protocol.replay.execution import Execution, Impossible, Trace, Turn
from vestigia_nix.protocol.replay.queries import violation
from vestigia_nix.protocol.terms import GENERATED, OWN, Terms


def pool(execution, honest):
    """What the attacker holds, values of its own, and the item's honest value with one argument changed."""
    terms, knowledge = execution.terms, execution.knowledge()
    own = terms.atom(OWN, "1")
    values = [*knowledge.held, own, terms.call("PUBKEY", (own,))]
    near = [
        terms.call(honest.head, (*honest.args[:position], value, *honest.args[position + 1 :]))
        for position in range(len(honest.args))
        for value in values
    ]
    return [value for value in dict.fromkeys([*values, honest, *near]) if knowledge.derive(value)]


def in_session(terms, term, number):
    if term.args:
        return terms.call(term.head, tuple(in_session(terms, argument, number) for argument in term.args))
    return terms.atom(term.head, term.label, number if term.head == GENERATED else 0)


def attacked_queries(analysis, sessions, substitutions, limit=3_000):
    """The indices of the queries that some execution with so many substitutions violates, among the first so many."""
    model, questions = analysis.model, [outcome.question for outcome in analysis.outcomes]
    honest, terms, found, seen = HonestRun(model), Terms(), set(), set()
    stack = [((), substitutions)]
    for _ in range(limit):
        if not stack:
            break
        turns, left = stack.pop()
        try:
            execution = Execution.of(model, terms, Trace(turns, sessions, 0))
        except Impossible:
            continue
        state = left, tuple((each.done, each.halted, *each.values.values()) for each in execution.sessions.values())
        if state in seen:
            continue
        seen.add(state)
        for (role, number), session in execution.sessions.items():
            for step in model.roles[role].steps[session.done :][: 0 if session.halted else 1]:
                probe = Execution.of(model, terms, Trace(turns, sessions, step.phase))
                usual = [honest.values[role].get(name, honest.terms.nil) for name in step.exposed]
                choices = [[None, *(pool(probe, in_session(terms, each, number)) if left else ())] for each in usual]
                for values in product(*choices):
                    supplied = {name: value for name, value in zip(step.exposed, values, strict=True) if value}
                    if len(supplied) <= left:
                        stack.append(((*turns, Turn(role, number, supplied)), left - len(supplied)))
        execution.phase = model.last_phase
        found |= {index for index, each in enumerate(questions) if index not in found and violation(execution, each)}
    return found
