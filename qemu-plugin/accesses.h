/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Chooses which memory accesses get a callback. Callbacks are most of the cost of recording, and most addresses are a
 * constant away from one that is recorded anyway: the stack pointer's, or an earlier one's in the same block. */
#pragma once

#include "trace.h"

/* The pointers that this block has recorded so far, and that still have the same value but for a constant. */
typedef struct {
  unsigned count;
  struct { Pointer pointer; uint64_t place; } known[16];
} Pointers;

void accesses_watch(struct qemu_plugin_insn *insn, const Decoded *decoded, Block *block, uint64_t place, Pointers *seen);
