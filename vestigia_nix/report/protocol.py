"""The report of the design level: each query's verdict, and each attack as a story."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from vestigia_nix.report.codec import AtLeast
from vestigia_nix.report.model import Finding, Report

ATTACKER = "Attacker"  # Its name in the steps of an attack.

QueryKind = Literal["confidentiality", "authentication", "freshness", "equivalence", "unlinkability"]


@dataclass(kw_only=True)
class Value:
    """An item of a message, and where it came from."""

    name: str
    value: str
    made_by: str | None
    sent_by: str | None
    changed: bool
    rule: str | None


@dataclass(kw_only=True)
class _Told:
    kind: str
    text: str
    line: int | None


@dataclass(kw_only=True)
class MessageStep(_Told):
    kind: Literal["message"] = "message"
    from_: str
    to: str
    label: str
    tampered: bool
    values: list[Value]


@dataclass(kw_only=True)
class DeductionStep(_Told):
    """The attacker gets a value from others."""

    kind: Literal["deduction"] = "deduction"
    rule: str
    value: str
    premises: list[str]


@dataclass(kw_only=True)
class PhaseStep(_Told):
    kind: Literal["phase"] = "phase"


@dataclass(kw_only=True)
class ActorStep(_Told):
    """A session starts with a dishonest peer, or stops at a failed check; or the query is violated."""

    kind: Literal["peer", "halt", "violation"]
    actor: str


AttackStep = MessageStep | DeductionStep | PhaseStep | ActorStep


@dataclass(kw_only=True)
class ProtocolFinding(Finding):
    kind: QueryKind
    query: str
    attack: Annotated[list[AttackStep], AtLeast(1)]
    still_sent: Annotated[list[str], "The messages of the query's preconditions, which the attack lets go out."]
    replay: Annotated[bool | None, "Whether the value is genuine, and only accepted too often."] = None
    dishonest_peer: Annotated[bool | None, "Whether some session talks to a dishonest peer."] = None


@dataclass(kw_only=True)
class QueryResult:
    query: str
    line: int
    status: Literal["attack", "holds", "undecided"]
    proof: Literal["unbounded", "bounded"] | None
    coverage: Annotated[str, "What the status rests on, in words."]


@dataclass(kw_only=True)
class ProtocolCoverage:
    attacker: Literal["active", "passive"]
    sessions: Annotated[int | None, "The bound that --sessions accepted. Without one, what holds is proved."]
    depth: int | None
    method: str
    assumptions: list[str]
    peers: Annotated[Literal["any", "fixed", "scenarios"] | None, "--peers, unless the model has scenarios."] = None
    scenarios: Annotated[list[str] | None, "Those that the model states, or that were made for it."] = None
    replays: Literal["attacks", "allowed"] | None = None


@dataclass(kw_only=True)
class ProtocolReport(Report):
    level: ClassVar = "protocol"

    kind: Literal["verify"] = "verify"
    findings: list[ProtocolFinding]
    coverage: ProtocolCoverage
    code: Annotated[str, "The result code: for each query, its first letter and then 0, 1 or ?."]
    queries: list[QueryResult]
