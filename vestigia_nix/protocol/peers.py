"""Dishonest peers: the scenarios that are made for a model that states none.

A principal that talks to the owner of a guarded public key would also talk to the attacker, as in Lowe's attack on
Needham-Schroeder. So it gets a second role, in which it has the attacker's key in place of that one.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from vestigia_nix.protocol.honest import HonestRun
from vestigia_nix.protocol.model import ATTACKER_KEY, DECLARE, LEAK, RECEIVE, SEND, Constant, Model, Step, call_inputs
from vestigia_nix.protocol.pinned import Peer, PinnedKeys
from vestigia_nix.protocol.scenarios import add_scenario
from vestigia_nix.protocol.search.explore import Search
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.search.state import Move
from vestigia_nix.protocol.search.violations import Violations
from vestigia_nix.protocol.sharing import TooManyChoices
from vestigia_nix.protocol.syntax.tree import Call, Name
from vestigia_nix.protocol.terms import GENERATED, HAS_GENERATED, HAS_SECRET, PASSWORD, PUBLIC, Term, Terms, subterms

_DERIVES_SECRETS = ("HASH", "PW_HASH", "HKDF", "MAC")
_OTHER_SECRET = "attacker_secret"
_TRIAL_STATES = 2_000


def with_dishonest_peers(written: Model, checkpoint: Callable[[], None] = lambda: None) -> Model:
    has_keys = any(call.primitive == "PUBKEY" for call in written.calls)
    if written.tree.scenarios or not (written.active and has_keys):
        return written
    honest, model = HonestRun(written), _copy(written)
    honest.terms.checkpoint = checkpoint
    for principal, role in written.roles.items():
        keys = PinnedKeys(honest, principal)
        peers = list(keys.peers())
        if keys.long_term() and not peers:
            model.unpinned.append(role.name)
        for peer in peers:
            checkpoint()
            _add(model, written, _with_other_secrets(honest, peer, checkpoint))
    return model


def _copy(written: Model) -> Model:
    model = replace(written, roles=dict(written.roles), scenarios=list(written.scenarios), unpinned=[])
    model.constants = written.constants | {
        name: Constant(Name(name, name, written.tree.header), PUBLIC, None) for name in (ATTACKER_KEY, _OTHER_SECRET)
    }
    return model


def _add(model: Model, written: Model, peer: Peer) -> None:
    scenario = add_scenario(model, written, peer.principal, peer.bindings, _affected(written, peer))
    keys, secrets = (
        " and ".join(
            model.constants[name].name.text for name, value in peer.bindings.items() if isinstance(value, kind)
        )
        for kind in (Call, Name)
    )
    scenario.made, scenario.corrupt_from = True, 0
    scenario.text = f"{written.roles[peer.principal].name} has the attacker's key as {keys}"
    if secrets:
        scenario.text += f", and gives it a stand-in for {secrets}"


def _affected(model: Model, peer: Peer) -> list[str]:
    """The principal, and those that guards tie to its session. The others run just as they do without it."""
    varies = {(peer.principal, key) for key in peer.bindings}  # What differs between sessions, or between scenarios.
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
    affected = {peer.principal}
    while wider := {role for tie in ties if tie & affected for role in tie} - affected:
        affected |= wider
    return [role for role in model.roles if role in affected]


def _with_other_secrets(honest: HonestRun, peer: Peer, checkpoint: Callable[[], None]) -> Peer:
    """Replaces the long-term secrets of the principal's own that one session would simply hand to this peer.

    A client that sends its token to a pinned server does not mean to send it to anyone, so it has another for this one.
    """
    written = honest.model
    secrets = _exposed_secrets(honest, peer.principal)
    if not secrets:
        return peer
    # What the model leaks or breaks on purpose can hide that a secret is handed over, and can also be the way it is.
    steps = [_without_compromise(written, step) for step in written.steps]
    intact = replace(_copy(written), steps=steps, weaknesses=[each for each in written.weaknesses if not each.phase])
    is_compromised = steps != written.steps or intact.weaknesses != written.weaknesses
    with suppress(TooManyChoices):  # In doubt, the secrets stay as they are, which can only add attacks.
        for model in (intact, _copy(written)) if is_compromised else (intact,):
            usual = Space(model, Terms(checkpoint))
            kept = [secret for secret in secrets if not _is_lost(usual, secret)]
            while kept and (names := _handed_over(honest, model, peer, kept, checkpoint)):
                peer = peer._replace(bindings=peer.bindings | dict.fromkeys(names, model.constants[_OTHER_SECRET].name))
    return peer


def _handed_over(
    honest: HonestRun, written: Model, peer: Peer, secrets: list[Term], checkpoint: Callable[[], None]
) -> list[str]:
    """The names to replace, for those of the secrets that are lost once the principal talks to this peer."""
    model = _copy(written)
    _add(model, written, peer)
    last_phase = max((each.phase for each in written.weaknesses), default=0)
    model.weaknesses = [each for each in model.weaknesses if each.phase <= last_phase]
    space = Space(model, Terms(checkpoint))
    return [name for secret in secrets if _is_lost(space, secret) for name in _to_replace(honest, peer, secret)]


def _to_replace(honest: HonestRun, peer: Peer, secret: Term) -> list[str]:
    """The principal's names for a secret; or, if it has none left, those of the secrets that it is computed from."""
    unbound = {name: value for name, value in honest.values[peer.principal].items() if name not in peer.bindings}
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

    search = Search(space, Violations([Move(needs=(carried_over(secret),))]))
    for _ in range(_TRIAL_STATES):
        if search.level != 1:
            return False
        if any(not trace.tentative for trace in search.step()):
            return True
    return False
