/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "prepare.h"

#include "arch.h"
#include "carries.h"
#include "hooks.h"
#include "rules.h"

enum { BEYOND_GUEST_STATE = 0x4000 };

static Span span;

Span prepared_span(void) {
  Span prepared = span;
  if (!prepared.start)
    give_up("this valgrind's libraries cannot be hooked; use a build without link-time optimisation");
  span.start = 0;
  return prepared;
}

Bool is_keep_alive(const IRStmt *statement) {
  return statement->tag == Ist_Put && statement->Ist.Put.offset >= BEYOND_GUEST_STATE;
}

/* Instrumented, a block must fit VEX's fixed buffers for code and for spilt registers. Weights estimate both. */
static Int weight_of(const IRTypeEnv *types, const IRStmt *statement) {
  if (statement->tag == Ist_Dirty || statement->tag == Ist_LoadG || statement->tag == Ist_StoreG) return 12;
  if (statement->tag != Ist_WrTmp) return statement->tag != Ist_NoOp;
  const IRExpr *value = statement->Ist.WrTmp.data;
  if (value->tag == Iex_RdTmp || value->tag == Iex_Const) return 0;
  IRType type = typeOfIRTemp(types, statement->Ist.WrTmp.tmp);
  return value->tag == Iex_CCall ? 8 : type == Ity_V256 ? 6 : type == Ity_V128 ? 3 : 1;
}

/* Notes the block's span, and ends it early if it is too heavy or runs on into a hooked function. */
static void measure(IRSB *block, Addr start) {
  Int weight = 0;
  span = (Span){start, start, start};
  for (Int i = 0; i < block->stmts_used; i++) {
    const IRStmt *statement = block->stmts[i];
    weight += weight_of(block->tyenv, statement);
    if (statement->tag != Ist_IMark) continue;
    if ((is_tracking && weight > options.heaviest_block) || (span.end != start && hooks_at(span.end).count)) {
      block->stmts_used = i;
      block->next = word(statement->Ist.IMark.addr + statement->Ist.IMark.delta);
      block->jumpkind = Ijk_Boring;
      return;
    }
    span.last = statement->Ist.IMark.addr;
    span.end = span.last + statement->Ist.IMark.len;
  }
}

/* A load or a division leaks even if its result is unused, so the result goes to a register that does not exist. */
static IRSB *with_leaks_kept_alive(IRSB *block) {
  IRSB *result = deepCopyIRSBExceptStmts(block);
  Int offset = BEYOND_GUEST_STATE;
  for (Int i = 0; i < block->stmts_used; i++) {
    IRStmt *statement = block->stmts[i];
    addStmtToIRSB(result, statement);
    if (statement->tag != Ist_WrTmp) continue;
    const IRExpr *value = statement->Ist.WrTmp.data;
    if (value->tag == Iex_Load || is_division(value)) {
      addStmtToIRSB(result, IRStmt_Put(offset, IRExpr_RdTmp(statement->Ist.WrTmp.tmp)));
      offset += sizeof(V256);
    }
  }
  return result;
}

/* VEX renders A32's conditional call as a side exit, where calls.c would miss it. This makes it the block's end. */
static void turn_conditional_call(IRSB *block) {
  Int last = block->stmts_used - 1;
  while (last > 0 && block->stmts[last]->tag != Ist_Exit) last--;
  const IRStmt *call = block->stmts[last];
  if (call->tag != Ist_Exit || call->Ist.Exit.jk != Ijk_Call) return;
  block->stmts_used = last;
  ir_append_to(block);
  emit(IRStmt_Exit(unary(Iop_Not1, call->Ist.Exit.guard), Ijk_Boring, word(span.end)->Iex.Const.con, block->offsIP));
  block->next = IRExpr_Const(call->Ist.Exit.dst);
  block->jumpkind = Ijk_Call;
}

/* VEX's optimiser, which has no hook in valgrind's interface for tools. */
typedef IRExpr *Specialiser(const HChar *helper, IRExpr **arguments, IRStmt **earlier, Int earlier_count);
typedef IRSB *Optimiser(IRSB *block, Specialiser *specialise, Bool (*must_be_exact)(Int, Int, VexRegisterUpdates),
                        VexRegisterUpdates updates, Addr start, VexArch guest);
Optimiser __real_do_iropt_BB, __wrap_do_iropt_BB;

static Specialiser *vex_specialiser;

/* The precise rules would make more of an inlined carry than the call costs. */
static IRExpr *specialise_further(const HChar *helper, IRExpr **arguments, IRStmt **earlier, Int earlier_count) {
  IRExpr *inlined = is_quick ? inline_carry(helper, arguments) : NULL;
  return inlined ? inlined : vex_specialiser(helper, arguments, earlier, earlier_count);
}

IRSB *__wrap_do_iropt_BB(IRSB *block, Specialiser *specialise, Bool (*must_be_exact)(Int, Int, VexRegisterUpdates),
                         VexRegisterUpdates updates, Addr start, VexArch guest) {
  measure(block, code_address(start));
  if (arch.has_thumb) turn_conditional_call(block);
  if (is_tracking) block = with_leaks_kept_alive(block);
  vex_specialiser = specialise;
  return __real_do_iropt_BB(block, specialise_further, must_be_exact, updates, start, guest);
}

/* VEX checks each block's types as it has decoded it, and again when it is instrumented, and flat. That takes a sixth of
 * the time to start, so only what our rules have added to is checked. */
typedef void Checker(const IRSB *block, const HChar *caller, Bool must_be_flat, IRType guest_word);
Checker __real_sanityCheckIRSB, __wrap_sanityCheckIRSB;

void __wrap_sanityCheckIRSB(const IRSB *block, const HChar *caller, Bool must_be_flat, IRType guest_word) {
  if (is_tracking && must_be_flat) __real_sanityCheckIRSB(block, caller, must_be_flat, guest_word);
}
