"""The plugin's decoders skip work, so a mistake in one would hide a leak. Each is held against capstone."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import capstone
import pytest

from vestigia_nix.architectures import ARCHITECTURES
from vestigia_nix.constant_time.binary.disassembly import decode, sweep
from vestigia_nix.constant_time.binary.elf import Elf
from vestigia_nix.constant_time.contracts import CONTRACTS

LIBRARIES = {
    "x86_64": Path("/usr/lib/x86_64-linux-gnu/libc.so.6"),
    "aarch64": Path("/usr/aarch64-linux-gnu/lib/libc.so.6"),
    "i686": Path("/usr/i686-linux-gnu/lib/libc.so.6"),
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
    return mnemonic in ("div", "idiv", "udiv", "sdiv", "udivr", "sdivr")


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
    noise = (chance.choice(escapes) * (architecture != "aarch64") + chance.randbytes(15) for _ in range(30_000))
    codes = [*chance.sample(real, 10_000), *(code[: next(decode(architecture, code))[1]] for code in noise)]
    decoder = capstone.Cs(*(getattr(capstone, name) for name in ARCHITECTURES[architecture].capstone))
    decoder.detail = True
    never_runs = re.compile(r"^k|^vm(write|read)|\b[cd]r\d|^l[de]s |^bound")  # AVX-512, privileged, obsolete.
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
        word_size = ARCHITECTURES[architecture].word_size
        steps = mnemonic in ("inc", "dec") or (
            mnemonic in ("add", "sub") and re.fullmatch(r"\w+, -?(0x)?[\da-f]+", operands)
        )
        if mnemonic in ("test", "nop") or (steps and instruction.operands[0].size == word_size):
            return set()
        names = [instruction.reg_name(register) for register in instruction.regs_access()[1]]
        if re.match(r"push|pop(?!cnt)|l?call|i?ret", mnemonic) and "sp" not in operands.partition("[")[0] * (
            "pop" in mnemonic
        ):
            names = [name for name in names if name not in ("rsp", "esp")]
    return {number_of(architecture, name) for name in names} - {None}


@pytest.fixture(scope="module")
def ask_plugin(checkout, tmp_path_factory):
    """Yields a function that gives the fields of decoder_driver.c for each instruction."""
    driver, plugin = tmp_path_factory.mktemp("decoders") / "driver", checkout / "qemu-plugin"
    include = Path(shutil.which("qemu-x86_64")).resolve().parents[1] / "include"
    glib = subprocess.check_output(["pkg-config", "--cflags", "glib-2.0"], text=True).split()
    sources = [Path(__file__).with_name("decoder_driver.c"), plugin / "architectures.c", *plugin.glob("decode_*.c")]
    subprocess.run(["gcc", *glib, f"-I{include}", f"-I{plugin}", *sources, "-o", driver], check=True)

    def ask(architecture, codes, mode=0):
        command = [driver, ARCHITECTURES[architecture].qemu.removeprefix("qemu-"), str(mode)]
        answers = subprocess.check_output(command, input="".join(f"{code.hex()}\n" for code in codes), text=True)
        return [answer.split() for answer in answers.splitlines()]

    return ask


@pytest.mark.parametrize("architecture", LIBRARIES)
def test_the_plugin_skips_no_access_that_it_cannot_account_for(architecture, ask_plugin):
    decoded = instructions(architecture)
    answers = ask_plugin(architecture, [instruction.bytes for instruction in decoded])

    stack, wrong = 31 if architecture == "aarch64" else 4, []
    contract = next((each for each in CONTRACTS.values() if each.architecture == architecture), None)
    forms = {}
    for instruction, answer in zip(decoded, answers, strict=True):
        access, pointer, changed, moves_stack, role, form, _, _ = answer
        text = f"{instruction.mnemonic} {instruction.op_str}"
        address = "".join(re.findall(r"\[[^\d][^]]*\]", instruction.op_str))
        used = {number_of(architecture, name) for name in re.findall(r"\w+", address) if not name[0].isdigit()} - {None}
        claimed = {number for number in range(32) if int(pointer) >> number & 1} if access == "pointer" else {stack}
        is_outside = contract and contract.is_outside(instruction.mnemonic, instruction.op_str)
        written = written_by(architecture, instruction)
        if (
            (access != "any" and (not used <= claimed or re.search(r"mm\d|\bz\d", address)))
            or any(not int(changed) >> number & 1 for number in written - {stack})
            or (form != "0" and forms.setdefault(form, is_outside) != is_outside)
            or (stack in written and moves_stack == "0")
            or (role == "division") != is_division(instruction.mnemonic.split()[-1])
        ):
            wrong.append(f"{instruction.bytes.hex()} {text}: {answer}")
    assert len(decoded) > 15_000
    assert not wrong, os.linesep.join(wrong[:40])


CONDITION = "(eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)"
# What each instruction's text must match for the decoder to say so, and the other way round.
ARM = {
    "access": r"(v?(ld|st|push|pop)|f(ld|st)m|swp|tb[bh]|rfe|srs).*",
    "division": rf"[su]div{CONDITION}? .*",
    "prefetch": r"pl(d|dw|i) .*",
    "syscall": r"svc.*",
    "call": r"blx? .*",
    "call?": rf"blx?{CONDITION} .*",
    "jump": r"b(\.w)? .*",
    "branch": rf"(b{CONDITION}(\.w)?|cbn?z) .*",
}
RISCV = {
    "access": r".*\(.*",
    "division": r"(div|rem)u?w? .*",
    "syscall": r"ecall ",
    "call": r"(c\.)?jalr? ([^,]*|(ra|t0), .*)",
    "jump": r"(c\.)?j [^,]*|jal (?!ra|t0)\w+, .*",
    "branch": r"(c\.)?b.*",
    "return": r"ret |(c\.)?jr (ra|t0)|jalr zero, (ra|t0), .*",
}


@pytest.mark.parametrize(
    ("architecture", "mode", "patterns"),
    [("arm", 0, ARM), ("arm", 256, ARM), ("riscv64", 0, RISCV)],
    ids=["a32", "thumb", "riscv64"],
)
def test_the_simpler_decoders_agree_with_capstone_on_random_code(architecture, mode, patterns, ask_plugin):
    chance = random.Random(1)
    # Random halves of a long instruction, and fields that are mostly 0 or 15, reach the rare encodings.
    fields = (
        (chance.choice([0, 15, chance.randrange(16), chance.randrange(16)]) for _ in range(8)) for _ in range(60_000)
    )
    codes = [sum(field << 4 * index for index, field in enumerate(each)).to_bytes(4, "little") for each in fields]
    codes += [bytes.fromhex(rare) for rare in ("73000000", "67800000", "82800000", "82820000")]  # ecall, and returns.
    codes = [code for code in codes if not (mode and code[1] == 0xBF)]  # An `it` would change how capstone goes on.
    rows = [next(decode(architecture, code, is_thumb=bool(mode)), (0, 0, ".byte", "")) for code in codes]
    wrong, seen = [], set()
    for code, (_, _, mnemonic, operands), answer in zip(
        codes, rows, ask_plugin(architecture, codes, mode), strict=True
    ):
        text, (access, *_, role, _, exit_, is_guarded) = f"{mnemonic} {operands}", answer
        expected = {name for name, pattern in patterns.items() if re.fullmatch(pattern, text)}
        is_conditional = architecture == "arm" and not mode and code[3] >> 4 < 14
        seen |= expected
        if not re.match(r"\.byte|ldrs?[bh] pc", text) and (  # The latter are unpredictable.
            ({role, exit_} & patterns.keys()) != expected - {"access"}
            or ("access" in expected and access != "any")
            or ("access" in expected and is_conditional and is_guarded == "0" and exit_ != "return?")
        ):
            wrong.append(f"{code.hex()} {text}: {answer}")
    assert len(seen) >= len(patterns) - 1
    assert not wrong, os.linesep.join(wrong[:40])
