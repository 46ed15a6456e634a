"""The readable summary. Each level has a module here whose `lines` yields the body of its reports."""

from importlib import import_module

from vestigia_nix.report.model import Report

_LEVELS = {"verify": "protocol", "prove": "law"}
# Names and source lines come from users' files, and must not steer a terminal.
_CONTROLS = dict.fromkeys((*range(9), *range(11, 32), *range(127, 160)), "�")


def render(report: Report) -> str:
    if report.kind == "merged":
        passed = sum(part.verdict == "pass" for part in report.parts)
        return "\n".join([*map(render, report.parts), f"{report.verdict}: {passed} of {len(report.parts)} passed\n"])
    body = import_module(f"{__name__}.{_LEVELS.get(report.kind, 'binary')}").lines(report)
    doubts = [f"inconclusive: {reason.message}" for reason in report.reasons]
    count = len(report.findings)
    tally = f" ({count} finding{'s' * (count > 1)})" if count else ""
    return "\n".join([*body, *doubts, f"{report.subject}: {report.verdict}{tally}\n"]).translate(_CONTROLS)
