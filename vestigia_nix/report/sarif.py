"""SARIF 2.1.0, as one run, which is what code scanning services take."""

from functools import cache
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from vestigia_nix.report import codec, grouping, parts, wording
from vestigia_nix.report.binary import BinaryFinding, BinaryReport, Frame
from vestigia_nix.report.encoding import printable
from vestigia_nix.report.model import Finding, Position, Report, Site
from vestigia_nix.version import version

SarifObject = dict[str, Any]

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_INCONCLUSIVE = wording.Rule("Inconclusive analysis", "This is not a pass. Remove the obstacle, and run it again.")
_WARNING = wording.Rule("Warning", "It does not change the verdict, but it bears on what the verdict means.")
_UNEXPECTED_PASS = wording.Rule(
    "Broken twin that passed", "The check no longer sees the fault that was planted for it."
)
_MOST_STACKS = 10  # Services limit the size of a log.
_TAGS = {"binary": ["security", "external/cwe/cwe-208"], "protocol": ["security"], "law": ["correctness"]}


class _Run:
    def __init__(self) -> None:
        self.rules: dict[str, SarifObject] = {}
        self.results: dict[object, SarifObject] = {}

    def add_analysis(self, name: str, analysis: Report) -> None:
        twin = "A broken twin, which is expected to fail." if parts.fails_as_expected(analysis) else None
        by_fingerprint = {finding.fingerprint: finding for finding in analysis.findings}
        for finding in analysis.findings:
            cause = grouping.cause_of(finding)
            self._add_finding(name, analysis, finding, by_fingerprint.get(cause) if cause else None, twin)
        for accepted in analysis.accepted if isinstance(analysis, BinaryReport) else ():
            self._add_finding(name, analysis, accepted, None, accepted.reason)
        for known in analysis.in_baseline if isinstance(analysis, BinaryReport) else ():
            self._add_finding(name, analysis, known, None, "The baseline has it too.")
        # As results, because services show a run with no results as green, whatever its invocation says.
        for reason in analysis.reasons:
            self._add_remark(
                self._rule("inconclusive", _INCONCLUSIVE, "warning", []), analysis, f"{name}: {reason.message}"
            )
        for warning in analysis.warnings:
            self._add_remark(self._rule("warning", _WARNING, "warning", []), analysis, f"{name}: {warning.message}")
        if parts.lacks_expected_findings(analysis):
            rule_id = self._rule("unexpected-pass", _UNEXPECTED_PASS, "error", [])
            self._add_remark(rule_id, analysis, f"{name}: {parts.outcome(analysis)}")

    def _add_remark(self, rule_id: str, analysis: Report, text: str) -> None:
        self.results[text] = {
            "ruleId": rule_id,
            "level": self.rules[rule_id]["defaultConfiguration"]["level"],
            "message": _message(text),
            "locations": [_location(Position(file=analysis.subject, line=None))],
        }

    def _add_finding(
        self, name: str, analysis: Report, finding: Finding, cause: Finding | None, excuse: str | None
    ) -> None:
        rule = wording.rule(analysis.level, finding.kind)
        rule_id = f"{wording.LEVELS[analysis.level].slug}/{quote(printable(finding.kind))}"
        # The cells of a matrix repeat one another's findings.
        key = (rule_id, finding.fingerprint, finding.file, finding.line, finding.message, excuse)
        if key not in self.results:
            self._rule(rule_id, rule, "error", _TAGS[analysis.level])
            self.results[key] = {"ruleId": rule_id, **_result(analysis, finding, cause, excuse)}
        self.results[key]["properties"]["subjects"].append(name)

    def _rule(self, rule_id: str, rule: wording.Rule, level: str, tags: list[str]) -> str:
        self.rules[rule_id] = {
            "id": rule_id,
            "shortDescription": _message(rule.title),
            "fullDescription": _message(f"{rule.title}. {rule.advice}"),
            "help": _message(rule.advice),
            "defaultConfiguration": {"level": level},
            "properties": {"tags": tags},
        }
        return rule_id


