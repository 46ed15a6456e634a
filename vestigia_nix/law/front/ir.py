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
    parts: tuple["Type", ...] = ()  # A struct's fields, or the element of an array or a vector.
    offsets: tuple[int, ...] = ()
    length: int = 0
    is_union: bool = False  # LLVM has it as a struct of its widest member.


VOID = Type("void", 0, 1)
ADDRESS = Type("ptr", 8, 8, 64)  # For pointers that are never stored, whose size does not matter.
FLAG = Type("int", 1, 1, 1)
BYTE = Type("int", 1, 1, 8)
INT = Type("int", 4, 4, 32)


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
    flags: tuple[str, ...] = ()  # Such as nsw, a memory order, or a comparison's predicate.
    result: str | None = None
    location: int | None = None
    align: int = 1
    index: int = 0  # Into an aggregate.
    subject: str = ""  # The register of a declared variable, or the construct that is unsupported or undefined.
    variable: int | None = None  # A declared variable's metadata.
    access_tag: int | None = None  # The metadata that says by what type a load or store accesses memory.
    by_value: dict[int, Type] | None = None  # The operands that a call copies.
    restricted: tuple[int, ...] = ()  # The operands that are declared `restrict`.
    least_bytes: dict[int, int] | None = None  # For each operand that is declared as `a[static N]`, that array's size.
    passed_on: tuple[str, ...] = ()  # The registers that a call or return does not need to be initialised.

    @property
    def is_atomic(self) -> bool:
        return self.op in ("atomicrmw", "cmpxchg") or "atomic" in self.flags

    @property
    def address(self) -> Operand | None:
        """Where it accesses memory, if it does."""
        if self.op in ("load", "store", "atomicrmw", "cmpxchg"):
            return self.operands[1 if self.op == "store" else 0]
        return None

    @property
    def accessed(self) -> Type:
        """The type of what it loads or stores."""
        return self.type if self.op == "load" else self.operands[0 if self.op == "store" else 1].type

    @property
    def registers(self) -> list[str]:
        return [operand.value for operand in self.operands if operand.kind == "register"]

    @property
    def callee(self) -> str | None:
        return self.operands[0].value if self.op == "call" and self.operands[0].kind == "global" else None


Blocks = dict[str, list[Instruction]]


def insert_before(blocks: Blocks, additions: dict[Instruction, list[Instruction]]) -> None:
    """Puts instructions before others, at the same place in the source."""
    for following, added in additions.items():
        for instruction in added:
            instruction.location = following.location
    for block in blocks.values() if additions else ():
        block[:] = [each for instruction in block for each in (*additions.get(instruction, ()), instruction)]


def call_of(name: str, *arguments: Operand, returns: Type = VOID, result: str | None = None) -> Instruction:
    return Instruction("call", returns, [Operand("global", ADDRESS, name), *arguments], result=result)


class Signature(NamedTuple):
    returns: Type
    takes: list[Type]
    parameters: list[str]
    is_variadic: bool
    restricted: tuple[int, ...]  # The positions of the parameters that are declared `restrict`.
    least_bytes: dict[int, int]  # By position, the size of each parameter that is declared as `a[static N]`.
    purity: str | None  # `pure` or `const`, if it has that attribute.
    allocates: bool  # It has the attribute `malloc`.


class Global(NamedTuple):
    type: Type
    initial: Operand | None  # None if it is only declared.
    constant: bool
    variable: int | None  # Its metadata.
    align: int
    thread_local: bool


class Place(NamedTuple):
    file: str | None
    line: int | None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"
