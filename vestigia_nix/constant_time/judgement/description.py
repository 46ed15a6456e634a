"""Fills a report with its findings, and with what is listed beside them."""

from collections.abc import Sequence
from pathlib import Path

from vestigia_nix.constant_time.binary.frames import Frames, up_to_main
from vestigia_nix.constant_time.evidence import Evidence, Leak
from vestigia_nix.constant_time.judgement import accept
from vestigia_nix.constant_time.judgement.causes import causes_first
from vestigia_nix.constant_time.judgement.findings import locate_all, sites_of
from vestigia_nix.report.model import Report


def describe(
    report: Report,
    evidence: Sequence[Evidence],
    leaks: Sequence[tuple[str, Leak]],
    accept_list: Path | None,
    draft: Path | None,
) -> None:
    sites = sites_of(leaks)
    asides = {
        (name, what, stack[0]): up_to_main(stack)
        for each in evidence
        for name, listed in each.asides.items()
        for what, stack in reversed(listed)
    }
    frames = Frames(
        [*asides.values(), *(stack for site in sites for stack in site.stacks.values())], evidence[0].program
    )
    for (name, what, _), stack in sorted(asides.items(), key=lambda item: (item[0][2].object.name, item[0][2].offset)):
        report.details[name].append({"message": what, **frames.describe_stack(stack)})

    located = locate_all(sites, frames)
    entries = accept.read(accept_list) if accept_list else []
    if draft:
        accept.draft(draft, located)
    located, report.details["accepted"], report.details["stale"] = accept.apply(entries, located)
    report.findings = causes_first(located, has_taint="taint" in report.coverage)
