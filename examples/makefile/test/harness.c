/* Makes a secret from the seed in argv[1], marks it, and calls the code under audit. */
#include <stdlib.h>
#include <vestigia.h>

#include "swap.h"

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  uint64_t a[WORDS] = {1}, b[WORDS] = {2}, scalar = strtoul(argv[1], NULL, 10);

  vestigia_secret(&scalar, sizeof scalar);
  for (int i = 0; i < 32; i++) swap_if(a, b, scalar >> i);

  vestigia_public(a, sizeof a); /* The result is meant to be known. */
  return a[0] != 1 && a[0] != 2;
}
