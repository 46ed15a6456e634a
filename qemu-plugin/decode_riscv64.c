/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RV64, with its compressed instructions. Every access is recorded, so no register is followed. */
#include "decode.h"

enum { ZERO = 0, RA = 1, T0 = 5 };
enum { OP_IMM = 0x13, AUIPC = 0x17, OP_IMM_32 = 0x1b, OP = 0x33, LUI = 0x37, OP_32 = 0x3b, BRANCH = 0x63, JALR = 0x67, JAL = 0x6f };

#define IS(mask, value) ((word & (mask)) == (value))

static void add_general(Decoded *decoded, unsigned number, unsigned size) {
  static const char *const names[] = {
      "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "fp", "s1", "a0",  "a1",  "a2", "a3", "a4", "a5",
      "a6",   "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
  };
  if (number != ZERO) add_operand(decoded, guest_register(names[number]), size);
}

/* Only these two hold return addresses. A linker's stub jumps with a link in t1, and is no call. */
static bool is_link(unsigned number) { return number == RA || number == T0; }

static Exit exit_through(unsigned target, unsigned link) {
  return is_link(link) ? EXIT_INDIRECT_CALL : link == ZERO && is_link(target) ? EXIT_RETURN : EXIT_ANYWHERE;
}

static Decoded decode_compressed(uint16_t word) {
  Decoded decoded = {.access = IS(3, 1) || IS(0xe001, 0) || IS(0xe003, 0x8002) ? ACCESS_FIXED : ACCESS_ANY};
  if (IS(0xe003, 0xa001)) decoded.exit = EXIT_JUMP;
  if (IS(0xc003, 0xc001)) decoded.exit = EXIT_CONDITIONAL;
  if (IS(0xe07f, 0x8002) && word >> 7 & 31) decoded.exit = exit_through(word >> 7 & 31, word >> 12 & 1 ? RA : ZERO);
  return decoded;
}

/* Folds in the first `vl` elements of a group of vector registers. */
static uint64_t fold_group(uint64_t digest, unsigned number) {
  uint64_t left = guest_read(guest_register("vl")) << (guest_read(guest_register("vtype")) >> 3 & 7);
  for (; left && number < 32; number++) {
    char name[8];
    snprintf(name, sizeof name, "v%u", number);
    const GByteArray *bytes = guest_read_bytes(guest_register(name));
    size_t size = MIN(left, bytes->len);
    digest = fold_bytes(digest, bytes->data, size);
    left -= size;
  }
  return digest;
}

static bool has_scalar_divisor(uint32_t word) { return word >> 14 & 1; }

static uint64_t digest_of_division(uint32_t word) {
  uint64_t digest = fold_group(0, word >> 20 & 31);
  return has_scalar_divisor(word) ? digest : fold_group(digest, word >> 15 & 31);
}

static Role role_of(uint32_t word, Decoded *decoded) {
  unsigned first = word >> 15 & 31;
  if (IS(0xfe004077, 0x02004033)) {
    add_general(decoded, first, IS(0x7f, OP_32) ? 4 : 8);
    add_general(decoded, word >> 20 & 31, IS(0x7f, OP_32) ? 4 : 8);
    return ROLE_DIVISION;
  }
  if (IS(0xf000307f, 0x80002057) && guest_has_register("vl")) { /* vdiv and vrem */
    decoded->vectors = (Vectors){digest_of_division, word};
    if (has_scalar_divisor(word)) add_general(decoded, first, 8);
    return ROLE_DIVISION;
  }
  if (IS(0x01c07fff, 0x00006013) || IS(0xff807fff, 0x0000200f)) { /* prefetch and cbo */
    add_general(decoded, first, 8);
    return ROLE_PREFETCH;
  }
  if (IS(0xffcff07f, 0xc0002073)) { /* rdcycle, rdtime, rdinstret */
    add_general(decoded, word >> 7 & 31, 8);
    return ROLE_COUNTER;
  }
  return word == 0x00a56533 ? ROLE_REQUEST : word == 0x00000073 ? ROLE_SYSCALL : ROLE_NONE;
}

Decoded decode_riscv64(const uint8_t *bytes, Mode unused) {
  uint32_t word;
  memcpy(&word, bytes, sizeof word);
  if (!IS(3, 3)) return decode_compressed(word);
  Decoded decoded = {.access = ACCESS_FIXED};
  switch (word & 0x7f) {
    case OP_IMM: case OP_IMM_32: case OP: case OP_32: case LUI: case AUIPC: break;
    case BRANCH: decoded.exit = EXIT_CONDITIONAL; break;
    case JAL: decoded.exit = is_link(word >> 7 & 31) ? EXIT_CALL : EXIT_JUMP; break;
    case JALR: decoded.exit = exit_through(word >> 15 & 31, word >> 7 & 31); break;
    default: decoded.access = ACCESS_ANY;
  }
  /* A vector's load or store, whose elements a mask may select. */
  decoded.has_hidden_accesses = IS(0x5f, 0x07) && (IS(0x7000, 0) || (word >> 12 & 7) >= 5);
  decoded.role = role_of(word, &decoded);
  return decoded;
}
