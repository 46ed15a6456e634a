"""The cryptographic theory of the Dolev-Yao attacker, as one table. A new primitive is a new row.

Rules are written as terms, in which lower-case names other than `nil` are variables and `F.2(...)` is the second output
of a call. The attacker may also apply any primitive to what it knows. Threshold sharing has too many rules to list, so
sharing.py makes them. tests/protocol/test_theory.py checks that the attacker can do whatever a reduction rule does.
"""

import re
from functools import cache
from itertools import permutations
from typing import NamedTuple, TypeAlias


class Primitive(NamedTuple):
    name: str
    parameters: str
    summary: str
    arguments: range
    outputs: range = range(1, 2)
    checkable: bool = False
    reduces: tuple[str, ...] = ()  # "call = result". Without a result, a check passes and the call keeps its value.
    opens: tuple[str, ...] = ()  # Deconstruction rules: "term, what else the attacker needs = what it learns"
    weak: tuple[str, ...] = ()  # The same, for calls that are annotated `weak`.
    reused: tuple[str, ...] = ()  # The same, once two unequal calls share their first two arguments: key and nonce.
    forgeable: bool = False
    malleable: bool = False
    forbidden: tuple[tuple[str, ...], ...] = ()  # For each argument, the primitives that no sane model passes there.
    commutes: str | None = None  # F(W(a), b) = F(W(b), a), for this wrapper W.
    resists_guessing: bool = False
    anonymous: bool = False  # Passing its check does not tell whose key made it.
    unauthenticated: bool = False  # Opening it with a wrong key looks just like opening it with the right one.

    @property
    def capabilities(self) -> list[str]:
        return [word for word in CAPABILITIES if getattr(self, word)]

    def position(self, *names: str) -> list[int]:
        """Of the parameters that have one of these names."""
        return [position for position, name in enumerate(self.parameters.split(", ")) if name in names]


TUPLE = "CONCAT"  # Hides nothing, so knowing one is the same as knowing its parts.
SHARE, PARTIAL, JOIN = "THRESHOLD_SPLIT", "THRESHOLD_SIGN", "THRESHOLD_JOIN"
CAPABILITIES = ("weak", "forgeable", "malleable")
MAX_SHARES = 16


def _count(least: int, most: int | None = None) -> range:
    return range(least, (most or least) + 1)


def _symbol(name: str, output: int) -> str:
    return f"{name}.{output + 1}" if output else name


def _each_part(name: str, widths: range) -> tuple[str, ...]:
    return tuple(f"{name}({', '.join('abcde'[:width])}) = {part}" for width in widths for part in "abcde"[:width])


_KEYS = ("PUBKEY", "DH_KEX")

