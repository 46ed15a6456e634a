"""A well-formed model, as one straight-line program for each principal in each scenario."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from vestigia_nix.protocol.syntax.tree import Call, Name, Query, Tree, names_in
from vestigia_nix.protocol.terms import GENERATED, PUBLIC, Term, Terms
from vestigia_nix.protocol.theory import PRIMITIVES, SYMBOLS, WEAK, deconstructions

ASSIGNED = "assigned"
DECLARE, ASSIGN, SEND, RECEIVE, LEAK = "declare", "assign", "send", "receive", "leak"
NEVER = 1 << 20  # As a phase.
# What a dishonest peer has: its private key, its identity, and a stand-in for a secret that it is given. These are
# public constants, whose names are reserved.
ATTACKER_KEY, ATTACKER_NAME, STAND_IN = "attacker_key", "attacker_name", "attacker_secret"


class Constant(NamedTuple):
    name: Name
    kind: str  # ASSIGNED, or the head of its atom.
    creator: str | None  # A principal. Nobody, if it is predeclared.
    call: Call | None = None  # As it was written, whatever a scenario binds.


class Step(NamedTuple):
    role: str
    place: int  # Among the steps of its role. A principal's roles have the same steps in the same places.
    block: int  # The place where its block starts. A block runs without waiting, so the attacker cannot interrupt it.
    action: str
    names: tuple[str, ...]
    phase: int
    line: int
    call: Call | None = None
    peer: str = ""
    sent_at: int = 0  # For a receipt, the place of the peer's sending.
    exposed: tuple[str, ...] = ()  # For a receipt, the names that the attacker supplies.

    @property
    def guarded(self) -> list[str]:
        """For a receipt, the names that come unchanged from the peer's session of the same number."""
        return [name for name in self.names if name not in self.exposed]

    def head_of_check(self, call: Call) -> str | None:
        """For one of its calls that has a `?`, the symbol that must reduce. On a call that cannot fail, `?` is idle."""
        if not (call.checked and PRIMITIVES[call.primitive].checkable):
            return None
        return SYMBOLS[call.primitive][len(self.names) - 1 if call is self.call else 0]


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
        for symbol in SYMBOLS[self.call.primitive]:
            if any(rule.condition == WEAK for rule in deconstructions(symbol, len(args))):
                return terms.call(symbol, args)
        raise AssertionError(self)


@dataclass
class Role:
    """A principal in one scenario."""

    name: str  # As it was first spelled, and then its suffix.
    principal: str
    suffix: str = ""  # Empty in the first scenario, else such as "@2". Its key and its generated values have it too.
    steps: list[Step] = field(default_factory=list)
    obtains: dict[str, Step] = field(default_factory=dict)
    bindings: dict[str, Name | Call] = field(default_factory=dict)  # Its steps already have these replacements.

    @cached_property
    def mentioned(self) -> set[str]:
        """The names that its calls take, other than those that the attacker supplies."""
        return set(self.computed_from).difference(*(step.exposed for step in self.steps))

    @cached_property
    def computed_from(self) -> dict[str, list[str]]:
        return _computed_from((step.names, step.call) for step in self.steps)


@dataclass
class Scenario:
    """One copy of the model. A model without `scenarios` has one as it is written, and maybe some dishonest peers."""

    roles: dict[str, str]  # For each principal, the key of its role. Made scenarios share roles with the first.
    principal: str | None = None  # Whose names it binds.
    text: str = ""  # Its bindings, as a `scenarios` block would give them.
    corrupt_from: int = NEVER  # The first phase in which the attacker has its peer's key.
    made: bool = False
    has_insider: bool = False  # It was made for a shared key, and not for a public one.


