"""What SARIF, JUnit and the page say of each level and each kind of finding."""

from itertools import groupby
from typing import NamedTuple

from vestigia_nix.report.binary import BinaryFinding
from vestigia_nix.report.law import DrawnInput, LawFinding
from vestigia_nix.report.model import Finding, Site
from vestigia_nix.report.protocol import ProtocolFinding


class Level(NamedTuple):
    title: str
    question: str
    slug: str


class Rule(NamedTuple):
    title: str
    advice: str


class Step(NamedTuple):
    text: str
    file: str | None
    line: int | None


LEVELS = {
    "binary": Level("Constant time", "Does execution depend on a secret?", "constant-time"),
    "protocol": Level("Protocol", "Can an attacker break the protocol?", "protocol"),
    "law": Level("Law", "Can the law fail, in a run of any length?", "law"),
    "merged": Level("Group", "", "merged"),
}

_ATTACK = "Follow the attack to the first value that the attacker changes or learns, and protect that value."
_COUNTEREXAMPLE = "To debug it, have `vestigia prove --replay FILE` write the inputs as a C file."
_RULES = {
    ("binary", "control"): Rule(
        "Secret-dependent branch",
        "Compute both sides and select with a mask. If the source already does, the compiler added the branch: hide"
        " the mask behind a value barrier. If the value may be revealed, mark it with vestigia_public.",
    ),
    ("binary", "address"): Rule(
        "Secret-dependent address", "Read every entry and keep the wanted one with a mask, or compute the value."
    ),
    ("binary", "operand"): Rule(
        "Secret operand of a division",
        "Multiply by a reciprocal and shift. Compilers keep a division by a constant at some levels, such as -Os.",
    ),
    ("binary", "syscall"): Rule(
        "Secret in a system call", "Keep the secret from the kernel, or mark what may be revealed with vestigia_public."
    ),
    ("binary", "assertion"): Rule(
        "Secret asserted to be public",
        "VALGRIND_CHECK_MEM_IS_DEFINED was given bytes that depend on the secret. If they may be revealed, mark them"
        " with vestigia_public first.",
    ),
    ("binary", "outside"): Rule(
        "Secret operand outside the contract",
        "The CPU's maker does not promise that this instruction takes constant time. Replace it, or accept it with"
        " a reason.",
    ),
    ("law", "assertion"): Rule("Failed assertion", _COUNTEREXAMPLE),
    ("law", "invariant"): Rule("Broken invariant", _COUNTEREXAMPLE),
    ("law", "exit"): Rule("Exit with a failure", _COUNTEREXAMPLE),
    ("law", "data-race"): Rule("Data race", _COUNTEREXAMPLE),
    ("law", "overflow"): Rule("Signed overflow", _COUNTEREXAMPLE),
    ("law", "shift"): Rule("Undefined shift", _COUNTEREXAMPLE),
    ("law", "division"): Rule("Undefined division", _COUNTEREXAMPLE),
    ("law", "out-of-bounds"): Rule("Access out of bounds", _COUNTEREXAMPLE),
    ("law", "null"): Rule("Use of a null pointer", _COUNTEREXAMPLE),
    ("law", "lifetime"): Rule("Use outside an object's lifetime", _COUNTEREXAMPLE),
    ("law", "uninitialised"): Rule("Use of an uninitialised value", _COUNTEREXAMPLE),
    ("law", "undefined"): Rule("Undefined behaviour", _COUNTEREXAMPLE),
    ("protocol", "confidentiality"): Rule("Attack on confidentiality", _ATTACK),
    ("protocol", "authentication"): Rule("Attack on authentication", _ATTACK),
    ("protocol", "freshness"): Rule(
        "Value that is not fresh", "Derive the value from one that each session generates."
    ),
    ("protocol", "unlinkability"): Rule("Attack on unlinkability", _ATTACK),
    ("protocol", "equivalence"): Rule("Attack on equivalence", _ATTACK),
}
_OTHERWISE = {
    "binary": "Make this instruction independent of the secret, or accept it with a reason.",
    "protocol": _ATTACK,
    "law": _COUNTEREXAMPLE,
}


def rule(level: str, kind: str) -> Rule:
    return _RULES.get((level, kind)) or Rule(kind.replace("-", " ").capitalize(), _OTHERWISE[level])


def whereabouts(finding: Finding) -> tuple[str, ...]:
    """A preposition and a function. In a stripped library, the nearest caller with a name has to do."""
    if isinstance(finding, Site) and finding.function:
        return "in", finding.function
    return next((("under", caller.function) for caller in frames(finding) if caller.function), ())


def sentence(finding: Finding) -> str:
    """The message with what sets it apart from others of its kind."""
    if isinstance(finding, ProtocolFinding):
        return f"{finding.query} fails. {finding.message}"
    text = " ".join([finding.message, *whereabouts(finding)])
    return f"{text}: {finding.instruction}" if isinstance(finding, BinaryFinding) and finding.instruction else text


def frames(finding: Finding) -> list[Site]:
    """The functions around a finding, from the innermost."""
    if isinstance(finding, BinaryFinding):
        return [*finding.inlined, *finding.callers]
    return finding.callers if isinstance(finding, LawFinding) else []


def confirmation(finding: LawFinding) -> str:
    if finding.confirmed == "native":
        return (
            f"replayed natively, with the {finding.sanitizer} sanitizer" if finding.sanitizer else "replayed natively"
        )
    if finding.confirmed == "inputs":
        return "the native replay draws the same inputs; no sanitizer can see this fault"
    if finding.jumps:
        return "too long to replay natively; a separate check proved every iteration of each jump"
    return "not replayed natively, since the machine cannot be made to take this run's choices"


def draws(finding: LawFinding) -> list[tuple[DrawnInput, int]]:
    """A counterexample's inputs in order, each with how often it is drawn. Equal neighbours are folded."""
    return [(given, sum(int(each.times or 1) for each in alike)) for given, alike in groupby(finding.inputs)]


def steps(finding: Finding) -> list[Step]:
    """The way to a finding: an attack, or the inputs of a counterexample."""
    if isinstance(finding, ProtocolFinding):
        return [Step(step.text, finding.file, step.line) for step in finding.attack]
    told = []
    for given, times in draws(finding) if isinstance(finding, LawFinding) else ():
        repeated = f", {times:,} times" if times > 1 else ""
        told.append(Step(f"{given.name} = {given.value}{repeated}", given.file or finding.file, given.line))
    return told + (uses(finding) if isinstance(finding, LawFinding) else [])


def uses(finding: LawFinding) -> list[Step]:
    """Both uses of a value that `vestigia_unique` sees twice."""
    told = []
    for ordinal, use in zip(("first", "second"), finding.uses or (), strict=False):
        when = f"after input {use.after_inputs:,}" if use.after_inputs else "before any input"
        callers = "".join(f", called from {caller.function}, {caller.where}" for caller in use.callers)
        text = f"{ordinal} use of ({', '.join(finding.repeated or ())}): {when}, in {use.function}{callers}"
        told.append(Step(text, use.file or finding.file, use.line))
    return told
