"""Variable arguments. Clang's code for va_arg finds them all in one area, as if no register were left."""

from typing import NamedTuple

from vestigia_nix.law.encoding.buffers import Buffers
from vestigia_nix.law.encoding.instructions import Instructions
from vestigia_nix.law.encoding.memory import Access
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.encoding.values import NULL, Value, moved, number, uninitialised
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.front.ir import INT, Instruction, Type, Unsupported
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, const

Argument = tuple[Type, Value]


class _List(NamedTuple):
    """A va_list, as its platform's ABI defines it."""

    size: int
    cursor: int  # Where it keeps the pointer into the area.
    exhausted: dict[int, int]  # The ints that say that no register is left, by offset.


_LISTS = {"x86_64": _List(24, 8, {0: 48, 4: 176}), "aarch64": _List(32, 0, {24: 0, 28: 0})}


class Variadic:
    def __init__(self, instructions: Instructions, buffers: Buffers) -> None:
        self.instructions, self.buffers = instructions, buffers
        self.memory, self.recorder = instructions.memory, instructions.recorder
        self.target = instructions.program.target
        plain = _List(self.target.pointer_size, 0, {})
        is_plain = any(system in self.target.triple for system in ("windows", "apple"))
        self.list = plain if is_plain and self.target.family != "x86_64" else _LISTS.get(self.target.family, plain)
        self.areas: dict[int, dict[int, Argument]] = {}  # By object, then by offset.
        self.memory.observers.append(self.check_type)

    def check_type(self, access: Access) -> None:
        """`va_arg` must name the type of the argument, whose size is all that we can see."""
        if access.instruction and access.offset.op == "const" and access.object.number in self.areas:
            type_, _ = self.areas[access.object.number].get(access.offset.value, (None, None))
            if type_ and type_.bits and type_.size != access.length.value:
                message = "va_arg is given another type than the argument has"
                self.recorder.check(build.not_(access.when), Fault.UNDEFINED, message, visible=FALSE)

    def end(self, list_: Value) -> None:
        self.instructions.write(moved(list_, self.list.cursor), self.target.pointer, uninitialised(64), 1)

    def start(self, list_: Value) -> None:
        frame, pointer = self.recorder.frame, self.target.pointer
        call: Instruction = frame.path[-1]
        arguments, size = {}, 0
        for position, value in enumerate(frame.extra_arguments, len(frame.function.parameters) + 1):
            type_ = (call.by_value or {}).get(position) or call.operands[position].type
            size += -size % (pointer.size if self.target.family == "i386" else max(type_.align, pointer.size))
            arguments[size] = type_, value
            size += type_.size + -type_.size % pointer.size
        key = (frame.function, "variable arguments")
        area = self.memory.create(key, "stack", const(size, 64), lambda *_: Name("..."))
        frame.objects.append(area.number)
        self.recorder.state.memory[area.number] = area.empty()
        for offset, (type_, value) in arguments.items():
            if not type_.bits and isinstance(value, Value):
                self.buffers.copy(moved(area.pointer, offset), value, number(const(type_.size, 64)))
            else:
                self.instructions.write(moved(area.pointer, offset), type_, value, 1)
        self.areas[area.number] = arguments
        self.buffers.clear(list_, number(const(self.list.size, 64)))
        self.instructions.write(moved(list_, self.list.cursor), pointer, area.pointer, 1)
        for offset, count in self.list.exhausted.items():
            self.instructions.write(moved(list_, offset), INT, number(const(count, 32)), 1)

    def copy(self, to: Value, source: Value) -> None:
        self.buffers.copy(to, source, number(const(self.list.size, 64)))

    def remaining(self, list_: Value | list[Value]) -> list[Argument]:
        """What a va_list that is passed to a function has left. That function uses it up."""
        cursor = NULL._replace(bits=list_[0].bits, provenance=list_[0].provenance) if isinstance(list_, list) else list_
        if self.list.exhausted:
            place = moved(cursor, self.list.cursor)
            cursor = self.instructions.read(place, self.target.pointer, 1)
            self.instructions.write(place, self.target.pointer, uninitialised(64), 1)
        cursor = self.recorder.state.narrowed(cursor)
        area = self.memory.object(cursor.provenance) if cursor.provenance.op == "const" == cursor.bits.op else None
        if not area or area.number not in self.areas:
            raise Unsupported("a va_list that is used up, or whose position depends on the run")
        return [argument for offset, argument in self.areas[area.number].items() if offset >= cursor.bits.value]
