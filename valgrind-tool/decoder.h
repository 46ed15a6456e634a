/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Instructions that VEX cannot decode. Each decoder_*.c renders those of one architecture in VEX's intermediate
 * representation, ahead of VEX's own decoder. They are then instrumented like any other. */
#pragma once
#include "cpu.h"
#include "ir.h"

/* Emits what the instruction does and returns its length, or else returns 0 and leaves it to VEX.
 * `address` is the instruction's own. */
Int decode_extension(const UChar *code, Addr address);

/* The program has set a handler for SIGILL, as it would to try whether the CPU has an instruction. No CPU model makes
 * that fail here, so the next instructions are logged, for vestigia to see if the model has them all. */
void decoder_expect_probes(void);

/* What VEX decodes for any host, but only if it is told that the guest has it. */
extern const UInt emulated_hwcaps;

static inline IRExpr *get_register(Int offset, IRType type) { return atom_of(IRExpr_Get(offset, type)); }

static inline void put_register(Int offset, IRExpr *value) { emit(IRStmt_Put(offset, value)); }

/* VEX renders a prefetch, or the flush of a cache line, without its address, which leaks as a load's does. This keeps
 * the address, or a term of it, for instrument.c: as a hint about no bytes, which VEX itself never makes. */
static inline void emit_prefetch(IRExpr *address) {
  if (is_tracking) emit(IRStmt_AbiHint(address, 0, word(0)));
}

static inline IRExpr *byte(UInt value) { return integer(Ity_I8, value); }

/* Computes 128 bits from three times as many. Any bit of its result counts as depending on every bit of them. */
typedef V128 Mixer(V128 a, V128 b, V128 c, UWord variant);

/* The operands are offsets in the guest's state. Repeat one, where the instruction has only two. */
void emit_mixer(Mixer *mixer, UWord variant, Int result, Int a, Int b, Int c);

static inline UInt rotate32(UInt x, Int right) { return x >> right | x << (32 - right); }

static inline ULong rotate64(ULong x, Int right) { return x >> right | x << (64 - right); }

/* Ch and Maj of FIPS 180-4. */
static inline ULong sha_choice(ULong x, ULong y, ULong z) { return (x & y) ^ (~x & z); }

static inline ULong sha_majority(ULong x, ULong y, ULong z) { return (x & y) ^ (x & z) ^ (y & z); }
