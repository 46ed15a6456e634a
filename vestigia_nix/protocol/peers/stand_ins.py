"""A client that sends its token to a pinned server does not mean to send it to anyone.

So in a session with a dishonest peer, it has a stand-in for each long-term secret that it would simply hand over.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from vestigia_nix.protocol.honest import HonestRun
from vestigia_nix.protocol.model import (
    DECLARE,
    LEAK,
    SEND,
    STAND_IN,
    Model,
    Step,
)
from vestigia_nix.protocol.peers.insiders import long_term_secrets
from vestigia_nix.protocol.peers.roles import add_roles, with_attackers_constants
from vestigia_nix.protocol.peers.trial import happens
from vestigia_nix.protocol.scenarios import Peer
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.search.state import Move
from vestigia_nix.protocol.sharing import TooManyChoices
from vestigia_nix.protocol.terms import HAS_GENERATED, HAS_SECRET, PASSWORD, Term, Terms, subterms

_DERIVES_SECRETS = ("HASH", "PW_HASH", "HKDF", "MAC")


class StandIns:
    def __init__(self, honest: HonestRun, checkpoint: Callable[[], None]) -> None:
        self.honest, self.checkpoint = honest, checkpoint

    @cached_property
    def _honest_spaces(self) -> list[Space]:
        """The model without its deliberate leaks and later weaknesses, and then with them.

        With them, a secret may be lost to anyone, which hides that it is handed over. Without them, it may be safe
        although a later leak opens what the peer was given.
        """
        written = self.honest.model
        steps = [_without_compromise(written, step) for step in written.steps]
        weaknesses = [each for each in written.weaknesses if not each.phase]
        models = [replace(with_attackers_constants(written), steps=steps, weaknesses=weaknesses)]
        if steps != written.steps or weaknesses != written.weaknesses:
            models.append(with_attackers_constants(written))
        return [Space(model, Terms(self.checkpoint)) for model in models]

    def added_to(self, peer: Peer) -> Peer:
        exposed = [(who, secret) for who in peer.bindings for secret in _exposed_secrets(self.honest, who)]
        if peer.client:  # An insider that gets or guesses another client's key has made an attack.
            exposed = [(who, secret) for who, secret in exposed if not self._is_for_others(secret, peer.client)]
        with suppress(TooManyChoices):  # In doubt, the secrets stay as they are, which can only add attacks.
            for usual in self._honest_spaces if exposed else ():
                kept = [(who, secret) for who, secret in exposed if not _is_lost(usual, secret)]
                while kept and (wider := self._with_handed_over(usual.model, peer, kept)) != peer:
                    peer = wider
        return peer

    def _is_for_others(self, secret: Term, client: str) -> bool:
        holders = [] if secret.args else long_term_secrets(self.honest.model)[secret.label]
        return len(holders) > 1 and client not in holders

    def _with_handed_over(self, written: Model, peer: Peer, secrets: list[tuple[str, Term]]) -> Peer:
        """With a stand-in for each of the secrets that is lost once its principal talks to this peer."""
        model = with_attackers_constants(written)
        add_roles(model, written, peer)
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
    """Keeps only the leaks of computed values in phase 0, which models use to publish a message."""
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

    return happens(space, [Move(needs=(carried_over(secret),))])
