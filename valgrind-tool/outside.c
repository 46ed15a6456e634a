/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "outside.h"

#include "calls.h"
#include "checks.h"
#include "marks.h"
#include "memory.h"
#include "mode.h"

enum { VALUES = 0, SHADOWS = 1, RESULT_SLOT = MOST_ARGUMENT_REGISTERS, REGISTER_SLOTS };

/* A word that a function takes or gives: on the stack, or else in a register. */
typedef struct {
  Addr address;
  Int slot; /* Of the register: an argument's index, or RESULT_SLOT. */
} Place;

/* What a rule marks in one call. */
typedef struct Target {
  struct Target *next;
  const Rule *rule;
  Addr function, start;
  SizeT size;
  Addr return_address, stack_pointer; /* As they will be after the return. */
  UWord second_result;                /* What that register held on entry. */
} Target;

typedef struct {
  Target *waiting; /* For their functions to return, the innermost first. */
  const Rule *unread[REGISTER_SLOTS];
} Thread;

static Thread *threads;
static Bool has_return_marks, has_value_marks, has_files;
/* For generated code: how many targets wait for a return address with each hash, and a bit for each of the running
 * thread's unread slots. */
static UWord awaited[1021], unread_slots;

static UWord *count_for(Addr return_address) { return &awaited[return_address % COUNT_OF(awaited)]; }

static UWord key_of(const Rule *rule) { return 1 + (rule - rules.each); }

static Int offset_of(Int slot) { return slot == RESULT_SLOT ? arch.abi.results[0] : arch.abi.arguments[slot]; }

static UWord get_register(ThreadId thread, Int area, Int offset) {
  UWord value;
  VG_(get_shadow_regs_area)(thread, (UChar *)&value, area, offset, sizeof value);
  return value;
}

static void set_shadow(ThreadId thread, Int offset, UWord shadow) {
  VG_(set_shadow_regs_area)(thread, SHADOWS, offset, sizeof shadow, (UChar *)&shadow);
}

/* Argument 0 is the result. */
static Place place_of(ThreadId thread, UInt argument) {
  if (argument <= arch.abi.argument_count) return (Place){0, argument ? argument - 1 : RESULT_SLOT};
  UInt words_before = argument - 1 - arch.abi.argument_count;
  return (Place){VG_(get_SP)(thread) + arch.return_address_size + words_before * sizeof(UWord)};
}

static UWord word_at(Addr address) { return is_readable(address, sizeof(UWord)) ? *(UWord *)address : 0; }

static UWord value_of_argument(ThreadId thread, UInt argument) {
  Place place = place_of(thread, argument);
  return place.address ? word_at(place.address) : get_register(thread, VALUES, offset_of(place.slot));
}

static Bool is_secret_argument(ThreadId thread, UInt argument) {
  Place place = place_of(thread, argument);
  if (place.address) return memory_first_secret(place.address, sizeof(UWord)) != 0;
  return get_register(thread, SHADOWS, offset_of(place.slot)) != 0;
}

void outside_switch_to(ThreadId thread) {
  if (!threads) return;
  unread_slots = 0;
  for (Int slot = 0; slot < REGISTER_SLOTS; slot++) unread_slots |= (threads[thread].unread[slot] != NULL) << slot;
}

static Bool is_of_value(const Rule *rule) { return !rule->size && !rule->size_argument; }

static void mark_bytes(const Rule *rule, ThreadId thread, Addr place, Addr start, SizeT size) {
  if (!is_readable(start, size)) record_stack("bad-mark", 0, place, chain_of(thread));
  else if (rule->action == MARK_PUBLIC) mark_public(start, size);
  else if (note_outside_mark(key_of(rule), thread, place, start, size)) memory_fill(start, size, SECRET_BYTE);
}

static void mark_register(const Target *target, ThreadId thread, Int slot) {
  const Rule *rule = target->rule;
  Bool is_secret = rule->action == MARK_SECRET;
  if (is_secret && !note_outside_mark(key_of(rule), thread, target->function, 0, 0)) return;
  set_shadow(thread, offset_of(slot), -(UWord)is_secret);
  threads[thread].unread[slot] = is_secret ? rule : NULL;
  /* If the function changed the second register, that holds either the rest of a wide result or nothing of use. */
  if (slot == RESULT_SLOT && is_secret && get_register(thread, VALUES, arch.abi.results[1]) != target->second_result)
    set_shadow(thread, arch.abi.results[1], -1);
}

