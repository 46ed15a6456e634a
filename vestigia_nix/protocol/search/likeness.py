"""Whether two terms could be equal, with every variable a wildcard and session numbers ignored."""

from vestigia_nix.protocol.search.unify import Unifier, is_flexible
from vestigia_nix.protocol.terms import GENERATED, HAS_GENERATED, VARIABLE, Term
from vestigia_nix.protocol.theory import DESTRUCTORS, PRIMITIVE_OF, unblinding


class Likeness:
    def __init__(self, unifier: Unifier) -> None:
        self.unifier = unifier
        self._alike: dict[tuple[Term, Term], bool] = {}
        self._outlines: dict[Term, Term] = {}
        self._wildcard = unifier.terms.atom(VARIABLE, "wildcard")

    def outline(self, term: Term) -> Term:
        """A term that is alike to all that this one is. Many terms share it, and so share what is known of it."""
        if not (term.variables or term.content & HAS_GENERATED) or term.head in DESTRUCTORS:
            return term
        outline = self._outlines.get(term)
        if outline is None:
            terms = self.unifier.terms
            if term.args:
                args = [self._wildcard if is_flexible(argument) else self.outline(argument) for argument in term.args]
                outline = terms.call(term.head, tuple(args))
            else:
                outline = self._wildcard if term.variables else terms.atom(GENERATED, term.label, 1)
            self._outlines[term] = outline
        return outline

    def forget(self) -> None:
        self._outlines.clear()
        self._alike.clear()

    def alike(self, one: Term, other: Term) -> bool:
        return one is other or is_flexible(one) or is_flexible(other) or self.alike_as_they_stand(one, other)

    def alike_as_they_stand(self, one: Term, other: Term) -> bool:
        """Alike without a change to either head."""
        if one.head != other.head or len(one.args) != len(other.args):
            return False
        if not one.args:
            return one.label == other.label
        alike = self._alike.get((one, other))
        if alike is None:
            alike = True
            for left, right in zip(one.args, other.args, strict=True):
                if not self.alike(left, right):
                    alike = False
                    break
            if not alike and (wrapper := PRIMITIVE_OF[one.head].commutes):
                wrapped = [self.unifier.terms.call(wrapper, term.args[1:]) for term in (other, one)]
                alike = self.alike(one.args[0], wrapped[0]) and self.alike(other.args[0], wrapped[1])
            self._alike[one, other] = alike
        return alike

    def may_unblind(self, term: Term, goal: Term) -> bool:
        if term.head != goal.head or not term.variables or not (rule := unblinding(term.head)):
            return False
        return self.alike(term.args[0], goal.args[0]) and bool(self.unifier.fitting(rule, term.args))
