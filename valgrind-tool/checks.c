/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "checks.h"

#include "calls.h"
#include "marks.h"
#include "memory.h"
#include "objects.h"

enum {
  SLOTS_OFFSET = 2 * sizeof(VexGuestArchState),
  SLOTS_OF_A_KIND = (sizeof(VexGuestArchState) / sizeof(UWord) - 1) / 2,
  LONGEST_BATCH = 256,
};

typedef struct {
  Addr instruction;
  UChar kind, slot;
  /* When it last leaked, so that a leak in a loop is looked up once. */
  const Chain *chain;
  UWord marks_read;
} Check;

typedef struct {
  Word offset;
  UShort size;
  UChar slot;
  Bool is_write;
} Access;

/* The checks and the accesses of a stretch of code that has no exit. One call handles them all. */
typedef struct {
  Short check_count, access_count, taint_count, base_count;
  Check *checks;
  Access *accesses;
} Batch;

/* Where generated code leaves a batch's values, in the second shadow of the registers. Between batches, each taint is 0. */
typedef struct {
  Batch *batch;
  UWord taints[SLOTS_OF_A_KIND], bases[SLOTS_OF_A_KIND];
} Slots;

typedef struct Leak {
  struct Leak *next; /* For valgrind's hash table, as is `key`. */
  UWord key;
  Addr instruction;
  LeakKind kind;
  const Object *object;
  const Chain *chain;
  UWord marks_read;
} Leak;

static Word compare_leaks(const void *left, const void *right) {
  const Leak *a = left, *b = right;
  return a->instruction != b->instruction || a->kind != b->kind || a->object != b->object || a->chain != b->chain;
}

/* A leak is logged again when more marks have been read, since it may now stem from one of those. */
void report_leak(LeakKind kind, ThreadId thread, Addr instruction) {
  static const HChar *const names[] = {"control", "address", "operand", "syscall", "assertion"};
  static VgHashTable *leaks;
  mode_note_leak();
  if (kind == LEAK_CONTROL) objects_note_secret_branch();
  if (!leaks) leaks = VG_(HT_construct)("leaks");
  const Chain *chain = chain_of(thread);
  Leak wanted = {NULL, instruction + (chain ? chain->key : 0), instruction, kind, object_at(instruction), chain, -1};
  Leak *leak = VG_(HT_gen_lookup)(leaks, &wanted, compare_leaks);
  if (!leak) {
    leak = ALLOCATE(sizeof *leak);
    *leak = wanted;
    VG_(HT_add_node)(leaks, leak);
  }
  if (leak->marks_read != marks_read) record_stack(names[kind], marks_read, instruction, chain);
  leak->marks_read = marks_read;
}

Addr check_memory(LeakKind kind, ThreadId thread, Addr instruction, Addr start, SizeT size) {
  marks_note_read(start, size);
  Addr secret = memory_first_secret(start, size);
  if (secret) report_leak(kind, thread, instruction);
  return secret;
}

static void run_checks(ThreadId thread, const Batch *batch) {
  static const UChar zeros[sizeof(Slots)];
  UWord taints[SLOTS_OF_A_KIND];
  SizeT size = batch->taint_count * sizeof(UWord);
  VG_(get_shadow_regs_area)(thread, (UChar *)taints, 2, offsetof(Slots, taints), size);
  VG_(set_shadow_regs_area)(thread, 2, offsetof(Slots, taints), size, zeros);
  for (Check *each = batch->checks; each < batch->checks + batch->check_count; each++) {
    if (!taints[each->slot]) continue;
    const Chain *chain = chain_of(thread);
    if (each->chain != chain || each->marks_read != marks_read)
      report_leak(each->kind, thread, each->instruction);
    each->chain = chain, each->marks_read = marks_read;
  }
}

static void note_accesses(ThreadId thread, const Batch *batch) {
  UWord bases[SLOTS_OF_A_KIND];
  VG_(get_shadow_regs_area)(thread, (UChar *)bases, 2, offsetof(Slots, bases), batch->base_count * sizeof(UWord));
  for (const Access *each = batch->accesses; each < batch->accesses + batch->access_count; each++) {
    Addr start = bases[each->slot] + each->offset;
    if (start <= highest_waiting && start + each->size > lowest_waiting)
      (each->is_write ? marks_note_write : marks_note_read)(start, each->size);
  }
  marks_note_progress();
}

