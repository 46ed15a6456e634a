/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode.h"

static const uint32_t aarch64_preamble[] = {0x93cc0d8c, 0x93cc358c, 0x93cccd8c, 0x93ccf58c};
static const uint32_t a32_preamble[] = {0xe1a0c1ec, 0xe1a0c6ec, 0xe1a0ceec, 0xe1a0c9ec};
static const uint16_t thumb_preamble[] = {0xea4f, 0x0cfc, 0xea4f, 0x3c7c, 0xea4f, 0x7c7c, 0xea4f, 0x4cfc};
static const uint32_t riscv64_preamble[] = {0x00305013, 0x00d05013, 0x03305013, 0x03d05013};

static const Architecture architectures[] = {
    {
        .name = "x86_64",
        .word_size = 8,
        .shortest_instruction = 1,
        .decode = decode_x86_64,
        .has_cpuid = true,
        .stack_pointer = "rsp",
        .result = "rax",
        .arguments = {"rdi", "rsi", "rdx", "rcx", "r8", "r9"},
        .syscall = {X86_64_NUMBERS, "rax", {"rdi", "rsi", "rdx", "r10", "r8", "r9"}, 1},
        .request = {16, {"\x48\xc1\xc7\x03\x48\xc1\xc7\x0d\x48\xc1\xc7\x3d\x48\xc1\xc7\x33"}, "rax", "rdx"},
    },
    {
        .name = "aarch64",
        .word_size = 8,
        .shortest_instruction = 4,
        .decode = decode_aarch64,
        .stack_pointer = "sp",
        .link = "x30",
        .result = "x0",
        .arguments = {"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"},
        .syscall = {GENERIC_NUMBERS, "x8", {"x0", "x1", "x2", "x3", "x4", "x5"}, 1},
        .request = {16, {aarch64_preamble}, "x4", "x3"},
    },
    {
        .name = "i386",
        .word_size = 4,
        .shortest_instruction = 1,
        .decode = decode_i686,
        .has_cpuid = true,
        .stack_pointer = "esp",
        .result = "eax",
        .syscall = {I386_NUMBERS, "eax", {"ebx", "ecx", "edx", "esi", "edi", "ebp"}, 4096},
        .request = {12, {"\xc1\xc7\x03\xc1\xc7\x0d\xc1\xc7\x1d\xc1\xc7\x13"}, "eax", "edx"},
    },
    {
        .name = "arm",
        .word_size = 4,
        .shortest_instruction = 2,
        .decode = decode_arm,
        .mode = mode_of_arm,
        .stack_pointer = "sp",
        .link = "lr",
        .result = "r0",
        .arguments = {"r0", "r1", "r2", "r3"},
        .syscall = {ARM_NUMBERS, "r7", {"r0", "r1", "r2", "r3", "r4", "r5"}, 4096},
        .request = {16, {a32_preamble, thumb_preamble}, "r4", "r3"},
    },
    {
        .name = "riscv64",
        .word_size = 8,
        .shortest_instruction = 2,
        .decode = decode_riscv64,
        .stack_pointer = "sp",
        .link = "ra",
        .result = "a0",
        .arguments = {"a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7"},
        .syscall = {GENERIC_NUMBERS, "a7", {"a0", "a1", "a2", "a3", "a4", "a5"}, 1},
        .request = {16, {riscv64_preamble}, "a4", "a3"},
    },
};

const Architecture *guest;

const Architecture *architecture_named(const char *name) {
  for (const Architecture *each = architectures; each < architectures + G_N_ELEMENTS(architectures); each++)
    if (!strcmp(each->name, name)) return each;
  return NULL;
}
