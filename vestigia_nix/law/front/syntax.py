"""Parses one line of LLVM's textual IR: types, operands and instructions."""

import re
import struct as packing
from collections.abc import Callable

from vestigia_nix.law.front.ir import VOID, Instruction, Operand, Type, Unsupported
from vestigia_nix.law.front.target import Target

DEEPEST = 100
_TOKEN = re.compile(r'[%@c]?"[^"]*"|[%@!#]?[-\w.$+]+|\S')
_INTEGER = re.compile(r"i([1-9]\d{0,3})")
_NUMBER = re.compile(r"-?\d{1,400}")
_FLOATS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "x86_fp80": 80, "fp128": 128}
_CONSTANTS = {"true": ("number", 1), "false": ("number", 0), "null": ("zero", None), "zeroinitializer": ("zero", None)}
_CONSTANTS |= dict.fromkeys(("undef", "poison"), ("undefined", None))
BINARY = {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"}
CASTS = {"trunc", "zext", "sext", "ptrtoint", "inttoptr", "bitcast"}
_VECTOR_OPERATIONS = {"extractelement": 2, "insertelement": 3, "shufflevector": 3}
_EXPRESSIONS = BINARY | CASTS | {"getelementptr", "icmp"}
_FLOATING = re.compile(r"f(add|sub|mul|div|rem|neg|cmp|p.*)|[su]itofp")
_ORDERS = {"unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"}
_CONSTRUCTS = {
    "va_arg": "variable arguments on this target",
    "indirectbr": "a computed goto",
    "callbr": "inline assembly",
}


def unquote(text: str) -> bytes:
    return re.sub(
        rb"\\([0-9A-Fa-f]{2}|\\)", lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), text.encode()
    )


def struct(fields: list[Type], *, packed: bool) -> Type:
    offsets, size, align = [], 0, 1
    for part in fields:
        step = 1 if packed else part.align
        offsets.append(size + -size % step)
        size, align = offsets[-1] + part.size, max(align, step)
    return Type("struct", size + -size % align, align, parts=tuple(fields), offsets=tuple(offsets))