static void run_batch(const Batch *batch, UWord any_taint) {
  if (marks_are_waiting) note_accesses(VG_(get_running_tid)(), batch);
  if (any_taint) run_checks(VG_(get_running_tid)(), batch);
}

void checks_run_pending(ThreadId thread) {
  Batch *batch;
  VG_(get_shadow_regs_area)(thread, (UChar *)&batch, 2, offsetof(Slots, batch), sizeof batch);
  if (batch) run_checks(thread, batch);
}

/* The rest generates code. */

typedef struct {
  Int count;
  IRExpr *atoms[SLOTS_OF_A_KIND];
} Saved;

static Batch *batch;
static Check checks[LONGEST_BATCH];
static Access accesses[LONGEST_BATCH];
static Saved taints, bases;
static IRExpr *any_taint, *last_taint;

void checks_begin_block(void) {
  batch = NULL;
  taints.count = bases.count = 0;
  any_taint = last_taint = NULL;
}

static void make_room(void) {
  if (batch && (VG_MAX(batch->check_count, batch->access_count) == LONGEST_BATCH ||
                VG_MAX(taints.count, bases.count) == SLOTS_OF_A_KIND))
    checks_flush();
  if (!batch) batch = VG_(perm_malloc)(sizeof *batch, sizeof(UWord)), *batch = (Batch){0};
}

static Int slot_for(IRExpr *atom, Saved *saved, Int offset) {
  for (Int slot = 0; slot < saved->count; slot++)
    if (eqIRAtom(saved->atoms[slot], atom)) return slot;
  emit(IRStmt_Put(SLOTS_OFFSET + offset + saved->count * sizeof(UWord), atom));
  saved->atoms[saved->count] = atom;
  return saved->count++;
}

void check(LeakKind kind, Addr instruction, IRExpr *taint) {
  if (!taint) return;
  if (is_quick) { /* Any leak ends the run, so it does not matter which. */
    if (taint != last_taint) any_taint = bit_or(any_taint, last_taint = taint);
    return;
  }
  make_room();
  if (!batch->check_count) emit(IRStmt_Put(SLOTS_OFFSET + offsetof(Slots, batch), word((HWord)batch)));
  Int known = taints.count, slot = slot_for(taint, &taints, offsetof(Slots, taints));
  if (slot == known) any_taint = bit_or(any_taint, taint);
  checks[batch->check_count++] = (Check){instruction, kind, slot, NULL, -1};
}

void watch_access(IRExpr *base, Word offset, Int size, Bool is_write) {
  if (is_quick) return;
  make_room();
  if (base->tag == Iex_Const) offset += value_of(base), base = word(0);
  accesses[batch->access_count++] = (Access){offset, size, slot_for(base, &bases, offsetof(Slots, bases)), is_write};
}

static void *lasting_copy(const void *items, SizeT size) {
  return size ? VG_(memcpy)(VG_(perm_malloc)(size, sizeof(UWord)), items, size) : NULL;
}

void checks_flush(void) {
  if (is_quick && any_taint) {
    IRDirty *call = CALL(mode_note_leak, mkIRExprVec_0());
    call->guard = is_nonzero(any_taint);
    emit(IRStmt_Dirty(call));
    checks_begin_block();
  }
  if (!batch) return;
  batch->taint_count = taints.count, batch->base_count = bases.count;
  batch->checks = lasting_copy(checks, batch->check_count * sizeof *checks);
  batch->accesses = lasting_copy(accesses, batch->access_count * sizeof *accesses);
  IRDirty *call = CALL(run_batch, mkIRExprVec_2(word((HWord)batch), or_zero(any_taint, WORD)));
  call->guard = is_nonzero(bit_or(any_taint, batch->access_count ? load_variable(&marks_are_waiting) : NULL));
  call->nFxState = 1;
  VG_(memset)(call->fxState, 0, sizeof call->fxState);
  call->fxState[0].fx = Ifx_Modify;
  call->fxState[0].offset = SLOTS_OFFSET;
  call->fxState[0].size = sizeof(Slots);
  emit(IRStmt_Dirty(call));
  checks_begin_block();
}
