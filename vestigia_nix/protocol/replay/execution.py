"""Runs a trace: each session executes its statements once and in order, on concrete terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from vestigia_nix.protocol.model import DECLARE, LEAK, RECEIVE, SEND, Model, Step
from vestigia_nix.protocol.replay.guessing import guess_passwords
from vestigia_nix.protocol.replay.knowledge import SEEN, Derivation, Knowledge
from vestigia_nix.protocol.syntax.tree import Call, names_in
from vestigia_nix.protocol.terms import PASSWORD, Term, Terms, passes
from vestigia_nix.protocol.theory import has_nonce


class Turn(NamedTuple):
    """One session runs its next block. An item that the attacker does not supply arrives as it was sent."""

    role: str
    session: int
    supplied: Mapping[str, Term]


class Trace(NamedTuple):
    turns: tuple[Turn, ...]
    sessions: int
    phase: int  # The query is judged in this phase, or in that of the last turn if it is later.
    tentative: bool = False  # The search cannot tell whether this trace's test of a password is a real one.


class Impossible(Exception):
    """No execution takes this turn."""


@dataclass
class Session:
    role: str
    number: int
    values: dict[str, Term]
    done: int = 0  # Steps that succeeded.
    halted: bool = False


class Event(NamedTuple):
    step: Step
    session: Session
    tampered: tuple[str, ...] = ()
    failed: Call | None = None


class Execution:
    def __init__(self, model: Model, terms: Terms, sessions: int) -> None:
        self.model, self.terms, self.phase = model, terms, 0
        self.numbers = range(1, sessions + 1)
        public = model.public_values(terms)
        self.sessions = {(role, n): Session(role, n, dict(public)) for n in self.numbers for role in model.roles}
        self.events: list[Event] = []
        self.nesting = 0  # Of the deepest value that the attacker built and supplied.
        self._knowledge = Knowledge(terms, blinds=model.blinds)
        self._passwords = [terms.atom(PASSWORD, key) for key, each in model.constants.items() if each.kind == PASSWORD]

    @classmethod
    def of(cls, model: Model, terms: Terms, trace: Trace) -> "Execution":
        execution = cls(model, terms, trace.sessions)
        for turn in trace.turns:
            execution.take(turn)
        execution.phase = max(execution.phase, trace.phase)
        return execution

    def take(self, turn: Turn) -> None:
        session, steps = self.sessions[turn.role, turn.session], self.model.roles[turn.role].steps
        if session.halted or session.done == len(steps) or steps[session.done].phase < self.phase:
            raise Impossible
        block, self.phase = session.done, steps[session.done].phase
        if not turn.supplied.keys() <= set(steps[block].exposed):
            raise Impossible
        while not session.halted and session.done < len(steps) and steps[session.done].block == block:
            step = steps[session.done]
            event = self._receive(session, step, turn.supplied) if step.action == RECEIVE else self._run(session, step)
            self.events.append(event)
            session.halted = event.failed is not None
            if not session.halted:
                session.done += 1

    def _receive(self, session: Session, step: Step, supplied: Mapping[str, Term]) -> Event:
        sender = self.sessions[step.peer, session.number]
        sent = {name: sender.values[name] for name in step.names} if sender.done > step.sent_at else {}
        if self.model.sending(step).peer != step.role:  # The message was for the same principal in another scenario.
            sent = {name: sent[name] for name in step.guarded if name in sent}
        tampered = tuple(name for name, value in supplied.items() if value is not sent.get(name))
        values = {**sent, **supplied}
        if len(values) < len(step.names):
            raise Impossible
        if derived := [values[name] for name in tampered if values[name] not in self._knowledge.held]:
            knowledge = self.knowledge()
            if not all(map(knowledge.derive, derived)):
                raise Impossible
            self.nesting = max(self.nesting, *(knowledge.nesting(value, {}) for value in derived))
        session.values |= values
        return Event(step, session, tampered)

    def _run(self, session: Session, step: Step) -> Event:
        failed: list[Call] = []
        with_nonce: list[Term] = []

        def check(call: Call, args: tuple[Term, ...]) -> None:
            if (head := step.head_of_check(call)) and not passes(head, args):
                failed.append(call)
            elif has_nonce(call.primitive, len(args)):
                with_nonce.append(self.terms.call(call.primitive, args))

        if step.call:
            args = self.terms.arguments(step.call, session.values, check)
            if failed:
                return Event(step, session, failed=failed[0])
            session.values |= self.terms.outputs(step.call, args, step.names)
            self._knowledge.note_nonces(with_nonce)
            if step.call.sharing:
                self._knowledge.sharings[tuple(session.values[name] for name in step.names)] = step.call.sharing[0]
        elif step.action == DECLARE:
            session.values |= self._declared(session, step)
        elif step.action in (SEND, LEAK):
            for name in step.names:
                self._knowledge.learn(session.values[name], Derivation(SEEN, seen=(step, session.number)))
        return Event(step, session)

    def knowledge(self) -> Knowledge:
        """The attacker's knowledge at this moment, closed under the theory."""
        for weakness in self.model.weaknesses:
            for number in self.numbers:
                session = self.sessions[weakness.role, number]
                if weakness.phase <= self.phase and session.done >= weakness.ready:
                    subject = weakness.subject(self.terms, self._foreseen(session))
                    self._knowledge.weaknesses[weakness.capability, weakness.call.primitive, subject] = None
        self._knowledge.close()
        guess_passwords(self._knowledge, self._passwords, trusts_hashes=self.model.trusts_password_hashes)
        return self._knowledge

    def _declared(self, session: Session, step: Step) -> dict[str, Term]:
        return {name: self.model.atom(self.terms, name, session.role, session.number) for name in step.names}

    def _foreseen(self, session: Session) -> dict[str, Term]:
        """A session's values, with those that it would compute later from what it has received so far."""
        values = dict(session.values)
        for step in self.model.roles[session.role].steps[session.done :]:
            if step.call and all(name.key in values for name in names_in(step.call)):
                values |= self.terms.outputs(step.call, self.terms.arguments(step.call, values), step.names)
            elif step.action == DECLARE:
                values |= self._declared(session, step)
        return values
