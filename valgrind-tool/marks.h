/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where secrets come from, and whether they are ever read.
 *
 * A mark is a place that makes bytes secret, with its chain of callers. It is logged under a key, by which a later run
 * can leave it out. */
#pragma once
#include "tool.h"

typedef enum { BY_HARNESS, BY_CALLER /* of vestigia_secret */, BY_RANDOMNESS, FROM_OUTSIDE } MarkKind;

/* Notes a mark of these bytes, and starts tracking. The caller sets their shadow, unless this run leaves the mark out,
 * in which case it returns False. */
Bool note_mark(MarkKind kind, ThreadId thread, Addr instruction, Addr start, SizeT size);

/* note_mark(), for a mark from outside, which has one key whoever calls its function. For a mark of a register, the
 * size is 0, and note_outside_read() tells when it is read. */
Bool note_outside_mark(UWord key, ThreadId thread, Addr instruction, Addr start, SizeT size);
void note_outside_read(UWord key);

/* note_mark(), for bytes that are wholly secret. */
void mark_secret(MarkKind kind, ThreadId thread, Addr instruction, Addr start, SizeT size);

void mark_public(Addr start, SizeT size);

/* Whether the harness has made a mark, be it one that this run leaves out. */
extern Bool marks_have_begun;

/* How many marks have had their bytes read so far. What leaks now can only stem from one of those. */
extern UWord marks_read;

/* Nonzero while some marked bytes have not been read yet. Each access between these bounds must then be passed to
 * marks_note_read() or marks_note_write(). */
extern UWord marks_are_waiting;
extern Addr lowest_waiting, highest_waiting;

void marks_note_read(Addr start, SizeT size);
void marks_note_write(Addr start, SizeT size);
/* Counts a block of code that ran while accesses were watched. */
void marks_note_progress(void);
