/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that differs between the architectures of guests. Registers go by QEMU's names. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What decides how bytes decode, besides the bytes. Only 32-bit Arm has any. */
typedef unsigned Mode;

typedef enum { GENERIC_NUMBERS, X86_64_NUMBERS, I386_NUMBERS, ARM_NUMBERS, NUMBERING_COUNT } Numbering;

typedef struct {
  const char *name; /* QEMU's. */
  unsigned word_size, shortest_instruction;
  struct Decoded (*decode)(const uint8_t *bytes, Mode mode);
  Mode (*mode)(void); /* That of the next instruction. It may be NULL. */
  bool has_cpuid;     /* Otherwise the kernel tells of the CPU's features. */

  /* The C calling convention. Without a link register, a call pushes. Further arguments are on the stack. */
  const char *stack_pointer, *link, *result, *arguments[9];

  struct {
    Numbering numbering;
    const char *number, *arguments[6];
    unsigned map_offset_unit;
  } syscall;

  /* A client request of valgrind's: what precedes its last instruction in each instruction set, and its registers. */
  struct {
    unsigned preamble_size;
    const void *preambles[2];
    const char *question, *answer;
  } request;
} Architecture;

extern const Architecture *guest;

/* NULL if it is none of ours. */
const Architecture *architecture_named(const char *name);
