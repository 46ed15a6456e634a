"""The summary of a law: its failing run, or how it was proved."""

from collections.abc import Iterator

from vestigia_nix.report.model import Finding, Json, Report
from vestigia_nix.report.wording import draws

_MOST_INPUTS = 40


def lines(report: Report) -> Iterator[str]:
    for finding in report.findings:
        yield from _failure(finding)
    if "invariants" in report.coverage:
        yield from _proof(report.coverage)


def _place(site: Json) -> str:
    return f"{site['file']}:{site['line']}"


def _failure(finding: Finding) -> Iterator[str]:
    details = finding.details
    yield f"{finding.file}:{finding.line}: {finding.kind}: {finding.message}, in {details['function']}"
    if details["source"]:
        yield f"    {details['source'].strip()}"
    for caller in details["callers"]:
        yield f"  called from {caller['function']}, {_place(caller)}"
    if details["values"]:
        yield "  where " + ", ".join(f"{value['name']} = {value['value']}" for value in details["values"])
    inputs = draws(finding)
    yield "  inputs, in order:" if inputs else "  it needs no input"
    for drawn, times in inputs[:_MOST_INPUTS]:
        repeated = f", {times:,} times" * (times > 1) + (f" in jump {drawn['jump'] + 1}" if "jump" in drawn else "")
        yield f"    {drawn['name']} = {drawn['value']}  ({_place(drawn)}{repeated})"
    if more := sum(times for _, times in inputs[_MOST_INPUTS:]) + details["inputs_omitted"]:
        yield f"    and {more:,} more, which --replay FILE writes"
    for number, jump in enumerate(details["jumps"], 1):
        yield f"  jump {number}: {int(jump['iterations']):,} iterations of the loop at {_place(jump)}"
    if details["confirmed"] == "native":
        yield "  replayed natively" + (f", with the {details['sanitizer']} sanitizer" if details["sanitizer"] else "")
    else:
        yield "  too long to replay natively; a separate check proved every iteration of each jump"


def _proof(coverage: Json) -> Iterator[str]:
    induction = f"{coverage['k']}-induction"
    methods = {"unrolling": "following every path to its end", "k-induction": induction}
    method = methods.get(coverage["method"]) or "invariants" + f" and {induction}" * (coverage["k"] > 1)
    yield f"proved for runs of any length by {method}, and re-checked"
    for loop in coverage["invariants"]:
        if loop["conjuncts"]:
            yield f"  at the head of the loop at {_place(loop)}:"
            yield from (f"    {conjunct}" for conjunct in loop["conjuncts"])
    for assertion in coverage["assertions"]:
        if not assertion["reached"]:
            yield f"  note: no run was seen to reach the assertion at {_place(assertion)}"
    yield f"  assuming: {'; '.join(coverage['assumptions'])}"
