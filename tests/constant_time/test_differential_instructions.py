"""Instructions whose accesses QEMU hides, or whose operands lie in vectors. %0 is a table, and %1 an index into it."""

import pytest
from constant_time.sources import COMPILERS, main

MASK = "vpslld $28, %%ymm1, %%ymm2;"
X86 = {
    "address": {
        "gather": "vpgatherdd %%ymm2, (%0,%%ymm1,4), %%ymm0",
        "gather_mask": MASK + "vpxor %%ymm1, %%ymm1, %%ymm1; vpgatherdd %%ymm2, (%0,%%ymm1), %%ymm0",
        "load_mask": MASK + "vpmaskmovd (%0), %%ymm2, %%ymm0",
        "store_mask": MASK + "vpmaskmovd %%ymm0, %%ymm2, (%0)",
        "long_double": "fldt (%0,%1); fstp %%st",
        "save": "lea (%0,%1,2), %%rax; fxsave (%%rax)",
    },
    None: {
        "low_bits_of_a_mask": "vpmaskmovd (%0), %%xmm1, %%xmm0",
        "low_halves_of_a_mask": MASK + "vpsrlq $32, %%ymm2, %%ymm2; vpmaskmovq (%0), %%xmm2, %%xmm0",
    },
}
AARCH64 = {
    "address": {
        "gather": "ld1b z0.d, p0/z, [%0, z1.d]",
        "gather_by_words": "ld1w z0.s, p0/z, [%0, z2.s, uxtw]",
        "gather_from_base": "ld1b z0.d, p0/z, [x9, z3.d, uxtw]",
        "gather_pointers": "ld1b z0.d, p0/z, [z4.d]",
        "gather_streaming": "ldnt1b z0.d, p0/z, [z1.d, %0]",
        "scatter": "st1b z0.d, p0, [%0, z1.d]",
        "scatter_pointers": "st1b z0.d, p0, [z4.d]",
        "scatter_streaming": "stnt1b z0.d, p0, [z1.d, %0]",
        "contiguous": "ld1b z0.b, p0/z, [%0, %1]",
        "predicate": "and x10, %1, #8; whilelo p1.b, xzr, x10; ld1b z0.b, p1/z, [%0]",
        "prefetch": "prfb pldl1keep, p0, [%0, %1]",
        "prefetch_base": "prfd pldl1keep, p0, [x9]",
        "prefetch_vector": "prfb pldl1keep, p0, [%0, z1.d]",
        "fill": "mov x10, #40; setp [x9]!, x10!, xzr; setm [x9]!, x10!, xzr; sete [x9]!, x10!, xzr",
        "copy": "add x11, %0, #4096; mov x10, #8; cpyfp [x11]!, [x9]!, x10!; cpyfm [x11]!, [x9]!, x10!;"
        "cpyfe [x11]!, [x9]!, x10!",
    },
    "operand": {"divide": "udiv z2.s, p0/m, z2.s, z3.s"},
    None: {
        "load_over_a_secret": "ld1b z1.d, p0/z, [%0, z3.d, uxtw]",
        "store_a_secret": "st1b z1.d, p0, [%0, z3.d, uxtw]; st1b z1.b, p0, [%0]; str z1, [%0]",
        "secret_filling": "mov x9, %0; mov x10, #8; setp [x9]!, x10!, %1; setm [x9]!, x10!, %1; sete [x9]!, x10!, %1",
    },
}
RISCV = {
    "address": {
        "gather": "vluxei32.v v3, (%0), v1",
        "mask": "andi t2, %1, 8; vmv.v.x v0, t2; vle32.v v3, (%0), v0.t",
        "zero_a_block": ".insn i 0x0f, 2, x0, t1, 4",
    },
    "operand": {
        "divide": "vdivu.vv v3, v1, v2",
        "divisor": "vdiv.vv v3, v2, v1",
        "scalar_divisor": "vrem.vx v3, v2, %1",
        "group": "vmv.v.i v0, 1; vsetivli zero, 8, e32, m2, ta, ma; vmv.v.i v2, 3; vdivu.vv v4, v0, v2",
    },
    None: {"tail": "vsetivli zero, 1, e32, m1, tu, ma; vmv.v.i v1, 9; vdivu.vv v3, v1, v2"},
}
ARM = {"operand": {"divide_or_not": "tst %1, #8; mov r4, #7; udivne r4, r4, r4"}, None: {}}
# The compiler's flags, what precedes each case, the registers that change, and the cases by the kind of their finding.
TARGETS = {
    "x86_64": ([], "vmovd %k1, %%xmm1; vpbroadcastd %%xmm1, %%ymm1; vpcmpeqd %%ymm2, %%ymm2, %%ymm2", "rax", X86),
    "aarch64": (
        ["-march=armv9-a+mops"],
        "ptrue p0.b; add x9, %0, %1; dup z1.d, %1; dup z2.s, %w1; mov z3.s, #3; dup z4.d, x9",
        "x9 x10 x11",
        AARCH64,
    ),
    "riscv64": (
        ["-march=rv64gcv"],
        "vsetivli zero, 4, e32, m1, ta, ma; vmv.v.x v1, %1; vmv.v.i v2, 3; add t1, %0, %1",
        "t1 t2",
        RISCV,
    ),
    "arm": (["-marm", "-march=armv7ve+fp"], "", "r4", ARM),
}


