/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "rules.h"

#include "valgrind.h"

#define EACH_SIZE(name) Iop_##name##8: case Iop_##name##16: case Iop_##name##32: case Iop_##name##64

Bool is_division(const IRExpr *expression) {
  if (expression->tag != Iex_Binop) return False;
  switch (expression->Iex.Binop.op) {
    case Iop_DivU32: case Iop_DivS32: case Iop_DivU64: case Iop_DivS64:
    case Iop_DivModU32to32: case Iop_DivModS32to32: case Iop_DivModU64to32: case Iop_DivModS64to32:
    case Iop_DivModU64to64: case Iop_DivModS64to64: case Iop_DivModU128to64: case Iop_DivModS128to64:
      return True;
    default: return False;
  }
}

static IRExpr *taint_from(const Operation *operation, Int first) {
  IRExpr *taint = NULL;
  for (Int i = first; i < operation->count; i++) taint = bit_or(taint, taint_of(operation->operands[i].shadow));
  return taint;
}

IRExpr *moved(const Operation *operation, Int moved_count) {
  IRExpr *a[4], *shadow;
  for (Int i = 0; i < operation->count; i++) {
    Tracked operand = operation->operands[i];
    a[i] = i < moved_count ? or_zero(operand.shadow, type_of(operand.value)) : operand.value;
  }
  switch (operation->count) {
    case 1: shadow = unary(operation->op, a[0]); break;
    case 2: shadow = binary(operation->op, a[0], a[1]); break;
    case 3: shadow = atom_of(IRExpr_Triop(operation->op, a[0], a[1], a[2])); break;
    default: shadow = atom_of(IRExpr_Qop(operation->op, a[0], a[1], a[2], a[3]));
  }
  return bit_or(shadow, spread(taint_from(operation, moved_count), type_of(shadow)));
}

IRExpr *least(Tracked a, IRExpr *signs) { return bit_or(bit_and_not(a.value, a.shadow), bit_and(a.shadow, signs)); }

IRExpr *greatest(Tracked a, IRExpr *signs) { return bit_and_not(bit_or(a.value, a.shadow), bit_and(a.shadow, signs)); }

/* Some back ends have no arithmetic below 32 bits. */
static Tracked widened(Tracked a) {
  IRType type = type_of(a.value);
  return type == Ity_I8 || type == Ity_I16 ? (Tracked){resize(a.value, WORD), resize(a.shadow, WORD)} : a;
}

/* Taints the lowest secret bit and all above it, where a carry may go. In a chain of sums, once at the end is enough. */
static IRExpr *upwards(Tracked a, Tracked b) {
  IROp smear = SIZED(Left, type_of(a.value));
  return unary(smear, bit_or(operand_if(smear, a.shadow), operand_if(smear, b.shadow)));
}

/* A bit of a & b is secret where one is secret and the other is not a public 0. */
static IRExpr *conjunction(Tracked a, Tracked b) {
  return bit_or(bit_and(a.shadow, greatest(b, NULL)), bit_and(b.shadow, a.value));
}

/* A bit of a | b is secret where one is secret and the other is not a public 1. */
static IRExpr *disjunction(Tracked a, Tracked b) {
  if (is_quick && b.value->tag != Iex_Const) return bit_or(a.shadow, b.shadow);
  return bit_or(bit_and_not(a.shadow, least(b, NULL)), bit_and_not(b.shadow, a.value));
}

/* A carry is secret where the least and the greatest result disagree on it. This is the optimal rule for tristate
 * numbers (Vishwanathan et al., "Sound, Precise, and Fast Abstract Interpretation with Tristate Numbers", 2022). */
