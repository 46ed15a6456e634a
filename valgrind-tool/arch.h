/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that differs between architectures. Each arch_*.c fills in this record, for the one that is being built. */
#pragma once
#include "ir.h"

/* VEX does not keep a CPU's flags, but the last operation that set them: its number, and three operands. */
typedef enum {
  SETS_UNKNOWN, /* Every flag may depend on every operand. */
  SETS_COPY,    /* The flags themselves. */
  SETS_ADD,     /* Left, right. */
  SETS_SUBTRACT,
  SETS_MULTIPLY,
  SETS_WITH_CARRY,    /* Left, right, the old carry. */
  SETS_CARRY_ONLY,    /* Left, right, the old flags. */
  SETS_OVERFLOW_ONLY,
  SETS_LOGIC,         /* The result. */
  SETS_LOGIC_SHIFTED, /* The result, the shifter's carry, the old overflow. */
  SETS_SIGN_AND_ZERO, /* The result's two words, the old carry and overflow. */
  SETS_LOWEST_BIT,    /* The result, the operand. */
  SETS_STEP,          /* The result, nothing, the old carry. */
  SETS_SHIFT_LEFT,    /* The result, the result of shifting by one less. */
  SETS_SHIFT_RIGHT,
  SETS_ROTATE_LEFT,   /* The result, nothing, the old flags. */
  SETS_ROTATE_RIGHT,
} FlagEffect;

typedef struct {
  FlagEffect effect;
  Int bits;
} FlagSetter;

/* What code can ask of the flags. A condition and its opposite are equally secret. */
typedef enum {
  ASKS_NOTHING, ASKS_CARRY, ASKS_ZERO, ASKS_SIGN, ASKS_OVERFLOW, ASKS_PARITY,
  ASKS_BELOW_OR_EQUAL, ASKS_LESS, ASKS_LESS_OR_EQUAL,
  ASKS_ALL,                  /* The whole register. */
  ASKS_WHAT_THE_SETTER_SAYS, /* On Arm, the condition shares a word with the setter's number. */
} FlagQuestion;

typedef struct {
  FlagQuestion question;
  Tracked setter, operands[3];
} FlagQuery;

/* If a byte and its shadow agreed in their low address bits, a CPU's first-level cache would mistake one for the other,
 * which halves the speed. */
enum { SHADOW_SKEW = 0x1a5840 };

enum { MOST_ARGUMENT_REGISTERS = 8 };

typedef struct {
  Bool has_room_for_spills; /* On Arm, VEX reaches only a third of its area for spilt vectors. */
  Int return_address_size; /* What a call pushes. */
  Addr shadow_offset;      /* From a byte of memory to its shadow. */
  Bool has_thumb;          /* Whether the lowest bit of a jump's target selects an instruction set. */

  /* The C calling convention's registers, by their offsets. Further arguments are on the stack. */
  struct { Int argument_count, arguments[MOST_ARGUMENT_REGISTERS], results[2], link; } abi;

  struct { UInt carry, zero, sign, overflow, parity, adjust; } flags; /* Their bits in the register. */
  FlagSetter (*flag_setter)(UWord number);
  /* Whether this helper of VEX's computes flags, and if so which. */
  Bool (*is_flag_query)(const HChar *helper, const Tracked *arguments, FlagQuery *query);

  /* These may be NULL. */
  /* Takes the condition out of such a shared word. */
  FlagQuestion (*question_in)(UWord *number);
  /* Whether there is a rule for this helper, and if so the shadow of its result. */
  Bool (*apply_helper_rule)(const IRExpr *call, const Tracked *arguments, IRExpr **shadow);
  /* Whether VEX renders the instruction with an access to memory that the CPU does not make. */
  Bool (*has_false_access)(const UChar *instruction);
  /* Whether it is a jump that VEX takes for a call. */
  Bool (*is_false_call)(const UChar *instruction);
} Architecture;

extern const Architecture arch;

static inline UWord every_flag(void) {
  return arch.flags.carry | arch.flags.zero | arch.flags.sign | arch.flags.overflow | arch.flags.parity |
         arch.flags.adjust;
}

/* The address of the instruction that a jump to this target reaches. */
static inline Addr code_address(Addr target) { return target & ~(Addr)arch.has_thumb; }

static inline Bool is_helper(const HChar *name, const HChar *part) { return VG_(strstr)(name, part) != NULL; }
