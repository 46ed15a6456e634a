"""The functions that a law may call without defining them: inputs, assertions, builtins and the core of the C library.

runtime/libc.c builds more of the C library from these.
"""

import re
from collections.abc import Callable
from typing import Any

from vestigia_nix.law.encoding import arithmetic, vectors
from vestigia_nix.law.encoding.buffers import Buffers, overlap
from vestigia_nix.law.encoding.formatting import FORMATTERS, Formatting
from vestigia_nix.law.encoding.instructions import Instructions
from vestigia_nix.law.encoding.longjmp import Longjmp
from vestigia_nix.law.encoding.operands import operands_of
from vestigia_nix.law.encoding.recorder import PathEnds
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.encoding.unique import Uses
from vestigia_nix.law.encoding.values import Value, number
from vestigia_nix.law.encoding.variadic import Variadic
from vestigia_nix.law.front.claims import ASSERTIONS, COMPILED_OUT, ERRORS, INVARIANT, USE
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.front.ir import Instruction, Unsupported
from vestigia_nix.law.front.longjmp import LONGJMP, SETJMP
from vestigia_nix.law.front.lowering import STATUS
from vestigia_nix.law.front.parameters import HAS_ROOM
from vestigia_nix.law.front.program import WRAPPED, Program
from vestigia_nix.law.front.sequencing import UNORDERED, UNSEQUENCED
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, const

ASSUMPTIONS = ("gp_assume", "qp_assume", "__VERIFIER_assume")
EXITS = ("exit", "_exit", "_Exit", "__real_exit")
DRAW = re.compile(r"(?:__VERIFIER_)?nondet_(\w+)")
_SIGNED = re.compile(r"char|short|int|long|longlong|int128|[is]\d+|int\d+_t|ssize_t")
_BYTE_ORDER = {"htons": 16, "ntohs": 16, "htonl": 32, "ntohl": 32}
_SANITIZED = {
    "add_overflow": (Fault.OVERFLOW, "a signed addition overflows"),
    "sub_overflow": (Fault.OVERFLOW, "a signed subtraction overflows"),
    "mul_overflow": (Fault.OVERFLOW, "a signed multiplication overflows"),
    "negate_overflow": (Fault.OVERFLOW, "a negation overflows"),
    "divrem_overflow": (Fault.DIVISION, "a division by zero, or one that overflows"),
    "shift_out_of_bounds": (Fault.SHIFT, "a shift by a count out of range, or of a signed value that does not fit"),
    "out_of_bounds": (Fault.BOUNDS, "an index is outside its array"),
    "load_invalid_value": (Fault.UNDEFINED, "a bool holds neither 0 nor 1"),
    "vla_bound_not_positive": (Fault.UNDEFINED, "an array's length is not positive"),
    "nonnull_arg": (Fault.NULL, "null is passed where a function is declared not to take it"),
    "nonnull_return": (Fault.NULL, "null is returned by a function that is declared not to"),
    "invalid_builtin": (Fault.UNDEFINED, "a builtin that counts zeros is given 0"),
}
# The functions of Buffers, each with its method and its numbers of arguments.
_BUFFERS = {
    "nondet_bytes": ("draw_bytes", 2),
    "malloc": ("allocate", 1),
    "calloc": ("allocate_zeroed", 2),
    "aligned_alloc": ("allocate_aligned", 2),
    "malloc_usable_size": ("allocated_size", 1),
    "free": ("free", 1),
    "memcpy": ("copy_apart", 3),
    "memmove": ("copy", 3),
    "memset": ("set", 3),
    "memchr": ("find", 3),
    "strlen": ("string_length", 1),
    "strnlen": ("string_length", 2),
    **dict.fromkeys(("memcmp", "bcmp"), ("compare", 3)),
    **dict.fromkeys(("bzero", "explicit_bzero"), ("clear", 2)),
    **dict.fromkeys(("__errno_location", "__errno"), ("errno", 0)),
}
_KNOWN = {
    *_BUFFERS,
    *ASSERTIONS,
    *ASSUMPTIONS,
    *EXITS,
    *ERRORS,
    *FORMATTERS,
    *_BYTE_ORDER,
    *SETJMP,
    *LONGJMP,
    "abort",
    USE,
}
_IDLE = ("prefetch", "x86.sse2.pause", "x86.sse2.lfence", "x86.sse2.mfence", "x86.sse.sfence")


class Missing(Unsupported):
    """A function without a body is called."""


