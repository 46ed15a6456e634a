/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "ir.h"

static IRSB *output;

void ir_append_to(IRSB *block) { output = block; }

void emit(IRStmt *statement) { addStmtToIRSB(output, statement); }

IRTemp new_temporary(IRType type) { return newIRTemp(output->tyenv, type); }

IRType type_of(const IRExpr *expression) { return typeOfIRExpr(output->tyenv, expression); }

IRExpr *atom_of(IRExpr *expression) {
  IRTemp temporary = new_temporary(type_of(expression));
  emit(IRStmt_WrTmp(temporary, expression));
  return IRExpr_RdTmp(temporary);
}

IRExpr *unary(IROp op, IRExpr *a) { return atom_of(IRExpr_Unop(op, a)); }

IRExpr *operand_if(IROp op, IRExpr *atom) {
  for (Int i = output->stmts_used, left = 48; atom && atom->tag == Iex_RdTmp && i-- && left--;) {
    const IRStmt *statement = output->stmts[i];
    if (statement->tag != Ist_WrTmp || statement->Ist.WrTmp.tmp != atom->Iex.RdTmp.tmp) continue;
    const IRExpr *value = statement->Ist.WrTmp.data;
    return value->tag == Iex_Unop && value->Iex.Unop.op == op ? value->Iex.Unop.arg : atom;
  }
  return atom;
}

IRExpr *binary(IROp op, IRExpr *a, IRExpr *b) { return atom_of(IRExpr_Binop(op, a, b)); }

static Bool is_narrow(IRType type) { return type == Ity_I8 || type == Ity_I16; }

IRExpr *choose(IRExpr *condition, IRExpr *if_true, IRExpr *if_false) {
  if (!if_true && !if_false) return NULL;
  IRType type = type_of(if_true ? if_true : if_false);
  if (is_narrow(type)) return resize(choose(condition, resize(if_true, WORD), resize(if_false, WORD)), type);
  return atom_of(IRExpr_ITE(condition, or_zero(if_true, type), or_zero(if_false, type)));
}

IRExpr *word(HWord value) { return mkIRExpr_HWord(value); }

IRExpr *integer(IRType type, ULong value) {
  switch (type) {
    case Ity_I8: return IRExpr_Const(IRConst_U8(value));
    case Ity_I16: return IRExpr_Const(IRConst_U16(value));
    case Ity_I32: return IRExpr_Const(IRConst_U32(value));
    default: return IRExpr_Const(IRConst_U64(value));
  }
}

ULong value_of(const IRExpr *constant) {
  const IRConst *c = constant->Iex.Const.con;
  switch (c->tag) {
    case Ico_U1: return c->Ico.U1;
    case Ico_U8: return c->Ico.U8;
    case Ico_U16: return c->Ico.U16;
    case Ico_U32: return c->Ico.U32;
    default: return c->Ico.U64;
  }
}

IRExpr *load_variable(const UWord *variable) { return atom_of(IRExpr_Load(Iend_LE, WORD, word((HWord)variable))); }

void store_variable(UWord *variable, IRExpr *value) {
  emit(IRStmt_Store(Iend_LE, word((HWord)variable), or_zero(value, WORD)));
}

IRExpr *result_of(IRDirty *call) {
  call->tmp = new_temporary(WORD);
  emit(IRStmt_Dirty(call));
  return IRExpr_RdTmp(call->tmp);
}

/* VEX's back ends convert to and from a word, but not between each pair of sizes. */
IRExpr *resize(IRExpr *a, IRType type) {
  if (!a || type_of(a) == type) return a;
  if (type_of(a) != WORD && type != WORD) return resize(resize(a, WORD), type);
  Bool is_64 = WORD == Ity_I64;
  switch (type == WORD ? type_of(a) : Ity_INVALID) {
    case Ity_I1: return unary(is_64 ? Iop_1Uto64 : Iop_1Uto32, a);
    case Ity_I8: return unary(is_64 ? Iop_8Uto64 : Iop_8Uto32, a);
    case Ity_I16: return unary(is_64 ? Iop_16Uto64 : Iop_16Uto32, a);
    case Ity_I32: return unary(Iop_32Uto64, a);
    case Ity_I64: return unary(Iop_64to32, a);
    default: break;
  }
  if (type == Ity_I8) return unary(is_64 ? Iop_64to8 : Iop_32to8, a);
  if (type == Ity_I16) return unary(is_64 ? Iop_64to16 : Iop_32to16, a);
  return unary(is_64 ? Iop_64to32 : Iop_32Uto64, a);
}

