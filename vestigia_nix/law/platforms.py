"""Where a failing run is replayed: on this machine, under QEMU, or on this machine with the target's data model."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vestigia_nix import tools
from vestigia_nix.errors import MissingTool
from vestigia_nix.law.front.clang import Build
from vestigia_nix.law.front.program import Program

_ALL_SANITIZERS = frozenset(("undefined", "address", "memory", "thread"))
_X86_32_SANITIZERS = frozenset(("undefined", "address"))
_FOR_THE_TARGET = re.compile(r"--target=.*|-m(?!llvm).*|--sysroot=.*|-nostd.*")


class Platform(NamedTuple):
    sanitizers: frozenset[str]  # Those that clang has a runtime for.
    adapt: Callable[[Sequence[str]], list[str]] = list  # Turns the user's flags into those for this platform.
    emulator: tuple[str, ...] = ()


def platforms(program: Program, build: Build) -> Iterator[Platform]:
    """The most faithful first."""
    target, host = program.target, os.uname().machine
    is_linux = "linux" in target.triple and "musl" not in target.triple
    if is_linux and (target.family, host) in ((host, host), ("i386", "x86_64")):
        yield Platform(_ALL_SANITIZERS if target.pointer_size == 8 else _X86_32_SANITIZERS)
        return
    if is_linux and (tool := f"qemu-{target.family}") in tools.TOOLS:
        with suppress(MissingTool):
            libc = build.clang(*build.flags_for(build.sources[0]), "-print-file-name=libc.so.6").stdout
            root = Path(os.fsdecode(libc.strip())).resolve().parents[1]
            yield Platform(frozenset(), emulator=(str(tools.find(tool)), "-L", str(root)))
    if target.data_model == "LP64" or (target.data_model == "ILP32" and host == "x86_64"):
        model = ["-funsigned-char" if program.law.unit.dialect.unsigned_char else "-fsigned-char"]
        if target.pointer_size == 4:
            model += ["-m32", "-malign-double"] if target.alignment("i", 64) == 8 else ["-m32"]
        sanitizers = _ALL_SANITIZERS if target.pointer_size == 8 else _X86_32_SANITIZERS
        yield Platform(sanitizers, lambda flags: [*_for_any_target(flags), *model])


def _for_any_target(flags: Sequence[str]) -> Iterator[str]:
    words = iter(flags)
    for flag in words:
        if flag in ("-target", "--sysroot"):
            next(words, None)
        elif not _FOR_THE_TARGET.fullmatch(flag):
            yield flag