@pytest.mark.parametrize("target", TARGETS)
def test_each_leak_is_found_and_no_other_use_of_the_secret(compare, build, target):
    flags, start, changed, cases = TARGETS[target]
    clobbers = ", ".join(f'"{name}"' for name in (*changed.split(), "cc", "memory"))
    code = {name: text for group in cases.values() for name, text in group.items()}
    source = "".join(
        f'AUDITED void {name}(long i) {{ __asm__ volatile("{start}; {text}" :: "r"(table), "r"(i) : {clobbers}); }}\n'
        for name, text in code.items()
    )
    # After a secret branch, an instruction that only made more or fewer accesses would count as downstream.
    body = "SECRET(k); if (k & 1) getuid();" + "".join(f"{name}(k & 1016);" for name in code)
    report = compare(build(source + main(body), *flags, cc=COMPILERS[target]), "--seeds", 2)
    leaks = {(kind, name) for kind, group in cases.items() for name in group if kind}
    assert (set(report["found"]), report["doubts"]) == ({*leaks, ("control", "main")}, [])


@pytest.mark.parametrize(
    ("target", "contract", "cases"),
    [
        (
            "x86_64",
            "intel-doitm",
            {
                "roundsd": "movq %0, %%xmm1; roundsd $0, %%xmm1, %%xmm0",
                "vpmaxsd": "pxor %%xmm1, %%xmm1; pinsrq $1, %0, %%xmm1; vpmaxsd %%xmm1, %%xmm1, %%xmm0",
            },
        ),
        (
            "aarch64",
            "arm-dit",
            {
                "suqadd": "dup v0.2d, %0; movi v1.2d, #0; suqadd v0.2d, v1.2d",
                "mrs": "tst %0, #1; mrs x9, nzcv",
            },
        ),
    ],
)
def test_a_contract_compares_each_input_of_an_outside_instruction(compare, build, target, contract, cases):
    source = "".join(
        f'AUDITED void {name}(long k) {{ __asm__ volatile("{text}" :: "r"(k) : "cc"); }}\n'
        for name, text in cases.items()
    )
    harness = build(source + main("SECRET(k);" + "".join(f"{name}(k);" for name in cases)), cc=COMPILERS[target])
    findings = compare(harness, "--seeds", 2, "--contract", contract)["findings"]
    assert {each["instruction"].split()[0] for each in findings} >= cases.keys()


def test_a_mask_that_qemu_shows_only_half_of_is_no_pass(compare, build):
    code = "vmovd %1, %%xmm1; vpxor %%ymm2, %%ymm2, %%ymm2; vinserti128 $1, %%xmm1, %%ymm2, %%ymm2;"
    code += "vpmaskmovd (%0), %%ymm2, %%ymm0"
    harness = build(main(f'SECRET(k); __asm__ volatile("{code}" : : "r"(table), "r"(k << 31))'))
    assert compare(harness, "--seeds", 2)["doubts"] == ["uncompared"]
