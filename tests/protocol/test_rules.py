"""What a green verdict means: replays, nonces, guesses, thresholds and scenarios."""

import pytest
from protocol.brute_force import attacked_queries
from protocol.deciding import analysed, model, report_of, twins
from protocol.fragments import AUTHENTIC, CHOICE, DEALT, PACKET, PEERS, SECRET, SHARED, TRANSPORT

# Each row is a model with {safe|broken} alternatives, and its query. Enumeration finds the attacks on these too.
SMALL = {
    "replay": (PACKET, AUTHENTIC),
    "a replayed value is not fresh": (PACKET, "freshness? d"),
    "what is computed from it is fresh only with a value of one's own": (
        SHARED + " A[generates m; e = AEAD_ENC(k, m, nil)] A -> B: e;"
        " B[generates n; d = HASH(AEAD_DEC(k, e, nil)?, {n|nil}); h = HASH(d)]",
        "freshness? d",
    ),
    "a replay fails only the open hop": (
        " C[knows private k; generates m; e = AEAD_ENC(k, m, nil)] A[knows private k] C -> A: e;"
        " A[d = AEAD_DEC(k, e, nil)?] A -> B: {[e]|e}; B[knows private k; _ = AEAD_DEC(k, e, nil)?]",
        AUTHENTIC,
    ),
    "a dishonest peer": (
        " A[knows private a; pa = PUBKEY(a)] B[knows private b; pb = PUBKEY(b)] A -> B: [pa]; B -> A: [pb];"
        " B[generates s; c = PKE_ENC(pa, s)] B -> A: c; A[e = PKE_ENC(pb, {HASH|CONCAT}(PKE_DEC(a, c), nil)); leaks e]",
        SECRET,
    ),
    "a nonce repeats in a second session": (
        " A[knows private k; {generates|knows private} n; generates s; e = AEAD_ENC(k, n, s, nil); leaks e]",
        SECRET,
    ),
    "equal ciphertexts reuse nothing": (
        " A[knows private k, s; generates n; e = AEAD_ENC(k, nil, s, {nil|n}); leaks e]",
        SECRET,
    ),
    "both ciphertexts must be disclosed": (
        " A[generates k, s; e = AEAD_ENC(k, nil, s, nil); f = AEAD_ENC(k, nil, nil, nil); leaks e{|, f}]",
        SECRET,
    ),
    "the attacker chooses the nonce": (
        " B[generates n] B -> A: {[n]|n}; A[knows private k; generates s; e = AEAD_ENC(k, n, s, nil); leaks e]",
        SECRET,
    ),
    "reuse allows forgery under that nonce alone": (
        " A[generates k, n, m; e = AEAD_ENC(k, n, nil, nil); f = AEAD_ENC(k, n, m, nil);"
        " s = AEAD_ENC(k, {nil|n}, e, nil); leaks e, f]",
        SECRET,
    ),
    "opening takes the nonce": (" A[generates k, n, s; e = AEAD_ENC(k, n, s, nil); leaks e, k{|, n}]", SECRET),
    "with a nonce, associated data stays hidden": (
        " A[generates k, s; e = AEAD_ENC(k, {nil, nil|nil}, s); leaks e]",
        SECRET,
    ),
    "a tag confirms a guess": (
        " A[knows password s; generates m; e = {ENC(s, m|AEAD_ENC(s, m, nil}); leaks e]",
        SECRET,
    ),
    "a tuple confirms a guess": (" A[knows password s; generates m; e = ENC(s, {HASH|CONCAT}(m, m)); leaks e]", SECRET),
    "a broken password hash shows what confirms a guess": (
        " A[knows password s; h = PW_HASH{|[weak]}(HASH(s)); leaks h]",
        SECRET,
    ),
    "a guess in two steps": (
        " A[knows password s; generates m, n; e = ENC(s, m); f = ENC(m, n); h = HASH(n); leaks e, f{|, h}]",
        SECRET,
    ),
    "one value under two keys": (
        " A[knows password s; generates m, n; e = ENC(s, m); f = ENC(HASH(s), {n|m}); leaks e, f]",
        SECRET,
    ),
    "encrypting again confirms nothing": (
        " A[knows password s; generates m; e = ENC(s, m); h = HASH({e|m}); leaks e, h]",
        SECRET,
    ),
    "a signature confirms a guess": (
        " A[knows password s; generates k, m; e = ENC(s, PUBKEY(k)); t = SIGN(k, m); leaks e, t{|, m}]",
        SECRET,
    ),
    "a shared secret confirms a guess of either public key": (
        " A[knows password s; generates a, b; e = ENC(s, PUBKEY(b)); t = HASH(DH_KEX(PUBKEY(b), a)); leaks e, t{|, a}]",
        SECRET,
    ),
    "two passwords fall together": (
        " A[knows password s; knows {private|password} p; e = HASH(s, p); leaks e]",
        SECRET,
    ),
    "the attacker supplies the known plaintext": (
        " B[generates n] B -> A: n; A[knows password s; generates m; e = ENC(s, {m|n}); leaks e]",
        SECRET,
    ),
    "one share confirms no guess": (" A[knows password s; x, y, z = SHAMIR_SPLIT(s); leaks x{|, z}]", SECRET),
    "a share that was decrypted predicts another": (
        " A[knows password s; generates k; x, y, z = SHAMIR_SPLIT(k); e = ENC(s, x); h = HASH(y); leaks e, h{|, k}]",
        SECRET,
    ),
    "a short tuple does not split": (
        SHARED + " A[generates m; e = AEAD_ENC(k, CONCAT(m, m, m), nil); f = AEAD_ENC(k, CONCAT(m, nil{|, nil}), nil)]"
        " A -> B: e, f; B[x, y, s = SPLIT(AEAD_DEC(k, e, nil)?)?]",
        SECRET,
    ),
    "a public key as a scalar": (
        SHARED + " A[generates a, m; p = PUBKEY(a); e = AEAD_ENC(k, m, nil); f = AEAD_ENC(k, p, {p|nil})]"
        " A -> B: [p], e; A[leaks f] B[s = DH_KEX(p, AEAD_DEC(k, e, nil)?)]",
        SECRET,
    ),
    "enough shares": (" A[generates s; a, b, c, d = THRESHOLD_SPLIT[3](s); leaks a, d{|, b}]", SECRET),
    "two dealings": (
        " A[generates s; a, b = THRESHOLD_SPLIT[2](s); c, d = THRESHOLD_SPLIT[2](s); leaks a, {d|b}]",
        SECRET,
    ),
    "the secret alone gives no share": (" A[generates k; x, y, s = THRESHOLD_SPLIT[2](k); leaks k{|, x}]", SECRET),
    "public keys join": (DEALT + " s = PUBKEY(k); p = PUBKEY(x); q = PUBKEY(z); leaks p{|, q}]", SECRET),
    "partial signatures join": (
        DEALT + " generates n, o; c = CONCAT(PUBKEY(n), PUBKEY({k|o})); s = SIGN(k, nil);"
        " p = THRESHOLD_SIGN(x, n, c, nil); q = THRESHOLD_SIGN(y, o, c, nil); leaks p, q]",
        SECRET,
    ),
    "a signer's nonce gives its share": (
        " A[generates s, n; p = THRESHOLD_SIGN(s, n, nil, nil); leaks p{|, n}]",
        SECRET,
    ),
    "so does its reuse": (
        " A[knows private s; {generates|knows private} n; generates m; p = THRESHOLD_SIGN(s, n, nil, m); leaks p]",
        SECRET,
    ),
}
LARGE = {
    "a constant is accepted once for each challenge": (
        SHARED + " B[generates c] B -> A: c; A[knows private e; t = MAC(k, CONCAT(e, {c|nil}))] A -> B: e, t;"
        " B[_ = ASSERT(t, MAC(k, CONCAT(e, {c|nil})))?]",
        AUTHENTIC,
    ),
    "or once for each guarded message": (
        SHARED + " A[generates n; e = MAC(k, nil)] A -> B: {[n]|n}, e; B[_ = ASSERT(e, MAC(k, nil))?]",
        AUTHENTIC,
    ),
    "the same, where only a precondition rules out a forgery": (
        SHARED + " A[generates n; e = MAC(k, nil)] A -> B: {[n]|n}, e; B[h = HASH(e)] B -> A: [h];"
        " A[_ = ASSERT(h, HASH(e))?; generates ok] A -> B: ok",
        AUTHENTIC + "[precondition[A -> B: ok]]",
    ),
    "a guarded long-term key does not make a constant fresh": (
        " A[knows private a; p = PUBKEY(a)] A -> B: [p]; B[generates c] {B -> A: c;|} A[e = SIGN(a, {c|nil})]"
        " A -> B: e; B[_ = SIGNVERIF(p, {c|nil}, e)?]",
        AUTHENTIC,
    ),
    "nor does it in the same message": (
        " A[knows private a; generates n; p = PUBKEY(a); e = SIGN(a, nil)] A -> B: [p], {[n]|n}, e;"
        " B[_ = SIGNVERIF(p, nil, e)?]",
        AUTHENTIC,
    ),
    "a server hands out a key, as in Yahalom": (
        " A[knows private ka; knows public ida, idb; generates na] C[knows private ka, kb] A -> B: na;"
        " B[knows private kb; generates nb; r = AEAD_ENC(kb, CONCAT(ida, na, nb), nil)] B -> C: r;"
        " C[generates k; o, x, y = SPLIT(AEAD_DEC(kb, r, nil)?)?; _ = ASSERT(o, ida)?;"
        " u = AEAD_ENC(ka, CONCAT(k, x, y), idb); v = AEAD_ENC(kb, CONCAT(ida, k), nil)] C -> A: u; C -> B: v;"
        " A[j, z, n = SPLIT(AEAD_DEC(ka, u, idb)?)?; _ = ASSERT(z, na)?; w = AEAD_ENC(j, n, nil){|;"
        " leaks n}] A -> B: w;"
        " B[generates s; who, i = SPLIT(AEAD_DEC(kb, v, nil)?)?; _ = ASSERT(who, ida)?;"
        " _ = ASSERT(AEAD_DEC(i, w, nil)?, nb)?; e = ENC(i, s); leaks e]",
        SECRET,
    ),
    "a reuse cannot be its own cause": (
        SHARED + " A[generates x] A -> B: x; B[s = AEAD_ENC(k, x, HASH(x), x); e = AEAD_ENC(k, x, nil, nil); leaks e{|;"
        " f = AEAD_ENC(k, x, e, nil); leaks f}]",
        SECRET,
    ),
    "a dishonest peer passes a key on": (TRANSPORT, SECRET),
    "the same, in written scenarios": (
        TRANSPORT.replace("A[generates j", "M[leaks m] A[knows public peer; generates j")
        .replace("PKE_ENC(pb", "PKE_ENC(peer")
        .replace("(j, pb)", "(j, peer)")
        + CHOICE,
        SECRET,
    ),
    "a corrupt scenario is not judged": (
        PEERS + " A[knows public peer; generates s; e = PKE_ENC(peer, s); leaks e] {|phase[1]} M[leaks m]" + CHOICE,
        SECRET,
    ),
    "a leaked hash of a key corrupts nothing": (
        PEERS + " M[h = HASH(m); leaks {m|h}] A[knows public peer; generates s; e = PKE_ENC(peer, s)] A -> M: [e];"
        " M[d = PKE_DEC(m, e); leaks d]" + CHOICE,
        SECRET,
    ),
    "a corrupt scenario stops at its failed check": (
        PEERS + " M[leaks m] A[knows public peer; knows private s; e = PKE_ENC(peer, s);"
        " {_ = ASSERT(peer, pb)?; leaks e|leaks e; _ = ASSERT(peer, pb)?}]" + CHOICE,
        SECRET,
    ),
    "a failed check in the opening block is no source": (
        " A[knows private k, good, bad, peer; generates s; e = ENC(k, s); leaks bad, e;"
        " _ = ASSERT(peer, good)?{|; leaks k}]"
        " scenarios[A[peer = bad] A[peer = good]]",
        SECRET,
    ),
    "a send counts until its sender has checked its peer": (
        PEERS
        + " B[generates n; t = SIGN(b, n)] B -> A: n, t; A[{|_ = SIGNVERIF(pb, n, t)?;} e = SIGN(a, n)] A -> B: e;"
        " A[_ = SIGNVERIF(pb, n, t)?] B[_ = SIGNVERIF(pa, n, e)?]",
        AUTHENTIC,
    ),
    "blinding needs a model that blinds": (
        " A[knows private k; p = PUBKEY(k){|; _ = BLIND(nil, nil)}] A -> B: [p]; B[generates n] B -> A: n;"
        " A[e = SIGN(k, n)] A -> B: e; B[_ = SIGNVERIF(p, n, e)?]",
        AUTHENTIC,
    ),
    "a ring has each member once": (
        " A[knows private a, b; p = PUBKEY(a); q = PUBKEY(b)] B[generates n] B -> A: n;"
        " A[e = RINGSIGN(a, q, q, n){|; leaks b}] A -> B: [p], [q], e; B[_ = RINGSIGNVERIF(q, p, q, n, e)?]",
        AUTHENTIC,
    ),
    "a precondition leaves out the sessions that stop": (
        SHARED + " A[generates a; p = PUBKEY(a); t = MAC(k, p)] A -> B: p, t;"
        " B[generates s, ok; e = PKE_ENC(p, s); leaks e; _ = ASSERT(t, MAC(k, p)){?|}] B -> A: ok",
        SECRET + "[precondition[B -> A: ok]]",
    ),
    "encrypted key exchange": (
        " A[knows password s; generates a; e = ENC(s, PUBKEY(a))] A -> B: e; B[knows password s; generates b;"
        " f = {ENC(s, PUBKEY(b))|PUBKEY(b)}] B -> A: f; A[t = MAC(DH_KEX({DEC(s, f)|f}, a), nil); leaks t]",
        SECRET,
    ),
    "a leaked share and a signing oracle": (
        DEALT
        + " p = PUBKEY(k); generates n, o; c = PUBKEY(n); d = PUBKEY(o); leaks c, z] C[generates e] C -> A: {[e]|e};"
        " C[generates more] C -> A: more; A[l = CONCAT(c, more); t = THRESHOLD_SIGN(x, n, l, e); leaks t;"
        " generates s; box = ENC(SIGN(k, nil), s); leaks box]",
        SECRET,
    ),
    "a signer's nonce must be among the commitments": (
        DEALT + " generates n, o; c = CONCAT(PUBKEY(n), PUBKEY(o))] A -> B: {[c]|c}, [x], [y], [n], [o], [k];"
        " B[s = SIGN(k, nil); t = THRESHOLD_JOIN(THRESHOLD_SIGN(x, n, c, nil), THRESHOLD_SIGN(y, o, c, nil))]",
        "equivalence? s, t",
    ),
    "the attacker commits for itself": (
        " A[knows private k; x, y, z = THRESHOLD_SPLIT[2](k); generates n; p = PUBKEY(n); leaks p, z] B[generates c]"
        " B -> A: {[c]|c}; A[t = THRESHOLD_SIGN(x, n, c, nil); s = SIGN(k, nil); leaks t]",
        SECRET,
    ),
    "each joined signature has its own message": (
        " A[knows private k; x, y = THRESHOLD_SPLIT[2](k); leaks y; p = PUBKEY(k); generates s;"
        " e = ENC(HASH(SIGN(k, nil), SIGN(k, p)), s); _ = THRESHOLD_SIGN[forgeable]({k|x}, nil, nil, nil); leaks e, p]",
        SECRET,
    ),
    "the attacker deals shares of its own": (
        DEALT + " h = HASH(k)] A -> B: x, y, [h]; B[generates s; j = THRESHOLD_JOIN(x, y); _ = ASSERT(h, HASH(j))?]"
        " A[generates u, v] A -> B: {[u], [v]|u, v}; B[generates t; box = PKE_ENC(THRESHOLD_JOIN(u, v), s); leaks box]",
        SECRET,
    ),
}


@pytest.mark.parametrize("name", SMALL | LARGE)
def test_a_model_is_proved_and_its_twin_is_attacked(name):
    body, query = (SMALL | LARGE)[name]
    analyses = [analysed(model(each, query)) for each in twins(body)]
    assert [each.report("model.vp", "").code[1] for each in analyses] == ["0", "1"]
    if name in SMALL:
        sessions = analyses[1].outcomes[0].trace.sessions
        assert attacked_queries(analyses[1], sessions, 1) == {0}
        assert attacked_queries(analyses[0], sessions, 1, limit=300) == set()


def test_a_verdict_says_so_just_if_it_rests_on_the_password_hash():
    body = " A[knows password p; generates s, t; e = AEAD_ENC(PW_HASH(p), s, nil); leaks e]"
    report = report_of(model(body, "confidentiality? s; confidentiality? t"))
    assert ["if PW_HASH stops guessing" in each.coverage for each in report.queries] == [True, False]


def test_an_automatic_query_sees_the_replay_of_a_constant_beside_a_guarded_key():
    body = twins(LARGE["nor does it in the same message"][0])[1]
    report = report_of(model(body, ""), auto_queries=True)
    assert {each.query: each.status for each in report.queries}[AUTHENTIC] == "attack"
