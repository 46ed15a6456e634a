#include "swap.h"

#ifdef SWAP_ASSEMBLY
void SWAP_ASSEMBLY(uint64_t a[WORDS], uint64_t b[WORDS], uint64_t mask);
#define swap_masked SWAP_ASSEMBLY
#else
static void swap_masked(uint64_t a[WORDS], uint64_t b[WORDS], uint64_t mask) {
  __asm__("" : "+r"(mask)); /* So that the compiler cannot turn the mask into a branch. */
  for (int i = 0; i < WORDS; i++) {
    uint64_t difference = (a[i] ^ b[i]) & mask;
    a[i] ^= difference;
    b[i] ^= difference;
  }
}
#endif

void swap_if(uint64_t a[WORDS], uint64_t b[WORDS], uint64_t bit) {
#ifdef SKIP_IF_ZERO
  if (!(bit & 1)) return;
#endif
  swap_masked(a, b, -(bit & 1));
}
