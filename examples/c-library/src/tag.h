#include <stdint.h>

enum { TAG_SIZE = 16 };

/* 1 if the tags are equal, else 0. */
int tag_equal(const uint8_t a[TAG_SIZE], const uint8_t b[TAG_SIZE]);
