"""Finds what a law claims: the assertions that some run must reach for a pass to mean anything."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from vestigia_nix.law.front.flow import reachable, successors
from vestigia_nix.law.front.function import CLEANUP_SLOT, Function
from vestigia_nix.law.front.ir import Instruction, Place, Unsupported
from vestigia_nix.law.front.module import Module
from vestigia_nix.law.front.program import Program

C_ASSERT, COMPILED_OUT = "__vestigia_assert", "__vestigia_assert_compiled_out"
ASSERTIONS = ("gp_assert", "qp_assert", "__VERIFIER_assert", C_ASSERT)
INVARIANT = "vestigia_invariant"
ERRORS = ("reach_error", "__VERIFIER_error", "__assert_fail", "__assert_func")
ABORTS = ("abort", "llvm.trap")
USE = "vestigia_use"  # What `vestigia_unique` calls, with a struct of its arguments.
_CLAIMING = (*ASSERTIONS, USE, INVARIANT)
_CALL = re.compile(rf"(\w*)\s*\b({'|'.join(_CLAIMING)})\s*\((?:!!\()?(.{{0,80}})")
_NEVER_TRUE = re.compile(r'\s*(0\s*(\)|&&)|false\s*(\)|&&)|!\s*")')
_NULL_TEST = re.compile(r"\s*(?:\w+(?:\.|->))*(\w+)\s*(!=\s*\(+void\s*\*\)0\)\s*)?\)\)")
_STRING = re.compile(r"""(?<!')"(?:\\.|[^"\\])*\"""")
_WRITTEN_USE = re.compile(r"\bvestigia_unique\s*\(")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_SHORT_CIRCUIT = ("land.lhs.", "lor.lhs.")
_MID_STATEMENT = ("cont", "land.", "lor.", "cond.")
_DEEPEST = 4


class Claim(NamedTuple):
    function: str | None
    place: Place
    test: Instruction | None  # What a run must reach. None if the build left no code for it.
    suffices: bool = True  # It may be a law's only claim.


@cache
def claims_of(program: Program) -> list[Claim]:
    """The assertions of the file that defines main. If it has none, those of vestigia_law.h that main may use."""
    law, file = program.law, program.law.place_of("main").file
    own = [(law, name) for name in law.definitions if law.place_of(name).file == file]
    functions = list(_parsed(own))
    found = [claim for _, function in functions for claim in _claims_in(program, law, function)]
    found += _without_code(law, file, [function for _, function in functions])
    if any(claim.suffices for claim in found):
        return found
    users = [user for name in _CLAIMING if name != C_ASSERT for user in program.undefined.get(name, ())]
    for module, function in _parsed([user for user in dict.fromkeys(users) if user not in own]):
        found += [c for c in _claims_in(program, module, function) if c.test and c.test.callee not in (None, C_ASSERT)]
    return found


def copied_uses(program: Program) -> list[Place]:
    """The places at which a macro of the user's expands to `vestigia_unique`, if there are several.

    Each has its own history, though the user wrote one call and may expect them to share it.
    """
    users = _parsed(list(dict.fromkeys(program.undefined.get(USE, ()))))
    calls = {module.debug.place(i.location) for module, f in users for i in f.instructions if i.callee == USE}
    places = sorted(place for place in calls if place.file and place.line and Path(place.file).is_file())
    texts = {file: Path(str(file)).read_text(errors="replace") for file in {place.file for place in places}}
    lines = {file: text.split("\n") for file, text in texts.items()}
    hidden = [p for p in places if not _WRITTEN_USE.search("".join(lines[p.file][(p.line or 1) - 1 : p.line]))]
    written = sum(len(_WRITTEN_USE.findall(_COMMENT.sub("", text))) for text in texts.values())
    return hidden if len(hidden) > 1 and len(places) > written else []


def _parsed(symbols: list[tuple[Module, str]]) -> Iterator[tuple[Module, Function]]:
    for module, name in symbols:
        with suppress(Unsupported):
            yield from [(module, module.function(name))] if name in module.definitions else []


def _claims_in(program: Program, module: Module, function: Function) -> Iterator[Claim]:
    in_main = function.name == "main"
    for instruction in function.instructions:
        name, place = instruction.callee, module.debug.place(instruction.location)
        if name in _CLAIMING and not _is_false(instruction):
            if name != C_ASSERT or in_main or not _tests_pointer(function, instruction):
                yield Claim(function.name, place, instruction, suffices=name != INVARIANT)
        elif name == COMPILED_OUT:
            yield Claim(function.name, place, None, suffices=False)
        elif way := _way_to_fail(program, module, function, instruction):
            test = _test_before(function, instruction)
            # Outside main, only a macro like assert is a claim. All its code stands at one place in the source.
            is_macro = way != "abort" and test and module.debug.place(test.location) == place
            if in_main or (test and is_macro and not _tests_pointer(function, test)):
                yield Claim(function.name, place, test or instruction)


def _is_false(call: Instruction) -> bool:
    return len(call.operands) == 2 and call.operands[1][::2] == ("number", 0)


def _way_to_fail(program: Program, module: Module, function: Function, at: Instruction, depth: int = 0) -> str | None:
    """Whether it always fails: by `abort` or `assert(0)`, by the `error` of some assert macro, or by a `null` store."""
    name = at.callee
    if name in ABORTS or (name in ASSERTIONS and _is_false(at)):
        return "abort"
    if name in ERRORS:
        return "error"
    if at.op == "store" and is_null(function, at):
        return "null"
    with suppress(Unsupported):
        if name and depth < _DEEPEST and program.owner(module, name) and (defined := program.function(module, name)):
            ways = (_way_to_fail(program, *defined, i, depth + 1) for i in defined[1].blocks[defined[1].entry])
            return next(filter(None, ways), None)
    return None


def is_null(function: Function, store: Instruction) -> bool:
    """Whether a store is through a null pointer, written as such or just put in a variable."""
    address = store.operands[1]
    load = function.definitions.get(address.value) if address.kind == "register" else None
    if load and load.op == "load" and (variable := load.operands[0].value) in function.plain:
        label, index = function.positions[load]
        earlier = [i for i in function.blocks[label][:index] if i.op == "store" and i.operands[1].value == variable]
        return bool(earlier) and earlier[-1].operands[0].kind == "zero"
    return address.kind == "zero"


def _tests_pointer(function: Function, test: Instruction) -> bool:
    """Whether a call's or a branch's condition is nothing but the comparison of a pointer with null."""
    while len(test.registers) == 1 and (source := function.definitions.get(test.registers[0])):
        if source.op == "icmp" and source.type.kind == "ptr":
            return any(operand.kind == "zero" for operand in source.operands)
        if source.op not in ("icmp", "xor", "zext", "sext") and "llvm.expect" not in str(source.callee):
            break
        test = source
    return False


def _test_before(function: Function, failure: Instruction) -> Instruction | None:
    """The branch that decides whether the failure is reached; of `a && b`, the one on `a`."""
    blocks, dominators = function.blocks, function.dominators
    failing = label = function.positions[failure][0]
    while label in dominators:
        label = dominators[label]
        ways = [way for way in successors(blocks[label]) if not way.startswith("handler.")]
        is_cleanup = any(i.op == "load" and i.operands[0].value == CLEANUP_SLOT for i in blocks[label])
        if len(ways) > 1 and not is_cleanup and any(failing not in reachable(blocks, [way], [label]) for way in ways):
            break
    else:
        return None
    first = label
    while label.startswith(_MID_STATEMENT):
        first = dominators[label] if label.startswith(_SHORT_CIRCUIT) else first
        label = dominators[label]
    return blocks[first][-1]


def _without_code(law: Module, file: str | None, functions: list[Function]) -> list[Claim]:
    """Clang emits nothing for a static function that is never called, or for statements that plainly cannot run."""
    calls = [law.debug.place(i.location) for f in functions for i in f.instructions if i.callee in _CLAIMING]
    lines = law.source.lines_of(file)
    written = [
        (place, name, argument)
        for place, text in lines.items()
        for before, name, argument in _calls(_STRING.sub('""', text))
        if before in ("", "else", "do", "return")  # Anything else is the type in a declaration.
    ]
    if len(written) <= len(calls):
        return []
    source = " ".join(lines.values())

    def is_null_test(argument: str) -> bool:
        test = _NULL_TEST.match(argument)
        return bool(test and (test[2] or re.search(rf"[\w ]\*\s*(const\s+)?{test[1]}\s*[,);=]", source)))

    found = []
    for place, name, argument in written:
        if place in calls:
            calls.remove(place)
        elif not _NEVER_TRUE.match(argument) and not (name == C_ASSERT and is_null_test(argument)):
            found.append(Claim(None, place, None))
    return found


def _calls(text: str) -> Iterator[tuple[str, ...]]:
    start = 0
    while call := _CALL.search(text, start):
        yield call.groups()
        start = call.end(2)
