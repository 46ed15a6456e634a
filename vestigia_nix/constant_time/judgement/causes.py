"""Groups findings, so that one leak with a thousand consequences reads as one. No finding is dropped."""

from collections.abc import Sequence

from vestigia_nix.constant_time.judgement.findings import Located
from vestigia_nix.report.binary import BinaryFinding


def _follows(finding: BinaryFinding, earlier: BinaryFinding, *, has_taint: bool) -> bool:
    if has_taint:
        # No secret data reaches it, so it differs only because an earlier leak steered it.
        is_blind_spot = finding.kind == "outside" or (finding.instruction or "").startswith(("prefetch", "prf"))
        is_indirect = "taint" not in finding.instruments and not is_blind_spot
        return is_indirect and "taint" in earlier.instruments and earlier.kind in ("control", "address")
    # That both split the runs alike is a sign only if some runs agree.
    groups = finding.groups
    splits_alike = groups == earlier.groups and any(len(group) > 1 for group in groups)
    return splits_alike and (finding.kind, earlier.kind) == ("address", "control")


def causes_first(located: Sequence[Located], *, has_taint: bool) -> list[BinaryFinding]:
    """Each cause, followed by what is grouped under it: its like in the same function, and its likely consequences."""
    by_function: dict[tuple[object, ...], list[BinaryFinding]] = {}
    groups: list[list[BinaryFinding]] = []
    for each in sorted(located, key=lambda each: (each.order is not None, each.order or 0)):
        finding = each.finding
        function: tuple[object, ...] = (*each.key[:2], each.key.function or each.function_start)
        if finding.kind == "outside":  # Which instruction it is, is the point.
            function += ((finding.instruction or "").partition(" ")[0],)
        group = by_function.get(function)
        if not group and groups and _follows(finding, groups[-1][0], has_taint=has_taint):
            group = groups[-1]
        if group:
            finding.cause = group[0].fingerprint
            group.append(finding)
        else:
            groups.append(group := [finding])
            by_function[function] = group
    return [finding for group in groups for finding in group]
