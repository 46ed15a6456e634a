#include <stdint.h>

enum { WORDS = 4 };

/* Exchanges a and b if the lowest bit of `bit` is set, as each step of a Montgomery ladder does. */
void swap_if(uint64_t a[WORDS], uint64_t b[WORDS], uint64_t bit);
