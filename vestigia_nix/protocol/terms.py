"""Hash-consed terms in normal form, so that equality under the theory is identity."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from weakref import WeakValueDictionary

from vestigia_nix.protocol import theory
from vestigia_nix.protocol.syntax.tree import Call, Name
from vestigia_nix.protocol.theory import DESTRUCTORS, PRIMITIVE_OF, SYMBOLS, Pattern, Rule

# The heads of terms without arguments. OWN is a value that the attacker made up.
VARIABLE, PUBLIC, PRIVATE, PASSWORD, GENERATED, OWN = "variable", "public", "private", "password", "generated", "own"
# What a term has inside, as bits.
HAS_SECRET, HAS_GENERATED, HAS_PASSWORD, HAS_PENDING = 1, 2, 4, 8
_CONTENT = {PRIVATE: HAS_SECRET, PASSWORD: HAS_SECRET | HAS_PASSWORD, GENERATED: HAS_SECRET | HAS_GENERATED}
_WRAPPERS = {symbol: row.commutes for symbol, row in PRIMITIVE_OF.items() if row.commutes}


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
        return f"{'?' * (self.head == VARIABLE)}{self.label}{f'#{self.session}' if self.session else ''}"


class Terms:
    """The terms of one model."""

    def __init__(self) -> None:
        self._calls: dict[tuple[str, tuple[Term, ...]], Term] = {}
        self._atoms: dict[object, Term] = {}
        self._serials = count()
        self.variables: list[Term] = []
        self.nil = self.atom(PUBLIC, "nil")

    def __len__(self) -> int:
        return len(self._calls)

    def sweep(self) -> None:
        """Forgets the terms that nothing else refers to."""
        survivors: WeakValueDictionary[tuple[str, tuple[Term, ...]], Term] = WeakValueDictionary()
        survivors.update(self._calls)
        self._calls.clear()
        self._calls.update(survivors)

    def atom(self, head: str, label: str, session: int = 0, *, key: object = None) -> Term:
        key = key or (head, label, session)
        term = self._atoms.get(key)
        if term is None:
            term = self._atoms[key] = Term()
            term.head, term.args, term.label, term.session = head, (), label, session
            term.serial, term.content, term.pending, term.variables = (
                next(self._serials),
                _CONTENT.get(head, 0),
                False,
                0,
            )
            if head == VARIABLE:
                term.variables = 1 << len(self.variables)
                self.variables.append(term)
        return term

    def call(self, head: str, args: tuple[Term, ...]) -> Term:
        term = self._calls.get((head, args))
        if term is None:
            term = self._calls[head, args] = self._normal_form(head, args)
        return term

    def _normal_form(self, head: str, args: tuple[Term, ...]) -> Term:
        if head in DESTRUCTORS:
            for rule in theory.reductions(head):
                if rule.result and (values := match(rule, args)) is not None:
                    return self.fill(rule.result, values.__getitem__)
        elif head in _WRAPPERS and args[0].head == _WRAPPERS[head] and args[0].args[0].serial > args[1].serial:
            return self.call(head, self.spellings(head, args)[1])
        variables = content = 0
        for argument in args:
            variables |= argument.variables
            content |= argument.content
        term = Term()
        term.head, term.args, term.serial, term.variables = head, args, next(self._serials), variables
        term.pending = pending = variables != 0 and head in DESTRUCTORS
        term.content = content | HAS_PENDING if pending else content
        return term

    def spellings(self, head: str, args: tuple[Term, ...]) -> list[tuple[Term, ...]]:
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
                else self.call(argument.primitive, self.arguments(argument, values, visit))
                for argument in call.arguments
            ]
        )
        if visit:
            visit(call, args)
        return args

    def outputs(self, call: Call, args: tuple[Term, ...], names: Sequence[str]) -> dict[str, Term]:
        return {name: self.call(symbol, args) for name, symbol in zip(names, SYMBOLS[call.primitive], strict=False)}


def match(rule: Rule, args: tuple[Term, ...]) -> dict[str, Term] | None:
    values: dict[str, Term] = {}
    return values if _match(rule.arguments, args, values) else None


def _match(patterns: tuple[Pattern, ...], args: tuple[Term, ...], values: dict[str, Term]) -> bool:
    if len(patterns) != len(args):
        return False
    for pattern, term in zip(patterns, args, strict=False):
        if isinstance(pattern, str):
            if values.setdefault(pattern, term) is not term:
                return False
        elif pattern[0] != term.head or not _match(pattern[1], term.args, values):
            return False
    return True


def passes(primitive: str, args: tuple[Term, ...]) -> bool:
    return any(match(rule, args) is not None for rule in theory.reductions(primitive))


def forbidden_argument(head: str, args: tuple[Term, ...]) -> int | None:
    """The position of the first argument whose head this primitive does not take."""
    for position, heads in enumerate(PRIMITIVE_OF[head].forbidden):
        if args[position].args and PRIMITIVE_OF[args[position].head].name in heads:
            return position
    return None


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
