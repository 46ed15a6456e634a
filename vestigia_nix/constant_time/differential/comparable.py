"""Refuses runs that would differ for a reason other than their secrets."""

import os
from collections.abc import Callable
from pathlib import Path

from vestigia_nix.constant_time.differential.dump import Dump, Header
from vestigia_nix.errors import Refused

_SETTINGS: dict[str, Callable[[Header], object]] = {
    "were made by different versions of vestigia (dump format)": lambda run: run.version,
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


class OtherLayout(Refused):
    """The runs were made rightly, but the harness put its libraries or its stack elsewhere."""


def require_comparable(first: Dump, other: Dump) -> None:
    names = f"the runs {first.name} and {other.name}"
    for complaint, aspect in _SETTINGS.items():
        if (our_value := aspect(first.header)) != (their_value := aspect(other.header)):
            raise Refused(f"{names} {complaint}: {our_value} and {their_value}")
    if not (first.header.secret_marks and other.header.secret_marks):
        return
    ours = {mapping.path: mapping for mapping in first.header.mappings if mapping.path}
    by_digest = {mapping.digest: mapping for mapping in ours.values()}
    by_name = {Path(path).name: mapping for path, mapping in ours.items()}
    for theirs in other.header.mappings:
        name = Path(theirs.path).name
        counterpart = by_digest.get(theirs.digest) or by_name.get(name)
        if counterpart and counterpart.digest != theirs.digest:
            raise Refused(f"{names} loaded different builds of {name}")
        biases = {
            mapping.start - mapping.offset for mapping in first.header.mappings if mapping.digest == theirs.digest
        }
        if counterpart and theirs.start - theirs.offset not in biases:
            raise OtherLayout(f"{names} differ in layout: {name} lay at different addresses")
    if first.header.entry_stack != other.header.entry_stack:
        raise OtherLayout(f"{names} differ in layout: the stack started at different addresses")


def require_repeat(first: Dump, control: Dump) -> None:
    if (control.header.arguments, control.header.is_mutated) != (first.header.arguments, first.header.is_mutated):
        raise Refused(f"the control {control.name} must repeat the arguments of the first run, {first.name}")
