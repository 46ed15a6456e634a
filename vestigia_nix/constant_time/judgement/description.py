"""Fills a report with its findings, and with what is listed beside them."""

from collections.abc import Sequence
from pathlib import Path

from vestigia_nix.constant_time.binary.frames import Frames, up_to_main
from vestigia_nix.constant_time.evidence import Evidence, Leak
from vestigia_nix.constant_time.judgement import accept
from vestigia_nix.constant_time.judgement.causes import causes_first
from vestigia_nix.constant_time.judgement.findings import locate_all, sites_of
from vestigia_nix.report.binary import BinaryReport, Instrument, Note


def describe(
    report: BinaryReport,
    evidence: Sequence[Evidence],
    leaks: Sequence[tuple[Instrument, Leak]],
    accept_list: Path | None,
    draft: Path | None,
) -> None:
    sites = sites_of(leaks)
    notes = {
        (name, what, stack[0]): up_to_main(stack)
        for each in evidence
        for name, listed in each.notes.items()
        for what, stack in reversed(listed)
    }
    marks = {(mark,) for _, leak in leaks for mark in leak.marks}
    frames = Frames(
        [*notes.values(), *marks, *(stack for site in sites for stack in site.stacks.values())], evidence[0].program
    )
    for (name, what, _), stack in sorted(notes.items(), key=lambda item: (item[0][2].object.name, item[0][2].offset)):
        report.notes[name].append(Note(message=what, **vars(frames.describe_stack(stack))))

    located = locate_all(sites, frames)
    entries = accept.read(accept_list) if accept_list else []
    if draft:
        accept.draft(draft, located)
    located, report.accepted, report.stale = accept.apply(entries, located)
    report.findings = causes_first(located, has_taint=report.coverage.taint is not None)
