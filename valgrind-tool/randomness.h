/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The system's randomness. Its values are replaced, so that a run repeats. */
#pragma once
#include "ir.h"
#include "transfers.h"

/* What the C runtime gets when it draws a word for itself. glibc's malloc stamps freed blocks with it. */
#define RUNTIME_WORD ((UWord)0x6b5d3a96c1e7248dULL)

typedef enum { DRAWS_NOTHING, DRAWS_FOR_RUNTIME, DRAWS_FOR_PROGRAM } Draw;

Draw draw_of_syscall(ThreadId thread, Addr instruction, UInt number, const UWord *arguments, const Source *source);

/* Whether what the program draws now is secret. */
Bool randomness_is_secret(void);

/* The kernel has put randomness here. */
void randomness_replace(Draw draw, ThreadId thread, Addr instruction, Addr start, SizeT size);

/* For VEX's helpers for rdrand and rdseed. The second emits the call, and returns the shadow of its result. */
Bool is_random_helper(const IRDirty *call);
IRExpr *emit_random_helper(IRStmt *statement, Addr instruction);
