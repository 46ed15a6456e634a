/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "mode.h"

#include "marks.h"
#include "memory.h"

Bool is_tracking, is_quick;
UWord mode_change_is_due;
static Bool has_been_quick, has_leaked, defers_changes;
static ULong blocks, blocks_at_change;

/* The public variant of this function serves client requests only. */
extern void VG_(discard_translations)(Addr start, ULong size, const HChar *who);

void mode_translate_again(void) {
  blocks_at_change = blocks;
  mode_change_is_due = defers_changes;
  if (!defers_changes) VG_(discard_translations)(0x1000, (Addr)-1 - 0x1000, "vestigia");
}

void mode_defer_changes(Bool defers) { defers_changes = defers; }

void start_tracking(void) {
  if (is_tracking) return;
  is_tracking = True;
  memory_start();
  mode_translate_again();
}

void use_precise_rules(void) {
  if (!is_quick) return;
  is_quick = False;
  mode_translate_again();
}

void mode_note_progress(ULong blocks_so_far) {
  blocks = blocks_so_far;
  if (mode_change_is_due) mode_translate_again();
  if (!is_tracking || is_quick || has_leaked || marks_are_waiting || options.quick_after < 0) return;
  if (blocks - blocks_at_change < options.quick_after) return;
  is_quick = has_been_quick = True;
  mode_translate_again();
}

void mode_note_leak(void) {
  if (has_been_quick) ask_for("precise-rules");
  has_leaked = True;
}
