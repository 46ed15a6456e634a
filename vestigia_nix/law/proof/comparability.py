"""Which numbers measure the same kind of thing, as in Daikon: those that the law adds, compares or assigns together.

Samples often happen to keep a time below a length. An invariant has no use for that.
"""

from vestigia_nix.law.encoding.summary import Event, loops_in
from vestigia_nix.law.logic.term import Term, below, variables


class Comparability:
    def __init__(self, events: list[Event], roots: list[Term]) -> None:
        self.parents: dict[Term, Term] = {}
        self.known = dict.fromkeys(below(roots))
        for term in self.known:
            self._join([term, *term.args])
        for loop in loops_in(events):
            for carried in loop.carried:
                self._join(list(carried))

    def _join(self, terms: list[Term]) -> None:
        is_access = terms[0].op in ("select", "store")
        numbers = [t for at, t in enumerate(terms) if t.width > 1 and t.op != "const" and not (is_access and at == 2)]
        for number in numbers[1:]:
            if not number.choices:
                self.parents[self._root(number)] = self._root(numbers[0])

    def _root(self, term: Term) -> Term:
        while (parent := self.parents.get(term, term)) is not term:
            self.parents[term] = self.parents.get(parent, parent)
            term = parent
        return term

    def kinds(self, *terms: Term) -> set[Term]:
        """A representative for the kind of each term. One that the law does not compute has those of its variables."""
        found = {self._root(term) for term in terms if term in self.known}
        return found | {self._root(part) for part in variables(term for term in terms if term not in self.known)}

    def __call__(self, one: Term, other: Term) -> bool:
        return not self.kinds(one).isdisjoint(self.kinds(other))