typedef struct {
  IROp i32, i64, v128, v256;
} Bitwise;

static IRExpr *bitwise(Bitwise ops, IRExpr *a, IRExpr *b) {
  switch (type_of(a)) {
    case Ity_I32: return binary(ops.i32, a, b);
    case Ity_I64: return binary(ops.i64, a, b);
    case Ity_V128: return binary(ops.v128, a, b);
    case Ity_V256: return binary(ops.v256, a, b);
    case Ity_I128:
      return binary(Iop_64HLto128, binary(ops.i64, unary(Iop_128HIto64, a), unary(Iop_128HIto64, b)),
                    binary(ops.i64, unary(Iop_128to64, a), unary(Iop_128to64, b)));
    default: return resize(bitwise(ops, resize(a, WORD), resize(b, WORD)), type_of(a));
  }
}

#define BITWISE(name) (Bitwise){Iop_##name##32, Iop_##name##64, Iop_##name##V128, Iop_##name##V256}

IRExpr *bit_or(IRExpr *a, IRExpr *b) { return !a || a == b ? b : !b ? a : bitwise(BITWISE(Or), a, b); }

IRExpr *bit_and(IRExpr *a, IRExpr *b) { return a && b ? bitwise(BITWISE(And), a, b) : NULL; }

IRExpr *bit_xor(IRExpr *a, IRExpr *b) { return !a ? b : !b ? a : bitwise(BITWISE(Xor), a, b); }

IRExpr *bit_and_not(IRExpr *a, IRExpr *b) { return a && b ? bit_and(a, bit_not(b)) : a; }

IRExpr *bit_not(IRExpr *a) {
  switch (type_of(a)) {
    case Ity_I32: return unary(Iop_Not32, a);
    case Ity_I64: return unary(Iop_Not64, a);
    case Ity_V128: return unary(Iop_NotV128, a);
    case Ity_V256: return unary(Iop_NotV256, a);
    default: return resize(bit_not(resize(a, WORD)), type_of(a));
  }
}

IRType shadow_type(IRType type) {
  switch (type) {
    case Ity_I1: return WORD;
    case Ity_F16: return Ity_I16;
    case Ity_F32: return Ity_I32;
    case Ity_F64: return Ity_I64;
    default: return type;
  }
}

IRExpr *or_zero(IRExpr *shadow, IRType type) {
  if (shadow) return shadow;
  switch (type = shadow_type(type)) {
    case Ity_I128: return binary(Iop_64HLto128, integer(Ity_I64, 0), integer(Ity_I64, 0));
    case Ity_V128: return IRExpr_Const(IRConst_V128(0));
    case Ity_V256: return binary(Iop_V128HLtoV256, or_zero(NULL, Ity_V128), or_zero(NULL, Ity_V128));
    default: return integer(type, 0);
  }
}

static IRExpr *taint_of_halves(IRExpr *shadow, IROp low, IROp high) {
  return taint_of(bit_or(unary(low, shadow), unary(high, shadow)));
}

IRExpr *taint_of(IRExpr *shadow) {
  if (!shadow || type_of(shadow) == WORD) return shadow;
  switch (type_of(shadow)) {
    case Ity_I64: return taint_of_halves(shadow, Iop_64to32, Iop_64HIto32);
    case Ity_I128: return taint_of_halves(shadow, Iop_128to64, Iop_128HIto64);
    case Ity_V128: return taint_of_halves(shadow, Iop_V128to64, Iop_V128HIto64);
    case Ity_V256: return taint_of_halves(shadow, Iop_V256toV128_0, Iop_V256toV128_1);
    default: return resize(shadow, WORD);
  }
}

IRExpr *is_nonzero(IRExpr *taint) { return unary(WORD_OP(CmpNEZ), taint); }

static IRExpr *twice(IROp join, IRExpr *half) { return binary(join, half, half); }

IRExpr *spread(IRExpr *taint, IRType type) {
  if (!taint || type == Ity_I1) return taint;
  switch (type = shadow_type(type)) {
    case Ity_I128: return twice(Iop_64HLto128, spread(taint, Ity_I64));
    case Ity_V128: return twice(Iop_64HLtoV128, spread(taint, Ity_I64));
    case Ity_V256: return twice(Iop_V128HLtoV256, spread(taint, Ity_V128));
    default: break;
  }
  IRExpr *mask = unary(WORD_OP(CmpwNEZ), taint);
  return type == Ity_I64 && WORD != Ity_I64 ? twice(Iop_32HLto64, mask) : resize(mask, type);
}
