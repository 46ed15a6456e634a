"""Each rule of the theory and of executions, as a model that holds and a twin that does not."""

import re

import pytest
from protocol.deciding import analysed, code_of, model, report_of
from protocol.workloads import one_key, ratchet

from vestigia_nix.protocol.theory import PRIMITIVES

SECRET = "confidentiality? s"
AUTHENTIC = "authentication? A -> B: e"
SHARED = " A[knows private k] B[knows private k]"

# Each row is a model with {safe|broken} alternatives, and its query.
TWINS = {
    "symmetric key": (" A[generates k, s; e = ENC(k, s); leaks e{|, k}]", SECRET),
    "aead key": (" A[generates k, s, ad; e = AEAD_ENC(k, s, ad); leaks e{|, k}]", SECRET),
    "associated data": (" A[generates k, s; e = AEAD_ENC(k, {s, nil|nil, s}); leaks e]", SECRET),
    "public-key encryption": (" A[generates k, s; p = PUBKEY(k); e = PKE_ENC(p, s); leaks e, {p|k}]", SECRET),
    "kem": (" A[generates k, r; p = PUBKEY(k); s, c = KEM_ENCAP(p, r); leaks c, p{|, k}]", SECRET),
    "kem hides its seed": (" A[generates k, s; x, c = KEM_ENCAP(PUBKEY(k), s); leaks c, k, {x|s}]", SECRET),
    "shares": (" A[generates s; x, y, z = SHAMIR_SPLIT(s); leaks z{|, x}]", SECRET),
    "blinding": (" A[generates f, s; e = BLIND(f, s); leaks e{|, f}]", SECRET),
    "unblinding": (" A[generates k, f; e = SIGN(k, BLIND(f, nil)); s = SIGN(k, nil); leaks e{|, f}]", SECRET),
    "unblinding twice": (
        " A[generates k, f, h; e = SIGN(k, BLIND(f, BLIND(h, nil))); s = SIGN(k, nil); leaks e, h{|, f}]",
        SECRET,
    ),
    "a signature hides its message": (" A[generates k, s; e = {SIGN|ENC}(k, s); leaks e, k]", SECRET),
    "diffie-hellman": (" A[generates a, b; p = PUBKEY(a); s = DH_KEX(PUBKEY(b), a); leaks {a|p, b}]", SECRET),
    "old dialect": (" A[generates a, b; p = G^a; q = G^b; s = q^a; leaks p, {q|b}]", SECRET),
    "outputs are unrelated": (
        " A[generates k; x, s = HKDF(k, nil, nil); y, z = HKDF(k, nil, nil); leaks {y|z}]",
        SECRET,
    ),
    "a stuck decryption": (" A[generates k, s; d = DEC(k, s); leaks d{|, k}]", SECRET),
    "a guess needs the rest": (" A[knows password s; generates n; e = MAC(s, n); leaks e{|, n}]", SECRET),
    "password hash": (" A[knows password s; e = HASH({PW_HASH|HASH}(s)); leaks e]", SECRET),
    "a guess through an oracle": (
        SHARED + " A[knows password s; e = ENC(k, s)] A -> B: e; B[h = {PW_HASH|HASH}(DEC(k, e)); leaks h]",
        SECRET,
    ),
    "weak": (" A[generates s; e = HASH{|[weak]}(s, nil); leaks e]", SECRET),
    "weak covers equal terms": (" A[generates s; e = PUBKEY(s); leaks e; _ = PUBKEY[weak]({nil|s})]", SECRET),
    "forgeable": (
        SHARED + " A[generates m; e = MAC{|[forgeable]}(k, m)] A -> B: m, e; B[_ = ASSERT(e, MAC(k, m))?]",
        AUTHENTIC,
    ),
    "forgeable too late": (
        SHARED + " A[generates m; e = MAC[forgeable{ from phase 1|}](k, m)] A -> B: m, e;"
        " B[_ = ASSERT(e, MAC(k, m))?] phase[1]",
        AUTHENTIC,
    ),
    "malleable": (SHARED + " A[generates m; e = ENC{|[malleable]}(k, m)] A -> B: e; B[s = DEC(k, e)]", SECRET),
    "guard": (" A[generates a; p = PUBKEY(a)] A -> B: {[p]|p}; B[generates s; e = PKE_ENC(p, s); leaks e]", SECRET),
    "check": (SHARED + " A[generates m; e = AEAD_ENC(k, m, nil)] A -> B: e; B[d = AEAD_DEC(k, e, nil){?|}]", AUTHENTIC),
    "use before the check": (
        SHARED + " A[generates e; t = MAC(k, e)] A -> B: e, t;"
        " B[{_ = ASSERT(MAC(k, e), t)?|u = MAC(k, e); _ = ASSERT(u, t)?}]",
        AUTHENTIC,
    ),
    "waiting cuts off nothing": (
        SHARED
        + " A[generates e; t = MAC(k, e)] A -> B: e{, |; B[h = HASH(e)] A -> B: }t; B[_ = ASSERT(MAC(k, e), t)?]",
        AUTHENTIC,
    ),
    "another item under the same key": (
        SHARED + " A[generates m, n; e = AEAD_ENC(k, m, nil); f = AEAD_ENC(k, n, {m|nil})] A -> B: e, f;"
        " B[d = AEAD_DEC(k, e, nil)?]",
        AUTHENTIC,
    ),
    "a block is not interrupted": (
        SHARED + " A[generates m; e = MAC(k, m); leaks e, m] B[generates n] {|B -> A: n;} A -> B: m, e;"
        " B[_ = ASSERT(e, MAC(k, m))?]",
        AUTHENTIC,
    ),
    "a guard passes a forgery on": (" C[generates e] A[] C -> A: {[e]|e}; A -> B: [e]; B[h = HASH(e)]", AUTHENTIC),
    "a relay is not the sender": (" A[generates e] C[] {A -> B|A -> C: [e]; C -> B}: [e]; B[h = HASH(e)]", AUTHENTIC),
    "a ring names its members": (
        " A[knows private a, b, c; p = PUBKEY(a); q = PUBKEY(b); r = PUBKEY(c); e = RINGSIGN(a, q, r, nil){|; leaks b}]"
        " A -> B: [p], [q], [r], e; B[_ = RINGSIGNVERIF(p, q, r, nil, e)?]",
        AUTHENTIC,
    ),
    "a leak in a later phase": (
        SHARED
        + " A[generates m; e = AEAD_ENC(k, m, nil)] A -> B: e; B[d = AEAD_DEC(k, e, nil)?] {phase[1]|} A[leaks k]",
        AUTHENTIC,
    ),
    "a halted session leaks nothing": (
        SHARED + " A[generates s; e = ENC(k, nil); f = ENC(k, s); leaks f] A -> B: e;"
        " B[d = DEC(k, e); {_ = ASSERT(d, nil)?|} leaks d]",
        SECRET,
    ),
    "an oracle behind an oracle": (
        SHARED + " A[knows private j; generates s; e = AEAD_ENC(k, CONCAT(nil, s), nil)] A -> B: e;"
        " B[knows private j; x, y = SPLIT(AEAD_DEC(k, e, nil)?)?; f = ENC(j, {x|y})] B -> C: f;"
        " C[knows private j; z = DEC(j, f); leaks z]",
        SECRET,
    ),
    "a key of the attacker's own": (
        " A[generates a; p = PUBKEY(a)] A -> B: {[p]|p}; B[generates b; s = DH_KEX(p, b); q = PUBKEY(b); leaks q]",
        SECRET,
    ),
    "freshness": (" A[generates n] A -> B: {[n]|n}; B[h = HASH(n)]", "freshness? n"),
    "freshness under a fresh key": (
        SHARED + " A[generates n; j = HASH(k, n); e = ENC(j, n); f = ENC(j, {HASH(n)|nil})] A -> B: [n], e, f;"
        " B[d = DEC(HASH(k, n), e); h = HASH(d)]",
        "freshness? d",
    ),
    "equivalence across sessions": (
        SHARED + " A[generates m; e = AEAD_ENC(k, m, nil)] A -> B: {[e]|e}; B[d = AEAD_DEC(k, e, nil)?]",
        "equivalence? m, d",
    ),
    "equal values link": (" A[generates k; x = HASH(k); y = HASH({nil, |}k); leaks x, y]", "unlinkability? x, y"),
    "a key links": (
        " A[generates k, m, n; p = PUBKEY(k); x = SIGN(k, m); y = SIGN(k, n); leaks x, y{|, p}]",
        "unlinkability? x, y",
    ),
    "an ingredient links": (" A[generates k; x = HASH(k); y = MAC(k, nil); leaks x, y{|, k}]", "unlinkability? x, y"),
    "the attacker plants an ingredient": (
        " A[generates m, n; x = HASH(m)] A -> B: m, x, {[n]|n}; B[y = MAC(n, nil); leaks y]",
        "unlinkability? x, y",
    ),
    "mauling a value is not recomputing it": (
        " A[generates k, m; x = ENC[malleable](k, m); y = HASH(m); leaks m, x, y{|, k}]",
        "unlinkability? x, y",
    ),
    "a stuck call is not an unblinding": (
        " A[generates k; x = AEAD_DEC(k, nil, nil); y = AEAD_DEC(nil, x, x); leaks x, y{|, k}]",
        "unlinkability? x, y",
    ),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_model_holds_and_its_twin_is_attacked(name):
    body, query = TWINS[name]
    safe, broken = (re.sub(r"\{(.*?)\|(.*?)\}", rf"\{side}", body) for side in (1, 2))
    assert [code_of(model(each, query))[1] for each in (safe, broken)] == ["0", "1"]


def test_a_passive_attacker_changes_nothing():
    body = " A[generates a; p = PUBKEY(a)] A -> B: p; B[generates s; e = PKE_ENC(p, s); leaks e]"
    assert code_of(model(body, SECRET, "passive")) == "c0"


def onion(layers):
    """Each session of B peels one layer."""
    wrapped = "ENC(k, " * layers + "s" + ")" * layers
    return model(SHARED + f" A[knows private s; e = {wrapped}] A -> B: e; B[d = DEC(k, e); leaks d]", SECRET)


def test_the_session_bound_is_exact_and_an_attack_past_it_is_named():
    assert [code_of(onion(3), sessions=sessions) for sessions in (1, 2, 3)] == ["c0", "c0", "c1"]
    (query,) = report_of(onion(3)).queries
    assert query.proof == "bounded"
    assert query.coverage == "searched in full for 2 sessions, BUT an attack exists: see it with --sessions 3"


def test_what_no_small_bound_breaks_is_still_not_called_proved():
    (outcome,) = analysed(onion(12)).outcomes
    assert (outcome.status, outcome.unbounded, outcome.trace) == ("holds", False, None)


def test_depth_bounds_the_substitutions_and_their_nesting():
    two_values = model(
        " A[generates a, b; p = PUBKEY(a); q = PUBKEY(b)] A -> B: p, q;"
        " B[generates s; e = PKE_ENC(p, PKE_ENC(q, s)); leaks e]",
        SECRET,
    )
    assert [code_of(two_values, depth=depth) for depth in (0, 1, 2)] == ["c0", "c0", "c1"]
    nested = model(
        " A[generates a; p = ENC(nil, PUBKEY(a))] A -> B: p; B[generates s; e = PKE_ENC(DEC(nil, p), s); leaks e]",
        SECRET,
    )
    assert [code_of(nested, depth=depth) for depth in (1, 2)] == ["c0", "c1"]
    assert "at most 1 substituted" in report_of(nested, depth=1).queries[0].coverage


def test_a_query_that_cannot_fail_says_so():
    report = report_of(model(" A[knows private x, y]", "freshness? x; unlinkability? x, y"))
    assert all("but only because" in query.coverage for query in report.queries)


def test_a_precondition_says_whether_its_message_still_goes_out():
    body = " A[generates e] A -> B: e; B[h = HASH(e)] B -> A: h; A[_ = ASSERT(h, HASH(e))?; t = HASH(h)]"
    body += " A -> B: t; B[u = HASH(t)]"
    query = f"{AUTHENTIC}[precondition[B -> A: h] precondition[A -> B: t]]"
    assert report_of(model(body, query)).findings[0].still_sent == ["B -> A: h"]


def test_long_protocols_are_decided():
    assert all(outcome.unbounded for outcome in analysed(ratchet(30), sessions=4).outcomes)
    assert code_of(ratchet(4, pinned=False)) == "c1a0c0a1c1a0c0a1"
    assert code_of(one_key(6)) == "c0a1c0a0" + "c0a1" * 4


def test_the_manual_shows_true_verdicts_and_every_primitive(checkout):
    page = (checkout / "docs/protocols.md").read_text()
    examples = re.findall(r"```verifpal (\w+)(?: --sessions (\d))?\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```verifpal") > 0
    for code, sessions, text in examples:
        assert code_of(text, sessions=int(sessions or 2)) == code, text
    assert all(f"{name}(" in page for name in PRIMITIVES)


def test_each_fault_planted_in_the_wireguard_model_is_caught(checkout):
    text = (checkout / "examples/wireguard/handshake.vp").read_text()
    assert all(outcome.unbounded for outcome in analysed(text).outcomes)
    faults = [
        ("[i_public]", "i_public"),
        ("[r_public]", "r_public"),
        ("\t_ = ASSERT(peer, i_public)?", "\t"),
        ("sealed_timestamp, rh2)?", "sealed_timestamp, rh2)"),
        ("sealed_nothing, ih4)?", "sealed_nothing, ih4)"),
        ("request_packet, nil)?", "request_packet, nil)"),
        ("reply_packet, nil)?", "reply_packet, nil)"),
        ("phase[1]", ""),
        ("leaks i_static", "leaks i_static, i_ephemeral"),
    ]
    for right, wrong in faults:
        assert right in text
        assert "1" in code_of(text.replace(right, wrong), codes_only=True), wrong
    assert code_of((checkout / "examples/wireguard/handshake-broken.vp").read_text()) == "c1c1a0a0a0a0f0f0"
