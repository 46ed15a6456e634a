"""A solved state as one concrete trace."""

from graphlib import TopologicalSorter
from heapq import heappop, heappush

from vestigia_nix.protocol.replay.execution import Trace, Turn
from vestigia_nix.protocol.search.guessing import Tentative
from vestigia_nix.protocol.search.links import Carries
from vestigia_nix.protocol.search.state import State
from vestigia_nix.protocol.terms import OWN, VARIABLE, Term, subterms


def witness(state: State) -> Trace:
    """The turns follow the file as far as may be, and each free variable becomes a value of the attacker's own."""
    space = state.space
    steps = {
        node: (space.model.roles[role].steps[block], session) for (role, session, block), node in state.events.items()
    }
    sorter = TopologicalSorter({node: [other for other in steps if state.precedes(other, node)] for node in steps})
    sorter.prepare()
    ready: list[tuple[int, int, int, int]] = []
    turns = []
    values = state.values
    while sorter.is_active():
        for node in sorter.get_ready():
            heappush(ready, (steps[node][0].phase, steps[node][0].line, steps[node][1], node))
        node = heappop(ready)[-1]
        sorter.done(node)
        step, session = steps[node]
        supplied = {name: space.strands.value(step.role, session, name) for name in step.exposed}
        turns.append(Turn(step.role, session, supplied))
    inputs = values.all(tuple(value for turn in turns for value in turn.supplied.values()))
    carried = [goal for goal in state.goals if isinstance(goal, Carries)]
    cargo = values.all(tuple(goal.cargo for goal in carried))
    free = [term for term in subterms(*inputs, *cargo) if term.head == VARIABLE]
    own: dict[Term, Term] = {variable: space.terms.atom(OWN, str(number)) for number, variable in enumerate(free, 1)}
    for goal in carried:
        if (variable := values.apply(goal.variable)) in own:
            own[variable] = space.terms.call("HASH", (own[variable], goal.cargo))
    values = values.then(tuple(own.items()))
    turns = [turn._replace(supplied={name: values.apply(x) for name, x in turn.supplied.items()}) for turn in turns]
    tentative = any(isinstance(goal, Tentative) for goal in state.goals)
    return Trace(tuple(turns), state.sessions, space.model.last_phase, tentative)