class Line:
    """A cursor over a line's tokens. Whatever it cannot read is `Unsupported`."""

    def __init__(self, text: str, named_type: Callable[[str, int], Type], target: Target, depth: int = 0) -> None:
        self.tokens = _TOKEN.findall(text)[::-1]
        self.named_type = named_type
        self.target = target
        self.depth = depth

    def peek(self) -> str:
        return self.tokens[-1] if self.tokens else ""

    def take(self) -> str:
        if not self.tokens:
            raise Unsupported("LLVM IR that ends too early")
        return self.tokens.pop()  # type: ignore[no-any-return]

    def accept(self, token: str) -> bool:
        return self.peek() == token and bool(self.take())

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.accept(token):
                raise Unsupported(f"LLVM IR with `{self.peek()}` in place of `{token}`")

    def count(self) -> int:
        token = self.take()
        if not _NUMBER.fullmatch(token) or token[0] == "-":
            raise Unsupported(f"LLVM IR with `{token}` in place of a count")
        return int(token)

    def nested(self, read: Callable[[], object], closing: str) -> list:  # type: ignore[type-arg]
        """Items between commas, up to the closing bracket."""
        self.deeper()
        items = []
        while not self.accept(closing):
            items.append(read())
            self.accept(",")
        self.depth -= 1
        return items

    def deeper(self) -> None:
        self.depth += 1
        if self.depth > DEEPEST:
            raise Unsupported(f"a type or constant nested more than {DEEPEST} deep")

    def skip_brackets(self) -> None:
        open_ = int(self.accept("("))
        while open_:
            open_ += {"(": 1, ")": -1}.get(self.take(), 0)

    def at_type(self) -> bool:
        token = self.peek()
        return (
            token in ("ptr", "void", "[", "{", "<")
            or token in _FLOATS
            or token[:1] == "%"
            or bool(_INTEGER.fullmatch(token))
        )

    def words(self) -> tuple[str, ...]:
        """The flags and attributes before a type."""
        found = []
        while not self.at_type():
            found.append(self.take())
            self.skip_brackets()
        return tuple(found)

    def type(self) -> Type:
        token = self.take()
        if token == "ptr" and self.peek() != "addrspace":
            return self.target.pointer
        if width := _INTEGER.fullmatch(token):
            bits = int(width[1])
            size = 1 << ((bits + 7) // 8 - 1).bit_length()
            return Type("int", size, self.target.alignment("i", size * 8), bits)
        if token == "void":
            return VOID
        if token in _FLOATS:
            bits, align = _FLOATS[token], self.target.alignment("f", _FLOATS[token])
            return Type("float", bits // 8 + -(bits // 8) % align, align, bits)
        if token[0] == "%":
            return self.named_type(token, self.depth + 1)
        if token == "{" or (token == "<" and self.accept("{")):
            fields = self.nested(self.type, "}")
            return struct(fields, packed=token == "<" and self.accept(">"))
        if token in ("[", "<"):
            length = self.count()
            self.expect("x")
            self.deeper()
            element = self.type()
            self.depth -= 1
            self.expect("]" if token == "[" else ">")
            if token == "<":
                size = 1 << (length * element.size - 1).bit_length()
                bits = length * lane_width(element)
                return Type("vector", size, self.target.alignment("v", size * 8), bits, (element,), length=length)
            return Type("array", length * element.size, element.align, parts=(element,), length=length)
        raise Unsupported(f"the LLVM type `{token}`")

    def typed(self) -> Operand:
        return self.operand(self.type())

    def operand(self, type_: Type) -> Operand:
        token = self.take()
        if token[0] in "%@":
            return Operand("register" if token[0] == "%" else "global", type_, token[1:])
        if token in _CONSTANTS:
            return Operand(_CONSTANTS[token][0], type_, _CONSTANTS[token][1])
        if type_.kind == "float":
            return Operand("number", type_, _float_bits(token, type_))
        if type_.kind == "vector" and token in ("<", "splat"):
            return self.vector(type_, is_splat=token == "splat" and self.accept("("))
        if _NUMBER.fullmatch(token):
            return Operand("number", type_, int(token))
        if token.startswith('c"'):
            return Operand("bytes", type_, unquote(token[2:-1]))
        if token in ("[", "{") or (token == "<" and self.accept("{")):
            parts = self.nested(self.typed, "]" if token == "[" else "}")
            self.accept(">")
            return Operand("aggregate", type_, parts)
        if token in _EXPRESSIONS:
            return Operand("expression", type_, self.expression(token, type_))
        raise Unsupported(f"the LLVM constant `{token}`")

    def vector(self, type_: Type, *, is_splat: bool) -> Operand:
        """A constant vector, as the number whose digits are its lanes. An undefined lane has all bits set."""
        lanes = self.nested(self.typed, ")") * type_.length if is_splat else self.nested(self.typed, ">")
        if any(lane.kind not in ("number", "undefined") for lane in lanes):
            raise Unsupported("a vector of addresses")
        width = lane_width(type_.parts[0])
        digits = (
            (-1 if lane.value is None else lane.value) % (1 << lane.type.bits) << at * width
            for at, lane in enumerate(lanes)
        )
        return Operand("number", type_, sum(digits))

    def expression(self, op: str, type_: Type) -> Instruction:
        flags = []
        while not self.accept("("):
            flags.append(self.take())
        if op == "getelementptr":
            type_ = self.type()
            self.expect(",")

        def operand() -> Operand:
            found = self.typed()
            if self.accept("to"):
                self.type()
            return found

        return _checked(Instruction(op, type_, self.nested(operand, ")"), flags=tuple(flags)))

    def rest(self, instruction: Instruction) -> Instruction:
        """Reads further operands, memory orders and an alignment."""
        while self.tokens and self.peek()[0] != "!":
            token = self.take()
            if token == "align":
                instruction.align = max(self.count(), 1)
            elif token in _ORDERS:
                instruction.flags = (token, *instruction.flags)
            elif token == "," and self.at_type():
                instruction.operands.append(self.typed())
        return _checked(instruction)

    def label(self) -> str:
        self.expect("label")
        return self.take()[1:]

    def instruction(self) -> Instruction:
        result = None
        if self.peek()[:1] == "%":
            result = self.take()[1:]
            self.expect("=")
        op = self.take()
        op = self.take() if op in ("tail", "notail", "musttail") else op
        try:
            instruction = self.operation(op)
        except Unsupported as construct:
            instruction = Instruction("unsupported", subject=str(construct))
        instruction.result = result
        return instruction

    def operation(self, op: str) -> Instruction:
        if op in ("unreachable", "fence"):  # A fence for signal handlers orders nothing between threads.
            return Instruction(op) if self.peek() == "syncscope" else self.rest(Instruction(op))
        if op == "br":
            return self.branch()
        if op == "call":
            return self.call()
        if _FLOATING.fullmatch(op):
            raise Unsupported("floating point")
        flags = self.words() if op not in _CONSTRUCTS else ()
        if op in BINARY or op == "icmp":
            left = self.typed()
            self.expect(",")
            return _checked(Instruction(op, left.type, [left, self.operand(left.type)], flags=flags))
        if op in CASTS:
            source = self.typed()
            self.expect("to")
            return Instruction(op, self.type(), [source])
        if op == "freeze":
            source = self.typed()
            return Instruction("bitcast", source.type, [source])
        if op in ("load", "alloca", "getelementptr"):
            return self.rest(Instruction(op, self.type(), flags=flags))
        if op in ("store", "select", "atomicrmw", "cmpxchg", "insertvalue", "extractvalue", *_VECTOR_OPERATIONS):
            instruction = Instruction(op, operands=[self.typed()], flags=flags)
            if op == "insertvalue":
                self.expect(",")
                instruction.operands.append(self.typed())
            if op.endswith("value"):
                self.expect(",")
                instruction.index = self.count()
            return self.rest(instruction)
        if op == "ret":
            type_ = self.type()
            operands = [] if type_ is VOID else [self.operand(type_)]
            return Instruction(op, type_, operands, passed_on=tuple(o.value for o in operands if o.kind == "register"))
        if op in ("phi", "switch"):
            return self.phi() if op == "phi" else self.switch()
        raise Unsupported(_CONSTRUCTS.get(op, f"the LLVM instruction `{op}`"))

    def branch(self) -> Instruction:
        if self.peek() == "label":
            return Instruction("br", labels=[self.label()])
        condition = self.typed()
        self.expect(",")
        then = self.label()
        self.expect(",")
        return Instruction("br", operands=[condition], labels=[then, self.label()])

    def switch(self) -> Instruction:
        instruction = Instruction("switch", operands=[self.typed()])
        self.expect(",")
        instruction.labels.append(self.label())
        self.expect("[")
        while not self.accept("]"):
            instruction.operands.append(self.typed())
            self.expect(",")
            instruction.labels.append(self.label())
        return instruction

    def phi(self) -> Instruction:
        instruction = Instruction("phi", self.type())
        while self.accept("["):
            instruction.operands.append(self.operand(instruction.type))
            self.expect(",")
            instruction.labels.append(self.take()[1:])
            self.expect("]")
            self.accept(",")
        return instruction

    def call(self) -> Instruction:
        flags = self.words()
        instruction = Instruction("call", self.type(), flags=flags)
        self.skip_brackets()
        if self.accept("asm"):
            return self.barrier(instruction)
        instruction.operands.append(self.operand(self.target.pointer))
        self.expect("(")
        self.nested(lambda: self.argument(instruction), ")")
        if instruction.callee == "llvm.assume" and '"align"' in self.tokens:  # From __builtin_assume_aligned.
            del self.tokens[self.tokens.index('"align"') - 1 :]
            return Instruction("aligned", operands=self.nested(self.typed, ")"))
        return instruction

    def barrier(self, call: Instruction) -> Instruction:
        """Assembly without instructions, which only hides memory or one value from the optimiser."""
        self.accept("sideeffect")
        if self.take() in ('""', '"pause"', '"yield"') and self.accept(","):
            if call.type is VOID and self.peek().count("=") <= self.peek().count(",*m"):  # No mere output.
                return Instruction("fence")
            if re.fullmatch(r'"=&?[a-z]+,0(,~[^,]*)*"', self.take()) and self.accept("("):
                return Instruction("zext", call.type, [self.typed()])  # To its own width.
        raise Unsupported("inline assembly")

    def argument(self, call: Instruction) -> None:
        type_, needed = self.type(), False
        while (
            self.peek().replace("_", "").isalpha() and self.peek() not in _CONSTANTS and self.peek() not in _EXPRESSIONS
        ):
            attribute = self.take()
            needed |= attribute == "noundef"
            if attribute == "noalias":
                call.restricted += (len(call.operands),)
            elif attribute == "sret":  # The room for a result is no parameter of the user's.
                call.restricted, call.flags = (), (*call.flags, "sret")
                self.skip_brackets()
            elif attribute == "byval":
                self.expect("(")
                call.by_value = (call.by_value or {}) | {len(call.operands): self.type()}
                self.expect(")")
            elif attribute == "dereferenceable":
                self.expect("(")
                call.least_bytes = (call.least_bytes or {}) | {len(call.operands): self.count()}
                self.expect(")")
            elif attribute == "align":
                self.count()
            else:
                self.skip_brackets()
        call.operands.append(self.operand(type_))
        if not needed and call.operands[-1].kind == "register" and not str(call.callee).startswith("llvm."):
            call.passed_on += (call.operands[-1].value,)


_ARITIES = dict.fromkeys((*BINARY, "icmp", "store", "atomicrmw", "insertvalue"), 2)
_ARITIES |= dict.fromkeys((*CASTS, "load", "extractvalue"), 1) | {"select": 3, "cmpxchg": 3} | _VECTOR_OPERATIONS


def lane_width(element: Type) -> int:
    """A lane that is a truth value takes a byte."""
    return max(element.bits, 8)


def _float_bits(token: str, type_: Type) -> int:
    """Such a value can be moved and printed, though not computed with. LLVM writes a float as the equal double."""
    if type_.bits not in (32, 64) or not re.fullmatch(r"0x[0-9A-F]{16}|-?\d\.\d+e[-+]\d+", token):
        raise Unsupported("floating point")
    value = packing.unpack(">d", bytes.fromhex(token[2:]))[0] if token.startswith("0x") else float(token)
    return int.from_bytes(packing.pack(">d" if type_.bits == 64 else ">f", value))


def _checked(instruction: Instruction) -> Instruction:
    given = len(instruction.operands)
    if given != _ARITIES.get(instruction.op, given) or (instruction.op == "getelementptr" and not given):
        raise Unsupported(f"the LLVM instruction `{instruction.op}` with {given} operands")
    return instruction
