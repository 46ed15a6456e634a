"""The cryptographic theory, as one table. A new primitive is a new row.

Rules are written as terms, in which lower-case names other than `nil` are variables and `F.2(...)` is the second output
of a call. The attacker may also apply any primitive to what it knows, unless an argument has a forbidden head.
"""

import re
from functools import cache
from itertools import permutations, product
from typing import NamedTuple, TypeAlias


class Primitive(NamedTuple):
    name: str
    parameters: str
    summary: str
    arguments: range
    outputs: range = range(1, 2)
    checkable: bool = False
    reduces: tuple[str, ...] = ()  # "call = result". Without a result, a check passes and the call keeps its value.
    opens: tuple[str, ...] = ()  # "term, what else the attacker needs = what it learns"
    weak: tuple[str, ...] = ()  # The same, for calls that are annotated `weak`.
    forgeable: bool = False
    malleable: bool = False
    forbidden: tuple[tuple[str, ...], ...] = ()  # For each argument, the primitives that may not be its head.
    links: str | None = None  # Two calls with the same first argument `k` are linked for whoever has this.
    commutes: str | None = None  # F(W(a), b) = F(W(b), a), for this wrapper W.
    resists_guessing: bool = False

    @property
    def capabilities(self) -> list[str]:
        return [word for word in CAPABILITIES if getattr(self, word)]


TUPLE = "CONCAT"  # Hides nothing, so knowing one is the same as knowing its parts.
CAPABILITIES = ("weak", "forgeable", "malleable")


def _count(least: int, most: int | None = None) -> range:
    return range(least, (most or least) + 1)


def _symbol(name: str, output: int) -> str:
    return f"{name}.{output + 1}" if output else name


def _each_part(name: str, widths: range) -> tuple[str, ...]:
    return tuple(f"{name}({', '.join('abcde'[:width])}) = {part}" for width in widths for part in "abcde"[:width])


_KEYS = ("PUBKEY", "DH_KEX")
_SHARES = [[f"{_symbol('SHAMIR_SPLIT', output)}(s)" for output in pair] for pair in permutations(range(3), 2)]

