"""Attacks that one shortcut of the search, or one clause of a query, would lose if it were slightly too eager."""

import pytest
from protocol.deciding import analysed, model, twins

from vestigia_nix.protocol import decide

SECRET = "confidentiality? s"
AUTHENTIC = "authentication? A -> B: e"
DEALT = " A[generates k; x, y, z = THRESHOLD_SPLIT[2](k);"
PEERS = (
    " A[knows private a; pa = PUBKEY(a)] B[knows private b; pb = PUBKEY(b)] M[knows private m; pm = PUBKEY(m)]"
    " A -> B: [pa]; B -> A: [pb]; M -> A: [pm];"
)
# B's check passes on two widths of tuple, so it cannot be solved before the search.
WIDTHS = (
    " A[knows private k; generates s, r; e = AEAD_ENC(k, CONCAT(nil, nil), nil);"
    " f = AEAD_ENC(k, CONCAT(s, r, nil), nil);"
    " o = AEAD_ENC(k, CONCAT(nil, nil, nil), nil); leaks f, o]"
    " A -> B: e; B[knows private k; d = AEAD_DEC(k, e, nil)?]"
)
# Each session of C gives one of the five tags that make the key, which A calls k and B calls l.
KEY = "HASH(MAC(j, c1), MAC(j, c2), MAC(j, c3), MAC(j, c4), MAC(j, c5))"
ORACLE = (
    f" A[knows private j; knows public c1, c2, c3, c4, c5; k = {KEY}; box = ENC(k, nil)] B[knows private j; l = {KEY}]"
    " A -> C: box; C[knows private j; d = MAC({HASH(j)|j}, box); leaks d]"
)
ECHOED = " A[knows private s] B[generates z] B -> M: z; M[knows private s; y = SPLIT(CONCAT({nil|s}, nil))]"


def static_oracle(keys):
    return (
        f" A[knows private {keys}; p = PUBKEY(a); s = DH_KEX(PUBKEY(b), a); x = PUBKEY(nil)] A -> B: {{[x]|x}};"
        " B[knows private b; y = DH_KEX(x, b); leaks y] A[leaks p]"
    ), SECRET