@dataclass
class Model:
    tree: Tree
    queries: tuple[Query, ...]
    last_phase: int = 0
    roles: dict[str, Role] = field(default_factory=dict)
    scenarios: list[Scenario] = field(default_factory=list)
    constants: dict[str, Constant] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)  # Of all roles, in an order in which they can run.
    weaknesses: list[Weakness] = field(default_factory=list)
    warnings: list[tuple[int, str]] = field(default_factory=list)  # Each with its line.
    unpinned: list[str] = field(default_factory=list)  # Who talks to a long-term key that cannot be replaced.
    trusts_password_hashes: bool = True
    _uses: dict[tuple[str, str], list[int]] = field(default_factory=dict, init=False)

    @property
    def active(self) -> bool:
        return self.tree.active

    @cached_property
    def calls(self) -> list[Call]:
        """All that are written, nested ones too."""
        written = {id(each.call): each.call for each in self.constants.values() if each.call}
        return [inner for call in written.values() for inner in call.calls()]

    @cached_property
    def blinds(self) -> bool:
        """Whether signatures are of a kind that can be blinded."""
        return any(call.primitive in ("BLIND", "UNBLIND") for call in self.calls)

    def uses(self, role: str, name: str) -> list[int]:
        """The places of a role's assignments that depend on a constant; if none does, through anyone's definitions."""
        if (role, name) not in self._uses:
            steps = self.roles[role].obtains
            reached = _dependents(name, self.roles[role].computed_from) or _dependents(name, self._computed_from)
            self._uses[role, name] = sorted({steps[key].place for key in reached if key in steps and steps[key].call})
        return self._uses[role, name]

    @cached_property
    def _computed_from(self) -> dict[str, list[str]]:
        return _computed_from(((key,), each.call) for key, each in self.constants.items())

    def has(self, role: str, name: str) -> bool:
        return name in self.roles[role].obtains or self.constants[name].kind == PUBLIC

    def has_after(self, role: str, name: str) -> int:
        """How many steps a session must have run to hold a constant."""
        return 0 if self.constants[name].kind == PUBLIC else self.roles[role].obtains[name].place + 1

    def route(self, role: str, name: str) -> list[Step]:
        """The receipts by which a constant reaches a role, the last one first."""
        receipts = []
        while (step := self.roles[role].obtains.get(name)) and step.action == RECEIVE:
            receipts.append(step)
            role = step.peer
        return receipts

    def sending(self, receipt: Step) -> Step:
        return self.roles[receipt.peer].steps[receipt.sent_at]

    def atom(self, terms: Terms, name: str, role: str, session: int) -> Term:
        kind = self.constants[name].kind
        return (
            terms.atom(kind, name + self.roles[role].suffix, session) if kind == GENERATED else terms.atom(kind, name)
        )

    def generated(self, terms: Terms, role: str, session: int) -> set[Term]:
        declared = [name for name, step in self.roles[role].obtains.items() if step.action == DECLARE]
        return {self.atom(terms, name, role, session) for name in declared if self.constants[name].kind == GENERATED}

    def public_values(self, terms: Terms) -> dict[str, Term]:
        return {name: terms.atom(PUBLIC, name) for name, constant in self.constants.items() if constant.kind == PUBLIC}


def weaknesses_of(steps: list[Step]) -> list[Weakness]:
    weaknesses = []
    ready: dict[tuple[str, str], int] = {}  # The steps after which a role can compute a constant.

    def ready_for(role: str, expression: Name | Call) -> int:
        return max((ready.get((role, name.key), 0) for name in names_in(expression)), default=0)

    for step in steps:
        if step.action == RECEIVE:
            ready.update({(step.role, name): step.place + 1 for name in step.names})
        elif step.call:
            for call in step.call.calls():
                for word, phase, _ in call.capabilities:
                    subject = call.arguments[0] if word == "forgeable" else call
                    weaknesses.append(Weakness(word, call, step.role, phase, ready_for(step.role, subject)))
            ready.update(dict.fromkeys([(step.role, name) for name in step.names], ready_for(step.role, step.call)))
    return weaknesses


def _computed_from(definitions: Iterable[tuple[tuple[str, ...], Call | None]]) -> dict[str, list[str]]:
    """For each name, those whose definitions mention it."""
    outputs: dict[str, list[str]] = {}
    for names, call in definitions:
        for name in call_inputs(call) if call else ():
            outputs.setdefault(name, []).extend(names)
    return outputs


def _dependents(name: str, computed_from: dict[str, list[str]]) -> set[str]:
    reached, stack = set(), [name]
    while stack:
        for key in computed_from.get(stack.pop(), ()):
            if key not in reached:
                reached.add(key)
                stack.append(key)
    return reached


def call_inputs(call: Call) -> list[str]:
    return [name.key for name in names_in(call)]
