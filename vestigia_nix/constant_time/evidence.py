"""What an instrument hands to the judgement, and what the user asked it to look at."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from vestigia_nix.constant_time.binary.locations import Location, Object, Stack
from vestigia_nix.errors import Refused
from vestigia_nix.report.binary import DifferentialCoverage, Granularity, Instrument, LeakKind, TaintCoverage
from vestigia_nix.report.model import Reason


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
    reasons: list[Reason] = field(default_factory=list)
    coverage: TaintCoverage | DifferentialCoverage | None = None  # None if the instrument could not run.
    digest: str | None = None  # Of the program. Unknown for memcheck's XML and the oldest kept runs.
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

    def names(self, holder: Object) -> bool:
        return not self.objects or any(text in holder.path for text in self.objects)

    def covers(self, stack: Stack) -> bool:
        """A library answers for all that it calls. The program calls everything, so it answers only for the runtime."""
        holders = [location.object for location in stack]
        client = next((holder for holder in holders if not holder.is_runtime), holders[0])
        libraries = (holder for holder in holders if not holder.is_program and not holder.is_runtime)
        return any(map(self.names, (holders[0], client, *libraries)))

    def refuse_unmatched(self, paths: Iterable[str]) -> None:
        paths = set(paths) - {""}
        for text in self.objects:
            if not any(text in path for path in paths):
                known = ", ".join(sorted({Path(path).name for path in paths}))
                raise Refused(f"--object {text} matches none of the objects: {known}")

    def unreached(self, symbol: str, instrument: str) -> Reason:
        hint = "it may be misspelt or inlined, or the library may choose other code for the CPU that it is shown"
        return Reason("unreached", f"{symbol} did not run after the mark under {instrument}; {hint}")