IRExpr *sum(IROp op, IROp subtract, Tracked a, Tracked b) {
  if (op != subtract && eqIRAtom(a.value, b.value)) return binary(op, a.shadow, a.shadow); /* A shift by one. */
  IRExpr *high = binary(op, greatest(a, NULL), op == subtract ? least(b, NULL) : greatest(b, NULL));
  IRExpr *low = a.shadow ? binary(subtract, high, a.shadow) : high;
  if (b.shadow) low = binary(subtract, low, b.shadow);
  return bit_or(bit_or(bit_xor(low, high), a.shadow), b.shadow);
}

static IRExpr *scalar_sum(Tracked a, Tracked b, Bool subtracts) {
  IROp add = SIZED(Add, type_of(a.value)), subtract = SIZED(Sub, type_of(a.value));
  return is_quick ? upwards(a, b) : sum(subtracts ? subtract : add, subtract, a, b);
}

/* A test for equality is public if the operands differ in a public bit. */
static IRExpr *equality(Tracked a, Tracked b) {
  IRExpr *secret = bit_or(a.shadow, b.shadow);
  if (is_quick) return taint_of(secret);
  IRExpr *differences = taint_of(bit_and_not(bit_xor(a.value, b.value), secret));
  return bit_and_not(taint_of(secret), spread(differences, WORD));
}

/* An ordered comparison is public if the operands' least and greatest possible values give the same answer. */
static IRExpr *order(IROp op, Tracked a, Tracked b, Bool is_signed) {
  if (is_quick) return taint_of(bit_or(a.shadow, b.shadow));
  IRType type = type_of(a.value);
  IRExpr *signs = is_signed ? integer(type, 1ULL << (8 * sizeofIRType(type) - 1)) : NULL;
  return bit_xor(resize(binary(op, least(a, signs), greatest(b, signs)), WORD),
                 resize(binary(op, greatest(a, signs), least(b, signs)), WORD));
}

/* VEX widens most conditions to a word, only to narrow them again. */
static IRExpr *lowest_bit(IRExpr *shadow) {
  IRExpr *is_secret = operand_if(WORD == Ity_I64 ? Iop_1Uto64 : Iop_1Uto32, shadow);
  IRExpr *taint = operand_if(WORD_OP(CmpNEZ), is_secret);
  return taint != is_secret ? taint : bit_and(shadow, word(1));
}

static IRExpr *bit_count(IRExpr *taint, IRType type) { return bit_and(spread(taint, type), integer(type, 127)); }

/* Secret bits beyond the first public 1 do not count. */
static IRExpr *trailing_zeros(Tracked a) {
  IRType type = type_of(a.value);
  IRExpr *ones = least(a, NULL), *up_to_first = bit_xor(ones, binary(SIZED(Sub, type), ones, integer(type, 1)));
  return bit_count(taint_of(bit_and(a.shadow, up_to_first)), type);
}

static IRExpr *leading_zeros(Tracked a) {
  IRType type = type_of(a.value);
  IRExpr *is_secret = binary(type == Ity_I64 ? Iop_CmpLT64U : Iop_CmpLT32U, least(a, NULL), a.shadow);
  return bit_count(resize(is_secret, WORD), type);
}

/* The older operations give any value at all for zero. */
static inline IRExpr *undefined_at_zero(Tracked a) {
  IRType type = type_of(a.value);
  return bit_and_not(spread(taint_of(a.shadow), type), spread(taint_of(least(a, NULL)), type));
}

