"""Vectors, as in SSE2 and NEON. Each is one number whose digits are its lanes, least significant first."""

import re
from dataclasses import replace

from vestigia_nix.law.encoding import arithmetic
from vestigia_nix.law.encoding.memory import Memory
from vestigia_nix.law.encoding.values import Value, choose, joined, number, resized, uninitialised
from vestigia_nix.law.front.ir import Instruction, Type, Unsupported
from vestigia_nix.law.front.syntax import BINARY, CASTS, lane_width
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import Term, const

_X86_SHIFT = re.compile(r"llvm\.x86\.(?:sse2|avx2)\.ps(ll|rl|ra)(i?)\.[wdq]")
_SHIFTS = {"ll": "shl", "rl": "lshr", "ra": "ashr"}


def involves(instruction: Instruction) -> bool:
    return instruction.type.kind == "vector" or any(operand.type.kind == "vector" for operand in instruction.operands)


def _lanes(vector: Value, type_: Type) -> list[Value]:
    size = lane_width(type_.parts[0]) // 8
    return [resized(vector.part(at * size, size), type_.parts[0].bits) for at in range(type_.length)]


def _vector(lanes: list[Value]) -> Value:
    return joined([resized(lane, max(lane.bits.width, 8)) for lane in lanes])


def _index(memory: Memory, index: Value, lanes: list[Value]) -> Term:
    bits = build.resize(memory.recorder.integer(index), 64)
    if bits.high >= len(lanes):
        raise Unsupported("an index that may lie outside its vector")
    return bits


def operate(memory: Memory, instruction: Instruction, values: list[Value]) -> Value:
    op, types = instruction.op, [operand.type for operand in instruction.operands]
    if op == "bitcast":
        return _reinterpreted(values[0], types[0], instruction.type)
    if op in ("and", "or", "xor") or (op == "select" and types[0].kind != "vector"):
        if op == "select":
            return choose(memory.recorder.integer(values[0]), *values[1:])
        return arithmetic.binary(memory, instruction, *values)
    rows = [_lanes(value, type_) for value, type_ in zip(values, types, strict=True) if type_.kind == "vector"]
    if op == "extractelement":
        index, found = _index(memory, values[1], rows[0]), rows[0][0]
        for at, lane in enumerate(rows[0]):
            found = choose(build.is_(index, at), lane, found)
        return found
    if op == "insertelement":
        index = _index(memory, values[2], rows[0])
        return _vector([choose(build.is_(index, at), values[1], lane) for at, lane in enumerate(rows[0])])
    if op == "shufflevector":
        both = [*rows[0], *rows[1], uninitialised(rows[0][0].bits.width)]
        return _vector([both[min(source.bits.value, len(both) - 1)] for source in rows[2]])
    return _vector([_on_lane(memory, instruction, list(lanes)) for lanes in zip(*rows, strict=True)])


def _on_lane(memory: Memory, instruction: Instruction, lanes: list[Value]) -> Value:
    if instruction.op == "select":
        return choose(memory.recorder.integer(lanes[0]), *lanes[1:])
    if instruction.op == "icmp":
        return number(arithmetic.compare(memory, instruction.flags[-1], *lanes))
    scalar = replace(instruction, type=instruction.type.parts[0], result=None) if instruction.type.parts else None
    if scalar and instruction.op in BINARY:
        return arithmetic.binary(memory, scalar, *lanes)
    if scalar and instruction.op in CASTS:
        return arithmetic.cast(memory, scalar, *lanes)
    raise Unsupported(f"the vector operation {instruction.op}")


def _reinterpreted(value: Value, source: Type, result: Type) -> Value:
    """Truth values take a byte in our vectors, and a bit in LLVM's."""
    if source.kind == "vector" and source.parts[0].bits == 1 and result.kind == "int":
        return number(_mask([lane.bits for lane in _lanes(value, source)], result.bits))
    if value.bits.width != result.bits:
        raise Unsupported("a vector of single bits")
    return value


def _mask(bits: list[Term], width: int) -> Term:
    return build.linear(width, [(build.resize(bit, width), 1 << at) for at, bit in enumerate(bits)])


def intrinsic(memory: Memory, name: str, call: Instruction, values: list[Value]) -> Value | None:
    integer, types = memory.recorder.integer, [operand.type for operand in call.operands[1:]]
    if name.startswith("llvm.arm.neon.vld1.v"):
        return memory.load(values[0], call.type.size, 1)
    if name.startswith("llvm.arm.neon.vst1.p"):
        memory.store(values[0], values[1], 1)
        return None
    rows = [
        [integer(lane) for lane in _lanes(value, type_)] if type_.kind == "vector" else []
        for value, type_ in zip(values, types, strict=True)
    ]
    if re.fullmatch(r"llvm\.x86\.(sse2|avx2)\.pmovmskb(\.128)?", name):
        return number(_mask([build.extract(lane, 7, 1) for lane in rows[0]], 32))
    if shift := _X86_SHIFT.fullmatch(name):
        width = rows[0][0].width
        count = build.resize(integer(values[1]), 64)
        count = build.ite(build.less(count, const(width, 64)), build.resize(count, width), const(width, width))
        lanes = [build.binary(_SHIFTS[shift[1]], lane, count) for lane in rows[0]]
    elif name == "llvm.x86.ssse3.pshuf.b.128" and values[1].bits.op == "const":
        lanes = [const(0, 8) if source.value & 128 else rows[0][source.value & 15] for source in rows[1]]
    elif (kind := name.split(".")[1]) in arithmetic.INTRINSICS and call.type.kind == "vector":
        rows = [row or [value.bits] * call.type.length for row, value in zip(rows, values, strict=True)]
        lanes = [arithmetic.INTRINSICS[kind](*each) for each in zip(*rows, strict=True)]
    else:
        raise Unsupported(f"the vector builtin {name}")
    return _vector([number(lane) for lane in lanes])
