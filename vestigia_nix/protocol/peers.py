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
from vestigia_nix.protocol.search.strands import Point
from vestigia_nix.protocol.search.violations import Violations
from vestigia_nix.protocol.sharing import TooManyChoices
from vestigia_nix.protocol.syntax.tree import Name
from vestigia_nix.protocol.terms import GENERATED, HAS_GENERATED, HAS_SECRET, PASSWORD, PUBLIC, Term, Terms, subterms

_DERIVES_SECRETS = ("HASH", "PW_HASH", "HKDF", "MAC")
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
            secret = None
            with suppress(TooManyChoices):  # In doubt, the peer stays.
                secret = _given_away(honest, peer, checkpoint)
            if secret:
                never = f"{role.name} never has the attacker's key as {_spelled(written, peer)}"
                model.left_out.append(f"{never}, since it would hand over {secret}")
            else:
                _add(model, written, peer)
    return model


def _copy(written: Model) -> Model:
    key = Constant(Name(ATTACKER_KEY, ATTACKER_KEY, written.tree.header), PUBLIC, None)
    model = replace(written, roles=dict(written.roles), scenarios=list(written.scenarios), left_out=[], unpinned=[])
    model.constants = written.constants | {ATTACKER_KEY: key}
    return model


def _spelled(model: Model, peer: Peer) -> str:
    return " and ".join(model.constants[name].name.text for name in peer.bindings)


def _add(model: Model, written: Model, peer: Peer) -> None:
    scenario = add_scenario(model, written, peer.principal, peer.bindings, _affected(written, peer))
    scenario.made, scenario.corrupt_from = True, 0
    scenario.text = f"{written.roles[peer.principal].name} has the attacker's key as {_spelled(written, peer)}"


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
    affected = {peer.principal}
    while wider := {role for tie in ties if tie & affected for role in tie} - affected:
        affected |= wider
    return [role for role in model.roles if role in affected]


def _given_away(honest: HonestRun, peer: Peer, checkpoint: Callable[[], None]) -> str | None:
    """A long-term secret of the principal's own that one session hands to this peer, and to no honest one."""
    written = honest.model
    secrets = _exposed_secrets(honest, peer.principal)
    if not secrets:
        return None
    # What the model leaks or breaks on purpose is not the session's doing.
    steps = [_without_compromise(written, step) for step in written.steps]
    plain = replace(_copy(written), steps=steps, weaknesses=[each for each in written.weaknesses if not each.phase])
    replaced = _copy(plain)
    _add(replaced, plain, peer)
    dishonest = replaced.scenarios[-1].roles[peer.principal]
    replaced.weaknesses = [each for each in replaced.weaknesses if not each.phase]
    spaces = [Space(model, Terms(checkpoint)) for model in (replaced, plain)]
    for secret in secrets:
        if _is_lost(spaces[0], dishonest, secret) and not _is_lost(spaces[1], peer.principal, secret):
            names = (name for name, value in honest.values[peer.principal].items() if value is secret)
            return next((written.constants[name].name.text for name in names), repr(secret))
    return None


def _without_compromise(model: Model, step: Step) -> Step:
    """Leaking a computed value at once is only a way to publish it."""
    if step.action != LEAK:
        return step
    return step._replace(names=tuple(name for name in step.names if model.constants[name].call and not step.phase))


def _exposed_secrets(honest: HonestRun, role: str) -> list[Term]:
    """The role's long-term secrets that it sends as plaintext, under whatever keys, and the passwords that it uses."""
    model, values = honest.model, honest.values[role]
    declared = {values[name] for step in model.roles[role].steps if step.action == DECLARE for name in step.names}
    sent = [values[name] for step in model.roles[role].steps if step.action in (SEND, LEAK) for name in step.names]
    candidates = [*honest.contents(sent), *(term for term in subterms(*sent) if term.head == PASSWORD)]
    return [
        term
        for term in dict.fromkeys(candidates)
        if term.content & (HAS_SECRET | HAS_GENERATED) == HAS_SECRET
        and (not term.args or term.head.partition(".")[0] in _DERIVES_SECRETS)
        and all(part in declared for part in subterms(term) if not part.args and part.content)
    ]


def _is_lost(space: Space, role: str, secret: Term) -> bool:
    """Whether the attacker is sure to get a secret from one session of each role, this one among them."""

    def carried_over(term: Term) -> Term:
        if not term.args:
            return space.terms.atom(term.head, term.label)
        return space.terms.call(term.head, tuple(map(carried_over, term.args)))

    search = Search(space, Violations([Move(reach=(Point(role, 1, 0),), needs=(carried_over(secret),))]))
    for _ in range(_TRIAL_STATES):
        if search.level != 1:
            return False
        if any(not trace.tentative for trace in search.step()):
            return True
    return False
