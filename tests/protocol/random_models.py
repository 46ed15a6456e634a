"""Seeded random models whose honest run succeeds, over the whole theory."""

from itertools import count, product
from random import Random

from vestigia_nix.protocol.syntax.tree import Call, Name, Span
from vestigia_nix.protocol.terms import GENERATED, Terms, passes
from vestigia_nix.protocol.theory import DESTRUCTORS, JOIN, PRIMITIVES, SHARE, SYMBOLS, primitive_of

FAMILIES = [
    ["ENC", "DEC", "HASH", "CONCAT", "SPLIT"],
    ["AEAD_ENC", "AEAD_DEC", "CONCAT", "SPLIT", "HKDF"],
    ["PUBKEY", "DH_KEX", "AEAD_ENC", "AEAD_DEC", "MAC"],
    ["PUBKEY", "DH_KEX", "ENC", "DEC", "HASH"],
    ["PUBKEY", "PKE_ENC", "PKE_DEC", "CONCAT", "SPLIT"],
    ["PUBKEY", "SIGN", "SIGNVERIF", "BLIND", "UNBLIND"],
    ["PUBKEY", "KEM_ENCAP", "KEM_DECAP", "ENC", "DEC"],
    ["SHAMIR_SPLIT", "SHAMIR_JOIN", "ENC", "DEC", "PW_HASH"],
    ["PUBKEY", "RINGSIGN", "RINGSIGNVERIF", "MAC"],
    ["MAC", "HASH", "ENC", "DEC"],
]
IN_1_6 = {"SHAMIR_SPLIT": "THRESHOLD_SPLIT", "SHAMIR_JOIN": JOIN, "PW_HASH": "THRESHOLD_SIGN"}
REDUCING = DESTRUCTORS | {"SHAMIR_JOIN", "ASSERT"}


