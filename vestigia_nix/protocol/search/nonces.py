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
        indices = range(len(self.calls(1)))
        self._pairs = [pair for pair in combinations_with_replacement(indices, 2) if self._can_collide(*pair)]
        self.repeatable = list(dict.fromkeys(self.calls(1)[index].term for pair in self._pairs for index in pair))

    def calls(self, session: int) -> list[Output]:
        """Those with a nonce. A call has the same index in every session."""
        if session not in self._sessions:
            self._sessions[session] = [call for each in self.strands.of(session).values() for call in each.with_nonce]
        return self._sessions[session]

    def _may_share(self, one: Term, other: Term) -> bool:
        same_primitive = one.head.removeprefix(_REUSE) == other.head
        return same_primitive and all(map(self.abstraction.may_unify, one.args[1::-1], other.args[1::-1]))

    def _can_collide(self, index: int, other_index: int) -> bool:
        self.strands.terms.checkpoint()
        unifier, one = self.strands.unifier, self.calls(1)[index].term
        for session in (1, 2) if self._may_share(one, self.calls(1)[other_index].term) else ():
            other = self.calls(session)[other_index].term
            solutions = map(unifier.empty.then, unifier.solve(tuple(zip(one.args[:2], other.args[:2], strict=True))))
            if any(solved.apply(one) is not solved.apply(other) for solved in solutions):
                return True
        return False

    def reuse(self, term: Term) -> Term | None:
        """The reuse of a term's key and nonce, unless it cannot happen."""
        if not (self._pairs and has_nonce(term.head, len(term.args))):
            return None
        reuse = self.strands.terms.call(_REUSE + term.head, term.args[:2])
        return reuse if self.pairs(reuse) else None

    def pairs(self, reuse: Term) -> list[tuple[int, int]]:
        """The indices of each two calls that may make this reuse."""
        calls = self.calls(1)
        return [pair for pair in self._pairs if all(self._may_share(reuse, calls[index].term) for index in pair)]
