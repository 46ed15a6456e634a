"""Runs clang, with the same reading of C for the proof as for the native replay."""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vestigia_nix import files, tools
from vestigia_nix.deadline import Deadline, OutOfTime
from vestigia_nix.errors import Refused, ToolFailure
from vestigia_nix.files import INCLUDE_DIR

MOST_IR_BYTES = 64 << 20
_CHECKS = ("shift", "integer-divide-by-zero", "array-bounds", "bool", "vla-bound", "builtin")
# Freestanding code defines these itself, and clang would not call its versions.
_REPLACEABLE = ("memcpy", "memmove", "memset", "memcmp", "bcmp", "bzero", "strlen")
# No optimiser may run, since it would assume away the undefined behaviour that we look for. Sanitizer checks make
# arithmetic faults explicit branches, even in constant expressions, and lifetime markers say where each scope ends.
_TO_IR = (
    *("-S", "-emit-llvm", "-o", "-", "-fno-discard-value-names", "-fsanitize-minimal-runtime"),
    *("-Xclang", "-disable-llvm-passes", "-Xclang", "-fsanitize-address-use-after-scope"),
)


@dataclass(frozen=True)
class Build:
    """The law's file first, then the code under test, and the user's flags for all of them."""

    sources: Sequence[Path]
    flags: Sequence[str]
    deadline: Deadline

    @property
    def wraps(self) -> bool:
        """Whether the flags give signed overflow a meaning. As in clang, -f[no-]wrapv outranks the other pair."""
        for on, off in (("-fwrapv", "-fno-wrapv"), ("-fno-strict-overflow", "-fstrict-overflow")):
            if given := [flag for flag in self.flags if flag in (on, off)]:
                return given[-1] == on
        return False

    @property
    def arithmetic_checks(self) -> str:
        return ",".join(_CHECKS if self.wraps else ("signed-integer-overflow", *_CHECKS))

    def clang(self, *arguments: str | Path) -> tools.Finished:
        ours = ["-O0", "-g", "-w", "-UNDEBUG", "-fdebug-compilation-dir=.", "-fno-sanitize-recover=all"]
        ours.append("-fbracket-depth=4096")  # Generated C can be deeper than clang's 256, and gcc has no limit.
        ours += [f"-fno-builtin-{name}" for name in _REPLACEABLE]
        command = [tools.find("clang"), *self.flags, "-idirafter", INCLUDE_DIR, *ours, *arguments]
        # nixpkgs' wrapper would add -fno-strict-overflow and zero every local, which hides faults.
        return self.run(command, os.environ | {"NIX_HARDENING_ENABLE": ""})

    def run(self, command: tools.Command, environment: dict[str, str]) -> tools.Finished:
        done = tools.run(command, timeout=self.deadline.left, env=environment)
        if done.status is None:
            raise OutOfTime
        return done

    def to_ir(self, source: Path) -> str:
        source.open("rb").close()  # The system's message for a missing file is plainer than clang's.
        with tempfile.TemporaryDirectory(prefix="vestigia-") as scratch:
            rule = Path(scratch, "rule")
            done = self.clang(*_TO_IR, "-MD", "-MF", rule, f"-fsanitize={self.arithmetic_checks}", *as_c(source))
            files.inputs.update(_prerequisites(rule) if rule.exists() else ())
        message = done.stderr.decode(errors="replace").rstrip()
        if done.status == 1 and "PLEASE submit a bug report" not in message:
            raise Refused(f"{source} does not compile:\n{message}")
        if done.status:
            raise ToolFailure(f"clang crashed on {source}:\n{message[:2000]}")
        if len(done.stdout) > MOST_IR_BYTES:
            raise Refused(f"{source} compiles to more than the limit of {MOST_IR_BYTES:,} bytes of LLVM IR")
        return done.stdout.decode(errors="replace")


def _prerequisites(rule: Path) -> list[Path]:
    """The files that clang read, from the rule that it wrote for make."""
    words = re.findall(r"(?:\\[ #]|\S)+", os.fsdecode(rule.read_bytes()))
    return [Path(re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)) for word in words[1:]]


def as_c(*sources: Path) -> list[str]:
    """Arguments that clang takes for C files, whatever their names begin or end with."""
    return ["-x", "c", *(re.sub(r"^(?=[-@])", "./", str(source)) for source in sources)]
