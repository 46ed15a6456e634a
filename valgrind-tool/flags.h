/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of the CPU's flags are secret. Each is judged apart, from the operation that set it. */
#pragma once
#include "arch.h"

IRExpr *shadow_of_flags(const FlagQuery *query);
