/* SPDX-License-Identifier: GPL-2.0-or-later */
/* VEX calls a helper for each carry of a long addition on x86_64, which is much of the time of big-number code. */
#pragma once
#include "tool.h"

/* An expression with the value of this call of a helper, or NULL. */
IRExpr *inline_carry(const HChar *helper, IRExpr **arguments);
