/* SPDX-License-Identifier: GPL-2.0-or-later */
/* x86_64 and i686. */
#include "arch.h"
#if defined(VGA_amd64) || defined(VGA_x86)

enum { CARRY = 1, PARITY = 1 << 2, ADJUST = 1 << 4, ZERO = 1 << 6, SIGN = 1 << 7, OVERFLOW = 1 << 11 };

/* The numbers are AMD64G_CC_OP_* and X86G_CC_OP_* in VEX's guest_amd64_defs.h and guest_x86_defs.h. */
static FlagSetter flag_setter(UWord number) {
  static const FlagEffect in_each_size[] = {
      SETS_ADD,         SETS_SUBTRACT,     SETS_WITH_CARRY, SETS_WITH_CARRY, SETS_LOGIC,
      SETS_STEP,        SETS_STEP,         SETS_SHIFT_LEFT, SETS_SHIFT_RIGHT,
      SETS_ROTATE_LEFT, SETS_ROTATE_RIGHT, SETS_MULTIPLY,   SETS_MULTIPLY,
  };
  static const FlagEffect in_two_sizes[] = {
      SETS_LOGIC, SETS_LOWEST_BIT, SETS_LOWEST_BIT, SETS_LOWEST_BIT, SETS_CARRY_ONLY, SETS_OVERFLOW_ONLY,
  };
  const UInt sizes = WORD == Ity_I64 ? 4 : 3;
  if (number-- == 0) return (FlagSetter){SETS_COPY, 64};
  if (number < sizes * COUNT_OF(in_each_size)) return (FlagSetter){in_each_size[number / sizes], 8 << number % sizes};
  number -= sizes * COUNT_OF(in_each_size);
  if (number < 2 * COUNT_OF(in_two_sizes)) return (FlagSetter){in_two_sizes[number / 2], 32 << number % 2};
  return (FlagSetter){SETS_UNKNOWN, 64};
}

static Bool is_flag_query(const HChar *helper, const Tracked *arguments, FlagQuery *query) {
  static const FlagQuestion conditions[] = {
      ASKS_OVERFLOW, ASKS_CARRY,  ASKS_ZERO, ASKS_BELOW_OR_EQUAL,
      ASKS_SIGN,     ASKS_PARITY, ASKS_LESS, ASKS_LESS_OR_EQUAL, ASKS_NOTHING,
  };
  FlagQuestion question;
  if (is_helper(helper, "_calculate_condition")) question = conditions[value_of(arguments++->value) / 2];
  else if (is_helper(helper, "flags_c")) question = ASKS_CARRY;
  else if (is_helper(helper, "flags_all")) question = ASKS_ALL;
  else return False;
  *query = (FlagQuery){question, arguments[0], {arguments[1], arguments[2], arguments[3]}};
  return True;
}

static Bool apply_helper_rule(const IRExpr *call, const Tracked *arguments, IRExpr **shadow) {
  IRCallee *helper = call->Iex.CCall.cee;
  if (is_helper(helper->name, "_calculate_pdep") || is_helper(helper->name, "_calculate_pext")) {
    IRExpr **bits_and_mask = mkIRExprVec_2(or_zero(arguments[0].shadow, WORD), arguments[1].value);
    *shadow = bit_or(atom_of(IRExpr_CCall(helper, WORD, bits_and_mask)), spread(arguments[1].shadow, WORD));
    return True;
  }
  if (is_helper(helper->name, "x86g_calculate_RC")) { /* Value, count, flags, size. It gives flags above the value. */
    IRExpr *flags = arguments[2].shadow;
    IRExpr *value = spread(bit_or(bit_or(arguments[0].shadow, arguments[1].shadow), bit_and(flags, word(CARRY))), WORD);
    flags = bit_or(flags, bit_and(value, word(CARRY | OVERFLOW)));
    *shadow = flags ? binary(Iop_32HLto64, flags, or_zero(value, WORD)) : NULL;
    return True;
  }
  if (is_helper(helper->name, "_calculate_RC")) { /* Value, count, flags, and a size that is negative to get flags. */
    IRExpr *flags = arguments[2].shadow;
    *shadow = spread(bit_or(bit_or(arguments[0].shadow, arguments[1].shadow), bit_and(flags, word(CARRY))), WORD);
    if ((Long)value_of(arguments[3].value) < 0) *shadow = bit_or(flags, bit_and(*shadow, word(CARRY | OVERFLOW)));
    return True;
  }
  return False;
}

/* VEX puts the register of a bt, bts, btr or btc on the stack, and indexes it there. */
static Bool has_false_access(const UChar *code) {
  if (*code == 0x66) code++;
  if ((*code & 0xf0) == 0x40) code++;
  return code[0] == 0x0f && (code[1] & 0xe7) == 0xa3 && code[2] >= 0xc0;
}

const Architecture arch = {
    .has_room_for_spills = True,
    .return_address_size = sizeof(Addr),
#ifdef VGA_amd64
    .shadow_offset = (1UL << 37) + SHADOW_SKEW, /* valgrind maps nothing from here on, unless a program insists. */
    .abi = {6, {GUEST(RDI), GUEST(RSI), GUEST(RDX), GUEST(RCX), GUEST(R8), GUEST(R9)}, {GUEST(RAX), GUEST(RDX)}},
#else
    .shadow_offset = (1UL << 31) + SHADOW_SKEW, /* Under QEMU, valgrind keeps the program in the lower half. */
    .abi = {.results = {GUEST(EAX), GUEST(EDX)}},
#endif
    .flags = {CARRY, ZERO, SIGN, OVERFLOW, PARITY, ADJUST},
    .flag_setter = flag_setter,
    .is_flag_query = is_flag_query,
    .apply_helper_rule = apply_helper_rule,
    .has_false_access = has_false_access,
};

#endif
