/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "instrument.h"

#include "accesses.h"
#include "checks.h"
#include "flags.h"
#include "objects.h"
#include "prepare.h"
#include "randomness.h"
#include "rules.h"
#include "temporaries.h"

enum { SHADOW_REGISTERS = sizeof(VexGuestArchState), MOST_ARGUMENTS = 13 };

static Addr instruction;
static Bool may_be_runtime;
static Object *object;
static IRExpr *inputs_taint; /* Of the registers and memory that the block has read, while its object awaits a secret. */

static IRRegArray *shadow_array(const IRRegArray *array) {
  return mkIRRegArray(array->base + SHADOW_REGISTERS, shadow_type(array->elemTy), array->nElems);
}

/* The stack pointer is checked when it is set, which spares checking each access to the stack. */
static Bool is_always_public(Int offset) { return offset == guest_layout->offset_SP || offset == guest_layout->offset_IP; }

static IRExpr *shadow_of_call(const IRExpr *call) {
  Tracked arguments[MOST_ARGUMENTS];
  Int count = 0;
  for (IRExpr **argument = call->Iex.CCall.args; *argument; argument++) arguments[count++] = tracked(*argument);
  FlagQuery query;
  if (arch.is_flag_query(call->Iex.CCall.cee->name, arguments, &query)) return shadow_of_flags(&query);
  IRExpr *shadow, *taint = NULL;
  if (arch.apply_helper_rule && arch.apply_helper_rule(call, arguments, &shadow)) return shadow;
  while (count) taint = bit_or(taint, taint_of(arguments[--count].shadow));
  return spread(taint, call->Iex.CCall.retty);
}

static Operation operation_of(IRExpr *result, const IRExpr *value) {
  if (value->tag == Iex_Unop) return (Operation){value->Iex.Unop.op, result, 1, {tracked(value->Iex.Unop.arg)}};
  if (value->tag == Iex_Binop)
    return (Operation){value->Iex.Binop.op, result, 2, {tracked(value->Iex.Binop.arg1), tracked(value->Iex.Binop.arg2)}};
  if (value->tag == Iex_Triop) {
    const IRTriop *t = value->Iex.Triop.details;
    return (Operation){t->op, result, 3, {tracked(t->arg1), tracked(t->arg2), tracked(t->arg3)}};
  }
  const IRQop *q = value->Iex.Qop.details;
  return (Operation){q->op, result, 4, {tracked(q->arg1), tracked(q->arg2), tracked(q->arg3), tracked(q->arg4)}};
}

/* glibc's free() looks for a double free by comparing a word of the block, which may be secret, with its random stamp.
 * Whatever the secret, they differ but for a chance of one in 2^64. */
static IRExpr *except_double_free_check(const Operation *operation, IRExpr *taint) {
  if (!taint || !may_be_runtime || (operation->op != WORD_OP(CmpEQ) && operation->op != WORD_OP(CmpNE))) return taint;
  if (!operation->operands[0].shadow || !operation->operands[1].shadow) return taint;
  for (Int i = 0; i < 2; i++) {
    Tracked operand = operation->operands[i];
    taint = bit_and(taint, spread(bit_or(bit_xor(operand.value, word(RUNTIME_WORD)), operand.shadow), WORD));
  }
  return taint;
}

/* VEX renders a rotation as the or of two shifts, where no public 1 can hide a secret bit. */
static Bool is_rotation(const IRExpr *value) {
  if (value->tag != Iex_Binop || (value->Iex.Binop.op != Iop_Or32 && value->Iex.Binop.op != Iop_Or64)) return False;
  IRType type = type_of(value);
  IRExpr *a = value->Iex.Binop.arg1, *b = value->Iex.Binop.arg2;
  return (defined_by(SIZED(Shl, type), a) && defined_by(SIZED(Shr, type), b)) ||
         (defined_by(SIZED(Shr, type), a) && defined_by(SIZED(Shl, type), b));
}

/* VEX guards a shift of lanes by asking whether its count is in range. If it is not, the shift's value is not the one
 * that a count in range would give, so the rule for choices must not rely on it. */
static IRExpr *shadow_of_conditional(const IRExpr *value) {
  Tracked condition = tracked(value->Iex.ITE.cond), if_true = tracked(value->Iex.ITE.iftrue);
  Addr defined_at;
  const IRExpr *source = source_of(if_true.value, &defined_at);
  if (source && moves_lanes(source)) if_true.shadow = bit_or(if_true.shadow, spread(condition.shadow, type_of(value)));
  return shadow_of_choice(condition, if_true, tracked(value->Iex.ITE.iffalse));
}

