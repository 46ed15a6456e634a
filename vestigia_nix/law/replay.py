"""Writes a failing run as C, and sees the natively compiled law fail on it."""

import os
import re
import shlex
import signal
from functools import cached_property
from itertools import groupby
from pathlib import Path
from string import Template
from typing import Literal, NamedTuple

from vestigia_nix.errors import ToolFailure
from vestigia_nix.law.encoding import buffers, library
from vestigia_nix.law.encoding.instructions import SPURIOUS
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.front import claims
from vestigia_nix.law.front.clang import RUNTIME_DIR, Build, as_c
from vestigia_nix.law.front.program import LIBC, THREADS, Program
from vestigia_nix.law.front.scheduling import STALLS
from vestigia_nix.law.logic.term import FALSE
from vestigia_nix.law.platforms import Platform, platforms
from vestigia_nix.law.search.run import Input, Jump, Run

_MOST_INSTRUCTIONS = 3_000_000_000  # About a second, natively.
_COST_OF_THREADS = 1000  # Each turn of a thread takes the kernel's help.
_TEMPLATE = Path(__file__).with_name("replay.c")
_STATED = {
    Fault.ASSERTION: r"an assertion fails|Assertion .* failed",
    Fault.INVARIANT: "a written invariant is false",
    Fault.ABORT: "",
    Fault.EXIT: "",
}
_ARITHMETIC = (Fault.OVERFLOW, Fault.SHIFT, Fault.DIVISION)
_REPORTED = r"runtime error|Sanitizer: (?!stack-overflow|CHECK|out of memory|allocation-size)[\w -]+"
_OPTIONS = "abort_on_error=1:symbolize=0:detect_leaks=0:detect_stack_use_after_return=1:allocator_may_return_null=1"
_WATCH = Template("""void $name(const unsigned char *tuple, size_t size, int line)
{
	static const unsigned char watched[] = { $watched }, mask[] = { $mask };
	static int seen;

	if (line != $line || size != sizeof watched)
		return;
	for (size_t at = 0; at < size; at++)
		if ((tuple[at] & mask[at]) != watched[at])
			return;
	expect(!seen++, "an assertion fails: the same value is used twice");
}""")
_ATOMICS_ALONE = ("memory-accesses", "func-entry-exit", "memintrinsics")  # What to leave out of the instrumentation.
_UPDATES = (f"fetch_{op}" for op in ("add", "sub", "and", "or", "xor", "nand"))
_ATOMICS = ("load", "store", "exchange", "compare_exchange_val", *_UPDATES)
_GUESSED = (
    "(a formatted",
    "(a length of formatted",
    "(the result of",
    "__builtin_constant_p",
)  # Inputs that stand for what is fixed.


class Confirmation(NamedTuple):
    """`inputs`: the native law drew exactly the run's inputs, but nothing there can see such a fault."""

    by: Literal["native", "inputs", "solver"]
    sanitizer: str | None = None


def _comment(text: str) -> str:
    return re.sub(r"[^ -~]|\\|(?<=\*)/|(?<=/)\*", "?", text)


def _as_jump(step: Input | Jump) -> Jump | None:
    return step if isinstance(step, Jump) else None


