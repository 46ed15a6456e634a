"""verify, pretty and diagram, through the command."""

import os

import pytest
from protocol.workloads import one_key


@pytest.fixture
def good(checkout):
    return checkout / "etc/probe/model.vp"


@pytest.fixture
def broken(checkout):
    return checkout / "etc/probe/model-broken.vp"


def test_a_pass_states_its_coverage(vestigia, good):
    done = vestigia("verify", good)
    assert done.status == 0
    assert done.out.count("proved for any number of sessions") == 2


def test_an_attack_reads_as_the_manual_shows(vestigia, checkout):
    shown = (checkout / "docs/protocols.md").read_text().split("```")[1].split("\n", 2)[2]
    done = vestigia("verify", "--result-code", "etc/probe/model-broken.vp", cwd=checkout)
    assert done.status == 1
    assert done.out.startswith(shown) and done.out.endswith("\nc1a1\n")


def test_values_carry_their_provenance_and_reports_do_not_vary(vestigia, broken):
    one, other = (vestigia("verify", "--format", "json", broken, env=os.environ | {"PYTHONHASHSEED": n}) for n in "12")
    assert one.out == other.out
    forged = one.json["findings"][0]["attack"][2]
    assert (forged["from"], forged["to"], forged["tampered"]) == ("Attacker", "Alice", True)
    assert [(each["name"], each["made_by"], each["changed"], each["rule"]) for each in forged["values"]] == [
        ("bob_public", "Bob", False, None),
        ("gb", "Attacker", True, "build"),
        ("signature", "Bob", False, None),
    ]


def test_each_file_is_judged_and_a_refusal_outranks_the_rest(vestigia, good, broken, tmp_path):
    bad = tmp_path / "bad.vp"
    bad.write_text("attacker[active]\nprincipal A[\n\tx = HASH(y)\n]\nqueries[]\n")
    done = vestigia("verify", "--quiet", "--result-code", good, bad, tmp_path / "missing.vp", broken)
    assert (done.status, done.out) == (2, f"{good} c0a0\n{broken} c1a1\n")
    assert f"{bad}:3:11: `y` is not defined\n        x = HASH(y)\n                 ^\n" in done.err
    assert "missing.vp: No such file" in done.err
    assert vestigia("verify", "--format", "json", good, bad).json["verdict"] == "inconclusive"


def test_line_ends_a_byte_order_mark_and_accents_change_nothing(vestigia, broken, tmp_path):
    saved = tmp_path / "mon modèle.txt"
    saved.write_bytes(("\ufeff" + broken.read_text().replace("purpose", "é 鍵 \u2028").replace("\n", "\r\n")).encode())
    clean, other = (vestigia("verify", path, env=os.environ | {"LC_ALL": "C"}) for path in (broken, saved))
    assert other.out.replace(str(saved), str(broken)) == clean.out


def test_running_out_of_time_and_asking_nothing_are_not_passes(vestigia, tmp_path):
    (tmp_path / "hard.vp").write_text(one_key(200))
    done = vestigia("verify", "--timeout", "0.05", "--format", "json", tmp_path / "hard.vp")
    assert (done.status, done.json["reasons"][0]["kind"], done.json["code"][-2:]) == (3, "timeout", "a?")
    (tmp_path / "empty.vp").write_text("attacker[active] principal A[] queries[]")
    assert vestigia("verify", tmp_path / "empty.vp").status == 3


def test_a_file_past_the_size_limit_is_refused(vestigia):
    done = vestigia("verify", "/dev/zero")
    assert done.status == 2 and "limit of 1,000,000 bytes" in done.err


def test_pretty_checks_rewrites_and_leaves_a_bad_file_alone(vestigia, good, tmp_path):
    untidy, bad = tmp_path / "untidy.vp", tmp_path / "bad.vp"
    untidy.write_text(good.read_text().replace("\t", "  ").replace(" = ", "="))
    bad.write_text("attacker[")
    assert vestigia("pretty", "--check", good, untidy)[:2] == (1, f"{untidy}\n")
    assert vestigia("pretty", "--write", bad, untidy).status == 2
    assert (untidy.read_text(), bad.read_text()) == (good.read_text(), "attacker[")


def test_diagrams_of_a_model_and_of_an_attack(vestigia, good, broken):
    assert "    p2->>p1: [bob_public], gb, signature\n" in vestigia("diagram", good).out
    attack = vestigia("diagram", "--attack", "1", broken).out
    assert attack.startswith("sequenceDiagram\n    participant p1 as Alice\n    participant p2 as Attacker\n")
    assert "p2-->>p1: 3. bob_public, gb = PUBKEY(attacker_1), signature" in attack
    for arguments, cause in ((("1", good), "holds"), (("3", broken), "end at number 2")):
        done = vestigia("diagram", "--attack", *arguments)
        assert (done.status, done.out) == (2, "") and cause in done.err
