"""The part of LLVM IR that clang emits for C without optimisation."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Unsupported(Exception):
    """A construct that has no encoding. Its text names the construct."""


class Type(NamedTuple):
    kind: str  # int, ptr, float, vector, array, struct or void.
    size: int
    align: int
    bits: int = 0
    parts: tuple["Type", ...] = ()  # A struct's fields, or an array's element.
    offsets: tuple[int, ...] = ()
    length: int = 0


VOID = Type("void", 0, 1)
POINTER = Type("ptr", 8, 8, 64)


class Operand(NamedTuple):
    kind: str  # register, global, number, zero, undefined, bytes, aggregate or expression.
    type: Type
    value: Any = None


@dataclass(slots=True, eq=False)
class Instruction:
    op: str
    type: Type = VOID  # Of the result; for alloca and getelementptr, of the memory.
    operands: list[Operand] = field(default_factory=list)  # A call's first is its callee.
    labels: list[str] = field(default_factory=list)
    flags: tuple[str, ...] = ()  # Such as nsw, a comparison's predicate, or what is unsupported.
    number: int = 1  # An alignment, an index into an aggregate, or the metadata of a declared variable.
    result: str | None = None
    location: int | None = None
    by_value: dict[int, Type] | None = None  # The operands that a call copies.
    loose: tuple[str, ...] = ()  # The registers that a call or return passes on without needing them initialised.

    @property
    def callee(self) -> str | None:
        return self.operands[0].value if self.op == "call" and self.operands[0].kind == "global" else None


class Signature(NamedTuple):
    returns: Type
    takes: list[Type]
    parameters: list[str]


class Global(NamedTuple):
    type: Type
    initial: Operand | None  # None if it is only declared.
    constant: bool
    variable: int | None  # Its metadata.


class Place(NamedTuple):
    file: str | None
    line: int | None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"
