"""Dishonest peers: the scenarios that are made for a model that states none.

A principal that talks to the owner of a guarded public key would also talk to the attacker, as in Lowe's attack on
Needham-Schroeder, and a key server would also serve it. So each gets a second role, in which it has the attacker's key
in place of the honest one. pinned.py finds the peers of the first kind, and insiders.py those of the second.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from vestigia_nix.protocol.honest import HonestRun
from vestigia_nix.protocol.insiders import insiders
from vestigia_nix.protocol.model import (
    ATTACKER_KEY,
    ATTACKER_NAME,
    DECLARE,
    LEAK,
    RECEIVE,
    SEND,
    STAND_IN,
    Constant,
    Model,
    Step,
    call_inputs,
)
from vestigia_nix.protocol.pinned import PinnedKeys, key_owners
from vestigia_nix.protocol.scenarios import Peer, add_scenario
from vestigia_nix.protocol.search.explore import Search
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.search.state import Move
from vestigia_nix.protocol.search.strands import Point
from vestigia_nix.protocol.search.violations import Violations
from vestigia_nix.protocol.sharing import TooManyChoices
from vestigia_nix.protocol.syntax.tree import Name
from vestigia_nix.protocol.terms import GENERATED, HAS_GENERATED, HAS_SECRET, PASSWORD, PUBLIC, Term, Terms, subterms

_DERIVES_SECRETS = ("HASH", "PW_HASH", "HKDF", "MAC")
_TRIAL_STATES = 2_000


def with_dishonest_peers(written: Model, checkpoint: Callable[[], None] = lambda: None) -> Model:
    if written.tree.scenarios or not written.active:
        return written
    peers = list(insiders(written))
    if not (peers or any(call.primitive == "PUBKEY" for call in written.calls)):
        return written
    honest, model = HonestRun(written), _copy(written)
    honest.terms.checkpoint = checkpoint
    owners, stand_ins = key_owners(honest), StandIns(honest, checkpoint)
    unreplaced: list[tuple[str, Term]] = []  # Principals, each with a key whose owner is never the attacker.
    for principal in written.roles:
        checkpoint()
        keys = PinnedKeys(honest, owners, principal)
        replaced_owners: set[str | None] = set()
        for peer, replaced in keys.peers():
            _add(model, written, stand_ins.added_to(_unguarding(honest, peer, [key.args[0] for key in replaced])))
            replaced_owners.update(map(owners.get, replaced))
        unreplaced += [(principal, key) for key in keys.long_term() if owners.get(key) not in replaced_owners]
    for peer in peers:
        checkpoint()
        _add(model, written, stand_ins.added_to(_unguarding(honest, peer, [])))
        model.scenarios[-1].has_insider = True
    if unreplaced:
        space = Space(model, Terms(checkpoint))
        unpinned = [principal for principal, key in unreplaced if not _can_be_replaced(space, honest, principal, key)]
        model.unpinned = [written.roles[principal].name for principal in dict.fromkeys(unpinned)]
    return model


def _copy(written: Model) -> Model:
    model = replace(written, roles=dict(written.roles), scenarios=list(written.scenarios))
    model.constants = written.constants | {
        name: Constant(Name(name, name, written.tree.header), PUBLIC, None)
        for name in (ATTACKER_KEY, ATTACKER_NAME, STAND_IN)
    }
    return model


def _add(model: Model, written: Model, peer: Peer) -> None:
    scenario = add_scenario(model, written, peer, _affected(written, peer))
    scenario.made, scenario.corrupt_from, scenario.text = True, 0, _described(written, peer)


def _described(model: Model, peer: Peer) -> str:
    replaced: dict[str, dict[str, None]] = {ATTACKER_KEY: {}, ATTACKER_NAME: {}, STAND_IN: {}}
    for bindings in peer.bindings.values():
        for name, value in bindings.items():
            replaced[value.key if isinstance(value, Name) else ATTACKER_KEY][model.constants[name].name.text] = None
    keys, names, secrets = map(" and ".join, replaced.values())
    text = f"{model.roles[peer.principal].name} has the attacker's key as {keys}"
    if names:
        text += f", and the attacker's name stands for {names}"
    if secrets:
        text += f", and gives it a stand-in for {secrets}"
    return text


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
    return _happens(space, moves)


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
    # Two roles that shared one guarded message could accept a constant item in it twice, like a replay.
    for message in filter(None, (query.message for query in (*model.tree.queries, *model.queries))):
        route = model.route(message.recipient.key, message.names[0].key)
        if route and (route[-1].peer, message.names[0].key) not in varies:
            ties += [{receipt.role, receipt.peer} for receipt in route]
    affected = set(peer.bindings)
    while wider := {role for tie in ties if tie & affected for role in tie} - affected:
        affected |= wider
    return [role for role in model.roles if role in affected]


class StandIns:
    """Replaces the long-term secrets of a principal's own that one session would simply hand to a dishonest peer.

    A client that sends its token to a pinned server does not mean to send it to anyone, so it has another for this one.
    """

    def __init__(self, honest: HonestRun, checkpoint: Callable[[], None]) -> None:
        self.honest, self.checkpoint = honest, checkpoint

    @cached_property
    def _honest_spaces(self) -> list[Space]:
        """Without and with what the model leaks or breaks on purpose.

        That can hide that a secret is handed over, and can also be the way in which it is.
        """
        written = self.honest.model
        steps = [_without_compromise(written, step) for step in written.steps]
        weaknesses = [each for each in written.weaknesses if not each.phase]
        models = [replace(_copy(written), steps=steps, weaknesses=weaknesses)]
        if steps != written.steps or weaknesses != written.weaknesses:
            models.append(_copy(written))
        return [Space(model, Terms(self.checkpoint)) for model in models]

    def added_to(self, peer: Peer) -> Peer:
        exposed = [(who, secret) for who in peer.bindings for secret in _exposed_secrets(self.honest, who)]
        with suppress(TooManyChoices):  # In doubt, the secrets stay as they are, which can only add attacks.
            for usual in self._honest_spaces if exposed else ():
                kept = [(who, secret) for who, secret in exposed if not _is_lost(usual, secret)]
                while kept and (wider := self._with_handed_over(usual.model, peer, kept)) != peer:
                    peer = wider
        return peer

    def _with_handed_over(self, written: Model, peer: Peer, secrets: list[tuple[str, Term]]) -> Peer:
        """With a stand-in for each of the secrets that is lost once its principal talks to this peer."""
        model = _copy(written)
        _add(model, written, peer)
        last_phase = max((each.phase for each in written.weaknesses), default=0)
        model.weaknesses = [each for each in model.weaknesses if each.phase <= last_phase]
        space, wider = Space(model, Terms(self.checkpoint)), peer
        for who, secret in secrets:
            if _is_lost(space, secret):
                wider = wider.binding(who, _to_replace(self.honest, peer, who, secret), STAND_IN, written)
        return wider


def _to_replace(honest: HonestRun, peer: Peer, principal: str, secret: Term) -> list[str]:
    """The principal's names for a secret; or, if it has none left, those of the secrets that it is computed from."""
    unbound = {name: value for name, value in honest.values[principal].items() if name not in peer.bindings[principal]}
    atoms = [part.label for part in subterms(secret) if not part.args and part.content and part.label in unbound]
    return [name for name, value in unbound.items() if value is secret] or atoms


