"""A well-formed model, as one straight-line program for each principal."""

from dataclasses import dataclass, field
from typing import NamedTuple

from vestigia_nix.protocol.syntax.tree import Call, Name, Query, names_in
from vestigia_nix.protocol.terms import GENERATED, PUBLIC, Term, Terms
from vestigia_nix.protocol.theory import PRIMITIVES, SYMBOLS, openings

ASSIGNED = "assigned"
DECLARE, ASSIGN, SEND, RECEIVE, LEAK = "declare", "assign", "send", "receive", "leak"


class Constant(NamedTuple):
    name: Name
    kind: str  # ASSIGNED, or the head of its atom.
    creator: str | None  # Nobody, if it is predeclared.
    call: Call | None = None


class Step(NamedTuple):
    role: str
    place: int  # Among the steps of its role.
    block: int  # The place where its block starts. A block runs without waiting, so the attacker cannot interrupt it.
    action: str
    names: tuple[str, ...]
    phase: int
    line: int
    call: Call | None = None
    peer: str = ""
    sent_at: int = 0  # For a receipt, the place of the peer's sending.
    exposed: tuple[str, ...] = ()  # For a receipt, the names that the attacker supplies.


class Weakness(NamedTuple):
    """An annotation. It holds for a session's values once the session has received what they are computed from."""

    capability: str
    call: Call
    role: str
    phase: int
    ready: int  # How many steps the session must have run.

    def subject(self, terms: Terms, values: dict[str, Term]) -> Term:
        """The key that is forgeable, or the term that is weak or malleable."""
        if self.capability == "forgeable":
            return terms.arguments(self.call._replace(arguments=self.call.arguments[:1]), values)[0]
        args = terms.arguments(self.call, values)
        symbols = SYMBOLS[self.call.primitive]
        return terms.call(next(s for s in symbols if any(rule.weak for rule in openings(s, len(args)))), args)


@dataclass
class Role:
    name: str  # As it was first spelled.
    steps: list[Step] = field(default_factory=list)
    obtains: dict[str, Step] = field(default_factory=dict)

    def block_end(self, place: int) -> int:
        later = (step.place for step in self.steps[place:] if step.block > place)
        return next(later, len(self.steps))


@dataclass
class Model:
    active: bool
    queries: tuple[Query, ...]
    last_phase: int = 0
    roles: dict[str, Role] = field(default_factory=dict)
    constants: dict[str, Constant] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)  # Of all roles, in the order of the file.
    weaknesses: list[Weakness] = field(default_factory=list)
    _dependents: dict[str, set[str]] = field(default_factory=dict)

    def uses(self, role: str, name: str) -> list[int]:
        """The places of a role's assignments that depend on a constant, through anyone's definitions."""
        if name not in self._dependents:
            reached = {name}
            for key, constant in self.constants.items():
                if constant.call and any(used.key in reached for used in names_in(constant.call)):
                    reached.add(key)
            self._dependents[name] = reached - {name}
        dependents = self._dependents[name]
        return [step.place for step in self.roles[role].steps if step.call and step.names[0] in dependents]

    def creator(self, name: str) -> str:
        """Whose copy stands for the constant. Everybody has a predeclared one."""
        return self.constants[name].creator or next(iter(self.roles))

    def has(self, role: str, name: str) -> bool:
        return name in self.roles[role].obtains or self.constants[name].kind == PUBLIC

    def has_after(self, role: str, name: str) -> int:
        """How many steps a session must have run to hold a constant."""
        return 0 if self.constants[name].kind == PUBLIC else self.roles[role].obtains[name].place + 1

    def is_published(self, name: str) -> bool:
        return any(step.action in (SEND, LEAK) and name in step.names for step in self.steps)

    def atom(self, terms: Terms, name: str, session: int) -> Term:
        kind = self.constants[name].kind
        return terms.atom(kind, name, session if kind == GENERATED else 0)

    def public_values(self, terms: Terms) -> dict[str, Term]:
        return {name: self.atom(terms, name, 0) for name, constant in self.constants.items() if constant.kind == PUBLIC}


def is_check(call: Call) -> bool:
    """A `?` on a nested call that cannot fail means nothing."""
    return call.checked and PRIMITIVES[call.primitive].checkable
