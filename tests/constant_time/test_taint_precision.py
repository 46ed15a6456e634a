"""Pairs of instruction sequences that end in a branch: one that no secret can change, and its twin that one can.

Each starts with a wholly secret 64-bit value in its first register, and with 5 in its second. `; split;` ends a block
of code there, so that the flags must be worked out at run time.
"""

import pytest
from constant_time.sources import main

from vestigia_nix.constant_time.harness import Harness
from vestigia_nix.constant_time.taint.execution import execute
from vestigia_nix.deadline import Deadline

X86_64 = {
    "mask": ("and $0xf0, %rdi; test $0x0f, %dil; jz", "and $0xf8, %rdi; test $0x0f, %dil; jz"),
    "public_mask": ("and %rsi, %rdi; test $2, %dil; jz", "and %rsi, %rdi; test $4, %dil; jz"),
    "set_bit": ("or %rsi, %rdi; test %rdi, %rdi; jz", "or %rsi, %rdi; test %rdi, %rdi; js"),
    "shift": ("shr $60, %rdi; mov %esi, %ecx; shr %cl, %rdi; jz", "shr $58, %rdi; mov %esi, %ecx; shr %cl, %rdi; jz"),
    "carry": ("shr $2, %rdi; add %rsi, %rdi; js", "shr $1, %rdi; add %rsi, %rdi; js"),
    "doubling": ("and $9, %edi; add %edi, %edi; test $9, %edi; jz", "and $9, %edi; add %edi, %edi; test $2, %edi; jz"),
    "overflow": ("shr $1, %rdi; add %rsi, %rdi; split; jc", "shr $1, %rdi; add %rsi, %rdi; split; jo"),
    "below": ("movzbl %dil, %edi; cmp $256, %edi; jb", "movzbl %dil, %edi; cmp $255, %edi; jb"),
    "at_most": ("movzbl %dil, %edi; cmp $255, %edi; split; jbe", "movzbl %dil, %edi; cmp $254, %edi; split; jbe"),
    "less": ("movzbl %dil, %edi; cmp $-1, %edi; split; jle", "movsbl %dil, %edi; cmp $-1, %edi; split; jle"),
    "counter": ("add %rdi, %rdi; dec %rsi; split; jnz", "add %rdi, %rdi; dec %rsi; split; jc"),
    "rotation": ("cmp $5, %rsi; rol $1, %rdi; split; jz", "cmp $5, %rsi; rol $1, %rdi; split; jc"),
    "through_carry": ("cmp $5, %rsi; rcr $1, %rdi; jz", "cmp $5, %rsi; rcr $1, %rdi; jc"),
    "two_chains": ("xor %eax, %eax; adcx %rdi, %rsi; jo", "xor %eax, %eax; adox %rdi, %rsi; jo"),
    "saved_flags": ("bt $0, %rdi; pushf; pop %rax; test $2, %al; jz", "bt $0, %rdi; pushf; pop %rax; test $1, %al; jz"),
    "bit_index": ("bt %rdi, %rsi; setc %al; test %rsi, %rsi; jz", "bts %rdi, %rsi; shr $56, %rsi; jz"),
    "choice": (
        "mov $4, %eax; test %rdi, %rdi; cmovz %rsi, %rax; test $4, %al; jz",
        "mov $4, %eax; test %rdi, %rdi; cmovz %rsi, %rax; test $1, %al; jz",
    ),
    "first_set": (
        "shl $3, %rdi; or $4, %rdi; tzcnt %rdi, %rax; jz",
        "shl $3, %rdi; tzcnt %rdi, %rax; cmp $3, %eax; jz",
    ),
    "two_secrets": (
        "mov %rdi, %rax; not %rax; or $1, %rax; and $-2, %rdi; cmp %rax, %rdi; jz",
        "mov %rdi, %rax; bswap %rax; cmp %rax, %rdi; jz",
    ),
    "lanes": tuple(
        f"movd %edi, %xmm0; paddd %xmm0, %xmm0; pmullw %xmm0, %xmm0; pextrd ${lane}, %xmm0, %eax; test %eax, %eax; jz"
        for lane in (1, 0)
    ),
    "shuffle": tuple(
        f"movzbl %dil, %edi; movd %edi, %xmm0; movd %esi, %xmm1; pshufb %xmm1, %xmm0; pextrb ${lane}, %xmm0, %eax;"
        "test %eax, %eax; jz"
        for lane in (0, 1)
    ),
    "signed_lanes": tuple(
        f"and ${mask}, %edi; movd %edi, %xmm0; pcmpeqd %xmm1, %xmm1; pcmpgtw %xmm1, %xmm0; pmovmskb %xmm0, %eax;"
        "inc %ax; jz"
        for mask in (0x7FFF, 0xFFFF)
    ),
    "wide_lanes": tuple(
        f"vmovd %edi, %xmm0; vpermq $0, %ymm0, %ymm0; vpcmpeqd %ymm1, %ymm1, %ymm1; vpcmpeqb %ymm0, %ymm1, %ymm0;"
        f"vpmovmskb %ymm0, %eax; test ${mask}, %eax; jz"
        for mask in (0x00F00000, 0x01000000)
    ),
}
AARCH64 = {
    "mask": ("and x0, x0, #0xf0; tbz x0, #3,", "and x0, x0, #0xf0; tbz x0, #4,"),
    "field": ("bfi x1, x0, #8, #8; tst x1, #0xff; b.eq", "bfi x1, x0, #7, #8; tst x1, #0x80; b.eq"),
    "below": ("and x0, x0, #255; cmp x0, #255; split; b.ls", "and x0, x0, #255; cmp x0, #254; split; b.ls"),
    "borrow": ("cmp x1, #3; sbcs xzr, x1, x1; b.lo", "cmp x0, #3; sbcs xzr, x1, x1; b.lo"),
    "late_borrow": tuple(f"cmp {x}, #3; split; sbcs xzr, x1, x1; split; b.lo" for x in ("x1", "x0")),
    "rounding": tuple(
        f"and {x}, {x}, #0xc00000; msr fpcr, {x}; movi v0.4s, #1; fadd v0.4s, v0.4s, v0.4s; msr fpcr, xzr;"
        "fmov w0, s0; cbz w0,"
        for x in ("x1", "x0")
    ),
    "chained": ("cmp x1, #4; ccmp x0, #1, #0, eq; b.eq", "cmp x1, #5; ccmp x0, #1, #0, eq; b.eq"),
    "lanes": tuple(
        f"fmov s0, w0; sqrdmulh v0.4s, v0.4s, v0.4s; rev64 v0.4s, v0.4s; mov w0, v0.s[{lane}]; cbz w0,"
        for lane in (0, 1)
    ),
    "table": tuple(
        f"fmov s0, w0; fmov s1, w1; tbl v0.16b, {{v0.16b}}, v1.16b; umov w0, v0.b[{lane}]; cbz w0," for lane in (0, 1)
    ),
}