# Each row is a model with {safe|broken} alternatives, its query, and the sessions of the attack.
TWINS = {
    "a Diffie-Hellman oracle, in one order": (*static_oracle("a, b"), 1),
    "and in the other": (*static_oracle("b, a"), 1),
    "partial signatures join on a message that stays secret": (
        DEALT + " generates m, n; s = SIGN(k, m); p = THRESHOLD_SIGN(x, n, PUBKEY(n), m);"
        " q = THRESHOLD_SIGN(y, n, PUBKEY(n), m); leaks p{|, q}]",
        SECRET,
        1,
    ),
    "a share stands in for its public key": (DEALT + " s = PUBKEY(k); p = PUBKEY(x); leaks p{|, y}]", SECRET, 1),
    "shares that join confirm a guess": (
        " A[knows password s; generates k; x, y, z = SHAMIR_SPLIT(k); e = ENC(s, x); leaks e{|, y}]",
        SECRET,
        1,
    ),
    "two sends let three sessions accept": (
        " B[generates c] B -> A: c; C[knows private i, j, k; box = ENC(j, ENC(j, k))] C -> A: box;"
        " A[knows private j, k, i; d = {HASH(DEC(j, box))|DEC(j, box)}; e = MAC(i, nil); t = MAC(k, c); leaks d]"
        " A -> B: e, t; B[knows private k, i; _ = ASSERT(CONCAT(e, t), CONCAT(MAC(i, nil), MAC(k, c)))?]",
        AUTHENTIC,
        3,
    ),
    "a forgery that takes three sessions, where there is no replay": (
        " M[knows private j, k; box = ENC(j, ENC(j, ENC(j, k)))] M -> C: box;"
        " C[knows private j; d = {HASH(DEC(j, box))|DEC(j, box)}; leaks d] B[generates c] B -> A: c;"
        " A[knows private k; e = MAC(k, c)] A -> B: e; B[knows private k; _ = ASSERT(e, MAC(k, c))?]",
        AUTHENTIC,
        3,
    ),
    "a sender's opening block may be what the attacker holds back": (
        " A[knows private k; e = MAC(k, nil)] A -> B: e; C[knows private k; f = MAC(k, nil){|; leaks f}]"
        " B[knows private k; _ = ASSERT(e, MAC(k, nil))?]",
        AUTHENTIC + " ALLOWING REPLAYS",
        1,
    ),
    "a check after a split settles whose key it is": (
        PEERS + " A[generates s; x = PKE_ENC(pb, CONCAT(s, pa))] A -> B: x; M -> B: pm;"
        " B[n, key = SPLIT(PKE_DEC(b, x))?; _ = ASSERT(key, pa)?; y = PKE_ENC({key|pm}, CONCAT(n, nil)); leaks y]",
        SECRET,
        1,
    ),
    "a sender that stops has not sent": (
        " C[knows private k; generates x; t = MAC(k, x)] C -> A: x, [t];"
        " A[knows private k; e = MAC(k, nil); leaks e; {|_ = ASSERT(t, MAC(k, x))?}] A -> B: e;"
        " B[knows private k; _ = ASSERT(e, MAC(k, nil))?]",
        AUTHENTIC + " ALLOWING REPLAYS",
        1,
    ),
    "a link is planted before it can be shown": (
        " A[generates m, n; h = HASH(m, nil); leaks h] A -> B: {[n]|n}; B[y = MAC(nil, n); leaks y]"
        " phase[1] A[x = HASH(m); leaks x, m]",
        "unlinkability? x, y",
        1,
    ),
    "what is planted comes from another session": (
        " A[knows private k; generates m, n; e = ENC(k, m)] A -> B: e, {[n]|n};"
        " B[knows private k; generates z; y = MAC(z, n); h = HASH(DEC(k, e), nil); leaks y, z, h]"
        " phase[1] A[x = HASH(m); leaks x, m]",
        "unlinkability? x, y",
        2,
    ),
    "a guess is confirmed by comparing two sessions": (
        " A[knows password s; {generates|knows private} k; generates r; e = ENC(HASH(s, r), k); leaks r, e]",
        SECRET,
        2,
    ),
    "a check on the peer, in a written scenario": (
        PEERS + " M[leaks m] A[knows public peer] B[generates n; t = SIGN(b, n)] B -> A: n, t;"
        " A[{_ = SIGNVERIF(pb, n, t)?|_ = SIGNVERIF(peer, n, t)?}; e = SIGN(a, n)] A -> B: e;"
        " B[_ = SIGNVERIF(pa, n, e)?] scenarios[A[peer = pb] A[peer = pm]]",
        AUTHENTIC,
        1,
    ),
    "if every scenario is corrupt, every one is judged": (
        PEERS + " M[leaks m] A[knows public peer; generates s; e = PKE_ENC(peer, s); leaks e]"
        " scenarios[A[peer = {pb|pm}]]",
        SECRET,
        1,
    ),
    "a public key in place of a private name corrupts nothing": (
        PEERS + " A[knows private peer, k; generates s; e = ENC(HASH(peer, {k|nil}), s); leaks e]"
        " scenarios[A[peer = pb] A[peer = k]]",
        SECRET,
        1,
    ),
    "a forged ciphertext completes a reuse": (
        " A[generates k, s; e = AEAD_ENC{|[forgeable]}(k, nil, s, nil); f = AEAD_ENC(k, nil, nil, nil); leaks e]",
        SECRET,
        1,
    ),
    "a guard ties no session if two roles share its sender": (
        " M[knows private i, j, k; box = ENC(j, ENC(j, ENC(j, k)))] M -> C: box;"
        " C[knows private i, j, k; d = {HASH(DEC(j, box))|DEC(j, box)}; leaks d] B[generates c; x = HASH(nil)]"
        " B -> A: c, x; A[knows private a, i, j, k; pa = PUBKEY(a); _ = ASSERT(x, HASH(nil))?; e = MAC(i, x);"
        " t = MAC(k, c)] A -> B: e, t; A -> B: [pa];"
        " B[knows private i, k; _ = ASSERT(CONCAT(e, t), CONCAT(MAC(i, x), MAC(k, c)))?; _ = PKE_ENC(pa, nil)]",
        AUTHENTIC,
        3,
    ),
    "a key that only a forgery could carry flows through two sessions": (
        " A[knows private k, f, m; x, y = THRESHOLD_SPLIT[2](k); generates n; s = SIGN(k, m); b = BLIND(f, m);"
        " _ = THRESHOLD_SIGN[forgeable](nil, nil, nil, nil); p = ENC(f, THRESHOLD_SIGN(x, n, PUBKEY(n), b));"
        " q = ENC(f, THRESHOLD_SIGN(y, n, PUBKEY(n), b))] A -> B: p, q;"
        " B[knows private j, f; e = ENC(j, THRESHOLD_JOIN(DEC(f, p), DEC(f, q)))]"
        " B -> C: e; C[knows private j, f, m; u = UNBLIND(f, m, DEC(j, e)); h = HASH(u); leaks {h|u}]",
        SECRET,
        1,
    ),
    "a block cannot run first if its guarded sender stops": (
        " B[knows private good, bad, peer; leaks bad; _ = ASSERT(peer, good)?; generates x] B -> A: [x];"
        " A[knows private s; h = HASH(s); leaks {h|s}] scenarios[B[peer = bad] B[peer = good]]",
        SECRET,
        1,
    ),
    "nor if it waits for the attacker": (
        ECHOED + " M -> A: y; A[_ = ASSERT(y, {nil|s})?; leaks {y|s}]",
        SECRET,
        1,
    ),
    "nor if its guarded sender does": (
        ECHOED + " M -> B: y; B[knows private s; _ = ASSERT(y, {nil|s})?] B -> A: [z]; A[leaks {z|s}]",
        SECRET,
        1,
    ),
    "a hash that starts with a public value is no tuple": (
        " A[generates k, s; h = HASH(nil, k); e = ENC(h, s); leaks e{|, h}]",
        SECRET,
        1,
    ),
    "nor is a ciphertext under a public key and a secret nonce": (
        " A[generates n, s; h = AEAD_ENC(nil, n, n, nil); e = ENC(h, s); leaks e{|, h}]",
        SECRET,
        1,
    ),
    "a later check does not restrict an earlier output": (
        WIDTHS + " B[x, y = SPLIT(d)?; {|leaks x;} _ = ASSERT(y, nil)?; leaks x]",
        SECRET,
        1,
    ),
    "each width of a tuple is followed": (
        WIDTHS + " B[x, y = SPLIT(d)?; h = HASH({y|x}); leaks h] A[generates t; b = ENC(HASH(s), t); leaks b]",
        "confidentiality? t",
        1,
    ),
    "a value that a check shows to be a tuple is taken apart": (
        WIDTHS + " B[x, y = SPLIT(d)?; leaks {y|d}]",
        SECRET,
        1,
    ),
    "one value under two keys in one message": (
        " A[generates j, k, s; e = CONCAT(ENC(j, s), ENC(k, s)); leaks e{|, k}]",
        SECRET,
        1,
    ),
    "an oracle in a later phase": (
        " phase[1] A[knows private k; generates s; e = ENC(k, s)] A -> B: e;"
        " B[knows private k; d = {HASH(DEC(k, e))|DEC(k, e)}; leaks d]",
        SECRET,
        1,
    ),
    "a key is the hash of what a session decrypts": (
        " A[knows private k; generates n, s; e = ENC(k, n); c = ENC(HASH(n), s); leaks c] A -> B: e;"
        " B[knows private k; h = HASH(DEC(k, e){, nil|}); leaks h]",
        SECRET,
        1,
    ),
    "a forgery that takes five sessions, and no more": (
        ORACLE + " B[generates c] B -> A: c; A[e = MAC(k, c)] A -> B: e; B[_ = ASSERT(e, MAC(l, c))?]",
        AUTHENTIC,
        5,
    ),
    "a replay that only the second scenario has": (
        ORACLE + " B[generates c] B -> A: c; A[knows private i; e = MAC(i, nil); t = MAC(i, c); u = MAC(k, c)]"
        " A -> B: e, t, u; B[knows private i, key, tag; _ = ASSERT(HASH(e, tag), HASH(MAC(i, nil), MAC(key, c)))?]"
        " scenarios[B[key = i, tag = t] B[key = l, tag = u]]",
        AUTHENTIC,
        3,
    ),
    "each of two weak hashes needs a session of its own": (
        " A[knows private k; generates x, y, s; e = ENC(k, x); f = ENC(k, y); p = HASH(x); q = HASH(y);"
        " box = ENC(HASH(x, y), s); leaks p, q, box{|, f}] A -> B: e;"
        " B[knows private k; _ = HASH[weak](DEC(k, e))]",
        SECRET,
        2,
    ),
    "a challenge that the attacker can choose ties no session": (
        ORACLE + " B[generates n] B -> A: n; A[generates z; x = ENC(HASH(k, n), z)] A -> B: x;"
        " B[c = DEC(HASH(l, n), x)] B -> M: c; M[knows private i; e = MAC(i, c)] M -> B: e;"
        " B[knows private i; _ = ASSERT(e, MAC(i, c))?]",
        "authentication? M -> B: e",
        5,
    ),
    "a dishonest peer has all of one owner's keys": (
        PEERS + " B[knows private c; pc = PUBKEY(c)] B -> A: [pc]; B[generates s; x = PKE_ENC(pa, s)] B -> A: x;"
        " A[e = PKE_ENC(pb, PKE_ENC(pc, {HASH|CONCAT}(PKE_DEC(a, x), nil))); leaks e]",
        SECRET,
        1,
    ),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_model_is_proved_and_its_twin_is_attacked(monkeypatch, name):
    monkeypatch.setattr(decide, "_STATES_BEFORE_SCOUTING", 10**6)  # Or a scout could find what the search has lost.
    body, query, sessions = TWINS[name]
    query, allows_replays, _ = query.partition(" ALLOWING REPLAYS")
    safe, broken = (
        analysed(model(each, query), allow_replays=bool(allows_replays)).outcomes[0] for each in twins(body)
    )
    assert (safe.unbounded, broken.status) == (True, "attack")
    assert broken.trace.sessions == sessions
