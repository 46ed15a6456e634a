/* SPDX-License-Identifier: GPL-2.0-or-later */
/* 32-bit Arm, in both instruction sets: A32 and Thumb. Every access is recorded, so no register is followed. */
#include <stdio.h>

#include "decode.h"

enum { SP = 13, LR = 14, PC = 15, ALWAYS = 14 };
/* The mode is this bit, and below it the state of an IT block, which makes up to four instructions conditional. */
enum { THUMB = 1 << 8 };

#define IS(mask, value) ((word & (mask)) == (value))

Mode mode_of_arm(void) {
  uint32_t status = guest_read(guest_register("cpsr"));
  return status & 1 << 5 ? THUMB | (status >> 8 & 0xfc) | (status >> 25 & 3) : 0;
}

/* Whether the flags meet an instruction's condition. Each odd condition is the opposite of the one before it. */
static bool flags_meet(unsigned condition) {
  uint32_t status = guest_read(guest_register("cpsr"));
  bool negative = status >> 31, zero = status >> 30 & 1, carry = status >> 29 & 1, overflow = status >> 28 & 1;
  bool even[] = {zero, carry, negative, overflow, carry && !zero, negative == overflow, !zero && negative == overflow};
  return even[condition / 2] != (condition & 1);
}

/* The program counter is a constant, and so no operand. */
static Operand *add_general(Decoded *decoded, unsigned number) {
  static Operand constant;
  char name[8];
  if (number == PC) return &constant;
  snprintf(name, sizeof name, "r%u", number);
  return add_operand(decoded, guest_register(number == SP ? "sp" : number == LR ? "lr" : name), 4);
}

static Role with_operands(Role role, Decoded *decoded, unsigned first, unsigned second) {
  add_general(decoded, first);
  add_general(decoded, second);
  return role;
}

static Role prefetch(Decoded *decoded, unsigned base, unsigned index, unsigned shift) {
  add_general(decoded, base);
  add_general(decoded, index)->shift = shift;
  return ROLE_PREFETCH;
}

/* These two classes are encoded alike in both sets, but for the top four bits. */
static bool is_coprocessor_access(uint32_t word) { return IS(0x0e000000, 0x0c000000) && !IS(0x0fe00000, 0x0c400000); }
static bool reads_counter(uint32_t word) { return IS(0x0ff00fef, 0x0c500f0e); }

static bool a32_accesses(uint32_t word) {
  if (word >> 28 == 15) return !IS(0xfe000000, 0xf2000000); /* All but NEON's arithmetic. */
  bool is_single = IS(0x0c000000, 0x04000000) && !IS(0x02000010, 0x02000010);
  bool is_other_size = IS(0x0e000090, 0x00000090) && word & 0x01000060; /* Also the exclusive ones. */
  return is_single || is_other_size || IS(0x0e000000, 0x08000000) || is_coprocessor_access(word);
}

static Exit a32_exit(uint32_t word) {
  if (word >> 28 == 15) return IS(0xfe000000, 0xfa000000) ? EXIT_CALL : EXIT_ANYWHERE;
  if (IS(0x0f000000, 0x0a000000)) return EXIT_JUMP;
  if (IS(0x0f000000, 0x0b000000)) return EXIT_CALL;
  if (IS(0x0ffffff0, 0x012fff30)) return EXIT_INDIRECT_CALL;
  bool jumps_to_link = IS(0x0fffffff, 0x012fff1e) || IS(0x0fffffff, 0x01a0f00e);
  bool pops_counter = IS(0x0e1f8000, 0x081d8000) || IS(0x0fffffff, 0x049df004);
  return jumps_to_link || pops_counter ? EXIT_RETURN : EXIT_ANYWHERE;
}

static Role a32_role(uint32_t word, Decoded *decoded) {
  if (IS(0xfc30f000, 0xf410f000))
    return prefetch(decoded, word >> 16 & 15, word >> 25 & 1 ? word & 15 : PC, word & 0x60 ? 0 : word >> 7 & 31);
  if (word >> 28 == 15) return ROLE_NONE;
  if (IS(0x0fd000f0, 0x07100010)) return with_operands(ROLE_DIVISION, decoded, word & 15, word >> 8 & 15);
  if (reads_counter(word)) return with_operands(ROLE_COUNTER, decoded, word >> 12 & 15, word >> 16 & 15);
  if (word == 0xe18aa00a) return ROLE_REQUEST;
  return IS(0x0f000000, 0x0f000000) ? ROLE_SYSCALL : ROLE_NONE;
}