def failure(name: str, *, sv_comp: bool) -> tuple[Fault, str] | None:
    """What it means that a function without a body is called, if that always fails."""
    if name in ERRORS:
        return Fault.ASSERTION, "an assertion fails"
    if name.startswith("__ubsan_handle_"):
        check = re.sub(r"^__ubsan_handle_|(_minimal)?(_abort)?$", "", name)
        return _SANITIZED.get(check, (Fault.UNDEFINED, f"the sanitizer's check {check} fails"))
    if name in ("llvm.trap", "llvm.ubsantrap") or (name == "abort" and not sv_comp):
        return Fault.ABORT, "the program aborts"
    return None


def missing_functions(program: Program) -> list[str]:
    """Those that main may call, as far as the call graph shows, and that nothing gives a meaning."""
    functions = program.declarations()
    return sorted(
        name
        for name in program.undefined
        if name in functions
        and not (name in _KNOWN or program.is_in_runtime(name) or DRAW.fullmatch(name))
        and not name.startswith(("__ubsan_", "__vestigia_", "vestigia_"))
    )


class Library:
    def __init__(self, instructions: Instructions) -> None:
        self.instructions = instructions
        self.program = instructions.program
        self.memory = instructions.memory
        self.recorder = self.memory.recorder
        self.buffers = Buffers(self.program, self.memory)
        self.variadic = Variadic(instructions, self.buffers)
        self.formatting = Formatting(self.buffers, self.variadic)
        self.uses = Uses(self.memory)
        self.functions: dict[str, tuple[int, Callable[..., Any]]] = {
            **{name: (count, getattr(self.buffers, method)) for name, (method, count) in _BUFFERS.items()},
            **Longjmp(self.memory).functions,
            **dict.fromkeys(EXITS, (1, self.exit)),
            STATUS: (1, lambda status: self.check_status(status, "main returns a status other than 0")),
            UNSEQUENCED: (4, self.check_apart),
            HAS_ROOM: (3, self.check_room),
            COMPILED_OUT: (0, lambda: self.recorder.assumptions.setdefault("NDEBUG compiles assert() out")),
        }

    def call(self, name: str, call: Instruction, arguments: list[Value]) -> Any:
        recorder = self.recorder
        if fails := failure(name, sv_comp=self.program.sv_comp):
            recorder.fail(*fails)
        if name.startswith("llvm."):
            return self.intrinsic(name, call, arguments)
        if name == "abort":
            raise PathEnds
        if name == USE and len(arguments) == 3:
            return self.uses.record(call, *arguments)
        if name in self.functions and len(arguments) == self.functions[name][0]:
            return _as_declared(name, call, self.functions[name][1](*arguments))
        if name in (*ASSERTIONS, *ASSUMPTIONS, INVARIANT) and len(arguments) == 1:
            return self.state(name, call, arguments[0])
        if (draw := DRAW.fullmatch(name)) and call.type.kind == "int" and call.type.bits <= 64 and not arguments:
            return self.draw(name, call, signed=bool(_SIGNED.fullmatch(draw[1])))
        if call.type.bits == _BYTE_ORDER.get(name) and [each.bits.width for each in arguments] == [call.type.bits]:
            return number(arithmetic.INTRINSICS["bswap"](recorder.integer(arguments[0])))
        if name in FORMATTERS:
            return self.formatting.call(name, call, arguments)
        if name in _KNOWN:
            raise Unsupported(f"a call of {name} that does not match its declaration in the C library")
        raise Missing(f"a call of {name}, which none of the source files defines")

    def draw(self, name: str, call: Instruction, *, signed: bool) -> Value:
        frame = self.recorder.frame
        if (promised := re.search(r"_[uis](8|16|32|64)$", name)) and int(promised[1]) > call.type.bits:
            raise Unsupported(f"{name} with a result of only {call.type.bits} bits; is its declaration missing?")
        variable = frame.module.debug.name(frame.function.destination(call), 0, 0)
        text = variable.text if variable else f"{name}()"
        if frame.module.is_runtime:
            while frame.caller and frame.caller.module.is_runtime:
                frame = frame.caller
            result = f"{frame.function.name.removeprefix(WRAPPED)}()"
            text = "(the thread that runs next)" if text == "thread" else f"{text} of {result}" if variable else result
        return number(self.recorder.draw(call.type.bits, Name(text, signed)))

    def state(self, name: str, call: Instruction, argument: Value) -> None:
        recorder = self.recorder
        condition = build.nonzero(recorder.integer(argument))
        if name in ASSUMPTIONS:
            self.check_whole(call, condition)
            if not recorder.state.assume(condition):
                raise PathEnds
            return
        operands = operands_of(self.memory, self.instructions.value, call) if condition is not TRUE else list
        if name == INVARIANT:
            recorder.check(condition, Fault.INVARIANT, "a written invariant is false", operands=operands)
        else:
            if self.program.sv_comp:
                recorder.reach()
            recorder.check(condition, Fault.ASSERTION, "an assertion fails", operands=operands)

    def check_whole(self, assumption: Instruction, condition: Term) -> None:
        """These functions take an int. A wider condition that is true in its upper half alone would discard its run."""
        source = self.recorder.frame.function.definitions.get(next(iter(assumption.registers), ""))
        if source and source.op == "trunc" and not self.program.sv_comp:
            whole = build.nonzero(self.instructions.value(source.operands[0]).bits)
            message = "an assumption that is true only above the 32 bits that its function takes; use vestigia_assume"
            self.recorder.check(build.implies(whole, condition), Fault.UNSUPPORTED, message)

    def exit(self, status: Value) -> None:
        if not self.program.sv_comp:
            self.check_status(status, "the program exits with a status other than 0")
        raise PathEnds

    def check_status(self, status: Value, message: str) -> None:
        self.recorder.check(build.is_(self.recorder.integer(status), 0), Fault.EXIT, message)

    def check_apart(self, one: Value, size: Value, other: Value, other_size: Value) -> None:
        overlaps = overlap(one, self.buffers.length(size), other, self.buffers.length(other_size))
        self.recorder.check(build.not_(overlaps), Fault.UNDEFINED, UNORDERED, visible=FALSE)

    def check_room(self, pointer: Value, count: Value, size: Value) -> None:
        factors = self.buffers.length(count), self.buffers.length(size)
        too_many = arithmetic.overflows("mul", *factors, signed=False)
        length = build.ite(too_many, const(-1, 64), build.binary("mul", *factors))
        self.memory.check_room(pointer, length, "an argument is shorter than its parameter's [static] bound")

    def intrinsic(self, name: str, call: Instruction, arguments: list[Value]) -> Any:
        kind = name.split(".")[1]
        if kind == "memcpy":
            return self.buffers.assign(*arguments[:3])
        if kind in ("memmove", "memset"):
            return self.functions[kind][1](*arguments[:3])
        if kind in _IDLE or name.removeprefix("llvm.") in _IDLE:
            return None
        others: dict[str, Callable[[], Any]] = {
            "is": self.is_constant,
            "threadlocal": lambda: arguments[0],
            "va_start": lambda: self.variadic.start(*arguments),
            "va_end": lambda: self.variadic.end(*arguments),
            "va_copy": lambda: self.variadic.copy(*arguments),
            "ptrmask": lambda: arithmetic.masked(self.memory, *arguments),
            "objectsize": lambda: self.object_size(arguments[0], arguments[1], call.type.bits),
        }
        if kind in others and not name.startswith("llvm.is.fpclass"):
            return others[kind]()
        if any(type_.kind == "vector" for type_ in (call.type, *(operand.type for operand in call.operands))):
            return vectors.intrinsic(self.memory, name, call, arguments)
        if kind != "assume" and kind not in arithmetic.INTRINSICS and ".with.overflow." not in name:
            raise Unsupported(f"the builtin {name}")
        return self.arithmetic(kind, [self.recorder.integer(argument) for argument in arguments])

    def arithmetic(self, kind: str, terms: list[Term]) -> Any:
        if kind == "assume":
            return self.recorder.check(
                terms[0], Fault.UNDEFINED, "what __builtin_assume is given is false", visible=FALSE
            )
        if kind == "abs" and terms[1] is TRUE:
            fits = build.not_(build.is_(terms[0], 1 << (terms[0].width - 1)))
            self.recorder.check(fits, Fault.OVERFLOW, "abs is given the least integer", visible=FALSE)
        if kind in arithmetic.INTRINSICS:
            return number(arithmetic.INTRINSICS[kind](*terms))
        overflow = arithmetic.overflows(kind[1:], *terms, signed=kind[0] == "s")
        return [number(arithmetic.wrapping(kind[1:], *terms)), number(overflow)]

    def is_constant(self) -> Value:
        return number(self._optimiser_knows("__builtin_constant_p()"))

    def object_size(self, pointer: Value, wants_least: Value, width: int) -> Value:
        unknown = const(0 if wants_least.bits.value else -1, width)
        size = build.resize(self.memory.room_after(pointer, otherwise=build.resize(unknown, 64)), width)
        return number(build.ite(self._optimiser_knows("(__builtin_object_size knows the size)"), size, unknown))

    def _optimiser_knows(self, name: str) -> Term:
        """With -O, the answer of some builtins depends on how much the optimiser inlines. So both answers count."""
        if self.recorder.frame.module.unit.dialect.level == "0":
            return FALSE
        return self.recorder.draw(1, Name(name), native=False)


def _as_declared(name: str, call: Instruction, result: Any) -> Any:
    if call.result and not (isinstance(result, Value) and result.bits.width == call.type.bits):
        raise Unsupported(f"a call of {name} that does not match its declaration in the C library")
    return result
