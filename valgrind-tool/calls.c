/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "calls.h"

#include "arch.h"
#include "hooks.h"
#include "objects.h"

enum {
  RESUMED = 1,           /* In place of a return address. */
  LARGE_FRAME = 1 << 16, /* A stack pointer that falls further within one call has moved to another stack. */
};

typedef struct {
  Addr return_address; /* 0 where a signal handler begins: what it interrupted did not call it. */
  Addr stack_pointer;  /* As it will be after the return. */
  Addr computed_target; /* 0 for a direct call. */
  Bool is_tail_call;   /* Then `return_address` is the end of its jump. */
  const Chain *chain;  /* Up to and with this frame. NULL until it is asked for. */
} Frame;

typedef struct {
  Frame *frames;
  SizeT depth, capacity;
} CallStack;

static CallStack *stacks, *running;
static VgHashTable *chains, *suspended;
static UInt log_number = 1;
UWord requesting_instruction;

void calls_start(void) {
  stacks = ALLOCATE(VG_N_THREADS * sizeof *stacks);
  chains = VG_(HT_construct)("chains");
  suspended = VG_(HT_construct)("suspended calls");
}

void calls_switch_to(ThreadId thread) { running = &stacks[thread]; }

void calls_begin_thread(ThreadId thread) { stacks[thread].depth = 0; }

static void push(CallStack *stack, Frame frame) {
  if (stack->depth == stack->capacity) {
    stack->capacity = 2 * stack->capacity + 64;
    stack->frames = VG_(realloc)("vestigia", stack->frames, stack->capacity * sizeof(Frame));
  }
  stack->frames[stack->depth++] = frame;
}

static void drop_frames_below(Addr stack_pointer) {
  while (running->depth && running->frames[running->depth - 1].stack_pointer <= stack_pointer) running->depth--;
}

/* A call that was left without a return. After a longjmp or an exception it is over, but a coroutine's may return later. */
typedef struct Suspended {
  struct Suspended *next; /* For valgrind's hash table, as is `stack_pointer`. */
  UWord stack_pointer;
  Addr return_address;
  const Chain *outer;
} Suspended;

static void suspend_frames_below(Addr stack_pointer) {
  if (!running->depth || running->frames[running->depth - 1].stack_pointer > stack_pointer) return;
  chain_of(VG_(get_running_tid)()); /* It fills in each frame's chain. */
  for (SizeT i = running->depth; i-- && running->frames[i].stack_pointer <= stack_pointer;) {
    const Frame *frame = &running->frames[i];
    if (frame->is_tail_call) continue;
    Suspended *call = VG_(HT_lookup)(suspended, frame->stack_pointer);
    if (!call) {
      call = ALLOCATE(sizeof *call);
      call->stack_pointer = frame->stack_pointer;
      VG_(HT_add_node)(suspended, call);
    }
    call->return_address = frame->return_address;
    call->outer = i ? frame[-1].chain : NULL;
  }
  drop_frames_below(stack_pointer);
}

/* A function that ends in a jump stays in the chain, as if it had made a call. The next return drops both frames. */
static void on_tail_call(Addr jump_end, Addr computed_target) {
  if (!running->depth) return;
  for (SizeT i = running->depth; running->frames[i - 1].is_tail_call; i--)
    if (running->frames[i - 1].return_address == jump_end && running->frames[i - 1].computed_target == computed_target) {
      running->depth = i; /* A cycle of tail calls. */
      return;
    }
  push(running, (Frame){jump_end, running->frames[running->depth - 1].stack_pointer, computed_target, True});
}

/* For a jump, or a return that matches no call, which may have switched to a coroutine. */
static void follow_switch(Addr jump_end, Addr target, Addr stack_pointer) {
  const Suspended *call = VG_(HT_lookup)(suspended, stack_pointer);
  if (call && call->return_address == code_address(target) && call->outer) {
    /* One frame stands for all the callers of the function that is resumed, until it returns. */
    drop_frames_below(stack_pointer + 1);
    push(running, (Frame){.return_address = RESUMED, .stack_pointer = stack_pointer + 1, .chain = call->outer});
  } else if (running->depth && running->frames[running->depth - 1].stack_pointer > stack_pointer + LARGE_FRAME) {
    on_tail_call(jump_end, target); /* A new coroutine, whose calls are no recursion of those that started it. */
  }
}

