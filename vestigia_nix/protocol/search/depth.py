"""`--depth`: the goal that the attacker substitutes only so many values."""

from typing import NamedTuple

from vestigia_nix.protocol.model import Step
from vestigia_nix.protocol.search.state import Move, State
from vestigia_nix.protocol.search.strands import Point

Item = tuple[Step, int, str]  # A receipt, its session, and a name that the attacker supplies there.


class FewSubstitutions(NamedTuple):
    allowed: int
    decided: frozenset[Item] = frozenset()

    def moves(self, state: State, *, last: bool) -> list[Move] | None:
        space, forced, undecided = state.space, 0, []
        for (role, session, block), event in state.events.items():
            step = space.model.roles[role].steps[block]
            for name in step.exposed:
                if (step, session, name) not in self.decided:
                    got, sent = state.values.all(
                        tuple(space.strands.value(who, session, name) for who in (role, step.peer))
                    )
                    is_addressed = space.model.sending(step).peer == role
                    forced += not (is_addressed and space.unifier.solve(((got, sent),)))
                    move = Move(event, (Point(step.peer, session, step.sent_at + 1),), equations=((got, sent),))
                    undecided.append(([move] if is_addressed else [], self.decided | {(step, session, name)}))
        if forced > self.allowed:
            return []
        if not (last and undecided):
            return None
        as_sent, decided = undecided[0]
        substituted = [Move(goals=(FewSubstitutions(self.allowed - 1, decided),))] if self.allowed else []
        return [move._replace(goals=(FewSubstitutions(self.allowed, decided),)) for move in as_sent] + substituted
