"""Turns a tree into a model, and refuses one that makes no sense or whose honest run fails."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vestigia_nix import files
from vestigia_nix.protocol import scenarios
from vestigia_nix.protocol.honest import HonestRun
from vestigia_nix.protocol.model import (
    ASSIGN,
    ASSIGNED,
    DECLARE,
    LEAK,
    RECEIVE,
    SEND,
    Constant,
    Model,
    Role,
    Scenario,
    Step,
    call_inputs,
    weaknesses_of,
)
from vestigia_nix.protocol.syntax.tokens import MAX_BYTES
from vestigia_nix.protocol.syntax.tree import (
    Call,
    Message,
    ModelError,
    Name,
    Phase,
    Principal,
    Query,
    ScenarioEntry,
    Span,
    Statement,
    Tree,
    names_in,
    suggestion,
)
from vestigia_nix.protocol.terms import GENERATED, PUBLIC
from vestigia_nix.protocol.theory import PRIMITIVES, SHARE

MAX_PRINCIPALS = 128
MAX_PHASES = 100
MAX_SCENARIOS = 32
MAX_QUERIES = 1_000
MAX_DEPTH = 2_000


@contextmanager
def source(path: Path) -> Iterator[str]:
    """Yields a model's text, and gives any error about it its file, line and caret."""
    text = files.read_text(path, limit=MAX_BYTES)
    try:
        yield text
    except ModelError as error:
        raise error.in_file(str(path), text) from None


