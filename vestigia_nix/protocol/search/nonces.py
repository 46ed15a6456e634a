"""Which calls could share their key and nonce with an unequal call. In most models none can.

A reuse is a goal and no value: the term `REUSE.F(k, n)` stands for having two unequal terms `F(k, n, ...)` that
sessions made.
"""

from itertools import combinations_with_replacement

from vestigia_nix.protocol.search.abstraction import Abstraction
from vestigia_nix.protocol.search.strands import Output, Strands
from vestigia_nix.protocol.terms import Term
from vestigia_nix.protocol.theory import has_nonce

_REUSE = "REUSE."


def is_reuse(term: Term) -> bool:
    return term.head.startswith(_REUSE)


class Nonces:
    def __init__(self, strands: Strands, abstraction: Abstraction) -> None:
        self.strands, self.abstraction = strands, abstraction
        self._sessions: dict[int, list[Output]] = {}
        self._repeatable: dict[int, None] = {}  # The indices of the calls that may have a partner.
        first = self._calls(1)
        for one, other in combinations_with_replacement(range(len(first)), 2):
            if self._may_share(first[one].term, first[other].term) and any(
                self._can_collide(first[one].term, self._calls(session)[other].term) for session in (1, 2)
            ):
                self._repeatable |= {one: None, other: None}

    def _calls(self, session: int) -> list[Output]:
        if session not in self._sessions:
            self._sessions[session] = [call for each in self.strands.of(session).values() for call in each.with_nonce]
        return self._sessions[session]

    def _may_share(self, one: Term, other: Term) -> bool:
        same_primitive = one.head.removeprefix(_REUSE) == other.head
        return same_primitive and all(map(self.abstraction.may_unify, one.args[1::-1], other.args[1::-1]))

    def _can_collide(self, one: Term, other: Term) -> bool:
        self.strands.terms.checkpoint()
        unifier = self.strands.unifier
        solutions = map(unifier.empty.then, unifier.solve(tuple(zip(one.args[:2], other.args[:2], strict=True))))
        return any(solved.apply(one) is not solved.apply(other) for solved in solutions)

    def reuse(self, term: Term) -> Term | None:
        """The reuse of a term's key and nonce, unless it cannot happen."""
        if not (self._repeatable and has_nonce(term.head, len(term.args))):
            return None
        reuse = self.strands.terms.call(_REUSE + term.head, term.args[:2])
        return reuse if self.repeatable(reuse, 1) else None

    def repeatable(self, reuse: Term | None, session: int) -> list[Output]:
        """The calls of a session number that may be one of the two terms of this reuse, or of any."""
        calls = self._calls(session)
        return [calls[index] for index in self._repeatable if not reuse or self._may_share(reuse, calls[index].term)]
