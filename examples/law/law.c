/* From any starting value and over any number of draws, each nonce is greater than the one before. */
#include <assert.h>

#include "counter.h"

/* A function without a body that is named like these returns an arbitrary value. */
uint8_t nondet_u8(void);
uint32_t nondet_u32(void);

int main(void) {
  struct counter counter = {nondet_u32()};
  uint32_t previous, nonce;
  if (!counter_draw(&counter, &previous)) return 0;
  while (nondet_u8() && counter_draw(&counter, &nonce)) {
    assert(nonce > previous);
    previous = nonce;
  }
  return 0;
}
