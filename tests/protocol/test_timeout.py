"""Whenever time runs out, the report is either the one of an idle machine or says that time ran out."""

from itertools import count

import pytest
from protocol.deciding import broken, model, report_of
from protocol.fragments import KEYS, PACKET, SECRET
from protocol.workloads import onion

from vestigia_nix.deadline import Deadline, OutOfTime
from vestigia_nix.protocol import terms
from vestigia_nix.protocol.verify import Options, verify

PASSWORD = " A[knows password p; generates s; e = AEAD_ENC(PW_HASH(p), s, nil); leaks e]"
RELAYED = " B[generates s; c = PKE_ENC(pa, s)] B -> A: [pb], c; A[e = PKE_ENC(pb, PKE_DEC(a, c)); leaks e]"
CASES = {
    "an attack that is shrunk": (broken(PACKET, "authentication? A -> B: e; confidentiality? m"), {}),
    "an attack with a dishonest peer": (model(KEYS + RELAYED, SECRET), {}),
    "an attack at the bound": (onion(2), {"sessions": 2}),
    "an attack past the bound": (onion(3), {"sessions": 2}),
    "a proof that rests on PW_HASH": (model(PASSWORD, SECRET), {}),
}


@pytest.mark.parametrize("name", CASES)
def test_a_report_without_a_time_out_is_the_full_one(monkeypatch, name):
    text, options = CASES[name]
    full = report_of(text, **options)
    for allowed in count():
        looks = count()
        monkeypatch.setattr(Deadline, "left", property(lambda _: int(next(looks) < allowed)))  # noqa: B023
        report = verify(text, Options(**options))
        if "timeout" not in [reason.kind for reason in report.reasons]:
            break
        assert report.verdict == ("fail" if report.findings else "inconclusive")
        assert all(digit in ("?", right) for digit, right in zip(report.code, full.code, strict=True))
    assert report == full and allowed > 1


def test_a_time_out_in_the_middle_of_a_sweep_leaves_equal_terms_identical(monkeypatch):
    table, interruptions = terms.Terms(), [OutOfTime()]
    kept = table.call("HASH", (table.nil,))

    def interrupted():
        if interruptions:
            raise interruptions.pop()
        return kept

    monkeypatch.setattr(terms, "ref", lambda term: interrupted)
    with pytest.raises(OutOfTime):
        table.sweep()
    assert table.call("HASH", (table.nil,)) is kept
