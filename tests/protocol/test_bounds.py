"""Proofs and bounds on the sessions, and how the search spends its effort."""

from functools import reduce

import pytest
from protocol.deciding import analysed, code_of, model, report_of, twins
from protocol.fragments import SECRET, SHARED, TRANSPORT
from protocol.workloads import onion

from vestigia_nix.protocol import decide
from vestigia_nix.protocol.search import deduction, explore
from vestigia_nix.protocol.verify import Options, verify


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


def test_cases_that_are_put_off_as_one_are_all_searched(monkeypatch):
    monkeypatch.setattr(deduction, "_MANY_SOURCES", 0)
    assert [analysed(onion(layers)).outcomes[0].trace.sessions for layers in (1, 2, 4)] == [1, 2, 4]
    assert [code_of(model(each, SECRET)) for each in twins(TRANSPORT)] == ["c0", "c1"]


@pytest.mark.parametrize("sessions", [None, 1])
def test_a_trace_that_the_checker_rejects_is_no_proof(monkeypatch, sessions):
    monkeypatch.setattr(decide, "replay", lambda *_: None)
    text = model(" A[generates s; leaks s] B[generates n] B -> A: n; A[leaks n]", SECRET)
    for each in (text, onion(1)):
        report = verify(each, Options(sessions))
        assert (report.code, report.reasons[0].kind) == ("c?", "tool-failure")


def test_a_forgery_with_more_sessions_than_a_side_search_tries_is_not_proved_away(monkeypatch):
    monkeypatch.setattr(decide, "MAX_SESSIONS", 2)
    box = "ENC(j, ENC(j, ENC(j, k)))"
    body = f" M[knows private j, k; box = {box}] M -> C: box; C[knows private j, k; d = DEC(j, box); leaks d]"
    body += " B[generates c] B -> A: c; A[knows private j, k; e = MAC(k, c)] A -> B: e;"
    body += " B[knows private k; _ = ASSERT(e, MAC(k, c))?]"
    assert code_of(model(body, "authentication? A -> B: e")) == "a1"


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
