"""The attacker as a client of a key server, and the constants that stand for identities."""

import pytest
from protocol.deciding import code_of, model, report_of, twins
from protocol.fragments import SECRET

from vestigia_nix.protocol.load import load
from vestigia_nix.protocol.peers.identities import identities
from vestigia_nix.protocol.syntax.parser import parse

SERVER = " A[knows public ida, idb; knows private kas] B[knows private kbs] C[knows private kas, kbs]"
TICKET = SERVER + (
    " B[generates n] B -> C: n; C[generates k; u = ENC(kas, k); t = ENC(kbs, CONCAT(n, k, {ida|nil}))]"
    " C -> A: u; C -> B: t; B[x, s, who = SPLIT(DEC(kbs, t))?; _ = ASSERT(CONCAT(x, who), CONCAT(n, {ida|nil}))?]"
)
# Each row is a model with {safe|broken} alternatives, and its query. With fixed peers, the broken one holds too.
PROTOCOLS = {
    "a ticket does not name its owner": (TICKET, SECRET),
    "the same, where the request is guarded": (
        TICKET.replace(" B[generates n]", " A[r = MAC(kas, ida)] A -> C: [r]; C[_ = ASSERT(r, MAC(kas, ida))?]")
        .replace(" B -> C: n", " B[generates n] B -> C: n"),
        SECRET,
    ),
    "the same, with private identities, and data that the clients share": (
        TICKET.replace("knows public ida, idb", "knows private ida, data; _ = ASSERT(data, data)?")
        .replace("private kbs", "private kbs, ida, data")
        .replace("private kas, kbs", "private kas, kbs, ida"),
        SECRET,
    ),
    "the same, with a derived key": (
        TICKET.replace("u = ENC(kas, k)", "z = CONCAT(kas, nil); u = ENC(HASH(z), k)"),
        SECRET,
    ),
    "Woo-Lam: the server's answer does not name the client": (
        SERVER + " B[generates n] B -> A: n; A[p = ENC(kas, n)] A -> B: p; B[q = ENC(kbs, CONCAT(ida, p))] B -> C: q;"
        " C[who, x = SPLIT(DEC(kbs, q))?; _ = ASSERT(who, ida)?; r = ENC(kbs, HASH({ida|nil}, DEC(kas, x)))] C -> B: r;"
        " B[_ = ASSERT(DEC(kbs, r), HASH({ida|nil}, n))?]",
        "authentication? C -> B: r",
    ),
    "Wide-Mouthed Frog: the request does not name the recipient": (
        SERVER + " A[generates s; p = ENC(kas, CONCAT(s, {idb|nil}))] A -> C: p;"
        " C[k, who = SPLIT(DEC(kas, p))?; _ = ASSERT(who, {idb|nil})?; q = ENC(kbs, CONCAT(k, ida))] C -> B: q",
        SECRET,
    ),
    "a login by token gets an assertion that does not name the client": (
        " C[knows public ida; knows private token, c; p = PUBKEY(c)] C -> A: [p]; C -> B: [p]; B[generates n]"
        " B -> A: n; A[knows private token; r = PKE_ENC(p, CONCAT(token, n))] A -> C: r;"
        " C[x, y = SPLIT(PKE_DEC(c, r))?; _ = ASSERT(x, token)?; t = SIGN(c, HASH(y, {ida|nil}))] C -> B: t;"
        " B[_ = SIGNVERIF(p, HASH(n, {ida|nil}), t)?]",
        "authentication? C -> B: t",
    ),
    "a resumption ticket does not name the client": (
        " A[knows public ida; knows private k] B[knows private k, j; generates r; u = ENC(k, r);"
        " t = AEAD_ENC(j, r, {ida|nil})] B -> A: u, t; A[v = CONCAT(t, nil)] A -> B: v;"
        " B[w, _ = SPLIT(v)?; generates s; e = ENC(AEAD_DEC(j, w, {ida|nil})?, s); leaks e]",
        SECRET,
    ),
    "the key that the insider gets confirms a guess of another client's password": (
        " A[knows private p] B[knows password s] C[knows private p; knows password s; generates k;"
        " u = ENC(p, {nil|k}); t = ENC(s, k)] C -> A: u; C -> B: t",
        SECRET,
    ),
    "a session uses the key before it checks the name": (
        SERVER + " C[generates k; u = ENC(kas, k); t = ENC(kbs, CONCAT(k, ida))] C -> A: u; C -> B: t;"
        " B[s, who = SPLIT(DEC(kbs, t))?; e = MAC(s, nil); {|leaks e;} _ = ASSERT(who, ida)?]",
        SECRET,
    ),
    "or waits for another message": (
        SERVER + " C[generates k; u = ENC(kas, k); t = ENC(kbs, CONCAT(k, ida))] C -> A: u; C -> B: t;"
        " B[s, who = SPLIT(DEC(kbs, t))?] {|C -> B: u;} B[_ = ASSERT(who, ida)?]",
        SECRET,
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", PROTOCOLS)
def test_an_insider_breaks_the_protocol_and_not_its_repair(name):
    body, query = PROTOCOLS[name]
    safe, broken = (model(each, query) for each in twins(body))
    assert report_of(safe).verdict == report_of(broken, peers="fixed").verdict == "pass"
    (finding,) = report_of(broken).findings
    assert finding.dishonest_peer


def test_the_report_lists_the_insiders():
    assert report_of(model(twins(TICKET)[0], SECRET)).coverage.scenarios == [
        "@2: C has the attacker's key as kas, and the attacker's name stands for ida",
        "@3: C has the attacker's key as kbs, and uses no constant like id_B to tell it from B",
    ]


def test_a_key_that_a_session_rejects_at_once_counts_if_no_insider_is_needed():
    body = SERVER + " C[generates k; u = ENC(kas, k); p = PUBKEY(k); t = MAC(kbs, HASH(p, ida))] C -> B: {[p]|p}, t;"
    body += " B[generates b; q = PUBKEY(b); leaks q; s = DH_KEX(p, b); _ = ASSERT(t, MAC(kbs, HASH(p, ida)))?]"
    assert [code_of(model(each, SECRET)) for each in twins(body)] == ["c0", "c1"]


def test_a_client_has_a_stand_in_for_what_it_would_send_to_the_insider():
    body = twins(TICKET)[0] + " B[knows private file; e = ENC(s, file); leaks e]"
    report = report_of(model(body, "confidentiality? file"))
    assert report.code == "c0" and report.coverage.scenarios[0].endswith("a stand-in for file")


def test_only_a_server_has_insiders_and_only_in_place_of_a_client():
    pair = " A[knows private k, own; generates s; e = ENC(k, s)] A -> B: e; B[knows private k; d = DEC(k, e)]"
    assert report_of(model(pair, SECRET)).coverage.scenarios == []
    chain = " A[knows private i; generates s] B[knows private i, j; _ = HASH(i, j)]"
    chain += " C[knows private j, k; _ = HASH(j, k)] M[knows private k]"
    made = ["@2: B has the attacker's key as i", "@3: C has the attacker's key as k"]
    assert [each.partition(",")[0] for each in report_of(model(chain, SECRET)).coverage.scenarios] == made


def test_an_identity_is_known_by_its_spelling():
    text = """attacker[active]
    principal Client[knows public idC, client_name, cname, client, c_tag, id, id_s, server_id
      knows private c, cid, id_cl
      _ = PUBKEY(cid)]
    principal Server[knows private uid_client] principal Service[]
    Server -> Service: uid_client
    queries[]"""
    assert identities(load(parse(text))) == [
        ("idc", "Client", False),
        ("client_name", "Client", True),
        ("cname", "Client", False),
        ("client", "Client", False),
        ("server_id", "Server", True),
        ("id_cl", "Client", False),
        ("uid_client", "Client", True),
    ]
