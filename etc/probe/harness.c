/* Plants each kind of leak beside a constant-time twin.
 *
 *   harness SEED         runs the leaks and their twins
 *   harness SEED clean   runs only the twins
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "vestigia.h"

#define PLANTED __attribute__((noinline))
/* Keeps the compiler from seeing through a value, and so from turning a leak into its twin or the reverse. */
#define OPAQUE(x) __asm__ volatile("" : "+r"(x))

static volatile uint8_t table[16 * 64];
static volatile uint32_t sink;

PLANTED void branch(uint32_t secret) {
  if (secret & 1) sink = 1;
  OPAQUE(secret);
}

PLANTED void branch_twin(uint32_t secret) {
  uint32_t mask = -(secret & 1);
  OPAQUE(mask);
  sink = mask & 1;
}

PLANTED void lookup(uint32_t secret) { sink = table[(secret & 15) * 64]; }

PLANTED void lookup_twin(uint32_t secret) {
  uint32_t found = 0;
  for (uint32_t i = 0; i < 16; i++) {
    uint32_t mask = -((((secret & 15) ^ i) - 1) >> 31);
    OPAQUE(mask);
    found |= table[i * 64] & mask;
  }
  sink = found;
}

PLANTED void divide(uint32_t secret) {
  uint32_t divisor = 3329;
  OPAQUE(divisor);
  sink = secret / divisor;
}

/* It divides too, but only public values. */
PLANTED void divide_twin(uint32_t secret) {
  uint32_t divisor = 3329;
  OPAQUE(divisor);
  sink = (uint64_t)secret * (UINT32_MAX / divisor) >> 32;
}

/* Only taint sees this one. */
PLANTED void output(int descriptor, uint32_t secret) { sink = write(descriptor, &secret, sizeof secret); }

PLANTED void output_twin(int descriptor, uint32_t secret) {
  vestigia_public(&secret, sizeof secret);
  sink = write(descriptor, &secret, sizeof secret);
}

/* Only the differential sees this one. */
PLANTED void prefetch(uint32_t secret) {
  __builtin_prefetch((const void *)&table[(secret & 15) * 64]);
  sink = secret;
}

PLANTED void prefetch_twin(uint32_t secret) {
  __builtin_prefetch((const void *)table);
  sink = secret;
}

static volatile double dividend = 1e9, quotient;

/* Only a contract forbids this one. The secret goes in through memory, so that the division alone is outside. */
PLANTED void float_divide(uint32_t secret) {
  static volatile union { uint64_t bits; double value; } divisor;
  divisor.bits = 0x4000000000000000 | secret;
  quotient = dividend / divisor.value;
}

PLANTED void float_divide_twin(uint32_t secret) {
  quotient = dividend / (dividend + 1);
  sink = secret;
}

int main(int argc, char **argv) {
  if (argc < 2) return 64;
  int descriptor = open("/dev/null", O_WRONLY);
  uint32_t secret = strtoul(argv[1], NULL, 10);
  vestigia_secret(&secret, sizeof secret);

  branch_twin(secret);
  lookup_twin(secret);
  divide_twin(secret);
  output_twin(descriptor, secret);
  prefetch_twin(secret);
  float_divide_twin(secret);
  if (argc > 2) return 0;

  branch(secret);
  lookup(secret);
  divide(secret);
  output(descriptor, secret);
  prefetch(secret);
  float_divide(secret);
  return 0;
}
