"""Models of any length, for the tests and the benchmark."""

_NAMES = {"a": "Alice", "b": "Bob"}


def ratchet(messages, *, pinned=True):
    """A Diffie-Hellman ratchet. Unless Bob's key is pinned, the attacker can play Bob."""
    lines = [
        "attacker[active]",
        "principal Alice[knows private a0\nga0 = PUBKEY(a0)]",
        "principal Bob[knows private b0\ngb0 = PUBKEY(b0)]",
        "Alice -> Bob: [ga0]",
        f"Bob -> Alice: {'[gb0]' if pinned else 'gb0'}",
        "principal Alice[ra0 = HASH(DH_KEX(gb0, a0))]",
        "principal Bob[rb0 = HASH(DH_KEX(ga0, b0))]",
    ]
    queries = []
    for n in range(1, messages + 1):
        s, r = "ab" if n % 2 else "ba"
        theirs = f"{r}{n - 1}"
        lines += [
            f"principal {_NAMES[s]}[generates {s}{n}, m{n}\ng{s}{n} = PUBKEY({s}{n})",
            f"r{s}{n}, k{s}{n} = HKDF(r{s}{n - 1}, DH_KEX(g{theirs}, {s}{n}), nil)",
            f"e{n} = AEAD_ENC(k{s}{n}, m{n}, g{s}{n})]",
            f"{_NAMES[s]} -> {_NAMES[r]}: g{s}{n}, e{n}",
            f"principal {_NAMES[r]}[r{r}{n}, k{r}{n} = HKDF(r{r}{n - 1}, DH_KEX(g{s}{n}, {theirs}), nil)",
            f"d{n} = AEAD_DEC(k{r}{n}, e{n}, g{s}{n})?]",
        ]
        queries += [f"confidentiality? m{n}", f"authentication? {_NAMES[s]} -> {_NAMES[r]}: e{n}"]
    return "\n".join([*lines, "phase[1]", "principal Alice[leaks a0]", "queries[", *queries, "]\n"])


def one_key(messages):
    """Messages of one shape under one key, so that any could pass for any other: the search's worst case."""
    lines = ["attacker[active]", "principal Alice[knows private k\ngenerates d0]", "principal Bob[knows private k]"]
    queries = []
    for n in range(1, messages + 1):
        sender, recipient = ("Alice", "Bob") if n % 2 else ("Bob", "Alice")
        echo = f"\n_ = ASSERT(echo{n}, m{n - 1})?" if n > 1 else ""
        lines += [
            f"principal {sender}[generates m{n}\ne{n} = AEAD_ENC(k, CONCAT(m{n}, d{n - 1}), nil)]",
            f"{sender} -> {recipient}: e{n}",
            f"principal {recipient}[d{n}, echo{n} = SPLIT(AEAD_DEC(k, e{n}, nil)?)?{echo}]",
        ]
        queries += [f"confidentiality? m{n}", f"authentication? {sender} -> {recipient}: e{n}"]
    return "\n".join([*lines, "queries[", *queries, "]\n"])


def onion(layers):
    """Each session of Bob peels one layer, so the attack takes that many."""
    wrapped = "ENC(k, " * layers + "s" + ")" * layers
    return f"""attacker[active]
principal Alice[knows private k, s
  e = {wrapped}]
Alice -> Bob: e
principal Bob[knows private k
  d = DEC(k, e)
  leaks d]
queries[confidentiality? s]
"""
