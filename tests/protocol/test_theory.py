"""Holds the two halves of the theory together.

The search and the checker never apply a destructor for the attacker: they use the rules of what it can take apart. So
whatever a reduction rule gives, those rules must give too, or a proof would overlook an attacker that simply calls it.
"""

import re

import pytest
from protocol.deciding import code_of, model

from vestigia_nix.protocol import theory
from vestigia_nix.protocol.theory import PRIMITIVES, patterns

RULES = [rule for row in PRIMITIVES.values() for rule in row.reduces if "=" in rule and not rule.endswith("nil")]
DEALT = "generates k, m, n, o; x, y, z = THRESHOLD_SPLIT[2](k); c = CONCAT(PUBKEY(n), PUBKEY(o));"


def attacked(rule):
    """Whether the attacker gets a rule's result, given its arguments with a secret for each variable."""
    (call,), (result,) = map(patterns, rule.split("="))
    statements, names = [], {}

    def name_of(pattern):
        if pattern not in names and isinstance(pattern, str):
            names[pattern] = pattern
            statements.append(f"generates {pattern}")
        elif pattern not in names:
            primitive, _, output = pattern[0].partition(".")
            arguments = ", ".join(map(name_of, pattern[1]))
            outputs = [f"v{len(statements)}_{each}" for each in range(PRIMITIVES[primitive].outputs[0])]
            names[pattern] = outputs[int(output or 1) - 1]
            statements.append(f"{', '.join(outputs)} = {primitive}({arguments})")
        return names[pattern]

    given, secret = ", ".join(map(name_of, call[1])), name_of(result)
    return code_of(model(f" A[{';'.join(statements)}; leaks {given}]", f"confidentiality? {secret}")) == "c1"


@pytest.mark.parametrize("rule", RULES)
def test_the_attacker_gets_whatever_a_reduction_gives(rule):
    assert attacked(rule)


@pytest.mark.parametrize("piece", ["{}", "PUBKEY({})", "THRESHOLD_SIGN({}, n, c, m)"])
def test_the_attacker_gets_whatever_a_join_gives(piece):
    pieces = "; ".join(f"{name}, _ = SPLIT(CONCAT({piece.format(share)}, nil))" for name, share in ("pz", "qx"))
    body = f" A[{DEALT} {pieces}; s = THRESHOLD_JOIN(p, q); t = THRESHOLD_JOIN(q, p); leaks p, q]"
    assert code_of(model(body, "confidentiality? s; equivalence? s, t")) == "c1e0"


def test_a_row_without_its_deconstruction_rule_is_noticed(monkeypatch):
    monkeypatch.setitem(PRIMITIVES, "ENC", PRIMITIVES["ENC"]._replace(opens=()))
    caches = [each for each in vars(theory).values() if hasattr(each, "cache_clear")]
    try:
        for cache in caches:
            cache.cache_clear()
        assert [rule for rule in RULES if not attacked(rule)] == ["DEC(k, ENC(k, m)) = m"]
    finally:
        for cache in caches:
            cache.cache_clear()


def test_no_rule_gives_a_variable_that_it_was_not_given():
    for row in PRIMITIVES.values():
        for rule in (*row.reduces, *row.opens, *row.weak, *row.reused):
            given, _, result = rule.partition("=")
            assert set(re.findall(r"\b[a-z]+\b", result)) <= {"nil", *re.findall(r"\b[a-z]+\b", given)}, rule
