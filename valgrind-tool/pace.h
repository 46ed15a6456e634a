/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much instrumentation the code gets. A change of pace discards all translations.
 *
 * Until there is a secret, only calls and returns are followed. Then come the precise rules. A run that goes on for
 * long without a leak changes to quick ones, which taint at least as much, and only tell whether something leaked.
 * If nothing does, nothing would have under the precise rules. Otherwise vestigia repeats the run without them. */
#pragma once
#include "tool.h"

extern Bool is_tracking, is_quick;

/* Call these from a client request or a system call, never from generated code, which they may discard. */
void start_tracking(void);
/* The quick rules do not tell marks.c of accesses. */
void slow_down(void);

/* For another change in how code is instrumented. */
void pace_translate_again(void);

/* After each stretch of generated code. */
void pace_note_progress(ULong blocks_so_far);

/* Before a leak is logged. If the quick rules may have caused it, this ends the run. */
void pace_note_leak(void);

/* Lets generated code change the pace. It must then return to valgrind at once, if a change is due. */
void pace_put_off_changes(Bool puts_off);
extern UWord pace_change_is_due;
