"""What is read, what is refused and why, and the canonical form."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from protocol.deciding import code_of, model, report_of, twins
from protocol.random_models import random_model

from vestigia_nix.protocol import diagram
from vestigia_nix.protocol.load import load
from vestigia_nix.protocol.syntax.parser import parse
from vestigia_nix.protocol.syntax.pretty import pretty
from vestigia_nix.protocol.syntax.tokens import scan
from vestigia_nix.protocol.syntax.tree import ModelError

PAIR = " A[generates m, n] B[generates o]"

# The body, the queries, the text under the caret, and part of the message.
REFUSED = [
    (" A[knows privat m]", "", "privat", "did you mean `private`?"),
    (" A[generate m]", "", "generate", "did you mean `generates`?"),
    (" A[x = HAHS(nil)]", "", "HAHS", "did you mean `HASH`?"),
    (" A[generates nonce; x = HASH(nonec)]", "", "nonec", "did you mean `nonce`?"),
    (" A[generates m] principal Bobby[] A -> Boby: m", "", "Boby", "did you mean `Bobby`?"),
    (PAIR, "confidentialty? m", "confidentialty", "did you mean `confidentiality`?"),
    (PAIR, "freshness ? m", "freshness", "touching"),
    (" A[generates m] /* open", "", "/*", "never closed"),
    (" A[generates clé]", "", "é", "U+00E9"),
    (" A[generates hash]", "", "hash", "reserved"),
    (" A[generates attacker_key]", "", "attacker_key", "reserved"),
    (" A[generates m; x = m]", "", "m", "must call a primitive"),
    (" A[generates m,; n]", "", "]", "expected `=`"),
    (" A[_ = HASH(nil); x = HASH(_)]", "", "_", "cannot be referred to"),
    (" A[generates m; knows private m]", "", "m", "already defined on line 2, as generated"),
    (" A[generates nil]", "", "nil", "by the language"),
    (PAIR + " B[x = HASH(m)]", "", "m", "B does not have `m` at this point"),
    (PAIR + " A -> B: m; A -> B: m", "", "m", "B already has"),
    (" A[knows public p] B[] A -> B: p", "", "p", "which is public"),
    (PAIR + " A -> A: m", "", "A", "both the sender and the recipient"),
    (PAIR + " A -> B: [ m]", "", "m", "no blank"),
    (" A[x = ENC(nil)]", "", "ENC(nil)", "takes 2 arguments (key, plaintext), not 1"),
    (" A[x = SHAMIR_SPLIT(nil)]", "", "SHAMIR_SPLIT(nil)", "has 3 outputs, not 1"),
    (" A[x = HASH(KEM_ENCAP(nil, nil))]", "", "KEM_ENCAP(nil, nil)", "several outputs"),
    (" A[x = DEC(nil, nil)?]", "", "DEC(nil, nil)?", "cannot fail"),
    (" A[generates m; x = HASH(ASSERT(m, nil)?)]", "", "ASSERT(m, nil)?", "fails even when nobody attacks"),
    (" A[p = PUBKEY(nil); q = PUBKEY(p)]", "", "p", "may not be a PUBKEY"),
    (" A[generates a; x = G^a^a]", "", "^", "one power at a time"),
    (" A[generates a; x = a^a]", "", "a", "the base of a power"),
    (" A[generates a; x = G^a; y = x^a; z = y^a]", "", "y", "at most two exponents"),
    (" A[x = SIGN[weak](nil, nil)]", "", "weak", "SIGN cannot be `weak`"),
    (" A[x = HASH[weak, WEAK](nil)]", "", "WEAK", "twice"),
    (" A[x = HASH[weak from phase 1](nil)]", "", "weak from phase 1", "never reaches phase 1"),
    (PAIR + " phase[2]", "", "phase[2]", "must be phase[1]"),
    (PAIR, "equivalence? m", "equivalence? m", "at least two"),
    (PAIR, "unlinkability? m, M", "M", "listed twice"),
    (PAIR, "authentication? A -> B: m", "m", "B never has `m`"),
    (PAIR + " A -> B: m", "authentication? A -> B: m", "m", "never uses"),
    (PAIR + " A -> B: m; B[h = HASH(m)]", "freshness? m[precondition[B -> A: m]]", "B -> A: m", "no execution meets"),
    (" A[a, b, c = SPLIT(CONCAT(nil, nil))?]", "", "SPLIT(CONCAT(nil, nil))?", "3 outputs, and its tuple has 2 parts"),
    (" A[a, b = THRESHOLD_SPLIT(nil)]", "", "THRESHOLD_SPLIT", "say how many shares"),
    (" A[a, b = THRESHOLD_SPLIT[3](nil)]", "", "THRESHOLD_SPLIT[3](nil)", "from 2 to 2"),
    (" A[a, b = THRESHOLD_SPLIT[1](nil)]", "", "THRESHOLD_SPLIT[1](nil)", "the threshold must be"),
    (" A[a = HASH(HASH(THRESHOLD_SPLIT[2](nil)))]", "", "THRESHOLD_SPLIT[2](nil)", "assign them to names first"),
    (" A[a = AEAD_ENC(nil, nil, nil); b = AEAD_ENC(a, a, a, a)]", "", "AEAD_ENC(nil, nil, nil)", "mixes dialects"),
    (" A[knows password p] scenarios[]", "", "knows password p", "line 2 has `scenarios`, which came with 1.6"),
    (" A[generates a; x = G^a; b, c = THRESHOLD_SPLIT[2](a)]", "", "G^a", "write `PUBKEY` or `DH_KEX`"),
    (PAIR + " scenarios[] phase[1]", "", "phase", "just before `queries`"),
    (PAIR + " scenarios[Z[m = n]]", "", "Z", "no principal is named"),
    (PAIR + " scenarios[A[m = n]]", "", "m", "does not declare `m` with `knows`"),
    (" A[knows public p] scenarios[A[p = q]]", "", "q", "`q` is not defined"),
    (" A[knows public p] scenarios[A[p = nil, P = nil]]", "", "P", "bound twice"),
    (" A[knows private p] B[] A -> B: p; scenarios[A[p = nil]]", "", "p", "occurs in a message"),
    (PAIR + " A[knows public p; h = HASH(p)] scenarios[A[p = o]]", "", "o", "A does not have `o` on line 3"),
    (
        " A[knows public p; generates q; _ = ASSERT(p, nil)?] scenarios[A[p = nil], A[p = q]]",
        "",
        "ASSERT(p, nil)?",
        "fails in the scenario A[p = q]",
    ),
    (" A[knows public p] scenarios[" + "A[p = nil]" * 33 + "]", "", "A[p = nil]", "limit of 32"),
    (PAIR, "] phase[1", "phase", "only comments may follow"),
    (" A[x = " + "HASH(" * 101 + "nil" + ")" * 101 + "]", "", "HASH", "limit of 100"),
    (" A[x0 = HASH(nil);" + "".join(f"x{n + 1} = HASH(x{n});" for n in range(2000)) + "]", "", "HASH(x1999)", "2,000"),
    ("".join(f"principal P{n}[]" for n in range(129)), "", "P128", "limit of 128"),
    (" A[generates " + "x" * 257 + "]", "", "x" * 257, "limit of 256"),
]


@pytest.mark.parametrize(("body", "queries", "place", "message"), REFUSED, ids=[row[3] for row in REFUSED])
def test_a_refusal_points_at_its_cause(body, queries, place, message):
    text = model(body, queries)
    with pytest.raises(ModelError) as caught:
        load(parse(text))
    assert message in caught.value.message
    assert text[caught.value.span.start : caught.value.span.end] == place


UNTIDY = """// Header.