IRExpr *shadow_of_operation(const Operation *operation) {
  Bool is_public = True;
  for (Int i = 0; i < operation->count; i++) is_public &= !operation->operands[i].shadow;
  if (is_public) return NULL;

  Tracked a = operation->operands[0], b = operation->operands[1];
  IRType type = type_of(operation->result);
  IRExpr *shadow;
  switch (operation->op) {
    case EACH_SIZE(Not): case Iop_Not1: case Iop_NotV128: case Iop_NotV256:
    case Iop_ReinterpF32asI32: case Iop_ReinterpI32asF32: case Iop_ReinterpF64asI64: case Iop_ReinterpI64asF64:
    case Iop_NegF32: case Iop_NegF64: case Iop_AbsF32: case Iop_AbsF64:
      return a.shadow;
    case EACH_SIZE(Xor): case Iop_XorV128: case Iop_XorV256: case Iop_And1: case Iop_Or1:
      return bit_or(a.shadow, b.shadow);
    case EACH_SIZE(And): case Iop_AndV128: case Iop_AndV256: return conjunction(a, b);
    case EACH_SIZE(Or): case Iop_OrV128: case Iop_OrV256: return disjunction(a, b);
    case EACH_SIZE(Add): return resize(scalar_sum(widened(a), widened(b), False), type);
    case EACH_SIZE(Sub): return resize(scalar_sum(widened(a), widened(b), True), type);
    case EACH_SIZE(Mul): return resize(upwards(widened(a), widened(b)), type);
    case EACH_SIZE(Shl): case EACH_SIZE(Shr): case EACH_SIZE(Sar): return moved(operation, 1);

    case EACH_SIZE(CmpEQ): case EACH_SIZE(CmpNE): case EACH_SIZE(ExpCmpNE):
    case EACH_SIZE(CasCmpEQ): case EACH_SIZE(CasCmpNE):
      return equality(widened(a), widened(b));
    case Iop_CmpLT32U: case Iop_CmpLT64U: case Iop_CmpLE32U: case Iop_CmpLE64U:
      return order(operation->op, a, b, False);
    case Iop_CmpLT32S: case Iop_CmpLT64S: case Iop_CmpLE32S: case Iop_CmpLE64S: return order(operation->op, a, b, True);

#if __VALGRIND_MAJOR__ == 3 && __VALGRIND_MINOR__ < 26
    case Iop_Ctz32: case Iop_Ctz64: return bit_or(trailing_zeros(a), undefined_at_zero(a));
    case Iop_Clz32: case Iop_Clz64: return bit_or(leading_zeros(a), undefined_at_zero(a));
#endif
    case Iop_CtzNat32: case Iop_CtzNat64: return trailing_zeros(a);
    case Iop_ClzNat32: case Iop_ClzNat64: return leading_zeros(a);

    case Iop_32to1: case Iop_64to1: return lowest_bit(resize(a.shadow, WORD));
    case Iop_1Uto8: case Iop_1Uto32: case Iop_1Uto64: return resize(resize(is_nonzero(a.shadow), WORD), type);

    case Iop_8Uto16: case Iop_8Uto32: case Iop_8Uto64: case Iop_16Uto32: case Iop_16Uto64: case Iop_32Uto64:
    case Iop_8Sto16: case Iop_8Sto32: case Iop_8Sto64: case Iop_16Sto32: case Iop_16Sto64: case Iop_32Sto64:
    case Iop_16to8: case Iop_32to8: case Iop_64to8: case Iop_32to16: case Iop_64to16: case Iop_64to32:
    case Iop_16HIto8: case Iop_32HIto16: case Iop_64HIto32: case Iop_128to64: case Iop_128HIto64:
    case Iop_8HLto16: case Iop_16HLto32: case Iop_32HLto64: case Iop_64HLto128:
      return moved(operation, operation->count);

    default: return apply_vector_rule(operation, &shadow) ? shadow : spread(taint_from(operation, 0), type);
  }
}

IRExpr *shadow_of_choice(Tracked condition, Tracked if_true, Tracked if_false) {
  IRType type = type_of(if_true.value);
  IRExpr *chosen = choose(condition.value, if_true.shadow, if_false.shadow);
  IRExpr *from_condition = spread(condition.shadow, type);
  /* A secret choice changes only the bits in which its alternatives can differ. */
  if (from_condition && type == shadow_type(type))
    from_condition = bit_and(from_condition,
                             bit_or(bit_xor(if_true.value, if_false.value), bit_or(if_true.shadow, if_false.shadow)));
  return bit_or(chosen, from_condition);
}
