"""Variables that the law does not have but its invariant needs.

A law often saves a nonce, or notes that it has met one. To say that this was the nonce of some earlier counter, an
invariant needs that counter. Nothing reads these variables, so they change no run.
"""

from collections.abc import Iterator
from typing import NamedTuple

from vestigia_nix.law.encoding.summary import Carried, Draw, Loop, Summary
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.build import Substitution
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, below, const, like, scrambles, variable, variables
from vestigia_nix.law.proof.obligations import scopes

_MOST_MOMENTS, _MOST_GHOSTS, _MOST_BYTES = 2, 8, 48
Written = dict[Term, Term]


class Ghosts(NamedTuple):
    happened: Term
    of: Written  # For each variable and input, its value when that last happened.
    guesses: list[Term]

    def recalled(self, claims: list[Term]) -> list[Term]:
        """What always holds of the variables also held then."""
        then = Substitution(self.of)
        about = [claim for claim in claims if self.of.keys() >= set(variables([claim]))]
        return [build.implies(self.happened, then(claim)) for claim in about]


def add_ghosts(summary: Summary) -> dict[Loop, list[Ghosts]]:
    found = {}
    for loop, scope in scopes(summary.events).items():
        moments = [_Moment(loop, scope, when, written) for when, written in _writes(loop).items()]
        found[loop] = [moment.remember(summary.names) for moment in [m for m in moments if m.sources][:_MOST_MOMENTS]]
    return found


class _Moment:
    """The iterations in which a loop overwrites some of its variables."""

    def __init__(self, loop: Loop, scope: frozenset[Term], when: Term, written: Written) -> None:
        self.loop, self.when, self.written = loop, when, written
        self.carried = {carried.head: carried for carried in loop.carried}
        self.outer = scope.difference(self.carried)
        self.given = Substitution(_settled(when))
        self.saved = {head: self.given(value) for head, value in written.items() if head not in below([value])}
        matches = [
            fact
            for fact in build.conjuncts(when)
            if any(test.op == "eq" and self.outer.intersection(variables([test])) for test in below([fact]))
        ]
        core = [*matches, *self.saved.values()]
        drawn = [event.input for event in loop.body if isinstance(event, Draw)]
        own = [term for term in (*self.carried, *drawn) if term not in written and not term.array]
        counters = [head for head in variables(core) if head in self.carried and head in own and head.width > 1]
        # Templates already speak of a value that is saved or matched as it is.
        disguised = scrambles(core) or (len(counters) > 1 and len(matches) == 1 and matches[0].op == "eq")
        worthwhile = counters and disguised and (matches or len(self.saved) == len(written))
        fuller = [*core, when, *(self.given(self.carried[head].next) for head in counters)]
        choices = ([term for term in variables(roots) if term in own] for roots in (fuller, core) if worthwhile)
        self.sources = next((sources for sources in choices if _are_few(sources)), [])

    def remember(self, names: dict[Term, Name]) -> Ghosts:
        happened, ghosts = variable(1), {source: like(source) for source in self.sources}
        names[happened] = Name("saved")
        self.loop.carried.append(Carried(happened, FALSE, build.or_(happened, self.when)))
        for source, ghost in ghosts.items():
            names[ghost] = Name(f"when_saved({names[source].text})", names[source].signed)
            self.loop.carried.append(Carried(ghost, const(0, ghost.width), build.ite(self.when, source, ghost)))
        then, sayable = Substitution(ghosts), self.outer.union(ghosts).issuperset
        facts = build.conjuncts(self.when) + build.conjuncts(self.given(self.loop.again))
        facts = [then(fact) for fact in facts if sayable(variables([fact]))]
        facts += [build.equal(head, then(value)) for head, value in self.saved.items() if sayable(variables([value]))]
        after = {head: self.given(self.carried[head].next) for head in ghosts if head in self.carried}
        after = {head: then(value) for head, value in after.items() if sayable(variables([value]))}
        untouched = [build.equal(head, self.carried[head].first) for head in self.written]
        guesses = [
            build.implies(happened, build.and_(*facts)),
            *(build.or_(happened, claim) for claim in untouched),
            *(build.implies(happened, claim) for claim in _progress(after, ghosts)),
        ]
        return Ghosts(happened, ghosts, guesses)


def _are_few(sources: list[Term]) -> bool:
    return sum(source.width != 8 for source in sources) <= _MOST_GHOSTS and len(sources) <= _MOST_BYTES


def _progress(after: Written, ghosts: Written) -> Iterator[Term]:
    """The variables have not gone back since: one by one, or as the two digits of a number."""
    buffer = [head for head in after if head.width == 8 and after[head] is ghosts[head]]
    numbers = [head for head in after if head not in buffer or len(buffer) == 1][:_MOST_GHOSTS]
    yield from (build.at_most(after[head], head) for head in numbers)
    for high in numbers:
        stays, lower = build.equal(after[high], high), [low for low in numbers if low is not high and low.width > 1]
        yield from (build.implies(stays, build.at_most(after[low], low)) for low in lower)
        # A key or an IV changes only with its epoch.
        yield build.implies(stays, build.and_(*(build.equal(byte, after[byte]) for byte in buffer)))
        yield from (build.implies(stays, build.equal(low, after[low])) for low in lower if after[low] is ghosts[low])
    yield from (build.at_most(head, after[head]) for head in numbers)


def _settled(condition: Term) -> Written:
    facts = build.conjuncts(condition)
    return dict((fact.args[0], FALSE) if fact.op == "not" else (fact, TRUE) for fact in facts)


def _writes(loop: Loop) -> dict[Term, Written]:
    """The conditions under which an iteration changes numbers or settles a flag for good, with the new values."""
    found: dict[Term, Written] = {}
    for head, _, following in loop.carried:
        if head.width == 1:
            kept, raised = (Substitution({head: value})(following) for value in (TRUE, FALSE))
            if kept is TRUE:
                found.setdefault(raised, {})[head] = TRUE
            elif raised is FALSE:
                found.setdefault(build.not_(kept), {})[head] = FALSE
        elif not head.array:
            when, value = _change(head, following, {})
            if value:
                found.setdefault(when, {})[head] = value
    return dict(sorted(found.items(), key=lambda moment: -len(moment[1])))


def _change(head: Term, term: Term, done: dict[Term, tuple[Term, Term | None]]) -> tuple[Term, Term | None]:
    """When a tree of choices is not the head itself, and what it is then."""
    if term is head:
        return FALSE, None
    if term.op != "ite":
        step = build.subtract(term, head)
        return build.nonzero(step) if step.choices else TRUE, term
    if term not in done:
        (one, then), (other, otherwise) = (_change(head, side, done) for side in term.args[1:])
        value = build.ite(term.args[0], then, otherwise) if then and otherwise else then or otherwise
        done[term] = build.ite(term.args[0], one, other), value
    return done[term]
