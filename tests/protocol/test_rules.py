"""What a green verdict means: proofs, replays, dishonest peers, nonces, guesses, thresholds and scenarios."""

from functools import reduce

import pytest
from protocol.brute_force import attacked_queries
from protocol.deciding import analysed, code_of, model, report_of, twins

from vestigia_nix.protocol import decide
from vestigia_nix.protocol.search import explore
from vestigia_nix.protocol.verify import Options, verify

SECRET = "confidentiality? s"
AUTHENTIC = "authentication? A -> B: e"
SHARED = " A[knows private k] B[knows private k]"
PEERS = (
    " A[knows private a; pa = PUBKEY(a)] B[knows private b; pb = PUBKEY(b)] M[knows private m; pm = PUBKEY(m)]"
    " A -> B: [pa]; B -> A: [pb]; M -> A: [pm];"
)
CHOICE = " scenarios[A[peer = pb] A[peer = pm]]"
DEALT = " A[generates k; x, y, z = THRESHOLD_SPLIT[2](k);"

PACKET = SHARED + " B[generates c] B -> A: c; A[generates m; e = AEAD_ENC(k, m, {c|nil})] A -> B: e;"
PACKET += " B[d = AEAD_DEC(k, e, {c|nil})?; h = HASH(d)]"
# A signs a key for whoever it talks to, so a dishonest peer can pass the key on as if it were meant for B.
TRANSPORT = PEERS + " A[generates j; c = PKE_ENC(pb, CONCAT(j, SIGN(a, {CONCAT(j, pb)|j})))] A -> B: c;"
TRANSPORT += (
    " B[generates s; i, t = SPLIT(PKE_DEC(b, c))?; _ = SIGNVERIF(pa, {CONCAT(i, pb)|i}, t)?; e = ENC(i, s); leaks e]"
)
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
    "a server hands out a key, as in Yahalom": (
        " A[knows private ka; generates na] C[knows private ka, kb] A -> B: na;"
        " B[knows private kb; generates nb; r = AEAD_ENC(kb, CONCAT(nil, na, nb), nil)] B -> C: r;"
        " C[generates k; _, x, y = SPLIT(AEAD_DEC(kb, r, nil)?)?; u = AEAD_ENC(ka, CONCAT(k, x, y), nil);"
        " v = AEAD_ENC(kb, CONCAT(nil, k), nil)] C -> A: u; C -> B: v;"
        " A[j, z, n = SPLIT(AEAD_DEC(ka, u, nil)?)?; _ = ASSERT(z, na)?; w = AEAD_ENC(j, n, nil){|;"
        " leaks n}] A -> B: w;"
        " B[generates s; _, i = SPLIT(AEAD_DEC(kb, v, nil)?)?;"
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


def needham_schroeder(keys):
    """With Lowe's repair, and without."""
    return keys + (
        " A[generates na; m1 = PKE_ENC(pb, CONCAT(na, pa))] A -> B: m1;"
        " B[generates s; n, who = SPLIT(PKE_DEC(b, m1))?; _ = ASSERT(who, pa)?;"
        " m2 = PKE_ENC(pa, CONCAT(n, s, {pb|nil}))]"
        " B -> A: m2; A[x, y, z = SPLIT(PKE_DEC(a, m2))?; _ = ASSERT(x, na)?; _ = ASSERT(z, {pb|nil})?;"
        " e = PKE_ENC(pb, y)] A -> B: e; B[_ = ASSERT(PKE_DEC(b, e), s)?]"
    )


KEYS = " A[knows private a; pa = PUBKEY(a)] B[knows private b; pb = PUBKEY(b)] A -> B: [pa];"
PINNED = {
    "by a guard": KEYS + " B -> A: [pb];",
    "in each session": KEYS.replace("knows private", "generates") + " B -> A: [pb];",
    "in a bundle": KEYS + " B[w = CONCAT(pb, nil)] B -> A: [w]; A[q, _ = SPLIT(w)?] PB",
    "by its fingerprint": KEYS + " B[h = HASH(pb)] B -> A: [h], pb; A[_ = ASSERT(h, HASH(pb))?]",
    "by a certificate": KEYS + " B -> C: [pb]; C[knows private c; pc = PUBKEY(c); t = SIGN(c, pb)] C -> A: [pc], t, pb;"
    " A[_ = SIGNVERIF(pc, pb, t)?]",
}


@pytest.mark.parametrize("how", PINNED)
def test_lowes_attack_is_found_however_the_key_is_pinned(how):
    keys, renamed, _ = PINNED[how].partition(" PB")
    rest = needham_schroeder("")
    if renamed:
        rest = rest.replace("PKE_ENC(pb", "PKE_ENC(q").replace("ASSERT(z, {pb", "ASSERT(z, {q")
    assert [code_of(model(each, f"{SECRET}; {AUTHENTIC}")) for each in twins(keys + rest)] == ["c0a0", "c1a1"]


def test_a_session_that_has_spoken_to_a_dishonest_peer_vouches_for_nothing():
    body = needham_schroeder(PINNED["by a guard"]).replace("PKE_ENC(pb, y)", "HASH(y)").replace("{pb|nil})?", "z)?")
    (finding,) = report_of(broken(body.replace("ASSERT(PKE_DEC(b, e), s)", "ASSERT(e, HASH(s))"), AUTHENTIC)).findings
    assert finding.message.endswith("though only A@2 sent it, while talking to another peer.")


def test_a_precondition_also_binds_a_role_that_guards_tie_to_a_dishonest_session():
    body = PINNED["in each session"] + " A[c = PKE_ENC(pb, nil)] C[knows private y; x = PUBKEY(y)]"
    body += " C -> B: x; B[knows private y; generates s, ok; e = PKE_ENC(x, s); leaks e]"
    body += " B[_ = ASSERT(x, PUBKEY(y))?] B -> C: ok"
    assert code_of(model(body, f"{SECRET}; {SECRET}[precondition[B -> C: ok]]")) == "c1c0"


# Each holds with dishonest peers too, though a careless copy of the principal would break it.
UNHARMED = {
    "one guarded message does not serve two roles": (
        " A[knows private a, c; pa = PUBKEY(a); pc = PUBKEY(c); e = SIGN(a, nil); t = SIGN(c, nil)]"
        " A -> B: [pa], [pc], e, t; B[_ = SIGNVERIF(pa, nil, e)?; _ = SIGNVERIF(pc, nil, t)?]",
        AUTHENTIC,
    ),
    "a secret that a later leak would hand to the peer has a stand-in": (
        KEYS + " B -> A: [pb]; A[knows private s; generates j; e = PKE_ENC(pb, ENC(j, s)); leaks e]"
        " phase[1] A[leaks j]",
        SECRET,
    ),
    "what a dishonest session has checked and passes on is not honest": (
        KEYS + " B[generates n] B -> A: n; A[generates e; t = SIGN(a, CONCAT(e, n))] A -> B: e, t;"
        " B[_ = SIGNVERIF(pa, CONCAT(e, n), t)?] B -> C: [e]; C[h = HASH(e)]",
        "freshness? e",
    ),
    "a dishonest session meets no precondition": (
        " A[generates a, s; pa = PUBKEY(a)] B[generates b; pb = PUBKEY(b)] A -> B: [pa]; B -> A: pb;"
        " A[e = AEAD_ENC(DH_KEX(pb, a), s, nil)] A -> B: e;"
        " B[h = HASH(AEAD_DEC(DH_KEX(pa, b), e, nil)?)] C[] B -> C: h",
        SECRET + "[precondition[B -> C: h]]",
    ),
}


@pytest.mark.parametrize("name", UNHARMED)
def test_a_dishonest_peer_raises_no_false_alarm(name):
    report = report_of(model(*UNHARMED[name]))
    assert report.verdict == "pass" and report.coverage.scenarios


def test_a_story_blames_a_dishonest_peer_only_if_it_needs_one():
    body = KEYS + twins(PACKET)[1] + " B[_ = PKE_ENC(pa, nil)]"
    (finding,) = report_of(model(body, AUTHENTIC)).findings
    assert (finding.replay, finding.dishonest_peer) == (True, False)


def test_a_key_that_cannot_be_replaced_is_no_pass_unless_peers_are_fixed():
    keys = KEYS + SHARED + " B[t = MAC(k, pb)] B -> A: pb, t; A[_ = ASSERT(t, MAC(k, pb))?]"
    text = broken(needham_schroeder(keys), SECRET)
    (reason,) = report_of(text).reasons
    assert reason.kind == "fixed-peer" and "A talks to a long-term key that no guard pins" in reason.message
    assert report_of(text, peers="fixed").verdict == "pass"


def broken(template, query):
    return model(twins(template)[1], query)


def test_a_replay_is_called_one_and_can_be_allowed():
    (finding,) = report_of(broken(PACKET, AUTHENTIC)).findings
    assert (finding.replay, finding.dishonest_peer) == (True, False)
    assert finding.message == (
        "This is a replay: B#1 and B#2 each accept e#1 as e, which was sent only once (--allow-replays accepts that)."
    )
    allowed = report_of(broken(PACKET, f"{AUTHENTIC}; freshness? d"), allow_replays=True)
    assert allowed.code == "a0f0" and all("allowing replays" in each.coverage for each in allowed.queries)


def test_a_dishonest_peer_is_called_one_and_can_be_ruled_out():
    (finding,) = report_of(broken(TRANSPORT, SECRET)).findings
    told = "A@2 is talking to a dishonest peer: A has the attacker's key as pb (--peers fixed rules that out)."
    assert finding.dishonest_peer and told in [step.text for step in finding.attack]
    fixed, safe = report_of(broken(TRANSPORT, SECRET), peers="fixed"), report_of(model(twins(TRANSPORT)[0], SECRET))
    assert [each.queries[0].coverage for each in (fixed, safe)] == [
        "proved for any number of sessions, with fixed peers",
        "proved for any number of sessions, with dishonest peers",
    ]


@pytest.mark.parametrize("login", ["CONCAT(s, n)", "HASH(s)", "MAC(s, nil)"])
def test_a_dishonest_peer_gets_a_stand_in_for_a_long_term_secret(login):
    body = f" A[knows password s; generates n; e = PKE_ENC(pb, CONCAT(n, {login})); leaks e]"
    report = report_of(model(PEERS + body, SECRET))
    assert report.code == "c0"
    assert report.coverage.scenarios == ["@2: A has the attacker's key as pb, and gives it a stand-in for s"]


def test_a_stand_in_hides_no_attack_and_covers_a_hidden_identity():
    body = needham_schroeder(PINNED["by a guard"]).replace("CONCAT(na, pa)", "CONCAT(na, pa, token, name)")
    body = body.replace("A[generates na", "A[knows private token, i; name = PUBKEY(i); generates na")
    queries = f"{SECRET}; confidentiality? token; confidentiality? name"
    assert [code_of(model(each, queries)) for each in twins(body)] == ["c0c0c0", "c1c0c0"]


def test_there_is_no_stand_in_for_a_secret_of_someone_else_or_one_that_leaks_anyway():
    relayed = " B[knows private s; c = PKE_ENC(pa, s)] B -> A: c; A[e = PKE_ENC(pb, PKE_DEC(a, c)); leaks e]"
    assert code_of(model(PEERS + relayed, SECRET)) == "c1"
    assert code_of(broken(TRANSPORT + " phase[1] M[leaks m] A[knows private old; leaks old]", SECRET)) == "c1"


def test_signing_a_key_is_not_talking_to_its_owner():
    report = report_of(model(PEERS + " A[generates s; certificate = SIGN(a, pb); leaks certificate]", SECRET))
    assert report.coverage.scenarios == []


def test_a_verdict_says_so_just_if_it_rests_on_the_password_hash():
    body = " A[knows password p; generates s, t; e = AEAD_ENC(PW_HASH(p), s, nil); leaks e]"
    report = report_of(model(body, "confidentiality? s; confidentiality? t"))
    assert ["if PW_HASH stops guessing" in each.coverage for each in report.queries] == [True, False]


def onion(layers):
    """Each session of B peels one layer."""
    wrapped = "ENC(k, " * layers + "s" + ")" * layers
    return model(SHARED + f" A[knows private s; e = {wrapped}] A -> B: e; B[d = DEC(k, e); leaks d]", SECRET)


def test_a_bound_is_exact_and_an_attack_past_it_is_a_warning():
    assert [code_of(onion(3), sessions=sessions) for sessions in (1, 2, 3, None)] == ["c0", "c0", "c1", "c1"]
    report = report_of(onion(3), sessions=2)
    assert (report.verdict, report.queries[0].proof, report.warnings[0].kind) == (
        "pass",
        "bounded",
        "attack-past-bound",
    )
    assert "has an attack with 3 sessions" in report.warnings[0].message


def test_what_is_not_proved_is_not_green(monkeypatch):
    monkeypatch.setattr(decide, "_STATES_FOR_A_VERDICT", 50)
    report = report_of(onion(30))
    assert (report.code, report.verdict, report.reasons[0].kind) == ("c?", "inconclusive", "unproved")
    assert report_of(onion(30), sessions=2).queries[0].proof == "bounded"


@pytest.mark.parametrize("room", [0, 1, 3])
def test_cases_that_find_no_room_are_neither_lost_nor_searched_early(monkeypatch, room):
    monkeypatch.setattr(explore, "_MAX_WAITING", room)
    assert [analysed(onion(layers)).outcomes[0].trace.sessions for layers in (1, 2, 4)] == [1, 2, 4]
    (outcome,) = analysed(onion(30), sessions=1).outcomes
    assert (outcome.status, outcome.unbounded) == ("holds", False)


def test_an_easy_attack_is_not_hidden_behind_a_hard_bound():
    """With one session, twelve tags must come from eleven oracles, and ruling that out takes 11! cases."""
    asked, wanted = [f"x{n}" for n in range(11)], [f"c{n}" for n in range(12)]
    body = SHARED + f" C[generates {', '.join(asked)}] C -> A: {', '.join(asked)}; A[knows public {', '.join(wanted)};"
    body += "".join(f" y{name} = MAC(k, {name}); leaks y{name};" for name in asked)
    key = reduce("HASH({}, MAC(k, {}))".format, wanted, "nil")
    body += f"] B[generates s; e = ENC({key}, s); leaks e]"
    assert analysed(model(body, SECRET), timeout=100).outcomes[0].trace.sessions == 2


def test_eavesdropping_is_not_hidden_behind_the_many_ways_to_confirm_a_guess():
    body = (
        " A[knows password p; generates k; x, y, z = SHAMIR_SPLIT(k)] A -> B: y, z; B[knows password p; e = ENC(p, y)]"
    )
    body += " B -> A: e; A[_ = ASSERT(e, ENC(p, y))?; s, u, v = SHAMIR_SPLIT(k)] A -> B: u, v"
    assert code_of(model(body, SECRET)) == "c1"


def test_a_join_with_too_many_ways_to_fill_it_is_undecided():
    shares = ", ".join(f"x{n}" for n in range(9))
    body = f" A[generates k; {shares} = THRESHOLD_SPLIT[8](k); h = HASH(k)] A -> B: [h], {shares};"
    report = report_of(
        model(body + f" B[generates s; _ = ASSERT(h, HASH(THRESHOLD_JOIN({shares})))?; leaks s]", SECRET)
    )
    assert (report.code, report.reasons[0].kind) == ("c?", "unsupported")


def test_a_listener_hears_each_result_with_its_attack():
    heard = []
    text = model(" A[generates s, t; leaks t]", "confidentiality? s; confidentiality? t")
    report = verify(text, Options(), on_result=lambda *news: heard.append(news))
    assert heard == [(0, 2, report.queries[0], None), (1, 2, report.queries[1], report.findings[0])]
