/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "calls.h"

#include "arch.h"
#include "objects.h"

typedef struct {
  Addr return_address; /* 0 where a signal handler begins: what it interrupted did not call it. */
  Addr stack_pointer;  /* As it will be after the return. */
  const Chain *chain;  /* Up to and with this frame. NULL until it is asked for. */
} Frame;

typedef struct {
  Frame *frames;
  SizeT depth, capacity;
} CallStack;

static CallStack *stacks, *running;
static VgHashTable *chains;
static struct { UWord target, end; } last_jump;
UWord requesting_instruction;

void calls_start(void) {
  stacks = ALLOCATE(VG_N_THREADS * sizeof *stacks);
  chains = VG_(HT_construct)("chains");
}

void calls_switch_to(ThreadId thread) { running = &stacks[thread]; }

void calls_begin_thread(ThreadId thread) { stacks[thread].depth = 0; }

static void push(CallStack *stack, Addr return_address, Addr stack_pointer) {
  if (stack->depth == stack->capacity) {
    stack->capacity = 2 * stack->capacity + 64;
    stack->frames = VG_(realloc)("vestigia", stack->frames, stack->capacity * sizeof(Frame));
  }
  stack->frames[stack->depth++] = (Frame){return_address, stack_pointer, NULL};
}

/* Going by the stack pointer also drops the frames that a longjmp or an exception left. */
static void on_return(Addr stack_pointer) {
  while (running->depth && running->frames[running->depth - 1].stack_pointer <= stack_pointer) running->depth--;
}

static void on_call(Addr return_address, Addr stack_pointer) {
  on_return(stack_pointer + arch.return_address_size);
  push(running, return_address, stack_pointer + arch.return_address_size);
}

/* A function that tail-calls another object's stays in the chain, as if it had called it. */
static void on_far_jump(Addr start, Addr end, Addr stack_pointer) {
  if (!running->depth) return;
  Frame top = running->frames[running->depth - 1];
  if (top.stack_pointer < stack_pointer + arch.return_address_size) return on_return(stack_pointer); /* A longjmp. */
  if (top.stack_pointer != stack_pointer + arch.return_address_size) return;
  const NSegment *here = VG_(am_find_nsegment)(start);
  if (here && here->start <= top.return_address && top.return_address <= here->end) return; /* The caller's own stub. */
  /* The jump to a linker's stub says more than the stub. */
  Addr jump = last_jump.target == start ? last_jump.end : end;
  for (SizeT i = running->depth; i && running->frames[i - 1].stack_pointer == top.stack_pointer; i--)
    if (running->frames[i - 1].return_address == jump) return;
  push(running, jump, top.stack_pointer);
}

void calls_begin_handler(ThreadId thread, Bool has_own_stack) {
  Addr own_top = VG_(thread_get_altstack_min)(thread) + VG_(thread_get_altstack_size)(thread);
  push(&stacks[thread], 0, has_own_stack ? own_top : VG_(get_SP)(thread));
}

void calls_end_handler(ThreadId thread) {
  CallStack *stack = &stacks[thread];
  for (SizeT i = stack->depth; i--;)
    if (!stack->frames[i].return_address) {
      stack->depth = i;
      return;
    }
}

static Bool ends_with_branch(const IRSB *block) {
  for (Int i = block->stmts_used; i-- && block->stmts[i]->tag != Ist_IMark;)
    if (block->stmts[i]->tag == Ist_Exit) return True;
  return False;
}

static void instrument_jump(IRSB *block, IRExpr *stack_pointer, Span span) {
  if (block->next->tag == Iex_Const) {
    Addr target = code_address(value_of(block->next));
    if (target == span.end || ends_with_branch(block)) return;
    store_variable(&last_jump.target, word(target));
    store_variable(&last_jump.end, word(span.end));
    return;
  }
  const NSegment *here = VG_(am_find_nsegment)(span.start);
  if (!here) return;
  IRDirty *call = CALL(on_far_jump, mkIRExprVec_3(word(span.start), word(span.end), stack_pointer));
  IRExpr *distance = binary(WORD_OP(Sub), block->next, word(here->start));
  call->guard = binary(WORD == Ity_I64 ? Iop_CmpLT64U : Iop_CmpLT32U, word(here->end - here->start), distance);
  emit(IRStmt_Dirty(call));
}

void calls_instrument(IRSB *block, Span span) {
  ir_append_to(block);
  IRExpr *stack_pointer = atom_of(IRExpr_Get(guest_layout->offset_SP, WORD));
  Bool is_jump =
      block->jumpkind == Ijk_Call && arch.only_seems_to_call && arch.only_seems_to_call((const UChar *)span.last);
  switch (is_jump ? Ijk_Boring : block->jumpkind) {
    case Ijk_Call: return emit(IRStmt_Dirty(CALL(on_call, mkIRExprVec_2(word(span.end), stack_pointer))));
    case Ijk_Ret: return emit(IRStmt_Dirty(CALL(on_return, mkIRExprVec_1(stack_pointer))));
    case Ijk_Boring: return instrument_jump(block, stack_pointer, span);
    default: return store_variable(&requesting_instruction, word(span.last));
  }
}

static Word compare_chains(const void *left, const void *right) {
  const Chain *a = left, *b = right;
  return a->outer != b->outer || a->return_address != b->return_address;
}

static const Chain *extended(const Chain *outer, Addr return_address) {
  /* Recursion adds no new chain, or there would be no end of them. */
  for (const Chain *link = outer; link; link = link->outer)
    if (link->return_address == return_address) return link;
  /* The object counts too, since another may take its addresses when it is unloaded. */
  UWord key = scramble(scramble((outer ? outer->key : 0) + object_at(return_address - 1)->number) + return_address);
  Chain wanted = {NULL, key, outer, return_address}, *chain = VG_(HT_gen_lookup)(chains, &wanted, compare_chains);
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
    chain = stack->frames[known].chain = extended(chain, stack->frames[known].return_address);
  return chain;
}

void record_stack(const HChar *what, UWord number, Addr instruction, const Chain *chain) {
  object_at(instruction);
  for (const Chain *link = chain; link; link = link->outer) object_at(link->return_address);
  VG_(printf)("@%s %lx", what, number);
  print_place(instruction);
  for (const Chain *link = chain; link; link = link->outer) print_place(link->return_address);
  VG_(printf)("\n");
}
