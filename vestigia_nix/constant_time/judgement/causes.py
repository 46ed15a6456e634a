"""Groups findings, so that one leak with a thousand consequences reads as one. No finding is dropped."""

from collections.abc import Sequence

from vestigia_nix.constant_time.judgement.findings import Located
from vestigia_nix.report.binary import BinaryFinding


def _follows(finding: BinaryFinding, earlier: BinaryFinding, *, has_taint: bool) -> bool:
    if has_taint:
        # No secret data reaches it, so it differs only because an earlier leak steered it.
        is_indirect = "taint" not in finding.instruments and finding.kind != "outside"
        return is_indirect and "taint" in earlier.instruments and earlier.kind in ("control", "address")
    # An address probably follows from a branch if the same runs agree on both. If all runs differ, that says nothing.
    groups = finding.groups
    splits_alike = groups == earlier.groups and any(len(group) > 1 for group in groups)
    return splits_alike and (finding.kind, earlier.kind) == ("address", "control")


def grouped_by_cause(located: Sequence[Located], *, has_taint: bool) -> list[list[Located]]:
    """Each cause, followed by what is grouped under it: its like in the same function, and its likely consequences."""
    by_function: dict[tuple[object, ...], list[Located]] = {}
    groups: list[list[Located]] = []
    for each in sorted(located, key=lambda each: (each.order is not None, each.order or 0)):
        finding = each.finding
        function: tuple[object, ...] = (*each.key[:2], finding.function or each.function_start)
        if finding.kind == "outside":  # Which instruction it is, is the point.
            function += ((finding.instruction or "").partition(" ")[0],)
        group = by_function.get(function)
        if not group and groups and _follows(finding, groups[-1][0].finding, has_taint=has_taint):
            group = groups[-1]
        if group:
            group.append(each)
        else:
            groups.append(group := [each])
            by_function[function] = group
    return groups


def causes_first(located: Sequence[Located], *, has_taint: bool) -> list[BinaryFinding]:
    groups = grouped_by_cause(located, has_taint=has_taint)
    for cause, *consequences in groups:
        for each in consequences:
            each.finding.cause = cause.finding.fingerprint
    return [each.finding for group in groups for each in group]


def merged_by_calls(groups: list[list[Located]], most: int) -> list[list[Located]]:
    """At most so many groups. The call tree is cut as deep as that allows, and each branch becomes one group.

    A secret length, for one, taints all the arithmetic below the call that takes it.
    """
    if len(groups) <= most:
        return groups
    paths = [
        [frame.function or frame.where for frame in (*reversed(group[0].finding.callers), group[0].finding)]
        for group in groups
    ]
    depth = max(depth for depth in range(max(map(len, paths))) if len({tuple(path[:depth]) for path in paths}) <= most)
    merged: dict[tuple[str, ...], list[Located]] = {}
    for path, group in zip(paths, groups, strict=True):
        merged.setdefault(tuple(path[:depth]), []).extend(group)
    return list(merged.values())
