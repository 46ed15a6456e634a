"""Executes the instructions that stay within a block, and gives operands and globals their values."""

from collections.abc import Callable, Hashable
from typing import Any

from vestigia_nix.law.encoding import arithmetic
from vestigia_nix.law.encoding.memory import Memory
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.encoding.values import LOST, Object, Value, choose, number, uninitialised
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.front.ir import Instruction, Operand, Type, Unsupported
from vestigia_nix.law.front.module import Module, Program, scalars
from vestigia_nix.law.front.syntax import BINARY, CASTS
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import Term, const

_EXTREMES = {"max": "smax", "min": "smin", "umax": "umax", "umin": "umin"}


def _members(type_: Type) -> list[tuple[int, Type]]:
    if type_.kind == "struct":
        return list(zip(type_.offsets, type_.parts, strict=True))
    if type_.kind != "array" or type_.length > 16:
        raise Unsupported("a vector operation")
    return [(at * type_.parts[0].size, type_.parts[0]) for at in range(type_.length)]


def _moved(pointer: Value, offset: int) -> Value:
    return pointer._replace(bits=build.plus(pointer.bits, offset))


def _resized(value: Value, width: int) -> Value:
    return Value(build.resize(value.bits, width), value.origin, build.resize(value.unset, width))


class Instructions:
    def __init__(self, program: Program, memory: Memory) -> None:
        self.program = program
        self.memory = memory
        self.recorder = memory.recorder
        self.globals: dict[tuple[Module | None, str], Value] = {}
        self.code: dict[int, tuple[Module, str]] = {}  # The functions whose address is taken, by their object.
        self.handlers: dict[str, Callable[[Instruction], Any]] = {
            **dict.fromkeys(BINARY, lambda i: arithmetic.binary(self.recorder, i, *self.values(i))),
            **dict.fromkeys(CASTS, lambda i: arithmetic.cast(self.recorder, i, *self.values(i))),
            "icmp": lambda i: number(arithmetic.compare(memory, i.flags[-1], *self.values(i))),
            "extractvalue": lambda i: self.value(i.operands[0])[i.number],
            "fence": lambda i: None,
            "getelementptr": self.element_pointer,
            "insertvalue": self.insert,
            "select": self.select,
            "alloca": self.allocate,
            "declare": self.declare,
            "load": self.load,
            "store": self.store,
            "atomicrmw": self.update,
            "cmpxchg": self.exchange,
            "phi": lambda i: self.recorder.state.slots.pop(self.recorder.frame.slot(f"phi {i.result}")),
        }

    def values(self, instruction: Instruction) -> list[Value]:
        return [self.value(operand) for operand in instruction.operands]

    def value(self, operand: Operand, module: Module | None = None) -> Any:
        """A Value, or a list for an aggregate. `module` is where a constant stands, if not in the running function."""
        kind, type_, value = operand
        if kind == "register":
            frame = self.recorder.frame
            if value in frame.function.outliving:
                return self.recorder.state.slots[frame.slot(value)]
            return frame.registers[value]
        if kind == "global":
            return self.address(module or self.recorder.frame.module, value)
        if kind == "expression":
            operands = [self.value(part, module) for part in value.operands]
            if value.op == "getelementptr":
                return arithmetic.element_pointer(self.memory, value.type, operands[0], operands[1:])
            if value.op == "icmp":
                return number(arithmetic.compare(self.memory, value.flags[-1], *operands))
            return (arithmetic.cast if value.op in CASTS else arithmetic.binary)(self.recorder, value, *operands)
        if type_.bits:
            return uninitialised(type_.bits) if kind == "undefined" else number(const(value or 0, type_.bits))
        return [self.value(part) for part in value or [Operand(kind, member) for _, member in _members(type_)]]

    def address(self, user: Module, name: str) -> Value:
        owner = self.program.owner(user, name)
        if (owner, name) in self.globals:
            return self.globals[owner, name]
        if not owner and user.is_optional(name):
            raise Unsupported(f"the weak symbol {name}, which none of the source files defines")
        if name not in (owner or user).global_texts:
            target = self.memory.create((owner, name), "function", const(0, 64), lambda *_: Name(name))
            self.code[target.number] = user, name
            return self.globals.setdefault((owner, name), target.pointer)
        if not owner and name not in ("stdout", "stderr"):
            raise Unsupported(f"the variable {name}, which none of the source files defines")
        found = (owner or user).variable(name)
        kind = "constant" if found.constant else "global"
        target = self.named(
            (owner, name), kind, found.type, const(found.type.size, 64), owner or user, found.variable, name
        )
        self.globals[owner, name] = self.start_of(target, found.type)  # First, since it may point to itself.
        content = target.empty()
        try:
            for offset, part in scalars(found.initial) if found.initial else ():
                content.write(offset, _resized(self.value(part, owner), part.type.size * 8))
        except Unsupported:
            del self.globals[owner, name]
            raise
        if not owner:
            content.write(0, target.pointer._replace(origin=LOST))
        self.memory.untouched[target.number] = content
        return self.globals[owner, name]

    def named(
        self, key: Hashable, kind: str, type_: Type, size: Term, module: Module, variable: int | None, label: str
    ) -> Object:
        def name(offset: int, count: int) -> Name:
            return module.debug.name(variable, offset, count) or Name(label)

        return self.memory.create(key, kind, size, name, zeroed=kind != "stack")

    def start_of(self, target: Object, type_: Type) -> Value:
        if type_.kind != "array" or type_.parts[0].kind == "struct":
            return target.pointer
        return target.pointer._replace(origin=self.memory.viewed(target.pointer.origin, 0, 0, member=True))

    def local(self, register: str, type_: Type, size: Term) -> Value:
        frame = self.recorder.frame
        variable = frame.function.variables.get(register)
        target = self.named((frame.function, register), "stack", type_, size, frame.module, variable, register)
        frame.objects.append(target.number)
        if register not in frame.function.scoped:
            self.recorder.state.memory[target.number] = target.empty()
        return self.start_of(target, type_)

    def allocate(self, instruction: Instruction) -> Value | None:
        if instruction.result in self.recorder.frame.function.plain:
            return None
        size = const(instruction.type.size, 64)
        for count in self.values(instruction):
            length = build.resize(self.recorder.integer(count), 64)
            fits = build.not_(arithmetic.overflows("mul", length, size, signed=False))
            self.recorder.check(fits, Fault.UNDEFINED, "an array is larger than the address space")
            size = build.binary("mul", length, size)
        return self.local(str(instruction.result), instruction.type, size)

    def renew(self, register: str, *, live: bool) -> None:
        """Starts or ends a variable's life. Either way its value is gone."""
        frame, state = self.recorder.frame, self.recorder.state
        if register in frame.function.plain:
            state.slots.pop(frame.slot(register), None)
        elif (pointer := frame.registers.get(register)) and pointer.origin.op == "const":
            target = self.memory.object(pointer.origin)
            if target and target.key == (frame.function, register):
                if live:
                    state.memory[target.number] = target.empty()
                else:
                    state.memory.pop(target.number, None)
                    if frame.function.loops:
                        self.memory.disown(target)

    def declare(self, instruction: Instruction) -> None:
        """Clang gives no lifetime markers to a variable near a label, yet each pass over its declaration resets it."""
        frame = self.recorder.frame
        if instruction.flags[0] not in frame.function.scoped and not frame.module.debug.is_declared_late(
            instruction.number
        ):
            self.renew(instruction.flags[0], live=True)

    def load(self, instruction: Instruction) -> Any:
        frame, state, source = self.recorder.frame, self.recorder.state, instruction.operands[0]
        if source.kind == "register" and source.value in frame.function.plain:
            value = state.slots.get(frame.slot(source.value)) or uninitialised(instruction.type.bits)
        elif not instruction.type.bits:
            return self.read(self.value(source), instruction.type, 1)
        else:
            value = self.read(self.value(source), instruction.type, instruction.number)
        value = state.narrowed(value)
        if value.unset.high and instruction.result not in frame.function.loose:
            return self.recorder.defined(value)._replace(unset=const(0, value.bits.width))
        return value

    def read(self, pointer: Value, type_: Type, align: int) -> Any:
        if not type_.bits:
            return [self.read(_moved(pointer, offset), member, 1) for offset, member in _members(type_)]
        return _resized(self.memory.load(pointer, (type_.bits + 7) // 8, align), type_.bits)

    def store(self, instruction: Instruction) -> None:
        frame, (source, to) = self.recorder.frame, instruction.operands
        if to.kind == "register" and to.value in frame.function.plain:
            self.recorder.state.slots[frame.slot(to.value)] = self.value(source)
        else:
            self.write(self.value(to), source.type, self.value(source), instruction.number)

    def write(self, pointer: Value, type_: Type, value: Any, align: int) -> None:
        if type_.bits:
            self.memory.store(pointer, _resized(value, (type_.bits + 7) // 8 * 8), align)
        else:
            for (offset, member), part in zip(_members(type_), value, strict=True):
                self.write(_moved(pointer, offset), member, part, 1)

    def element_pointer(self, instruction: Instruction) -> Value:
        base, *indices = self.values(instruction)
        return arithmetic.element_pointer(self.memory, instruction.type, base, indices)

    def insert(self, instruction: Instruction) -> list[Any]:
        aggregate = list(self.value(instruction.operands[0]))
        aggregate[instruction.number] = self.value(instruction.operands[1])
        return aggregate

    def select(self, instruction: Instruction) -> Value:
        condition, then, otherwise = self.values(instruction)
        return choose(self.recorder.integer(condition), then, otherwise)

    def update(self, instruction: Instruction) -> Value:
        """Atomics are plain accesses, since a law has one thread."""
        (pointer, given), op = self.values(instruction), instruction.flags[-1]
        old = self.recorder.defined(self.memory.load(pointer, given.size, instruction.number))
        if op in BINARY:
            given = arithmetic.binary(self.recorder, Instruction(op), old, given)
        elif op in _EXTREMES:
            given = number(
                arithmetic.INTRINSICS[_EXTREMES[op]](self.recorder.integer(old), self.recorder.integer(given))
            )
        elif op == "nand":
            both = build.binary("band", self.recorder.integer(old), self.recorder.integer(given))
            given = number(build.binary("bxor", both, const(-1, both.width)))
        elif op != "xchg":
            raise Unsupported(f"the atomic operation {op}")
        self.memory.store(pointer, given, instruction.number)
        return old

    def exchange(self, instruction: Instruction) -> list[Value]:
        pointer, expected, new = self.values(instruction)
        old = self.memory.load(pointer, new.size, instruction.number)
        swaps = arithmetic.compare(self.memory, "eq", old, expected)
        if "weak" in instruction.flags:
            spurious = self.recorder.draw(1, Name("(a weak compare-and-exchange fails)"), native=False)
            swaps = build.and_(swaps, build.not_(spurious))
        self.memory.store(pointer, choose(swaps, new, old), instruction.number)
        return [old, number(swaps)]
