"""Each rule of the theory and of executions, as a model that holds and a twin that does not."""

import re

import pytest
from protocol.deciding import analysed, code_of, model, report_of, twins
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
    "decapsulation gives the seed": (" A[generates k, s; x, c = KEM_ENCAP(PUBKEY(k), s); leaks c, {x|k}]", SECRET),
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
    "mauling needs the ciphertext": (
        " A[generates x] A -> B: x; B[knows private k; s = ENC(k, nil); e = ENC[malleable](k, HASH(x)){|; leaks e}]",
        SECRET,
    ),
    "guard": (" A[generates a; p = PUBKEY(a)] A -> B: {[p]|p}; B[generates s; e = PKE_ENC(p, s); leaks e]", SECRET),
    "check": (SHARED + " A[generates m; e = AEAD_ENC(k, m, nil)] A -> B: e; B[d = AEAD_DEC(k, e, nil){?|}]", AUTHENTIC),
    "what the last check rejects is not accepted": (
        SHARED + " A[generates e; t = MAC(k, e)] A -> B: e, t; B[u = MAC(k, e); _ = ASSERT(u, t){?|}]",
        AUTHENTIC,
    ),
    "nor is what a later message must vouch for": (
        SHARED + " A[generates e; t = MAC(k, {e|nil})] A -> B: e; B[h = HASH(e)] A -> B: t;"
        " B[_ = ASSERT(MAC(k, {e|nil}), t)?]",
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
    "a query may name the origin": (" A[generates e] C[] A -> C: [e]; C -> B: {[e]|e}; B[h = HASH(e)]", AUTHENTIC),
    "only a sender is a sender": (" C[generates e] A[] C -> A: [e]; {A|C} -> B: [e]; B[h = HASH(e)]", AUTHENTIC),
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
        " A[generates k, m, n; p = PUBKEY(k); x = SIGN(k, m); y = SIGN(k, n); leaks x, y, p, m{|, n}]",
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
    "a value that is rebuilt from the other": (
        " A[generates k; x = HASH(k); y = HASH(x, {k|nil}); leaks x, y]",
        "unlinkability? x, y",
    ),
    "a public key links nothing": (
        " A[knows {public|private} k; generates m, n; x = ENC(k, m); y = ENC(k, n); leaks x, y, k]",
        "unlinkability? x, y",
    ),
    "a ring links nothing, but its message does": (
        " A[generates a, b, m, n; p = PUBKEY(a); x = RINGSIGN(a, p, p, m); y = RINGSIGN(a, p, p, {n|m});"
        " leaks x, y, p, m, n]",
        "unlinkability? x, y",
    ),
    "a value must be observed": (
        " A[generates k, j; x = HASH(k); y = HASH(k, nil); e = ENC(j, {nil|y}); leaks x, k, j, e]",
        "unlinkability? x, y",
    ),
    "a value that is missing is skipped": (
        " A[generates m; x = HASH(m)] A -> B: m, [x]; B[y = HASH(m); _ = ASSERT(x, y)?; z = HASH(m)]",
        "equivalence? x, z{|, y}",
    ),
}


def vouched(tag, weakness):
    """B passes on what it decrypts, if it is shown a tag that is made from it. Nobody has sent the tag of `s`."""
    return (
        SHARED + f" A[generates m, s, n, o; e = AEAD_ENC(k, n, CONCAT(m, nil), nil); t = {tag.format('m')};"
        f" f = AEAD_ENC(k, o, CONCAT(s, nil), nil); leaks o, f; {weakness}] A -> B: n, e, t;"
        f" B[d, _ = SPLIT(AEAD_DEC(k, n, e, nil)?)?; _ = ASSERT(t, {tag.format('d')})?; leaks d]"
    ), SECRET


