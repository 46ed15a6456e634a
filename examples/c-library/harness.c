/* Makes a secret from the seed in argv[1], marks it, and calls the code under audit. */
#include <stdio.h>
#include <stdlib.h>
#include <vestigia.h>

#include "src/tag.h"

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  uint8_t expected[TAG_SIZE], received[TAG_SIZE] = {0};
  srand(strtoul(argv[1], NULL, 10));
  for (int i = 0; i < TAG_SIZE; i++) expected[i] = rand();

  vestigia_secret(expected, sizeof expected);
  int equal = tag_equal(expected, received);
  vestigia_public(&equal, sizeof equal); /* The answer is meant to be known. */

  puts(equal ? "accepted" : "refused");
  return 0;
}
