"""Turns a tree into a model, and refuses one that makes no sense or whose honest run fails."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vestigia_nix import files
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
    Step,
    Weakness,
    is_check,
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
    Span,
    Statement,
    Tree,
    names_in,
    suggestion,
)
from vestigia_nix.protocol.terms import GENERATED, PUBLIC, Term, Terms, forbidden_argument, passes
from vestigia_nix.protocol.theory import PRIMITIVE_OF, PRIMITIVES

MAX_PRINCIPALS = 128
MAX_PHASES = 100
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


def load(tree: Tree) -> Model:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20 * MAX_DEPTH))  # Terms are walked by recursion.
    model = _Loader(tree).model
    _run_honestly(model)
    return model


def _amount(allowed: range, noun: str) -> str:
    if len(allowed) > 1:
        return f"{allowed[0]} to {allowed[-1]} {noun}s"
    return f"{allowed[0]} {noun}{'s' * (allowed[0] > 1)}"


class _Loader:
    def __init__(self, tree: Tree) -> None:
        self.model = model = Model(tree.active, tree.queries)
        self.depths: dict[str, int] = {}
        self.ready: dict[tuple[str, str], int] = {}  # The steps after which a role can compute a constant.
        self.phase = 0
        for name in ("nil", "G")[: 1 + tree.old_dialect]:
            model.constants[name.lower()] = Constant(Name(name, name.lower(), tree.header), PUBLIC, None)
        for block in tree.blocks:
            if isinstance(block, Principal):
                model.roles.setdefault(block.name.key, Role(block.name.text))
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
        if len(tree.queries) > MAX_QUERIES:
            raise ModelError(f"the model has more than the limit of {MAX_QUERIES:,} queries", tree.queries[-1].span)
        for query in tree.queries:
            self.query(query)

    def add(self, role: str, action: str, names: tuple[Name, ...], span: Span, **more: Any) -> Step:
        steps = self.model.roles[role].steps
        waits = not steps or action == RECEIVE or steps[-1].phase != self.phase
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
        for argument in call.arguments:
            if isinstance(argument, Call) and 1 not in PRIMITIVES[argument.primitive].outputs:
                raise ModelError(f"{argument.primitive} has several outputs; assign them to names first", argument.span)
        for inner in call.calls():
            self.call(role, inner)
        depth, ready = self.depth(call), self.ready_for(role, call)
        if depth > MAX_DEPTH:
            raise ModelError(f"with names expanded, this is nested deeper than the limit of {MAX_DEPTH:,}", call.span)
        for name in names:
            self.depths[name.key], self.ready[role, name.key] = depth, ready

    def call(self, role: str, call: Call) -> None:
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
            ready = self.ready_for(role, call.arguments[0] if word == "forgeable" else call)
            self.model.weaknesses.append(Weakness(word, call, role, phase, ready))

    def depth(self, expression: Name | Call) -> int:
        if isinstance(expression, Name):
            return self.depths.get(expression.key, 0)
        return 1 + max(map(self.depth, expression.arguments))

    def ready_for(self, role: str, expression: Name | Call) -> int:
        return max((self.ready.get((role, name.key), 0) for name in names_in(expression)), default=0)

    def message(self, message: Message) -> None:
        sender, recipient = self.parties(message)
        seen = set()
        for name in message.names:
            self.require(sender, name)
            if self.model.has(recipient, name.key) or name.key in seen:
                why = ", which is public" if self.model.constants[name.key].kind == PUBLIC else ""
                raise ModelError(f"{message.recipient.text} already has `{name.text}`{why}", name.span)
            seen.add(name.key)
        sent = self.add(sender, SEND, message.names, message.span, peer=recipient)
        guards = zip(sent.names, message.guards, strict=True)
        exposed = tuple(name for name, guarded in guards if self.model.active and not guarded)
        step = self.add(
            recipient, RECEIVE, message.names, message.span, peer=sender, sent_at=sent.place, exposed=exposed
        )
        self.ready.update({(recipient, name): step.place + 1 for name in step.names})

    def parties(self, message: Message) -> tuple[str, str]:
        for name in (message.sender, message.recipient):
            if name.key not in self.model.roles:
                hint = suggestion(name.text, (role.name for role in self.model.roles.values()))
                raise ModelError(f"no principal is named `{name.text}`{hint}", name.span)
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
            if not self.model.uses(message.recipient.key, name.key):
                raise ModelError(f"{message.recipient.text} never uses `{name.text}`, so cannot accept it", name.span)


def _run_honestly(model: Model) -> None:
    terms = Terms()
    values = model.public_values(terms)

    def visit(call: Call, args: tuple[Term, ...]) -> None:
        if is_check(call) and not passes(call.primitive, args):
            raise ModelError(f"this {call.primitive} fails even when nobody attacks", call.span)
        position = forbidden_argument(call.primitive, args)
        if position is not None:
            head = PRIMITIVE_OF[args[position].head].name
            message = f"argument {position + 1} of {call.primitive} may not be a {head}"
            power = "a power has at most two exponents, and no exponent is itself a power"
            raise ModelError(power if call.power else message, call.arguments[position].span)
        if call.power and len(args) == 2 and args[0].head != PRIMITIVES[call.primitive].commutes:
            raise ModelError("the base of a power must be `G` or a power of `G`", call.arguments[0].span)

    for step in model.steps:
        if step.call:
            values |= terms.outputs(step.call, terms.arguments(step.call, values, visit), step.names)
        elif step.action == DECLARE:
            values |= {name: model.atom(terms, name, 1) for name in step.names}
