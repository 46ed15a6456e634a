"""The checker rejects what no execution does, whatever the search may claim."""

import pytest
from protocol.deciding import model

from vestigia_nix.protocol import decide
from vestigia_nix.protocol.load import load
from vestigia_nix.protocol.replay.execution import Execution, Impossible, Trace, Turn
from vestigia_nix.protocol.syntax.parser import parse
from vestigia_nix.protocol.terms import GENERATED, OWN, Terms
from vestigia_nix.protocol.verify import Analysis, Options

TEXT = model(
    " A[generates k, n; e = HASH(n)] A -> B: n, [e]; B[_ = ASSERT(e, HASH(n))?] phase[1] A[leaks k] B[leaks e]",
    "confidentiality? k",
)
TERMS = Terms()
OWN_VALUE = TERMS.atom(OWN, "1")
A, B = Turn("A", 1, {}), Turn("B", 1, {})


def run(*turns):
    return Execution.of(load(parse(TEXT)), TERMS, Trace(turns, 2, 0))


def giving(**values):
    return B._replace(supplied=values)


def test_it_runs_real_executions():
    assert run(A, B, A, B).knowledge().derive(TERMS.atom(GENERATED, "k", 1))
    assert run(A, giving(n=TERMS.call("PUBKEY", (OWN_VALUE,)))).sessions["B", 1].halted


@pytest.mark.parametrize(
    "turns",
    [
        pytest.param((B,), id="a message that was not sent"),
        pytest.param((Turn("A", 2, {}), B), id="a guarded item of another session"),
        pytest.param((A, giving(e=OWN_VALUE)), id="a changed guarded item"),
        pytest.param((A, giving(n=TERMS.atom(GENERATED, "k", 1))), id="a value that leaks only later"),
        pytest.param((A, A, B), id="a message of an earlier phase"),
        pytest.param((A, giving(n=OWN_VALUE), B), id="a halted session"),
        pytest.param((A, A, A), id="a finished session"),
    ],
)
def test_it_rejects(turns):
    with pytest.raises(Impossible):
        run(*turns)


def test_a_trace_that_it_rejects_leaves_the_query_undecided(monkeypatch):
    monkeypatch.setattr(decide, "replay", lambda *_: None)
    analysis = Analysis(load(parse(TEXT)), Options())
    list(analysis.run())
    report = analysis.report("model.vp", TEXT)
    assert (report.code, report.verdict, report.reasons[0].kind) == ("c?", "inconclusive", "tool-failure")
