"""Hash-consed terms in normal form, so that equality under the theory is identity."""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from weakref import ref

from vestigia_nix.protocol import sharing, theory
from vestigia_nix.protocol.syntax.tree import Call, Name
from vestigia_nix.protocol.theory import DESTRUCTORS, JOIN, PARTIAL, PRIMITIVES, SYMBOLS, TUPLE, Pattern, Rule

# The heads of terms without arguments. OWN is a value that the attacker made up.
VARIABLE, PUBLIC, PRIVATE, PASSWORD, GENERATED, OWN = "variable", "public", "private", "password", "generated", "own"
# What a term has inside, as bits.
HAS_SECRET, HAS_GENERATED, HAS_PASSWORD, HAS_PENDING = 1, 2, 4, 8
_CONTENT = {PRIVATE: HAS_SECRET, PASSWORD: HAS_SECRET | HAS_PASSWORD, GENERATED: HAS_SECRET | HAS_GENERATED}
_WRAPPERS = {name: row.commutes for name, row in PRIMITIVES.items() if row.commutes}


class Term:
    __slots__ = ("__weakref__", "args", "content", "head", "label", "pending", "serial", "session", "variables")

    head: str
    args: tuple["Term", ...]
    serial: int
    variables: int  # One bit for each variable inside.
    content: int
    pending: bool  # A destructor that has not reduced, but may once its variables have values.
    label: str  # Only without arguments, as is `session`.
    session: int

    def __repr__(self) -> str:
        if self.args:
            return f"{self.head}({', '.join(map(repr, self.args))})"
        return ("?" if self.head == VARIABLE else "") + self.label + (f"#{self.session}" if self.session else "")


class Terms:
    """The terms of one model."""

    def __init__(self, checkpoint: Callable[[], None] = lambda: None) -> None:
        """Long computations call `checkpoint` now and then, so that it can stop them by raising an exception."""
        self.checkpoint = checkpoint
        self._calls: dict[tuple[str, tuple[Term, ...]], Term] = {}
        self._atoms: dict[object, Term] = {}
        self._serials = count()
        self.variables: list[Term] = []
        self.nil = self.atom(PUBLIC, "nil")
        self.uncommitted = self.atom(PUBLIC, "not committed")

    def __len__(self) -> int:
        return len(self._calls)

    def sweep(self) -> None:
        """Forgets the terms that nothing else refers to."""
        gc.collect()  # Or which terms survive, and so the order of the search, would depend on the process's past.
        references = [ref(term) for term in self._calls.values() if term.args]
        try:
            self._keep_only(references)
        except BaseException:  # The time-out may strike anywhere, and the attacks found so far are still to be told.
            self._keep_only(references)
            raise

    def _keep_only(self, references: list[ref[Term]]) -> None:
        self._calls.clear()
        self._calls.update({(term.head, term.args): term for reference in references if (term := reference())})

    def atom(self, head: str, label: str, session: int = 0, *, key: object = None) -> Term:
        key = key or (head, label, session)
        term = self._atoms.get(key)
        if term is None:
            term = Term()
            term.head, term.args, term.label, term.session = head, (), label, session
            term.serial, term.content, term.pending = next(self._serials), _CONTENT.get(head, 0), False
            term.variables = 0
            if head == VARIABLE:
                term.variables = 1 << len(self.variables)
                self.variables.append(term)
            self._atoms[key] = term
        return term

    def call(self, head: str, args: tuple[Term, ...]) -> Term:
        term = self._calls.get((head, args))
        if term is None:
            term = self._calls[head, args] = self._normal_form(head, args)
        return term

    def _normal_form(self, head: str, args: tuple[Term, ...]) -> Term:
        if head in DESTRUCTORS:
            for rule in reductions(head, args):
                if rule.result and (values := match(rule, args)) is not None:
                    return self.fill(rule.result, values.__getitem__)
        elif head in _WRAPPERS and args[0].head == _WRAPPERS[head] and args[0].args[0].serial > args[1].serial:
            return self.call(head, self.variants(head, args)[1])
        variables = content = 0
        for argument in args:
            variables |= argument.variables
            content |= argument.content
        term = Term()
        term.head, term.args, term.serial, term.variables = head, args, next(self._serials), variables
        if not term.serial & 255:
            self.checkpoint()
        term.pending = pending = variables != 0 and head in DESTRUCTORS
        term.content = content | HAS_PENDING if pending else content
        return term

    def variants(self, head: str, args: tuple[Term, ...]) -> list[tuple[Term, ...]]:
        """The argument lists that give the same term: two for a Diffie-Hellman secret, else one."""
        if args[0].head != _WRAPPERS.get(head):
            return [args]
        return [args, (self.call(args[0].head, args[1:]), args[0].args[0])]

    def fill(self, pattern: Pattern, value_of: Callable[[str], Term]) -> Term:
        if isinstance(pattern, str):
            return self.nil if pattern == "nil" else value_of(pattern)
        return self.call(pattern[0], tuple([self.fill(part, value_of) for part in pattern[1]]))

    def arguments(
        self, call: Call, values: Mapping[str, Term], visit: Callable[[Call, tuple[Term, ...]], object] | None = None
    ) -> tuple[Term, ...]:
        """Evaluates a call's arguments, and shows `visit` each call on the way, innermost first."""
        args = tuple(
            [
                values[argument.key]
                if isinstance(argument, Name)
                else self.call(symbols_of(argument)[0], self.arguments(argument, values, visit))
                for argument in call.arguments
            ]
        )
        if call.primitive == PARTIAL and len(args) == 4:
            args += (self.validity(*args[1:3]),)
        elif call.sharing:
            args += (self.call(sharing.POLYNOMIAL, (self.atom(PRIVATE, f"sharing {call.span.start}"), args[0])),)
        if visit:
            visit(call, args)
        return args

    def outputs(self, call: Call, args: tuple[Term, ...], names: Sequence[str]) -> dict[str, Term]:
        return {name: self.call(symbol, args) for name, symbol in zip(names, symbols_of(call), strict=False)}

    def is_committed(self, nonce: Term, commitments: Term) -> bool:
        return self.call("PUBKEY", (nonce,)) in leaves(commitments)

    def validity(self, nonce: Term, commitments: Term) -> Term:
        """The last argument of a partial signature: `nil` if its nonce is committed to, and a variable while open."""
        if self.is_committed(nonce, commitments):
            return self.nil
        if nonce.variables | commitments.variables:
            return self.atom(VARIABLE, "validity", key=("validity", nonce, commitments))
        return self.uncommitted


