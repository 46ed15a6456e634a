"""Instructions as text, and the registers that they read."""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import capstone

from vestigia_nix.architectures import ARCHITECTURES
from vestigia_nix.constant_time.binary.elf import Elf
from vestigia_nix.constant_time.binary.symbols import symbols_of

_NUMBER = re.compile(r"(?: [-+] |, #-?|#-?)?\b(?:0x[0-9a-f]+|\d+)\b")
_IF_THEN = re.compile(rb".\xbf", re.DOTALL)
_PADDING = re.compile(r"(\w+ )?nop|int3|udf|\.byte")


class Input(NamedTuple):
    """Some bytes of a register, under QEMU's name for it."""

    register: str
    offset: int
    size: int


Row = tuple[int, int, str, str]  # An instruction's address, size, mnemonic and operands.


@cache
def _decoder(architecture: str, *, detail: bool, is_thumb: bool = False) -> Any:
    family, *modes = (getattr(capstone, name) for name in ARCHITECTURES[architecture].capstone)
    decoder = capstone.Cs(family, sum(modes) | (capstone.CS_MODE_THUMB if is_thumb else 0))
    decoder.detail = detail
    decoder.skipdata = not detail
    return decoder


def decode(architecture: str, code: bytes, address: int = 0, *, is_thumb: bool = False) -> Iterator[Row]:
    """Bytes that are no instruction have the mnemonic `.byte`."""
    decoded: Iterator[Row] = _decoder(architecture, detail=False, is_thumb=is_thumb).disasm_lite(code, address)
    return decoded


def _is_thumb(elf: Elf, address: int) -> bool:
    if not ARCHITECTURES[elf.architecture].has_thumb:
        return False
    if (by_symbol := symbols_of(elf.path).is_thumb(address)) is not None:
        return by_symbol
    # In stripped code we must guess. A32 is aligned, and nearly all of it has the condition "always" in its top bits.
    top_bytes = elf.code_at(address, 64)[3::4]
    return address % 4 != 0 or 4 * sum(byte >> 4 == 0xE for byte in top_bytes) < 3 * len(top_bytes)


def text_at(elf: Elf, address: int) -> str | None:
    is_thumb = _is_thumb(elf, address)
    # A Thumb instruction takes its condition from an `it` before it, which covers up to four instructions.
    earlier = range(address - 2, address - 16, -2) if is_thumb else ()
    for start in (*(start for start in earlier if _IF_THEN.match(elf.code_at(start, 2))), address):
        code = elf.code_at(start, address - start + 16)
        for at, _, mnemonic, operands in decode(elf.architecture, code, start, is_thumb=is_thumb):
            if at == address:
                return f"{mnemonic} {operands}".strip()
    return None


def decode_function(elf: Elf, extent: range) -> list[str]:
    code = elf.code_at(extent.start, len(extent))
    rows = decode(elf.architecture, code, extent.start, is_thumb=_is_thumb(elf, extent.start))
    return [f"{mnemonic} {operands}" for _, _, mnemonic, operands in rows]


@cache
def shape_of(elf: Elf, extent: range) -> str:
    """A digest of a function that stays the same wherever it is linked: it leaves out numbers, and final padding."""
    instructions = decode_function(elf, extent)
    while instructions and _PADDING.match(instructions[-1]):
        instructions.pop()
    return hashlib.sha256(_NUMBER.sub("", "\n".join(instructions)).encode()).hexdigest()


def sweep(elf: Elf) -> Iterator[Row]:
    """All of an object's code, a function at a time, since capstone holds all that it decodes."""
    for segment in elf.code:
        end = segment.address + segment.size
        starts = [segment.address, *(start for start in elf.function_starts if segment.address < start < end)]
        for start, stop in zip(starts, [*starts[1:], end], strict=True):
            yield from decode(elf.architecture, elf.code_at(start, stop - start), start)


_X86_GENERAL = {
    **{f"{letter}h": Input(f"r{letter}x", 1, 1) for letter in "abcd"},
    **{
        name: Input(names[0], 0, size)
        for names in (
            *((f"r{letter}x", f"e{letter}x", f"{letter}x", f"{letter}l") for letter in "abcd"),
            *((f"r{stem}", f"e{stem}", stem, f"{stem}l") for stem in ("si", "di", "bp", "sp")),
            *((f"r{number}", f"r{number}d", f"r{number}w", f"r{number}b") for number in range(8, 16)),
        )
        for name, size in zip(names, (8, 4, 2, 1), strict=True)
    },
}
# Scalar floating point reads only a register's first lane. The rest may hold a stale secret that it merely keeps.
_X86_SCALAR = re.compile(r"v?(?:cvtt?s([sd])2\w+|(?!v?(?:p|cvt|insert|blend))\w+s([sd]))")
_X86_ONLY_MERGES_INTO = re.compile(r"v?(cvt\w+2s[sd]|(sqrt|rsqrt|rcp|round|mov)s[sd]|mov[hl]+p[sd])")