@pytest.mark.parametrize(
    ("cc", "pairs", "jump"),
    [("gcc", X86_64, "jmp"), ("aarch64-linux-gnu-gcc", AARCH64, "b")],
    ids=["x86_64", "aarch64"],
)
def test_only_the_branches_that_a_secret_can_change_are_found(audit, build, cc, pairs, jump):
    functions = {
        f"{twin}_{name}": code for name in pairs for twin, code in zip(("clean", "leak"), pairs[name], strict=True)
    }
    source = "".join(
        f"void {name}(uint64_t, uint64_t);\n"
        f'__asm__(".text; .type {name}, %function; {name}: {code} 1f; nop; 1: ret");\n'
        for name, code in functions.items()
    ).replace("split", f"{jump} 2f; nop; 2:")
    calls = "".join(f"{name}(k, 5);" for name in functions)
    harness = build(source + main(f"volatile uint64_t k = 77; vestigia_secret((void *)&k, 8); {calls}"), cc=cc)
    report = audit("run", "--", harness)
    assert (report["found"], report["doubts"]) == (sorted(("control", f"leak_{name}") for name in pairs), [])


@pytest.mark.parametrize("options", [[], ["--heaviest-block=1000000"]], ids=["cut short", "repeated"])
def test_a_block_that_would_overflow_the_translator_is_still_audited(build, options):
    code = "dup v0.4s, %w0; .rept 60; sqrdmulh v0.4s, v0.4s, v1.4s; .endr; fmov %w0, s0"
    body = f'SECRET(k); __asm__("{code}" : "+r"(k) : : "v0"); sink = table[k & 255]'
    harness = Harness.from_command([str(build(main(body), cc="aarch64-linux-gnu-gcc")), "5"])
    execution = execute(harness, options, Deadline(600))
    assert ([kind for kind, _ in execution.log.leaks], execution.reasons) == (["address"], [])
