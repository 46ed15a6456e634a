/* Encodes each bit of a message as 0 or half the modulus, as lattice schemes do. The mask has no branch in the source,
 * but a compiler may see that it has only two values, and choose between them with one. */
#include <stdint.h>
#include <stdlib.h>
#include <vestigia.h>

enum { BYTES = 32, HALF_MODULUS = 1665 };

__attribute__((noinline)) void encode(int16_t *out, const uint8_t *message) {
  for (int i = 0; i < BYTES; i++) {
    for (int bit = 0; bit < 8; bit++) {
      int16_t mask = -(int16_t)(message[i] >> bit & 1);
      out[8 * i + bit] = mask & HALF_MODULUS;
    }
  }
}

int16_t encoded[8 * BYTES];

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  uint8_t message[BYTES];
  srand(strtoul(argv[1], NULL, 10));
  for (int i = 0; i < BYTES; i++) message[i] = rand();
  vestigia_secret(message, sizeof message);
  encode(encoded, message);
  return 0;
}
