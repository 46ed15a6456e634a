"""What SARIF, JUnit and the page say of each level and each kind of finding."""

from itertools import groupby
from typing import NamedTuple

from vestigia_nix.report.model import Finding, Json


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
    ("binary", "outside"): Rule(
        "Secret operand outside the contract",
        "The CPU's maker does not promise that this instruction takes constant time. Replace it, or accept it with"
        " a reason.",
    ),
    ("law", "assertion"): Rule("Failed assertion", _COUNTEREXAMPLE),
    ("law", "invariant"): Rule("Broken invariant", _COUNTEREXAMPLE),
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


ASIDES = {
    "accepted": "Accepted findings",
    "stale": "Stale entries of the accept-list",
    "faults": "Memory faults",
    "unrelated": "Uninitialised values that do not come from the secret",
    "unsteady": "Unsteady instructions",
    "uncompared": "Instructions that were not compared in full",
    "downstream": "Instructions that differ only because of a finding, by object",
}


def rule(level: str, kind: str) -> Rule:
    return _RULES.get((level, kind)) or Rule(kind.replace("-", " ").capitalize(), _OTHERWISE[level])


def position(place: Json) -> str:
    """Where a finding or a frame is: in the source if that is known, else in its object."""
    if place.get("file"):
        return f"{place['file']}:{place['line']}" if place.get("line") else str(place["file"])
    return "+".join(filter(None, (place.get("object"), place.get("offset"))))


def whereabouts(finding: Finding) -> tuple[str, ...]:
    """A preposition and a function. In a stripped library, the nearest caller with a name has to do."""
    if function := finding.details.get("function"):
        return "in", function
    return next((("under", caller["function"]) for caller in frames(finding) if caller["function"]), ())


def sentence(finding: Finding) -> str:
    """The message with what sets it apart from others of its kind."""
    details = finding.details
    if "query" in details:
        return f"{details['query']} fails. {finding.message}"
    instruction = f": {details['instruction']}" if details.get("instruction") else ""
    return " ".join([finding.message, *whereabouts(finding)]) + instruction


def frames(finding: Finding) -> list[Json]:
    """The functions around a finding in a binary, from the innermost."""
    return [*finding.details.get("inlined", ()), *finding.details.get("callers", ())]


def draws(finding: Finding) -> list[tuple[Json, int]]:
    """A counterexample's inputs in order, each with how often it is drawn. Equal neighbours are folded."""
    folded = groupby(finding.details.get("inputs", ()))
    return [(given, sum(int(each.get("times", 1)) for each in alike)) for given, alike in folded]


def steps(finding: Finding) -> list[Step]:
    """The way to a finding: an attack, or the inputs of a counterexample."""
    told = [(step["text"], step) for step in finding.details.get("attack", ())]
    for given, times in draws(finding):
        told.append((f"{given['name']} = {given['value']}" + f", {times:,} times" * (times > 1), given))
    return [Step(text, step.get("file") or finding.file, step.get("line")) for text, step in told]


def by_cause(findings: list[Finding]) -> list[tuple[Finding, list[Finding]]]:
    """Each cause with those grouped under it. A finding whose cause is not among them stands alone, so none is lost."""
    groups: list[tuple[Finding, list[Finding]]] = [(each, []) for each in findings if not each.details.get("cause")]
    consequences = {cause.details.get("fingerprint"): rest for cause, rest in reversed(groups)}
    for finding in findings:
        if cause := finding.details.get("cause"):
            if cause in consequences:
                consequences[cause].append(finding)
            else:
                groups.append((finding, []))
    return groups
