"""From the instruments' evidence to a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from vestigia_nix.constant_time.evidence import Evidence, Scope
from vestigia_nix.errors import Refused
from vestigia_nix.report.binary import BinaryCoverage, BinaryReport, BinaryVerb, DifferentialCoverage, TaintCoverage

if TYPE_CHECKING:
    from vestigia_nix.constant_time.judgement.accept import AcceptList


@dataclass(frozen=True)
class Policy:
    scope: Scope
    accept: "AcceptList | None" = None
    write_accept: Path | None = None
    baseline: Sequence[BinaryReport] | None = None

    @classmethod
    def from_options(
        cls,
        *,
        objects: Sequence[str] | None,
        must_reach: Sequence[str] | None,
        accept: Path | None,
        write_accept: Path | None,
        baseline: Path | None,
        baseline_cell: Sequence[str] | None,
    ) -> "Policy":
        """Reads the files at once, since a mistake in one is worth knowing before the analysis."""
        if baseline_cell and not baseline:
            raise Refused("--baseline-cell chooses a cell of the matrix that --baseline gives")
        accepted = audits = None
        if accept:
            from vestigia_nix.constant_time.judgement.accept import read as read_accept_list

            accepted = read_accept_list(accept)
        if baseline:
            from vestigia_nix.constant_time.judgement.baseline import read as read_baseline

            audits = read_baseline(baseline, baseline_cell or ())
        return cls(Scope(tuple(objects or ()), tuple(must_reach or ())), accepted, write_accept, audits)


def judge(kind: BinaryVerb, evidence: Sequence[Evidence], policy: Policy) -> BinaryReport:
    leaks = [(each.instrument, leak) for each in evidence for leak in each.leaks]
    audited = [(instrument, leak) for instrument, leak in leaks if policy.scope.covers(leak.stack)]
    elsewhere = {leak.stack[0][:2] for _, leak in leaks} - {leak.stack[0][:2] for _, leak in audited}
    coverage = BinaryCoverage(architecture=evidence[0].architecture, contract=None, objects=list(policy.scope.objects))
    coverage.public_randomness = any(each.has_public_randomness for each in evidence)
    coverage.cpus = evidence[0].cpus
    report = BinaryReport(
        kind=kind,
        subject=evidence[0].program.name,
        findings=[],
        reasons=list(dict.fromkeys(reason for each in evidence for reason in each.reasons)),
        coverage=coverage,
        outside_objects=len(elsewhere),
    )
    for each in evidence:
        if isinstance(each.coverage, TaintCoverage):
            coverage.taint = each.coverage
        elif isinstance(each.coverage, DifferentialCoverage):
            coverage.differential, coverage.contract, report.downstream = each.coverage, each.contract, each.downstream
    # A clean run is the usual one, and does not wait for the libraries that describe findings.
    has_notes = any(each.other_inputs or any(each.notes.values()) for each in evidence)
    if audited or has_notes or policy.accept or policy.write_accept:
        from vestigia_nix.constant_time.judgement.description import describe

        describe(report, evidence, audited, policy)
    if not report.findings:
        report.reasons += dict.fromkeys(reason for each in evidence for reason in each.reasons_if_accepted)
    return report
