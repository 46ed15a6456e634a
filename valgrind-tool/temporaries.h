/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is known of the temporaries of the block that is being instrumented. */
#pragma once
#include "ir.h"

void temporaries_begin_block(const IRSB *block);

/* `definition` may be NULL. */
void define(IRTemp temporary, const IRExpr *definition, Addr instruction, IRExpr *shadow);

IRExpr *shadow_of(const IRExpr *atom);
Tracked tracked(IRExpr *atom);

/* The expression that gave the atom its value, looking through conversions. NULL if there is none. */
const IRExpr *source_of(const IRExpr *atom, Addr *instruction);

/* The atom's definition, if that is this operation on two operands. */
const IRExpr *defined_by(IROp op, const IRExpr *atom);

/* An address, as a base and a constant. Most accesses of a block share a few bases, and with them the work below. */
typedef struct {
  IRExpr *base;
  Word offset;
} Address;

Address split_address(IRExpr *atom);
IRExpr *taint_of_address(Address address);
IRExpr *shadow_of_memory_at(Address address);
/* The shadow that a value has merely for being loaded from there. */
IRExpr *shadow_from_address(Address address, IRType type);
