"""Protocols with a well-known attack, each next to its repair, under default options.

The models are ours, and keep only what the attack needs. In each, `<...>` is what the repair adds.
"""

import re

import pytest
from protocol.deciding import code_of, model

KEYS = " A[knows private a; pka = PUBKEY(a)] B[knows private b; pkb = PUBKEY(b)]; A -> B: [pka]; B -> A: [pkb];"
NEEDHAM_SCHROEDER = """
 A[generates na; m1 = PKE_ENC(pkb, CONCAT(na, pka))]; A -> B: m1
 B[n, who = SPLIT(PKE_DEC(b, m1))?; _ = ASSERT(who, pka)?; generates nb; m2 = PKE_ENC(pka, CONCAT(n, nb<, pkb>))]
B -> A: m2
 A[n2, nb2<, responder> = SPLIT(PKE_DEC(a, m2))?; _ = ASSERT(n2, na)?; <_ = ASSERT(responder, pkb)?>
   m3 = PKE_ENC(pkb, nb2)]
A -> B: m3;  B[_ = ASSERT(PKE_DEC(b, m3), nb)?]"""
PROTOCOLS = {
    "Denning-Sacco: a signed key is passed on": (
        KEYS
        + """ A[generates k; m1 = PKE_ENC(pkb, CONCAT(k, SIGN(a, HASH(k<, pkb>))))]; A -> B: m1
         B[kb, s = SPLIT(PKE_DEC(b, m1))?; _ = SIGNVERIF(pka, HASH(kb<, pkb>), s)?
           generates secret, iv; m2 = AEAD_ENC(kb, iv, secret, nil)]; B -> A: iv, m2""",
        "confidentiality? secret",
    ),
    "signed Diffie-Hellman: identity misbinding": (
        KEYS
        + """ A[generates x; gx = PUBKEY(x)]; A -> B: gx
         B[generates y; gy = PUBKEY(y); sb = SIGN(b, HASH(gy, gx<, pka>))]; B -> A: gy, sb
         A[_ = SIGNVERIF(pkb, HASH(gy, gx<, pka>), sb)?; sa = SIGN(a, HASH(nil, gx, gy<, pkb>))]; A -> B: sa
         B[_ = SIGNVERIF(pka, HASH(nil, gx, gy<, pkb>), sa)?; generates m; c = AEAD_ENC(DH_KEX(gx, y), nil, m, nil)]
        B -> A: c;  A[d = AEAD_DEC(DH_KEX(gy, x), nil, c, nil)?]""",
        "authentication? B -> A: c",
    ),
    "Kerberos PKINIT: the reply does not name the client": (
        KEYS
        + """ A[generates n; s1 = SIGN(a, n)]; A -> B: n, s1
         B[_ = SIGNVERIF(pka, n, s1)?; generates k, ak; r = PKE_ENC(pka, CONCAT(k, SIGN(b, HASH(k, n<, pka>))))
           t = AEAD_ENC(k, nil, ak, nil)]; B -> A: r, t
         A[k2, s2 = SPLIT(PKE_DEC(a, r))?; _ = SIGNVERIF(pkb, HASH(k2, n<, pka>), s2)?
           session_key = AEAD_DEC(k2, nil, t, nil)?]""",
        "confidentiality? session_key",
    ),
    "X.509: a ciphertext is signed by somebody else": (
        KEYS
        + """ A[generates y; c = PKE_ENC(pkb, CONCAT(y, nil<, pka>)); s = SIGN(a, HASH(pkb, c))]; A -> B: c, s
         B[_ = SIGNVERIF(pka, HASH(pkb, c), s)?; y2, _<, who> = SPLIT(PKE_DEC(b, c))?; <_ = ASSERT(who, pka)?>
           reply = PKE_ENC(pka, y2)]; B -> A: reply""",
        "confidentiality? y",
    ),
    "tunnelled authentication: the inner response is relayed": (
        KEYS
        + """ A[knows private token; generates k; t = PKE_ENC(pkb, k)]; A -> B: t
         B[knows private token; kb = PKE_DEC(b, t); generates n; c = ENC(kb, n)]; B -> A: c
         A[r = ENC(k, MAC(token, HASH(DEC(k, c)<, pkb>)))]; A -> B: r
         B[_ = ASSERT(DEC(kb, r), MAC(token, HASH(n<, pkb>)))?; generates s; o = ENC(kb, s)]; B -> A: o""",
        "confidentiality? s",
    ),
    "Needham-Schroeder, with keys from a directory": (
        """ A[knows private a] B[knows private b] C[knows private a, b; pka = PUBKEY(a); pkb = PUBKEY(b)]
        C -> A: [pka], [pkb]; C -> B: [pka], [pkb]"""
        + NEEDHAM_SCHROEDER,
        "confidentiality? nb",
    ),
    "Needham-Schroeder, with keys that are generated": (
        KEYS.replace("knows private", "generates") + NEEDHAM_SCHROEDER,
        "confidentiality? nb",
    ),
    "Needham-Schroeder, with pinned fingerprints": (
        """ A[knows private a; pka = PUBKEY(a); fa = HASH(pka)] B[knows private b; pkb = PUBKEY(b); fb = HASH(pkb)]
        A -> B: [fa], pka; B -> A: [fb], pkb;  A[_ = ASSERT(HASH(pkb), fb)?] B[_ = ASSERT(HASH(pka), fa)?]"""
        + NEEDHAM_SCHROEDER,
        "confidentiality? nb",
    ),
    "Helsinki: the last message does not depend on the peer": (
        KEYS
        + NEEDHAM_SCHROEDER.replace("PKE_ENC(pkb, nb2)", "HASH(nb2)").replace("PKE_DEC(b, m3), nb", "m3, HASH(nb)"),
        "authentication? A -> B: m3",
    ),
    "Andrew RPC: the last message is replayed": (
        """ A[knows private k; generates na; m1 = ENC(k, CONCAT(nil, na))]; A -> B: m1
         B[knows private k; _, n = SPLIT(DEC(k, m1))?; generates nb; m2 = ENC(k, CONCAT(HASH(n), nb))]; B -> A: m2
         A[h, n2 = SPLIT(DEC(k, m2))?; _ = ASSERT(h, HASH(na))?; m3 = ENC(k, HASH(n2))]; A -> B: m3
         B[_ = ASSERT(DEC(k, m3), HASH(nb))?; generates k2, next; m4 = ENC(k, CONCAT(k2, next<, n>))]; B -> A: m4
         A[k3, _<, n3> = SPLIT(DEC(k, m4))?; <_ = ASSERT(n3, na)?>]""",
        "authentication? B -> A: m4",
    ),
    "Needham-Schroeder with shared keys: an old ticket, whose key has leaked": (
        """ A[knows public ida, idb; knows private kas] B[knows private kbs] C[knows private kas, kbs]
         B[generates j; hello = ENC(kbs, j)]; B -> A: hello;  A[generates na]; A -> C: na, hello
         C[generates k; t = ENC(kbs, CONCAT(k, ida<, DEC(kbs, hello)>)); m2 = ENC(kas, CONCAT(na, idb, k, t))]
        C -> A: m2;  A[n, i, ka, ticket = SPLIT(DEC(kas, m2))?; _ = ASSERT(n, na)?; _ = ASSERT(i, idb)?]; A -> B: ticket
         B[kb, who<, j2> = SPLIT(DEC(kbs, ticket))?; _ = ASSERT(who, ida)?; <_ = ASSERT(j2, j)?>
           generates nb; m4 = ENC(kb, nb)]; B -> A: m4;  A[m5 = ENC(ka, HASH(DEC(ka, m4)))]; A -> B: m5
         B[_ = ASSERT(DEC(kb, m5), HASH(nb))?; leaks kb]""",
        "authentication? A -> B: m5",
    ),
    "ISO 9798: a response is reflected": (
        """ A[knows private k; knows public ida, idb; generates na] B[knows private k; generates nb]
        A -> B: na; B -> A: nb;  B[tb = MAC(k, HASH(na<, idb>))] A[ta = MAC(k, HASH(nb<, ida>))]; B -> A: tb; A -> B: ta
         A[_ = ASSERT(tb, MAC(k, HASH(na<, idb>)))?] B[_ = ASSERT(ta, MAC(k, HASH(nb<, ida>)))?]""",
        "authentication? A -> B: ta",
    ),
    "X3DH without a one-time prekey: the first message is replayed": (
        KEYS
        + """ B[knows private spk; gspk = PUBKEY(spk); sig = SIGN(b, gspk); generates opk; gopk = PUBKEY(opk)]
        B -> A: gspk, sig, gopk
         A[_ = SIGNVERIF(pkb, gspk, sig)?; generates e, m; ge = PUBKEY(e)
           k = HASH(DH_KEX(gspk, a), DH_KEX(pkb, e), DH_KEX(gspk, e)<, DH_KEX(gopk, e)>)
           c = AEAD_ENC(k, nil, m, CONCAT(pka, pkb))]; A -> B: ge, c
         B[k2 = HASH(DH_KEX(pka, spk), DH_KEX(ge, b), DH_KEX(ge, spk)<, DH_KEX(ge, opk)>)
           d = AEAD_DEC(k2, nil, c, CONCAT(pka, pkb))?]""",
        "authentication? A -> B: c",
    ),
    "key reinstallation: a replayed message resets the nonce": (
        """ A[knows private pmk; generates an]; A -> B: an
         B[knows private pmk; generates sn, data; c = AEAD_ENC(HASH(pmk, an<, sn>), nil, data, nil)]; B -> A: sn, c""",
        "confidentiality? data",
    ),
}


@pytest.mark.parametrize("name", PROTOCOLS)
def test_the_attack_is_found_and_the_repair_is_proved(name):
    body, query = PROTOCOLS[name]
    addition = re.compile(r"<(.*?)>")
    assert code_of(model(addition.sub("", body), query))[1] == "1"
    assert code_of(model(addition.sub(r"\1", body), query))[1] == "0"
