/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "marks.h"

#include "pub_tool_rangemap.h"

#include "calls.h"
#include "constants.h"
#include "memory.h"
#include "mode.h"

/* Watching accesses is slow, so after this many blocks of code, declassified bytes are assumed to have been read. */
enum { LONGEST_WATCH = 100000 };

typedef struct Mark {
  struct Mark *next; /* For valgrind's hash table, as is `key`. */
  UWord key;
  Bool is_read;
  Bool is_redundant;  /* Its bytes were secret already. */
  Bool is_wiped;      /* The function that made it overwrote all of its bytes before any was read. */
  const Chain *maker; /* That function's chain of callers. */
  RangeMap *unread; /* 1 for its bytes that have been neither read nor overwritten, or NULL if there are none. */
  struct Mark *next_waiting;
} Mark;

static VgHashTable *marks;
static Mark *waiting, declassified;
static UWord blocks_waited;
Bool marks_have_begun;
UWord marks_read, marks_are_waiting;
Addr lowest_waiting = -1, highest_waiting;

static void wait_for_read(Mark *mark, Addr start, SizeT size) {
  if (mark->is_read) return;
  use_precise_rules();
  if (!mark->unread) {
    mark->unread = VG_(newRangeMap)(VG_(malloc), "vestigia", VG_(free), 0);
    mark->next_waiting = waiting;
    waiting = mark;
  }
  VG_(bindRangeMap)(mark->unread, start, start + size - 1, 1);
  lowest_waiting = VG_MIN(lowest_waiting, start);
  highest_waiting = VG_MAX(highest_waiting, start + size - 1);
  marks_are_waiting = True;
}

static void drop_settled(void) {
  for (Mark **link = &waiting, *mark; (mark = *link);) {
    if (mark->is_read || VG_(sizeRangeMap)(mark->unread) == 1) {
      VG_(deleteRangeMap)(mark->unread);
      mark->unread = NULL;
      *link = mark->next_waiting;
    } else {
      link = &mark->next_waiting;
    }
  }
  if (!waiting) marks_are_waiting = False, lowest_waiting = -1, highest_waiting = 0;
}

static void set_read(Mark *mark) {
  mark->is_read = True;
  if (mark == &declassified) {
    RECORD("declassified-read");
  } else {
    RECORD("read %lx", mark->key);
    marks_read++;
  }
}

static Bool overlaps(const Mark *mark, Addr start, SizeT size) {
  UWord first, last, is_unread;
  VG_(lookupRangeMap)(&first, &last, &is_unread, mark->unread, start);
  return is_unread || last < start + size - 1;
}

static Bool is_inside(const Chain *function) {
  const Chain *link = chain_of(VG_(get_running_tid)());
  while (link && link != function) link = link->outer;
  return link == function;
}

static void overwrite(Mark *mark, Addr start, SizeT size) {
  VG_(bindRangeMap)(mark->unread, start, start + size - 1, 0);
  if (mark == &declassified || mark->is_wiped || VG_(sizeRangeMap)(mark->unread) > 1 || !is_inside(mark->maker)) return;
  mark->is_wiped = True;
  RECORD("wiped %lx", mark->key);
}

static void note_access(Addr start, SizeT size, Bool is_write) {
  if (!size || start > highest_waiting || start + size - 1 < lowest_waiting) return;
  Bool has_changed = False;
  for (Mark *mark = waiting; mark; mark = mark->next_waiting) {
    if (!overlaps(mark, start, size)) continue;
    if (is_write) overwrite(mark, start, size);
    else set_read(mark);
    has_changed = True;
  }
  if (has_changed) drop_settled();
}

void marks_note_read(Addr start, SizeT size) { note_access(start, size, False); }

void marks_note_write(Addr start, SizeT size) { note_access(start, size, True); }

void marks_note_progress(void) {
  if (!declassified.unread || ++blocks_waited < LONGEST_WATCH) return;
  set_read(&declassified);
  drop_settled();
}

static Bool is_listed(UWord key, const HChar *keys) {
  for (HChar *at = (HChar *)keys; at && *at; at += *at != 0)
    if (VG_(strtoull16)(at, &at) == key) return True;
  return False;
}

static Bool is_left_out(UWord key) { return options.only_marks && !is_listed(key, options.only_marks); }

static void mark_copy(void *mark, Addr start, SizeT size) {
  memory_fill(start, size, SECRET_BYTE);
  wait_for_read(mark, start, size);
}

/* Logs what may explain why nothing reads these bytes. */
static void examine(Mark *mark, Addr start, SizeT size) {
  if (!size || mark->is_read || mark->is_redundant) return;
  mark->is_redundant = True;
  for (SizeT i = 0; i < size && mark->is_redundant; i++) mark->is_redundant = *shadow_at(start + i) != PUBLIC_BYTE;
  if (mark->is_redundant) RECORD("redundant %lx", mark->key);
  else if (is_listed(mark->key, options.copies_of)) for_each_copy(start, size, mark_copy, mark);
  else if (is_constant(start)) RECORD("constant %lx", mark->key);
}

static Bool note_keyed_mark(UWord key, MarkKind kind, const Chain *chain, Addr instruction, Addr start, SizeT size) {
  if (!marks) marks = VG_(HT_construct)("marks");
  Mark *mark = VG_(HT_lookup)(marks, key);
  if (!mark) {
    mark = ALLOCATE(sizeof *mark);
    mark->key = key;
    mark->maker = kind == BY_CALLER && chain ? chain->outer : chain;
    /* From outside, an unread mark may be on the wrong argument, so nothing is logged to excuse it. */
    mark->is_redundant = mark->is_wiped = kind == FROM_OUTSIDE;
    VG_(HT_add_node)(marks, mark);
    record_stack(kind == BY_RANDOMNESS ? "random" : kind == BY_CALLER ? "mark-by-caller" : "mark", key, instruction,
        chain);
    if (kind == BY_RANDOMNESS) set_read(mark); /* Randomness that nothing reads is no mistake. */
  }
  marks_have_begun |= kind != BY_RANDOMNESS;
  start_tracking();
  if (is_left_out(key)) return False;
  examine(mark, start, size);
  if (size) wait_for_read(mark, start, size);
  return True;
}

Bool note_mark(MarkKind kind, ThreadId thread, Addr instruction, Addr start, SizeT size) {
  const Chain *chain = chain_of(thread);
  return note_keyed_mark(scramble((chain ? chain->key : 0) + instruction), kind, chain, instruction, start, size);
}

Bool note_outside_mark(UWord key, ThreadId thread, Addr instruction, Addr start, SizeT size) {
  return note_keyed_mark(key, FROM_OUTSIDE, chain_of(thread), instruction, start, size);
}

void note_outside_read(UWord key) {
  Mark *mark = VG_(HT_lookup)(marks, key);
  if (!mark->is_read) set_read(mark);
}

void mark_secret(MarkKind kind, ThreadId thread, Addr instruction, Addr start, SizeT size) {
  if (size && note_mark(kind, thread, instruction, start, size)) memory_fill(start, size, SECRET_BYTE);
}

void mark_public(Addr start, SizeT size) {
  if (!memory_first_secret(start, size)) return;
  marks_note_write(start, size); /* To read a mark's bytes after this is not to read a secret. */
  memory_fill(start, size, PUBLIC_BYTE);
  if (options.watch_publics) wait_for_read(&declassified, start, size);
}
