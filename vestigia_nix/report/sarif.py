"""SARIF 2.1.0, as one run, which is what code scanning services take."""

from pathlib import PurePosixPath
from urllib.parse import quote

from vestigia_nix.report import parts, wording
from vestigia_nix.report.encoding import printable
from vestigia_nix.report.model import Finding, Json, Report, Verdict
from vestigia_nix.version import version

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_INCONCLUSIVE = wording.Rule("Inconclusive analysis", "This is not a pass. Remove the obstacle, and run it again.")
_UNEXPECTED_PASS = wording.Rule(
    "Broken twin that passed", "The check no longer sees the fault that was planted for it."
)
_TAGS = {"binary": ["security", "external/cwe/cwe-208"], "protocol": ["security"], "law": ["correctness"]}


class _Run:
    def __init__(self) -> None:
        self.rules: dict[str, Json] = {}
        self.results: dict[object, Json] = {}

    def add_analysis(self, name: str, analysis: Report) -> None:
        twin = "A broken twin, which is expected to fail." if parts.fails_as_expected(analysis) else None
        by_fingerprint = {finding.details.get("fingerprint"): finding for finding in analysis.findings}
        for finding in analysis.findings:
            cause = finding.details.get("cause")
            self._add_finding(name, analysis, finding, by_fingerprint.get(cause) if cause else None, twin)
        for accepted in analysis.details.get("accepted", ()):
            self._add_finding(name, analysis, Finding.from_json(accepted), None, accepted["reason"])
        # As results, because services show a run with no results as green, whatever its invocation says.
        for reason in analysis.reasons:
            self._add_remark(
                self._rule("inconclusive", _INCONCLUSIVE, "warning", []), analysis, f"{name}: {reason.message}"
            )
        if parts.misses_expected_failure(analysis):
            rule_id = self._rule("unexpected-pass", _UNEXPECTED_PASS, "error", [])
            self._add_remark(rule_id, analysis, f"{name}: {parts.outcome(analysis)}")

    def _add_remark(self, rule_id: str, analysis: Report, text: str) -> None:
        self.results[text] = {
            "ruleId": rule_id,
            "level": self.rules[rule_id]["defaultConfiguration"]["level"],
            "message": _message(text),
            "locations": [_location({"file": analysis.subject})],
        }

    def _add_finding(
        self, name: str, analysis: Report, finding: Finding, cause: Finding | None, excuse: str | None
    ) -> None:
        rule = wording.rule(analysis.level, finding.kind)
        rule_id = f"{wording.LEVELS[analysis.level].slug}/{quote(printable(finding.kind))}"
        # The cells of a matrix repeat one another's findings.
        key = (rule_id, finding.details["fingerprint"], finding.file, finding.line, finding.message, excuse)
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


def render(report: Report) -> Json:
    run = _Run()
    analyses = list(parts.analyses(report))
    for name, analysis in analyses:
        run.add_analysis(name, analysis)
    summaries = [
        {"subject": name, "kind": each.kind, "verdict": each.verdict, "coverage": each.coverage}
        for name, each in analyses
    ]
    return {
        "$schema": _SCHEMA,
        "version": "2.1.0",
        "runs": [
            {
                "tool": {"driver": {"name": "vestigia", "version": version(), "rules": list(run.rules.values())}},
                "invocations": [{"executionSuccessful": report.verdict is not Verdict.INCONCLUSIVE}],
                "results": list(run.results.values()),
                "properties": {"verdict": report.verdict, "analyses": summaries},
            }
        ],
    }


def _result(analysis: Report, finding: Finding, cause: Finding | None, excuse: str | None) -> Json:
    details, frames = finding.details, wording.frames(finding)
    # A finding in a library without source is shown at the call that leads there, which is in the repository.
    shown = finding.to_json()
    if not finding.file:
        shown = next((frame for frame in frames if frame["file"]), shown)
    result: Json = {
        "level": "note" if excuse else "error",
        "message": _message(wording.sentence(finding)),
        "locations": [_location(shown, analysis.subject)],
        "partialFingerprints": {"vestigia/v1": details["fingerprint"]},
        "properties": {"subjects": []},
    }
    if excuse:
        result["suppressions"] = [{"kind": "external", "status": "accepted", "justification": excuse}]
    if cause:
        result["relatedLocations"] = [
            _location(cause.to_json(), analysis.subject) | {"message": _message("Grouped under")}
        ]
    if frames:
        innermost = [] if details.get("inlined") else [finding.to_json() | {"source": None}]
        stack = [{"location": _location(frame, analysis.subject)} for frame in (*innermost, *frames)]
        result["stacks"] = [{"frames": stack}]
    if steps := wording.steps(finding):
        flow = [
            {"location": _location({"file": file, "line": line}, analysis.subject) | {"message": _message(text)}}
            for text, file, line in steps
        ]
        result["codeFlows"] = [{"threadFlows": [{"locations": flow}]}]
    return result


def _location(place: Json, subject: str = "") -> Json:
    """Services drop a result that has no file, so an object or the subject stands in for unknown source."""
    physical: Json = {"artifactLocation": _artifact(place.get("file") or place.get("object") or subject or "unknown")}
    if place.get("file") and (line := place.get("line") or 0) > 0:
        physical["region"] = {"startLine": line}
        if source := place.get("source"):
            physical["region"]["snippet"] = {"text": source}
            if context := place.get("context"):
                physical["contextRegion"] = {
                    "startLine": line - len(context["before"]),
                    "endLine": line + len(context["after"]),
                    "snippet": {"text": "\n".join([*context["before"], source, *context["after"]])},
                }
    if place.get("object") and place.get("offset"):
        physical["address"] = {"relativeAddress": int(place["offset"], 16), "name": place["object"]}
    if function := place.get("function"):
        return {"physicalLocation": physical, "logicalLocations": [{"name": function, "kind": "function"}]}
    return {"physicalLocation": physical}


def _artifact(file: str) -> Json:
    uri = quote(str(PurePosixPath(file)), errors="surrogateescape")
    return {"uri": f"file://{uri}"} if file.startswith("/") else {"uri": uri, "uriBaseId": "%SRCROOT%"}


def _message(text: str) -> Json:
    """In SARIF's plain text, braces make a placeholder and [text](target) makes a link."""
    return {"text": printable(text).replace("{", "{{").replace("}", "}}").replace("](", "] (")}
