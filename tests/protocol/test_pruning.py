"""Attacks that one shortcut of the search, or one clause of a query, would lose if it were slightly too eager."""

import pytest
from protocol.deciding import analysed, model, twins

SECRET = "confidentiality? s"
AUTHENTIC = "authentication? A -> B: e"
DEALT = " A[generates k; x, y, z = THRESHOLD_SPLIT[2](k);"
PEERS = (
    " A[knows private a; pa = PUBKEY(a)] B[knows private b; pb = PUBKEY(b)] M[knows private m; pm = PUBKEY(m)]"
    " A -> B: [pa]; B -> A: [pb]; M -> A: [pm];"
)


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
    "a dishonest peer has all of one owner's keys": (
        PEERS + " B[knows private c; pc = PUBKEY(c)] B -> A: [pc]; B[generates s; x = PKE_ENC(pa, s)] B -> A: x;"
        " A[e = PKE_ENC(pb, PKE_ENC(pc, {HASH|CONCAT}(PKE_DEC(a, x), nil))); leaks e]",
        SECRET,
        1,
    ),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_model_is_proved_and_its_twin_is_attacked(name):
    body, query, sessions = TWINS[name]
    query, allows_replays, _ = query.partition(" ALLOWING REPLAYS")
    safe, broken = (
        analysed(model(each, query), allow_replays=bool(allows_replays)).outcomes[0] for each in twins(body)
    )
    assert (safe.unbounded, broken.status) == (True, "attack")
    assert broken.trace.sessions == sessions
