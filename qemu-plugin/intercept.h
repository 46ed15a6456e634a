/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Intercepts the instructions whose results come from outside the program: system calls, counters, random numbers and
 * questions about the CPU. QEMU has no callback after an instruction, so a result is replaced just before the next
 * instruction, which may lie in another block. */
#pragma once

#include "trace.h"

static inline bool is_intercepted(Role role) { return role >= ROLE_SYSCALL; }

/* Whether the bytes before this address could be such an instruction. */
bool intercept_may_precede(uint64_t address, Mode mode);
void intercept_instruction(struct qemu_plugin_insn *insn, const Decoded *decoded, Block *block, uint64_t place);
void intercept_result(struct qemu_plugin_insn *next, Block *block);
/* For the program's first instruction, where the auxiliary vector is corrected. */
void intercept_entry(struct qemu_plugin_insn *first);
void intercept_describe(GString *json);
