"""Runs clang, with the same reading of C for the proof as for the native replay."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from vestigia_nix import files, tools
from vestigia_nix.deadline import Deadline, OutOfTime
from vestigia_nix.errors import Refused, ToolFailure
from vestigia_nix.files import INCLUDE_DIR
from vestigia_nix.law.front.constants import WARNINGS, UndefinedConstant, undefined_constants
from vestigia_nix.law.front.source import Source

MOST_IR_BYTES = 64 << 20
RUNTIME_DIR = Path(__file__).parent.with_name("runtime")
_CHECKS = ("shift", "integer-divide-by-zero", "array-bounds", "bool", "vla-bound", "builtin")
_NULL_CHECKS = ("nonnull-attribute", "returns-nonnull-attribute")
# Freestanding code defines these itself, and clang would not call its versions.
_REPLACEABLE = ("memcpy", "memmove", "memset", "memcmp", "bcmp", "bzero", "strlen")
# No optimiser may run, since it would assume away the undefined behaviour that we look for. -O1 only makes clang state
# the type of each access. Sanitizer checks make arithmetic faults explicit branches, even in constant expressions.
_TO_IR = (
    *("-O1", "-isystem", str(RUNTIME_DIR / "include"), "-fno-discard-value-names", "-fsanitize-minimal-runtime"),
    *("-Xclang", "-disable-llvm-passes", "-Xclang", "-fsanitize-address-use-after-scope"),
    *("-Dno_sanitize(...)=unused", "-D__no_sanitize__(...)=unused"),  # No function may switch the checks off.
)
# These would hide clang's warnings from us, stop at them, or rename the files that reports point to.
_DROPPED = re.compile(r"-w|--no-warnings|-Werror.*|-pedantic-errors|-f(debug|file)-prefix-map=.*")
_OTHER_LANGUAGES = {".rs": "Rust"} | dict.fromkeys((".cc", ".cpp", ".cxx", ".c++", ".C", ".hpp", ".hh"), "C++")
_WITH_COLUMNS = ("-fno-color-diagnostics", "-fdiagnostics-show-option", "-fshow-column", "-gcolumn-info")
_AS_PREPROCESSED = ("-Qunused-arguments", "-Xclang", "-undef")  # Or macros such as `unix` would expand a second time.
_UNKNOWN_FLAG = re.compile(r"error: (?:unknown argument:?|unsupported option) '([^']+)'")


class Dialect(NamedTuple):
    """What the flags make of C."""

    wraps: bool = False  # Signed overflow has a meaning.
    level: str = "0"  # Of optimisation, as after -O.
    needs_alignment: bool = True
    unsigned_char: bool = False
    trusts_nonnull: bool = True  # The attribute, which memcpy has too, lets a compiler drop later tests for null.


class Unit(NamedTuple):
    """A compiled source file."""

    ir: str
    dialect: Dialect
    undefined_constants: list[UndefinedConstant]
    source: Source


@dataclass(frozen=True, eq=False)
class Build:
    """The law's file first, then the code under test."""

    sources: Sequence[Path]
    flags: Sequence[str]  # The user's, for all the files.
    deadline: Deadline
    project_flags: Mapping[Path, Sequence[str]] = field(default_factory=dict)  # From a compilation database.
    unknown_flags: dict[str, None] = field(default_factory=dict)  # The project's that clang lacks, once they are met.

    def flags_for(self, source: Path) -> list[str]:
        """The runtime's files take only the law's flags that choose the machine."""
        if source not in self.sources:
            machine = re.findall(
                r"(?:^|\0)(-target\0[^\0]*|--target=[^\0]*|-m(?!llvm)[^\0]*)",
                "\0".join(self.flags_for(self.sources[0])),
            )
            return [flag.replace("-target\0", "--target=") for flag in machine]
        project = [flag for flag in self.project_flags.get(source, ()) if flag not in self.unknown_flags]
        return [flag for flag in (*project, *self.flags) if not _DROPPED.fullmatch(flag)]

    def dialect(self, source: Path) -> Dialect:
        flags = [flag for flag in self.flags_for(source) if not flag.startswith(("-D", "-I"))]
        return _dialect(self, tuple(flags)) if flags else Dialect(unsigned_char=os.uname().machine != "x86_64")

    def checks(self, source: Path) -> str:
        dialect = self.dialect(source)
        checks = _CHECKS + _NULL_CHECKS if dialect.trusts_nonnull else _CHECKS
        return ",".join(checks if dialect.wraps else ("signed-integer-overflow", *checks))

    def overrides(self, source: Path) -> list[str]:
        """Flags that follow the user's. Whatever -O we pick, the source sees the macro that the user's would set."""
        flags = ["-O0", "-g", "-fno-sanitize=all", "-fno-sanitize-recover=all", "-U_FORTIFY_SOURCE", "-D__NO_INLINE__"]
        level = self.dialect(source).level
        flags.append("-U__OPTIMIZE__" if level == "0" else "-D__OPTIMIZE__")
        flags += ["-D__OPTIMIZE_SIZE__"] if level in ("s", "z") else []
        flags.append("-fbracket-depth=4096")  # Generated C can be deeper than clang's 256, and gcc has no limit.
        return flags + [f"-fno-builtin-{name}" for name in _REPLACEABLE]

    def clang(self, *arguments: str | Path) -> tools.Finished:
        command = [tools.find("clang"), *arguments, "-idirafter", INCLUDE_DIR, "-fdebug-compilation-dir=."]
        # nixpkgs' wrapper would add -fno-strict-overflow and zero every local, which hides faults.
        return self.run(command, os.environ | {"NIX_HARDENING_ENABLE": ""})

    def run(self, command: tools.Command, environment: dict[str, str]) -> tools.Finished:
        done = tools.run(command, timeout=self.deadline.left, env=environment)
        if done.status is None:
            raise OutOfTime
        return done

    def to_ir(self, source: Path) -> Unit:
        source.open("rb").close()  # The system's message for a missing file is plainer than clang's.
        if language := _OTHER_LANGUAGES.get(source.suffix):
            raise Refused(f"{source} is {language}, and laws are proved for C only")
        dialect = self.dialect(source)
        flags = [*self.flags_for(source), *self.overrides(source), *_TO_IR, "-o", "-", *_WITH_COLUMNS]
        checks = f"-fsanitize={self.checks(source)}"  # Kept from the preprocessor, or __has_feature would show it.
        if source not in self.sources:
            flags += ["-ffreestanding", "-fno-strict-aliasing"]
        with tempfile.TemporaryDirectory(prefix="vestigia-") as scratch:
            rule, expanded = Path(scratch, "rule"), Path(scratch, "source.i")

            def compile_text(text: str) -> tools.Finished:
                expanded.write_bytes(text.encode("latin-1"))
                return self.clang(*flags, checks, *WARNINGS, *_AS_PREPROCESSED, "-S", "-emit-llvm", expanded)

            done = self.clang(*flags, "-w", "-E", "-MD", "-MF", rule, *as_c(source))
            files.inputs.update(_prerequisites(rule) if rule.exists() else ())
            preprocessed = Source(done.stdout)
            done = done if done.status else compile_text(preprocessed.text)
            message = done.stderr.decode(errors="replace").rstrip()
            if done.status == 1 and "PLEASE submit a bug report" not in message:
                errors = self.clang(*flags, "-w", "-S", "-emit-llvm", *as_c(source)).stderr.decode(errors="replace")
                raise Refused(f"{source} does not compile as C:\n{errors.rstrip() or message}")
            if done.status:
                raise ToolFailure(f"clang crashed on {source}:\n{message[:2000]}")
            if len(done.stdout) > MOST_IR_BYTES:
                raise Refused(f"{source} compiles to more than the limit of {MOST_IR_BYTES:,} bytes of LLVM IR")
            undefined = undefined_constants(
                preprocessed, message, done.stdout, lambda text: compile_text(text).stdout, wraps=dialect.wraps
            )
        return Unit(done.stdout.decode(errors="replace"), dialect, undefined, preprocessed)


