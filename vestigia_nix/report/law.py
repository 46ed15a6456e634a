"""The report of the code level: a law's failing run, or how it was proved."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from vestigia_nix.report.codec import Matching
from vestigia_nix.report.model import Finding, Report, Site

Count = Annotated[str, Matching("[0-9]{1,1000}")]  # As text, since readers of JSON round large numbers.


@dataclass(kw_only=True)
class Variable:
    name: str
    value: Annotated[str, "As text, since readers of JSON round large numbers."]


@dataclass(kw_only=True)
class DrawnInput(Site, Variable):
    """An input of a counterexample, and the call that draws it."""

    jump: Annotated[int | None, "An index into the finding's jumps."] = None
    times: Annotated[Count | None, "How often the jump draws it."] = None


@dataclass(kw_only=True)
class LoopJump(Site):
    """Many iterations of a loop that the counterexample takes in one step."""

    iterations: Count


@dataclass(kw_only=True)
class ValueUse(Site):
    """A call of `vestigia_unique` with the value that is repeated."""

    callers: list[Site]
    after_inputs: Annotated[int, "How many of the finding's inputs are drawn before it."]


@dataclass(kw_only=True)
class LawFinding(Finding, Site):
    callers: list[Site]
    inputs: Annotated[list[DrawnInput], "In the order in which they are drawn."]
    inputs_omitted: int
    values: Annotated[list[Variable], "At the fault."]
    jumps: list[LoopJump]
    confirmed: Annotated[
        Literal["native", "inputs", "solver"],
        "The compiled law failed; or it drew these inputs, but no sanitizer sees such a fault; or it could not be run.",
    ]
    sanitizer: str | None
    repeated: Annotated[list[str] | None, "The arguments that `vestigia_unique` sees twice, as text."] = None
    uses: Annotated[list[ValueUse] | None, "The first and the second."] = None


@dataclass(kw_only=True)
class LoopInvariant(Site):
    conjuncts: list[str]


@dataclass(kw_only=True)
class Assertion(Site):
    reached: bool


@dataclass(kw_only=True)
class LawCoverage:
    """Each stage fills in its part, so what it did not get to is absent."""

    solver: str
    method: str | None
    compiler: str | None = None
    architecture: str | None = None
    assumptions: list[str] | None = None
    depth: Annotated[int | None, "Without a verdict, the iterations of each loop that were searched in full."] = None
    k: Annotated[int | None, "The depth of the induction."] = None
    invariants: list[LoopInvariant] | None = None
    obligations: int | None = None
    assertions: list[Assertion] | None = None
    functions: list[str] | None = None


@dataclass(kw_only=True)
class LawReport(Report):
    level: ClassVar = "law"

    kind: Literal["prove"] = "prove"
    findings: list[LawFinding]
    coverage: LawCoverage
