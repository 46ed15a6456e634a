"""Offline guessing of passwords, after Lowe's "Analysing protocols subject to guessing attacks".

The attacker supposes that it has the passwords and deduces all that it can. A guess is confirmed if that gives some
value in two ways, or passes a check, and the guess went into it: with a wrong guess, the test would come out otherwise.
"""

from collections.abc import Iterator

from vestigia_nix.protocol.replay.knowledge import BUILD, GUESS, INTERPOLATE, OPEN, Derivation, Knowledge
from vestigia_nix.protocol.terms import Term
from vestigia_nix.protocol.theory import primitive_of

_SUPPOSED = Derivation("supposed")


def guess_passwords(knowledge: Knowledge, passwords: list[Term], *, trusts_hashes: bool) -> None:
    """Adds each password whose guess the attacker can confirm, and all that follows from it."""
    while unknown := [password for password in passwords if password not in knowledge.held]:
        supposition = _Supposition(knowledge, unknown, trusts_hashes)
        test = next((test for test in supposition.tests() if supposition.guesses_in(*test)), None)
        if test is None:
            return
        for password in supposition.guesses_in(*test):
            knowledge.learn(password, Derivation(GUESS, supposition.evidence(test)))
        knowledge.close()


class _Supposition:
    def __init__(self, real: Knowledge, passwords: list[Term], trusts_hashes: bool) -> None:
        self.knowledge = real.fork()
        if trusts_hashes:
            self.knowledge.may_build = lambda term: (
                not primitive_of(term.head).resists_guessing or all(map(real.derive, term.args))
            )
        for password in passwords:
            self.knowledge.learn(password, _SUPPOSED)
        self.knowledge.close()
        self._guesses = {password: {password: None} for password in passwords}

    def tests(self) -> Iterator[tuple[Term, ...]]:
        """The inputs of each test that the attacker can run."""
        knowledge = self.knowledge
        for result, derivation in knowledge.opened:
            if derivation.rule == INTERPOLATE:  # Some polynomial fits any guess of the secret.
                continue
            if derivation.rule != OPEN or not primitive_of(derivation.premises[0].head).unauthenticated:
                yield derivation.premises
            if derivation != knowledge.derive(result):
                yield (*derivation.premises, result)
        for term in knowledge.held:
            for way in knowledge.constructions(term):
                # Encrypting again what was decrypted gives the ciphertext back, whatever the key.
                if way.rule != BUILD or not primitive_of(term.head).unauthenticated:
                    yield (term, *way.premises)
            yield from ((term, *inputs) for inputs in knowledge.checks(term))

    def guesses_in(self, *terms: Term) -> dict[Term, None]:
        """The passwords that went into the first derivation of these terms."""
        guesses: dict[Term, None] = {}
        for term in terms:
            if term not in self._guesses:
                self._guesses[term] = self.guesses_in(*self._premises(term))
            guesses |= self._guesses[term]
        return guesses

    def evidence(self, test: tuple[Term, ...]) -> tuple[Term, ...]:
        """The terms that a test starts from, which the attacker has without guessing."""
        queue = list(dict.fromkeys(test))
        for term in queue:
            queue += [each for each in self._premises(term) if self.guesses_in(term) and each not in queue]
        return tuple(sorted((term for term in queue if not self.guesses_in(term)), key=lambda term: not term.args))

    def _premises(self, term: Term) -> tuple[Term, ...]:
        derivation = self.knowledge.derive(term)
        assert derivation
        return derivation.premises
