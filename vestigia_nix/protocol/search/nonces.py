"""Which calls could share their key and nonce with an unequal call. In most models none can."""

from itertools import combinations_with_replacement

from vestigia_nix.protocol.model import NEVER
from vestigia_nix.protocol.search.abstraction import Abstraction
from vestigia_nix.protocol.search.strands import Output, Strands
from vestigia_nix.protocol.terms import Term
from vestigia_nix.protocol.theory import has_nonce


class Nonces:
    def __init__(self, strands: Strands, abstraction: Abstraction) -> None:
        self.strands, self.abstraction = strands, abstraction
        self._phases: dict[int, int] = {}  # For the index of a call, the first phase in which it may have a partner.
        first = self._calls(1)
        for one, other in combinations_with_replacement(range(len(first)), 2):
            if self._may_share(first[one].term, first[other].term) and any(
                self._can_collide(first[one].term, self._calls(session)[other].term) for session in (1, 2)
            ):
                phase = max(first[one].step.phase, first[other].step.phase)
                self._phases |= {index: min(phase, self._phases.get(index, NEVER)) for index in (one, other)}
        self._repeatable = [(first[index].term, phase) for index, phase in self._phases.items()]

    def _calls(self, session: int) -> list[Output]:
        return [call for strand in self.strands.of(session).values() for call in strand.with_nonce]

    def _may_share(self, one: Term, other: Term) -> bool:
        return one.head == other.head and all(map(self.abstraction.may_unify, one.args[1::-1], other.args[1::-1]))

    def _can_collide(self, one: Term, other: Term) -> bool:
        unifier = self.strands.unifier
        solutions = map(unifier.empty.then, unifier.solve(tuple(zip(one.args[:2], other.args[:2], strict=True))))
        return any(solved.apply(one) is not solved.apply(other) for solved in solutions)

    def may_repeat(self, term: Term) -> int:
        """The first phase in which a term's key and nonce may have been used twice."""
        if not (self._repeatable and has_nonce(term.head, len(term.args))):
            return NEVER
        return min((phase for call, phase in self._repeatable if self._may_share(term, call)), default=NEVER)

    def repeatable(self, term: Term, session: int) -> list[Output]:
        """The calls of a session number that may have a partner, and may have the term's key and nonce."""
        calls = self._calls(session)
        return [calls[index] for index in self._phases if self._may_share(term, calls[index].term)]
