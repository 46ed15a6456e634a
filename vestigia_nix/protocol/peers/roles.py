"""Adds the scenario of one dishonest peer to a model."""

from dataclasses import replace

from vestigia_nix.protocol.model import (
    ATTACKER_KEY,
    ATTACKER_NAME,
    DECLARE,
    RECEIVE,
    STAND_IN,
    Constant,
    Model,
    call_inputs,
)
from vestigia_nix.protocol.scenarios import Peer, add_scenario
from vestigia_nix.protocol.syntax.tree import Name
from vestigia_nix.protocol.terms import GENERATED, PUBLIC


def with_attackers_constants(written: Model) -> Model:
    model = replace(written, roles=dict(written.roles), scenarios=list(written.scenarios))
    model.constants = written.constants | {
        name: Constant(Name(name, name, written.tree.header), PUBLIC, None)
        for name in (ATTACKER_KEY, ATTACKER_NAME, STAND_IN)
    }
    return model


def add_roles(model: Model, written: Model, peer: Peer) -> None:
    scenario = add_scenario(model, written, peer, _affected(written, peer))
    scenario.made, scenario.corrupt_from, scenario.text = True, 0, _described(written, peer)
    scenario.has_insider = peer.client is not None


def _described(model: Model, peer: Peer) -> str:
    replaced: dict[str, dict[str, None]] = {ATTACKER_KEY: {}, ATTACKER_NAME: {}, STAND_IN: {}}
    for bindings in peer.bindings.values():
        for name, value in bindings.items():
            replaced[value.key if isinstance(value, Name) else ATTACKER_KEY][model.constants[name].name.text] = None
    keys, names, secrets = map(" and ".join, replaced.values())
    text = f"{model.roles[peer.principal].name} has the attacker's key as {keys}"
    if names:
        text += f", and the attacker's name stands for {names}"
    elif peer.client:
        client = model.roles[peer.client].name
        text += f", and uses no constant like id_{client} to tell it from {client}"
    if secrets:
        text += f", and gives it a stand-in for {secrets}"
    return text


def _affected(model: Model, peer: Peer) -> list[str]:
    """The principal, and those that guards tie to its session. The others run just as they do without it."""
    # What differs between sessions, or between scenarios.
    varies = {(principal, name) for principal, bindings in peer.bindings.items() for name in bindings} | peer.unguarded
    ties = []
    for step in model.steps:
        if step.action == RECEIVE:
            guarded = [name for name in step.guarded if (step.peer, name) in varies]
            varies.update((step.role, name) for name in (*step.exposed, *guarded))
            if guarded:
                ties.append({step.role, step.peer})
        elif step.action == DECLARE:
            varies.update((step.role, name) for name in step.names if model.constants[name].kind == GENERATED)
        elif step.call and any((step.role, name) in varies for name in call_inputs(step.call)):
            varies.update((step.role, name) for name in step.names)
    # If a role and its copy shared one sender, both could accept a constant item from it, which looks like a replay.
    for message in filter(None, (query.message for query in (*model.tree.queries, *model.queries))):
        route = model.route(message.recipient.key, message.names[0].key)
        if route and (route[-1].peer, message.names[0].key) not in varies:
            ties += [{receipt.role, receipt.peer} for receipt in route]
    affected = set(peer.bindings)
    while wider := {role for tie in ties if tie & affected for role in tie} - affected:
        affected |= wider
    return [role for role in model.roles if role in affected]