# fmt: off
_TABLE = (
    Primitive("ASSERT", "a, b", "Checks that two values are equal.", _count(2),
              checkable=True, reduces=("ASSERT(a, a)",)),
    Primitive("CONCAT", "a, b, ...", "Joins values, and hides none. It is not associative.", _count(2, 5),
              opens=_each_part("CONCAT", _count(2, 5))),
    Primitive("SPLIT", "joined", "The first parts of a `CONCAT`. It fails with more outputs than there are parts.",
              _count(1), _count(1, 5), checkable=True,
              reduces=tuple(f"{_symbol('SPLIT', output)}(CONCAT({', '.join('abcde'[:width])})) = {'abcde'[output]}"
                            for width in _count(2, 5) for output in range(width))),
    Primitive("HASH", "a, ...", "A collision-free, one-way hash.", _count(1, 5),
              weak=_each_part("HASH", _count(1, 5))),
    Primitive("PW_HASH", "a, ...", "A password hash: no guess can be tested through it. Not in Verifpal 1.6.",
              _count(1, 5), weak=_each_part("PW_HASH", _count(1, 5)), resists_guessing=True),
    Primitive("HKDF", "salt, ikm, info", "Derives up to five unrelated keys.", _count(3), _count(1, 5)),
    Primitive("MAC", "key, message", "A keyed hash.", _count(2), forgeable=True),
    Primitive("ENC", "key, plaintext", "Symmetric encryption, without authentication.", _count(2),
              opens=("ENC(k, m), k = m",), weak=("ENC(k, m) = m",), malleable=True, unauthenticated=True),
    Primitive("DEC", "key, ciphertext", "Symmetric decryption. It cannot fail: a wrong key gives garbage.", _count(2),
              reduces=("DEC(k, ENC(k, m)) = m",), opens=("DEC(k, c), k = c",), unauthenticated=True),
    Primitive("AEAD_ENC", "key, nonce, plaintext, ad",
              "Authenticated encryption. Before Verifpal 1.6 it had no nonce, and that form discloses `ad`.",
              _count(3, 4),
              opens=("AEAD_ENC(k, n, m, ad), k, n = m", "AEAD_ENC(k, m, ad), k = m", "AEAD_ENC(k, m, ad) = ad"),
              weak=("AEAD_ENC(k, n, m, ad) = m", "AEAD_ENC(k, m, ad) = m"), reused=("AEAD_ENC(k, n, m, ad) = m",),
              forgeable=True),
    Primitive("AEAD_DEC", "key, nonce, ciphertext, ad", "Authenticated decryption.", _count(3, 4), checkable=True,
              reduces=("AEAD_DEC(k, n, AEAD_ENC(k, n, m, ad), ad) = m", "AEAD_DEC(k, AEAD_ENC(k, m, ad), ad) = m")),
    Primitive("PUBKEY", "private_key", "The public key, for DH, signatures, PKE and KEM alike. Also `G^x`.", _count(1),
              weak=("PUBKEY(sk) = sk",), forbidden=(_KEYS,)),
    Primitive("DH_KEX", "public_key, private_key", "A Diffie-Hellman shared secret. Also `gy^x`.", _count(2),
              forbidden=(("DH_KEX",), _KEYS), commutes="PUBKEY"),
    Primitive("SIGN", "private_key, message", "A signature, which does not disclose its message.", _count(2),
              opens=("SIGN(sk, BLIND(f, m)), f, m = SIGN(sk, m)",), forgeable=True),
    Primitive("SIGNVERIF", "public_key, message, signature", "Verifies a signature.", _count(3),
              checkable=True, reduces=("SIGNVERIF(PUBKEY(sk), m, SIGN(sk, m)) = nil",)),
    Primitive("PKE_ENC", "public_key, plaintext", "Public-key encryption.", _count(2),
              opens=("PKE_ENC(PUBKEY(sk), m), sk = m",), weak=("PKE_ENC(pk, m) = m",)),
    Primitive("PKE_DEC", "private_key, ciphertext", "Public-key decryption. A wrong key gives garbage.", _count(2),
              reduces=("PKE_DEC(sk, PKE_ENC(PUBKEY(sk), m)) = m",)),
    Primitive("KEM_ENCAP", "public_key, seed", "Key encapsulation: a shared secret, then its ciphertext.",
              _count(2), _count(2),
              opens=("KEM_ENCAP.2(PUBKEY(sk), r), sk = KEM_ENCAP(PUBKEY(sk), r)", "KEM_ENCAP.2(PUBKEY(sk), r), sk = r"),
              weak=("KEM_ENCAP.2(pk, r) = KEM_ENCAP(pk, r)",),
              forbidden=(("DH_KEX", "KEM_ENCAP", "KEM_DECAP"), _KEYS)),
    Primitive("KEM_DECAP", "private_key, ciphertext", "The shared secret of a `KEM_ENCAP`.", _count(2), checkable=True,
              reduces=("KEM_DECAP(sk, KEM_ENCAP.2(PUBKEY(sk), r)) = KEM_ENCAP(PUBKEY(sk), r)",), forbidden=(_KEYS,)),
    Primitive(SHARE, "secret", "Shares of a secret. With `[t]` after the name, any t of them give it.",
              _count(1), _count(2, MAX_SHARES), unauthenticated=True),
    # Its terms have a fifth argument, which says whether the nonce is among the commitments: see sharing.py.
    Primitive(PARTIAL, "share, nonce, commitments, message", "A partial signature, as in FROST.", _count(4),
              opens=("THRESHOLD_SIGN(s, n, c, m, valid), n, c, m = s",),
              reused=("THRESHOLD_SIGN(s, n, c, m, valid) = s",), forgeable=True),
    Primitive(JOIN, "piece, piece, ...",
              "Enough shares give the secret, their public keys its public key, and partial signatures its signature.",
              _count(2, MAX_SHARES)),
    Primitive("SHAMIR_SPLIT", "secret", "`THRESHOLD_SPLIT[2]` with three shares. Not in Verifpal 1.6.",
              _count(1), _count(3)),
    Primitive("SHAMIR_JOIN", "share, share", "`THRESHOLD_JOIN` of two shares. Not in Verifpal 1.6.", _count(2)),
    Primitive("RINGSIGN", "private_key, public_key, public_key, message", "A ring signature by one of three keys.",
              _count(4), forgeable=True, anonymous=True),
    Primitive("RINGSIGNVERIF", "public_key, public_key, public_key, message, signature",
              "Verifies a ring signature: the keys must be those of its ring, in any order.", _count(5), checkable=True,
              reduces=tuple(f"RINGSIGNVERIF({', '.join(ring)}, m, RINGSIGN(sk, p, q, m)) = nil"
                            for ring in permutations(("PUBKEY(sk)", "p", "q")))),
    Primitive("BLIND", "factor, message", "Blinds a message, to have it signed unseen.", _count(2),
              opens=("BLIND(f, m), f = m",), unauthenticated=True),
    Primitive("UNBLIND", "factor, message, signature", "Turns a blinded message's signature into the message's own.",
              _count(3), reduces=("UNBLIND(f, m, SIGN(sk, BLIND(f, m))) = SIGN(sk, m)",)),
)
# fmt: on

