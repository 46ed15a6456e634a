"""The instructions that our tool decodes for VEX compute what QEMU computes."""

import subprocess

import pytest
from constant_time.sources import COMPILERS, main

from vestigia_nix.constant_time.harness import Harness

# Each step reads and writes the first four vectors, and the pool. The harness keeps a digest of them.
PROGRAM = r"""
__thread uint8_t own[128] __attribute__((aligned(32)));
static uint8_t pool[512] __attribute__((aligned(32)));
static uint64_t digest;
static void refill(void) {
  for (int i = 0; i < 512; i++) digest = (digest ^ pool[i]) * 0x100000001b3 + 1, own[i % 64] = pool[i] = digest >> 40;
}
#define STEP(text) refill(); \
  __asm__ volatile(ENTER text "\n" LEAVE : : "r"(pool), "r"((size_t)(digest >> 50 & 31)) : "memory", CLOBBERS)
"""
X86 = r"""
#define ENTER "mov %0, %%r13; mov $4, %%r12d; vmovdqa (%0), %%ymm0; vmovdqa 32(%0), %%ymm1; vmovdqa 64(%0), %%ymm9;" \
              "vmovdqa 96(%0), %%ymm14;"
#define LEAVE "vmovdqa %%ymm0, (%0); vmovdqa %%ymm1, 32(%0); vmovdqa %%ymm9, 64(%0); vmovdqa %%ymm14, 96(%0)"
#define CLOBBERS "r12", "r13", "xmm0", "xmm1", "xmm2", "xmm3", "xmm9", "xmm14"
"""
ARM = r"""
#define ENTER ".arch armv8.4-a+sha3+sve\n ld1 {v0.16b-v3.16b}, [%0]\n"
#define LEAVE "st1 {v0.16b-v3.16b}, [%0]"
#define CLOBBERS "x9", "v0", "v1", "v2", "v3", "cc"
"""
I686 = r"""
#define ENTER "movdqa (%0), %%xmm0; movdqa 16(%0), %%xmm1; movdqa 32(%0), %%xmm7; mov $4, %%ecx;"
#define LEAVE "movdqa %%xmm0, (%0); movdqa %%xmm1, 16(%0); movdqa %%xmm7, 32(%0); mov %%ecx, 48(%0)"
#define CLOBBERS "ecx"
"""
MEMORY = ["(%%r13)", "128(%0)", "-32(%%r13,%%r12,8)", "64(%0,%%r12,8)", "pool+160(%%rip)", "%%fs:own@tpoff"]
SHA = ["sha1nexte", "sha1msg1", "sha1msg2", "sha256msg1", "sha256msg2", "sha256rnds2"]
X86_STEPS = [
    f"{name} {source}, %%xmm{destination}"
    for name in [*SHA, *(f"sha1rnds4 ${stage}," for stage in range(4))]
    for source, destination in [("%%xmm9", 1), ("%%xmm1", 14), ("%%xmm0", 0), *((each, 9) for each in MEMORY)]
] + [
    f"vaes{name} {source}, %%ymm{first}, %%ymm{destination}"
    for name in ("enc", "enclast", "dec", "declast")
    for source, first, destination in [("%%ymm9", 1, 14), ("%%ymm1", 14, 1), *((each, 9, 9) for each in MEMORY)]
]
I686_STEPS = [
    f"{name} {source}, %%xmm7"
    for name in [*SHA, "sha1rnds4 $2,", "aesenc", "aesdeclast", "aesimc", "aeskeygenassist $27,", "pclmulqdq $16,"]
    for source in ("%%xmm1", "%%xmm7", "64(%0,%%ecx,8)", "pool+160")
] + [step for other in ("%%ecx", "77(%0)") for step in (f"pextrd $3, %%xmm1, {other}", f"pinsrd $2, {other}, %%xmm7")]
ARM_STEPS = [
    *(f"{name} v0.16b, v1.16b, v2.16b, v3.16b" for name in ("eor3", "bcax")),
    "rax1 v2.2d, v1.2d, v2.2d",
    *(f"xar v1.2d, v3.2d, v0.2d, #{count}" for count in (0, 1, 37, 63)),
    *(f"{name} q0, q1, v{last}.2d" for name in ("sha512h", "sha512h2") for last in (0, 3)),
    "sha512su0 v2.2d, v1.2d",
    "sha512su1 v3.2d, v0.2d, v1.2d",
    "msr dit, #1; cntb x9, all, mul #3; mov v0.d[0], x9",
    "ptrue p2.b; add x9, %0, 128; ld1b z1.b, p2/z, [x9, #-2, mul vl]",
    *["mov x9, 5; whilelo p1.b, x9, %1; mrs x9, nzcv; mov v0.d[1], x9; ld1b z2.b, p1/z, [%0, #7, mul vl]"] * 16,
    *["whilelo p7.b, xzr, %1; st1b z3.b, p7, [%0, #6, mul vl]"] * 16,
]


def source_of(macros, steps, ending):
    body = "".join(f'STEP("{step}");\n' for step in steps)
    return macros + PROGRAM + main(f"SECRET(k); sink = k; {body} refill(); {ending}")


def against_qemu(audit, build, cc, macros, steps, reference):
    printing = build(source_of(macros, reference, 'printf("%llu", digest)'), "-fno-pic", "-no-pie", cc=cc)
    harness = Harness.from_command([str(printing)])
    digest = subprocess.check_output([*harness.emulator(), "-cpu", harness.cpu.emulated_as, printing, "1"], text=True)
    checking = build(source_of(macros, steps, f"if (digest != {digest}ull) abort()"), "-fno-pic", "-no-pie", cc=cc)
    return audit("run", "--", checking, 1)


@pytest.mark.parametrize(
    ("cc", "macros", "steps"),
    [("gcc", X86, X86_STEPS), (COMPILERS["i686"], I686, I686_STEPS), (COMPILERS["aarch64"], ARM, ARM_STEPS)],
    ids=["x86_64", "i686", "aarch64"],
)
def test_an_extension_computes_what_qemu_does(audit, build, cc, macros, steps):
    assert against_qemu(audit, build, cc, macros, steps, steps)["reasons"] == []


def test_a_wide_carryless_product_is_two_narrow_ones(audit, build):
    """QEMU has no wide ones."""
    halves = (
        "vmovdqa {source}, %%ymm3; vextracti128 $1, %%ymm3, %%xmm3; vextracti128 $1, %%ymm1, %%xmm2;"
        "vpclmulqdq ${choice}, %%xmm3, %%xmm2, %%xmm2; vmovdqa {source}, %%ymm3;"
        "vpclmulqdq ${choice}, %%xmm3, %%xmm1, %%xmm9; vinserti128 $1, %%xmm2, %%ymm9, %%ymm9"
    )
    cases = [{"choice": choice, "source": source} for choice in (0, 1, 16, 17) for source in ("%%ymm9", *MEMORY)]
    wide, narrow = (
        [text.format(**case) for case in cases] for text in ("vpclmulqdq ${choice}, {source}, %%ymm1, %%ymm9", halves)
    )
    assert against_qemu(audit, build, "gcc", X86, wide, narrow)["reasons"] == []
    assert against_qemu(audit, build, "gcc", X86, wide[::-1], narrow)["doubts"] == ["harness-failed"]