# fmt: off
_TABLE = (
    Primitive("ASSERT", "a, b", "Checks that two values are equal.", _count(2),
              checkable=True, reduces=("ASSERT(a, a)",)),
    Primitive("CONCAT", "a, b, ...", "Joins values, and hides none. It is not associative.", _count(2, 5),
              opens=_each_part("CONCAT", _count(2, 5))),
    Primitive("SPLIT", "joined", "The parts of a `CONCAT`; outputs past its end are `nil`.", _count(1), _count(1, 5),
              checkable=True,
              reduces=tuple(f"{_symbol('SPLIT', output)}(CONCAT({', '.join('abcde'[:width])})) = "
                            + ("abcde"[output] if output < width else "nil")
                            for output in range(5) for width in _count(2, 5))),
    Primitive("HASH", "a, ...", "A collision-free, one-way hash.", _count(1, 5),
              weak=_each_part("HASH", _count(1, 5))),
    Primitive("PW_HASH", "a, ...", "A password hash: no guess can be tested through it.", _count(1, 5),
              weak=_each_part("PW_HASH", _count(1, 5)), resists_guessing=True),
    Primitive("HKDF", "salt, ikm, info", "Derives up to five unrelated keys.", _count(3), _count(1, 5)),
    Primitive("MAC", "key, message", "A keyed hash.", _count(2), forgeable=True),
    Primitive("ENC", "key, plaintext", "Symmetric encryption, without authentication.", _count(2),
              opens=("ENC(k, m), k = m",), weak=("ENC(k, m) = m",), malleable=True),
    Primitive("DEC", "key, ciphertext", "Symmetric decryption. It cannot fail: a wrong key gives garbage.", _count(2),
              reduces=("DEC(k, ENC(k, m)) = m",), opens=("DEC(k, c), k = c",)),
    Primitive("AEAD_ENC", "key, plaintext, ad", "Authenticated encryption. The associated data is not hidden.",
              _count(3), opens=("AEAD_ENC(k, m, ad), k = m", "AEAD_ENC(k, m, ad) = ad"),
              weak=("AEAD_ENC(k, m, ad) = m",), forgeable=True, links="k"),
    Primitive("AEAD_DEC", "key, ciphertext, ad", "Authenticated decryption.", _count(3), checkable=True,
              reduces=("AEAD_DEC(k, AEAD_ENC(k, m, ad), ad) = m",), opens=("AEAD_DEC(k, c, ad), k = c",)),
    Primitive("PUBKEY", "private_key", "The public key, for DH, signatures, PKE and KEM alike. Also `G^x`.", _count(1),
              weak=("PUBKEY(sk) = sk",), forbidden=(_KEYS,)),
    Primitive("DH_KEX", "public_key, private_key", "A Diffie-Hellman shared secret. Also `gy^x`.", _count(2),
              forbidden=(("DH_KEX",), _KEYS), commutes="PUBKEY"),
    Primitive("SIGN", "private_key, message", "A signature, which does not disclose its message.", _count(2),
              opens=("SIGN(sk, BLIND(f, m)), f, m = SIGN(sk, m)",), forgeable=True, links="PUBKEY(k)"),
    Primitive("SIGNVERIF", "public_key, message, signature", "Verifies a signature.", _count(3),
              checkable=True, reduces=("SIGNVERIF(PUBKEY(sk), m, SIGN(sk, m)) = nil",)),
    Primitive("PKE_ENC", "public_key, plaintext", "Public-key encryption.", _count(2),
              opens=("PKE_ENC(PUBKEY(sk), m), sk = m",), weak=("PKE_ENC(pk, m) = m",)),
    Primitive("PKE_DEC", "private_key, ciphertext", "Public-key decryption. A wrong key gives garbage.", _count(2),
              reduces=("PKE_DEC(sk, PKE_ENC(PUBKEY(sk), m)) = m",), opens=("PKE_DEC(sk, c), sk = c",)),
    Primitive("KEM_ENCAP", "public_key, seed", "Key encapsulation: a shared secret, then its ciphertext.",
              _count(2), _count(2), opens=("KEM_ENCAP.2(PUBKEY(sk), r), sk = KEM_ENCAP(PUBKEY(sk), r)",),
              weak=("KEM_ENCAP.2(pk, r) = KEM_ENCAP(pk, r)",),
              forbidden=(("DH_KEX", "KEM_ENCAP", "KEM_DECAP"), _KEYS), links="k"),
    Primitive("KEM_DECAP", "private_key, ciphertext", "The shared secret of a `KEM_ENCAP`.", _count(2), checkable=True,
              reduces=tuple(f"KEM_DECAP(sk, {output}(PUBKEY(sk), r)) = KEM_ENCAP(PUBKEY(sk), r)"
                            for output in ("KEM_ENCAP.2", "KEM_ENCAP")),
              forbidden=(_KEYS,)),
    Primitive("SHAMIR_SPLIT", "secret", "Three shares, of which any two give the secret.", _count(1), _count(3),
              opens=tuple(f"{one}, {other} = s" for one, other in _SHARES)),
    Primitive("SHAMIR_JOIN", "share, share", "The secret of two different shares.", _count(2),
              reduces=tuple(f"SHAMIR_JOIN({one}, {other}) = s" for one, other in _SHARES)),
    Primitive("RINGSIGN", "private_key, public_key, public_key, message", "A ring signature by one of three keys.",
              _count(4), forgeable=True),
    Primitive("RINGSIGNVERIF", "public_key, public_key, public_key, message, signature",
              "Verifies a ring signature: each key must be one of its ring.", _count(5), checkable=True,
              reduces=tuple(f"RINGSIGNVERIF({', '.join(ring)}, m, RINGSIGN(sk, p, q, m)) = nil"
                            for ring in sorted(product(("PUBKEY(sk)", "p", "q"), repeat=3),
                                               key=lambda ring: -len(set(ring))))),
    Primitive("BLIND", "factor, message", "Blinds a message, to have it signed unseen.", _count(2),
              opens=("BLIND(f, m), f = m",)),
    Primitive("UNBLIND", "factor, message, signature", "Turns a blinded message's signature into the message's own.",
              _count(3), reduces=("UNBLIND(f, m, SIGN(sk, BLIND(f, m))) = SIGN(sk, m)",)),
)
# fmt: on

PRIMITIVES = {row.name: row for row in _TABLE}
# A term's head is a symbol: one output of a primitive.
SYMBOLS = {row.name: [_symbol(row.name, output) for output in range(row.outputs[-1])] for row in _TABLE}
PRIMITIVE_OF = {symbol: PRIMITIVES[name] for name, symbols in SYMBOLS.items() for symbol in symbols}

Pattern: TypeAlias = "str | tuple[str, tuple[Pattern, ...]]"


class Rule(NamedTuple):
    head: str
    arguments: tuple[Pattern, ...]
    needs: tuple[Pattern, ...]
    result: "Pattern | None"
    weak: bool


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


def _rules(texts: tuple[str, ...], symbol: str, *, weak: bool = False) -> list[Rule]:
    rules = []
    for text in texts:
        given, _, result = text.partition("=")
        subject, *needs = patterns(given)
        if isinstance(subject, tuple) and subject[0] == symbol:
            rules.append(Rule(symbol, subject[1], tuple(needs), patterns(result)[0] if result else None, weak))
    return rules


@cache
def reductions(symbol: str) -> list[Rule]:
    return _rules(PRIMITIVE_OF[symbol].reduces, symbol)


@cache
def openings(symbol: str, width: int) -> list[Rule]:
    """What the attacker can take out of a term with this head and this many arguments."""
    row = PRIMITIVE_OF[symbol]
    rules = _rules(row.opens, symbol) + _rules(row.weak, symbol, weak=True)
    return [rule for rule in rules if len(rule.arguments) == width]


@cache
def unblinding(symbol: str) -> Rule | None:
    """The opening that gives a term of the same head, and so can be applied again and again."""
    rules = _rules(PRIMITIVE_OF[symbol].opens, symbol) if symbol in PRIMITIVE_OF else []
    return next((rule for rule in rules if isinstance(rule.result, tuple) and rule.result[0] == symbol), None)


DESTRUCTORS = frozenset(symbol for symbol, row in PRIMITIVE_OF.items() if any("=" in rule for rule in row.reduces))
