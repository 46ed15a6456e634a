"""Gives a model its dishonest peers, and notes who should have had one and could not."""

from collections.abc import Callable
from contextlib import suppress

from vestigia_nix.protocol.honest import HonestRun
from vestigia_nix.protocol.model import (
    ATTACKER_KEY,
    RECEIVE,
    Model,
)
from vestigia_nix.protocol.peers.insiders import insiders
from vestigia_nix.protocol.peers.pinned import PinnedKeys, key_owners
from vestigia_nix.protocol.peers.roles import add_roles, with_attackers_constants
from vestigia_nix.protocol.peers.stand_ins import StandIns
from vestigia_nix.protocol.peers.trial import happens
from vestigia_nix.protocol.scenarios import Peer
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.search.state import Move
from vestigia_nix.protocol.search.strands import Point
from vestigia_nix.protocol.sharing import TooManyChoices
from vestigia_nix.protocol.terms import PUBLIC, Term, Terms, subterms


def with_dishonest_peers(written: Model, checkpoint: Callable[[], None] = lambda: None) -> Model:
    if written.tree.scenarios or not written.active:
        return written
    peers = list(insiders(written))
    if not (peers or any(call.primitive == "PUBKEY" for call in written.calls)):
        return written
    honest, model = HonestRun(written), with_attackers_constants(written)
    honest.terms.checkpoint = checkpoint
    owners, stand_ins = key_owners(honest), StandIns(honest, checkpoint)
    unreplaced: list[tuple[str, Term]] = []  # Principals, each with a key whose owner is never the attacker.
    for principal in written.roles:
        checkpoint()
        keys = PinnedKeys(honest, owners, principal)
        replaced_owners: set[str | None] = set()
        for peer, replaced in keys.peers():
            add_roles(model, written, stand_ins.added_to(_unguarding(honest, peer, [key.args[0] for key in replaced])))
            replaced_owners.update(map(owners.get, replaced))
        unreplaced += [(principal, key) for key in keys.long_term() if owners.get(key) not in replaced_owners]
    for peer in peers:
        checkpoint()
        add_roles(model, written, stand_ins.added_to(_unguarding(honest, peer, [])))
    if unreplaced:
        with suppress(TooManyChoices):
            space = Space(model, Terms(checkpoint))
            unreplaced = [each for each in unreplaced if not _can_be_replaced(space, honest, *each)]
    model.unpinned = list(dict.fromkeys(written.roles[principal].name for principal, _ in unreplaced))
    return model


def _unguarding(honest: HonestRun, peer: Peer, private_keys: list[Term]) -> Peer:
    """Lets the attacker supply the guarded items that are made from what it replaces, such as a signed prekey.

    The honest ones would fail the session's checks, and a session that stops there takes part in no attack.
    """
    replaced = set(private_keys)
    for principal, bindings in peer.bindings.items():
        replaced.update(honest.values[principal][name] for name in bindings)
    unguarded = [
        (principal, name)
        for principal, bindings in peer.bindings.items()
        for step in honest.model.roles[principal].steps
        if step.action == RECEIVE
        for name in step.guarded
        if name not in bindings and not replaced.isdisjoint(subterms(honest.values[principal][name]))
    ]
    return peer._replace(unguarded=frozenset(unguarded))


def _can_be_replaced(space: Space, honest: HonestRun, principal: str, key: Term) -> bool:
    """Whether some role of the principal accepts the attacker's key in place of this one, without being given it."""
    model, terms = space.model, space.terms
    name = next((name for name, value in honest.values[principal].items() if value is key), None)
    if name is None:
        return False
    attackers = terms.call("PUBKEY", (terms.atom(PUBLIC, ATTACKER_KEY),))
    done = 1 + max(honest.model.uses(principal, name), default=len(model.roles[principal].steps) - 1)
    moves = [
        Move(reach=(Point(role, 1, done),), equations=((space.strands.value(role, 1, name), attackers),))
        for role in model.roles
        if model.roles[role].principal == principal
    ]
    return happens(space, moves)
