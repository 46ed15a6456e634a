"""What the attacker knows of concrete terms, and by which rule it knows each."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import NamedTuple

from vestigia_nix.protocol.model import Step
from vestigia_nix.protocol.terms import OWN, PUBLIC, Term, Terms, leaves, match
from vestigia_nix.protocol.theory import (
    PARTIAL,
    REUSED,
    TUPLE,
    WEAK,
    checks_on,
    deconstructions,
    primitive_of,
    unblinding,
)

# The rules that make a term, and those that come by one in other ways. WEAK and REUSED are among the latter.
BUILD, FORGE, MAUL, FORGE_REUSED, JOIN = "build", "forge", "maul", "forge-reused", "join"
GIVEN, SEEN, OPEN, GUESS, INTERPOLATE = "given", "seen", "open", "guess", "interpolate"


class Derivation(NamedTuple):
    rule: str
    premises: tuple[Term, ...] = ()
    seen: tuple[Step, int] | None = None  # The step and the session that published it.


class Deconstruction(NamedTuple):
    result: Term
    derivation: Derivation


class Knowledge:
    def __init__(self, terms: Terms, *, blinds: bool) -> None:
        self.terms, self.blinds = terms, blinds
        self.held: dict[Term, Derivation] = {}  # Seen, or taken out of what was seen.
        self.opened: dict[Deconstruction, None] = {}  # Also those that gave nothing new.
        self.weaknesses: dict[tuple[str, str, Term], None] = {}  # Capability, primitive and subject.
        self.sharings: dict[tuple[Term, ...], int] = {}  # The shares that sessions have dealt, and their threshold.
        self.may_build: Callable[[Term], bool] = lambda term: True
        self._by_nonce: dict[tuple[object, ...], dict[Term, None]] = {}  # What sessions made under a key and nonce.
        self._reused: dict[tuple[object, ...], tuple[Term, ...]] = {}
        self._made: dict[Term, Derivation] = {}
        self._missing: set[Term] = set()
        self._locked: list[Deconstruction] = []

    def fork(self) -> "Knowledge":
        """A copy that can learn more without changing this one."""
        other = copy(self)
        other.held, other.opened, other._reused = dict(self.held), dict(self.opened), dict(self._reused)
        other._made, other._missing, other._locked = dict(self._made), set(), list(self._locked)
        return other

    def note_nonces(self, computed: list[Term]) -> None:
        for term in computed:
            self._by_nonce.setdefault(_key_and_nonce(term), {})[term] = None

    def learn(self, term: Term, derivation: Derivation) -> None:
        if term in self.held:
            return
        self.held[term] = derivation
        self._missing.clear()
        for rule in deconstructions(term.head, len(term.args)):
            applies = self.blinds or rule != unblinding(term.head)
            if applies and rule.result and (values := match(rule, term.args)) is not None:
                result, *needs = (self.terms.fill(part, values.__getitem__) for part in (rule.result, *rule.needs))
                self._locked.append(Deconstruction(result, Derivation(rule.condition or OPEN, (term, *needs))))

    def close(self) -> None:
        """Takes terms apart, and joins shares, until nothing new comes of it."""
        size = -1
        while size != len(self.opened) + len(self._reused):
            self.terms.checkpoint()
            size = len(self.opened) + len(self._reused)
            self._missing.clear()
            self._find_reused_nonces()
            queue, self._locked = self._locked, []
            while queue:
                candidate = queue.pop()
                if unlocked := self._unlocked(candidate):
                    locked = len(self._locked)
                    self.opened[unlocked] = None
                    self.learn(*unlocked)
                    queue += self._locked[locked:]
                    del self._locked[locked:]
                else:
                    self._locked.append(candidate)
            for candidate in list(self._joins()):
                self.opened[candidate] = None
                self.learn(*candidate)

    def _unlocked(self, candidate: Deconstruction) -> Deconstruction | None:
        rule, (term, *needs), _ = candidate.derivation
        if rule == REUSED:
            pair = self._reused.get(_key_and_nonce(term))
            return (
                Deconstruction(candidate.result, Derivation(REUSED, tuple(dict.fromkeys((term, *pair)))))
                if pair
                else None
            )
        is_allowed = rule == OPEN or self._is(WEAK, term, term)
        return candidate if is_allowed and all(self.derive(need) for need in needs) else None

    def _find_reused_nonces(self) -> None:
        for key, computed in self._by_nonce.items():
            if len(computed) > 1 and key not in self._reused:
                known = [term for term in computed if self.derive(term)]
                if len(known) > 1:
                    self._reused[key] = tuple(known[:2])
                    self._missing.clear()

    def _joins(self) -> Iterator[Deconstruction]:
        for shares, threshold in self.sharings.items():
            secret, polynomial = shares[0].args
            held = tuple(share for share in shares if share in self.held)
            if len(held) >= threshold:
                yield Deconstruction(secret, Derivation(JOIN, held[:threshold]))
            keys = [[self.terms.call("PUBKEY", (share,))] for share in shares]
            if self.derive(secret):
                if len(held) >= threshold - 1:
                    yield Deconstruction(polynomial, Derivation(INTERPOLATE, (secret, *held[: threshold - 1])))
            elif known := self._enough(keys, threshold):
                yield Deconstruction(self.terms.call("PUBKEY", (secret,)), Derivation(JOIN, known))
            for partial in self.held:
                is_ours = partial.head == PARTIAL and partial.args[0] in shares
                if is_ours and (known := self._partials(shares, *partial.args[2:4])):
                    yield Deconstruction(self.terms.call("SIGN", (secret, partial.args[3])), Derivation(JOIN, known))

    def _partials(self, shares: tuple[Term, ...], commitments: Term, message: Term) -> tuple[Term, ...]:
        nonces = [leaf.args[0] for leaf in leaves(commitments) if leaf.head == "PUBKEY"]
        partials = [
            [self.terms.call(PARTIAL, (share, nonce, commitments, message, self.terms.nil)) for nonce in nonces]
            for share in shares
        ]
        return self._enough(partials, self.sharings[shares])

    def _enough(self, alternatives: list[list[Term]], count: int) -> tuple[Term, ...]:
        """So many known terms, each from a different list; nothing if there are fewer."""
        known = [term for terms in alternatives if (term := next(filter(self.derive, terms), None))]
        return tuple(known[:count]) if len(known) >= count else ()

    def derive(self, term: Term) -> Derivation | None:
        """How the attacker first came by a term, if it can."""
        if term.head in (PUBLIC, OWN):
            return Derivation(GIVEN)
        found = self._made.get(term) or self.held.get(term)
        if found or term in self._missing:
            return found
        for derivation in self.constructions(term):
            self._made[term] = derivation
            return derivation
        self._missing.add(term)
        return None

    def constructions(self, term: Term) -> list[Derivation]:
        """The ways to make a term, rather than find it."""
        if not term.args or (term.head == PARTIAL and term.args[4] is not self.terms.validity(*term.args[1:3])):
            return []
        ways = [Derivation(BUILD, args) for args in self.terms.variants(term.head, term.args) if self.may_build(term)]
        if self._is("forgeable", term, term.args[0]):
            ways.append(Derivation(FORGE, term.args[1:]))
        for capability, _, model in self.weaknesses:
            same_key = capability == "malleable" and model.head == term.head and model.args[0] is term.args[0]
            if same_key and model in self.held:
                ways.append(Derivation(MAUL, (model, *term.args[1:])))
        if self._reused and (pair := self._reused.get(_key_and_nonce(term))):
            ways.append(Derivation(FORGE_REUSED, (*pair, *term.args[2:])))
        for shares in self.sharings if term.head == "SIGN" else ():
            own_commitment = self.terms.call("PUBKEY", (self.terms.nil,))
            if shares[0].args[0] is term.args[0] and (known := self._partials(shares, own_commitment, term.args[1])):
                ways.append(Derivation(JOIN, known))
        return [way for way in ways if all([self.derive(premise) for premise in way.premises])]  # noqa: C419

    def checks(self, term: Term) -> Iterator[tuple[Term, ...]]:
        """For each check that the attacker can run on a term and see pass, its other inputs."""
        for rule in checks_on(term.head, len(term.args)):
            if (values := match(rule, term.args)) is not None:
                inputs = tuple(self.terms.fill(need, values.__getitem__) for need in rule.needs)
                if all(map(self.derive, inputs)):
                    yield inputs

    def _is(self, capability: str, term: Term, subject: Term) -> bool:
        return (capability, primitive_of(term.head).name, subject) in self.weaknesses

    def nesting(self, term: Term, measured: dict[Term, int]) -> int:
        """How many calls deep the attacker has to build, tuples aside, to get a term from those that it holds."""
        if term not in measured:
            ways = [] if term in self.held else self.constructions(term)
            depths = [max([self.nesting(premise, measured) for premise in way.premises]) for way in ways]
            measured[term] = min(depths) + (0 if term.head == TUPLE else 1) if depths else 0
        return measured[term]


def _key_and_nonce(term: Term) -> tuple[object, ...]:
    return term.head, *term.args[:2]
