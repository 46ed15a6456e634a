"""The report envelope. Every form is made from these fields alone, so a stored report converts without loss."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

SCHEMA = "vestigia/report-v1"

LEVEL_OF_KIND = dict.fromkeys(("check", "run", "read", "record", "diff"), "binary") | {
    "verify": "protocol",
    "prove": "law",
    "merged": "merged",
}

Json = dict[str, Any]


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"

    @property
    def status(self) -> int:
        return {"pass": 0, "fail": 1, "inconclusive": 3}[self]


class Reason(NamedTuple):
    """Something that kept an analysis from covering all that it was asked to."""

    kind: str
    message: str


# Kinds of reason that depend on the machine's luck, so that Nix must not cache a report that has one.
TIMEOUT = "timeout"
TOOL_FAILURE = "tool-failure"


@dataclass
class Finding:
    kind: str
    message: str
    file: str | None = None
    line: int | None = None
    details: Json = field(default_factory=dict)  # Particular to the level; in JSON they stand beside the rest.

    def to_json(self) -> Json:
        return {"kind": self.kind, "message": self.message, "file": self.file, "line": self.line, **self.details}

    @classmethod
    def from_json(cls, fields: Json) -> "Finding":
        rest = dict(fields)
        return cls(rest.pop("kind"), rest.pop("message"), rest.pop("file"), rest.pop("line"), rest)


@dataclass
class Report:
    kind: str  # The verb that made it, or "merged".
    subject: str  # The harness, model or law.
    findings: list[Finding] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)
    coverage: Json = field(default_factory=dict)
    details: Json = field(default_factory=dict)  # Particular to the level; in JSON they stand beside the rest.
    parts: list["Report"] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        """Derived, so that no engine can pass while it holds a finding or a doubt."""
        if self.findings:
            return Verdict.FAIL
        return Verdict.INCONCLUSIVE if self.reasons else Verdict.PASS

    @property
    def level(self) -> str:
        return LEVEL_OF_KIND[self.kind]

    def to_json(self) -> Json:
        return {
            "schema": SCHEMA,
            "kind": self.kind,
            "subject": self.subject,
            "verdict": self.verdict,
            "findings": [finding.to_json() for finding in self.findings],
            "reasons": [reason._asdict() for reason in self.reasons],
            "coverage": self.coverage,
            **self.details,
            **({"parts": [part.to_json() for part in self.parts]} if self.parts else {}),
        }

    @classmethod
    def from_json(cls, fields: Json) -> "Report":
        rest = {name: value for name, value in fields.items() if name not in ("schema", "verdict")}
        return cls(
            kind=rest.pop("kind"),
            subject=rest.pop("subject"),
            findings=[Finding.from_json(finding) for finding in rest.pop("findings")],
            reasons=[Reason(reason["kind"], reason["message"]) for reason in rest.pop("reasons")],
            coverage=rest.pop("coverage"),
            parts=[cls.from_json(part) for part in rest.pop("parts", [])],
            details=rest,
        )


def merged(parts: Sequence[Report], subject: str = "") -> Report:
    """Several reports as one, whose findings and reasons are those of its parts."""
    return Report(
        "merged",
        subject,
        findings=[finding for part in parts for finding in part.findings],
        reasons=[reason for part in parts for reason in part.reasons],
        parts=list(parts),
    )


def worst_status(statuses: Iterable[int]) -> int:
    """The exit status of several inputs."""
    return min(statuses, key=(2, 1, 3, 0).index)
