"""Whose public keys each principal talks to, and which of its names pin them. This is read off the honest run."""

from collections.abc import Iterator
from functools import cached_property

from vestigia_nix.protocol.honest import HonestRun
from vestigia_nix.protocol.model import ATTACKER_KEY, ATTACKER_NAME, RECEIVE, call_inputs
from vestigia_nix.protocol.peers.identities import Identity, identities
from vestigia_nix.protocol.scenarios import Peer
from vestigia_nix.protocol.syntax.tree import Call, Name
from vestigia_nix.protocol.terms import HAS_GENERATED, PUBLIC, Term, subterms
from vestigia_nix.protocol.theory import PRIMITIVES


def key_owners(honest: HonestRun) -> dict[Term, str]:
    """For each public key, the first principal to use its private key; if none does, the first to compute it."""
    owners: dict[Term, str] = {}
    for step, call, args in sorted(honest.calls, key=lambda each: each.call.primitive == "PUBKEY"):
        for position in PRIMITIVES[call.primitive].position("private_key"):
            owners.setdefault(honest.terms.call("PUBKEY", (args[position],)), step.role)
    return owners


class PinnedKeys:
    def __init__(self, honest: HonestRun, owners: dict[Term, str], principal: str) -> None:
        self.honest, self.model, self.owners, self.principal = honest, honest.model, owners, principal
        self.values = honest.values[principal]
        # The keys that it encrypts to, agrees with or verifies under. Signing a key is not talking to its owner.
        self.talked_to = dict.fromkeys(
            args[position]
            for step, call, args in honest.calls
            if step.role == principal and call.primitive != "RINGSIGN"
            for position in PRIMITIVES[call.primitive].position("public_key")
            if args[position].head == "PUBKEY"
        )

    def long_term(self) -> list[Term]:
        """The other principals' long-term keys among those that it talks to."""
        others = [key for key in self.talked_to if self.owners.get(key) != self.principal]
        return [key for key in others if not key.content & HAS_GENERATED]

    def peers(self) -> Iterator[tuple[Peer, tuple[Term, ...]]]:
        """One for each pinned long-term key and one for all the pinned keys of each owner, with the replaced keys."""
        guarded = self._guarded()
        pinned = [key for key in self.talked_to if self._bindings(guarded, (key,))]
        groups: list[tuple[Term, ...]] = [(key,) for key in pinned if not key.content & HAS_GENERATED]
        for owner in dict.fromkeys(map(self.owners.get, pinned)):
            groups.append(tuple(key for key in pinned if self.owners.get(key) == owner))
        for group in dict.fromkeys(groups):
            for certified in self._certified(group) or [()]:
                # Later copies of a certified key are what the principal compares with it, so they stay as they come.
                first = [
                    next((name for name, value in self.values.items() if value is key), "nil") for key in certified
                ]
                bindings = self._bindings(guarded, group) | self._bindings(first, certified)
                kept = [key for key in pinned if key not in group and not key.content & HAS_GENERATED]
                names = self._identities((*group, *certified), kept)
                peer = Peer(self.principal, {self.principal: bindings})
                yield peer.binding(self.principal, names, ATTACKER_NAME, self.model), (*group, *certified)

    def _identities(self, replaced: tuple[Term, ...], kept: list[Term]) -> list[str]:
        """What it calls the owners of replaced keys, unless a key that is kept or a third party vouches for that."""
        owners = set(map(self.owners.get, replaced))
        impersonated = owners - {self.principal, *map(self.owners.get, kept)}
        names = []
        for name, principal, is_certain in self._named:
            if is_certain and principal in impersonated:
                users = {key for key, role in self.model.roles.items() if name in role.mentioned}
                if self.principal in users and users <= {self.principal, *owners}:
                    names.append(name)
        return names

    @cached_property
    def _named(self) -> list[Identity]:
        return identities(self.model)

    def _guarded(self) -> list[str]:
        """What it receives under a guard, the parts that it splits from that, and others' keys that it computes."""
        names: list[str] = []
        for step in self.model.roles[self.principal].steps:
            if step.action == RECEIVE:
                names += step.guarded
            elif step.call and step.call.primitive == "SPLIT" and set(call_inputs(step.call)) <= set(names):
                names += step.names
            elif step.call and step.call.primitive == "PUBKEY":
                names += [name for name in step.names if self.values[name] in self.long_term()]
        return names

    def _certified(self, issuers: tuple[Term, ...], above: tuple[Term, ...] = ()) -> list[tuple[Term, ...]]:
        """Each chain of other owners' keys that it trusts because one of these keys signed the first.

        A dishonest authority stands for a dishonest peer with a certificate, so the certified key is replaced too.
        """
        self.honest.terms.checkpoint()
        owners = set(map(self.owners.get, (*issuers, *above)))
        signed = [
            args[1]
            for step, call, args in self.honest.calls
            if step.role == self.principal and call.primitive == "SIGNVERIF" and args[0] in issuers
        ]
        inside = set(subterms(*signed))
        keys = [key for key in self.long_term() if key in inside and self.owners.get(key) not in owners]
        return [(key, *rest) for key in keys for rest in self._certified((key,), (*issuers, *above)) or [()]]

    def _bindings(self, names: list[str], keys: tuple[Term, ...]) -> dict[str, Name | Call]:
        """For those of the names that are one of the keys or its fingerprint, the same of the attacker's key."""
        bindings = {name: self._with_attackers_key(self.values[name], keys) for name in names}
        return {
            name: call
            for name, call in bindings.items()
            if isinstance(call, Call) and call.primitive != "CONCAT" and ATTACKER_KEY in call_inputs(call)
        }

    def _with_attackers_key(self, term: Term, keys: tuple[Term, ...], depth: int = 3) -> Name | Call | None:
        span = self.model.tree.header
        if term in keys:
            return Call("PUBKEY", (Name(ATTACKER_KEY, ATTACKER_KEY, span),), span)
        if term.head == PUBLIC:
            return Name(term.label, term.label, span)
        if term.head not in ("HASH", "CONCAT") or not depth:
            return None
        arguments = [self._with_attackers_key(argument, keys, depth - 1) for argument in term.args]
        return None if None in arguments else Call(term.head, tuple(filter(None, arguments)), span)
