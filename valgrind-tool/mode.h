/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The three modes of instrumentation. A change of mode discards all translated code.
 *
 * 1. Until there is a secret, only calls and returns are followed.
 * 2. Then come the precise rules.
 * 3. A run that goes on for long without a leak changes to the quick rules. They taint at least as much, and only tell
 *    whether something leaked. If nothing does, nothing would have under the precise rules. Otherwise vestigia repeats
 *    the run without them. */
#pragma once
#include "tool.h"

extern Bool is_tracking, is_quick;

/* Call these from a client request or a system call, never from generated code, which they may discard. */
void start_tracking(void);
/* The quick rules do not tell marks.c of accesses. */
void use_precise_rules(void);

/* For another change in how code is instrumented. */
void mode_translate_again(void);

/* After each stretch of generated code. */
void mode_note_progress(ULong blocks_so_far);

/* Before a leak is logged. If the quick rules may have caused it, this ends the run. */
void mode_note_leak(void);

/* Lets generated code change the mode. It must then return to valgrind at once, if a change is due. */
void mode_defer_changes(Bool defers);
extern UWord mode_change_is_due;
