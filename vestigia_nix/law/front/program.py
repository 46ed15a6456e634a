"""Translation units linked as one program, with the parts of our runtime that they need."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from vestigia_nix import tools
from vestigia_nix.errors import Refused
from vestigia_nix.law.front import longjmp, lowering, members, parameters, scheduling, sequencing
from vestigia_nix.law.front.clang import RUNTIME_DIR, Build, Unit
from vestigia_nix.law.front.function import Function
from vestigia_nix.law.front.ir import Blocks, Signature, Unsupported
from vestigia_nix.law.front.module import Module
from vestigia_nix.law.front.source import is_block

WRAPPED = "__wrap_"  # The runtime defines a library function under its name with this prefix.
LIBC, THREADS = RUNTIME_DIR / "libc.c", RUNTIME_DIR / "threads.c"
_WEAK = {"weak", "weak_odr", "linkonce", "linkonce_odr", "common", "available_externally"}
_STARTUP_SECTION = re.compile(r'section "\.(preinit_array|init_array|fini_array|ctors|dtors)')
Symbol = tuple[Module, str]


def compile_program(build: Build, *, malloc_succeeds: bool = False) -> "Program":
    build.dialect(build.sources[0])  # Before the threads, which would each ask for it.
    with ThreadPoolExecutor(tools.cores()) as pool:
        program = Program(list(pool.map(build.to_ir, build.sources)), malloc_succeeds=malloc_succeeds)
    if any(name.startswith("pthread_") for name in program.undefined):
        program.link_runtime(THREADS, build.to_ir(THREADS))
    if program.undefined.keys() & set(re.findall(rf"{WRAPPED}(\w+)\(", LIBC.read_text())):
        program.link_runtime(LIBC, build.to_ir(LIBC))
    return program


class Program:
    def __init__(self, units: Sequence[Unit], *, malloc_succeeds: bool = False) -> None:
        self.modules: list[Module] = []
        self.exports: dict[str, Module] = {}
        self.runtime: list[Path] = []
        self._strong: set[str] = set()
        for unit in units:
            self._link(Module(unit, self._lower))
        if "main" not in self.exports or "main" not in self.exports["main"].definitions:
            raise Refused("a law needs a function main, and none of the source files defines one")
        self.law = self.exports["main"]
        self.target = self.law.target
        if any(module.target.layout != self.target.layout for module in self.modules):
            raise Refused("the source files are compiled for different targets")
        # By SV-COMP's rules, abort() ends a run and malloc() succeeds.
        self.sv_comp = any("reach_error" in module.definitions for module in self.modules)
        self.malloc_succeeds = malloc_succeeds or self.sv_comp
        self.mentions: dict[Symbol, list[Symbol]] = {}  # For all that main may use, what each part uses in turn.
        self.undefined: dict[str, list[Symbol]] = {}  # What none of the user's files defines, with its users.
        self._follow((self.law, "main"))

    def _link(self, module: Module) -> None:
        self.modules.append(module)
        for name, words in module.linkages.items():
            if words & {"internal", "private", "appending"}:
                continue
            if words & _WEAK or module.is_runtime:
                self.exports.setdefault(name, module)
            elif name in self._strong:
                raise Refused(f"{name} is defined in more than one of the source files")
            else:
                self._strong.add(name)
                self.exports[name] = module

    def link_runtime(self, source: Path, unit: Unit) -> None:
        self.runtime.append(source)
        self._link(Module(unit, self._lower, is_runtime=True))

    def _follow(self, start: Symbol) -> None:
        waiting = [start]
        while waiting:
            if (user := waiting.pop()) not in self.mentions:
                self.mentions[user] = []
                for name in user[0].mentions(user[1]):
                    if owner := self.owner(user[0], name):
                        self.mentions[user].append((owner, name))
                    else:
                        self.undefined.setdefault(name, []).append(user)
                waiting += self.mentions[user]

    def _lower(self, module: Module, name: str, signature: Signature, blocks: Blocks) -> None:
        if module.is_runtime:
            return
        lowering.end_scopes(module, blocks)
        lowering.seal_constants(module, blocks)
        lowering.mark_undefined_constants(module, name, blocks)
        members.confine_members(module, self.layouts(module), blocks)
        lowering.mark_restricts(module, blocks)
        sequencing.check_sequencing(module, blocks)
        declaring = [each for each in self.modules if self.owner(each, name) is module]
        parameters.check_static_bounds(declaring, module, name, signature, blocks)
        is_main = module is self.law and name == "main"
        if is_main and not self.sv_comp:
            lowering.check_status(blocks)
        if self.has_threads:
            scheduling.add_yields(self, module, blocks, is_main=is_main)
        if self.undefined.keys() & (longjmp.LONGJMP | longjmp.SETJMP):
            longjmp.lower(signature, blocks, lambda callee: self._may_jump(module, callee))

    def _may_jump(self, user: Module, callee: str | None) -> bool:
        return not callee or callee in longjmp.LONGJMP or (self.owner(user, callee), callee) in self._jumping

    @cached_property
    def _jumping(self) -> set[Symbol]:
        """The functions that may end by a longjmp: they call it, another of these, or through a pointer."""
        found = {user for name in longjmp.LONGJMP for user in self.undefined.get(name, ())}
        functions = [(module, name) for module, name in self.mentions if name in module.definitions]
        found |= {(module, name) for module, name in functions if longjmp.INDIRECT_CALL.search(module.body(name))}
        while more := {user for user in functions if user not in found and not found.isdisjoint(self.mentions[user])}:
            found |= more
        return found

    def owner(self, user: Module, name: str) -> Module | None:
        """The module whose definition the name stands for, where `user` mentions it."""
        return user if user.linkages.get(name, set()) & {"internal", "private"} else self.exports.get(name)

    def layouts(self, user: Module) -> members.Layouts:
        return lambda name: owner.layout_of(name) if (owner := self.owner(user, name)) else None

    def is_in_runtime(self, name: str) -> bool:
        return name not in self.exports and WRAPPED + name in self.exports and self.exports[WRAPPED + name].is_runtime

    def function(self, user: Module, name: str) -> tuple[Module, Function] | None:
        if not self.owner(user, name) and self.is_in_runtime(name):
            name = WRAPPED + name
        module = self.owner(user, name)
        return (module, module.function(name)) if module and name in module.definitions else None

    @property
    def has_threads(self) -> bool:
        return "pthread_create" in self.undefined and THREADS in self.runtime

    @property
    def tries_locks(self) -> bool:
        return any(re.fullmatch(r"pthread_\w+_try\w*lock", name) for name in self.undefined)

    def check_outside_functions(self) -> None:
        """Raises `Unsupported` for what affects every run, though no function shows it."""
        for module in self.modules:
            for name, text in module.global_texts.items():
                if name in ("llvm.global_ctors", "llvm.global_dtors") or _STARTUP_SECTION.search(text[-200:]):
                    raise Unsupported("a constructor or destructor")
            for constant in module.unit.undefined_constants:
                group = module.source.outermost(constant.position)
                if not group.outer or not is_block(group):
                    raise Unsupported(lowering.described(module, constant))

    def declarations(self) -> dict[str, str]:
        """The functions that no module defines, each with the text of its return type."""
        pattern = re.compile(r"^declare (?:!dbg !\d+ )?([^@\n]*)@(\w+)\(", re.MULTILINE)
        found = {name: returns for module in self.modules for returns, name in pattern.findall(module.text)}
        return {name: returns for name, returns in found.items() if name not in self.exports}
