"""Seeded random protocols of the kind that people design: key transport, key agreement and challenges.

Each message is a random nesting of encryptions, signatures, MACs and tuples, which its recipient takes apart and
checks, a little carelessly. So many queries hold, and the attacks need replays, reflections, a second session, a
repeated nonce or a dishonest peer. Seeds from 1,000 on have more key servers, and also identities and long-term data.
"""

from itertools import count
from random import Random


class _Designer:
    """A value has a number. Each principal has its own name for the values that it holds."""

    def __init__(self, seed, *, has_identities):
        self.random = random = Random(seed)
        self.has_identities = has_identities
        self.roles = ["Alice", "Bob", "Server"][: random.choice([2, 3] if has_identities else [2, 2, 2, 3])]
        self.numbers, self.lines = count(1), []
        self.names = {role: {} for role in self.roles}
        self.shadowed = {role: [] for role in self.roles}  # Second names for values that they hold.
        self.data = []  # Values that a message may carry.
        self.keys = []  # Values that may serve as symmetric keys.
        self.ephemerals = {}  # For each principal, its newest private key and public key.
        self.statics = {}
        self.secrets, self.items, self.copies, self.long_term = [], [], [], []
        self.scenario = None
        self.tags = random.random() < 0.5  # Whether each call gets a constant of its own, against reflection.

    def say(self, role, statement):
        self.lines.append(f"principal {role}[{statement}]")

    def name(self, role, stem, value=None):
        number = next(self.numbers)
        self.names[role].setdefault(value or number, f"{stem}{number}")
        return value or number, f"{stem}{number}"

    def assign(self, role, stem, expression, value=None):
        value, name = self.name(role, stem, value)
        self.say(role, f"{name} = {expression}")
        return value, name

    def declare(self, verb, stem, *roles):
        value, name = self.name(roles[0], stem)
        for role in roles:
            self.names[role][value] = name
            self.say(role, f"{verb} {name}")
        return value

    def common(self, values, *roles):
        return [value for value in values if all(value in self.names[role] for role in roles)]

    def recent(self, values):
        return self.random.choice(values + values[-1:] * 2)

    def constant(self):
        if not self.tags:
            return "nil"
        return self.names["Alice"][self.declare("knows public", "tag", *self.roles)]

    def set_up(self):
        random, roles = self.random, self.roles
        style = random.choice(["symmetric", "public", "public", "both"])
        pairs = [("Alice", "Bob")] if len(roles) == 2 else [("Alice", "Server"), ("Bob", "Server")]
        for pair in pairs if style != "public" else ():
            self.keys.append(self.declare("knows private", "psk", *pair))
            self.long_term.append((pair[0], self.names[pair[0]][self.keys[-1]]))
        for role in roles if style != "symmetric" else ():
            private = self.declare("knows private", "sk", role)
            public, name = self.assign(role, "pk", f"PUBKEY({self.names[role][private]})")
            self.statics[role] = private, public
            self.long_term.append((role, self.names[role][private]))
            self.data.append(public)
            for other in (other for other in roles if other != role):
                self.lines.append(f"{role} -> {other}: {name if random.random() < 0.04 else f'[{name}]'}")
                self.names[other][public] = name
        for role in roles[:2] if self.has_identities else ():
            value = next(self.numbers)
            self.say(role, f"knows public id_{role}")
            self.data.append(value)
            for names in self.names.values():
                names[value] = f"id_{role}"
        if random.random() < (0.1 if self.has_identities else 0.4):
            self.add_scenarios()

    def add_scenarios(self):
        """Alice runs once with her honest peer, and once with Mallory, whose secret the attacker has."""
        self.say("Mallory", "knows private lost  leaks lost")
        if self.statics:
            value, dishonest = self.statics["Bob"][1], "mallory"
            self.say("Mallory", "mallory = PUBKEY(lost)")
            self.lines.append("Mallory -> Alice: [mallory]")
        else:
            value, dishonest = self.keys[0], "lost"
        self.say("Alice", f"knows {'public' if self.statics else 'private'} peer")
        honest, self.names["Alice"][value] = self.names["Alice"][value], "peer"
        self.shadowed["Alice"].append(honest)
        self.scenario = f"scenarios[Alice[peer = {honest}] Alice[peer = {dishonest}]]"

    def compose(self, sender, recipient, depth):
        """The sender builds some values. Returns them, and what the recipient does given its names for them."""
        forms = [self.fresh, self.fresh, self.known, self.known, self.ephemeral]
        if depth:
            keyed = self.common(self.keys, sender, recipient)
            protected = [self.aead, self.aead, self.aead, self.mac, self.encrypted] if keyed else []
            protected += [self.sealed, self.sealed, self.signed, self.signed, self.kem] if self.statics else []
            forms = forms[-1:] + protected * 2 if depth > 1 else forms * 3 + protected
        return self.random.choice(forms)(sender, recipient, depth - 1)

    def fresh(self, sender, recipient, depth):
        is_long_term = self.has_identities and self.random.random() < 0.2
        value = self.declare("knows private" if is_long_term else "generates", "n", sender)
        self.data.append(value)
        self.secrets.append(self.names[sender][value])
        if depth < 1 and self.random.random() < 0.3:
            self.keys.append(value)
        return [value], lambda name: None

    def known(self, sender, recipient, depth):
        values = self.common(self.data, sender)
        return ([self.recent(values)], lambda name: None) if values else self.fresh(sender, recipient, depth)

    def ephemeral(self, sender, recipient, depth):
        private = self.declare("generates", "e", sender)
        public, _ = self.assign(sender, "ge", f"PUBKEY({self.names[sender][private]})")
        self.ephemerals[sender] = private, public
        self.data.append(public)
        return [public], lambda name: None

    def payload(self, sender, recipient, depth):
        """One value, which is a tuple if there are several, and how the recipient takes it apart."""
        parts = [self.compose(sender, recipient, depth) for _ in range(self.random.choice([1, 1, 2, 2, 3]))]
        parts = parts[: 2 if any(len(values) > 1 for values, _ in parts) else 3]
        values = [value for values, _ in parts for value in values]
        spelled = ", ".join(self.names[sender][value] for value in values)

        def take_apart(name):
            names = [name]
            if len(values) > 1:
                names = [f"x{next(self.numbers)}" for _ in values]
                self.say(recipient, f"{', '.join(names)} = SPLIT({name}){self.check()}")
            self.receive(sender, recipient, parts, names)

        return (self.assign(sender, "t", f"CONCAT({spelled})")[0] if len(values) > 1 else values[0]), take_apart

    def receive(self, sender, recipient, parts, names):
        names, mine = iter(names), self.names[recipient]
        for values, process in parts:
            given = [next(names) for _ in values]
            for value, name in zip(values, given, strict=True):
                if mine.setdefault(value, name) != name and self.random.random() < 0.9:
                    self.say(recipient, f"_ = ASSERT({name}, {mine[value]})?")
                elif mine[value] == name != self.names[sender][value] and value in self.data:
                    self.copies.append((self.names[sender][value], name))
            process(*given)

    def check(self):
        return "?" if self.random.random() < 0.93 else ""

    def weakness(self, word):
        return f"[{word}]" if self.random.random() < 0.02 else ""

    def key(self, sender, recipient):
        value = self.recent(self.common(self.keys, sender, recipient))
        return self.names[sender][value], self.names[recipient][value]

    def opened(self, recipient, expression):
        name = f"x{next(self.numbers)}"
        self.say(recipient, f"{name} = {expression}")
        return name

    def aead(self, sender, recipient, depth):
        random, (ours, theirs), ad = self.random, self.key(sender, recipient), self.constant()
        plain, take_apart = self.payload(sender, recipient, depth)
        shared, style = self.common(self.data, sender, recipient), random.choice(["sent"] * 3 + ["constant", "shared"])
        if style == "sent":
            nonce = self.declare("generates", "iv", sender)
        else:
            nonce = self.recent(shared) if style == "shared" and shared else None
        fixed, mine = self.constant(), self.names[sender]
        call = f"AEAD_ENC{self.weakness('weak')}({ours}, {mine.get(nonce, fixed)}, {mine[plain]}, {ad})"
        sealed, _ = self.assign(sender, "c", call)

        def decrypt(*names):
            iv = names[0] if style == "sent" else self.names[recipient].get(nonce, fixed)
            take_apart(self.opened(recipient, f"AEAD_DEC({theirs}, {iv}, {names[-1]}, {ad}){self.check()}"))

        return [nonce, sealed] if style == "sent" else [sealed], decrypt

    def encrypted(self, sender, recipient, depth):
        ours, theirs = self.key(sender, recipient)
        plain, take_apart = self.payload(sender, recipient, depth)
        sealed, _ = self.assign(sender, "c", f"ENC{self.weakness('malleable')}({ours}, {self.names[sender][plain]})")
        return [sealed], lambda name: take_apart(self.opened(recipient, f"DEC({theirs}, {name})"))

    def sealed(self, sender, recipient, depth):
        private, public = self.statics[recipient]
        plain, take_apart = self.payload(sender, recipient, depth)
        mine, key = self.names[sender], self.names[recipient][private]
        sealed, _ = self.assign(sender, "c", f"PKE_ENC({mine[public]}, {mine[plain]})")
        return [sealed], lambda name: take_apart(self.opened(recipient, f"PKE_DEC({key}, {name})"))

    def kem(self, sender, recipient, depth):
        pair = self.ephemerals.get(recipient)
        private, public = pair if pair and pair[1] in self.names[sender] else self.statics[recipient]
        seed, mine = self.declare("generates", "r", sender), self.names[sender]
        (secret, secret_name), (capsule, capsule_name) = self.name(sender, "ss"), self.name(sender, "c")
        self.say(sender, f"{secret_name}, {capsule_name} = KEM_ENCAP({mine[public]}, {mine[seed]})")
        self.keys.append(secret)
        self.secrets.append(secret_name)

        def decapsulate(name):
            call = f"KEM_DECAP({self.names[recipient][private]}, {name}){self.check()}"
            self.copies.append((secret_name, self.assign(recipient, "ss", call, secret)[1]))

        return [capsule], decapsulate

    def authenticated(self, sender, recipient, depth, make, verify):
        """A payload and a tag on it, which may also cover values that both have."""
        shared, label = self.common(self.data, sender, recipient), self.constant()
        context = self.random.sample(shared, min(len(shared), self.random.choice([0, 1, 2, 3])))
        plain, take_apart = self.payload(sender, recipient, depth)

        def covered(role, name):
            return f"HASH({', '.join([label, name, *(self.names[role][value] for value in context)])})"

        def check(name, tag):
            self.say(recipient, f"_ = {verify(covered(recipient, name), tag)}?")
            take_apart(name)

        return [plain, self.assign(sender, "s", make(covered(sender, self.names[sender][plain])))[0]], check

    def mac(self, sender, recipient, depth):
        ours, theirs = self.key(sender, recipient)
        make = f"MAC{self.weakness('forgeable')}({ours}, {{}})".format
        return self.authenticated(sender, recipient, depth, make, f"ASSERT(MAC({theirs}, {{}}), {{}})".format)

    def signed(self, sender, recipient, depth):
        private, public = self.statics[sender]
        make = f"SIGN{self.weakness('forgeable')}({self.names[sender][private]}, {{}})".format
        verify = f"SIGNVERIF({self.names[recipient][public]}, {{}}, {{}})".format
        return self.authenticated(sender, recipient, depth, make, verify)

    def derive_key(self, one, other):
        """From Diffie-Hellman secrets, older keys and nonces: whatever both can compute."""
        pairs = {
            role: [
                pair
                for pair in (self.statics.get(role), self.ephemerals.get(role))
                if pair and pair[1] in self.names[peer]
            ]
            for role, peer in ((one, other), (other, one))
        }
        ours, theirs = self.names[one], self.names[other]
        inputs = [
            (f"DH_KEX({ours[b[1]]}, {ours[a[0]]})", f"DH_KEX({theirs[a[1]]}, {theirs[b[0]]})")
            for a in pairs[one]
            for b in pairs[other]
        ]
        inputs += [(ours[value], theirs[value]) for value in self.common(self.keys, one, other)[-2:]]
        if inputs:
            nonces = [(ours[value], theirs[value]) for value in self.common(self.data, one, other)[-2:]]
            chosen = self.random.sample(inputs, min(len(inputs), self.random.choice([1, 2, 2])))
            chosen += [each for each in nonces if self.random.random() < 0.6]
            key, name = self.assign(one, "k", f"HASH({', '.join(each[0] for each in chosen)})")
            _, copy = self.assign(other, "k", f"HASH({', '.join(each[1] for each in chosen)})", key)
            self.keys.append(key)
            self.secrets.append(name)
            self.copies.append((name, copy))

    def message(self, sender, recipient):
        random = self.random
        parts = [self.compose(sender, recipient, depth) for depth in random.choice([[2], [2], [0], [2, 0], [0, 2]])]
        names = []
        for value in (value for values, _ in parts for value in values):
            name = self.names[sender][value]
            if name in (*names, *self.names[recipient].values(), *self.shadowed[recipient], "peer"):
                return False  # A principal cannot be sent a name that it has.
            names.append(name)
        items = [f"[{name}]" if random.random() < 0.04 else name for name in names]
        self.lines.append(f"{sender} -> {recipient}: {', '.join(items)}")
        self.items += [(sender, recipient, name, len(self.lines)) for name in names]
        self.shadowed[recipient] += names
        self.receive(sender, recipient, parts, names)
        if random.random() < 0.5:
            self.derive_key(recipient, sender)
        return True

    def compromise(self):
        role, key = self.random.choice(self.long_term)
        if self.random.random() < 0.75:
            self.lines.append("phase[1]")
        elif self.secrets and self.random.random() < 0.6:
            key = self.random.choice(self.secrets)
            role = next(role for role in self.roles if key in self.names[role].values())
        self.say(role, f"leaks {key}")

    def queries(self):
        random = self.random
        secrets = self.secrets + [copy for _, copy in self.copies]
        asked = [f"confidentiality? {name}" for name in random.sample(secrets, min(3, len(secrets)))]
        used = [
            f"authentication? {sender} -> {recipient}: {name}"
            for sender, recipient, name, line in self.items
            if any(
                each.startswith(f"principal {recipient}[") and (f"{name}," in each or f"{name})" in each)
                for each in self.lines[line:]
            )
        ]
        asked += used[-3:]
        asked += [f"equivalence? {one}, {other}" for one, other in self.copies[-1:] if random.random() < 0.3]
        for query in asked:
            sender, recipient, name, _ = self.items[-1]
            yield f"{query}[precondition[{sender} -> {recipient}: {name}]]" if random.random() < 0.15 else query


def random_protocol(seed):
    for attempt in count():
        designer = _Designer(f"{seed}.{attempt}", has_identities=seed >= 1000)
        random, sender = designer.random, "Alice"
        designer.set_up()
        for _ in range(random.choice([2, 3, 3, 4])):
            recipient = random.choice([role for role in designer.roles if role != sender])
            if designer.has_identities and "Server" in designer.roles and sender != "Server" and random.random() < 0.7:
                recipient = "Server"
            if not designer.message(sender, recipient):
                break
            sender = recipient
        else:
            if random.random() < 0.3:
                designer.compromise()
            if queries := list(designer.queries()):
                lines = [*designer.lines, designer.scenario or "", "queries[", *queries, "]\n"]
                return "\n".join(["attacker[active]", *lines])
    raise AssertionError
