"""The search's evidence, on seeded random models. Its attacks need none, since the checker replays each."""

from collections import Counter
from contextlib import suppress

import pytest
from protocol.brute_force import attacked_queries
from protocol.deciding import analysed
from protocol.random_models import random_disclosure, random_model

from vestigia_nix.protocol.replay.queries import replay
from vestigia_nix.protocol.search import deduction, space
from vestigia_nix.protocol.search.approximation import OverApproximation
from vestigia_nix.protocol.search.head_start import HeadStart
from vestigia_nix.protocol.syntax.tree import ModelError


def attacks_of(analysis):
    return {index for index, outcome in enumerate(analysis.outcomes) if outcome.status == "attack"}


@pytest.mark.parametrize(("sessions", "substitutions", "seeds"), [(1, 2, range(80)), (2, 1, range(120, 130))])
def test_the_search_finds_every_attack_that_enumeration_does(sessions, substitutions, seeds):
    needed_tampering = Counter()
    for seed in seeds:
        text = random_model(seed, 2)
        analysis = analysed(text, sessions=sessions, codes_only=True)
        enumerated = attacked_queries(analysis, sessions, substitutions, limit=400)
        assert enumerated <= attacks_of(analysis), text
        within_depth = attacks_of(analysed(text, sessions=sessions, depth=substitutions + 1, codes_only=True))
        assert enumerated <= within_depth <= attacks_of(analysis), text
        untouched = attacked_queries(analysis, sessions, 0, limit=200)
        assert untouched <= attacks_of(analysed(text, sessions=sessions, depth=0, codes_only=True)), text
        needed_tampering.update(analysis.model.queries[index].kind for index in enumerated - untouched)
    assert len(needed_tampering) >= 3, "the models are too tame to test much"


def test_the_same_holds_with_insiders():
    through_insider = 0
    for seed in range(500, 520):
        text = random_model(seed, 3, has_server=True)
        analysis = analysed(text, sessions=1, codes_only=True)
        assert attacked_queries(analysis, 1, 1, limit=100) <= attacks_of(analysis), text
        through_insider += attacks_of(analysis) > attacks_of(analysed(text, sessions=1, peers="fixed", codes_only=True))
    assert through_insider, "the models are too tame to test much"


def test_the_search_deduces_from_leaked_terms_just_what_the_checker_does():
    compared = 0
    for text in map(random_disclosure, range(200)):
        with suppress(ModelError):  # A public key may have come to stand for a private one.
            analysis = analysed(text, sessions=1, codes_only=True)
            assert attacks_of(analysis) == attacked_queries(analysis, 1, 0), text
            compared += 1
    assert compared > 150


def test_a_proved_query_has_no_attack_at_a_higher_bound_without_pruning(monkeypatch):
    texts = [random_model(seed, 2) for seed in range(212, 310)]
    proofs = [analysed(text, sessions=1).outcomes for text in texts]
    pruned = [attacks_of(analysed(text, sessions=2, codes_only=True)) for text in texts]
    for estimate in ("earliest", "yields", "unlocks"):
        monkeypatch.setattr(OverApproximation, estimate, lambda *_: 0)
    for owner, shortcut in ((deduction, "_is_at_hand"), (deduction, "is_transparent"), (HeadStart, "includes")):
        monkeypatch.setattr(owner, shortcut, lambda *_: False)
    for text, outcomes, expected in zip(texts, proofs, pruned, strict=True):
        found = attacks_of(analysed(text, sessions=2, codes_only=True))
        assert found == expected, text
        assert not any(outcomes[index].unbounded for index in found), text
    assert sum(outcome.unbounded for outcomes in proofs for outcome in outcomes) > 500


def test_no_turn_of_an_attack_is_spare_and_no_substitution():
    for seed in range(300, 360):
        analysis = analysed(random_model(seed, 3), sessions=2)
        for outcome in (each for each in analysis.outcomes if each.status == "attack"):
            turns = outcome.trace.turns
            for index, turn in enumerate(turns):
                undone = [{key: x for key, x in turn.supplied.items() if key != name} for name in turn.supplied]
                is_last = all(later[:2] != turn[:2] for later in turns[index + 1 :])
                for middle in [(turn._replace(supplied=each),) for each in undone] + [()] * is_last:
                    smaller = outcome.trace._replace(turns=(*turns[:index], *middle, *turns[index + 1 :]))
                    assert not replay(analysis.model, analysis.terms, outcome.question, smaller), seed


def test_a_value_that_sessions_pass_round_in_a_circle_is_followed_once():
    assert all(each.is_final for each in analysed(random_model(10012, 6), sessions=2, codes_only=True).outcomes)


def test_sweeping_the_terms_changes_no_verdict(monkeypatch):
    texts = [random_model(seed, 4) for seed in range(400, 430)]
    expected = [attacks_of(analysed(text, sessions=2)) for text in texts]
    monkeypatch.setattr(space, "_ROOM", -(10**9))
    assert [attacks_of(analysed(text, sessions=2)) for text in texts] == expected
