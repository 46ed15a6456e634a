"""Fills a report with its findings, and with what is listed beside them."""

from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING

from vestigia_nix.constant_time.binary.frames import Frames, without_start_up
from vestigia_nix.constant_time.evidence import Evidence, Leak
from vestigia_nix.constant_time.judgement.causes import causes_first
from vestigia_nix.constant_time.judgement.findings import CallTree, Located, locate_all, sites_of
from vestigia_nix.report.binary import AcceptedFinding, Backtrace, BinaryReport, Instrument, Note
from vestigia_nix.report.model import Reason

if TYPE_CHECKING:
    from vestigia_nix.constant_time.judgement import Policy

OTHER_INPUT = "other-input"
_OTHER_INPUT = Reason(
    OTHER_INPUT,
    "the runs differ in ways that cannot be traced to the marked bytes; if the cause is a copy of the secret, mark it, "
    "and if it is a public input or the heap, fix the arguments and add --mutate, or accept what --write-accept drafts",
)


def describe(
    report: BinaryReport, evidence: Sequence[Evidence], leaks: Sequence[tuple[Instrument, Leak]], policy: "Policy"
) -> None:
    report.coverage.tail_calls = True
    sites = sites_of(leaks)
    other_inputs = sites_of(
        [(each.instrument, leak) for each in evidence for leak in each.other_inputs if policy.scope.covers(leak.stack)]
    )
    notes = {
        (name, what, stack[0]): without_start_up(stack)
        for each in evidence
        for name, listed in each.notes.items()
        for what, stack in reversed(listed)
    }
    marks = {(mark,) for _, leak in leaks for mark in leak.marks}
    frames = Frames(
        [*notes.values(), *marks, *(stack for site in (*sites, *other_inputs) for stack in site.stacks.values())],
        evidence[0].program,
    )
    for (name, what, _), stack in sorted(notes.items(), key=lambda item: (item[0][2].object.name, item[0][2].offset)):
        report.notes[name].append(Note(message=what, **vars(frames.describe_stack(stack))))

    located, has_taint = locate_all(sites, frames), report.coverage.taint is not None
    doubtful = locate_all(other_inputs, frames, key_kind=OTHER_INPUT)
    if policy.write_accept:
        from vestigia_nix.constant_time.judgement.draft import add_drafts

        add_drafts(policy.write_accept, located, doubtful, has_taint=has_taint)
    tree = CallTree(frames, report.calls)
    for each in located:
        for chain, stack in zip(each.finding.chains, each.stacks, strict=True):
            chain.call = tree.node_of(stack[1:])
    remaining = _set_aside_known(report, located, policy)
    report.findings = causes_first(remaining, has_taint=has_taint)
    _note_other_inputs(report, doubtful, policy)
    if policy.accept:
        report.stale = policy.accept.stale([*located, *doubtful])
        report.warnings += policy.accept.warnings(remaining)


def _note_other_inputs(report: BinaryReport, doubtful: Sequence[Located], policy: "Policy") -> None:
    """They are no findings, but one may be the leak of a secret that was not marked, so a person must accept them."""
    accepted = policy.accept.covers(doubtful) if policy.accept else set()
    notes = []
    for each in doubtful:
        message = "differs with the arguments"
        if policy.accept and all(chain.fingerprint in accepted for chain in each.finding.chains):
            message += f"; accepted: {policy.accept.reason_for(each)}"
        elif _OTHER_INPUT not in report.reasons:
            report.reasons.append(_OTHER_INPUT)
        notes.append(
            Note(message=message, **{field.name: getattr(each.finding, field.name) for field in fields(Backtrace)})
        )
    report.not_from_secret[:0] = notes


def _set_aside_known(report: BinaryReport, located: Sequence[Located], policy: "Policy") -> list[Located]:
    """Lists the findings that are accepted or in the baseline by every one of their chains, and returns the rest."""
    accepted = policy.accept.covers(located) if policy.accept else set()
    known = set(accepted)
    if policy.baseline is not None:
        from vestigia_nix.constant_time.judgement.baseline import known_in

        known |= known_in(policy.baseline, report).covers(located)

    remaining = []
    for each in located:
        finding = each.finding
        new = [chain for chain in finding.chains if chain.fingerprint not in known]
        if new:
            for chain in finding.chains:
                chain.is_known = chain.fingerprint in known or None
            finding.callers = each.frames.describe_callers(each.stacks[finding.chains.index(new[0])])
            remaining.append(each)
        elif policy.accept and all(chain.fingerprint in accepted for chain in finding.chains):
            report.accepted.append(AcceptedFinding(**vars(finding), reason=policy.accept.reason_for(each)))
        else:
            report.in_baseline.append(finding)
    return remaining
