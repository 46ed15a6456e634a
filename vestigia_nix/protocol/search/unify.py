"""Unification modulo the theory. A destructor is narrowed only when an equation forces the question."""

from collections.abc import Collection, Iterable, Iterator
from itertools import count

from vestigia_nix.protocol.sharing import join_rules
from vestigia_nix.protocol.terms import HAS_PENDING, VARIABLE, Term, Terms, subterms
from vestigia_nix.protocol.theory import JOIN, Pattern, Rule, primitive_of, reductions

Equations = tuple[tuple[Term, Term], ...]


class Substitution:
    __slots__ = ("_done", "bindings", "bound", "terms")

    def __init__(self, terms: Terms, bindings: dict[Term, Term], bound: int) -> None:
        self.terms, self.bindings, self.bound = terms, bindings, bound
        self._done: dict[Term, Term] = {}

    def apply(self, term: Term) -> Term:
        bound = self.bound
        if not term.variables & bound:
            return term
        result = self._done.get(term)
        if result is None:
            if term.args:
                args = tuple([self.apply(arg) if arg.variables & bound else arg for arg in term.args])
                result = self.terms.call(term.head, args)
            else:
                result = self.apply(self.bindings[term])
            self._done[term] = result
        return result

    def all(self, terms: tuple[Term, ...]) -> tuple[Term, ...]:
        return tuple([self.apply(term) for term in terms])

    def then(self, equations: Equations) -> "Substitution":
        """With more bindings, which must be of variables that are still free."""
        bound = self.bound
        for variable, _ in equations:
            bound |= variable.variables
        return Substitution(self.terms, self.bindings | dict(equations), bound)


