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

/* This call never sees the same arguments twice in a run. It takes up to eight integers, arrays and structs, by value. */
#define vestigia_unique(...) \
	do { \
		struct { VESTIGIA_EACH(VESTIGIA_MEMBER, __VA_ARGS__) } vestigia_tuple; \
		VESTIGIA_EACH(VESTIGIA_COPY, __VA_ARGS__) \
		vestigia_use(&vestigia_tuple, sizeof vestigia_tuple, __LINE__); \
	} while (0)

/* The rest only serves vestigia_unique. An array decays wherever it is evaluated, so it needs a path of its own. */
void vestigia_use(const void *tuple, size_t size, int line);
#define VESTIGIA_DECAYS(x) (__builtin_classify_type(x) == __builtin_classify_type(""))
#define VESTIGIA_TYPE(x) __typeof__(__builtin_choose_expr(VESTIGIA_DECAYS(x), (x), ((void)0, (x))))
#define VESTIGIA_IS_POINTER(x) \
	(VESTIGIA_DECAYS(x) && __builtin_types_compatible_p(VESTIGIA_TYPE(x), __typeof__(((void)0, (x)))))
#define VESTIGIA_MEMBER(member, x) VESTIGIA_TYPE(x) member;
#define VESTIGIA_COPY(member, x) \
	{ \
		_Static_assert(!VESTIGIA_IS_POINTER(x), \
			       "vestigia_unique takes no pointer; for the N bytes at p, pass *(const uint8_t (*)[N])p"); \
		__auto_type vestigia_value = ((void)0, (x)); \
		__builtin_memcpy((void *)&vestigia_tuple.member, \
				 (void *)__builtin_choose_expr(VESTIGIA_DECAYS(x), vestigia_value, &vestigia_value), \
				 sizeof vestigia_tuple.member); \
	}
#define VESTIGIA_EACH(f, ...) VESTIGIA_NTH(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, )(f, __VA_ARGS__)
#define VESTIGIA_NTH(a, b, c, d, e, f, g, h, n, ...) VESTIGIA_EACH_##n
#define VESTIGIA_EACH_1(f, x) f(last, x)
#define VESTIGIA_EACH_2(f, x, ...) f(last_but_1, x) VESTIGIA_EACH_1(f, __VA_ARGS__)
#define VESTIGIA_EACH_3(f, x, ...) f(last_but_2, x) VESTIGIA_EACH_2(f, __VA_ARGS__)
#define VESTIGIA_EACH_4(f, x, ...) f(last_but_3, x) VESTIGIA_EACH_3(f, __VA_ARGS__)
#define VESTIGIA_EACH_5(f, x, ...) f(last_but_4, x) VESTIGIA_EACH_4(f, __VA_ARGS__)
#define VESTIGIA_EACH_6(f, x, ...) f(last_but_5, x) VESTIGIA_EACH_5(f, __VA_ARGS__)
#define VESTIGIA_EACH_7(f, x, ...) f(last_but_6, x) VESTIGIA_EACH_6(f, __VA_ARGS__)
#define VESTIGIA_EACH_8(f, x, ...) f(last_but_7, x) VESTIGIA_EACH_7(f, __VA_ARGS__)

#endif
