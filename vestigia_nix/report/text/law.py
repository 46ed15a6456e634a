"""The summary of a law: its failing run, or how it was proved."""

from collections.abc import Iterator

from vestigia_nix.report.law import LawCoverage, LawFinding, LawReport
from vestigia_nix.report.wording import confirmation, draws, uses

_MOST_INPUTS = 40


def lines(report: LawReport) -> Iterator[str]:
    for finding in report.findings:
        yield from _failure(finding)
    if report.coverage.invariants is not None:
        yield from _proof(report.coverage)


def _failure(finding: LawFinding) -> Iterator[str]:
    yield f"{finding.file}:{finding.line}: {finding.kind}: {finding.message}, in {finding.function}"
    if finding.source:
        yield f"    {finding.source.strip()}"
    for caller in finding.callers:
        yield f"  called from {caller.function}, {caller.where}"
    if finding.values:
        yield "  where " + ", ".join(f"{value.name} = {value.value}" for value in finding.values)
    yield from (f"  {use.text}" for use in uses(finding))
    inputs = draws(finding)
    yield "  inputs, in order:" if inputs else "  it needs no input"
    for drawn, times in inputs[:_MOST_INPUTS]:
        repeated = f", {times:,} times" if times > 1 else ""
        if drawn.jump is not None:
            repeated += f" in jump {drawn.jump + 1}"
        yield f"    {drawn.name} = {drawn.value}  ({drawn.where}{repeated})"
    if more := sum(times for _, times in inputs[_MOST_INPUTS:]) + finding.inputs_omitted:
        yield f"    and {more:,} more, which --replay FILE writes"
    for number, jump in enumerate(finding.jumps, 1):
        yield f"  jump {number}: {int(jump.iterations):,} iterations of the loop at {jump.where}"
    yield f"  {confirmation(finding)}"


def _proof(coverage: LawCoverage) -> Iterator[str]:
    induction = f"{coverage.k}-induction"
    methods = {"unrolling": "following every path to its end", "k-induction": induction}
    method = methods.get(coverage.method or "") or (
        f"invariants and {induction}" if (coverage.k or 1) > 1 else "invariants"
    )
    yield f"proved for runs of any length by {method}"
    for loop in coverage.invariants or ():
        if loop.conjuncts:
            yield f"  at the head of the loop at {loop.where}:"
            yield from (f"    {conjunct}" for conjunct in loop.conjuncts)
    for assertion in coverage.assertions or ():
        if not assertion.reached:
            yield f"  note: no run was seen to reach the assertion at {assertion.where}"
    yield f"  assuming: {'; '.join(coverage.assumptions or ())}"