class Unifier:
    def __init__(self, terms: Terms, sharings: Collection[tuple[int, int]] = ()) -> None:
        """`sharings` has the threshold and the number of shares of each sharing that a join may meet."""
        self.terms, self.sharings = terms, sharings
        self.empty = Substitution(terms, {}, 0)
        self._solved: dict[Equations, list[Equations]] = {}
        self._narrowed: dict[tuple[str, tuple[Term, ...]], list[Equations]] = {}

    @property
    def remembered(self) -> int:
        return len(self._solved)

    def forget(self) -> None:
        self._solved.clear()
        self._narrowed.clear()

    def solve(self, equations: Equations) -> list[Equations]:
        """A complete set of unifiers, each of which binds variables to terms over the variables left free."""
        solutions = self._solved.get(equations)
        if solutions is None:
            found: dict[frozenset[tuple[Term, Term]], Equations] = {}
            for solved in self._solve(list(equations), {}, 0, set()):
                solution = tuple([(variable, solved.apply(variable)) for variable in solved.bindings])
                found.setdefault(frozenset(solution), solution)
            solutions = self._solved[equations] = [()] if frozenset() in found else list(found.values())
        return solutions

    def instance(self, rule: Rule, args: tuple[Term, ...], *patterns: Pattern, bound: int = 0) -> tuple[Term, ...]:
        """Parts of a rule, for applying it to these arguments.

        The arguments determine the values of the rule's variables, so naming the variables after them is as good as
        making them fresh, and lets every result be remembered. One that is `bound` already is passed over: its value
        could hold the very call that is being narrowed.
        """
        terms = self.terms
        given = {part: arg for part, arg in zip(rule.arguments, args, strict=True) if isinstance(part, str)}

        def value_of(name: str) -> Term:
            variables = (terms.atom(VARIABLE, name, key=(rule.arguments, args, name, copy)) for copy in count())
            return given.get(name) or next(variable for variable in variables if not variable.variables & bound)

        return tuple([terms.fill(pattern, value_of) for pattern in patterns])

    def fitting(self, rule: Rule, args: tuple[Term, ...], bound: int = 0) -> Equations | None:
        """The equations under which a rule applies to these arguments; None if their heads already rule it out."""
        if not _may_fit(rule.arguments, args):
            return None
        return tuple(zip(args, self.instance(rule, args, *rule.arguments, bound=bound), strict=True))

    def narrowings(self, head: str, args: tuple[Term, ...]) -> list[Equations]:
        """The ways in which a call reduces, or a check passes."""
        if (head, args) not in self._narrowed:
            fitting = filter(None, (self.fitting(rule, args) for rule in self._rules(head, args)))
            solutions = list(dict.fromkeys(solution for equations in fitting for solution in self.solve(equations)))
            self._narrowed[head, args] = [()] if () in solutions else solutions
        return self._narrowed[head, args]

    def _rules(self, head: str, args: tuple[Term, ...]) -> Iterable[Rule]:
        return join_rules(args, self.sharings) if head == JOIN else reductions(head)

    def _solve(
        self, stack: list[tuple[Term, Term]], bindings: dict[Term, Term], bound: int, seen: set[tuple[Term, Term]]
    ) -> Iterator[Substitution]:
        while stack:
            left, right = stack.pop()
            while left in bindings:
                left = bindings[left]
            while right in bindings:
                right = bindings[right]
            if (left.pending and left.variables & bound) or (right.pending and right.variables & bound):
                so_far = Substitution(self.terms, bindings, bound)
                left, right = so_far.apply(left), so_far.apply(right)
            if left is right:
                continue
            if right.head == VARIABLE and (left.head != VARIABLE or left.serial < right.serial):
                left, right = right, left
            if left.head == VARIABLE:
                if right.variables & bound:
                    right = Substitution(self.terms, bindings, bound).apply(right)
                if not right.variables & left.variables:
                    bindings[left] = right
                    bound |= left.variables
                    continue
                branches = self._erasures(left, right, bound)
            elif left.pending or right.pending:
                branches = self._reductions(left, right, bound) + self._reductions(right, left, bound)
                if left.head == right.head:
                    branches.append(list(zip(left.args, right.args, strict=True)))
            elif left.head != right.head or len(left.args) != len(right.args) or not left.variables | right.variables:
                return
            elif (left, right) in seen:
                continue
            else:
                seen.add((left, right))
                branches = self._decompositions(left, right)
            if not branches:
                return
            for branch in branches[:-1]:
                self.terms.checkpoint()
                yield from self._solve(stack + branch, dict(bindings), bound, set(seen))
            stack += branches[-1]
        yield Substitution(self.terms, bindings, bound)

    def _decompositions(self, left: Term, right: Term) -> list[list[tuple[Term, Term]]]:
        straight = list(zip(left.args, right.args, strict=True))
        wrapper = primitive_of(left.head).commutes
        if not wrapper or any(one is other for one, other in straight):
            return [straight]
        crossed = [
            (one.args[0], self.terms.call(wrapper, other.args[1:])) for one, other in ((left, right), (right, left))
        ]
        one, other = straight[1]
        return [straight, crossed] if one.variables | other.variables else [crossed]

    def _reductions(self, call: Term, value: Term | None, bound: int) -> list[list[tuple[Term, Term]]]:
        """Equations that make a pending call reduce, to `value` if there is one. The last is to be solved first."""
        branches = []
        for rule in self._rules(call.head, call.args) if call.pending else ():
            if rule.result and (equations := self.fitting(rule, call.args, bound)):
                outcome = [(self.instance(rule, call.args, rule.result, bound=bound)[0], value)] if value else []
                branches.append([*outcome, *equations])
        return branches

    def _erasures(self, variable: Term, term: Term, bound: int) -> list[list[tuple[Term, Term]]]:
        """A variable can equal a term that contains it only if destructors reduce it away."""
        if not term.content & HAS_PENDING or _occurs_rigidly(variable, term):
            return []
        calls = [part for part in subterms(term) if part.pending and part.variables & variable.variables]
        return [[(variable, term), *branch] for call in calls for branch in self._reductions(call, None, bound)]


def _may_fit(patterns: tuple[Pattern, ...], args: tuple[Term, ...]) -> bool:
    if len(patterns) != len(args):
        return False
    for pattern, term in zip(patterns, args, strict=True):
        if not (
            isinstance(pattern, str)
            or is_flexible(term)
            or (pattern[0] == term.head and _may_fit(pattern[1], term.args))
        ):
            return False
    return True


def is_flexible(term: Term) -> bool:
    """Whether a substitution can still change its head."""
    return term.pending or term.head == VARIABLE


def rigid_subterms(term: Term) -> Iterator[Term]:
    """The subterms that no reduction can erase."""
    seen = set()
    stack = [term]
    while stack:
        term = stack.pop()
        if term not in seen:
            seen.add(term)
            yield term
            if not term.pending:
                stack.extend(reversed(term.args))


def _occurs_rigidly(variable: Term, term: Term) -> bool:
    return any(part is variable for part in rigid_subterms(term))