def _without_compromise(model: Model, step: Step) -> Step:
    """Leaking a computed value at once is only a way to publish it."""
    if step.action != LEAK:
        return step
    return step._replace(names=tuple(name for name in step.names if model.constants[name].call and not step.phase))


def _exposed_secrets(honest: HonestRun, role: str) -> list[Term]:
    """The role's long-term secrets that it sends as plaintext, under whatever keys, and the passwords that it uses.

    A public key or a certificate is a secret only if a query says so.
    """
    model, values = honest.model, honest.values[role]
    declared = {values[name] for step in model.roles[role].steps if step.action == DECLARE for name in step.names}
    sent = [values[name] for step in model.roles[role].steps if step.action in (SEND, LEAK) for name in step.names]
    asked = {values.get(query.names[0].key) for query in model.tree.queries if query.kind == "confidentiality"}
    candidates = [*honest.contents(sent), *(term for term in subterms(*sent) if term.head == PASSWORD)]
    return [
        term
        for term in dict.fromkeys(candidates)
        if term.content & (HAS_SECRET | HAS_GENERATED) == HAS_SECRET
        and (not term.args or term in asked or term.head.partition(".")[0] in _DERIVES_SECRETS)
        and all(part in declared for part in subterms(term) if not part.args and part.content)
    ]


def _is_lost(space: Space, secret: Term) -> bool:
    """Whether the attacker is sure to get a secret from one session of each role."""

    def carried_over(term: Term) -> Term:
        if not term.args:
            return space.terms.atom(term.head, term.label)
        return space.terms.call(term.head, tuple(map(carried_over, term.args)))

    return _happens(space, [Move(needs=(carried_over(secret),))])


def _happens(space: Space, moves: list[Move]) -> bool:
    """Whether a short search finds an execution with one session of each role in which one of the moves is made."""
    search = Search(space, Violations(moves))
    for _ in range(_TRIAL_STATES):
        if search.level != 1:
            return False
        if any(not trace.tentative for trace in search.step()):
            return True
    return False
