"""Evaluates a query at the end of an execution."""

from collections.abc import Iterator
from typing import NamedTuple

from vestigia_nix.protocol.model import Model
from vestigia_nix.protocol.questions import Claim, Holder, Question
from vestigia_nix.protocol.replay.execution import Execution, Impossible, Session, Trace
from vestigia_nix.protocol.replay.knowledge import BUILD, Knowledge
from vestigia_nix.protocol.terms import HAS_GENERATED, HAS_SECRET, Term, Terms, subterms
from vestigia_nix.protocol.theory import primitive_of

KNOWN, STALE, UNSENT, INDIRECT, REPLAYED, DIFFERENT, LINKED = (
    "known", "stale", "unsent", "indirect", "replayed", "different", "linked",
)  # fmt: skip


class Copy(NamedTuple):
    """One session's value of a constant."""

    session: Session
    name: str

    @property
    def value(self) -> Term:
        return self.session.values[self.name]


class Violation(NamedTuple):
    reason: str
    claim: Claim
    copies: tuple[Copy, ...]
    known: tuple[Term, ...] = ()  # What the attacker must know for it. For a link, the last is what links.
    sent: int = 0  # For a replay, how often the value was sent.


def replay(model: Model, terms: Terms, question: Question, trace: Trace) -> tuple[Execution, Violation] | None:
    """The execution of a trace and how it violates the query, if it is one and does."""
    try:
        execution = Execution.of(model, terms, trace)
    except Impossible:
        return None
    found = violation(execution, question)
    return (execution, found) if found else None


def violation(execution: Execution, question: Question) -> Violation | None:
    """A replay is the answer only if there is no other."""
    replayed = None
    for claim in question.claims:
        if claim.absent and any(event.step.role in claim.absent for event in execution.events):
            continue
        for number in execution.numbers:
            copies = tuple(filter(None, (_copy(execution, holder, number) for holder in claim.holders)))
            is_asked = all(execution.sessions[step.role, number].done > step.place for step in claim.preconditions)
            if is_asked and len(copies) == len(claim.holders):
                found = _EVALUATORS[question.query.kind](execution, claim, copies)
                if found and found.reason != REPLAYED:
                    return found
                replayed = replayed or found
    return replayed


def _copy(execution: Execution, holder: Holder, number: int) -> Copy | None:
    session = execution.sessions[holder.role, number]
    return Copy(session, holder.name) if session.done >= holder.after else None


def _acceptances(execution: Execution, claim: Claim, value: Term) -> tuple[Copy, ...]:
    copies = [_copy(execution, holder, number) for holder in claim.acceptors for number in execution.numbers]
    return tuple(copy for copy in copies if copy and copy.value is value)


def _confidentiality(execution: Execution, claim: Claim, copies: tuple[Copy, ...]) -> Violation | None:
    value = copies[0].value
    return Violation(KNOWN, claim, copies, (value,)) if execution.knowledge().derive(value) else None


def _freshness(execution: Execution, claim: Claim, copies: tuple[Copy, ...]) -> Violation | None:
    session, value = copies[0].session, copies[0].value
    if not value.content & HAS_GENERATED:
        return Violation(STALE, claim, copies)
    accepted = _acceptances(execution, claim, value)
    own = execution.model.generated(execution.terms, session.role, session.number)
    return Violation(REPLAYED, claim, accepted) if len(accepted) > 1 and own.isdisjoint(subterms(value)) else None


def _authentication(execution: Execution, claim: Claim, copies: tuple[Copy, ...]) -> Violation | None:
    name, value = copies[0].name, copies[0].value
    senders = [(execution.sessions[step.role, number], step) for step in claim.sends for number in execution.numbers]
    sent = sum(session.done > step.place and session.values[name] is value for session, step in senders)
    if not sent:
        return Violation(UNSENT if claim.sends else INDIRECT, claim, copies)
    accepted = _acceptances(execution, claim, value)
    return Violation(REPLAYED, claim, accepted, sent=sent) if len(accepted) > sent else None


def _equivalence(execution: Execution, claim: Claim, copies: tuple[Copy, ...]) -> Violation | None:
    return Violation(DIFFERENT, claim, copies) if copies[0].value is not copies[1].value else None


def _unlinkability(execution: Execution, claim: Claim, copies: tuple[Copy, ...]) -> Violation | None:
    knowledge = execution.knowledge()
    if not all(knowledge.derive(copy.value) for copy in copies):
        return None
    one, other = (_ingredients(knowledge, copy.value) for copy in copies)
    shared = next((term for term in one if term in other and term.content & HAS_SECRET), None)
    return Violation(LINKED, claim, copies, (*one[shared], *other[shared], shared)) if shared else None


def _ingredients(knowledge: Knowledge, value: Term) -> dict[Term, tuple[Term, ...]]:
    """The terms that the attacker can show to have gone into a value, each with what it needs to show that."""
    found: dict[Term, tuple[Term, ...]] = {value: (value,)}
    queue = [value]
    for term in queue:
        for inputs, shown in _tests(knowledge, term):
            for ingredient in shown:
                if ingredient not in found:
                    found[ingredient] = found[term] + inputs
                    queue.append(ingredient)
    return found


def _tests(knowledge: Knowledge, term: Term) -> Iterator[tuple[tuple[Term, ...], tuple[Term, ...]]]:
    """The inputs of each way to rebuild or to check a term, and those of them that it ties to the term."""
    yield from ((way.premises, way.premises) for way in knowledge.constructions(term) if way.rule == BUILD)
    for inputs in knowledge.checks(term):
        yield inputs, inputs[-1:] if primitive_of(term.head).anonymous else inputs


_EVALUATORS = {
    "confidentiality": _confidentiality,
    "authentication": _authentication,
    "freshness": _freshness,
    "equivalence": _equivalence,
    "unlinkability": _unlinkability,
}
