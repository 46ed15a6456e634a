/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "carries.h"

#include "arch.h"

/* AMD64G_CC_OP_* in VEX's guest_amd64_defs.h. Each keeps its right operand xored with the old carry. */
enum { ADC = 12, SBB = 16, ADCX = 62, ADOX = 64 };

static IRExpr *below(IRExpr *a, IRExpr *b) { return IRExpr_Unop(Iop_1Uto64, IRExpr_Binop(Iop_CmpLT64U, a, b)); }

static IRExpr *carry_out(IRExpr *left, IRExpr *kept, IRExpr *old_flags, UInt flag, Bool subtracts) {
  IRExpr *shifted = IRExpr_Binop(Iop_Shr64, old_flags, integer(Ity_I8, __builtin_ctz(flag)));
  IRExpr *carry = IRExpr_Binop(Iop_And64, shifted, word(1));
  IRExpr *right = IRExpr_Binop(Iop_Xor64, kept, carry);
  if (subtracts) return IRExpr_Binop(Iop_Or64, below(left, right), below(IRExpr_Binop(Iop_Sub64, left, right), carry));
  IRExpr *sum = IRExpr_Binop(Iop_Add64, left, right);
  return IRExpr_Binop(Iop_Or64, below(sum, left), below(IRExpr_Unop(Iop_Not64, sum), carry));
}

IRExpr *inline_carry(const HChar *helper, IRExpr **arguments) {
  Bool is_carry = VG_STREQ(helper, "amd64g_calculate_rflags_c");
  Bool is_all = VG_STREQ(helper, "amd64g_calculate_rflags_all");
  if ((!is_carry && !is_all) || arguments[0]->tag != Iex_Const) return NULL;
  ULong setter = value_of(arguments[0]);
  if (is_carry && (setter == ADC || setter == SBB || setter == ADCX))
    return carry_out(arguments[1], arguments[2], arguments[3], arch.flags.carry, setter == SBB);
  if (!is_all || (setter != ADCX && setter != ADOX)) return NULL;
  UInt flag = setter == ADCX ? arch.flags.carry : arch.flags.overflow;
  IRExpr *carry = carry_out(arguments[1], arguments[2], arguments[3], flag, False);
  return IRExpr_Binop(Iop_Or64, IRExpr_Binop(Iop_And64, arguments[3], word(~(HWord)flag)),
                      IRExpr_Binop(Iop_Shl64, carry, integer(Ity_I8, __builtin_ctz(flag))));
}
