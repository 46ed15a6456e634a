"""What the reports of all levels share. Every form is made from a report alone, so a stored one converts in full.

Each level adds its own types in binary.py, protocol.py and law.py. codec.py says how they are written as JSON.
"""

from abc import ABC
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, ClassVar, Final, Literal, NamedTuple

from vestigia_nix.report import codec
from vestigia_nix.report.codec import AtLeast, Json, Matching

SCHEMA: Final = "vestigia/report-v1"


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


class Notice(NamedTuple):
    """Something that the reader should know, though it does not change the verdict."""

    kind: str
    message: str


# Kinds of reason that depend on the machine's luck, so that Nix must not cache a report that has one.
TIMEOUT = "timeout"
TOOL_FAILURE = "tool-failure"

# "pass", "fail", a protocol's result code, or a pattern for each finding. See expectation.py.
Expectation = str | list[dict[str, object]]


@dataclass(kw_only=True)
class Position:
    file: str | None
    line: int | None

    @property
    def where(self) -> str:
        """As a compiler would write it."""
        return f"{self.file}:{self.line}" if self.file and self.line else self.file or ""


@dataclass(kw_only=True)
class Site(Position):
    """A line of source, and the function that it is in."""

    function: str | None


class Context(NamedTuple):
    """The lines of source around a finding."""

    before: list[str]
    after: list[str]


@dataclass(kw_only=True)
class Finding(Position):
    kind: str
    message: str
    fingerprint: Annotated[str, Matching("[0-9a-f]+"), "Survives a rebuild and moved lines."]
    source: Annotated[str | None, "The text of the line."]
    context: Context | None


@dataclass(kw_only=True)
class Report(ABC):  # The codec reads an abstract class as any of its subclasses.
    DERIVED: ClassVar = ("schema", "verdict")
    level: ClassVar[str]

    kind: str  # The verb that made it, or "merged".
    subject: Annotated[str, "The harness, model or law, or a title."]
    findings: Sequence[Finding]
    reasons: list[Reason]
    warnings: list[Notice] = field(default_factory=list)
    coverage: object  # What the verdict rests on.
    cell: Annotated[list[str] | None, "In a part of a matrix, its value on each axis."] = None
    expect: Annotated[Expectation | None, "What --expect asked for. It does not change the verdict."] = None
    expected: Annotated[Verdict | None, 'In a broken twin, "fail". It does not change the verdict.'] = None

    @property
    def schema(self) -> Literal["vestigia/report-v1"]:
        return SCHEMA

    @property
    def verdict(self) -> Verdict:
        """Derived, so that no engine can pass while it holds a finding or a doubt."""
        if self.findings:
            return Verdict.FAIL
        return Verdict.INCONCLUSIVE if self.reasons else Verdict.PASS

    def __bool__(self) -> bool:
        """Refused, since `assert check(...)` would otherwise hold whatever the verdict."""
        raise TypeError('a report is neither true nor false; test `report.verdict == "pass"` or `report.is_green`')

    @property
    def is_green(self) -> bool:
        """Whether it meets its expectation, which is a pass unless another was given."""
        from vestigia_nix.report.expectation import is_met

        return is_met(self)

    def to_json(self) -> dict[str, Json]:
        fields: dict[str, Json] = codec.encode(self)
        return fields


@dataclass(kw_only=True)
class MergedReport(Report):
    """Its findings are those of its parts. Its reasons are those of its parts, then its own."""

    level: ClassVar = "merged"

    kind: Literal["merged"] = "merged"
    findings: list[Finding] = field(init=False)
    coverage: dict[str, str] = field(default_factory=dict)  # Empty, since each part has its own.
    axes: Annotated[list[str] | None, "Only in a matrix."] = None
    parts: Annotated[list[Report], AtLeast(1)]

    def __post_init__(self) -> None:
        self.findings = [finding for part in self.parts for finding in part.findings]


def merged(parts: Sequence[Report], subject: str = "") -> MergedReport:
    return MergedReport(
        subject=subject, reasons=[reason for part in parts for reason in part.reasons], parts=list(parts)
    )


def worst_status(statuses: Iterable[int]) -> int:
    """The exit status of several inputs."""
    return min(statuses, key=(2, 1, 3, 0).index)
