/* From any starting value and over any number of draws, no nonce is drawn twice. */
#include <vestigia_law.h>

#include "counter.h"

int main(void) {
  struct counter counter = {nondet_u32()}; /* An arbitrary value. */
  uint32_t nonce;
  while (nondet_bool() && counter_draw(&counter, &nonce)) vestigia_unique(nonce);
  return 0;
}