static void on_return(Addr end, Addr target, Addr stack_pointer) {
  SizeT depth = running->depth;
  while (depth && running->frames[depth - 1].is_tail_call) depth--;
  const Frame *call = depth ? &running->frames[depth - 1] : NULL;
  /* On i686, a function that returns a structure also pops the pointer to it. */
  if (call && call->return_address == code_address(target) && stack_pointer - call->stack_pointer <= sizeof(Addr))
    return drop_frames_below(stack_pointer);
  suspend_frames_below(stack_pointer);
  follow_switch(end, target, stack_pointer);
}

static void on_call(Addr return_address, Addr stack_pointer, Addr computed_target) {
  drop_frames_below(stack_pointer + arch.return_address_size);
  push(running, (Frame){return_address, stack_pointer + arch.return_address_size, computed_target});
}

static Bool is_tail_call(Addr jump, Addr target) {
  Region from = hooks_region_at(jump);
  if (from.kind != REGION_FUNCTION || target - from.start < from.size) return False;
  if (!VG_(am_is_valid_for_client)(target, 1, VKI_PROT_EXEC)) return False;
  Region to = hooks_region_at(target);
  return object_at(jump) != object_at(target) || to.kind == REGION_STUBS || to.start == target;
}

static void on_computed_jump(Addr jump_end, Addr target, Addr stack_pointer) {
  /* A table of functions is used over and over, so the answers are remembered. */
  static struct { Addr jump_end, target; Bool is_tail_call; } answers[251], *known;
  /* It may be a longjmp, or a switch to another coroutine. */
  suspend_frames_below(stack_pointer + arch.return_address_size - 1);
  follow_switch(jump_end, target, stack_pointer);
  known = &answers[(jump_end ^ target) % COUNT_OF(answers)];
  if (known->jump_end != jump_end || known->target != target) {
    known->jump_end = jump_end, known->target = target;
    known->is_tail_call = is_tail_call(jump_end - 1, code_address(target));
  }
  if (known->is_tail_call) on_tail_call(jump_end, target);
}

void calls_begin_handler(ThreadId thread, Bool has_own_stack) {
  Addr own_top = VG_(thread_get_altstack_min)(thread) + VG_(thread_get_altstack_size)(thread);
  push(&stacks[thread], (Frame){0, has_own_stack ? own_top : VG_(get_SP)(thread)});
}

void calls_end_handler(ThreadId thread) {
  CallStack *stack = &stacks[thread];
  for (SizeT i = stack->depth; i--;)
    if (!stack->frames[i].return_address) {
      stack->depth = i;
      return;
    }
}

static IRStmt *tail_call_if(IRExpr *condition, Addr jump_end) {
  IRDirty *call = CALL(on_tail_call, mkIRExprVec_2(word(jump_end), word(0)));
  if (condition) call->guard = condition;
  return IRStmt_Dirty(call);
}

/* Some compilers make a conditional branch a tail call. */
static void instrument_branches(IRSB *block) {
  Addr end = 0;
  for (Int i = 0; i < block->stmts_used; i++) {
    IRStmt *statement = block->stmts[i];
    if (statement->tag == Ist_IMark) end = statement->Ist.IMark.addr + statement->Ist.IMark.len;
    if (statement->tag != Ist_Exit || statement->Ist.Exit.jk != Ijk_Boring || !end) continue;
    if (!is_tail_call(end - 1, code_address(value_of(IRExpr_Const(statement->Ist.Exit.dst))))) continue;
    emit(statement); /* Makes room for one more. */
    VG_(memmove)(block->stmts + i + 1, block->stmts + i, (block->stmts_used - 1 - i) * sizeof *block->stmts);
    block->stmts[i++] = tail_call_if(statement->Ist.Exit.guard, end);
  }
}

