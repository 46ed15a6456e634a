"""Reads the baseline: an earlier report, whose findings are not held against this build."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from vestigia_nix.constant_time.binary.locations import Object
from vestigia_nix.constant_time.judgement.known import Known, OldEntry, nearest_caller
from vestigia_nix.constant_time.judgement.signatures import Key, library_name
from vestigia_nix.errors import Refused
from vestigia_nix.report import parts, stored
from vestigia_nix.report.binary import BinaryFinding, BinaryReport


def read(path: Path, cell: Sequence[str] = ()) -> list[BinaryReport]:
    """The audits of binaries in a report. With `cell`, those at that place in a matrix."""
    audits = [each for _, each in parts.analyses(stored.load(path)) if isinstance(each, BinaryReport)]
    if not any(each.kind != "record" for each in audits):
        raise Refused(f"the baseline {path} holds no audit of a binary; give a report that `check --out` wrote")
    return [each for each in audits if not cell or each.cell in (None, list(cell))]


def known_in(audits: Sequence[BinaryReport], report: BinaryReport) -> Known:
    """What one harness leaks does not excuse another, so of several audits only that of the same harness counts."""
    audits = [each for each in audits if each.coverage.architecture in (None, report.coverage.architecture)]
    if len(audits) > 1:
        audits = [each for each in audits if each.subject == report.subject]
    if len(audits) > 1:
        raise Refused(
            f"the baseline holds {len(audits)} audits of {report.subject}; give the report of one, or choose a cell of "
            "its matrix with --baseline-cell"
        )
    known = Known(lacks_tail_calls=not all(audit.coverage.tail_calls for audit in audits))
    for audit in audits:
        for finding in (*audit.findings, *audit.accepted, *audit.in_baseline):
            known.allowed.update(chain.fingerprint for chain in finding.chains)
            if not finding.chains:
                known.old_entries.append(_old_entry(finding, audit.subject))
    return known


def _old_entry(finding: BinaryFinding, program: str) -> OldEntry:
    library = library_name(Object(finding.object or "", is_program=finding.object == program))
    code = " ".join((finding.source or "").split()) or (finding.instruction and finding.instruction.split()[0])
    return OldEntry(Key(finding.kind, library, finding.function, code), 1, Counter(nearest_caller(finding.callers)))
