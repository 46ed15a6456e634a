"""The dishonest peers that are made for pinned public keys."""

import pytest
from protocol.deciding import broken, code_of, model, report_of, twins
from protocol.fragments import AUTHENTIC, KEYS, PACKET, PEERS, SECRET, SHARED, TRANSPORT


def needham_schroeder(keys):
    """With Lowe's repair, and without."""
    return keys + (
        " A[generates na; m1 = PKE_ENC(pb, CONCAT(na, pa))] A -> B: m1;"
        " B[generates s; n, who = SPLIT(PKE_DEC(b, m1))?; _ = ASSERT(who, pa)?;"
        " m2 = PKE_ENC(pa, CONCAT(n, s, {pb|nil}))]"
        " B -> A: m2; A[x, y, z = SPLIT(PKE_DEC(a, m2))?; _ = ASSERT(x, na)?; _ = ASSERT(z, {pb|nil})?;"
        " e = PKE_ENC(pb, y)] A -> B: e; B[_ = ASSERT(PKE_DEC(b, e), s)?]"
    )


PINNED = {
    "by a guard": KEYS + " B -> A: [pb];",
    "in each session": KEYS.replace("knows private", "generates") + " B -> A: [pb];",
    "in a bundle": KEYS + " B[w = CONCAT(pb, nil)] B -> A: [w]; A[q, _ = SPLIT(w)?] PB",
    "with a guarded signature": KEYS + " B[t = SIGN(b, nil)] B -> A: [pb], [t]; A[_ = SIGNVERIF(pb, nil, t)?]",
    "by computing it": KEYS + " B[leaks pb] A[knows private b; q = PUBKEY(b)] PB",
    "by a guarded certificate": KEYS + " B -> C: [pb]; C[knows private c; pc = PUBKEY(c); t = SIGN(c, pb)]"
    " C -> A: [pc], [t], pb; A[_ = SIGNVERIF(pc, pb, t)?]",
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
        " A -> B: e, t; A -> B: [pa], [pc]; B[_ = SIGNVERIF(pa, nil, e)?; _ = SIGNVERIF(pc, nil, t)?]",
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
    "what the attacker supplies in place of a guarded item does not reach an honest session": (
        KEYS + " B[t = SIGN(b, nil)] B -> A: [pb], [t]; A[_ = PKE_ENC(pb, nil)] A -> C: [t]; C[h = HASH(t)]",
        "authentication? B -> C: t",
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


@pytest.mark.parametrize(("constant", "code"), [("idb", "c0"), ("b_id", "c1"), ("bid", "c1")])
def test_a_dishonest_peer_has_a_name_of_its_own_only_if_that_is_surely_a_name(constant, code):
    body = needham_schroeder(PINNED["by a guard"] + f" A[knows public ida, {constant}]")
    body = body.replace("{pb|", f"{{{constant}|")
    assert [code_of(model(each, SECRET)) for each in twins(body)] == [code, "c1"]


def test_a_key_that_the_attacker_can_replace_by_itself_needs_no_dishonest_peer():
    body = KEYS + " B -> A: pb; A[generates s; e = PKE_ENC(pb, HASH(s)); leaks e]"
    assert report_of(model(body, SECRET)).verdict == "pass"


@pytest.mark.parametrize("other", ["", " C[knows private c; pc = PUBKEY(c)] C -> A: [pc]; A[_ = PKE_ENC(pc, nil)]"])
def test_a_key_that_cannot_be_replaced_is_no_pass_unless_peers_are_fixed(other):
    keys = KEYS + SHARED + other + " B[t = MAC(k, pb)] B -> A: pb, t; A[_ = ASSERT(t, MAC(k, pb))?]"
    text = broken(needham_schroeder(keys), SECRET)
    (reason,) = report_of(text).reasons
    assert reason.kind == "fixed-peer" and "A talks to a long-term key that no guard pins" in reason.message
    assert report_of(text, peers="fixed").verdict == "pass"
    beside_an_attack = report_of(broken(needham_schroeder(keys), SECRET + "; confidentiality? pb"))
    assert (beside_an_attack.code, beside_an_attack.reasons) == ("c0c1", [reason])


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
    reports = [report_of(model(each, queries)) for each in twins(body)]
    assert [report.code for report in reports] == ["c0c0c0", "c1c0c0"]
    assert reports[0].coverage.scenarios[0].endswith("gives it a stand-in for token and name")


def test_there_is_no_stand_in_for_a_secret_of_someone_else_or_one_that_leaks_anyway():
    relayed = " B[knows private s; c = PKE_ENC(pa, s)] B -> A: c; A[e = PKE_ENC(pb, PKE_DEC(a, c)); leaks e]"
    assert code_of(model(PEERS + relayed, SECRET)) == "c1"
    assert code_of(broken(TRANSPORT + " phase[1] M[leaks m] A[knows private old; leaks old]", SECRET)) == "c1"


def test_signing_a_key_is_not_talking_to_its_owner():
    report = report_of(model(PEERS + " A[generates s; certificate = SIGN(a, pb); leaks certificate]", SECRET))
    assert report.coverage.scenarios == []


@pytest.mark.parametrize(
    "use",
    [
        " B[w = AEAD_ENC(k, pb, nil)] B -> A: w; A[generates s; e = PKE_ENC(AEAD_DEC(k, w, nil)?, s); leaks e]",
        " B[t = MAC(k, pb)] B -> A: pb, t; A[generates s; e = PKE_ENC(pb, nil); _ = ASSERT(t, MAC(k, pb))?; leaks e]",
    ],
)
def test_a_key_is_also_pinned_if_it_has_no_name_or_is_checked_late(use):
    assert [reason.kind for reason in report_of(model(KEYS + SHARED + use, SECRET)).reasons] == ["fixed-peer"]


ATTACKED_WITHOUT_A_STAND_IN = {
    "a secret that everybody has": PEERS
    + " A[knows private name; generates j; c = PKE_ENC(pb, j); t = SIGN(a, HASH(j, name))]"
    " A -> B: c, t; B[knows private name; generates s; i = PKE_DEC(b, c); _ = SIGNVERIF(pa, HASH(i, name), t)?;"
    " e = ENC(i, s); leaks e] A[hello = CONCAT(name, nil); leaks hello]",
    "somebody else's": PEERS + " B[knows private s; c = PKE_ENC(pa, s)] B -> A: c;"
    " A[d = PKE_DEC(a, c); e = PKE_ENC(pb, d); leaks e]",
    "one that takes two sessions": PEERS
    + " A[knows private k, s; generates n; e = PKE_ENC(pb, AEAD_ENC(k, nil, s, n)); leaks e]",
}


@pytest.mark.parametrize("name", ATTACKED_WITHOUT_A_STAND_IN)
def test_only_a_secret_that_one_session_hands_over_has_a_stand_in(name):
    assert code_of(model(ATTACKED_WITHOUT_A_STAND_IN[name], SECRET)) == "c1"


@pytest.mark.parametrize(
    ("more", "renamed"),
    [
        ("", [True]),
        (" C[_ = HASH(idb)]", [False]),
        (" B[knows private c; pc = PUBKEY(c)] B -> A: [pc]; A[_ = PKE_ENC(pc, nil)]", [False, False, True]),
    ],
)
def test_an_identity_changes_only_with_all_that_vouches_for_it(more, renamed):
    body = PINNED["by a guard"] + " A[knows public ida, idb; generates s; e = PKE_ENC(pb, CONCAT(s, idb)); leaks e]"
    scenarios = report_of(model(body + more, SECRET)).coverage.scenarios
    assert [each.endswith("the attacker's name stands for idb") for each in scenarios] == renamed
