"""What a query asks of a model, spelled out for each scenario. The search and the checker both start from this."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from vestigia_nix.protocol.honest import HonestRun
from vestigia_nix.protocol.model import LEAK, NEVER, RECEIVE, SEND, Model, Scenario, Step, call_inputs
from vestigia_nix.protocol.syntax.pretty import Printer
from vestigia_nix.protocol.syntax.tree import Call, Message, Name, Query
from vestigia_nix.protocol.terms import GENERATED, PASSWORD, PRIVATE, Term


class Holder(NamedTuple):
    """A role's sessions hold a constant, or have accepted it, once they have run `after` steps."""

    role: str
    name: str
    after: int


class Claim(NamedTuple):
    """One way for a query to fail. Its holders and its preconditions are sessions of the same number."""

    holders: tuple[Holder, ...]  # Two for `equivalence?` and `unlinkability?`, else one.
    preconditions: tuple[Step, ...]  # The sends that must have happened.
    sends: tuple[Step, ...] = ()  # For `authentication?`, the sends that vouch for an accepted value.
    acceptors: tuple[Holder, ...] = ()  # Whose acceptances count as replays; nobody's if replays are allowed.
    absent: tuple[str, ...] = ()  # The roles that must take no part.


class Question(NamedTuple):
    query: Query
    claims: tuple[Claim, ...]
    vacuity: str | None = None  # Why it cannot fail, where its author may not have meant that.


def questions(model: Model, *, allow_replays: bool = False) -> list[Question]:
    asker = _Asker(model, allow_replays)
    return [asker.question(query) for query in model.queries]


def automatic_queries(model: Model) -> tuple[Query, ...]:
    """The secrecy of each secret, and the authenticity and freshness of each item that is sent and used."""
    queries = [
        Query("confidentiality", (each.name,), each.name.span)
        for each in model.constants.values()
        if each.kind in (GENERATED, PRIVATE, PASSWORD) and each.name.text != "_"
    ]
    used = [
        Message(message.sender, message.recipient, (name,), (False,), message.span)
        for message in model.tree.blocks
        if isinstance(message, Message)
        for name in message.names
        if any(model.uses(each.roles[message.recipient.key], name.key) for each in model.scenarios)
    ]
    queries += [Query("authentication", item.names, item.span, item) for item in used]
    queries += [Query("freshness", item.names, item.span) for item in used]
    printer = Printer(canonical=True)
    distinct = {printer.question(query): query for query in reversed(queries)}
    asked = {printer.question(query) for query in model.queries}
    return tuple(query for query in queries if distinct[text := printer.question(query)] is query and text not in asked)


class _Difference(NamedTuple):
    """What, in one scenario, depends on a name that another scenario binds otherwise."""

    values: set[tuple[str, str]]  # Roles and names.
    # For a role, the place of the first step that shows whom it is talking to: a check or a send that depends on one.
    commitment: dict[str, int]

    def leaves_alone(self, role: str, name: str, steps: int) -> bool:
        """Whether the role's value, and its first so many steps, are the same in both scenarios."""
        return (role, name) not in self.values and self.commitment.get(role, NEVER) >= steps

    def touches(self, role: str, ours: Call, theirs: Call) -> bool:
        """Whether a call has other inputs than its counterpart in the other scenario."""
        inputs = call_inputs(ours)
        return inputs != call_inputs(theirs) or any((role, name) in self.values for name in inputs)


