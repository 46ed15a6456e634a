"""Models of Noise handshakes, made from their patterns by the processing rules of the specification (revision 34).

Each party has the other's static key under a guard. Where a pattern transmits that key, the recipient compares the two.
"""

from itertools import count

PARTIES = ("Initiator", "Responder")


class _Party:
    def __init__(self, name, lines):
        self.name, self.letter, self.lines, self.numbers = name, name[0].lower(), lines, count()
        self.remote = {}
        self.chaining_key = self.hash = "protocol_name"
        self.key, self.nonce = None, 0

    def say(self, statement):
        self.lines.append(f"principal {self.name}[{statement}]")

    def assign(self, call, *stems):
        names = [f"{stem}_{self.letter}{next(self.numbers)}" for stem in stems]
        self.say(f"{', '.join(names)} = {call}")
        return names

    def mix_hash(self, data):
        (self.hash,) = self.assign(f"HASH({self.hash}, {data})", "h")

    def mix_key(self, token):
        own, remote = token if self.name == "Initiator" else reversed(token)
        secret = f"DH_KEX({self.remote[remote]}, {own}_{self.letter})"
        self.chaining_key, self.key = self.assign(f"HKDF({self.chaining_key}, {secret}, nil)", "ck", "k")
        self.nonce = 0

    def cipher(self, primitive, data):
        """EncryptAndHash or DecryptAndHash. Before there is a key, the data travels as it is."""
        result = data
        if self.key:
            check = "?" if primitive == "AEAD_DEC" else ""
            (result,) = self.assign(f"{primitive}({self.key}, n{self.nonce}, {data}, {self.hash}){check}", "x")
            self.nonce += 1
        self.mix_hash(result if primitive == "AEAD_ENC" else data)
        return result

    def split(self):
        self.transport_keys = self.assign(f"HKDF({self.chaining_key}, nil, nil)", "k", "k")


def noise_model(pattern, messages, queries, *, attacker="active", stolen=(), stolen_later=()):
    """The first `messages` of a pattern such as "<- s ... -> e, es <- e, ee", and then of transport messages.

    The N-th payload is `payload_N`. A query may have `{last}` for the last message and the item with its payload.
    Those in `stolen` lose their static key at the start, and those in `stolen_later` once all is over.
    """
    known, _, handshake = pattern.rpartition("...")
    flights = [flight.replace(",", " ").split() for flight in handshake.replace("<-", "->").split("->")[1:]]
    lines = [f"attacker[{attacker}]"]
    parties = [_Party(name, lines) for name in PARTIES]
    for party in parties:
        party.say(f"knows public protocol_name, n0, n1  knows private s_{party.letter}")
        party.say(f"public_{party.letter} = PUBKEY(s_{party.letter})")
        if party.name in stolen:
            party.say(f"leaks s_{party.letter}")
    for party, peer, arrow in zip(parties, reversed(parties), ("-> s", "<- s"), strict=True):
        lines.append(f"{party.name} -> {peer.name}: [public_{party.letter}]")
        if arrow in known:
            peer.remote["s"] = f"public_{party.letter}"
            for each in parties:
                each.mix_hash(f"public_{party.letter}")
    for index in range(messages):
        sender, recipient = parties[index % 2], parties[1 - index % 2]
        sender.say(f"generates payload_{index + 1}")
        if index == len(flights):
            for party in parties:
                party.split()
        send = _handshake_message if index < len(flights) else _transport_message
        item = send(sender, recipient, flights[index] if index < len(flights) else index % 2, f"payload_{index + 1}")
    if stolen_later:
        lines.append("phase[1]")
    for party in (party for party in parties if party.name in stolen_later):
        party.say(f"leaks s_{party.letter}")
    asked = "\n".join(queries).format(last=f"{sender.name} -> {recipient.name}: {item}")
    return "\n".join([*lines, "queries[", asked, "]\n"])


def _handshake_message(sender, recipient, tokens, payload):
    items, static = {}, f"public_{sender.letter}"
    for token in tokens:
        if token == "e":
            sender.say(f"generates e_{sender.letter}")
            (items["e"],) = sender.assign(f"PUBKEY(e_{sender.letter})", "ge")
            sender.mix_hash(items["e"])
        elif token == "s":
            (copy,) = sender.assign(f"PUBKEY(s_{sender.letter})", "gs")  # The recipient has `static` already.
            items["s"] = sender.cipher("AEAD_ENC", copy)
        else:
            sender.mix_key(token)
    items["payload"] = sender.cipher("AEAD_ENC", payload)
    sender.lines.append(f"{sender.name} -> {recipient.name}: {', '.join(items.values())}")
    for token in tokens:
        if token == "e":
            recipient.remote["e"] = items["e"]
            recipient.mix_hash(items["e"])
        elif token == "s":
            recipient.remote["s"] = recipient.cipher("AEAD_DEC", items["s"])
            recipient.say(f"_ = ASSERT({recipient.remote['s']}, {static})?")
        else:
            recipient.mix_key(token)
    recipient.cipher("AEAD_DEC", items["payload"])
    return items["payload"]


def _transport_message(sender, recipient, direction, payload):
    (item,) = sender.assign(f"AEAD_ENC({sender.transport_keys[direction]}, n0, {payload}, nil)", "x")
    sender.lines.append(f"{sender.name} -> {recipient.name}: {item}")
    recipient.assign(f"AEAD_DEC({recipient.transport_keys[direction]}, n0, {item}, nil)?", "x")
    return item
