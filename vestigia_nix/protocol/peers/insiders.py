"""Insiders: the attacker as one more client of a server that shares a long-term key with each of its clients.

The attacks on Woo-Lam and on tickets that do not name their owner need one.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from vestigia_nix.protocol.model import ATTACKER_KEY, ATTACKER_NAME, DECLARE, Model, Role, call_inputs
from vestigia_nix.protocol.peers.identities import identities
from vestigia_nix.protocol.scenarios import Peer
from vestigia_nix.protocol.syntax.tree import names_in
from vestigia_nix.protocol.terms import PASSWORD, PRIVATE
from vestigia_nix.protocol.theory import PRIMITIVES, TUPLE

_HASHES = ("HASH", "PW_HASH", "HKDF")


def insiders(model: Model) -> Iterator[Peer]:
    """One in the place of each client. Its server has the attacker's key, and all others have the attacker's name."""
    holders, named = long_term_secrets(model), identities(model)
    pairwise = _credentials(model, holders, {each.constant for each in named})
    for server, clients in pairwise.items():
        for client, keys in clients.items():
            if len(pairwise.get(client, ())) > 1:  # Another server is trusted, as in Kerberos.
                continue
            names = [each.constant for each in named if each.principal == client]
            # With one client in the model, it takes a name to show that there are others, and a secret to matter.
            has_other_secret = any(server in each and client not in each for each in holders.values())
            if len(clients) > 1 or (names and has_other_secret):
                peer = Peer(server, {}, client=client).binding(server, keys, ATTACKER_KEY, model)
                for key, role in model.roles.items():
                    if key != client:
                        peer = peer.binding(key, [x for x in names if x in role.mentioned], ATTACKER_NAME, model)
                yield peer


def _credentials(model: Model, holders: dict[str, list[str]], names: set[str]) -> dict[str, dict[str, list[str]]]:
    """For each principal, the secrets by which it knows each other one, and which no third has.

    One that is no key, such as a token that is only compared, counts if the other has nothing else to show.
    """
    pairs = {secret: each for secret, each in holders.items() if len(each) == 2 and secret not in names}
    shared = Counter(principal for each in pairs.values() for principal in each)
    key_material = {key: _key_material(role) for key, role in model.roles.items()}
    credentials: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for secret, principals in pairs.items():
        for one, other in (principals, principals[::-1]):
            if secret in key_material[one] or (secret in model.roles[one].mentioned and shared[other] == 1):
                credentials[one].setdefault(other, []).append(secret)
    return credentials


def _key_material(role: Role) -> set[str]:
    """The names that go into its keys and hashes, unlike shared data that it only compares or encrypts."""
    names: set[str] = set()
    for step in reversed(role.steps):
        for call in step.call.calls() if step.call else ():
            is_part_of_key = call is step.call and call.primitive == TUPLE and step.names[0] in names
            if is_part_of_key or call.primitive in _HASHES:
                names.update(call_inputs(call))
            for position in PRIMITIVES[call.primitive].position("key", "private_key"):
                names.update(name.key for name in names_in(call.arguments[position]))
    return names


def long_term_secrets(model: Model) -> dict[str, list[str]]:
    """For each long-term secret, the principals that declare it."""
    holders = defaultdict(list)
    for step in model.steps:
        for name in step.names if step.action == DECLARE else ():
            if model.constants[name].kind in (PRIVATE, PASSWORD):
                holders[name].append(step.role)
    return holders
