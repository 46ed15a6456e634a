"""What the attacker knows of concrete terms, and by which rule it knows each."""

from typing import NamedTuple

from vestigia_nix.protocol.model import Step
from vestigia_nix.protocol.terms import HAS_PASSWORD, OWN, PASSWORD, PUBLIC, Term, Terms, forbidden_argument, match
from vestigia_nix.protocol.theory import PRIMITIVE_OF, TUPLE, openings

# The rules that make a term from its arguments. The others are given, seen, open, weak and guess.
BUILD, FORGE, MAUL = "build", "forge", "maul"


class Derivation(NamedTuple):
    rule: str
    premises: tuple[Term, ...] = ()
    seen: tuple[Step, int] | None = None  # The step and the session that published it.


class _Opening(NamedTuple):
    result: Term
    derivation: Derivation


class Knowledge:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.held: dict[Term, Derivation] = {}  # Seen, or taken out of what was seen.
        self.weaknesses: dict[tuple[str, str, Term], None] = {}  # Capability, primitive and subject.
        self._made: dict[Term, Derivation] = {}
        self._missing: set[Term] = set()
        self._locked: list[_Opening] = []
        self._with_password: list[Term] = []

    def learn(self, term: Term, derivation: Derivation) -> None:
        if term in self.held:
            return
        self.held[term] = derivation
        self._missing.clear()
        if not term.args:
            return
        if term.content & HAS_PASSWORD:
            self._with_password.append(term)
        for rule in openings(term.head, len(term.args)):
            if rule.result and (values := match(rule, term.args)) is not None:
                result, *needs = (self.terms.fill(part, values.__getitem__) for part in (rule.result, *rule.needs))
                self._locked.append(_Opening(result, Derivation("weak" if rule.weak else "open", (term, *needs))))

    def close(self) -> None:
        """Takes terms apart, and guesses passwords, until nothing new comes of it."""
        self._missing.clear()
        size = -1
        while size != len(self.held):
            size = len(self.held)
            locked, self._locked = self._locked, []
            for opening in locked:
                term, *needs = opening.derivation.premises
                allowed = opening.derivation.rule == "open" or self._is("weak", term, term)
                if allowed and all(self.derive(need) for need in needs):
                    self.learn(*opening)
                else:
                    self._locked.append(opening)
            tried: set[Term] = set()
            for term in self._with_password:
                self._guess(term, (term,), tried)

    def _guess(self, term: Term, premises: tuple[Term, ...], tried: set[Term]) -> None:
        if term in tried or not term.content & HAS_PASSWORD:
            return
        tried.add(term)
        if term.head == PASSWORD:
            self.learn(term, Derivation("guess", premises))
        elif not PRIMITIVE_OF[term.head].resists_guessing:
            for args in self.terms.spellings(term.head, term.args):
                for position, argument in enumerate(args):
                    others = args[:position] + args[position + 1 :]
                    if argument.content & HAS_PASSWORD and all(self.derive(other) for other in others):
                        self._guess(argument, premises + others, tried)

    def derive(self, term: Term) -> Derivation | None:
        """How the attacker first came by a term, if it can."""
        if term.head in (PUBLIC, OWN):
            return Derivation("given")
        found = self._made.get(term) or self.held.get(term)
        if found or term in self._missing:
            return found
        for derivation in self.constructions(term):
            self._made[term] = derivation
            return derivation
        self._missing.add(term)
        return None

    def constructions(self, term: Term) -> list[Derivation]:
        """The ways to make a term from its arguments."""
        if not term.args:
            return []
        spellings = self.terms.spellings(term.head, term.args)
        ways = [Derivation(BUILD, args) for args in spellings if forbidden_argument(term.head, args) is None]
        if self._is("forgeable", term, term.args[0]):
            ways.append(Derivation(FORGE, term.args[1:]))
        for capability, _, model in self.weaknesses:
            same_key = capability == "malleable" and model.head == term.head and model.args[0] is term.args[0]
            if same_key and model in self.held:
                ways.append(Derivation(MAUL, (model, *term.args[1:])))
        return [way for way in ways if all([self.derive(premise) for premise in way.premises])]  # noqa: C419

    def _is(self, capability: str, term: Term, subject: Term) -> bool:
        return (capability, PRIMITIVE_OF[term.head].name, subject) in self.weaknesses

    def nesting(self, term: Term, measured: dict[Term, int]) -> int:
        """How many calls deep the attacker has to build, tuples aside, to get a term from those that it holds."""
        if term not in measured:
            ways = [] if term in self.held else self.constructions(term)
            depths = [
                (term.head != TUPLE) + max([self.nesting(premise, measured) for premise in way.premises])
                for way in ways
            ]
            measured[term] = min(depths, default=0)
        return measured[term]
