"""What an instrument hands to the judgement, and what the user asked it to look at."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from vestigia_nix.constant_time.binary.locations import Location, Object, Stack
from vestigia_nix.errors import MissingTool, Refused, ToolFailure, VestigiaError
from vestigia_nix.report.binary import DifferentialCoverage, Granularity, Instrument, LeakKind, TaintCoverage
from vestigia_nix.report.model import TOOL_FAILURE, Reason


@dataclass
class Leak:
    """One instruction's dependence on the secret, by one chain of callers."""

    kind: LeakKind
    stack: Stack
    groups: list[list[str]] = field(default_factory=list)  # The runs, by what they agreed on.
    seeds: tuple[int, int] | None = None
    granularity: Granularity | None = None
    order: int | None = None  # Of its first execution.
    marks: tuple[Location, ...] = ()  # Where the secrets that reach it were marked, or drawn as randomness.
    cpu: str | None = None  # If there were several.


@dataclass
class Evidence:
    instrument: Instrument
    program: Path
    architecture: str | None
    leaks: list[Leak] = field(default_factory=list)
    # Differences that were not traced to the marked bytes. They may come from a secret that was not marked.
    other_inputs: list[Leak] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)
    # What stands in the way of a pass even so, once every finding is accepted or in the baseline.
    reasons_if_accepted: list[Reason] = field(default_factory=list)
    coverage: TaintCoverage | DifferentialCoverage | None = None  # None if the instrument could not run.
    digest: str | None = None  # Of the program. Unknown for memcheck's XML and the oldest kept runs.
    builds: dict[str, str] = field(default_factory=dict)  # The digests of the objects that ran, by their names.
    has_public_randomness: bool = False
    cpus: list[str] | None = None  # If there were several.
    contract: str | None = None
    downstream: dict[str, int] | None = None
    # What is no finding but is listed, by the name of its list: a description, and where.
    notes: dict[str, list[tuple[str, Stack]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Scope:
    objects: tuple[str, ...] = ()
    must_reach: tuple[str, ...] = ()

    def names(self, elf_object: Object) -> bool:
        return not self.objects or any(text in elf_object.path for text in self.objects)

    def covers(self, stack: Stack) -> bool:
        """A library answers for all that it calls. The program calls everything, so it answers only for the runtime."""
        if not self.objects:
            return True
        objects = [location.object for location in stack]
        client = next((elf_object for elf_object in objects if not elf_object.is_runtime), objects[0])
        libraries = (elf_object for elf_object in objects if not elf_object.is_program and not elf_object.is_runtime)
        return any(map(self.names, (objects[0], client, *libraries)))

    def refuse_unmatched(self, paths: Iterable[str]) -> None:
        paths = set(paths) - {""}
        for text in self.objects:
            if not any(text in path for path in paths):
                known = ", ".join(sorted({Path(path).name for path in paths}))
                raise Refused(f"--object {text} matches none of the objects: {known}")

    def unreached(self, symbol: str, instrument: str) -> Reason:
        hint = "it may be misspelt or inlined, or the library may choose other code for the CPU that it is shown"
        return Reason("unreached", f"{symbol} did not run after the mark under {instrument}; {hint}")


def each_that_can_run(
    steps: Mapping[Instrument, Callable[[], Evidence]], tolerated: tuple[type[VestigiaError], ...]
) -> list[Evidence]:
    """Taint's evidence, then the differential's. An instrument that cannot run never discards the other's findings."""
    evidence: dict[Instrument, Evidence] = {}
    errors: dict[Instrument, VestigiaError] = {}
    for instrument, step in steps.items():
        try:
            evidence[instrument] = step()
        except tolerated as raised:
            errors[instrument] = raised
    for instrument, error in errors.items():
        is_tools_fault = isinstance(error, MissingTool | ToolFailure)
        other = next((each for each in evidence.values() if each.coverage), None)
        if not other or not (other.leaks or is_tools_fault):
            raise error
        kind = TOOL_FAILURE if is_tools_fault else "not-compared"
        reason = Reason(kind, f"the instrument `{instrument}` could not run: {error}")
        evidence[instrument] = Evidence(instrument, other.program, other.architecture, reasons=[reason])
    return sorted(evidence.values(), key=lambda each: each.instrument != "taint")
