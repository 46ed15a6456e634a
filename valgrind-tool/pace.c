/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pace.h"

#include "marks.h"
#include "memory.h"

Bool is_tracking, is_quick;
UWord pace_change_is_due;
static Bool has_been_quick, has_leaked, puts_off_changes;
static ULong blocks, blocks_at_change;

/* The public variant of this function serves client requests only. */
extern void VG_(discard_translations)(Addr start, ULong size, const HChar *who);

void pace_translate_again(void) {
  blocks_at_change = blocks;
  pace_change_is_due = puts_off_changes;
  if (!puts_off_changes) VG_(discard_translations)(0x1000, (Addr)-1 - 0x1000, "vestigia");
}

void pace_put_off_changes(Bool puts_off) { puts_off_changes = puts_off; }

void start_tracking(void) {
  if (is_tracking) return;
  is_tracking = True;
  memory_start();
  pace_translate_again();
}

void slow_down(void) {
  if (!is_quick) return;
  is_quick = False;
  pace_translate_again();
}

void pace_note_progress(ULong blocks_so_far) {
  blocks = blocks_so_far;
  if (pace_change_is_due) pace_translate_again();
  if (!is_tracking || is_quick || has_leaked || marks_are_waiting || options.quick_after < 0) return;
  if (blocks - blocks_at_change < options.quick_after) return;
  is_quick = has_been_quick = True;
  pace_translate_again();
}

void pace_note_leak(void) {
  if (has_been_quick) ask_for("precise-rules");
  has_leaked = True;
}
