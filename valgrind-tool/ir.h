/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds VEX's flat intermediate representation, at the end of one block.
 *
 * Functions take and return atoms, which are temporaries or constants. Two kinds of atom speak of secrecy:
 *
 * - A *shadow* has a 1 for each secret bit of a value, and the value's size. That of a float is an integer.
 * - A *taint* is a word that is nonzero if something is secret. The shadow of a one-bit value is a taint.
 *
 * Either is NULL where it is known to be zero, so that public values cost no code. */
#pragma once
#include "mode.h"

#define WORD (sizeof(HWord) == 8 ? Ity_I64 : Ity_I32)
/* The variant of an operation for an integer type, or for a word: SIZED(Add, Ity_I32) is Iop_Add32. */
#define SIZED(name, type) ((type) == Ity_I64 ? Iop_##name##64 : Iop_##name##32)
#define WORD_OP(name) SIZED(name, WORD)

/* A value with its shadow. */
typedef struct {
  IRExpr *value, *shadow;
} Tracked;

void ir_append_to(IRSB *block);
void emit(IRStmt *statement);
IRTemp new_temporary(IRType type);
IRType type_of(const IRExpr *expression);
IRExpr *atom_of(IRExpr *expression);
IRExpr *unary(IROp op, IRExpr *a);
/* If this atom was lately made by that operation, its operand, and else the atom. */
IRExpr *operand_if(IROp op, IRExpr *atom);
IRExpr *binary(IROp op, IRExpr *a, IRExpr *b);
IRExpr *choose(IRExpr *condition, IRExpr *if_true, IRExpr *if_false);

IRExpr *word(HWord value);
IRExpr *integer(IRType type, ULong value);
ULong value_of(const IRExpr *constant);
IRExpr *load_variable(const UWord *variable);
void store_variable(UWord *variable, IRExpr *value);
/* A call that is yet to be emitted. */
#define CALL(function, arguments) unsafeIRDirty_0_N(0, #function, VG_(fnptr_to_fnentry)(function), arguments)
/* Emits the call, and returns the word that it gives. */
IRExpr *result_of(IRDirty *call);

/* Between integer types. It extends with zeros, and keeps NULL. */
IRExpr *resize(IRExpr *a, IRType type);

/* For integers and vectors. NULL stands for zero. */
IRExpr *bit_or(IRExpr *a, IRExpr *b);
IRExpr *bit_and(IRExpr *a, IRExpr *b);
IRExpr *bit_xor(IRExpr *a, IRExpr *b);
IRExpr *bit_and_not(IRExpr *a, IRExpr *b);
IRExpr *bit_not(IRExpr *a);

IRType shadow_type(IRType type);
/* An atom even for NULL. */
IRExpr *or_zero(IRExpr *shadow, IRType type);
IRExpr *taint_of(IRExpr *shadow);
IRExpr *is_nonzero(IRExpr *taint);
/* The shadow of a value of this type that is wholly secret if the taint is nonzero. */
IRExpr *spread(IRExpr *taint, IRType type);
