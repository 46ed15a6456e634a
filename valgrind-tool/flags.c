/* SPDX-License-Identifier: GPL-2.0-or-later */
/* VEX turns most uses of a flag into plain comparisons, which rules.c follows. Here are the rest: rare pairs of setter
 * and condition, and flags that were set in an earlier block. */
#include "flags.h"

/* The values that an operand can have, moved to the top of 64 bits so that one computation serves every size. */
typedef struct {
  ULong ones, secret;
} Bits;

static const ULong TOP = 1ULL << 63;

static ULong lowest(Bits a) { return a.ones; }
static ULong highest(Bits a) { return a.ones | a.secret; }
static Long lowest_signed(Bits a) { return a.ones | (a.secret & TOP); }
static Long highest_signed(Bits a) { return a.ones | (a.secret & ~TOP); }
static UWord when(Bool is_secret, UWord flags) { return is_secret ? flags : 0; }
static Bool may_or_may_not_be_zero(Bits a) { return a.secret && !a.ones; }

static UWord flags_asked(FlagQuestion question) {
  switch (question) {
    case ASKS_NOTHING: return 0;
    case ASKS_CARRY: return arch.flags.carry;
    case ASKS_ZERO: return arch.flags.zero;
    case ASKS_SIGN: return arch.flags.sign;
    case ASKS_OVERFLOW: return arch.flags.overflow;
    case ASKS_PARITY: return arch.flags.parity;
    case ASKS_BELOW_OR_EQUAL: return arch.flags.carry | arch.flags.zero;
    case ASKS_LESS: return arch.flags.sign | arch.flags.overflow;
    case ASKS_LESS_OR_EQUAL: return arch.flags.sign | arch.flags.overflow | arch.flags.zero;
    default: return every_flag();
  }
}

static UWord flags_of_result(Bits result, Int shift) {
  return when(may_or_may_not_be_zero(result), arch.flags.zero) | when(result.secret >= TOP, arch.flags.sign) |
         when((result.secret >> shift & 255) != 0, arch.flags.parity);
}

/* -1, 0 or 1, as the exact result lies below, in or above the signed range. */
static Int overflow_of(Long a, Long b, Bool subtracts) {
  Long wrapped;
  if (!(subtracts ? __builtin_sub_overflow(a, b, &wrapped) : __builtin_add_overflow(a, b, &wrapped))) return 0;
  return a < 0 ? -1 : 1;
}

static UWord flags_of_sum(Bits a, Bits b, Int shift, Bool subtracts) {
  ULong low = subtracts ? lowest(a) - highest(b) : lowest(a) + lowest(b);
  ULong high = subtracts ? highest(a) - lowest(b) : highest(a) + highest(b);
  ULong secret = (low ^ high) | a.secret | b.secret;
  Bool carry_differs = subtracts ? (lowest(a) < highest(b)) != (highest(a) < lowest(b))
                                 : (low < lowest(a)) != (high < highest(a));
  Bool overflow_differs = overflow_of(lowest_signed(a), subtracts ? highest_signed(b) : lowest_signed(b), subtracts) !=
                          overflow_of(highest_signed(a), subtracts ? lowest_signed(b) : highest_signed(b), subtracts);
  UWord flags = flags_of_result((Bits){low & ~secret, secret}, shift);
  if (subtracts && (a.ones ^ b.ones) & ~(a.secret | b.secret)) flags &= ~(UWord)arch.flags.zero;
  if (!subtracts && !carry_differs && low) flags &= ~(UWord)arch.flags.zero; /* As in Arm's test for -1. */
  return flags | when(carry_differs, arch.flags.carry) | when(overflow_differs, arch.flags.overflow) |
         when((secret >> shift & 16) != 0, arch.flags.adjust);
}

/* The arguments and the result of give_answer(). They are in memory because on Arm a helper takes at most four
 * arguments, and one that is called conditionally can return nothing. */
static struct {
  UWord number, setter_taint, values[2], shadows[3], answer;
} asked;

static Bits operand(Int index, Int shift) {
  return (Bits){(ULong)(asked.values[index] & ~asked.shadows[index]) << shift, (ULong)asked.shadows[index] << shift};
}

