/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds and logs leaks.
 *
 * A call in the middle of a block is slow even when it is skipped, since VEX spills its registers around it. So
 * generated code only saves what is to be checked, in the registers' unused second shadow, and tests it all at once
 * where the block can be left. */
#pragma once
#include "ir.h"

typedef enum { LEAK_CONTROL, LEAK_ADDRESS, LEAK_OPERAND, LEAK_SYSCALL, LEAK_ASSERTION } LeakKind;

/* While a block is translated: */
void checks_begin_block(void);
/* The instruction leaks if the taint is nonzero. */
void check(LeakKind kind, Addr instruction, IRExpr *taint);
/* Tells marks.c of an access, in case it waits for one. */
void watch_access(IRExpr *base, Word offset, Int size, Bool is_write);
void checks_flush(void);

/* While the program runs: */
void report_leak(LeakKind kind, ThreadId thread, Addr instruction);
/* Reports a leak if these bytes have a secret bit, and returns the address of the first such byte, or 0. */
Addr check_memory(LeakKind kind, ThreadId thread, Addr instruction, Addr start, SizeT size);
/* Runs the checks that were saved but not tested, because a fault interrupted their block. */
void checks_run_pending(ThreadId thread);
