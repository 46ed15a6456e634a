#include "tag.h"

int tag_equal(const uint8_t a[TAG_SIZE], const uint8_t b[TAG_SIZE]) {
  unsigned difference = 0;
  for (int i = 0; i < TAG_SIZE; i++) {
#ifdef RETURN_EARLY
    if (a[i] != b[i]) return 0;
#endif
    difference |= a[i] ^ b[i];
  }
  return 1 & ((difference - 1) >> 8);
}
