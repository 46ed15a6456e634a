"""Each instruction goes through a real assembler and capstone, so that the spellings are the ones that users meet."""

import subprocess

import capstone
import pytest
from elftools.elf.elffile import ELFFile

from vestigia_nix.constant_time.contracts import CONTRACTS, intel
from vestigia_nix.constant_time.contracts.tables import table

ASSEMBLERS = {
    "x86_64": (["x86_64-linux-gnu-as", "-msyntax=intel", "-mnaked-reg"], capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    "aarch64": (["aarch64-linux-gnu-as", "-march=armv9-a+crypto+sha3+sm4+sme+memtag"], capstone.CS_ARCH_ARM64, 0),
}
CONDITIONS = "o no b nb z nz be nbe s ns p np l nl le nle".split()  # noqa: SIM905

INSIDE = {
    "intel-doitm": {
        "conditions": "; ".join(f"cmov{code} rax, rbx; set{code} al" for code in CONDITIONS),
        "integers": "adc rax, rbx; mulx rax, rbx, rcx; imul eax, 3; sal eax, cl; shld rax, rbx, cl; rorx rax, rbx, 3;"
        "bswap eax; cqo; movsxd rax, ebx; movabs rax, 0x1122334455667788; movabs al, [0x1122334455667788]",
        "strings": "movsb; movsw; movsd; movsq; rep movsb; rep movsw; rep movsd; rep stosb; rep stosw; rep stosd",
        "vectors": "aesenc xmm0, xmm1; pclmullqhqdq xmm0, xmm1; vpclmulhqhqdq xmm0, xmm1, xmm2; movq rax, xmm0;"
        "sha256rnds2 xmm1, xmm2; vpmuludq ymm0, ymm1, [rax]; movups [rax], xmm0; vmovsd xmm0, [rax];"
        "vpcmpub k1, zmm0, zmm1, 1; vpcmpuq k1, zmm0, zmm1, 0; vpcmpq k1, zmm0, zmm1, 4; vpaddq zmm0{k1}, zmm1, zmm2",
        "control": "call rax; jmp rax; notrack jmp rax; bnd jmp rax; bnd ret; rep ret; ret; leave; loop .; jrcxz .;"
        + "; ".join(f"j{code} ." for code in CONDITIONS),
        "no data": "nop; nop dword ptr [rax]; xchg ax, ax; endbr64; pause; lfence; prefetcht0 [rax]; syscall; cpuid;"
        "rdtsc; vzeroupper; clc; xchg rbx, rbx; xorpd xmm1, xmm1; vxorps ymm0, ymm1, ymm1",
    },
    "arm-dit": {
        "aliases": "mov x0, x1; mov x0, sp; cmp x0, x1; tst w0, #1; lsl x0, x1, x2; ror x0, x1, #3; csetm x0, lo;"
        "cneg x0, x1, mi; ubfx x0, x1, #1, #2; bfi x0, x1, #1, #2; sxtw x0, w1; mneg x0, x1, x2; ngc x0, x1",
        "integers": "umulh x0, x1, x2; madd x0, x1, x2, x3; clz x0, x1; crc32cx w0, w1, x2; ccmp x0, x1, #0, eq",
        "memory": "ldp x0, x1, [sp]; str q0, [x0]; ldr x0, .; ld4 {v0.4s-v3.4s}, [x0]; ldaddal x0, x1, [x2]",
        "vectors": "aese v0.16b, v1.16b; pmull2 v0.1q, v1.2d, v2.2d; umlal2 v0.2d, v1.4s, v2.4s; xtn2 v0.4s, v1.2d;"
        "uaddw2 v0.2d, v1.2d, v2.4s; rsubhn2 v0.4s, v1.2d, v2.2d; uxtl2 v0.2d, v1.4s; mov x0, v0.d[1];"
        "mov v0.16b, v1.16b; dup v0.4s, w0; zip1 v0.4s, v1.4s, v2.4s; sha512h2 q0, q1, v2.2d; fcsel d0, d1, d2, eq",
        "sve": "add z0.s, z1.s, z2.s; ld1b {z0.b}, p0/z, [x0]; mov z0.d, z1.d; incb x0; addvl sp, sp, #1",
        "control": "b .; b.ne .; bl .; blr x0; ret; retaa; cbz x0, .; tbnz x0, #3, .",
        "no data": "nop; bti c; paciasp; autiasp; dmb ish; isb; prfm pldl1keep, [x0]; svc #0; adrp x0, .; mov x0, #1;"
        "movi v0.4s, #1; fmov d0, #1.0; mrs x0, tpidr_el0; msr dit, #1; ptrue p0.b; mov z0.s, #1; cntb x0",
    },
}
OUTSIDE = {
    "intel-doitm": {
        "division": "div rbx; idiv byte ptr [rax]; divss xmm0, xmm1; vdivpd ymm0, ymm1, ymm2; fdiv st, st(1)",
        "roots": "sqrtsd xmm0, xmm1; vsqrtps ymm0, ymm1; rsqrtss xmm0, xmm1; fsqrt",
        "floating point": "mulsd xmm0, xmm1; cvtsi2sd xmm0, eax; vfmadd231pd ymm0, ymm1, ymm2; cmpsd xmm0, xmm1, 1",
        "unlisted": "popcnt rax, rbx; tzcnt eax, ebx; pdep rax, rbx, rcx; sarx rax, rbx, rcx; rcl rax, 1; cdqe;"
        "pcmpistri xmm0, xmm1, 0; vpcmpd k1, zmm0, zmm1, 1; clflush [rax]; cmc",
        "like a listed one": "movsd xmm0, [rax]; cmpsd; repe cmpsb; rep stosq; rep movsq; lock add [rax], ebx;"
        "xchg rax, rbx; xorpd xmm0, xmm1; vxorps ymm0, ymm0, ymm1; vmovdqu8 zmm0{k1}, [rax]",
    },
    "arm-dit": {
        "division": "udiv x0, x1, x2; sdiv w0, w1, w2; fdiv d0, d1, d2; fdiv v0.4s, v1.4s, v2.4s;"
        "udiv z0.s, p0/m, z0.s, z1.s",
        "roots": "fsqrt s0, s1; fsqrt v0.2d, v1.2d; frsqrte d0, d1",
        "floating point": "fmul d0, d1, d2; fcmp d0, #0.0; scvtf d0, x0; fcvtzs x0, d0, #3; fmov x0, d0; fmov d0, xzr",
        "unlisted": "movk x0, #1; cas x0, x1, [x2]; sqadd v0.4s, v1.4s, v2.4s; sqxtn2 v0.4s, v1.2d; pacia x0, x1;"
        "mrs x0, nzcv; msr fpcr, x0; dc zva, x0",
        "like a listed one": "zip1 z0.s, z1.s, z2.s; rev z0.s, z1.s; mov z0.b, w1; mov z0.s, p0/m, #1;"
        "subp x0, x1, x2; ldr za[w12, 0], [x0]; whilelo p0.b, x0, x1",
    },
}


def disassembled(architecture, source, folder):
    command, *mode = ASSEMBLERS[architecture]
    subprocess.run([*command, "-o", folder / "code.o"], input=source + "\n", text=True, check=True)
    with (folder / "code.o").open("rb") as stream:
        code = ELFFile(stream).get_section_by_name(".text").data()
    instructions = [(name, operands) for _, _, name, operands in capstone.Cs(*mode).disasm_lite(code, 0)]
    assert len(instructions) == len(source.split(";"))
    return instructions


@pytest.mark.parametrize(
    ("name", "source", "outside"),
    [
        pytest.param(name, source, outside, id=f"{name}-{'outside' if outside else 'inside'}-{group}")
        for outside, cases in ((False, INSIDE), (True, OUTSIDE))
        for name, groups in cases.items()
        for group, source in groups.items()
    ],
)
def test_assembled_instructions_are_placed(name, source, outside, tmp_path):
    contract = CONTRACTS[name]
    instructions = disassembled(contract.architecture, source, tmp_path)
    assert [each for each in instructions if contract.is_outside(*each) is not outside] == []


@pytest.mark.parametrize("name", CONTRACTS)
@pytest.mark.parametrize("instruction", [(".byte", "0x06"), ("invented", ""), ("", "")])
def test_what_cannot_be_placed_is_outside(name, instruction):
    assert CONTRACTS[name].is_outside(*instruction)


def test_every_row_of_intel_is_reached_from_a_spelling_of_capstone():
    disassembler = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    known = {disassembler.insn_name(number) for number in range(1, capstone.x86_const.X86_INS_ENDING)}
    assert len(table("intel_doitm")) == 594
    assert table("intel_doitm") - known - set(intel.SPELLINGS.values()) == set()
    assert set(intel.SPELLINGS.values()) <= table("intel_doitm")
