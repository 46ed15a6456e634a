"""Executes the instructions that stay within a block, and gives operands and globals their values."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from vestigia_nix.law.encoding import arithmetic, vectors
from vestigia_nix.law.encoding.memory import Memory
from vestigia_nix.law.encoding.pointers import Usage, confined, element_pointer
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.encoding.values import LOST, Object, Value, choose, leaves, moved, number, resized, uninitialised
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.front.ir import Instruction, Operand, Type, Unsupported
from vestigia_nix.law.front.members import in_initialiser
from vestigia_nix.law.front.module import Module, padding, scalars
from vestigia_nix.law.front.program import Program
from vestigia_nix.law.front.syntax import BINARY, CASTS
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, Term, const

SPURIOUS = "(a weak compare-and-exchange fails)"
_EXTREMES = {"max": "smax", "min": "smin", "umax": "umax", "umin": "umin"}


def _stored_size(type_: Type) -> int:
    return type_.size if type_.kind == "ptr" else (type_.bits + 7) // 8


def _members(type_: Type) -> list[tuple[int, Type]]:
    if type_.kind == "struct":
        return list(zip(type_.offsets, type_.parts, strict=True))
    if type_.kind != "array" or type_.length > 16:
        raise Unsupported("a long array in a register")
    return [(at * type_.parts[0].size, type_.parts[0]) for at in range(type_.length)]


def _names(module: Module, variable: int | None, label: str) -> Callable[[int, int], Name]:
    return lambda offset, count: module.debug.name(variable, offset, count) or Name(label)


class Instructions:
    def __init__(self, program: Program, memory: Memory) -> None:
        self.program = program
        self.memory = memory
        self.recorder = memory.recorder
        self.globals: dict[tuple[Module | None, str, int], Value] = {}  # A thread-local one is there for each thread.
        self.code: dict[int, tuple[Module, str]] = {}  # The functions whose address is taken, by their object.
        self.handlers: dict[str, Callable[[Instruction], Any]] = {
            **dict.fromkeys((*BINARY, *CASTS, "icmp", "select"), self.compute),
            **dict.fromkeys(("extractelement", "insertelement", "shufflevector"), self.compute),
            "extractvalue": lambda i: self.value(i.operands[0])[i.index],
            "forget": lambda i: self.renew(i.subject, live=True),
            "end": lambda i: self.renew(i.subject, live=False),
            "expire": self.expire,
            "seal": self.seal,
            "aligned": self.check_aligned,
            "undefined": lambda i: self.recorder.check(FALSE, Fault.UNDEFINED, i.subject, visible=FALSE),
            "fence": lambda i: None,
            "getelementptr": self.element_pointer,
            "insertvalue": self.insert,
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

    def compute(self, instruction: Instruction, module: Module | None = None) -> Value:
        op, values = instruction.op, [self.value(operand, module) for operand in instruction.operands]
        if vectors.involves(instruction):
            return vectors.operate(self.memory, instruction, values)
        if op == "icmp":
            return number(arithmetic.compare(self.memory, instruction.flags[-1], *values))
        if op == "select":
            return choose(self.recorder.integer(values[0]), *values[1:])
        return (arithmetic.cast if op in CASTS else arithmetic.binary)(self.memory, instruction, *values)

    def value(self, operand: Operand, module: Module | None = None) -> Any:
        """A Value, or a list for an aggregate. `module` is where a constant stands, if not in the running function."""
        kind, type_, value = operand
        if kind == "register":
            frame = self.recorder.frame
            if value in frame.function.outliving:
                return self.recorder.state.slots.get(frame.slot(value)) or uninitialised(type_.bits or 8)
            return frame.registers[value]
        if kind == "global":
            return self.address(module or self.recorder.frame.module, value)
        if kind == "expression":
            if value.op not in ("getelementptr", "confine"):
                return self.compute(value, module)
            operands = [self.value(part, module) for part in value.operands]
            if value.op == "confine":
                return confined(self.memory, *operands, is_certain="uncertain" not in value.flags)
            return element_pointer(self.memory, value, operands, Usage(kept=True, escapes=True))
        if type_.bits:
            return uninitialised(type_.bits) if kind == "undefined" else number(const(value or 0, type_.bits))
        return [self.value(part) for part in value or [Operand(kind, member) for _, member in _members(type_)]]

    def address(self, user: Module, name: str) -> Value:
        owner = self.program.owner(user, name)
        is_local = "thread_local" in (owner or user).global_texts.get(name, "")[:80]
        key = owner, name, self.recorder.frame.thread if is_local else 0
        if key in self.globals:
            return self.globals[key]
        if not owner and user.is_optional(name):
            raise Unsupported(f"the weak symbol {name}, which none of the source files defines")
        if name not in (owner or user).global_texts:
            target = self.memory.create(key, "function", const(0, 64), lambda *_: Name(name))
            self.code[target.number] = user, name
            return self.globals.setdefault(key, target.pointer)
        if not owner and name not in ("stdout", "stderr"):
            raise Unsupported(f"the variable {name}, which none of the source files defines")
        found = (owner or user).variable(name)
        kind = "constant" if found.constant else "global"
        names = _names(owner or user, found.variable, name)
        target = self.memory.create(key, kind, const(found.type.size, 64), names, zeroed=True, align=found.align)
        self.globals[key] = self.start_of(target, found.type)  # First, since it may point to itself.
        content = target.empty()
        try:
            for offset, part in scalars(found.initial) if found.initial else ():
                pointer = in_initialiser(owner or user, self.program.layouts(owner or user), name, part)
                content.write(offset, resized(self.value(pointer, owner or user), part.type.size * 8))
        except Unsupported:
            del self.globals[key]
            raise
        if found.initial and name.startswith("__const."):  # It is copied to a local, whose padding has no value.
            for offset in (start + at for start, size in padding(found.initial) for at in range(size)):
                content.write(offset, uninitialised(8))
        if not owner:
            content.write(0, resized(target.pointer._replace(provenance=LOST), self.memory.pointer_bits))
        self.memory.untouched[target.number] = content
        return self.globals[key]

    def start_of(self, target: Object, type_: Type) -> Value:
        if type_.kind != "array" or type_.parts[0].kind == "struct":
            return target.pointer
        return target.pointer._replace(
            provenance=self.memory.with_view(target.pointer.provenance, lambda view: view._replace(is_member=True))
        )

    def local(self, register: str, type_: Type, size: Term, align: int) -> Value:
        """A thread's variable is made once, like a global, since it lasts from one turn of the thread to the next."""
        frame, memory = self.recorder.frame, self.memory
        lasts = bool(frame.thread) and size.op == "const"
        target = memory.object(frame.registers[register].provenance) if lasts and register in frame.registers else None
        if not target or target.key != (frame.function, register):
            names = _names(frame.module, frame.function.variables.get(register), register)
            target = memory.create((frame.function, register), "thread" if lasts else "stack", size, names, align=align)
            frame.objects.append(target.number)
            if lasts:
                memory.untouched[target.number] = target.empty()
                memory.untouched[target.number].live = FALSE
        memory.sealed.discard(target.number)
        if register not in frame.function.scoped:
            self.recorder.state.memory[target.number] = target.empty()
        return self.start_of(target, type_)

    def allocate(self, instruction: Instruction) -> Value | None:
        frame = self.recorder.frame
        if instruction.result in frame.function.plain:
            if frame.suspends:
                self.renew(instruction.result, live=True)
            return None
        size = const(instruction.type.size, 64)
        for count in self.values(instruction):
            length = build.resize(self.recorder.integer(count), 64)
            fits = build.not_(arithmetic.overflows("mul", length, size, signed=False))
            self.recorder.check(fits, Fault.UNDEFINED, "an array is larger than the address space")
            size = build.binary("mul", length, size)
        return self.local(str(instruction.result), instruction.type, size, instruction.align)

    def renew(self, register: str, *, live: bool) -> None:
        """Starts or ends a variable's life. Either way its value is gone."""
        frame, state = self.recorder.frame, self.recorder.state
        if register in frame.function.plain:
            if live or not frame.suspends:  # See Memory.end.
                state.slots.pop(frame.slot(register), None)
        elif (pointer := frame.registers.get(register)) and pointer.provenance.op == "const":
            target = self.memory.object(pointer.provenance)
            if target and target.key == (frame.function, register):
                if live:
                    self.memory.sealed.discard(target.number)
                    state.memory[target.number] = target.empty()
                else:
                    self.memory.end(target)
                    if frame.function.loops or frame.thread:
                        self.memory.disown(target)

    def expire(self, instruction: Instruction) -> None:
        """Ends a variable without lifetime markers. A jump may enter its block anywhere, so it restarts at once."""
        pointer = self.recorder.frame.registers.get(instruction.subject)
        if pointer and (target := self.memory.object(pointer.provenance)):
            self.memory.disown(target)
        self.renew(instruction.subject, live=True)

    def seal(self, instruction: Instruction) -> None:
        targets = map(self.memory.object, leaves(self.value(instruction.operands[0]).provenance))
        self.memory.sealed.update(target.number for target in targets if target)

    def check_aligned(self, instruction: Instruction) -> None:
        pointer, align, *rest = self.values(instruction)
        offset = build.subtract(pointer.bits, build.resize(rest[0].bits, 64)) if rest else pointer.bits
        excess = arithmetic.binary(self.memory, Instruction("urem"), pointer._replace(bits=offset), resized(align, 64))
        message = "__builtin_assume_aligned is given a misaligned pointer"
        self.recorder.check(build.is_(excess.bits, 0), Fault.UNDEFINED, message, visible=FALSE)

    def declare(self, instruction: Instruction) -> None:
        """Clang gives no lifetime markers to a variable near a label, yet each pass over its declaration resets it."""
        frame = self.recorder.frame
        if instruction.subject not in frame.function.scoped and not frame.module.debug.is_declared_late(
            instruction.variable
        ):
            self.renew(instruction.subject, live=True)

    def alignment(self, access: Instruction) -> int:
        if self.recorder.frame.module.unit.dialect.needs_alignment:
            return access.align
        self.recorder.assumptions["misaligned accesses work"] = None
        return 1

    def load(self, instruction: Instruction) -> Any:
        frame, state, source = self.recorder.frame, self.recorder.state, instruction.operands[0]
        if "volatile" in instruction.flags:
            self.recorder.assumptions["a volatile object keeps the value that the program last wrote"] = None
        if source.kind == "register" and source.value in frame.function.plain:
            value = state.slots.get(frame.slot(source.value)) or uninitialised(instruction.type.bits)
        elif not instruction.type.bits:
            return self.read(self.value(source), instruction.type, 1)
        else:
            value = self.read(self.value(source), instruction.type, self.alignment(instruction), instruction)
        value = state.narrowed(value)
        # A vector may be filled one lane at a time, so its lanes are checked where they are used.
        if (
            value.uninit_mask.high
            and instruction.result not in frame.function.partial_loads
            and not instruction.type.parts
        ):
            return self.recorder.defined(value)._replace(uninit_mask=const(0, value.bits.width))
        return value

    def read(self, pointer: Value, type_: Type, align: int, by: Instruction | None = None) -> Any:
        if not type_.bits:
            return [self.read(moved(pointer, offset), member, 1) for offset, member in _members(type_)]
        return resized(self.memory.load(pointer, _stored_size(type_), align, by), type_.bits, signed=True)

    def store(self, instruction: Instruction) -> None:
        frame, (source, to) = self.recorder.frame, instruction.operands
        if to.kind == "register" and to.value in frame.function.plain:
            self.recorder.state.slots[frame.slot(to.value)] = self.value(source)
        else:
            self.write(self.value(to), source.type, self.value(source), self.alignment(instruction), instruction)

    def write(self, pointer: Value, type_: Type, value: Any, align: int, by: Instruction | None = None) -> None:
        if type_.bits:
            self.memory.store(pointer, resized(value, _stored_size(type_) * 8), align, by)
        else:
            for (offset, member), part in zip(_members(type_), value, strict=True):
                self.write(moved(pointer, offset), member, part, 1)

    def element_pointer(self, instruction: Instruction) -> Value:
        function, name = self.recorder.frame.function, instruction.result
        usage = Usage(name in function.kept, name in function.escaping)
        return element_pointer(self.memory, instruction, self.values(instruction), usage)

    def insert(self, instruction: Instruction) -> list[Any]:
        aggregate = list(self.value(instruction.operands[0]))
        aggregate[instruction.index] = self.value(instruction.operands[1])
        return aggregate

    def update(self, instruction: Instruction) -> Value:
        """Threads take turns only between instructions, so this is atomic."""
        (pointer, given), op, type_ = self.values(instruction), instruction.flags[-1], instruction.operands[1].type
        old = self.recorder.defined(self.read(pointer, type_, instruction.align, instruction))
        if op in BINARY:
            given = arithmetic.binary(self.memory, Instruction(op), old, given)
        elif op in _EXTREMES:
            given = number(
                arithmetic.INTRINSICS[_EXTREMES[op]](self.recorder.integer(old), self.recorder.integer(given))
            )
        elif op == "nand":
            both = build.binary("band", self.recorder.integer(old), self.recorder.integer(given))
            given = number(build.binary("bxor", both, const(-1, both.width)))
        elif op != "xchg":
            raise Unsupported(f"the atomic operation {op}")
        self.write(pointer, type_, given, instruction.align, instruction)
        return old

    def exchange(self, instruction: Instruction) -> list[Value]:
        """If it fails it only reads, and has a memory order of its own for that."""
        pointer, expected, new = self.values(instruction)
        type_, align = instruction.operands[2].type, instruction.align
        failing, succeeding = (replace(instruction, flags=(order,)) for order in instruction.flags[:2])
        old = self.read(pointer, type_, align, failing)
        swaps = arithmetic.compare(self.memory, "eq", old, expected)
        if "weak" in instruction.flags:
            spurious = self.recorder.draw(1, Name(SPURIOUS), native=False)
            swaps = build.and_(swaps, build.not_(spurious))
        size = _stored_size(type_)
        for writing in (False, True):
            targets = self.memory.targets(pointer, const(size, 64), writing=writing, by=succeeding, only_if=swaps)
        self.memory.put(targets, pointer.bits, resized(new, size * 8), align)
        return [old, number(swaps)]
