"""The report of the binary level: which instructions depend on the secret."""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

from vestigia_nix.report.codec import AtLeast, Matching
from vestigia_nix.report.model import Finding, Report, Site

BinaryVerb = Literal["check", "run", "read", "record", "diff"]
LeakKind = Literal["control", "address", "operand", "syscall", "assertion", "outside"]
Instrument = Literal["taint", "differential"]
Granularity = Literal["byte", "cache-line", "page"]
Randomness = Literal["secret", "public"]
Role = Literal["declared", "designed", "control"]


@dataclass(kw_only=True)
class Frame(Site):
    """A place in an ELF object, with its source where that is known."""

    object: Annotated[str | None, "A base name."]
    offset: Annotated[str, Matching("0x[0-9a-f]+"), "Within the object."] | None

    @property
    def where(self) -> str:
        return super().where or "+".join(filter(None, (self.object, self.offset)))


@dataclass(kw_only=True)
class Backtrace(Frame):
    """An instruction, and the calls that lead to it."""

    symbol: str | None
    inlined: list[Site]
    callers: Annotated[list[Frame], "From the innermost."]


@dataclass(kw_only=True)
class Call(Frame):
    """A node of the call tree, which all chains of callers share."""

    caller: Annotated[int | None, "The index in `calls` of the call that leads to this one. It is a lower index."]


@dataclass(kw_only=True)
class Chain:
    """One chain of calls by which an instruction leaks."""

    call: Annotated[int | None, "The index of its innermost call in the report's `calls`, if it has any."] = None
    fingerprint: Annotated[str, Matching("[0-9a-f]+"), "Of the instruction and the chain; --baseline compares it."]
    is_known: Annotated[bool | None, "If it is accepted or in the baseline, though another chain is not."] = None
    callers: Annotated[list[Frame] | None, "In place of `call`, in older reports. From the innermost."] = None


@dataclass(kw_only=True)
class BinaryFinding(Finding, Backtrace):
    kind: LeakKind
    kinds: Annotated[list[LeakKind], "Each way in which the instruction leaks."] = field(default_factory=list)
    instruction: str | None
    instruments: Annotated[list[Instrument], AtLeast(1)]
    groups: Annotated[list[Annotated[list[str], AtLeast(1)]], "The names of the runs, by what they agreed on."]
    seeds: Annotated[tuple[int, int] | None, "Two seeds that show the difference."]
    granularity: Granularity | None
    cause: Annotated[str | None, "The fingerprint of the finding that this one is grouped under."]
    marks: Annotated[list[Frame], "Where the secrets that reach it were marked or drawn."] = field(default_factory=list)
    cpus: Annotated[list[str] | None, "Under `--cpu all`, those on which it was found."] = None
    chains: Annotated[list[Chain], "All of them. `callers` is the first that is new."] = field(default_factory=list)


@dataclass(kw_only=True)
class AcceptedFinding(BinaryFinding):
    """A finding that is on the accept-list."""

    reason: str


@dataclass(kw_only=True)
class StaleEntry:
    """An entry of the accept-list that matched nothing."""

    kind: str
    object: str | None
    function: str | None
    code: str | None
    reason: str


@dataclass(kw_only=True)
class Note(Backtrace):
    """An instruction that is listed, though it is no finding."""

    message: str


@dataclass(kw_only=True)
class Run:
    arguments: list[str]
    seed: int | None


@dataclass(kw_only=True)
class RecordedRun(Run):
    name: str
    role: Role


OutsideMarks = Annotated[list[str] | None, "The options --secret, --secret-file and --public, as they were given."]
Undescribed = Annotated[list[str] | None, "The functions of --secret whose inlined calls, if any, were not marked."]


@dataclass(kw_only=True)
class TaintCoverage:
    valgrind: str | None
    cpu: str | None = None
    features: Annotated[list[str] | None, "Of the CPU that the harness was shown."]
    runs: list[Run]
    reached: Annotated[list[str], "The functions of --must-reach that ran after the mark."]
    mark_sizes: Annotated[list[int] | None, "The sizes in bytes of the harness's own secret marks, each once."] = None
    outside_marks: OutsideMarks = None
    without_debug_information: Undescribed = None


@dataclass(kw_only=True)
class DifferentialCoverage:
    qemu: str
    cpu: str
    features: list[str]
    runs: list[RecordedRun]
    outside_marks: OutsideMarks = None
    without_debug_information: Undescribed = None
    functions: Annotated[dict[str, list[str]] | None, "Those that ran after the mark, by object."] = None
    left_out: Annotated[dict[str, list[str]] | None, "Those that ran on other threads, by object."] = None


@dataclass(kw_only=True)
class BinaryCoverage:
    architecture: str | None
    contract: str | None
    objects: Annotated[list[str] | None, "What --object narrowed the audit to."] = None
    cpus: Annotated[list[str] | None, "Those that `--cpu all` stood for. Each instrument describes the first."] = None
    taint: TaintCoverage | None = None
    differential: DifferentialCoverage | None = None
    public_randomness: Annotated[bool | None, "Whether the harness drew randomness that was taken as public."] = None
    tail_calls: Annotated[bool | None, "Whether chains of callers have the tail calls within an object."] = None
    qemu: Annotated[str | None, "Only from `record`."] = None
    cpu: Annotated[str | None, "Only from `record`."] = None


@dataclass(kw_only=True)
class BinaryReport(Report):
    level: ClassVar = "binary"

    kind: BinaryVerb
    findings: list[BinaryFinding]
    coverage: BinaryCoverage
    accepted: list[AcceptedFinding] = field(default_factory=list)
    in_baseline: Annotated[list[BinaryFinding], "Findings that --baseline has too."] = field(default_factory=list)
    calls: Annotated[list[Call], "The call tree of the findings' chains."] = field(default_factory=list)
    stale: list[StaleEntry] = field(default_factory=list)
    unrelated: Annotated[list[Note], "Errors of memcheck that the secret did not cause."] = field(default_factory=list)
    faults: Annotated[list[Note], "Memory faults."] = field(default_factory=list)
    not_from_secret: Annotated[list[Note], "Differences with another cause."] = field(default_factory=list)
    unsteady: Annotated[list[Note], "What differs between runs with one secret."] = field(default_factory=list)
    uncompared: Annotated[list[Note], "What could not be compared in full."] = field(default_factory=list)
    outside_objects: Annotated[int, "How many leaking instructions --object left out."] = 0
    downstream: Annotated[dict[str, int] | None, "Instructions that differ only because of a finding."] = None

    def callers_in(self, chain: Chain) -> list[Frame]:
        """From the innermost."""
        callers, index, bound = list(chain.callers or ()), chain.call, len(self.calls)
        while index is not None and 0 <= index < bound:  # The bound keeps a damaged report from making a cycle.
            callers.append(self.calls[index])
            bound = index
            index = self.calls[index].caller
        return callers

    @property
    def notes(self) -> dict[str, list[Note]]:
        """Each list of notes, by its name."""
        return {
            "faults": self.faults,
            "unrelated": self.unrelated,
            "not_from_secret": self.not_from_secret,
            "unsteady": self.unsteady,
            "uncompared": self.uncompared,
        }
