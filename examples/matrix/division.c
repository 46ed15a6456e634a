/* A division by a constant. Compilers make it a multiplication, except when they save space: then it is a divide
 * instruction, whose time depends on its operands. */
#include <stdint.h>
#include <stdlib.h>
#include <vestigia.h>

enum { MODULUS = 3329 };

__attribute__((noinline)) uint32_t bucket_of(uint32_t coefficient) { return 16 * coefficient / MODULUS; }

volatile uint32_t bucket;

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  uint32_t coefficient = strtoull(argv[1], NULL, 10) % MODULUS;
  vestigia_secret(&coefficient, sizeof coefficient);
  bucket = bucket_of(coefficient);
  return 0;
}
