/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How secrecy passes through VEX's operations. A rule may look at the public bits of its operands, and never at the
 * secret ones, so that one run speaks for every secret. */
#pragma once
#include "ir.h"

typedef struct {
  IROp op;
  IRExpr *result;
  Int count;
  Tracked operands[4];
} Operation;

/* The shadow of the result. An operation without a rule of its own taints all of it. */
IRExpr *shadow_of_operation(const Operation *operation);

IRExpr *shadow_of_choice(Tracked condition, Tracked if_true, Tracked if_false);

/* Whether it shifts or picks lanes, by a count. */
Bool moves_lanes(const IRExpr *expression);

Bool is_division(const IRExpr *expression);

/* The rest serves rules.c and vector_rules.c. */

/* False if the operation has no rule for vectors. */
Bool apply_vector_rule(const Operation *operation, IRExpr **shadow);

/* For an operation that only moves bits of its first few operands, as the others direct: it moves their shadows too. */
IRExpr *moved(const Operation *operation, Int moved_count);

/* For `op`, an addition or else `subtract`, the subtraction of the same size. */
IRExpr *sum(IROp op, IROp subtract, Tracked a, Tracked b);

/* The least and the greatest value that an operand can have. `signs` has the sign bits, or is NULL for unsigned. */
IRExpr *least(Tracked a, IRExpr *signs);
IRExpr *greatest(Tracked a, IRExpr *signs);
