#include "counter.h"

bool counter_draw(struct counter *counter, uint32_t *nonce) {
#ifndef WRAP_AROUND
  if (counter->next == UINT32_MAX) return false;
#endif
  *nonce = counter->next++;
  return true;
}