def load(tree: Tree, more_queries: tuple[Query, ...] = ()) -> Model:
    """The model with the scenarios that it states. peers/ adds those that are made for a model without any."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20 * MAX_DEPTH))  # Terms are walked by recursion.
    loader = _Loader(tree, tree.queries + more_queries)
    model = scenarios.expand(loader.model) if tree.scenarios else loader.model
    for query in tree.queries:
        if query.message:
            _require_use(model, query.message)
    HonestRun(model).require_success()
    return model


def _require_use(model: Model, message: Message) -> None:
    name = message.names[0]
    if not any(model.uses(scenario.roles[message.recipient.key], name.key) for scenario in model.scenarios):
        raise ModelError(f"{message.recipient.text} never uses `{name.text}`, so cannot accept it", name.span)


def _amount(allowed: range, noun: str) -> str:
    if len(allowed) > 1:
        return f"{allowed[0]} to {allowed[-1]} {noun}s"
    return f"{allowed[0]} {noun}{'s' if allowed[0] > 1 else ''}"


class _Loader:
    def __init__(self, tree: Tree, queries: tuple[Query, ...]) -> None:
        self.model = model = Model(tree, queries)
        self.authenticated = {query.message.names[0].key for query in queries if query.message}
        self.per_session: set[str] = set()  # The names that are generated, or computed from one that is.
        self.pinning: dict[str, int] = {}  # For a role, its last block that has sent a long-term item under a guard.
        self.depths: dict[str, int] = {}
        self.phase = 0
        for name in ("nil", "G") if tree.old_dialect else ("nil",):
            model.constants[name.lower()] = Constant(Name(name, name.lower(), tree.header), PUBLIC, None)
        for block in tree.blocks:
            if isinstance(block, Principal):
                model.roles.setdefault(block.name.key, Role(block.name.text, block.name.key))
                if len(model.roles) > MAX_PRINCIPALS:
                    raise ModelError(
                        f"the model has more than the limit of {MAX_PRINCIPALS} principals", block.name.span
                    )
            elif isinstance(block, Phase):
                model.last_phase += 1
                if block.number != model.last_phase:
                    raise ModelError(f"phases count up from 1, so this must be phase[{model.last_phase}]", block.span)
                if block.number > MAX_PHASES:
                    raise ModelError(f"the model has more than the limit of {MAX_PHASES} phases", block.span)
        for block in tree.blocks:
            if isinstance(block, Phase):
                self.phase = block.number
            elif isinstance(block, Message):
                self.message(block)
            else:
                for statement in block.statements:
                    self.statement(block.name.key, statement)
        model.scenarios.append(Scenario({key: key for key in model.roles}))
        model.weaknesses = weaknesses_of(model.steps)
        if len(tree.scenarios) > MAX_SCENARIOS:
            message = f"the model has more than the limit of {MAX_SCENARIOS} scenarios"
            raise ModelError(message, tree.scenarios[-1].span)
        for entry in tree.scenarios:
            self.scenario(entry)
        if len(tree.queries) > MAX_QUERIES:
            raise ModelError(f"the model has more than the limit of {MAX_QUERIES:,} queries", tree.queries[-1].span)
        for query in tree.queries:
            self.query(query)

    def add(
        self, role: str, action: str, names: tuple[Name, ...], span: Span, *, waits: bool = False, **more: Any
    ) -> Step:
        steps = self.model.roles[role].steps
        waits = waits or not steps or action == RECEIVE or steps[-1].phase != self.phase
        block = len(steps) if waits else steps[-1].block
        step = Step(role, len(steps), block, action, tuple(name.key for name in names), self.phase, span.line, **more)
        steps.append(step)
        self.model.steps.append(step)
        if action not in (SEND, LEAK):
            self.model.roles[role].obtains.update(dict.fromkeys(step.names, step))
        return step

    def statement(self, role: str, statement: Statement) -> None:
        names, call = statement.names, statement.call
        if statement.verb == "leaks":
            for name in names:
                self.require(role, name)
            self.add(role, LEAK, names, statement.span)
            return
        if call:
            self.assignment(role, names, call)
        kind = ASSIGNED if call else statement.qualifier or GENERATED
        for name in names:
            earlier = self.model.constants.get(name.key)
            if not earlier:
                self.model.constants[name.key] = Constant(name, kind, role, call)
            elif statement.verb != "knows" or earlier.kind != kind:
                where = f"on line {earlier.name.span.line}" if earlier.creator else "by the language"
                raise ModelError(f"`{name.text}` is already defined {where}, as {earlier.kind}", name.span)
        if kind == GENERATED or (call and not self.per_session.isdisjoint(call_inputs(call))):
            self.per_session.update(name.key for name in names)
        new = tuple(name for name in names if name.key not in self.model.roles[role].obtains)
        self.add(role, ASSIGN if call else DECLARE, new, statement.span, call=call)

    def assignment(self, role: str, names: tuple[Name, ...], call: Call) -> None:
        for name in names_in(call):
            self.require(role, name)
        row = PRIMITIVES[call.primitive]
        if len(names) not in row.outputs:
            raise ModelError(f"{row.name} has {_amount(row.outputs, 'output')}, not {len(names)}", call.span)
        if call.checked and not row.checkable:
            checkable = ", ".join(name for name, other in PRIMITIVES.items() if other.checkable)
            raise ModelError(f"{row.name} cannot fail, so it takes no `?`; only {checkable} do", call.span)
        if call.sharing and not 2 <= call.sharing[0] <= len(names):
            raise ModelError(f"the threshold must be from 2 to {len(names)}, the number of shares", call.span)
        for inner in call.calls():
            needs_names = inner is not call and (inner.primitive == SHARE or inner in call.arguments)
            if needs_names and 1 not in PRIMITIVES[inner.primitive].outputs:
                raise ModelError(f"{inner.primitive} has several outputs; assign them to names first", inner.span)
            self.call(inner)
        depth = self.depth(call)
        if depth > MAX_DEPTH:
            raise ModelError(f"with names expanded, this is nested deeper than the limit of {MAX_DEPTH:,}", call.span)
        self.depths.update({name.key: depth for name in names})

    def call(self, call: Call) -> None:
        row = PRIMITIVES[call.primitive]
        if len(call.arguments) not in row.arguments:
            takes = f"{_amount(row.arguments, 'argument')} ({row.parameters})"
            raise ModelError(f"{row.name} takes {takes}, not {len(call.arguments)}", call.span)
        for word, phase, span in call.capabilities:
            if word not in row.capabilities:
                allowed = ", ".join(name for name, other in PRIMITIVES.items() if word in other.capabilities)
                raise ModelError(f"{row.name} cannot be `{word}`; only {allowed} can", span)
            if phase > self.model.last_phase:
                raise ModelError(f"the model never reaches phase {phase}", span)

    def depth(self, expression: Name | Call) -> int:
        if isinstance(expression, Name):
            return self.depths.get(expression.key, 0)
        return 1 + max(map(self.depth, expression.arguments))

    def message(self, message: Message) -> None:
        sender, recipient = self.parties(message)
        seen = set()
        for name in message.names:
            self.require(sender, name)
            if self.model.has(recipient, name.key) or name.key in seen:
                why = ", which is public" if self.model.constants[name.key].kind == PUBLIC else ""
                raise ModelError(f"{message.recipient.text} already has `{name.text}`{why}", name.span)
            seen.add(name.key)
        guards = zip(message.names, message.guards, strict=True)
        exposed = tuple(name.key for name, guarded in guards if self.model.active and not guarded)
        long_term = [name for name in message.names if name.key not in self.per_session]
        pinned = tuple(name for name in long_term if name.key not in exposed)

        def transmit(names: tuple[Name, ...], exposed: tuple[str, ...], *, waits: bool) -> None:
            sent = self.add(sender, SEND, names, message.span, peer=recipient, waits=waits)
            self.add(recipient, RECEIVE, names, message.span, peer=sender, sent_at=sent.place, exposed=exposed)
            if any(name in pinned for name in names):
                self.pinning[sender] = sent.block

        # A guarded long-term key reaches each session from a session of its owner. If that one could not pause before
        # it sends a constant item, each acceptance of the item would have a send of its own, and no replay would show.
        if any(name.key in exposed and name.key in self.authenticated for name in long_term):
            if pinned:
                transmit(pinned, (), waits=False)
            rest = tuple(name for name in message.names if name not in pinned)
            steps = self.model.roles[sender].steps
            transmit(rest, exposed, waits=bool(steps) and self.pinning.get(sender) == steps[-1].block)
        else:
            transmit(message.names, exposed, waits=False)

    def scenario(self, entry: ScenarioEntry) -> None:
        role, seen = self.principal(entry.principal), set()
        sent = {name for step in self.model.steps if step.action == SEND for name in step.names}
        for target, value in entry.bindings:
            self.require(None, target)
            self.require(None, value)
            step = role.obtains.get(target.key)
            if not step or step.action != DECLARE or self.model.constants[target.key].kind == GENERATED:
                raise ModelError(f"{role.name} does not declare `{target.text}` with `knows`", target.span)
            if target.key in sent:
                raise ModelError(f"`{target.text}` occurs in a message, so a scenario cannot replace it", target.span)
            if target.key in seen:
                raise ModelError(f"`{target.text}` is bound twice", target.span)
            seen.add(target.key)

    def principal(self, name: Name) -> Role:
        if name.key not in self.model.roles:
            hint = suggestion(name.text, (role.name for role in self.model.roles.values()))
            raise ModelError(f"no principal is named `{name.text}`{hint}", name.span)
        return self.model.roles[name.key]

    def parties(self, message: Message) -> tuple[str, str]:
        self.principal(message.sender)
        self.principal(message.recipient)
        if message.sender.key == message.recipient.key:
            raise ModelError(f"{message.sender.text} is both the sender and the recipient", message.recipient.span)
        return message.sender.key, message.recipient.key

    def require(self, role: str | None, name: Name, when: str = "does not have `{}` at this point") -> None:
        if name.text == "_":
            raise ModelError("`_` cannot be referred to; give the value a name", name.span)
        if name.key not in self.model.constants:
            hint = suggestion(name.text, (constant.name.text for constant in self.model.constants.values()))
            raise ModelError(f"`{name.text}` is not defined{hint}", name.span)
        if role and not self.model.has(role, name.key):
            raise ModelError(f"{self.model.roles[role].name} {when.format(name.text)}", name.span)

    def query(self, query: Query) -> None:
        seen = set()
        for name in query.names:
            self.require(None, name)
            if name.key in seen:
                raise ModelError(f"`{name.text}` is listed twice", name.span)
            seen.add(name.key)
        if query.kind in ("equivalence", "unlinkability") and len(query.names) < 2:
            raise ModelError(f"`{query.kind}?` compares at least two constants", query.span)
        for message in filter(None, (query.message, *query.preconditions)):
            name = message.names[0]
            for role in self.parties(message):
                self.require(role, name, "never has `{}`")
        for message in query.preconditions:
            name, sender, recipient = message.names[0], message.sender, message.recipient
            if not any(receipt.peer == sender.key for receipt in self.model.route(recipient.key, name.key)):
                problem = f"{sender.text} never sends `{name.text}` to {recipient.text}"
                raise ModelError(f"{problem}, so no execution meets this precondition", message.span)
