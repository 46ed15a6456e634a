/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Instruments the statements that access memory. Each function emits the statement too. */
#pragma once
#include "tool.h"

/* False where only VEX's rendering of the instruction accesses memory. */
Bool is_real_access(Addr instruction);

/* `statement` is a load, a store, a guarded one of either, or an atomic. */
void instrument_access(IRStmt *statement, Addr instruction);

/* A call of one of VEX's helpers that has effects. All that it writes is secret if anything that it reads is. */
void instrument_helper(IRStmt *statement, Addr instruction);
