"""Runs the checker on every schedule, with every value of a finite pool. It knows nothing of the search."""

from itertools import product

from vestigia_nix.protocol.replay.execution import Execution, Impossible, Trace, Turn
from vestigia_nix.protocol.replay.judge import violation
from vestigia_nix.protocol.terms import OWN, Terms


def pool(execution, turn_role, session, name):
    """What the attacker holds, values of its own, and the item's honest value with one argument changed."""
    terms, knowledge = execution.terms, execution.knowledge()
    own = terms.atom(OWN, "1")
    values = [*knowledge.held, own, terms.call("PUBKEY", (own,))]
    honest = honest_run(execution.model, terms, session).sessions[turn_role, session].values[name]
    near = [
        terms.call(honest.head, (*honest.args[:position], value, *honest.args[position + 1 :]))
        for position in range(len(honest.args))
        for value in values
    ]
    return [value for value in dict.fromkeys([*values, honest, *near]) if knowledge.derive(value)]


def honest_run(model, terms, session):
    turns = tuple(Turn(step.role, session, {}) for step in model.steps if step.place == step.block)
    return Execution.of(model, terms, Trace(turns, session, 0))


def attacked_queries(model, sessions, substitutions):
    """The indices of the queries that some execution with so many substitutions violates."""
    terms, found, seen = Terms(), set(), set()
    stack = [((), substitutions)]
    while stack:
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
            for step in model.roles[role].steps[session.done :][: not session.halted]:
                probe = Execution.of(model, terms, Trace(turns, sessions, step.phase))
                choices = [[None, *(pool(probe, role, number, name) if left else ())] for name in step.exposed]
                for values in product(*choices):
                    supplied = {name: value for name, value in zip(step.exposed, values, strict=True) if value}
                    if len(supplied) <= left:
                        stack.append(((*turns, Turn(role, number, supplied)), left - len(supplied)))
        execution.phase = model.last_phase
        found |= {
            index for index, query in enumerate(model.queries) if index not in found and violation(execution, query)
        }
    return found
