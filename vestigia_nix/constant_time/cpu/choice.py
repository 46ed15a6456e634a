"""From the text of --cpu to a CPU: `MODEL`, then `,-FEATURE` for each feature to hide."""

import re
from dataclasses import replace
from pathlib import Path

import orjson

from vestigia_nix.constant_time.cpu.family import ANY_DETAIL, Answers, Family, Model
from vestigia_nix.constant_time.cpu.model import NEWEST, Cpu
from vestigia_nix.constant_time.harness import Harness
from vestigia_nix.deadline import Deadline
from vestigia_nix.errors import Refused, ToolFailure

ALL = "all"
_QEMU_NAMES = {"sha-ni": "sha", "sse4-1": "sse4.1", "sse4-2": "sse4.2", "pni": "sse3", "abm": "lzcnt"}


def _hidden_by(part: str, family: Family) -> str | None:
    found = re.fullmatch(r"-(.+)|(.+)=off", part)
    name = (found[1] or found[2]).lower().replace("_", "-") if found else ""
    name = _QEMU_NAMES.get(name, name)
    return name if name in family.features else None


def names_in(name: str, architecture: str) -> list[str]:
    """The CPUs that `all` stands for, or else the one that is named."""
    model, *parts = name.split(",")
    if model != ALL:
        return [name]
    listed = orjson.loads(Path(__file__).with_name("all.json").read_bytes())[architecture]
    return list(dict.fromkeys(",".join(dict.fromkeys([*each.split(","), *parts])) for each in listed))


def on_cpu(harness: Harness, name: str, deadline: Deadline) -> Harness:
    family = harness.cpu.family
    model, *parts = name.split(",")
    if model == ALL:
        raise Refused("one run has one CPU; `vestigia check` takes --cpu all, and so does checkOf")
    if model == "host":
        raise Refused(f"--cpu host is not offered, since both instruments emulate; {NEWEST} stands for the newest CPU")
    if not model:
        raise Refused(f"--cpu needs a model before any feature, as in {NEWEST},-avx512f")
    hidden = [feature for part in parts if (feature := _hidden_by(part, family))]
    for_qemu = ",".join([model, *(part for part in parts if not _hidden_by(part, family))])
    if for_qemu in family.models:
        cpu = Cpu(name, family, family.models[for_qemu], family.emulated_as)
    else:
        cpu = Cpu(name, family, _model_of_qemu(harness, for_qemu, deadline), for_qemu)
    return replace(harness, cpu=cpu.without(*hidden))


def _model_of_qemu(harness: Harness, name: str, deadline: Deadline) -> Model:
    """Runs the harness on a CPU that only QEMU knows, to hear what it is told."""
    from vestigia_nix.constant_time.differential.execution import Settings
    from vestigia_nix.constant_time.differential.record import record

    family = harness.cpu.family
    unanswered = Cpu(name, family, Model(frozenset(), {}), name)
    recording = record(
        replace(harness if harness.seed else harness.seeded(1), cpu=unanswered),
        Settings(confirms_reads=False),
        deadline,
    )
    rows, complaints = recording.answers, recording.complaints
    if not recording.dump.header.mappings:
        raise ToolFailure(recording.dump.header.reasons[0].message)
    # The table has one answer for all subleaves of a leaf that has none.
    answers: Answers = {(row[0], detail): tuple(row[2:]) for row in rows for detail in (row[1], ANY_DETAIL)}
    features = set(family.features_in(answers))
    # QEMU leaves out what it cannot emulate, but the CPU that the user named has it.
    if name.partition(",")[0] == NEWEST:
        features.update(each for each, feature in family.features.items() if not feature.is_emulated)
    dropped = re.findall(r"requested feature: \S*\.([\w-]+) \[bit", "\n".join(complaints))
    features.update(filter(family.features.__contains__, dropped))
    return Model(frozenset(features), family.identity_in(answers))