TWINS |= {
    "a forged tag vouches for a secret": vouched("MAC({}, nil)", "_ = MAC[forgeable]({m|s}, nil)"),
    "so does a Diffie-Hellman secret": vouched("DH_KEX(PUBKEY(nil), {})", "p = PUBKEY({m|s}); leaks p"),
    "so does a reused nonce": vouched(
        "AEAD_ENC({}, nil, nil, nil)", "u = AEAD_ENC(s, nil, e, nil); v = AEAD_ENC(s, {e|nil}, f, nil); leaks u, v"
    ),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_model_holds_and_its_twin_is_attacked(name):
    body, query = TWINS[name]
    assert [code_of(each, allow_replays=True)[1] for each in map(model, twins(body), twins(query))] == ["0", "1"]


def test_a_passive_attacker_changes_nothing():
    body = " A[generates a; p = PUBKEY(a)] A -> B: p; B[generates s; e = PKE_ENC(p, s); leaks e]"
    assert code_of(model(body, SECRET, "passive")) == "c0"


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
    assert [reason.kind for reason in report.reasons] == ["vacuous"] * 2


def test_an_automatic_query_that_cannot_fail_casts_no_doubt(checkout):
    (text,) = re.findall(r"## Scenarios\s+```verifpal c0\n(.*?)```", (checkout / "docs/protocols.md").read_text(), re.S)
    report = report_of(text, auto_queries=True)
    assert any("but only because" in query.coverage for query in report.queries)
    assert report.reasons == []


def test_a_replayed_key_that_nobody_uses_is_no_pass():
    text = " A[knows private k; generates s, n; e = AEAD_ENC(k, n, s, nil)] A -> B: n, e;"
    text += " B[knows private k; key = AEAD_DEC(k, n, e, nil)?%s]"
    verdicts = [report_of(model(text % use, "freshness? key")).verdict for use in ("", "; t = MAC(key, nil)")]
    assert verdicts == ["inconclusive", "fail"]


def test_long_protocols_are_decided():
    assert all(outcome.unbounded for outcome in analysed(ratchet(30), allow_replays=True).outcomes)
    assert code_of(ratchet(4, pinned=False), allow_replays=True) == "c1a0c0a1c1a0c0a1"
    assert code_of(one_key(6), sessions=2, allow_replays=True) == "c0a1c0a0" + "c0a1" * 4


def test_the_manual_shows_true_verdicts_and_every_primitive(checkout):
    page = "".join(path.read_text() for path in checkout.glob("docs/protocol*.md"))
    examples = re.findall(r"```verifpal (\w+)(.*?)\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```verifpal") > 0
    flags = {"--sessions 1": {"sessions": 1}, "--allow-replays": {"allow_replays": True}, "": {}}
    for code, flag, text in examples:
        assert code_of(text, **flags[flag.strip()]) == code, text
    assert all(re.search(rf"{name}[(\[]", page) for name in PRIMITIVES)


def test_each_fault_planted_in_the_wireguard_model_is_caught(checkout):
    text = (checkout / "examples/wireguard/handshake.vp").read_text()
    assert all(outcome.unbounded for outcome in analysed(text).outcomes)
    faults = [
        ("[i_public]", "i_public"),
        ("[r_public]", "r_public"),
        ("\t_ = ASSERT(peer, i_public)?", "\t"),
        ("AEAD_ENC(r_send,", "AEAD_ENC(r_receive,"),  # Both directions start at nonce zero.
        ("sealed_nothing, ih4)?", "sealed_nothing, ih4)"),
        ("request_packet, nil)?", "request_packet, nil)"),
        ("reply_packet, nil)?", "reply_packet, nil)"),
        ("phase[1]", ""),
        ("leaks i_static", "leaks i_static, i_ephemeral"),
    ]
    for right, wrong in faults:
        assert right in text
        changed = text.replace(right, wrong)
        changed = changed.replace("AEAD_DEC(i_receive,", "AEAD_DEC(i_send,") if "r_receive" in wrong else changed
        assert "1" in code_of(changed, codes_only=True), wrong
    assert code_of((checkout / "examples/wireguard/handshake-broken.vp").read_text()) == "c1c1a0a0a0a0f0f0"