static void instrument_jump(IRSB *block, IRExpr *stack_pointer, Span span) {
  if (block->next->tag == Iex_Const) {
    if (is_tail_call(span.last, code_address(value_of(block->next)))) emit(tail_call_if(NULL, span.end));
    return;
  }
  /* A switch stays in its function, and a stub does not touch the stack. */
  Region here = hooks_region_at(span.last);
  if (here.kind == REGION_STUBS) return;
  IRDirty *call = CALL(on_computed_jump, mkIRExprVec_3(word(span.end), block->next, stack_pointer));
  IRExpr *distance = binary(WORD_OP(Sub), block->next, word(here.start));
  call->guard = binary(WORD == Ity_I64 ? Iop_CmpLE64U : Iop_CmpLE32U, word(here.size), distance);
  emit(IRStmt_Dirty(call));
}

void calls_instrument(IRSB *block, Span span) {
  ir_append_to(block);
  instrument_branches(block);
  IRExpr *stack_pointer = atom_of(IRExpr_Get(guest_layout->offset_SP, WORD));
  Bool is_jump =
      block->jumpkind == Ijk_Call && arch.is_false_call && arch.is_false_call((const UChar *)span.last);
  switch (is_jump ? Ijk_Boring : block->jumpkind) {
    case Ijk_Call: {
      IRExpr *computed_target = block->next->tag == Iex_Const ? word(0) : block->next;
      return emit(IRStmt_Dirty(CALL(on_call, mkIRExprVec_3(word(span.end), stack_pointer, computed_target))));
    }
    case Ijk_Ret: return emit(IRStmt_Dirty(CALL(on_return, mkIRExprVec_3(word(span.end), block->next, stack_pointer))));
    case Ijk_Boring: return instrument_jump(block, stack_pointer, span);
    default: return store_variable(&requesting_instruction, word(span.last));
  }
}

static Word compare_chains(const void *left, const void *right) {
  const Chain *a = left, *b = right;
  return a->outer != b->outer || a->return_address != b->return_address || a->computed_target != b->computed_target;
}

static const Chain *extended(const Chain *outer, const Frame *frame) {
  Addr return_address = frame->return_address;
  /* Recursion adds no new chain, or there would be no end of them. But a dispatcher that is entered again to call
   * another function is no recursion, so a cycle with a computed call in it closes only when that call repeats. */
  for (const Chain *link = outer; link; link = link->outer) {
    if (link->return_address == return_address && link->computed_target == frame->computed_target) return link;
    if (link->computed_target && !frame->computed_target) break;
  }
  /* The object counts too, since another may take its addresses when it is unloaded. */
  UWord key = scramble(scramble((outer ? outer->key : 0) + object_at(return_address - 1)->number) + return_address);
  Chain wanted = {NULL, key, outer, return_address, frame->computed_target, frame->is_tail_call};
  Chain *chain = VG_(HT_gen_lookup)(chains, &wanted, compare_chains);
  if (!chain) {
    chain = ALLOCATE(sizeof *chain);
    *chain = wanted;
    VG_(HT_add_node)(chains, chain);
  }
  return chain;
}

const Chain *chain_of(ThreadId thread) {
  CallStack *stack = &stacks[thread];
  SizeT known = stack->depth;
  while (known && !stack->frames[known - 1].chain && stack->frames[known - 1].return_address) known--;
  const Chain *chain = known ? stack->frames[known - 1].chain : NULL;
  for (; known < stack->depth; known++)
    chain = stack->frames[known].chain = extended(chain, &stack->frames[known]);
  return chain;
}

/* From the outermost link that the log lacks. Each line names the one before it, so that a chain costs one line. */
static void log_chain(const Chain *chain) {
  while (chain && chain->logged_in != log_number) {
    Chain *link = (Chain *)chain;
    while (link->outer && link->outer->logged_in != log_number) link = (Chain *)link->outer;
    Place place = place_at(link->return_address);
    RECORD("%s %lx %d:%llx %lx", link->is_tail_call ? "tail-call" : "call", (UWord)link, place.object, place.offset,
           (UWord)link->outer);
    link->logged_in = log_number;
  }
}

void calls_log_again(void) { log_number++; }

void record_stack(const HChar *what, UWord number, Addr instruction, const Chain *chain) {
  log_chain(chain);
  Place place = place_at(instruction);
  RECORD("%s %lx %d:%llx %lx", what, number, place.object, place.offset, (UWord)chain);
}
