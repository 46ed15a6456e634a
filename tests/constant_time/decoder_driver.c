/* Prints what the plugin's decoder makes of each line of hex. Its arguments are QEMU's target and the mode. */
#include <stdio.h>

#include "decode.h"

Register guest_register(const char *name) { return NULL; }

bool guest_has_register(const char *name) { return true; }

const GByteArray *guest_read_bytes(Register reg) { return NULL; }

uint64_t fold_bytes(uint64_t digest, const uint8_t *bytes, size_t size) { return 0; }

uint64_t guest_read(Register reg) { return 0; }

int main(int argc, char **argv) {
  static const char *const accesses[] = {"any", "fixed", "pointer"};
  static const char *const exits[] = {"anywhere", "branch", "jump", "call", "call", "return", "repeat", "call?", "return?"};
  static const char *const roles[32] = {[ROLE_DIVISION] = "division", [ROLE_PREFETCH] = "prefetch", [ROLE_SYSCALL] = "syscall"};
  guest = architecture_named(argv[1]);
  for (char line[99]; fgets(line, sizeof line, stdin);) {
    uint8_t bytes[LONGEST_READ] = {0};
    for (int i = 0; sscanf(line + 2 * i, "%2hhx", bytes + i) == 1;) i++;
    Decoded decoded = guest->decode(bytes, atoi(argv[2]));
    printf("%s %u %u %d %s %u %s %d\n", accesses[decoded.access], decoded.pointer.registers, decoded.changed,
           decoded.moves_stack, roles[decoded.role] ?: "-", decoded.plain_form, exits[decoded.exit], !!decoded.guard.holds);
  }
}
