"""Names a leak in terms that survive a rebuild: no address and no line number, but the text of the source.

The accept-list and the baseline recognise a leak by its key together with one chain of callers.
"""

import hashlib
from functools import cache
from typing import NamedTuple

from vestigia_nix.constant_time.binary.disassembly import shape_of, text_at
from vestigia_nix.constant_time.binary.frames import Frames, file_of, function_around, is_in_stub
from vestigia_nix.constant_time.binary.locations import Location, Object, Stack
from vestigia_nix.constant_time.judgement.sources import text_of, without_literals

# From the innermost caller, inlined ones included: each function, with the text of its call.
Steps = tuple[str, ...]


class Key(NamedTuple):
    kind: str
    object: str | None  # None for the harness, whatever it is called.
    function: str | None
    code: str | None


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def library_name(elf_object: Object) -> str | None:
    """Without its version."""
    return None if elf_object.is_program else elf_object.name.partition(".so")[0]


def mnemonic_at(location: Location) -> str | None:
    elf = file_of(location.object)
    text = text_at(elf, location.offset) if elf else None
    return text and text.split()[0]


def _place_in_code(elf_object: Object, address: int) -> str:
    """For code without source: a digest of the function's instructions, and the distance from its start."""
    elf, extent = file_of(elf_object), function_around(elf_object, address)
    if not elf or not extent:  # Nothing shows where functions begin, so it holds for this build alone.
        return f"{(elf_object.digest or '')[:8]}+{address:#x}"
    return f"{shape_of(elf, extent)[:8]}+{address - extent.start:#x}"


class Signatures:
    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        self._steps_of_call, self._steps_of_callers = cache(self._call), cache(self._callers)

    def key(self, kind: str, top: Location) -> Key:
        line = self._frames.source_lines(top)[0]
        code = text_of(line)
        if not code and (mnemonic := mnemonic_at(top)):
            code = f"{mnemonic} at {_place_in_code(top.object, top.offset)}"
        return Key(kind, library_name(top.object), line.function, code or None)

    def steps(self, stack: Stack) -> Steps:
        return self._steps_of_call(stack[0], False)[1:] + self._steps_of_callers(stack[1:])

    def _callers(self, callers: Stack) -> Steps:
        """The C runtime's frames are left out, since they change with its version and the CPU."""
        calls = (caller for caller in callers if not caller.object.is_runtime)
        return tuple(step for caller in calls for step in self._steps_of_call(caller, True))

    def steps_without_tail_calls(self, stack: Stack) -> Steps:
        """As version 2 of the accept-list has them: with a tail call only if it leaves the object that was called."""
        kept = [stack[0]]
        for depth, caller in enumerate(stack[1:], 1):
            outer = next((each for each in stack[depth:] if not each.is_tail_call), caller)
            if not caller.is_tail_call or caller.object not in (stack[depth - 1].object, outer.object):
                kept.append(caller)
        return self.steps(tuple(kept))

    def _call(self, location: Location, is_return: bool) -> Steps:
        address, library = location.offset - is_return, library_name(location.object) or "the program"
        steps = []
        for line in self._frames.source_lines(location, is_return=is_return):
            if line.function:
                text = without_literals(text_of(line))
                steps.append(f"{line.function}: {text}" if text else line.function)
            elif is_in_stub(location.object, address):  # Only in dumps that have no tail calls within an object.
                steps.append(f"a tail call from {library}")
            else:
                steps.append(f"{library} at {_place_in_code(location.object, address)}")
        return tuple(steps)