static void apply(const Target *target, ThreadId thread) {
  const Rule *rule = target->rule;
  Addr start = rule->argument ? target->start : value_of_argument(thread, 0);
  if (!is_of_value(rule) && (!start || !target->size)) return; /* An optional buffer that was left out. */
  hooks_note_use(rule);
  Place place = place_of(thread, rule->argument);
  if (!is_of_value(rule)) mark_bytes(rule, thread, target->function, start, target->size);
  else if (place.address) mark_bytes(rule, thread, target->function, place.address, sizeof(UWord));
  else mark_register(target, thread, place.slot);
}

static Target target_of(const Rule *rule, ThreadId thread, Addr function) {
  Addr stack_pointer = VG_(get_SP)(thread);
  Addr link = arch.return_address_size ? word_at(stack_pointer) : get_register(thread, VALUES, arch.abi.link);
  return (Target){
      .rule = rule,
      .function = function,
      .start = value_of_argument(thread, rule->argument),
      /* The upper half of a register may be stale where the size is an int. */
      .size = rule->size_argument ? (UInt)value_of_argument(thread, rule->size_argument) : rule->size,
      .return_address = code_address(link),
      .stack_pointer = stack_pointer + arch.return_address_size,
      .second_result = get_register(thread, VALUES, arch.abi.results[1]),
  };
}

static void drop_innermost(Thread *thread) {
  Target *innermost = thread->waiting;
  thread->waiting = innermost->next;
  --*count_for(innermost->return_address);
  VG_(free)(innermost);
}

static void await_return(Target target, Thread *thread) {
  /* A longjmp left these. */
  while (thread->waiting && thread->waiting->stack_pointer < target.stack_pointer) drop_innermost(thread);
  /* A loop may go back to the function's first instruction. */
  for (Target *each = thread->waiting; each && each->stack_pointer == target.stack_pointer; each = each->next)
    if (each->rule == target.rule && each->return_address == target.return_address) return;
  target.next = thread->waiting;
  thread->waiting = ALLOCATE(sizeof target);
  *thread->waiting = target;
  ++*count_for(target.return_address);
}

static void leave_functions(ThreadId thread, Addr address) {
  for (Target *target = threads[thread].waiting, *next; target; target = next) {
    next = target->next;
    if (target->return_address != address || VG_(get_SP)(thread) < target->stack_pointer) continue;
    apply(target, thread);
    while (threads[thread].waiting != next) drop_innermost(&threads[thread]); /* With any that a longjmp left. */
  }
}

static void enter_function(ThreadId thread, Addr address, Hooks hooks) {
  for (SizeT i = 0; i < hooks.count; i++) {
    const Rule *rule = &rules.each[hooks.each[i].rule];
    if (rule->action == NOTICE) {
      hooks_note_use(rule);
    } else if (rule->action == CHECK_OPERANDS) {
      for (UInt argument = 1; argument <= rule->size; argument++)
        if (is_secret_argument(thread, argument)) report_leak(LEAK_OPERAND, thread, address);
    } else if (!rule->at_return) {
      Target target = target_of(rule, thread, address);
      apply(&target, thread);
    }
  }
  /* Backwards, so that they come off the list in order. */
  for (SizeT i = hooks.count; i--;) {
    const Rule *rule = &rules.each[hooks.each[i].rule];
    if (rule->at_return) await_return(target_of(rule, thread, address), &threads[thread]);
  }
}

/* At the start of a block all registers are in the thread's state. */
static void before_block(Addr address, UWord hook_count, const Hook *hooks) {
  ThreadId thread = VG_(get_running_tid)();
  mode_defer_changes(True);
  leave_functions(thread, address);
  enter_function(thread, address, (Hooks){hook_count, hooks});
  mode_defer_changes(False);
  outside_switch_to(thread);
}

static void settle_registers(UWord read, UWord used) {
  ThreadId thread = VG_(get_running_tid)();
  for (Int slot = 0; slot < REGISTER_SLOTS; slot++) {
    const Rule **unread = &threads[thread].unread[slot];
    if (*unread && read >> slot & 1) note_outside_read(key_of(*unread));
    if (used >> slot & 1) *unread = NULL;
  }
  outside_switch_to(thread);
}

