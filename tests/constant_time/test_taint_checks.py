"""Each kind of instruction that can leak is checked, in each of its operands and under both sets of rules."""

import pytest
from constant_time.sources import main

# Each runs with a secret below 16 in rdi, a table in rsi, and a public 3 in rdx.
LEAKS = {
    "store": ("address", "movb $0, (%rsi,%rdi)"),
    "base": ("address", "add %rsi, %rdi; jmp 1f; 1: movzbl (%rdi,%rdx), %eax"),
    "scaled_index": ("address", "movzbl (%rsi,%rdi,8), %eax"),
    "stack_pointer": ("address", "mov %rsp, %rax; sub %rdi, %rsp; jmp 1f; 1: mov %rax, %rsp"),
    "masked_load": ("address", "shl $31, %edi; vmovd %edi, %xmm1; vpmaskmovd (%rsi), %xmm1, %xmm0"),
    "masked_store": ("address", "vpcmpeqd %xmm1, %xmm1, %xmm1; vpmaskmovd %xmm1, %xmm1, (%rsi,%rdi)"),
    "gather": ("address", "vpcmpeqd %xmm1, %xmm1, %xmm1; vmovd %edi, %xmm2; vpgatherdd %xmm1, (%rsi,%xmm2), %xmm0"),
    "long_double": ("address", "fldt (%rsi,%rdi); fstp %st(0)"),
    "atomic": ("address", "lock incl (%rsi,%rdi,4)"),
    "repeated": ("control", "mov %rdi, %rcx; lea 64(%rsi), %rdi; rep movsb"),
    "signed_division": ("operand", "mov %rdx, %rcx; mov %rdi, %rax; cqo; idiv %rcx"),
    "short_division": ("operand", "mov %edx, %ecx; mov %edi, %eax; div %cl"),
    # More accesses than the tool checks at once, of which only the first has a secret address.
    "long_block": (
        "address",
        "movzbl (%rsi,%rdi), %eax; mov %rsi, 4000(%rsi);.rept 55; mov 4000(%rsi), %rsi; .endr",
    ),
    "after_a_public_one": ("address", "movzbl (%rsi,%rdx), %eax; movzbl (%rsi,%rdi), %eax"),
}


def harness_of(names, before=""):
    functions = "".join(
        f"void {name}(uint64_t, volatile void *, uint64_t);\n"
        f'__asm__(".text; .type {name}, @function; {name}: {LEAKS[name][1]}; ret");\n'
        for name in names
    )
    calls = "".join(f"memset((void *)table, 0, 4096); {name}(k & 15, table, 3);" for name in names)
    return functions + main(f"SECRET(k); sink = k; {before}; {calls}")


def test_each_kind_of_instruction_is_checked(audit, build):
    report = audit("run", "--", build(harness_of(LEAKS), "-static"), 5)
    assert (set(report["found"]) >= {(kind, name) for name, (kind, _) in LEAKS.items()}, report["doubts"]) == (True, [])


LONG = "for (int i = 0; i < 3000000; i++) sink = 1"


def test_the_quick_rules_check_each_access_of_a_block(audit, build):
    report = audit("run", "--", build(harness_of(["after_a_public_one"], LONG)), 5)
    assert report["found"] == [("address", "after_a_public_one")]


@pytest.mark.parametrize("before", ["", LONG], ids=["precise", "quick"])
def test_a_leak_just_before_a_fault_is_found(audit, build, before):
    source = "#include <signal.h>\nstatic void leave(int number) { _exit(0); }\n"
    body = f"""SECRET(k); sink = k; signal(SIGSEGV, leave); {before};
        sink = table[k & 255]; *(volatile int *)8 = 0"""
    assert audit("run", "--", build(source + main(body)), 5)["found"] == [("address", "main")]


def test_a_static_programs_own_comparison_is_not_taken_for_that_in_free(audit, build):
    source = "AUDITED void compare(uint64_t *a, uint64_t *b) { if (*a == *b) sink = 1; }\n"
    body = "uint64_t key = 5, guess = 6; vestigia_secret(&key, 8); compare(&key, &guess)"
    assert audit("run", "--", build(source + main(body), "-static"))["found"] == [("control", "compare")]


def test_the_kernel_reads_a_secret_anywhere_in_a_buffer(audit, build):
    source = """#include <sys/mman.h>
        AUDITED void inside(char *page) { write(1, page, 4096); sink = 0; }
        AUDITED void overlong(char *page) { write(1, page, 8192); sink = 0; }"""
    body = """SECRET(k); char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        munmap(page + 4096, 4096); page[4095] = k; inside(page), overlong(page)"""
    report = audit("run", "--", build(source + main(body)), 5)
    (finding,) = report["findings"]
    assert {report["calls"][chain["call"]]["function"] for chain in finding["chains"]} == {"inside", "overlong"}


def test_what_becomes_public_spares_the_secret_beside_it(audit, build):
    source = """#include <fcntl.h>
        AUDITED void after_mark(uint8_t i) { sink = table[i]; }
        AUDITED void after_read(uint8_t i) { sink = table[i + 1]; }"""
    body = """SECRET(k); static volatile uint8_t bytes[1 << 20]; enum { LARGE = 700001 };
        bytes[0] = bytes[1] = bytes[LARGE] = k;
        vestigia_public((void *)bytes, 1), after_mark(bytes[1]);
        read(open("/dev/zero", O_RDONLY), (void *)bytes, LARGE), after_read(bytes[LARGE])"""
    report = audit("run", "--", build(source + main(body)), 5)
    assert report["found"] == [("address", "after_mark"), ("address", "after_read")]