PRIMITIVES = {row.name: row for row in _TABLE}
# A term's head is a symbol: one output of a primitive.
SYMBOLS = {row.name: [_symbol(row.name, output) for output in range(row.outputs[-1])] for row in _TABLE}
DESTRUCTORS = frozenset(
    symbol for row in _TABLE if any("=" in rule for rule in row.reduces) for symbol in SYMBOLS[row.name]
) | {JOIN}

Pattern: TypeAlias = "str | tuple[str, tuple[Pattern, ...]]"
WEAK, REUSED = "weak", "reused"


class Rule(NamedTuple):
    head: str
    arguments: tuple[Pattern, ...]
    needs: tuple[Pattern, ...]
    result: "Pattern | None"
    condition: str = ""  # WEAK or REUSED, if a deconstruction rule holds only of such terms.


@cache
def primitive_of(symbol: str) -> Primitive:
    """A head that no model can write, such as a sharing's polynomial, has no rules."""
    name = re.split(r"[.\[]", symbol)[0]
    return PRIMITIVES.get(name) or Primitive(name, "", "", range(0))


def patterns(text: str) -> tuple[Pattern, ...]:
    stack: list[list[Pattern]] = [[]]
    for token in re.findall(r"[\w.]+|[()]", text):
        if token == "(":
            stack.append([])
        elif token == ")":
            arguments = tuple(stack.pop())
            stack[-1][-1] = (str(stack[-1][-1]), arguments)
        else:
            stack[-1].append(token)
    return tuple(stack[0])


def _rules(texts: tuple[str, ...], symbol: str, condition: str = "") -> list[Rule]:
    rules = []
    for text in texts:
        if text.startswith(f"{symbol}("):
            given, _, result = text.partition("=")
            subject, *needs = patterns(given)
            assert isinstance(subject, tuple)
            rules.append(Rule(symbol, subject[1], tuple(needs), patterns(result)[0] if result else None, condition))
    return rules


@cache
def reductions(symbol: str) -> list[Rule]:
    return _rules(primitive_of(symbol).reduces, symbol)


@cache
def deconstructions(symbol: str, width: int) -> list[Rule]:
    """What the attacker can take out of a term with this head and this many arguments."""
    row = primitive_of(symbol)
    rules = _rules(row.opens, symbol) + _rules(row.weak, symbol, WEAK) + _rules(row.reused, symbol, REUSED)
    return [rule for rule in rules if len(rule.arguments) == width]


@cache
def unblinding(symbol: str) -> Rule | None:
    """The deconstruction rule that gives a term of the same head, and so can be applied again and again."""
    rules = _rules(primitive_of(symbol).opens, symbol)
    return next((rule for rule in rules if isinstance(rule.result, tuple) and rule.result[0] == symbol), None)


@cache
def has_nonce(symbol: str, width: int) -> bool:
    return any(rule.condition == REUSED for rule in deconstructions(symbol, width))


@cache
def checks_on(symbol: str, width: int) -> list[Rule]:
    """The checks that a term can pass, each with the term's pattern as its arguments and the other inputs as needs.

    A public key is only ever an input to the check of something else.
    """
    return [
        Rule(symbol, subject[1], rule.arguments[:position] + rule.arguments[position + 1 :], None)
        for row in _TABLE
        if row.checkable
        for rule in reductions(row.name)
        for position, subject in enumerate(rule.arguments)
        if isinstance(subject, tuple) and (subject[0], len(subject[1])) == (symbol, width) and symbol != "PUBKEY"
    ]