class Replay:
    def __init__(self, run: Run, program: Program, build: Build) -> None:
        assert run.failure
        self.run, self.program, self.build, self.fault = run, program, build, run.failure.fault
        self.inputs = [i for step in run.steps for i in (step.inputs if isinstance(step, Jump) else [step])]
        self.starves = any(i.draw.name.text == buffers.ALLOCATION and i.value for i in self.inputs)
        self.compares = any(i.draw.name.text == buffers.MAGNITUDE for i in self.inputs)
        self.is_unseen = run.failure.visible is FALSE

    @cached_property
    def platforms(self) -> list[Platform]:
        return list(platforms(self.program, self.build))

    @property
    def is_out_of_reach(self) -> bool:
        """It is too long, or needs a choice of the machine's that we cannot force."""
        cost = self.run.jumped_instructions * (_COST_OF_THREADS if self.program.has_threads else 1)
        return cost > _MOST_INSTRUCTIONS or any(i.draw.name.text in (SPURIOUS, STALLS) and i.value for i in self.inputs)

    @property
    def sanitizer(self) -> str | None:
        if self.fault in _STATED:
            return None
        special = {Fault.UNINITIALISED: "memory", Fault.RACE: "thread"}
        return "undefined" if self.fault in _ARITHMETIC else special.get(self.fault, "address")

    def _sanitizer_on(self, platform: Platform) -> str | None:
        """Without a runtime, the checks of arithmetic can still trap."""
        return self.sanitizer if self.sanitizer in platform.sanitizers | {"undefined"} else None

    def _compile_flags(self, source: Path, platform: Platform) -> list[str]:
        flags = [*platform.adapt(self.build.flags_for(source)), *self.build.overrides(source), "-w"]
        sanitizer, checks = self._sanitizer_on(platform), self.build.checks(source)
        if sanitizer == "memory":
            flags += ["-fsanitize=memory", "-fsanitize-coverage=func,trace-loads"]
        elif sanitizer == "thread":
            flags.append("-fsanitize=thread")
        elif sanitizer == "address":
            alignment = ",alignment" if self.build.dialect(source).needs_alignment else ""
            flags.append(f"-fsanitize={checks},address,null,pointer-overflow,unreachable{alignment}")
        elif sanitizer:
            flags += [f"-fsanitize={checks}", *([] if platform.sanitizers else [f"-fsanitize-trap={checks}"])]
        if self.program.has_threads and sanitizer != "thread":
            flags += ["-Xclang", "-fsanitize=thread"]
            flags += [word for part in _ATOMICS_ALONE for word in ("-mllvm", f"-tsan-instrument-{part}=0")]
        return flags

    def _link_flags(self, platform: Platform) -> list[str]:
        """Functions that the run does not call may be missing, as they were for the search."""
        flags = ["-no-pie", "-Wl,--unresolved-symbols=ignore-all"]
        if "reach_error" in self.program.exports:
            flags.append("-Wl,-z,muldefs")
        wrapped = [name for name in self.program.undefined if self.program.is_in_runtime(name)]
        if self.starves:
            wrapped += ["malloc", "calloc", "aligned_alloc"]
        if THREADS in self.program.runtime:
            wrapped += ["main", "exit", "pthread_create"]
        if self._sanitizer_on(platform) == "thread":
            wrapped += [f"__tsan_atomic{bits}_{name}" for bits in (8, 16, 32, 64) for name in _ATOMICS]
        return [*flags, "-Wl," + ",".join(f"--wrap={name}" for name in sorted(set(wrapped)))] if wrapped else flags

    def _commands(self, platform: Platform, replay: Path, folder: Path) -> list[list[str]]:
        """Clang's arguments. The last command links, and is the only one if all the files have the same flags."""
        law = self._compile_flags(self.build.sources[0], platform)
        commands, together, objects = [], [replay], []
        for number, source in enumerate(self.build.sources):
            if (flags := self._compile_flags(source, platform)) == law:
                together.append(source)
            else:
                objects.append(str(folder / f"replay-{number}.o"))
                commands.append([*flags, "-c", *as_c(source), "-o", objects[-1]])
        return [*commands, [*law, *self._link_flags(platform), *objects, *as_c(*together)]]

    def source(self, name: str, platform: Platform | None = None) -> str:
        platform = platform or next(iter(self.platforms), Platform(frozenset()))
        inputs, stretches = [], []
        for jumped, steps in groupby(self.run.steps, _as_jump):
            drawn = jumped.inputs if jumped else [step for step in steps if isinstance(step, Input)]
            drawn = [i for i in drawn if i.draw.size and (self.starves or i.draw.name.text != buffers.ALLOCATION)]
            if drawn:
                stretches.append(f"\t{{ {len(drawn)}, {jumped.rounds if jumped else 1}u }},")
                inputs += [
                    f"\t{{ {value:#x}u, {draw.size} }}, /* {_comment(f'{draw.name.text}, {draw.site.place}')} */"
                    for draw, value in drawn
                ]
        commands = (shlex.join(["clang", *words]) for words in self._commands(platform, Path(name), Path()))
        sanitizer = self._sanitizer_on(platform)
        return Template(_TEMPLATE.read_text()).substitute(
            command=" && ".join(f'{_comment(command)} -I"$(vestigia include-dir)"' for command in commands),
            inputs="\n".join(inputs),
            stretches="\n".join(stretches),
            functions="\n".join(self._functions()),
            starves=int(self.starves),
            compares=int(self.compares),
            checks_loads=int(sanitizer == "memory"),
            goes_unseen=int(self.is_unseen or sanitizer != self.sanitizer),
            threads=self._threads(finds_races=sanitizer == "thread") if THREADS in self.program.runtime else "",
            libc=LIBC.read_text() if LIBC in self.program.runtime else "",
        )

    def _threads(self, *, finds_races: bool) -> str:
        tries = self.program.tries_locks
        head = f"#include <sys/syscall.h>\n#define FINDS_RACES {finds_races:d}\n#define TRIES_LOCKS {tries:d}\n"
        return "\n".join([head, THREADS.read_text(), (RUNTIME_DIR / "scheduler.c").read_text()])

    def _functions(self) -> list[str]:
        found = []
        for name, returns in sorted((self.program.declarations() | {"reach_error": ""}).items()):
            width = re.search(r"\bi(1|8|16|32|64) $", returns)
            if name in ("reach_error", "__VERIFIER_error"):
                found.append(f'void {name}(void) {{ expect(0, "an assertion fails"); }}')
            elif name in (*claims.ASSERTIONS, claims.INVARIANT):
                message = _STATED[Fault.INVARIANT] if name == claims.INVARIANT else "an assertion fails"
                found.append(f'void {name}(int holds) {{ expect(holds, "{message}"); }}')
            elif name in library.ASSUMPTIONS and not self.program.is_in_runtime(name):
                found.append(f"void {name}(int holds) {{ if (!holds) exit(0); }}")
            elif name == claims.USE:
                found.append(self._use())
            elif name == "nondet_bytes":
                found.append("void nondet_bytes(unsigned char *to, size_t size) { fill(to, size); }")
            elif library.DRAW.fullmatch(name) and width:
                type_ = "_Bool" if width[1] == "1" else f"{'' if 'signext' in returns else 'u'}int{width[1]}_t"
                found.append(f"{type_} {name}(void) {{ return next().value; }}")
        return found

    def _use(self) -> str:
        """What `vestigia_unique` calls. It watches the one tuple that the run repeats, less its padding."""
        if not self.run.uses:
            return f"void {claims.USE}(const void *tuple, size_t size, int line) {{}}"
        watch = self.run.uses[0].use.watch
        value = sum(number << scalar.offset for scalar, number in zip(watch.scalars, self.run.repeated, strict=True))
        mask = sum(((1 << scalar.bits) - 1) << scalar.offset for scalar in watch.scalars)
        watched, kept = (", ".join(map(hex, number.to_bytes(watch.size, "little"))) for number in (value, mask))
        return _WATCH.substitute(name=claims.USE, watched=watched, mask=kept, line=watch.line)

    def confirm(self, scratch: Path, name: str) -> tuple[Confirmation, str] | None:
        """How the run was seen to fail, and its source for the user, under this name."""
        errors, followed, ran, looked = [], None, False, False
        for platform in self.platforms:
            source, binary = scratch / "replay.c", scratch / "replay"
            source.write_text(self.source(source.name, platform))
            *compiling, linking = self._commands(platform, source, scratch)
            built = (self.build.clang(*words) for words in (*compiling, [*linking, "-o", str(binary)]))
            if failed := next((each for each in built if each.status), None):
                errors.append(failed.stderr.decode(errors="replace")[-2000:])
                continue
            options = dict.fromkeys((f"{kind}SAN_OPTIONS" for kind in ("A", "M", "UB")), _OPTIONS)
            options["TSAN_OPTIONS"] = f"{_OPTIONS}:halt_on_error=1"
            done = self.build.run([*platform.emulator, binary], options | _libraries())
            said, sanitizer, ran = done.stderr[-100_000:].decode(errors="replace"), self._sanitizer_on(platform), True
            if self._shows_fault(done.status or 0, said, platform):
                return Confirmation("native", sanitizer), self.source(name, platform)
            looked |= sanitizer == self.sanitizer and not self.is_unseen
            if "all the inputs are drawn" in said:
                followed = followed or platform
        if not ran:
            reason = errors[0] if errors else f"nothing here can run code for {self.program.target.triple}"
            raise ToolFailure(f"a run seems to fail, but clang could not build its native replay:\n{reason}")
        guessed = any(not i.draw.size and i.draw.name.text.startswith(_GUESSED) for i in self.inputs)
        return (
            (Confirmation("inputs"), self.source(name, followed)) if followed and not looked and not guessed else None
        )

    def _shows_fault(self, status: int, said: str, platform: Platform) -> bool:
        if self.fault is Fault.EXIT:
            return status > 0
        if self.fault is Fault.ABORT:
            return -status in (signal.SIGABRT, signal.SIGILL, signal.SIGTRAP)
        if self.sanitizer and not platform.sanitizers:
            return -status in ((signal.SIGILL, signal.SIGTRAP) if self.sanitizer == "undefined" else (signal.SIGSEGV,))
        return status < 0 and bool(re.search(_STATED.get(self.fault, _REPORTED), said))


def _libraries() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
