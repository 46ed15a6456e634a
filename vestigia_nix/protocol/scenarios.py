"""Scenarios: copies of the model in which one principal has other values for some names, such as its peer's key."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from vestigia_nix.protocol.honest import HonestRun
from vestigia_nix.protocol.model import (
    DECLARE,
    LEAK,
    RECEIVE,
    SEND,
    Model,
    Role,
    Scenario,
    Step,
    weaknesses_of,
)
from vestigia_nix.protocol.replay.execution import Execution, Turn
from vestigia_nix.protocol.syntax.pretty import Printer
from vestigia_nix.protocol.syntax.tree import Call, ModelError, Name, names_in
from vestigia_nix.protocol.terms import PRIVATE, PUBLIC, Term
from vestigia_nix.protocol.theory import primitive_of

Bindings = Mapping[str, Name | Call]


class Peer(NamedTuple):
    """Whom a principal talks to in one scenario: what it has in place of some names, and what others have."""

    principal: str
    bindings: Mapping[str, Bindings]  # By principal.
    # The guarded items that the attacker supplies after all, being the peer. Each is a recipient and a name.
    unguarded: frozenset[tuple[str, str]] = frozenset()
    client: str | None = None  # For an insider, the principal whose place it takes.

    def binding(self, principal: str, names: Collection[str], constant: str, model: Model) -> "Peer":
        """The same, and the principal also has a constant of the attacker's in place of these names."""
        if not names:
            return self
        value = Name(constant, constant, model.tree.header)
        bindings = {**self.bindings.get(principal, {}), **dict.fromkeys(names, value)}
        return self._replace(bindings={**self.bindings, principal: bindings})


def expand(written: Model) -> Model:
    """One copy of the whole model for each entry of its `scenarios`, and no copy without bindings."""
    model = replace(written, roles={}, scenarios=[], steps=[], weaknesses=[])
    for entry in written.tree.scenarios:
        bindings = {target.key: value for target, value in entry.bindings}
        peer = Peer(entry.principal.key, {entry.principal.key: bindings})
        scenario = add_scenario(model, written, peer, written.roles)
        scenario.text = Printer().scenario(entry)
        _require_values(model, scenario.roles[entry.principal.key])
    _find_corruption(model)
    return model


def add_scenario(model: Model, written: Model, peer: Peer, copied: Collection[str]) -> Scenario:
    """Adds a role for each principal in `copied`. The others keep the role that they have in the first scenario."""
    suffix = f"@{len(model.scenarios) + 1}" if model.scenarios else ""
    scenario = Scenario({key: key + suffix if key in copied else key for key in written.roles}, peer.principal)
    for key in copied:
        model.roles[key + suffix] = Role(written.roles[key].name + suffix, key, suffix)
        model.roles[key + suffix].bindings.update(peer.bindings.get(key, {}))
    steps = []
    for step in written.steps:
        if step.role in copied:
            role = model.roles[step.role + suffix]
            bound = _bound(model, step, role)
            if step.action == RECEIVE:
                exposed = [name for name in step.names if name in step.exposed or (step.role, name) in peer.unguarded]
                bound = bound._replace(exposed=tuple(exposed))
            steps.append(bound._replace(role=step.role + suffix, peer=scenario.roles.get(step.peer, "")))
            role.steps.append(steps[-1])
            for name in steps[-1].names if step.action not in (SEND, LEAK) else ():
                role.obtains.setdefault(name, steps[-1])
    model.scenarios.append(scenario)
    model.steps = sorted(model.steps + steps, key=lambda step: step.phase)
    model.weaknesses = model.weaknesses + weaknesses_of(steps)
    return scenario


def _bound(model: Model, step: Step, role: Role) -> Step:
    if not role.bindings:
        return step
    values = {target: value.key for target, value in role.bindings.items() if isinstance(value, Name)}
    if step.action == LEAK:
        return step._replace(names=tuple(values.get(name, name) for name in step.names))
    if step.action == DECLARE:  # Whoever is given a long-term secret in place of another knows it.
        given = [values[name] for name in step.names if name in values]
        secrets = [name for name in given if model.constants[name].kind == PRIVATE]
        return step._replace(names=tuple(dict.fromkeys([*step.names, *secrets])))
    return step._replace(call=_replaced(step.call, role.bindings)) if step.call else step


def _replaced(call: Call, bindings: Bindings) -> Call:
    arguments = [
        bindings.get(argument.key, argument) if isinstance(argument, Name) else _replaced(argument, bindings)
        for argument in call.arguments
    ]
    return call._replace(arguments=tuple(arguments))


def _require_values(model: Model, role: str) -> None:
    for value in names_in(*model.roles[role].bindings.values()):
        for step in model.roles[role].steps:
            needed = (
                step.names if step.action == LEAK else [each.key for each in names_in(step.call)] if step.call else ()
            )
            if value.key in needed and not (
                model.has(role, value.key) and model.has_after(role, value.key) <= step.place
            ):
                who = model.roles[role].principal
                raise ModelError(
                    f"{who} does not have `{value.text}` on line {step.line}, where it is needed", value.span
                )


def _find_corruption(model: Model) -> None:
    """A scenario is corrupt once the honest run has disclosed some of the key material of its bindings."""
    honest = HonestRun(model)
    everything = {name: value for values in honest.values.values() for name, value in values.items()}
    execution = Execution(model, honest.terms, 1)
    for phase in range(model.last_phase + 1):
        for step in model.steps:
            is_next = step.phase == phase and step.place == step.block <= honest.done[step.role]
            if is_next and (step.action != RECEIVE or step.place < honest.done[step.role]):
                execution.take(Turn(step.role, 1, {}))
        execution.phase = phase
        knowledge = execution.knowledge()
        for scenario in model.scenarios:
            role = scenario.roles[str(scenario.principal)]
            for target, name in model.roles[role].bindings.items():
                assert isinstance(name, Name)
                value = honest.values[role].get(name.key) or everything.get(name.key)
                is_secret = model.constants[target].kind != PUBLIC
                if value and any(map(knowledge.derive, _key_material(value, is_secret=is_secret))):
                    scenario.corrupt_from = min(scenario.corrupt_from, phase)


def _key_material(value: Term, *, is_secret: bool) -> Iterator[Term]:
    """What stands as a key in a value, or the value itself if it is meant to be secret."""
    if is_secret and value.head != "PUBKEY":
        yield value
        return
    queue = [value]
    for term in queue:
        keys = primitive_of(term.head).position("key", "private_key", "share")
        for position, argument in enumerate(term.args):
            if position in keys:
                yield argument
            elif argument not in queue:
                queue.append(argument)
