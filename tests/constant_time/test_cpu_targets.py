"""Every way in which a harness can ask about its CPU, on every target."""

import pytest
from constant_time.sources import COMPILERS, main

HELPERS = r"""
#include <sys/auxv.h>
AUDITED void fetch(uint32_t i) { sink = table[i & 255]; }
static int is_in_cpuinfo(const char *name) {
  static char text[4096];
  fread(text, 1, sizeof text - 1, fopen("/proc/cpuinfo", "r"));
  return strstr(text, name) != NULL;
}
static unsigned long from_proc(unsigned long type) {
  unsigned long entry[2];
  for (FILE *file = fopen("/proc/self/auxv", "r"); fread(entry, sizeof entry, 1, file);)
    if (entry[0] == type) return entry[1];
  return 0;
}
static uint64_t hwprobe(void) { uint64_t pair[2] = {4}; return syscall(258, pair, 1, 0, 0, 0) ? 0 : pair[1]; }
"""
# A feature that can be audited, and each way to ask for it.
QUESTIONS = {
    "x86_64": ("sha", ['__builtin_cpu_supports("sha")', 'is_in_cpuinfo(" sha_ni")']),
    "i686": ("avx2", ['__builtin_cpu_supports("avx2")', 'is_in_cpuinfo(" avx2")']),
    "aarch64": ("sm4", ["getauxval(AT_HWCAP) >> 19 & 1", "from_proc(AT_HWCAP) >> 19 & 1", 'is_in_cpuinfo(" sm4")']),
    "arm": ("sha2", ["getauxval(AT_HWCAP2) >> 3 & 1", "from_proc(AT_HWCAP2) >> 3 & 1", 'is_in_cpuinfo(" sha2")']),
    "riscv64": ("v", ["getauxval(AT_HWCAP) >> 21 & 1", "hwprobe() >> 2 & 1", 'is_in_cpuinfo("imafdcv_")']),
}
# A test for a feature, an instruction that taint cannot run, and the feature that it belongs to.
PATHS = {
    "i686": ('__builtin_cpu_supports("avx2")', "vpaddd %ymm0, %ymm1, %ymm2", "avx"),
    "arm": ("getauxval(AT_HWCAP2) & 16", r".arch armv8-a\n .arch_extension crc\n crc32w ip, r0, r1", "crc32"),
    "riscv64": ("hwprobe() & 16", ".insn r 0x33, 0, 0x19, t0, a0, a1", "zbb"),
}


@pytest.mark.parametrize("target", QUESTIONS)
def test_each_question_has_the_chosen_cpus_answer_under_both_instruments(audit, build, target):
    feature, questions = QUESTIONS[target]
    wrong = " || ".join(f"!({question}) != argc - 2" for question in questions)
    harness = build(HELPERS + main(f"if ({wrong}) return 1; SECRET(k); sink = k"), "-static", cc=COMPILERS[target])
    assert audit("check", "--seeds", 2, "--", harness, "{seed}")["reasons"] == []
    assert audit("check", "--seeds", 2, "--cpu", f"max,-{feature}", "--", harness, "{seed}", "lacks")["reasons"] == []


@pytest.mark.parametrize("target", PATHS)
def test_a_path_that_taint_cannot_run_is_named_and_the_rest_audited(audit, build, target):
    question, instruction, feature = PATHS[target]
    source = HELPERS + f'AUDITED void fast(void) {{ __asm__("{instruction}"); }}\n'
    report = audit(
        "run", "--", build(source + main(f"SECRET(k); if ({question}) fast(); fetch(k)"), cc=COMPILERS[target]), 5
    )
    (message,) = (each["message"] for each in report["reasons"])
    assert (report["found"], message[:4], message.split()[-1]) == ([("address", "fetch")], "fast", f"max,-{feature}")