class _Asker:
    def __init__(self, model: Model, allow_replays: bool) -> None:
        self.model, self.allow_replays = model, allow_replays
        self._differences: dict[tuple[int, int], _Difference] = {}

    def question(self, query: Query) -> Question:
        # The scenarios that answer the query, each until the phase in which its peer turns dishonest.
        answering = [(each, each.corrupt_from) for each in self.model.scenarios if each.corrupt_from]
        answering = answering or [(each, NEVER) for each in self.model.scenarios]
        claims = [
            claim._replace(preconditions=self.preconditions(query, scenario))
            for scenario, until in answering
            for claim in self.claims(query, scenario, until)
        ]
        for scenario in (each for each in self.model.scenarios if each.made):
            claims += self.bystanders_claims(query, scenario)
        if claims:
            return Question(query, tuple(claims))
        reasons = {"freshness": "nobody uses the value", "unlinkability": "fewer than two of the values are disclosed"}
        if query.message and any(self.acceptance(query.message, each, until) for each, until in answering):
            return Question(query, ())  # Every hop is guarded.
        return Question(query, (), reasons.get(query.kind, "no session with honest peers gets that far"))

    def bystanders_claims(self, query: Query, scenario: Scenario) -> Iterator[Claim]:
        """The claims of a made scenario's bystanders: roles that were copied into it only because of their guards.

        Such a role is honest, and so answers queries, unless it gets a value that depends on the attacker's key.
        """
        tainted = {role for role, _ in self.difference(scenario, self.model.scenarios[0]).values}
        honest = {role for key, role in scenario.roles.items() if key not in (role, scenario.principal)} - tainted
        preconditions = self.preconditions(query, scenario)
        if honest and all(step.role in honest or not self.model.roles[step.role].suffix for step in preconditions):
            for claim in self.claims(query, scenario, NEVER):
                if all(holder.role in honest for holder in claim.holders):
                    yield claim._replace(preconditions=preconditions)

    def preconditions(self, query: Query, scenario: Scenario) -> tuple[Step, ...]:
        return tuple(
            self.model.roles[scenario.roles[message.sender.key]].steps[receipt.sent_at]
            for message in query.preconditions
            for receipt in self.model.route(scenario.roles[message.recipient.key], message.names[0].key)
            if self.model.roles[receipt.peer].principal == message.sender.key
        )

    def claims(self, query: Query, scenario: Scenario, until: int) -> Iterator[Claim]:
        """A scenario answers for what its sessions do before the phase `until`."""
        roles, names = scenario.roles.values(), [name.key for name in query.names]
        if query.message:
            yield from self.authentication(query.message, scenario, until)
        elif query.kind == "confidentiality":
            for holder in filter(None, (self.holder(role, names[0], until) for role in roles)):
                yield from self.confidentiality(holder)
        elif query.kind == "freshness":
            for holder in filter(None, (self.acceptor(role, names[0], until) for role in roles)):
                yield Claim((holder,), (), acceptors=self.acceptors(holder, scenario, until))
        else:
            creators = [self.model.constants[name].creator or next(iter(scenario.roles)) for name in names]
            copies = [self.holder(scenario.roles[who], name, until) for who, name in zip(creators, names, strict=True)]
            holders = [each for each in copies if each and (query.kind == "equivalence" or self.is_disclosed(each))]
            yield from (Claim(pair, ()) for pair in combinations(holders, 2))

    def confidentiality(self, holder: Holder) -> Iterator[Claim]:
        """An insider can pass its own ticket to anyone. That is no attack on a session that rejects it at once."""
        checked = holder
        for step in self.model.roles[holder.role].steps[holder.after :] if self._with_insiders and holder.after else ():
            if step.block == step.place or step.action in (SEND, LEAK):
                break
            if step.call and any(map(step.head_of_check, step.call.calls())):
                checked = holder._replace(after=step.place + 1)
        yield Claim((checked,), ())
        if checked != holder:
            yield Claim((holder,), (), absent=self._with_insiders)

    @cached_property
    def _with_insiders(self) -> tuple[str, ...]:
        """The roles that talk to an insider."""
        roles = [role for each in self.model.scenarios if each.has_insider for role in each.roles.values()]
        return tuple(role for role in roles if self.model.roles[role].bindings)

    def holder(self, role: str, name: str, until: int) -> Holder | None:
        value = self.model.roles[role].bindings.get(name)
        name = value.key if isinstance(value, Name) else name
        if not self.model.has(role, name):
            return None
        after = self.model.has_after(role, name)
        return Holder(role, name, after) if not after or self.model.roles[role].steps[after - 1].phase < until else None

    def acceptor(self, role: str, name: str, until: int) -> Holder | None:
        """A session has accepted a value once it has got through all of its statements that depend on the value."""
        holder, steps = self.holder(role, name, until), self.model.roles[role].steps
        uses = [place for place in self.model.uses(role, holder.name) if steps[place].phase < until] if holder else []
        return holder._replace(after=max(holder.after, uses[-1] + 1)) if holder and uses else None

    def acceptance(self, message: Message, scenario: Scenario, until: int) -> Holder | None:
        return self.acceptor(scenario.roles[message.recipient.key], message.names[0].key, until)

    def authentication(self, message: Message, scenario: Scenario, until: int) -> Iterator[Claim]:
        holder = self.acceptance(message, scenario, until)
        if not holder:
            return
        route = self.model.route(holder.role, holder.name)
        senders = [self.model.roles[receipt.peer].principal for receipt in route]
        if message.sender.key not in senders:
            yield Claim((holder,), ())
            return
        # Hops are counted back from the recipient. The attacker last had a say on the hop `last_open`.
        from_sender = senders.index(message.sender.key)
        last_open = next((hop for hop, receipt in enumerate(route) if holder.name in receipt.exposed), None)
        if last_open is not None:
            # If that hop comes before the sender, a forgery on it still fails the query, but a replay does not.
            sends = self.sends(self.model.sending(route[max(from_sender, last_open)]), holder.name, scenario)
            acceptors = self.acceptors(holder, scenario, until) if last_open <= from_sender else ()
            yield Claim((holder,), (), sends, acceptors)

    def sends(self, step: Step, name: str, scenario: Scenario) -> tuple[Step, ...]:
        roles = self.equivalent_roles(step.role, name, step.place, scenario)
        return tuple(self.model.roles[role].steps[step.place] for role in roles)

    def acceptors(self, holder: Holder, scenario: Scenario, until: int) -> tuple[Holder, ...]:
        roles = [] if self.allow_replays else self.equivalent_roles(*holder, scenario)
        return tuple(filter(None, (self.acceptor(role, holder.name, until) for role in roles)))

    def equivalent_roles(self, role: str, name: str, steps: int, scenario: Scenario) -> list[str]:
        """A principal's roles in which neither a value nor a check in the first steps depends on what is rebound."""
        principal = self.model.roles[role].principal
        usual = self.model.scenarios[0] if scenario.made else scenario
        roles = [
            other.roles[principal]
            for other in self.model.scenarios
            if self.difference(other, usual).leaves_alone(other.roles[principal], name, steps)
        ]
        return sorted(set(roles), key=lambda each: (each != role, roles.index(each)))

    def difference(self, scenario: Scenario, other: Scenario) -> _Difference:
        """Follows the rebound names through the steps of the first scenario."""
        if (id(scenario), id(other)) in self._differences:
            return self._differences[id(scenario), id(other)]
        difference = self._differences[id(scenario), id(other)] = _Difference(set(), {})
        for step in self.model.steps:
            principal = self.model.roles[step.role].principal
            if scenario.roles[principal] != step.role or other.roles[principal] == step.role:
                continue
            same = self.model.roles[other.roles[principal]].steps[step.place]
            if step.action == RECEIVE:
                is_committed = scenario.made and difference.commitment.get(step.peer, NEVER) < step.sent_at
                rebound = [name for name in step.guarded if is_committed or (step.peer, name) in difference.values]
                unguarded = [name for name in step.exposed if name not in same.exposed]
                difference.values.update((step.role, name) for name in (*rebound, *unguarded))
            elif step.action == SEND and scenario.made:
                # Whoever has sent something for the dishonest peer is talking to it, even without a check.
                if any((step.role, name) in difference.values for name in step.names):
                    difference.commitment.setdefault(step.role, step.place)
            elif step.call and same.call:
                checks = [
                    [call for call in each.calls() if step.head_of_check(call)] for each in (step.call, same.call)
                ]
                if difference.touches(step.role, step.call, same.call):
                    difference.values.update((step.role, name) for name in step.names)
                if any(difference.touches(step.role, *pair) for pair in zip(*checks, strict=True)):
                    difference.commitment.setdefault(step.role, step.place)
        return difference

    def is_disclosed(self, holder: Holder) -> bool:
        honest, disclosed = self._disclosed
        is_sent = any(step.action in (SEND, LEAK) and holder.name in step.names for step in self.model.steps)
        return is_sent or honest.values[holder.role].get(holder.name) in disclosed

    @cached_property
    def _disclosed(self) -> tuple[HonestRun, set[Term]]:
        """What the honest run sends or leaks, and all that the right keys would take out of that."""
        honest = HonestRun(self.model)
        published = [step for step in self.model.steps if step.action in (SEND, LEAK)]
        values = [honest.values[step.role].get(name) for step in published for name in step.names]
        return honest, set(honest.contents([value for value in values if value]))
