/* Prints what the plugin's decoder makes of each line of hex: access, changed registers, role and form. */
#include <stdio.h>

#include "decode.h"

Register guest_register(const char *name) { return NULL; }

int main(int argc, char **argv) {
  for (char line[99]; fgets(line, sizeof line, stdin);) {
    uint8_t bytes[LONGEST_READ] = {0};
    for (int i = 0; sscanf(line + 2 * i, "%2hhx", bytes + i) == 1;) i++;
    Decoded decoded = argv[1][0] == 'x' ? decode_x86(bytes) : decode_aarch64(bytes);
    const char *access = decoded.access == ACCESS_ANY ? "any" : decoded.access == ACCESS_FIXED ? "fixed" : "pointer";
    printf("%s %u %u %d %d %u\n", access, decoded.pointer.registers, decoded.changed, decoded.moves_stack,
           decoded.role == ROLE_DIVISION, decoded.plain_form);
  }
}