static UWord secret_flags(FlagEffect effect, Bits a, Bits b, Int shift) {
  UWord old = asked.shadows[2], carry = arch.flags.carry, overflow = arch.flags.overflow;
  Bool is_secret = a.secret || b.secret, is_top_secret = a.secret >= TOP, is_bottom_secret = a.secret >> shift & 1;
  switch (effect) {
    case SETS_COPY: return asked.shadows[0] & every_flag();
    case SETS_ADD: return flags_of_sum(a, b, shift, False);
    case SETS_SUBTRACT: return flags_of_sum(a, b, shift, True);
    case SETS_MULTIPLY: return when(is_secret, every_flag());
    case SETS_WITH_CARRY: return when(is_secret || old & 1, every_flag());
    case SETS_CARRY_ONLY: return old | when(is_secret, carry);
    case SETS_OVERFLOW_ONLY: return old | when(is_secret, overflow);
    case SETS_LOGIC: return flags_of_result(a, shift);
    case SETS_LOGIC_SHIFTED: return flags_of_result(a, shift) | when(b.secret != 0, carry) | when(old != 0, overflow);
    case SETS_SIGN_AND_ZERO:
      return when(is_secret, arch.flags.sign | arch.flags.zero) | when(old & 2, carry) | when(old & 1, overflow);
    case SETS_LOWEST_BIT: return flags_of_result(a, shift) | when(may_or_may_not_be_zero(b), carry);
    case SETS_STEP:
      return flags_of_result(a, shift) | when(a.secret != 0, overflow | arch.flags.adjust) | (old & carry);
    case SETS_SHIFT_LEFT:
    case SETS_SHIFT_RIGHT:
      return flags_of_result(a, shift) | when(is_top_secret || b.secret >= TOP, overflow) |
             when(effect == SETS_SHIFT_LEFT ? b.secret >= TOP : b.secret >> shift & 1, carry);
    case SETS_ROTATE_LEFT:
      return (old & ~(carry | overflow)) | when(is_bottom_secret, carry | overflow) | when(is_top_secret, overflow);
    case SETS_ROTATE_RIGHT:
      return (old & ~(carry | overflow)) | when(is_top_secret, carry) | when(a.secret >= TOP / 2, overflow);
    default: return when(is_secret || old, every_flag());
  }
}

static UWord answer(FlagQuestion question) {
  if (question == ASKS_WHAT_THE_SETTER_SAYS) question = arch.question_in(&asked.number);
  FlagSetter setter = arch.flag_setter(asked.number);
  Int shift = 64 - setter.bits;
  Bits a = operand(0, shift), b = operand(1, shift);
  /* After a comparison, these conditions can be public though a flag in them is not. */
  if (setter.effect == SETS_SUBTRACT && !asked.setter_taint) {
    if (question == ASKS_BELOW_OR_EQUAL) return (lowest(a) <= highest(b)) != (highest(a) <= lowest(b));
    if (question == ASKS_LESS) return (lowest_signed(a) < highest_signed(b)) != (highest_signed(a) < lowest_signed(b));
    if (question == ASKS_LESS_OR_EQUAL)
      return (lowest_signed(a) <= highest_signed(b)) != (highest_signed(a) <= lowest_signed(b));
  }
  UWord secret = flags_asked(question) & (asked.setter_taint ? every_flag() : secret_flags(setter.effect, a, b, shift));
  return question == ASKS_ALL ? secret : secret != 0;
}

static void give_answer(UWord question) { asked.answer = answer(question); }

/* The steps of a long addition are too frequent for a call, so their rules from secret_flags() are also here. */
static Bool apply_inline_rule(const FlagQuery *query, IRExpr **shadow) {
  if (query->setter.value->tag != Iex_Const) return False;
  UWord number = value_of(query->setter.value);
  FlagQuestion question = query->question == ASKS_WHAT_THE_SETTER_SAYS ? arch.question_in(&number) : query->question;
  FlagSetter setter = arch.flag_setter(number);
  if (setter.bits != 8 * sizeof(UWord)) return False;
  IRExpr *old = query->operands[2].shadow, *taint = bit_or(query->operands[0].shadow, query->operands[1].shadow);
  if (setter.effect == SETS_WITH_CARRY) {
    *shadow = spread(bit_or(taint, bit_and(old, word(1))), WORD);
  } else if (setter.effect == SETS_CARRY_ONLY || setter.effect == SETS_OVERFLOW_ONLY) {
    UWord flag = setter.effect == SETS_CARRY_ONLY ? arch.flags.carry : arch.flags.overflow;
    *shadow = bit_or(old, bit_and(spread(taint, WORD), word(flag)));
    if (question != ASKS_ALL) *shadow = spread(bit_and(*shadow, word(flags_asked(question))), WORD);
  } else {
    return False;
  }
  *shadow = bit_and(*shadow, word(question == ASKS_ALL ? every_flag() : 1));
  return True;
}

IRExpr *shadow_of_flags(const FlagQuery *query) {
  IRExpr *taint = query->setter.shadow, *shadow;
  for (Int i = 0; i < 3; i++) taint = bit_or(taint, query->operands[i].shadow);
  if (!taint) return NULL;
  if (apply_inline_rule(query, &shadow)) return shadow;
  if (is_quick && query->question == ASKS_ALL) return bit_and(spread(taint, WORD), word(every_flag()));

  store_variable(&asked.number, query->setter.value);
  store_variable(&asked.setter_taint, query->setter.shadow);
  for (Int i = 0; i < 2; i++) store_variable(&asked.values[i], query->operands[i].value);
  for (Int i = 0; i < 3; i++) store_variable(&asked.shadows[i], query->operands[i].shadow);
  IRDirty *call = CALL(give_answer, mkIRExprVec_1(word(query->question)));
  call->guard = is_nonzero(taint);
  emit(IRStmt_Dirty(call));
  return choose(call->guard, load_variable(&asked.answer), NULL);
}
