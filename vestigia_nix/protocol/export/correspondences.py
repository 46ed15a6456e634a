"""Each query as one ProVerif correspondence, and the events that the roles must raise for it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from vestigia_nix.protocol.questions import Claim, Holder, Question

SESSION = "Session"


class Event(NamedTuple):
    name: str
    labels: tuple[str, ...]  # Its first arguments.
    value: str | None  # The constant that is its last argument.
    vouches: bool  # It stands on the right of `==>`: raising it sooner can only prevent an attack.


class Correspondences:
    def __init__(self) -> None:
        self.declarations: list[str] = []
        # By role, and by the number of steps that it has run.
        self.events: dict[tuple[str, int], list[Event]] = defaultdict(list)

    def add(self, number: int, question: Question) -> str:
        """Returns the correspondence, over the variables S (a session), C (one of its claims), X and Y (values)."""
        query, claims = question.query, question.claims
        # Holders of a secret can share their events, unless they must meet different preconditions.
        keys = [(claim.preconditions, claim.absent) if query.kind == "confidentiality" else claim for claim in claims]
        distinct = list(dict.fromkeys(keys))
        writer = _Writer(self, number, [str(distinct.index(key) + 1) for key in keys] if len(distinct) > 1 else None)
        is_linked = bool(query.preconditions) or query.kind == "equivalence"

        def held(name: str, index: int, variable: str) -> str:
            holders = [(claim.holders[index],) for claim in claims]
            return writer.event(name, holders, variable, in_session=is_linked)

        if query.kind == "confidentiality":
            premises, conclusion = [f"event({held('Holds', 0, 'X')})", "attacker(X)"], _excuses(writer, claims)
        elif query.kind == "equivalence":
            premises, conclusion = [f"event({held('First', 0, 'X')})", f"event({held('Second', 1, 'Y')})"], "X = Y"
        else:
            premises, conclusion = _agreement(writer, question, held("Accepted", 0, "X"))
        for index in range(len(query.preconditions)):
            sends = [claim.preconditions[index] for claim in claims]
            places = [(Holder(step.role, "", step.place + 1),) for step in sends]
            premises.append(f"event({writer.event(f'Precondition{index + 1}', places, None, in_session=True)})")
        return f"{' && '.join(premises)} ==> {conclusion}"


class _Writer(NamedTuple):
    """Declares and places the events of one query."""

    target: Correspondences
    number: int
    tags: list[str] | None  # For each claim, the number that tells its events from those of the others.

    def event(
        self,
        name: str,
        places: Sequence[tuple[Holder, ...]],
        variable: str | None,
        *,
        in_session: bool = False,
        vouches: bool = False,
    ) -> str:
        """Given the places of each claim, returns the event as the correspondence mentions it."""
        name = f"{name}_{self.number}"
        parameters = {"S": "bitstring"} if in_session else {}
        if self.tags:
            parameters["C"] = "nat"
        if variable:
            parameters[variable] = "bitstring"
        self.target.declarations.append(f"event {name}({', '.join(parameters.values())}).")
        for index, holders in enumerate(places):
            labels = ((SESSION,) if in_session else ()) + ((self.tags[index],) if self.tags else ())
            for holder in holders:
                events = self.target.events[holder.role, holder.after]
                if (event := Event(name, labels, holder.name if variable else None, vouches)) not in events:
                    events.append(event)
        return f"{name}({', '.join(parameters)})"


def _excuses(writer: _Writer, claims: tuple[Claim, ...]) -> str:
    """A claim that some roles must take no part in is not violated once one of them has started."""
    if not any(claim.absent for claim in claims):
        return "false"
    starts = [tuple(Holder(role, "", 0) for role in claim.absent) for claim in claims]
    return f"event({writer.event('Started', starts, None)})"


def _agreement(writer: _Writer, question: Question, accepted: str) -> tuple[list[str], str]:
    claims = question.claims
    sent = writer.event("Sent", [_senders(claim) for claim in claims], "X", vouches=True)
    if not any(claim.acceptors for claim in claims):
        return [f"event({accepted})"], f"event({sent})"
    if not question.query.preconditions and all(claim.acceptors == claim.holders for claim in claims):
        return [f"inj-event({accepted})"], f"inj-event({sent})"
    # An acceptance uses up a send even in a session that does not answer the query.
    counted = writer.event("Counted", [claim.acceptors for claim in claims], "X")
    return [f"inj-event({counted})", f"event({accepted})"], f"inj-event({sent})"


def _senders(claim: Claim) -> tuple[Holder, ...]:
    return tuple(Holder(step.role, claim.holders[0].name, step.place + 1) for step in claim.sends)
