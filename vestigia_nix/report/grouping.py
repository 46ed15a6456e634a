"""How every form arranges a report's findings: each under its cause, and those that do not count in lists apart."""

from collections.abc import Sequence
from typing import TypeVar

from vestigia_nix.report.binary import BinaryFinding
from vestigia_nix.report.model import Finding

AnyFinding = TypeVar("AnyFinding", bound=Finding)

# The lists that a binary's report has beside its findings.
HEADINGS = {
    "accepted": "Accepted findings",
    "in_baseline": "Findings that the baseline has too",
    "stale": "Stale entries of the accept-list",
    "faults": "Memory faults",
    "unrelated": "Uninitialised values that do not come from the secret",
    "not_from_secret": "Differences that were not traced to the marked bytes",
    "unsteady": "Unsteady instructions",
    "uncompared": "Instructions that were not compared in full",
    "downstream": "Instructions that differ only because of a finding, by object",
}


def cause_of(finding: Finding) -> str | None:
    """The fingerprint of the finding that this one is grouped under."""
    return finding.cause if isinstance(finding, BinaryFinding) else None


def by_cause(findings: Sequence[AnyFinding]) -> list[tuple[AnyFinding, list[AnyFinding]]]:
    """Each cause with those grouped under it. A finding whose cause is not among them stands alone, so none is lost."""
    groups: list[tuple[AnyFinding, list[AnyFinding]]] = [(each, []) for each in findings if not cause_of(each)]
    consequences = {cause.fingerprint: rest for cause, rest in reversed(groups)}
    for finding in findings:
        if cause := cause_of(finding):
            if cause in consequences:
                consequences[cause].append(finding)
            else:
                groups.append((finding, []))
    return groups
