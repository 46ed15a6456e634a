"""What becomes of a run that meets an instruction that its instrument cannot run.

If the instruction belongs to a feature that the harness was shown, the run is repeated without that feature, so that
the rest is still audited. Either way the verdict is no pass.
"""

import signal
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from vestigia_nix.constant_time.binary.locations import Stack
from vestigia_nix.constant_time.cpu.glibc import dispatch_through_glibc
from vestigia_nix.constant_time.harness import Harness
from vestigia_nix.report.binary import Instrument
from vestigia_nix.report.model import Reason

UNAUDITED = "unaudited-path"
Result = TypeVar("Result")


class Illegal(NamedTuple):
    """An instruction that raised SIGILL."""

    code: bytes  # Its first bytes.
    stack: Stack


class Attempt(NamedTuple, Generic[Result]):
    result: Result
    status: int | None
    reasons: list[Reason]
    illegal: Sequence[Illegal]
    objects: Sequence[str]  # The paths of those that ran.


def with_fallback(
    harness: Harness, instrument: Instrument, run: Callable[[Harness], Attempt[Result]]
) -> tuple[Result, list[Reason]]:
    """The result of the last run, and all the reasons to doubt it."""
    cpu, family = harness.cpu, harness.cpu.family
    avoided: dict[str, Illegal] = {}
    while True:
        result, status, reasons, illegal, objects = run(replace(harness, cpu=cpu))
        met = [(family.feature_of(each.code), each) for each in illegal]
        shown = {feature: each for feature, each in reversed(met) if feature and feature in cpu.model.features}
        if not shown:
            break
        avoided |= shown
        cpu = cpu.without(*shown)

    # A harness that catches the signal is testing for a feature, and has the right answer if the CPU lacks it.
    failures: list[tuple[str | None, Illegal]] = [(feature, each) for feature, each in met if not feature]
    if status == -signal.SIGILL and met:
        failures, reasons = met[-1:], [each for each in reasons if each.kind != "harness-failed"]
        avoided.pop(met[-1][0] or "", None)
    unseen = list(dispatch_through_glibc(objects)) if "avx512f" in cpu.model.features else []
    advice = "to accept an audit of the path for CPUs without it, pass --cpu "
    advice += ",-".join([harness.cpu.name, *avoided, *(["avx512f"] if unseen else [])])
    reasons = [
        *(_unaudited(harness, instrument, feature, each, advice) for feature, each in avoided.items()),
        *(Reason(UNAUDITED, f"{how}, so it may have a path for avx512f that did not run; {advice}") for how in unseen),
        *(_failure(harness, instrument, feature, each) for feature, each in failures),
        *reasons,
    ]
    return result, reasons


def unhidden_features(harness: Harness, probes: Sequence[Illegal], illegal: Sequence[Illegal]) -> list[Reason]:
    """--cpu changes only what a harness is told. One that tries an instruction finds the feature all the same."""
    family = harness.cpu.family
    lacking = family.features.keys() - harness.cpu.model.features
    refused = {each.code for each in illegal}
    tried = {family.feature_of(each.code): each for each in reversed(probes) if lacking and each.code not in refused}
    return [
        Reason(
            UNAUDITED,
            f"{_place(harness, probe)} tries {feature} and catches SIGILL, so --cpu {harness.cpu.name} cannot hide "
            "that feature; switch it off in the library, to audit the path for CPUs without it",
        )
        for feature, probe in tried.items()
        if feature in lacking
    ]


def _unaudited(harness: Harness, instrument: Instrument, feature: str, illegal: Illegal, advice: str) -> Reason:
    return Reason(
        UNAUDITED, f"{_place(harness, illegal)} takes a path for {_lack(harness, instrument, feature)}; {advice}"
    )


def _failure(harness: Harness, instrument: Instrument, feature: str | None, illegal: Illegal) -> Reason:
    from vestigia_nix.constant_time.binary.disassembly import text_at
    from vestigia_nix.constant_time.binary.frames import file_of

    elf = file_of(illegal.stack[0].object)
    text = text_at(elf, illegal.stack[0].offset) if elf else None
    message = f"illegal instruction `{text or illegal.code[:4].hex(' ')}` in {_place(harness, illegal)}"
    if feature:
        message += f": it needs {_lack(harness, instrument, feature)}, whatever --cpu is; build without {feature}"
    return Reason("harness-failed", message)


def _lack(harness: Harness, instrument: Instrument, feature: str) -> str:
    if not harness.cpu.family.features[feature].is_emulated:
        return f"{feature}, which neither instrument can run"
    if instrument == "taint":
        return f"{feature}, which taint cannot run (the differential can)"
    return f"{feature}, which the differential cannot run (taint can)"


def _place(harness: Harness, illegal: Illegal) -> str:
    from vestigia_nix.constant_time.binary.frames import Frames

    frames = Frames([illegal.stack], harness.path)
    top, *callers = (frames.describe(each, is_return=depth > 0) for depth, each in enumerate(illegal.stack))
    if top.function:
        return f"{top.function} ({top.where})"
    caller = next((each.function for each in callers if each.function), None)  # Its library was stripped.
    return f"{top.where} (below {caller})" if caller else top.where