def symbols_of(call: Call) -> list[str]:
    if call.sharing:
        return sharing.symbols(*call.sharing)
    return SYMBOLS[JOIN if call.primitive == "SHAMIR_JOIN" else call.primitive]


def reductions(head: str, args: tuple[Term, ...]) -> Iterable[Rule]:
    """The rules that may apply to a call as it stands."""
    return sharing.join_rules(args) if head == JOIN else theory.reductions(head)


def match(rule: Rule, args: tuple[Term, ...]) -> dict[str, Term] | None:
    values: dict[str, Term] = {}
    return values if _match(rule.arguments, args, values) else None


def _match(patterns: tuple[Pattern, ...], args: tuple[Term, ...], values: dict[str, Term]) -> bool:
    if len(patterns) != len(args):
        return False
    for pattern, term in zip(patterns, args, strict=False):
        if isinstance(pattern, str):
            if values.setdefault(pattern, term) is not term or (pattern == "nil" and not _is_nil(term)):
                return False
        elif pattern[0] != term.head or not _match(pattern[1], term.args, values):
            return False
    return True


def _is_nil(term: Term) -> bool:
    return term.head == PUBLIC and term.label == "nil"


def passes(head: str, args: tuple[Term, ...]) -> bool:
    return any(match(rule, args) is not None for rule in reductions(head, args))


def is_transparent(term: Term) -> bool:
    """Whether knowing the term is the same as knowing its arguments: for a tuple, or under a key that is no secret."""
    if term.head == TUPLE:
        return True
    if not term.args or not _is_public(term.args[0]) or term.pending or term.head == PARTIAL:
        return False
    hidden = {argument for argument in term.args if not _is_public(argument)}
    for rule in theory.deconstructions(term.head, len(term.args)):
        values = None if rule.condition else match(rule, term.args)
        if values and isinstance(rule.result, str) and all(_is_public(values[str(need)]) for need in rule.needs):
            hidden.discard(values[rule.result])
    return not hidden


def _is_public(term: Term) -> bool:
    return not (term.variables or term.content)


def leaves(term: Term) -> list[Term]:
    """The distinct parts of a tuple and of the tuples in it. Any other term is its own only leaf."""
    found, queue = {term: None}, [term]
    for each in queue:
        for part in each.args if each.head == TUPLE else ():
            if part not in found:
                found[part] = None
                queue.append(part)
    return [each for each in found if each.head != TUPLE]


def subterms(*roots: Term) -> Iterator[Term]:
    """Each distinct subterm once, the roots included."""
    seen = set()
    stack = list(reversed(roots))
    while stack:
        term = stack.pop()
        if term not in seen:
            seen.add(term)
            yield term
            stack.extend(reversed(term.args))
