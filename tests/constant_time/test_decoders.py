"""The plugin's decoders skip work, so a mistake in one would hide a leak. Each is held against capstone."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import capstone
import pytest

from vestigia_nix.constant_time.binary.disassembly import decode, sweep
from vestigia_nix.constant_time.binary.elf import Elf
from vestigia_nix.constant_time.contracts import CONTRACTS

LIBRARIES = {
    "x86_64": Path("/usr/lib/x86_64-linux-gnu/libc.so.6"),
    "aarch64": Path("/usr/aarch64-linux-gnu/lib/libc.so.6"),
}
X86 = [
    "ax|al|ah",
    "cx|cl|ch",
    "dx|dl|dh",
    "bx|bl|bh",
    "spl?",
    "bpl?",
    "sil?",
    "dil?",
    *(f"{n}[dwb]?" for n in range(8, 16)),
]


def is_division(mnemonic):
    return mnemonic in ("div", "idiv", "udiv", "sdiv")


def number_of(architecture, name):
    if architecture == "aarch64":
        name = {"fp": "x29", "lr": "x30", "sp": "x31", "wsp": "x31"}.get(name, name)
        return int(name[1:]) if re.fullmatch(r"[xw]\d+", name) else None
    return next((number for number, forms in enumerate(X86) if re.fullmatch(f"[re]?({forms})", name)), None)


def instructions(architecture):
    """A seeded sample of a real library's, and of random bytes, which reach the rare encodings."""
    chance, elf = random.Random(1), Elf(LIBRARIES[architecture])
    real = sorted({elf.code_at(start, size) for start, size, _, _ in sweep(elf)})
    escapes = [
        b"",
        b"",
        b"\x0f",
        b"\x48",
        b"\x66\x0f",
        b"\x66\x0f\x38",
        b"\x66\x0f\x3a",
        b"\xf3\x0f",
        b"\xc5",
        b"\xc4\xe2",
        b"\xc4\xe3",
    ]
    noise = (chance.choice(escapes) * (architecture == "x86_64") + chance.randbytes(15) for _ in range(30_000))
    codes = [*chance.sample(real, 10_000), *(code[: next(decode(architecture, code))[1]] for code in noise)]
    arguments = (capstone.CS_ARCH_X86, capstone.CS_MODE_64) if architecture == "x86_64" else (capstone.CS_ARCH_ARM64, 0)
    decoder = capstone.Cs(*arguments)
    decoder.detail = True
    never_runs = re.compile(r"^k|^vm(write|read)|\b[cd]r\d")  # AVX-512 and privileged instructions.
    decoded = (instruction for code in codes for instruction in decoder.disasm(code, 0, 1))
    return [each for each in decoded if not never_runs.search(f"{each.mnemonic} {each.op_str}")]


def written_by(architecture, instruction):
    """Less those that only move by a constant."""
    mnemonic, operands = instruction.mnemonic.split()[-1], instruction.op_str
    if architecture == "aarch64":  # From the text: capstone 5 takes the operands of `cmp` and `tst` for written.
        if re.match(r"st|c?cm[pn]|tst|prf|rmif|setf|ctermn?|msr|[ct]bn?z|ret|bl?r", mnemonic) or (
            mnemonic in ("add", "sub", "adds", "subs") and re.match(r"(x\d+|sp), \1, #", operands)
        ):
            return set()
        names = operands.split(", ")[: 2 if re.match(r"ldn?p", mnemonic) else 1]
    else:
        adds_constant = mnemonic in ("add", "sub") and re.fullmatch(
            r"r\w\w?(?<![dwb])(?<!r\d\d\w), -?(0x)?[\da-f]+", operands
        )
        if (
            adds_constant
            or mnemonic in ("test", "nop")
            or (mnemonic in ("inc", "dec") and instruction.operands[0].size == 8)
        ):
            return set()
        names = [instruction.reg_name(register) for register in instruction.regs_access()[1]]
        if re.match(r"push|pop(?!cnt)|l?call|i?ret", mnemonic) and "sp" not in operands.partition("[")[0] * (
            "pop" in mnemonic
        ):
            names = [name for name in names if name not in ("rsp", "esp")]
    return {number_of(architecture, name) for name in names} - {None}


@pytest.mark.parametrize("architecture", LIBRARIES)
def test_the_plugin_skips_no_access_that_it_cannot_account_for(architecture, checkout, tmp_path):
    include = Path(shutil.which("qemu-x86_64")).resolve().parents[1] / "include"
    glib = subprocess.check_output(["pkg-config", "--cflags", "glib-2.0"], text=True).split()
    sources = [Path(__file__).with_name("decoder_driver.c"), *(checkout / "qemu-plugin").glob("decode_*.c")]
    subprocess.run(
        ["gcc", *glib, f"-I{include}", f"-I{checkout}/qemu-plugin", *sources, "-o", tmp_path / "driver"], check=True
    )
    decoded = instructions(architecture)
    questions = "".join(f"{instruction.bytes.hex()}\n" for instruction in decoded)
    answers = subprocess.check_output([tmp_path / "driver", architecture], input=questions, text=True).splitlines()

    stack, wrong = 4 if architecture == "x86_64" else 31, []
    (contract,) = (each for each in CONTRACTS.values() if each.architecture == architecture)
    forms = {}
    for instruction, answer in zip(decoded, answers, strict=True):
        access, pointer, changed, moves_stack, divides, form = answer.split()
        text = f"{instruction.mnemonic} {instruction.op_str}"
        address = "".join(re.findall(r"\[[^\d][^]]*\]", instruction.op_str))
        used = {number_of(architecture, name) for name in re.findall(r"\w+", address) if not name[0].isdigit()} - {None}
        claimed = {number for number in range(32) if int(pointer) >> number & 1} if access == "pointer" else {stack}
        is_outside = contract.is_outside(instruction.mnemonic, instruction.op_str)
        written = written_by(architecture, instruction)
        if (
            (access != "any" and (not used <= claimed or re.search(r"mm\d|\bz\d", address)))
            or any(not int(changed) >> number & 1 for number in written - {stack})
            or (form != "0" and forms.setdefault(form, is_outside) != is_outside)
            or (stack in written and moves_stack == "0")
            or (divides == "1") != (is_division(instruction.mnemonic.split()[-1]) and not re.search(r"\bz\d", text))
        ):
            wrong.append(f"{instruction.bytes.hex()} {text}: {answer}")
    assert len(decoded) > 15_000
    assert not wrong, os.linesep.join(wrong[:40])