def _x86_inputs(instruction: Any) -> tuple[list[Input], bool]:
    mnemonic = instruction.mnemonic.split()[-1]
    operands = instruction.operands
    if _X86_ONLY_MERGES_INTO.fullmatch(mnemonic):
        operands = [each for each in operands if each.type != capstone.CS_OP_IMM][-1:]
    # Registers that only make an address are left to the comparison of addresses.
    numbers = [o.reg for o in operands if o.type == capstone.CS_OP_REG and o.access != capstone.CS_AC_WRITE]
    names = [instruction.reg_name(number) for number in (*numbers, *instruction.regs_read)]
    if mnemonic.startswith("f") and not mnemonic.startswith(("fld", "fild", "fn", "fxs", "fxr")):
        names.append("st(0)")  # capstone omits the x87 stack's implicit operands.
    scalar = _X86_SCALAR.fullmatch(mnemonic)
    lane = {"s": 4, "d": 8}[scalar[1] or scalar[2]] if scalar else 16
    inputs, is_whole = [], True
    for name in names:
        if name in _X86_GENERAL:
            inputs.append(_X86_GENERAL[name])
        elif name[1:3] == "mm":
            inputs.append(Input(f"x{name[1:]}", 0, lane))
            is_whole &= name[0] == "x"  # QEMU shows plugins only the low 128 bits.
        elif name.startswith("st("):
            inputs.append(Input(f"st{name[3]}", 0, 10))
        elif name not in ("rip", "fpsw", "rflags"):
            is_whole = False
    # Nor does it show the arithmetic flags. String instructions read only the direction flag.
    return inputs, is_whole and not mnemonic.startswith(("rcl", "rcr", "lahf", "pushf", "cmc", "fcmov"))


_AARCH64_REGISTER = re.compile(r"\b([xwbhsdqvzp])(\d+)(?:\.(\d*)([bhsdq]))?(?:}?\[(\d+)\])?")
_AARCH64_SIZES = {"x": 8, "w": 4, "b": 1, "h": 2, "s": 4, "d": 8, "q": 16, "v": 16, "z": 256, "p": 32}
_AARCH64_READS_FIRST = re.compile(
    r"st|cas|swp|ld(add|clr|eor|set|[su]m)|f?c?cm[pn]|tst|movk|bf[imxc]|b(sl|i[tf])|tbx|s[lr]i|aes[ed]|sha|sm[34]"
    r"|.*(ml[as]|dot|sra|aba|adalp|mmla)|pac|aut|xpac|dc|ic|msr|cpy|set"
    r"|(su|us)qadd|[su]q(inc|dec)|(inc|dec)[bhwdp]|(ad|sb)cl|insr|ptest|rmif"
)


def _aarch64_inputs(mnemonic: str, operands: str) -> tuple[list[Input], bool]:
    """From the text, since capstone 5 often mistakes which operands are read."""
    if mnemonic == "mrs":  # Of the flags, which are the top of the status register.
        return [Input("cpsr", 3, 1)], True
    data = re.sub(r"\[(?!\d).*", "", operands)  # Less the address.
    if not _AARCH64_READS_FIRST.match(mnemonic) and "/m" not in data:
        data = "" if mnemonic.startswith("ld") else data.partition(",")[2]
    inputs = []
    for bank, number, lanes, element, index in _AARCH64_REGISTER.findall(data):
        name = {"w": "x", "x": "x", "z": "z", "p": "p"}.get(bank, "v") + number
        if index:
            size = _AARCH64_SIZES[element] * int(lanes or 1)
            inputs.append(Input(name, int(index) * size, size))
        else:
            inputs.append(Input(name, 0, int(lanes) * _AARCH64_SIZES[element] if lanes else _AARCH64_SIZES[bank]))
    return inputs, True


def inputs_of(architecture: str, code: bytes) -> tuple[list[Input], bool]:
    """The registers whose data an instruction reads, and whether QEMU can show all of that data."""
    for instruction in _decoder(architecture, detail=True).disasm(code, 0):
        if architecture == "x86_64":
            return _x86_inputs(instruction)
        return _aarch64_inputs(instruction.mnemonic, instruction.op_str)
    return [], False
