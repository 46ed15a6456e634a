/* SPDX-License-Identifier: GPL-2.0-or-later */
/* aarch64 and 32-bit Arm. */
#include "arch.h"
#if defined(VGA_arm64) || defined(VGA_arm)

#ifdef VGA_arm64
/* The numbers are ARM64G_CC_OP_* in VEX's guest_arm64_defs.h. */
static FlagSetter flag_setter(UWord number) {
  static const FlagEffect in_two_sizes[] = {SETS_ADD, SETS_SUBTRACT, SETS_WITH_CARRY, SETS_WITH_CARRY, SETS_LOGIC};
  if (number-- == 0) return (FlagSetter){SETS_COPY, 64};
  if (number < 2 * COUNT_OF(in_two_sizes)) return (FlagSetter){in_two_sizes[number / 2], 32 << number % 2};
  return (FlagSetter){SETS_UNKNOWN, 64};
}

/* VEX takes `b` for a call, like `bl`. */
static Bool is_false_call(const UChar *code) { return (code[3] & 0xfc) == 0x14; }
#else
/* The numbers are ARMG_CC_OP_* in VEX's guest_arm_defs.h. */
static FlagSetter flag_setter(UWord number) {
  static const FlagEffect effects[] = {
      SETS_COPY,       SETS_ADD,           SETS_SUBTRACT,      SETS_WITH_CARRY,
      SETS_WITH_CARRY, SETS_LOGIC_SHIFTED, SETS_SIGN_AND_ZERO, SETS_SIGN_AND_ZERO,
  };
  return (FlagSetter){number < COUNT_OF(effects) ? effects[number] : SETS_UNKNOWN, 32};
}
#endif

static Bool is_flag_query(const HChar *helper, const Tracked *arguments, FlagQuery *query) {
  FlagQuestion question;
  if (is_helper(helper, "_calculate_condition")) question = ASKS_WHAT_THE_SETTER_SAYS;
  else if (is_helper(helper, "_calculate_flag_c")) question = ASKS_CARRY;
  else if (is_helper(helper, "_calculate_flag_v")) question = ASKS_OVERFLOW;
  else if (is_helper(helper, "_calculate_flags_nzcv")) question = ASKS_ALL;
  else return False;
  *query = (FlagQuery){question, arguments[0], {arguments[1], arguments[2], arguments[3]}};
  return True;
}

static FlagQuestion question_in(UWord *number) {
  static const FlagQuestion conditions[] = {
      ASKS_ZERO, ASKS_CARRY, ASKS_SIGN, ASKS_OVERFLOW, ASKS_BELOW_OR_EQUAL, ASKS_LESS, ASKS_LESS_OR_EQUAL, ASKS_NOTHING,
  };
  FlagQuestion question = conditions[*number >> 5 & 7];
  *number &= 15;
  return question;
}

const Architecture arch = {
#ifdef VGA_arm64
    .shadow_offset = (1UL << 37) + SHADOW_SKEW, /* valgrind maps nothing from here on, unless a program insists. */
    .abi = {8,
            {GUEST(X0), GUEST(X1), GUEST(X2), GUEST(X3), GUEST(X4), GUEST(X5), GUEST(X6), GUEST(X7)},
            {GUEST(X0), GUEST(X1)},
            GUEST(X30)},
    .is_false_call = is_false_call,
#else
    .shadow_offset = (1UL << 31) + SHADOW_SKEW, /* Under QEMU, valgrind keeps the program in the lower half. */
    .has_thumb = True,
    .abi = {4, {GUEST(R0), GUEST(R1), GUEST(R2), GUEST(R3)}, {GUEST(R0), GUEST(R1)}, GUEST(R14)},
#endif
    .flags = {.sign = 1U << 31, .zero = 1 << 30, .carry = 1 << 29, .overflow = 1 << 28},
    .flag_setter = flag_setter,
    .is_flag_query = is_flag_query,
    .question_in = question_in,
};

#endif
