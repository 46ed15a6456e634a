"""From the instruments' evidence to a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vestigia_nix.constant_time.evidence import Evidence, Scope
from vestigia_nix.report.model import Report

_ASIDES = ("unrelated", "faults", "unsteady", "uncompared")


@dataclass(frozen=True)
class Policy:
    scope: Scope
    accept: Path | None = None
    write_accept: Path | None = None


def judge(kind: str, evidence: Sequence[Evidence], policy: Policy) -> Report:
    leaks = [(each.instrument, leak) for each in evidence for leak in each.leaks]
    audited = [(instrument, leak) for instrument, leak in leaks if policy.scope.covers(leak.stack)]
    elsewhere = {leak.stack[0][:2] for _, leak in leaks} - {leak.stack[0][:2] for _, leak in audited}
    report = Report(
        kind,
        evidence[0].program.name,
        reasons=list(dict.fromkeys(reason for each in evidence for reason in each.reasons)),
        coverage={
            "architecture": evidence[0].architecture,
            "contract": next((each.coverage.pop("contract") for each in evidence if "contract" in each.coverage), None),
            "objects": list(policy.scope.objects),
            **{each.instrument: each.coverage for each in evidence if each.coverage},
        },
        details={name: [] for name in ("accepted", "stale", *_ASIDES)} | {"outside_objects": len(elsewhere)},
    )
    for each in evidence:
        report.details |= each.details
    # A clean run is the usual one, and does not wait for the libraries that describe findings.
    if audited or policy.accept or policy.write_accept or any(any(each.asides.values()) for each in evidence):
        from vestigia_nix.constant_time.judgement.description import describe

        describe(report, evidence, audited, policy.accept, policy.write_accept)
    return report
