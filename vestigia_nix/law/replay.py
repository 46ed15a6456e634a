"""Writes a failing run as C, and sees the natively compiled law fail on it."""

import os
import re
import shlex
import signal
from itertools import groupby
from pathlib import Path
from string import Template

from vestigia_nix.errors import ToolFailure
from vestigia_nix.law.encoding import library
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.front.clang import Build, as_c
from vestigia_nix.law.front.module import Program
from vestigia_nix.law.search.run import Input, Jump, Run

MOST_INSTRUCTIONS = 3_000_000_000  # About a second, natively.
_TEMPLATE = Path(__file__).with_name("replay.c")
_STATED = {
    Fault.ASSERTION: r"an assertion fails|Assertion .* failed",
    Fault.INVARIANT: "a written invariant is false",
    Fault.ABORT: "",
}
_ARITHMETIC = (Fault.OVERFLOW, Fault.SHIFT, Fault.DIVISION)
_REPORTED = r"runtime error|Sanitizer: (?!stack-overflow|CHECK|out of memory|allocation-size)[\w -]+"
_OPTIONS = "abort_on_error=1:symbolize=0:detect_leaks=0:detect_stack_use_after_return=1:allocator_may_return_null=1"


def _comment(text: str) -> str:
    return re.sub(r"[^ -~]|\\|(?<=\*)/|(?<=/)\*", "?", text)


def _as_jump(step: Input | Jump) -> Jump | None:
    return step if isinstance(step, Jump) else None


class Replay:
    def __init__(self, run: Run, program: Program, build: Build) -> None:
        assert run.failure
        self.run, self.program, self.build, self.fault = run, program, build, run.failure.fault
        inputs = [i for step in run.steps for i in (step.inputs if isinstance(step, Jump) else [step])]
        self.starves = any(i.draw.name.text == library.ALLOCATION and i.value for i in inputs)
        self.compares = any(i.draw.name.text == library.MAGNITUDE for i in inputs)

    @property
    def sanitizer(self) -> str | None:
        if self.fault in _STATED:
            return None
        return (
            "undefined" if self.fault in _ARITHMETIC else "memory" if self.fault is Fault.UNINITIALISED else "address"
        )

    @property
    def flags(self) -> list[str]:
        """Functions that the run does not call may be missing, as they were for the search."""
        flags = ["-no-pie", "-Wl,--unresolved-symbols=ignore-all"]
        flags += ["-Wl,-z,muldefs"] * ("reach_error" in self.program.exports)
        flags += ["-Wl,--wrap=malloc,--wrap=calloc"] * self.starves
        if self.sanitizer == "memory":
            return [*flags, "-fsanitize=memory", "-fsanitize-coverage=func,trace-loads"]
        checks = self.build.arithmetic_checks + ",address,null,alignment,pointer-overflow,unreachable" * (
            self.sanitizer == "address"
        )
        return [*flags, f"-fsanitize={checks}"] if self.sanitizer else flags

    def source(self, name: str = "replay.c") -> str:
        inputs, stretches = [], []
        for jumped, steps in groupby(self.run.steps, _as_jump):
            drawn = jumped.inputs if jumped else [step for step in steps if isinstance(step, Input)]
            drawn = [i for i in drawn if i.draw.size and (self.starves or i.draw.name.text != library.ALLOCATION)]
            if drawn:
                stretches.append(f"\t{{ {len(drawn)}, {jumped.rounds if jumped else 1}u }},")
                inputs += [
                    f"\t{{ {value:#x}u, {draw.size} }}, /* {_comment(f'{draw.name.text}, {draw.site.place}')} */"
                    for draw, value in drawn
                ]
        command = ["clang", "-g", *self.build.flags, *self.flags, name, *map(str, self.build.sources)]
        return Template(_TEMPLATE.read_text()).substitute(
            command=_comment(shlex.join(command)),
            inputs="\n".join(inputs),
            stretches="\n".join(stretches),
            functions="\n".join(self._functions()),
            starves=int(self.starves),
            compares=int(self.compares),
            checks_loads=int(self.sanitizer == "memory"),
        )

    def _functions(self) -> list[str]:
        found = []
        for name, returns in sorted((self.program.declarations() | {"reach_error": ""}).items()):
            width = re.search(r"\bi(1|8|16|32|64) $", returns)
            if name in library.ERRORS:
                found.append(f'void {name}(void) {{ expect(0, "an assertion fails"); }}')
            elif name in (*library.ASSERTIONS, library.INVARIANT):
                message = _STATED[Fault.INVARIANT] if name == library.INVARIANT else "an assertion fails"
                found.append(f'void {name}(int holds) {{ expect(holds, "{message}"); }}')
            elif name in library.ASSUMPTIONS:
                found.append(f"void {name}(int holds) {{ if (!holds) exit(0); }}")
            elif name == "nondet_bytes":
                found.append("void nondet_bytes(unsigned char *to, size_t size) { fill(to, size); }")
            elif library.DRAW.fullmatch(name) and width:
                type_ = "_Bool" if width[1] == "1" else f"{'' if 'signext' in returns else 'u'}int{width[1]}_t"
                found.append(f"{type_} {name}(void) {{ return next().value; }}")
        return found

    def fails(self, scratch: Path) -> bool:
        source, binary = scratch / "replay.c", scratch / "replay"
        source.write_text(self.source())
        built = self.build.clang(*self.flags, *as_c(source, *self.build.sources), "-o", binary)
        if built.status:
            raise ToolFailure(
                f"clang could not build the native replay:\n{built.stderr.decode(errors='replace')[-2000:]}"
            )
        done = self.build.run(
            [binary], dict.fromkeys(("ASAN_OPTIONS", "MSAN_OPTIONS", "UBSAN_OPTIONS"), _OPTIONS) | _libraries()
        )
        assert done.status is not None
        if self.fault is Fault.ABORT:
            return -done.status in (signal.SIGABRT, signal.SIGILL, signal.SIGTRAP)
        said = re.search(_STATED.get(self.fault, _REPORTED), done.stderr[-100_000:].decode(errors="replace"))
        return done.status < 0 and bool(said)


def _libraries() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
