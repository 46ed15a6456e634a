"""The numbers that Hydra charts over a job's history."""

from vestigia_nix.report import parts
from vestigia_nix.report.binary import BinaryReport
from vestigia_nix.report.model import Report


def metrics(report: Report) -> str:
    accepted = sum(len(each.accepted) for _, each in parts.analyses(report) if isinstance(each, BinaryReport))
    return f"findings {len(report.findings)}\nreasons {len(report.reasons)}\naccepted {accepted}\n"