static IRExpr *shadow_of_value(IRTemp result, const IRExpr *value) {
  switch (value->tag) {
    case Iex_Const:
    case Iex_RdTmp: return shadow_of(value);
    case Iex_Get:
      if (is_always_public(value->Iex.Get.offset)) return NULL;
      return atom_of(IRExpr_Get(value->Iex.Get.offset + SHADOW_REGISTERS, shadow_type(value->Iex.Get.ty)));
    case Iex_GetI: {
      IRExpr *shadow = atom_of(IRExpr_GetI(shadow_array(value->Iex.GetI.descr), value->Iex.GetI.ix, value->Iex.GetI.bias));
      return bit_or(shadow, spread(taint_of(shadow_of(value->Iex.GetI.ix)), type_of(shadow)));
    }
    case Iex_ITE: return shadow_of_conditional(value);
    case Iex_CCall: return shadow_of_call(value);
    default: {
      Operation operation = operation_of(IRExpr_RdTmp(result), value);
      if (is_rotation(value)) return bit_or(operation.operands[0].shadow, operation.operands[1].shadow);
      if (is_division(value))
        check(LEAK_OPERAND, instruction, bit_or(taint_of(operation.operands[0].shadow), taint_of(operation.operands[1].shadow)));
      return except_double_free_check(&operation, shadow_of_operation(&operation));
    }
  }
}

/* VEX also leaves a block to raise a fault, and to retry an atomic update. The program has no branch there. */
static Bool is_branch(const IRStmt *exit) {
  IRJumpKind kind = exit->Ist.Exit.jk;
  if (kind != Ijk_Boring && kind != Ijk_Call && kind != Ijk_Ret) return False;
  Addr defined_at;
  const IRExpr *test = source_of(exit->Ist.Exit.guard, &defined_at);
  return !test || test->tag != Iex_Binop || defined_at != instruction || test->Iex.Binop.op < Iop_CasCmpEQ8 ||
         test->Iex.Binop.op > Iop_CasCmpNE64;
}

static void put(Int offset, IRExpr *data) {
  if (offset == guest_layout->offset_SP && is_real_access(instruction))
    check(LEAK_ADDRESS, instruction, taint_of(shadow_of(data)));
  if (!is_always_public(offset)) emit(IRStmt_Put(offset + SHADOW_REGISTERS, or_zero(shadow_of(data), type_of(data))));
}

static void put_indexed(const IRPutI *put) {
  IRExpr *shadow = or_zero(shadow_of(put->data), type_of(put->data));
  emit(IRStmt_PutI(mkIRPutI(shadow_array(put->descr), put->ix, put->bias, shadow)));
}

static void watch_input(const IRStmt *statement) {
  if (!object->awaits_secret || statement->tag != Ist_WrTmp) return;
  if (statement->Ist.WrTmp.data->tag == Iex_Get || statement->Ist.WrTmp.data->tag == Iex_Load)
    inputs_taint = bit_or(inputs_taint, taint_of(shadow_of(IRExpr_RdTmp(statement->Ist.WrTmp.tmp))));
}

/* Where the block can be left. */
static void flush(void) {
  checks_flush();
  if (!inputs_taint) return;
  IRDirty *call = CALL(objects_note_secret_in, mkIRExprVec_1(word((HWord)object)));
  call->guard = is_nonzero(bit_and(spread(inputs_taint, WORD), load_variable(&object->awaits_secret)));
  emit(IRStmt_Dirty(call));
  inputs_taint = NULL;
}

static void instrument_statement(IRStmt *statement) {
  switch (statement->tag) {
    case Ist_NoOp: return;
    case Ist_AbiHint: /* From emit_prefetch(), if it has no length. */
      if (!statement->Ist.AbiHint.len) check(LEAK_ADDRESS, instruction, shadow_of(statement->Ist.AbiHint.base));
      return;
    case Ist_IMark: instruction = statement->Ist.IMark.addr; break;
    case Ist_MBE: break;
    case Ist_Put:
      if (is_keep_alive(statement)) return;
      put(statement->Ist.Put.offset, statement->Ist.Put.data);
      break;
    case Ist_PutI: put_indexed(statement->Ist.PutI.details); break;
    case Ist_WrTmp: {
      const IRExpr *value = statement->Ist.WrTmp.data;
      if (value->tag == Iex_Load) return instrument_access(statement, instruction);
      define(statement->Ist.WrTmp.tmp, value, instruction, shadow_of_value(statement->Ist.WrTmp.tmp, value));
      break;
    }
    case Ist_Exit:
      if (is_branch(statement)) check(LEAK_CONTROL, instruction, shadow_of(statement->Ist.Exit.guard));
      flush();
      break;
    case Ist_Dirty: return instrument_helper(statement, instruction);
    default: return instrument_access(statement, instruction);
  }
  emit(statement);
}

IRSB *instrument(IRSB *block, Addr start) {
  IRSB *result = deepCopyIRSBExceptStmts(block);
  object = object_at(start);
  may_be_runtime = object->is_runtime || is_static_program();
  ir_append_to(result);
  temporaries_begin_block(block);
  checks_begin_block();

  /* What precedes the first instruction is valgrind's own: it tests whether the code has changed. */
  Int i = 0;
  for (; i < block->stmts_used && block->stmts[i]->tag != Ist_IMark; i++)
    if (!is_keep_alive(block->stmts[i])) emit(block->stmts[i]);
  for (; i < block->stmts_used; i++) {
    instrument_statement(block->stmts[i]);
    watch_input(block->stmts[i]);
  }
  check(LEAK_CONTROL, instruction, shadow_of(block->next));
  flush();
  return result;
}