static UWord slots_at(Int offset) {
  UWord slots = 0;
  for (Int slot = 0; slot < REGISTER_SLOTS; slot++)
    if ((slot < arch.abi.argument_count || slot == RESULT_SLOT) && (UInt)(offset - offset_of(slot)) < sizeof(UWord))
      slots |= 1 << slot;
  return slots;
}

/* Finds out whether a marked register is read before it is overwritten. */
static void watch_registers(const IRSB *block) {
  UWord read = 0, written = 0;
  for (Int i = 0; i < block->stmts_used; i++) {
    const IRStmt *statement = block->stmts[i];
    if (statement->tag == Ist_Put) written |= slots_at(statement->Ist.Put.offset);
    if (statement->tag != Ist_WrTmp || statement->Ist.WrTmp.data->tag != Iex_Get) continue;
    Int offset = statement->Ist.WrTmp.data->Iex.Get.offset;
    read |= (slots_at(offset) | (offset == arch.abi.results[1]) << RESULT_SLOT) & ~written;
  }
  if (block->jumpkind >= Ijk_Sys_syscall) read |= ~written;
  IRDirty *call = CALL(settle_registers, mkIRExprVec_2(word(read), word(read | written)));
  call->guard = is_nonzero(bit_and(load_variable(&unread_slots), word(read | written)));
  emit(IRStmt_Dirty(call));
}

IRSB *outside_instrument(IRSB *block, Addr start) {
  Hooks hooks = hooks_at(code_address(start));
  if (!hooks.count && !has_return_marks && !has_value_marks) return block;
  IRSB *result = deepCopyIRSBExceptStmts(block);
  ir_append_to(result);
  if (hooks.count || has_return_marks) {
    IRExpr *address = word(code_address(start));
    IRDirty *call = CALL(before_block, mkIRExprVec_3(address, word(hooks.count), word((HWord)hooks.each)));
    if (!hooks.count) call->guard = is_nonzero(load_variable(count_for(code_address(start))));
    emit(IRStmt_Dirty(call));
    /* After a change of mode the block starts again, which repeats its marks and does no harm. This is the one kind of
     * exit that returns to valgrind on every architecture. */
    if (!is_tracking || is_quick)
      emit(IRStmt_Exit(is_nonzero(load_variable(&mode_change_is_due)), Ijk_InvalICache, word(start)->Iex.Const.con,
                       guest_layout->offset_IP));
  }
  if (has_value_marks && is_tracking) watch_registers(block);
  for (Int i = 0; i < block->stmts_used; i++) emit(block->stmts[i]);
  return result;
}

const Rule *outside_rule_for_file(ULong device, ULong inode) {
  for (const Rule *rule = rules.each; rule < rules.each + rules.count; rule++)
    if (rule->action == MARK_SECRET_FILE && rule->device == device && rule->inode == inode) return rule;
  return NULL;
}

void outside_mark_file(const Rule *rule, ThreadId thread, Addr instruction, Addr start, SizeT size) {
  if (!size) return;
  hooks_note_use(rule);
  mark_bytes(rule, thread, instruction, start, size);
}

Bool outside_has_files(void) { return has_files; }

void outside_note_mapping(Addr instruction, Addr start, SizeT size) {
  ThreadId thread = VG_(get_running_tid)();
  if (!has_files || thread == VG_INVALID_THREADID) return;
  for (SizeT piece; size; start += piece, size -= piece) { /* One mprotect may span several mappings. */
    const NSegment *segment = VG_(am_find_nsegment)(start);
    if (!segment) return;
    piece = VG_MIN(size, segment->end - start + 1);
    const Rule *rule = segment->kind == SkFileC ? outside_rule_for_file(segment->dev, segment->ino) : NULL;
    ULong offset = segment->offset + (start - segment->start);
    if (rule && offset < rule->size) outside_mark_file(rule, thread, instruction, start, VG_MIN(piece, rule->size - offset));
  }
}

void outside_start(void) {
  if (!options.hooks) return;
  hooks_connect(options.hooks);
  threads = ALLOCATE(VG_N_THREADS * sizeof *threads);
  for (const Rule *rule = rules.each; rule < rules.each + rules.count; rule++) {
    has_return_marks |= rule->at_return;
    has_value_marks |= rule->action == MARK_SECRET && is_of_value(rule);
    has_files |= rule->action == MARK_SECRET_FILE;
  }
}