// About the attacker.
attacker [ ACTIVE ] // Trails the header.
principal ALICE [ knows PRIVATE K 1 generates M, // Trails a list.

  /* Above. */ e, _ = hkdf( k // Inside.
     m nil, ),
  t = AEAD_ENC[ FORGEABLE from phase 1 weak ](k, G^m, e)
  // Before the bracket.
]
alice → bob:
   t
   , [e] principal Bob[knows private k
 d = aead_dec(k, t, e)?]phase[1]
queries[ authentication? Alice->Bob:t[PRECONDITION[Alice -> Bob: e]] equivalence? m,
  d confidentiality? 1
"""
TIDY = """// Header.

// About the attacker.
attacker[active] // Trails the header.

principal Alice[
\tknows private k, 1
\tgenerates m // Trails a list.
\t/* Above. */
\t// Inside.
\te, _ = HKDF(k, m, nil)
\tt = AEAD_ENC[weak, forgeable from phase 1](k, G^m, e)
\t// Before the bracket.
]

Alice -> Bob: t, [e]

principal Bob[
\tknows private k
\td = AEAD_DEC(k, t, e)?
]

phase[1]

queries[
\tauthentication? Alice -> Bob: t[
\t\tprecondition[Alice -> Bob: e]
\t]
\tequivalence? m, d
\tconfidentiality? 1
]
"""


def test_loose_syntax_has_one_canonical_form_and_the_same_verdicts():
    assert pretty(parse(UNTIDY)) == pretty(parse(TIDY)) == TIDY
    assert code_of(UNTIDY) == code_of(TIDY) == "a0e1c0"


def test_the_language_of_1_6_has_a_canonical_form_too():
    untidy = """attacker[passive] principal A[knows public Peer
      generates password, scenarios
      a b c = threshold_split[ 2, ](password) e = aead_enc(peer a b c)] principal B[]
      A -> B: e scenarios [ // Trails.
      a[PEER=nil,], A[peer = a]] queries[authentication? A -> B: [e]]"""
    tidy = pretty(parse(untidy))
    assert "\ta, b, c = THRESHOLD_SPLIT[2](password)\n" in tidy
    assert "A -> B: e\n\nscenarios[ // Trails.\n\tA[peer = nil]\n\tA[peer = a]\n]\n\nqueries[" in tidy
    assert "authentication? A -> B: [e]" in tidy and pretty(parse(tidy)) == tidy
    assert "Note over p1: scenario 2: A[peer = a]" in diagram.of_model(parse(tidy))


def test_a_principal_that_decrypts_garbage_gets_a_warning():
    template = " A[generates k, j; e = ENC(k, nil); d = DEC({k|j}, e)]"
    right, wrong = (report_of(model(each, "confidentiality? k")) for each in twins(template))
    assert (right.warnings, wrong.verdict) == ([], "pass")
    assert wrong.warnings[0].message.startswith("model.vp:4: A decrypts garbage even when nobody attacks: DEC(j, e)")


def test_automatic_queries_follow_the_models_own():
    body = " A[knows private k; knows public p; generates m, n] A -> B: [m], n; B[h = HASH(m)]"
    report = report_of(model(body, "confidentiality? N"), auto_queries=True)
    assert [(each.query, each.status) for each in report.queries] == [
        ("confidentiality? N", "attack"),
        ("confidentiality? k", "holds"),
        ("confidentiality? m", "attack"),
        ("authentication? A -> B: m", "holds"),
        ("freshness? m", "holds"),
    ]


def test_the_deepest_model_that_is_allowed_is_decided():
    chain = "".join(f"x{n + 1} = ENC(nil, x{n});" for n in range(1999))
    assert code_of(model(f" A[generates x0; {chain} leaks x1999]", "confidentiality? x0"), codes_only=True) == "c1"


@settings(max_examples=150)
@given(
    st.integers(0, 50), st.lists(st.tuples(st.integers(0, 999), st.sampled_from(["/*a*/", " // b\n", "\n\n/*\nc*/"])))
)
def test_formatting_keeps_every_comment_and_is_idempotent(seed, comments):
    text = random_model(seed, 2)
    bare = pretty(parse(text))
    tokens = scan(text)[0]
    for offset, comment in sorted(((tokens[at % len(tokens)].span.start, each) for at, each in comments), reverse=True):
        with suppress(ModelError):  # A comment ends a list, so not every place can take one.
            commented = text[:offset] + comment + text[offset:]
            text = commented if pretty(parse(commented)._replace(comments=())) == bare else text
    once = pretty(parse(text))
    assert pretty(parse(once)) == once
    assert pretty(parse(once)._replace(comments=())) == bare
    assert [each.text for each in parse(once).comments] == [each.text for each in parse(text).comments]
