#include <stdbool.h>
#include <stdint.h>

struct counter {
  uint32_t next;
};

/* Stores the next nonce, or returns false if the key has used them all. */
bool counter_draw(struct counter *counter, uint32_t *nonce);
