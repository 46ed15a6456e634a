"""One instrument's evidence from several CPUs, as one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from vestigia_nix.constant_time.cpu.choice import ALL
from vestigia_nix.constant_time.cpu.fallback import UNAUDITED
from vestigia_nix.constant_time.cpu.model import NEWEST
from vestigia_nix.constant_time.evidence import Evidence
from vestigia_nix.errors import Refused
from vestigia_nix.report.binary import DifferentialCoverage, TaintCoverage
from vestigia_nix.report.model import Reason

Item = TypeVar("Item")


def on_each_cpu(names: Sequence[str], gather: Callable[[str], list[Evidence]]) -> list[Evidence]:
    """`gather` gives each instrument's evidence for one CPU."""
    by_cpu = {names[0]: (first := gather(names[0]))}
    for name in names[1:]:
        try:
            by_cpu[name] = gather(name)
        except Refused as error:  # A harness may give up on an old CPU, which must not discard what the others showed.
            reason = Reason("harness-failed", str(error))
            by_cpu[name] = [
                Evidence(each.instrument, each.program, each.architecture, reasons=[reason]) for each in first
            ]
    return [merged(dict(zip(names, each, strict=True))) for each in zip(*by_cpu.values(), strict=True)]


def merged(by_cpu: Mapping[str, Evidence]) -> Evidence:
    """The coverage has the first CPU's features and runs, and the functions that ran on any."""
    first, *others = everything = list(by_cpu.values())
    if not others:
        return first
    whole = replace(
        first,
        leaks=[replace(leak, cpu=cpu) for cpu, each in by_cpu.items() for leak in each.leaks],
        other_inputs=[leak for each in everything for leak in each.other_inputs],
        reasons=_reasons(by_cpu),
        reasons_if_accepted=[reason for each in everything for reason in each.reasons_if_accepted],
        cpus=list(by_cpu),
        has_public_randomness=any(each.has_public_randomness for each in everything),
        notes=_united([each.notes for each in everything]),
    )
    for each in others:
        if isinstance(whole.coverage, TaintCoverage) and isinstance(each.coverage, TaintCoverage):
            whole.coverage.reached = sorted({*whole.coverage.reached, *each.coverage.reached})
        elif isinstance(whole.coverage, DifferentialCoverage) and isinstance(each.coverage, DifferentialCoverage):
            functions = _united([whole.coverage.functions or {}, each.coverage.functions or {}])
            whole.coverage.functions = {name: sorted(names) for name, names in functions.items()}
    return whole


def _united(tables: Sequence[Mapping[str, list[Item]]]) -> dict[str, list[Item]]:
    keys = dict.fromkeys(key for table in tables for key in table)
    return {key: list(dict.fromkeys(item for table in tables for item in table.get(key, ()))) for key in keys}


def _reasons(by_cpu: Mapping[str, Evidence]) -> list[Reason]:
    name_of_all = next(iter(by_cpu)).replace(NEWEST, ALL, 1)
    reasons = []
    for cpu, evidence in by_cpu.items():
        for reason in evidence.reasons:
            is_everywhere = all(reason in each.reasons for each in by_cpu.values())
            if is_everywhere:
                reasons.append(reason)
            elif reason.kind == UNAUDITED:
                reasons.append(Reason(reason.kind, reason.message.replace(f"--cpu {cpu},", f"--cpu {name_of_all},")))
            elif reason.kind != "unreached":  # What must be reached need be so on one CPU only.
                reasons.append(Reason(reason.kind, f"with --cpu {cpu} {reason.message}"))
    return list(dict.fromkeys(reasons))