class _Writer:
    def __init__(self, seed, families, has_server):
        self.random = random = Random(seed)
        self.terms = Terms()
        self.is_new = random.random() < 0.5  # In the dialect of 1.6.
        self.roles = ["Alice", "Bob", "Carol"][: 3 if has_server else random.choice([2, 2, 2, 3])]
        primitives = random.choice(families) + (random.choice(families) if random.random() < 0.3 else [])
        self.primitives = [IN_1_6.get(name, name) if self.is_new else name for name in primitives]
        self.weakness_rate = random.choice([0, 0.05, 0.3])
        self.values = {"nil": self.terms.nil}
        self.held = {role: [] for role in self.roles}
        self.used = {role: set() for role in self.roles}
        self.opened = set()
        self.receipts, self.lines, self.numbers, self.phase = [], [], count(), 0

    def say(self, role, statement):
        self.lines.append(f"principal {role}[{statement}]")

    def define(self, value, *roles):
        name = f"v{next(self.numbers)}"
        self.values[name] = value or self.terms.atom(GENERATED, name)
        for role in roles:
            self.held[role].append(name)
        return name

    def declare(self, verb, *roles):
        name = self.define(None, *roles)
        for role in roles:
            self.say(role, f"{verb} {name}")

    def pick(self, role):
        names = self.held[role]
        if names[-1] in self.opened and self.random.random() < 0.4:  # Passing on a plaintext makes an oracle.
            return names[-1]
        return "nil" if self.random.random() < 0.07 else self.random.choice(names + names[-3:] + names[:1])

    def arguments(self, role, primitive):
        """Mostly ones that make a destructor succeed, or that give a public key where one is expected."""
        random, row = self.random, PRIMITIVES[primitive]
        width = 3 + self.is_new if primitive.startswith("AEAD") else random.choice(row.arguments[:2])
        if primitive in REDUCING:
            for _ in range(400):
                names = [self.pick(role) for _ in range(width)]
                if passes(primitive.replace("SHAMIR", "THRESHOLD"), tuple(self.values[name] for name in names)):
                    return names
            return [self.pick(role) for _ in range(width)] if random.random() < 0.25 else None
        names = [self.pick(role) for _ in range(width)]
        keys = [name for name in self.held[role] if self.values[name].head == "PUBKEY"]
        if row.parameters.startswith(("key", "private_key", "factor")) and random.random() < 0.5:
            names[0] = self.held[role][0]  # The key that all share.
        if row.parameters.startswith("public_key") and keys and random.random() < 0.9:
            names[0] = random.choice(keys)
        return names

    def assign(self, role):
        random = self.random
        primitive = random.choice(self.primitives + [name for name in self.primitives if name in REDUCING])
        row, names = PRIMITIVES[primitive], self.arguments(role, primitive)
        args = names and tuple(self.values[name] for name in names)
        if not names or any(primitive_of(x.head).name in heads for x, heads in zip(args, row.forbidden, strict=False)):
            return
        width = 2 if primitive == "SPLIT" else random.choice(row.outputs[:2])
        checked = row.checkable and passes(SYMBOLS[primitive][width - 1], args) and random.random() < 0.75
        weakness = (
            f"[{random.choice(row.capabilities)}]" if row.capabilities and random.random() < self.weakness_rate else ""
        )
        span = Span(len(self.lines), 0, 0)
        sharing = (2, width) if primitive.endswith("_SPLIT") else None
        call = Call(primitive, tuple(Name(name, name, span) for name in names), span, sharing=sharing)
        values = self.terms.outputs(call, self.terms.arguments(call, self.values), range(width))
        outputs = [self.define(value, role) for value in values.values()]
        weakness = "[2]" if primitive == "THRESHOLD_SPLIT" else "" if primitive == "THRESHOLD_SIGN" else weakness
        self.used[role] |= set(names)
        self.opened |= set(outputs if primitive in REDUCING else ())
        self.say(role, f"{', '.join(outputs)} = {primitive}{weakness}({', '.join(names)}){'?' if checked else ''}")

    def compare(self, role):
        """Checks a value against a second copy of it, or against its recomputation."""
        spelled = {self.values[name]: name for name in ["nil", *self.held[role]]}
        options = [(a, b) for a, b in product(self.held[role], repeat=2) if a < b and self.values[a] is self.values[b]]
        for name in (name for _, to, name in self.receipts if to == role):
            value = self.values[name]
            if (
                value.args
                and value.head in PRIMITIVES
                and PRIMITIVES[value.head].outputs[0] == 1
                and "THRESHOLD" not in value.head
            ):
                for args in self.terms.variants(value.head, value.args):
                    if all(arg in spelled for arg in args):
                        options.append((name, f"{value.head}({', '.join(spelled[arg] for arg in args)})"))
        if options:
            one, other = self.random.choice(options)
            self.used[role].add(one)
            self.say(role, f"_ = ASSERT({one}, {other})?")

    def send(self, sender, recipient):
        random = self.random
        news = [name for name in self.held[sender] if name not in self.held[recipient]]
        news = [name for name in news if self.values[name].args or random.random() < 0.15][-3:]
        names = random.sample(news, min(len(news), random.choice([1, 2, 2])))
        if names:
            self.held[recipient] += names
            self.receipts += [(sender, recipient, name) for name in names]
            items = [f"[{name}]" if random.random() < 0.25 else name for name in names]
            self.lines.append(f"{sender} -> {recipient}: {', '.join(items)}")

    def queries(self):
        random, names = self.random, list(self.values)[1:]
        sent = list(dict.fromkeys(name for _, _, name in self.receipts))
        yield from (f"confidentiality? {name}" for name in names if name not in sent)
        yield from (f"authentication? {a} -> {b}: {name}" for a, b, name in self.receipts if name in self.used[b])
        if self.receipts:
            precondition = "[precondition[{} -> {}: {}]]".format(*self.receipts[-1])
            yield f"confidentiality? {random.choice(names)}{precondition}"
            for a, b, name in self.receipts[:1] if self.receipts[0][2] in self.used[self.receipts[0][1]] else ():
                yield f"authentication? {a} -> {b}: {name}{precondition}"
        yield from (f"freshness? {name}" for name in random.sample(names, 2))
        equal = [(a, b) for a, b in product(names, repeat=2) if a < b and self.values[a] is self.values[b]]
        yield from (f"equivalence? {a}, {b}" for a, b in equal[:3])
        for _ in range(2 if len(sent) > 1 else 0):
            yield f"unlinkability? {', '.join(random.sample(sent, 2))}"


