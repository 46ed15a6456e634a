"""Tells a replayed attack step by step, in the model's own names."""

from itertools import count

from vestigia_nix.protocol.model import LEAK, RECEIVE, SEND, Scenario, Step
from vestigia_nix.protocol.replay.execution import Event, Execution, Session
from vestigia_nix.protocol.replay.knowledge import (
    BUILD,
    FORGE,
    FORGE_REUSED,
    GUESS,
    INTERPOLATE,
    JOIN,
    MAUL,
    OPEN,
    Derivation,
)
from vestigia_nix.protocol.replay.queries import DIFFERENT, INDIRECT, KNOWN, REPLAYED, STALE, UNSENT, Copy, Violation
from vestigia_nix.protocol.sharing import POLYNOMIAL
from vestigia_nix.protocol.syntax.pretty import Printer
from vestigia_nix.protocol.syntax.tree import Query
from vestigia_nix.protocol.terms import GENERATED, OWN, Term
from vestigia_nix.protocol.theory import PARTIAL, REUSED, WEAK, unblinding
from vestigia_nix.report.protocol import ATTACKER, ActorStep, AttackStep, DeductionStep, MessageStep, PhaseStep, Value

_WIDTH = 72  # A longer term gets a step and a label of its own.


def tell(execution: Execution, query: Query, violation: Violation) -> list[AttackStep]:
    """The steps; the last says how the query is violated."""
    story = _Story(execution)
    for event in execution.events:
        story.enter_phase(event.step.phase)
        story.event(event)
    story.enter_phase(execution.phase)
    story.conclude(query, violation)
    return story.steps


def dishonest_sessions(execution: Execution) -> dict[tuple[str, int], Scenario]:
    """The sessions of an execution that have the key of a dishonest peer, each with its scenario."""
    model = execution.model
    bound = {role: each for each in model.scenarios for role in each.roles.values() if model.roles[role].bindings}
    return {
        (session.role, session.number): bound[session.role]
        for step, session, *_ in execution.events
        if session.role in bound and bound[session.role].corrupt_from <= execution.phase
    }


def _listed(words: list[str]) -> str:
    words = list(dict.fromkeys(words))
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def _as(value: str, name: str, if_same: str = "") -> str:
    return f"{if_same}{name}" if value == name else f"{value} as {name}"