/* Below, a Thumb instruction's first half is the upper half of `word`. A short instruction has zeros after it. */

static bool thumb_accesses(uint32_t word) {
  bool is_single = word >= 0x48000000 && word < 0xa0000000, is_push_or_pop = IS(0xf6000000, 0xb4000000);
  bool is_long = IS(0xfe000000, 0xe8000000) || IS(0xfe000000, 0xf8000000);
  return is_single || is_push_or_pop || IS(0xf0000000, 0xc0000000) || is_long ||
         (word >= 0xe0000000 && is_coprocessor_access(word));
}

static Exit thumb_exit(uint32_t word) {
  if (IS(0xf8000000, 0xe0000000) || IS(0xf800d000, 0xf0009000)) return EXIT_JUMP;
  if (IS(0xf800c000, 0xf000c000)) return EXIT_CALL;
  if (IS(0xff870000, 0x47800000)) return EXIT_INDIRECT_CALL;
  if ((word >= 0xd0000000 && word < 0xde000000) || IS(0xf5000000, 0xb1000000) ||
      (IS(0xf800d000, 0xf0008000) && !IS(0x03800000, 0x03800000)))
    return EXIT_CONDITIONAL;
  bool jumps_to_link = word == 0x47700000 || word == 0x46f70000;
  bool pops_counter = IS(0xff000000, 0xbd000000) || IS(0xffff8000, 0xe8bd8000) || word == 0xf85dfb04;
  return jumps_to_link || pops_counter ? EXIT_RETURN : EXIT_ANYWHERE;
}

static Role thumb_role(uint32_t word, Decoded *decoded) {
  unsigned base = word >> 16 & 15;
  if (IS(0xfe50f000, 0xf810f000)) return prefetch(decoded, base, IS(0x00800fc0, 0) ? word & 15 : PC, word >> 4 & 3);
  if (IS(0xffd000f0, 0xfb9000f0)) return with_operands(ROLE_DIVISION, decoded, base, word & 15);
  if (word >> 28 == ALWAYS && reads_counter(word)) return with_operands(ROLE_COUNTER, decoded, word >> 12 & 15, base);
  if (word == 0xea4a0a0a) return ROLE_REQUEST;
  return IS(0xff000000, 0xdf000000) ? ROLE_SYSCALL : ROLE_NONE;
}

static Mode mode_after(uint32_t word, Mode mode) {
  if (IS(0xff000000, 0xbf000000) && word & 0x000f0000) return THUMB | (word >> 16 & 0xff);
  return mode & 7 ? (mode & (THUMB | 0xe0)) | (mode << 1 & 0x1f) : THUMB;
}

static Exit made_conditional(Exit exit) {
  switch (exit) {
    case EXIT_JUMP: return EXIT_CONDITIONAL;
    case EXIT_CALL: case EXIT_INDIRECT_CALL: return EXIT_CONDITIONAL_CALL;
    case EXIT_RETURN: return EXIT_CONDITIONAL_RETURN;
    default: return exit;
  }
}

Decoded decode_arm(const uint8_t *bytes, Mode mode) {
  uint32_t word;
  memcpy(&word, bytes, sizeof word);
  Decoded decoded = {0};
  unsigned condition = word >> 28;
  if (mode & THUMB) {
    word = word << 16 | ((word & 0xffff) >= 0xe800 ? word >> 16 : 0);
    condition = mode & 15 ? mode >> 4 & 15 : ALWAYS;
    decoded.next_mode = mode_after(word, mode);
  }
  decoded.exit = mode & THUMB ? thumb_exit(word) : a32_exit(word);
  decoded.access = (mode & THUMB ? thumb_accesses(word) : a32_accesses(word)) ? ACCESS_ANY : ACCESS_FIXED;
  decoded.role = mode & THUMB ? thumb_role(word, &decoded) : a32_role(word, &decoded);
  if (condition < ALWAYS) {
    /* Whether a conditional pop of the program counter happens is recorded as the branch that it is. */
    if ((decoded.access == ACCESS_ANY && decoded.exit == EXIT_ANYWHERE) || decoded.role == ROLE_DIVISION)
      decoded.guard = (Guard){flags_meet, condition};
    decoded.exit = made_conditional(decoded.exit);
  }
  return decoded;
}