@cache
def _dialect(build: Build, flags: tuple[str, ...]) -> Dialect:
    """Clang's driver says which of several flags wins, since its versions differ in that."""
    plan = build.clang(*flags, "-###", "-c", "-x", "c", os.devnull).stderr.decode(errors="replace")
    if unknown := [flag for flag in _UNKNOWN_FLAG.findall(plan) if flag in flags and flag not in build.flags]:
        build.unknown_flags.update(dict.fromkeys(unknown))
        return _dialect(build, tuple(flag for flag in flags if flag not in unknown))
    levels = re.findall(r'"-O(\w*)"', plan)
    return Dialect(
        wraps='"-fwrapv"' in plan,
        level=levels[-1] if levels else "0",
        needs_alignment=not any(re.fullmatch(r"-fno-sanitize=(.*,)?alignment(,.*)?", flag) for flag in flags),
        unsigned_char='"-fno-signed-char"' in plan,
        trusts_nonnull='"-fno-delete-null-pointer-checks"' not in plan,
    )


def _prerequisites(rule: Path) -> list[Path]:
    """The files that clang read, from the rule that it wrote for make."""
    words = re.findall(r"(?:\\[ #]|\S)+", os.fsdecode(rule.read_bytes()))
    return [Path(re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)) for word in words[1:]]


def as_c(*sources: Path) -> list[str]:
    """Arguments that clang takes for C files, whatever their names begin or end with."""
    return ["-x", "c", *(re.sub(r"^(?=[-@])", "./", str(source)) for source in sources)]
