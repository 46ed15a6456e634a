"""Finds the integer divisions in an object.

Every taint run needs them, and capstone takes seconds over a large library. All that x86 needs here is each
instruction's length, which one regular expression gives twenty times faster; the tests hold it against capstone.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

from vestigia_nix.constant_time.binary.elf import Elf


class Division(NamedTuple):
    start: int
    end: int
    quotient: int  # The number of the register that receives it.
    operands: tuple[int, ...] | None  # The numbers of the registers that it reads, or None if they are not decoded.


def _byte(test: Callable[[int], bool]) -> str:
    return "[" + "".join(f"\\x{value:02x}" for value in range(256) if test(value)) + "]"


def _modrm(mod: int, *rms: int) -> str:
    return _byte(lambda value: value >> 6 == mod and value & 7 in rms)


def _arithmetic(*forms: int) -> str:
    return _byte(lambda value: value < 0x40 and value & 7 in forms)


_PLAIN = (0, 1, 2, 3, 5, 6, 7)
_M = (  # A ModRM byte, with its SIB byte and displacement.
    rf"(?:[\xc0-\xff]|{_modrm(1, *_PLAIN)}.|{_modrm(1, 4)}..|{_modrm(0, 5)}....|{_modrm(2, *_PLAIN)}....|"
    rf"{_modrm(2, 4)}.....|{_modrm(0, 4)}(?:{_byte(lambda value: value & 7 == 5)}....|.)|.)"
)
_IS_TEST = f"(?={_byte(lambda value: value & 0x30 == 0)})"
_PREFIX = r"[\x26\x2e\x36\x3e\x40-\x4f\x64-\x67\xf0\xf2\xf3]"
_DIVIDE = rf"[\xf6\xf7](?={_byte(lambda value: value & 0x30 == 0x30)})"
_MAP_1 = rf"(?:[\x70-\x73\xc2\xc4-\xc6]{_M}.|\x77|.{_M})"
_WORD_IMMEDIATE = rf"(?:(?:[\x69\x81\xc7]|\xf7{_IS_TEST}){_M}|{_arithmetic(5)}|[\x68\xa9\xb8-\xbf])"
_INSTRUCTION = (
    rf"[\x48-\x4f][\xb8-\xbf].{{8}}|\x66{_PREFIX}*(?<![\x48-\x4f]){_WORD_IMMEDIATE}..|{_PREFIX}|"
    rf"(?:[\x63\x84-\x8e\xd0-\xd3\xd8-\xdf\xfe\xff]|{_arithmetic(0, 1, 2, 3)}){_M}|"
    rf"\x0f(?:[\x80-\x8f]....|[\x05-\x09\x0b\x0e\x30-\x37\xa0-\xa2\xa8-\xaa\xc8-\xcf]|\x38.{_M}|"
    rf"(?:\x3a.|[\x0f\xa4\xac\xba]){_M}.|{_MAP_1})|"
    rf"[\xe8\xe9]....|[\x6a\x70-\x7f\xa8\xb0-\xb7\xcd\xe0-\xe7\xeb].|{_arithmetic(4)}.|"
    rf"(?:[\x6b\x80\x83\xc0\xc1\xc6]|\xf6{_IS_TEST}){_M}.|{_WORD_IMMEDIATE}....|[\xf6\xf7]{_M}|"
    # VEX, EVEX and XOP name their opcode map in the second byte.
    rf"(?:\xc5.|\xc4{_byte(lambda value: value & 31 == 1)}.|\x62{_byte(lambda value: value & 7 == 1)}..){_MAP_1}|"
    rf"(?:\xc4{_byte(lambda value: value & 31 == 3)}|\x62{_byte(lambda value: value & 7 == 3)}.|"
    rf"\x8f{_byte(lambda value: value & 31 == 8)})..{_M}.|"
    rf"(?:\xc4.|\x62..|\x8f{_byte(lambda value: value & 31 == 9)})..{_M}|\x8f{_M}|"
    r"[\xa0-\xa3].{8}|[\xc2\xca]..|\xc8...|."
)
# It cannot fail, so it never backtracks; the bound keeps the matcher's stack small.
_UP_TO_DIVISION = rf"(?:(?!{_PREFIX}{{0,4}}{_DIVIDE})(?:{_INSTRUCTION})){{0,1000}}({_PREFIX}*{_DIVIDE}{_M})?"


def _x86_operands(instruction: bytes) -> tuple[int, ...] | None:
    """For the plain forms with a 32- or 64-bit register, which are nearly all."""
    plain = re.fullmatch(rb"([\x40-\x4f]?)\xf7([\xf0-\xff])", instruction)
    return (0, 2, plain[2][0] & 7 | (int.from_bytes(plain[1]) & 1) << 3) if plain else None


def _x86(code: bytes, base: int, function_starts: list[int]) -> Iterator[Division]:
    candidate, sweep = re.compile(_DIVIDE.encode()), re.compile(_UP_TO_DIVISION.encode(), re.DOTALL)
    # Only functions that hold the bytes of a division are decoded. Each starts afresh, past any data in the code.
    bounds = [0, *(start - base for start in function_starts if 0 < start - base < len(code)), len(code)]
    at = 0
    while found := candidate.search(code, at):
        function = bisect_right(bounds, found.start())
        at, end = bounds[function - 1], bounds[function]
        while at < end and (step := sweep.match(code, at, end)):
            at = step.end()
            if step[1]:
                yield Division(base + step.start(1), base + at, 0, _x86_operands(step[1]))


def _aarch64(code: bytes, base: int) -> Iterator[Division]:
    for found in re.finditer(rb"[\x1a\x9a]", code[3::4]):
        at = 4 * found.start()
        word = int.from_bytes(code[at : at + 4], "little")
        if word & 0x7FE0F800 == 0x1AC00800:
            yield Division(base + at, base + at + 4, word & 31, (word >> 5 & 31, word >> 16 & 31))


def divisions_in(elf: Elf) -> Iterator[Division]:
    for segment in elf.code:
        if elf.architecture == "x86_64":
            yield from _x86(elf.bytes_of(segment), segment.address, elf.function_starts)
        else:
            yield from _aarch64(elf.bytes_of(segment), segment.address)
