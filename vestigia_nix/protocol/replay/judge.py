"""Evaluates a query at the end of an execution."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from vestigia_nix.protocol.model import RECEIVE, Model
from vestigia_nix.protocol.replay.execution import Execution, Impossible, Session, Trace
from vestigia_nix.protocol.replay.knowledge import BUILD, Knowledge
from vestigia_nix.protocol.syntax.tree import Query
from vestigia_nix.protocol.terms import HAS_GENERATED, HAS_SECRET, Term, Terms, match, subterms
from vestigia_nix.protocol.theory import PRIMITIVE_OF, patterns, unblinding


class Copy(NamedTuple):
    """One session's value of a constant."""

    session: Session
    name: str

    @property
    def value(self) -> Term:
        return self.session.values[self.name]


class Violation(NamedTuple):
    reason: str
    copies: tuple[Copy, ...]
    known: tuple[Term, ...] = ()  # What the attacker must know for it. For a link, the last is what links.


def replay(model: Model, terms: Terms, query: Query, trace: Trace) -> tuple[Execution, Violation] | None:
    """The execution of a trace and how it violates the query, if it is one and does."""
    try:
        execution = Execution.of(model, terms, trace)
    except Impossible:
        return None
    found = violation(execution, query)
    return (execution, found) if found else None


def violation(execution: Execution, query: Query) -> Violation | None:
    return next(_JUDGES[query.kind](execution, query), None)


def _copies(execution: Execution, name: str) -> list[Copy]:
    copies = [Copy(session, name) for session in execution.sessions.values() if name in session.values]
    return sorted(copies, key=lambda copy: copy.session.role != execution.model.constants[name].creator)


def _creators_copies(execution: Execution, names: list[str]) -> Iterator[tuple[Copy, ...]]:
    creators = [execution.model.creator(name) for name in names]
    for number in execution.numbers:
        copies = tuple(Copy(execution.sessions[role, number], name) for role, name in zip(creators, names, strict=True))
        if all(copy.name in copy.session.values for copy in copies):
            yield copies


def _is_accepted(model: Model, copy: Copy) -> bool:
    session, uses = copy.session, model.uses(copy.session.role, copy.name)
    return bool(uses) and uses[0] < session.done and not (session.halted and uses[-1] > session.done)


def _confidentiality(execution: Execution, query: Query) -> Iterator[Violation]:
    knowledge = execution.knowledge()
    for copy in _copies(execution, query.names[0].key):
        if knowledge.derive(copy.value):
            yield Violation("known", (copy,), (copy.value,))


def _freshness(execution: Execution, query: Query) -> Iterator[Violation]:
    for copy in _copies(execution, query.names[0].key):
        if _is_accepted(execution.model, copy) and not copy.value.content & HAS_GENERATED:
            yield Violation("stale", (copy,))


def _authentication(execution: Execution, query: Query) -> Iterator[Violation]:
    assert query.message
    model, name = execution.model, query.names[0].key
    for copy in _copies(execution, name):
        if copy.session.role != query.message.recipient.key or not _is_accepted(model, copy):
            continue
        hop = model.roles[copy.session.role].obtains.get(name)
        if not hop or hop.peer != query.message.sender.key:
            yield Violation("indirect", (copy,))
            continue
        while hop.action == RECEIVE and name not in hop.exposed:  # A guarded hop passes a forgery on.
            hop = model.roles[hop.peer].obtains[name]
        if hop.action == RECEIVE:
            senders = [execution.sessions[hop.peer, number] for number in execution.numbers]
            if not any(sender.done > hop.sent_at and sender.values[name] is copy.value for sender in senders):
                yield Violation("unsent", (copy, Copy(execution.sessions[hop.role, copy.session.number], name)))


def _equivalence(execution: Execution, query: Query) -> Iterator[Violation]:
    for first, *others in _creators_copies(execution, [name.key for name in query.names]):
        yield from (Violation("different", (first, other)) for other in others if other.value is not first.value)


def _unlinkability(execution: Execution, query: Query) -> Iterator[Violation]:
    knowledge = execution.knowledge()
    for pair in combinations([name.key for name in query.names if execution.model.is_published(name.key)], 2):
        for copies in _creators_copies(execution, list(pair)):
            for reason, known in _links(knowledge, copies[0].value, copies[1].value):
                yield Violation(reason, copies, known)


def _links(knowledge: Knowledge, one: Term, other: Term) -> Iterator[tuple[str, tuple[Term, ...]]]:
    if one is other and one.content & HAS_SECRET and knowledge.derive(one):
        yield "same value", (one,)
    if not (one.args and other.args):
        return
    row = PRIMITIVE_OF[one.head]
    if row.links and row is PRIMITIVE_OF[other.head] and one.args[0] is other.args[0]:
        key = knowledge.terms.fill(patterns(row.links)[0], lambda _: one.args[0])
        if knowledge.derive(key):
            yield "same key", (key,)
    for first in _recomputations(knowledge, one):
        for second in _recomputations(knowledge, other):
            shared = set(_ingredients(knowledge.terms, other)) - {one, other}
            for term in _ingredients(knowledge.terms, one):
                if term in shared and term.content & HAS_SECRET and knowledge.derive(term):
                    yield "same ingredient", (*first, *second, term)


def _ingredients(terms: Terms, term: Term) -> list[Term]:
    """The subterms, under either spelling of each Diffie-Hellman secret."""
    calls = [part for part in subterms(term) if part.args]
    return [argument for call in calls for args in terms.spellings(call.head, call.args) for argument in args]


def _recomputations(knowledge: Knowledge, term: Term) -> Iterator[tuple[Term, ...]]:
    """The premises of each way to get a term without using it: by building it, or by unblinding."""
    yield from (way.premises for way in knowledge.constructions(term) if way.rule == BUILD)
    rule, terms = unblinding(term.head), knowledge.terms
    if not rule or not isinstance(rule.result, tuple):
        return
    given = dict(zip(rule.result[1], term.args, strict=True))
    forged = terms.fill((rule.head, rule.arguments), lambda name: given.get(name, terms.nil))
    for blinded in (*knowledge.held, forged):
        if blinded.head == term.head and (values := match(rule, blinded.args)) is not None:
            result, *needs = (terms.fill(part, values.__getitem__) for part in (rule.result, *rule.needs))
            if result is term and all(knowledge.derive(premise) for premise in (blinded, *needs)):
                yield (blinded, *needs)


_JUDGES = {
    "confidentiality": _confidentiality,
    "authentication": _authentication,
    "freshness": _freshness,
    "equivalence": _equivalence,
    "unlinkability": _unlinkability,
}