class _Story:
    def __init__(self, execution: Execution) -> None:
        self.execution, self.model, self.knowledge = execution, execution.model, execution.knowledge()
        self.steps: list[AttackStep] = []
        self.phase = 0
        self.numbered = len(execution.numbers) > 1
        self.names: dict[Term, str] = {}
        self.makers: dict[Term, str] = {}
        self.explained: set[Term] = set()
        self.own, self.labels = count(1), count(1)
        self.dishonest = dishonest_sessions(execution)
        self.receipts = {
            (event.step.peer, event.step.sent_at, event.step.role, event.session.number): event
            for event in execution.events
            if event.step.action == RECEIVE
        }

    def who(self, session: Session) -> str:
        return self.party(session.role, session.number)

    def party(self, role: str, number: int) -> str:
        name = self.model.roles[role].name
        return f"{name}#{number}" if self.numbered or name.lower() == ATTACKER.lower() else name

    def principal(self, role: str) -> str:
        return self.model.roles[self.model.roles[role].principal].name

    def spelled(self, name: str) -> str:
        """Also for the label of a generated value, which has its scenario's suffix."""
        key, at, scenario = name.partition("@")
        return self.model.constants[key].name.text + at + scenario if key in self.model.constants else name

    def enter_phase(self, phase: int) -> None:
        if phase > self.phase:
            self.phase = phase
            self.steps.append(PhaseStep(text=f"Phase {phase} begins.", line=None))

    def event(self, event: Event) -> None:
        step, session, who = event.step, event.session, self.who(event.session)
        names = ", ".join(map(self.spelled, step.names))
        if scenario := self.dishonest.pop((session.role, session.number), None):
            self.introduce(who, scenario, step.line)
        if event.failed:
            text = f"{who} stops: {Printer().expression(event.failed)} fails."
            self.steps.append(ActorStep(kind="halt", text=text, line=step.line, actor=who))
        elif step.action == RECEIVE:
            self.delivery(event)
        elif step.action == LEAK:
            values = [self.provenance(Copy(session, name), who, changed=False) for name in step.names]
            self.message(f"{who} leaks {names}.", step, who, ATTACKER, names, values)
        elif step.action == SEND:
            receipt = self.receipts.get((step.role, step.place, step.peer, session.number))
            recipient = self.party(step.peer, session.number)
            is_guarded = not self.model.roles[step.peer].obtains[step.names[0]].exposed
            arrives = not receipt.tampered if receipt else is_guarded
            values = [self.provenance(Copy(session, name), who, changed=False) for name in step.names]
            text = (
                f"{who} sends {names} to {recipient}{'' if arrives else ', and the attacker intercepts the message'}."
            )
            self.message(text, step, who, recipient if arrives else ATTACKER, names, values)
        else:
            for name in step.names:
                value = session.values[name]
                self.makers.setdefault(value, who)
                if value.args and value not in self.names and self.spelled(name) != "_":
                    number = f"#{session.number}" if self.numbered else ""
                    self.names[value] = self.spelled(name) + self.model.roles[step.role].suffix + number

    def introduce(self, who: str, scenario: Scenario, line: int) -> None:
        if scenario.made:
            text = f"{who} is talking to a dishonest peer: {scenario.text} (--peers fixed rules that out)."
        else:
            since = f" from phase {scenario.corrupt_from} on" if scenario.corrupt_from else ""
            text = f"{who} is talking to a dishonest peer{since}, in the scenario {scenario.text}."
        self.steps.append(ActorStep(kind="peer", text=text, line=line, actor=who))

    def message(self, text: str, step: Step, sender: str, recipient: str, label: str, values: list[Value]) -> None:
        tampered = any(value.changed for value in values)
        self.steps.append(
            MessageStep(
                text=text, line=step.line, from_=sender, to=recipient, label=label, tampered=tampered, values=values
            )
        )

    def delivery(self, event: Event) -> None:
        if not event.tampered:
            return
        step, session, who = event.step, event.session, self.who(event.session)
        peer = self.party(step.peer, session.number)
        values = []
        for name in step.names:
            changed = name in event.tampered
            if changed:
                self.explain(session.values[name])
            values.append(self.provenance(Copy(session, name), ATTACKER if changed else peer, changed=changed))
        changes = [_as(value.value, value.name, "a copy of ") for value in values if value.changed]
        rest = ", and the rest as it was sent" if len(changes) < len(values) else ""
        label = ", ".join(f"{v.name} = {v.value}" if v.changed and v.value != v.name else v.name for v in values)
        self.message(
            f"Posing as {peer}, the attacker gives {who} {_listed(changes)}{rest}.", step, ATTACKER, who, label, values
        )

    def provenance(self, copy: Copy, sender: str, *, changed: bool) -> Value:
        derivation = self.knowledge.derive(copy.value) if changed else None
        if derivation and (derivation.rule in (BUILD, FORGE, FORGE_REUSED, MAUL) or copy.value.head == OWN):
            self.makers.setdefault(copy.value, ATTACKER)
        return Value(
            name=self.spelled(copy.name),
            value=self.show(copy.value),
            made_by=self.makers.get(copy.value),
            sent_by=sender,
            changed=changed,
            rule=derivation.rule if derivation else None,
        )

    def show(self, term: Term) -> str:
        if term not in self.names:
            if term.args:
                return self.call(term, term.args)
            if term.head == OWN:
                self.names[term], self.makers[term] = f"attacker_{next(self.own)}", ATTACKER
            else:
                suffix = f"#{term.session}" if self.numbered and term.head == GENERATED else ""
                self.names[term] = self.spelled(term.label) + suffix
        return self.names[term]

    def call(self, term: Term, args: tuple[Term, ...]) -> str:
        if term.head == POLYNOMIAL:
            return f"the polynomial that shares {self.show(args[1])}"
        shown = args[:4] if term.head == PARTIAL else args
        return f"{term.head}({', '.join([self.show(argument) for argument in shown])})"

    def explain(self, term: Term) -> None:
        """Adds the steps by which the attacker gets a term that it has not simply seen."""
        if term in self.explained:
            return
        self.explained.add(term)
        derivation = self.knowledge.derive(term)
        assert derivation
        for premise in derivation.premises:
            self.explain(premise)
        if text := self.deduction(term, derivation):
            premises = [self.show(premise) for premise in derivation.premises]
            self.steps.append(
                DeductionStep(
                    text=f"The attacker {text}.",
                    line=None,
                    rule=derivation.rule,
                    value=self.show(term),
                    premises=premises,
                )
            )

    def deduction(self, term: Term, derivation: Derivation) -> str | None:
        rule, premises = derivation.rule, derivation.premises
        if not premises:
            return None
        if rule == BUILD:
            built = self.call(term, premises)
            if term not in self.names and len(built) <= _WIDTH:
                self.names[term] = built
                return None
            if term not in self.names:
                self.names[term] = f"attacker_term_{next(self.labels)}"
            return f"computes {self.names[term]} = {built}"
        source, value = self.show(premises[0]), self.show(term)
        using = f", using {_listed([self.show(premise) for premise in premises[1:]])}" if premises[1:] else ""
        opens = "unblinds" if term.head == premises[0].head and unblinding(term.head) else "opens"
        both, pair = _listed(list(map(self.show, premises[:2]))), _listed(list(map(self.show, premises[-2:])))
        return {
            FORGE: f"forges {value} without its key, as {term.head} is declared forgeable",
            FORGE_REUSED: f"forges {value} without its key, as {both} reuse its nonce",
            MAUL: f"alters {source}, which is declared malleable, into {value}",
            WEAK: f"breaks {source}, which is declared weak, and gets {value}",
            REUSED: f"gets {value} out of {source}, as {pair} reuse a nonce",
            JOIN: f"joins {_listed(list(map(self.show, premises)))}, and gets {value}",
            INTERPOLATE: f"works out {value}, from the secret{using}",
            GUESS: f"guesses the password {value}, and confirms the guess offline against {source}{using}",
            OPEN: f"{opens} {source}{using}, and gets {value}",
        }[rule]

    def copy(self, copy: Copy) -> str:
        """A session's constant, and its value where the name alone would mislead."""
        name, value = self.spelled(copy.name), self.show(copy.value)
        return f"{self.who(copy.session)}'s {name}" + (
            "" if value.partition("#")[0] == name else f" (which is {value})"
        )

    def unfolded(self, copy: Copy) -> str:
        return self.call(copy.value, copy.value.args) if copy.value.args else self.show(copy.value)

    def conclude(self, query: Query, violation: Violation) -> None:
        for term in violation.known:
            self.explain(term)
        first, last = violation.copies[0], violation.copies[-1]
        who, name, reason = self.who(first.session), self.spelled(first.name), violation.reason
        if reason == KNOWN:
            text = f"The attacker knows {self.copy(first)}."
        elif reason == STALE:
            text = f"{who} uses {_as(self.unfolded(first), name)}, in which nothing was generated by a principal."
        elif reason == DIFFERENT:
            text = ", but ".join(
                f"{self.who(x.session)}'s {self.spelled(x.name)} is {self.unfolded(x)}" for x in (first, last)
            )
            text += "."
        elif reason == UNSENT:
            sending = violation.claim.sends[0]
            sender, recipient = (self.principal(role) for role in (sending.role, sending.peer))
            unsent = f"no session of {sender} has yet sent it to {recipient} as {name}"
            others = [
                self.who(session)
                for session in self.execution.sessions.values()
                if self.principal(session.role) == sender and session.done > sending.place
                if session.values[first.name] is first.value
            ]
            if others:
                unsent = f"only {_listed(others)} sent it, while talking to another peer"
            text = f"{who} accepts {_as(self.show(first.value), name)}, though {unsent}."
        elif reason == INDIRECT:
            assert query.message
            text = f"{who} accepts {name}, but the model never has {query.message.sender.text} send it to {who}."
        elif reason == REPLAYED:
            acceptors = _listed([self.who(copy.session) for copy in violation.copies])
            sent = {0: "", 1: ", which was sent only once"}.get(
                violation.sent, f", which was sent {violation.sent} times"
            )
            accepted = f"{acceptors} each accept {_as(self.show(first.value), name)}{sent}"
            text = f"This is a replay: {accepted} (--allow-replays accepts that)."
        else:
            shared = violation.known[-1]
            why = "they are equal" if first.value is last.value else f"it can show that {self.show(shared)} is in both"
            text = f"The attacker links {self.copy(first)} to {self.copy(last)}: {why}."
        actor = ATTACKER if violation.known else who
        self.steps.append(ActorStep(kind="violation", text=text, line=query.span.line, actor=actor))
