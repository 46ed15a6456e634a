"""Refuses runs that would differ for a reason other than their secrets."""

import os
from collections.abc import Callable
from pathlib import Path

from vestigia_nix.constant_time.differential.dump import Dump, Header
from vestigia_nix.errors import Refused

_SETTINGS: dict[str, Callable[[Header], object]] = {
    "are of different programs, or builds (SHA-256)": lambda run: run.digest[:12],
    "had different CPU models": lambda run: run.cpu,
    "had different contracts": lambda run: run.contract,
    "were made by different versions of QEMU": lambda run: run.qemu,
    "have different numbers of arguments": lambda run: len(run.arguments),
    "have arguments of different lengths, which moves the stack; pad them": lambda run: [
        len(os.fsencode(argument)) for argument in run.arguments
    ],
    "ran the program by paths of different lengths, which moves the stack": lambda run: len(os.fsencode(run.program)),
    "had environments of different sizes (variables, bytes), which moves the stack": lambda run: run.environment,
}
_LAYOUT: dict[str, Callable[[Header], object]] = {
    "differ in layout: the stack started at different addresses": lambda run: hex(run.entry_stack),
    "differ in layout: the first secret lay at different addresses": lambda run: hex(run.first_secret),
}


def _refuse_differences(first: Dump, other: Dump, aspects: dict[str, Callable[[Header], object]]) -> None:
    for complaint, aspect in aspects.items():
        if (ours := aspect(first.header)) != (theirs := aspect(other.header)):
            raise Refused(f"the runs {first.name} and {other.name} {complaint}: {ours} and {theirs}")


def require_comparable(first: Dump, other: Dump) -> None:
    _refuse_differences(first, other, _SETTINGS)
    if not (first.header.secret_marks and other.header.secret_marks):
        return
    ours = {mapping.path: mapping for mapping in first.header.mappings if mapping.path}
    by_digest = {mapping.digest: mapping for mapping in ours.values()}
    by_name = {Path(path).name: mapping for path, mapping in ours.items()}
    for theirs in other.header.mappings:
        name = Path(theirs.path).name
        twin = by_digest.get(theirs.digest) or by_name.get(name)
        if twin and twin.digest != theirs.digest:
            raise Refused(f"the runs {first.name} and {other.name} loaded different builds of {name}")
        biases = {
            mapping.start - mapping.offset for mapping in first.header.mappings if mapping.digest == theirs.digest
        }
        if twin and theirs.start - theirs.offset not in biases:
            raise Refused(f"the runs {first.name} and {other.name} differ in layout: {name} lay at different addresses")
    _refuse_differences(first, other, _LAYOUT)


def require_repeat(first: Dump, control: Dump) -> None:
    if (control.header.arguments, control.header.is_mutated) != (first.header.arguments, first.header.is_mutated):
        raise Refused(f"the control {control.name} must repeat the arguments of the first run, {first.name}")
