/* What a law is written with. `vestigia prove` gives these functions their meaning, so they have no definitions. */
#ifndef VESTIGIA_LAW_H
#define VESTIGIA_LAW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Arbitrary values. Any other function nondet_NAME(void) that returns an integer and has no body is one too. */
bool nondet_bool(void);
uint8_t nondet_u8(void);
uint16_t nondet_u16(void);
uint32_t nondet_u32(void);
uint64_t nondet_u64(void);
size_t nondet_size(void);
void nondet_bytes(uint8_t *start, size_t size);
#define pick(object) nondet_bytes((uint8_t *)&(object), sizeof(object))

/* These take an int, as QuickProof's do, so a 64-bit argument loses its upper half. The macros below do not. */
void gp_assert(int holds);
void gp_assume(int holds);
void vestigia_invariant(int holds);

/* Must be true. */
#define vestigia_assert(condition) gp_assert(!!(condition))
/* Discards the runs in which it is false. */
#define vestigia_assume(condition) gp_assume(!!(condition))
/* An assertion at the top of a loop's body that the prover also tries as the loop's invariant. */
#define vestigia_invariant(condition) vestigia_invariant(!!(condition))

#endif