def random_model(seed, messages, families=FAMILIES, *, has_server=False):
    writer = _Writer(seed, families, has_server)
    random, roles = writer.random, writer.roles
    weak = "knows private" if writer.is_new else "knows password"
    writer.declare(random.choice(["knows private"] * 3 + [weak]), *roles)
    for client in roles[1:] if has_server else ():  # Keys for which there are insiders.
        writer.declare("knows private", roles[0], client)
        for held in (writer.held[roles[0]], writer.held[client]):
            held.insert(0, held.pop())
    for role in roles:
        writer.declare(random.choice(["knows private", weak, "generates"]), role)
    if "PUBKEY" in writer.primitives and random.random() < 0.4:  # A pinned key, and so a dishonest peer.
        owner, other = random.sample(roles, 2)
        secret = writer.held[owner][-1]
        key = writer.define(writer.terms.call("PUBKEY", (writer.values[secret],)), owner, other)
        writer.say(owner, f"{key} = PUBKEY({secret})")
        writer.lines.append(f"{owner} -> {other}: [{key}]")
    role = roles[0]
    for turn in range(messages + 1):
        if random.random() < 0.5:
            writer.declare("generates", role)
        for _ in range(random.randint(2, 5)):
            (writer.compare if random.random() < 0.25 else writer.assign)(role)
        if random.random() < 0.12:
            if random.random() < 0.6:
                writer.phase += 1
                writer.lines.append(f"phase[{writer.phase}]")
            writer.say(role, f"leaks {writer.pick(role)}")
        if turn < messages:
            recipient = random.choice([other for other in roles if other != role])
            writer.send(role, recipient)
            role = recipient
    attacker = "passive" if random.random() < 0.05 else "active"
    return "\n".join([f"attacker[{attacker}]", *writer.lines, "queries[", *writer.queries(), "]\n"])


def random_disclosure(seed):
    """One principal computes random terms and leaks some. The attacker has no choices, so one execution tells all."""
    random = Random(seed)
    is_new = random.random() < 0.3
    lines = ["knows private k", "generates m, n", "knows private p" if is_new else "knows password p, q"]
    names = ["k", "m", "n", "p", "p", "nil"] + ([] if is_new else ["q"])
    rows = [row for name, row in PRIMITIVES.items() if name not in (IN_1_6 if is_new else IN_1_6.values())]
    rows = random.sample(rows, 5) + [PRIMITIVES[name] for name in ("ENC", "PUBKEY")]
    computed = []
    for number in range(random.randint(3, 7)):
        row = random.choice(rows)
        width = 3 + is_new if row.name.startswith("AEAD") else random.choice(row.arguments[:2])
        weak = f"[{random.choice(row.capabilities)}]" if row.capabilities and random.random() < 0.3 else ""
        outputs = [f"v{number}_{index}" for index in range(row.outputs[0])]
        arguments = [random.choice(names + computed[-3:] * 2) for _ in range(width)]
        lines.append(f"{', '.join(outputs)} = {row.name}{'[2]' if row.name == SHARE else weak}({', '.join(arguments)})")
        computed += outputs
    leaked = random.sample(computed, random.randint(2, 3))
    lines.append(f"leaks {', '.join(leaked + random.sample(names[:3], random.choice([0, 0, 1])))}")
    queries = [f"confidentiality? {name}" for name in ("k", "m", "p", *computed)]
    queries.append(f"unlinkability? {leaked[0]}, {leaked[1]}")
    return "\n".join(["attacker[active]", "principal Alice[", *lines, "]", "queries[", *queries, "]\n"])
