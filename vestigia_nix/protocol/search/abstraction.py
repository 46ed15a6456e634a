"""May-unify: whether two terms could be equal, with every variable a wildcard and session numbers ignored."""

from vestigia_nix.protocol.search.unify import Unifier, is_flexible
from vestigia_nix.protocol.terms import GENERATED, HAS_GENERATED, VARIABLE, Term
from vestigia_nix.protocol.theory import DESTRUCTORS, primitive_of, unblinding


class Abstraction:
    def __init__(self, unifier: Unifier, *, blinds: bool) -> None:
        self.unifier, self.blinds = unifier, blinds
        self._unifiable: dict[tuple[Term, Term], bool] = {}
        self._abstracted: dict[Term, Term] = {}
        self._wildcard = unifier.terms.atom(VARIABLE, "wildcard")

    def of(self, term: Term) -> Term:
        """A term that may unify with all that this one may. Many terms share it, and so share what is known of it."""
        if not (term.variables or term.content & HAS_GENERATED) or term.head in DESTRUCTORS:
            return term
        abstract = self._abstracted.get(term)
        if abstract is None:
            terms = self.unifier.terms
            if term.args:
                args = [self._wildcard if is_flexible(argument) else self.of(argument) for argument in term.args]
                abstract = terms.call(term.head, tuple(args))
            else:
                abstract = self._wildcard if term.variables else terms.atom(GENERATED, term.label, 1)
            self._abstracted[term] = abstract
        return abstract

    def forget(self) -> None:
        self._abstracted.clear()
        self._unifiable.clear()

    def may_unify(self, one: Term, other: Term) -> bool:
        return one is other or is_flexible(one) or is_flexible(other) or self.may_unify_rigidly(one, other)

    def may_unify_rigidly(self, one: Term, other: Term) -> bool:
        """Without a change to either head."""
        if one.head != other.head or len(one.args) != len(other.args):
            return False
        if not one.args:
            return one.label == other.label
        unifiable = self._unifiable.get((one, other))
        if unifiable is None:
            unifiable = True
            for left, right in zip(one.args, other.args, strict=True):
                if not self.may_unify(left, right):
                    unifiable = False
                    break
            if not unifiable and (wrapper := primitive_of(one.head).commutes):
                wrapped = [self.unifier.terms.call(wrapper, term.args[1:]) for term in (other, one)]
                unifiable = self.may_unify(one.args[0], wrapped[0]) and self.may_unify(other.args[0], wrapped[1])
            self._unifiable[one, other] = unifiable
        return unifiable

    def may_unblind(self, term: Term, goal: Term) -> bool:
        if not self.blinds or term.head != goal.head or not term.variables or not (rule := unblinding(term.head)):
            return False
        return self.may_unify(term.args[0], goal.args[0]) and bool(self.unifier.fitting(rule, term.args))