def render(report: Report) -> SarifObject:
    run = _Run()
    analyses = list(parts.analyses(report))
    for name, analysis in analyses:
        run.add_analysis(name, analysis)
    summaries = [
        {"subject": name, "kind": each.kind, "verdict": each.verdict, "coverage": codec.encode(each.coverage)}
        for name, each in analyses
    ]
    return {
        "$schema": _SCHEMA,
        "version": "2.1.0",
        "runs": [
            {
                "tool": {"driver": {"name": "vestigia", "version": version(), "rules": list(run.rules.values())}},
                # GitHub may reject a log that says otherwise, and would then show none of its doubts.
                "invocations": [{"executionSuccessful": True}],
                "results": list(run.results.values()),
                "properties": {"verdict": report.verdict, "analyses": summaries},
            }
        ],
    }


def _result(analysis: Report, finding: Finding, cause: Finding | None, excuse: str | None) -> SarifObject:
    frames = wording.frames(finding)
    # A finding in a library without source is shown at the call that leads there, which is in the repository.
    shown: Position = finding
    if not finding.file:
        shown = next((frame for frame in frames if frame.file), shown)
    result: SarifObject = {
        "level": "note" if excuse else "error",
        "message": _message(wording.sentence(finding)),
        "locations": [_location(shown, analysis.subject)],
        "partialFingerprints": {"vestigia/v1": finding.fingerprint},
        "properties": {"subjects": []},
    }
    if excuse:
        result["suppressions"] = [{"kind": "external", "status": "accepted", "justification": excuse}]
    if cause:
        result["relatedLocations"] = [_location(cause, analysis.subject) | {"message": _message("Grouped under")}]
    if frames:
        innermost = [] if isinstance(finding, BinaryFinding) and finding.inlined else [finding]
        stack = [{"location": _location(frame, analysis.subject, with_source=False)} for frame in (*innermost, *frames)]
        result["stacks"] = [{"frames": stack}]
    if isinstance(finding, BinaryFinding) and isinstance(analysis, BinaryReport):
        for chain in [chain for chain in finding.chains if not chain.is_known][1:_MOST_STACKS]:
            places = (*(finding.inlined or [finding]), *analysis.callers_in(chain))
            stack = [{"location": _location(frame, analysis.subject, with_source=False)} for frame in places]
            result.setdefault("stacks", []).append({"frames": stack})
    if steps := wording.steps(finding):
        flow = [
            {"location": _location(Position(file=file, line=line), analysis.subject) | {"message": _message(text)}}
            for text, file, line in steps
        ]
        result["codeFlows"] = [{"threadFlows": [{"locations": flow}]}]
    return result


def _location(place: Position, subject: str = "", *, with_source: bool = True) -> SarifObject:
    """Services drop a result that has no file, so an object or the subject stands in for unknown source."""
    elf_object = place.object if isinstance(place, Frame) else None
    physical: SarifObject = {"artifactLocation": _artifact(place.file or elf_object or subject or "unknown")}
    if place.file and (line := place.line or 0) > 0:
        physical["region"] = {"startLine": line}
        if with_source and isinstance(place, Finding) and place.source:
            physical["region"]["snippet"] = {"text": place.source}
            if place.context:
                before, after = place.context
                physical["contextRegion"] = {
                    "startLine": line - len(before),
                    "endLine": line + len(after),
                    "snippet": {"text": "\n".join([*before, place.source, *after])},
                }
    if isinstance(place, Frame) and place.object and place.offset:
        # Absolute in the object's own address space. A relative address would need a parent to be relative to.
        physical["address"] = {"absoluteAddress": int(place.offset, 16), "name": place.object}
    if isinstance(place, Site) and place.function:
        return {"physicalLocation": physical, "logicalLocations": [{"name": place.function, "kind": "function"}]}
    return {"physicalLocation": physical}


@cache
def _artifact(file: str) -> SarifObject:
    uri = quote(str(PurePosixPath(file)), errors="surrogateescape")
    return {"uri": f"file://{uri}"} if file.startswith("/") else {"uri": uri, "uriBaseId": "%SRCROOT%"}


def _message(text: str) -> SarifObject:
    """In SARIF's plain text, braces make a placeholder and [text](target) makes a link."""
    return {"text": printable(text).replace("{", "{{").replace("}", "}}").replace("](", "] (")}
