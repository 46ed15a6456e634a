/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <stdio.h>

#include "decode.h"

enum { SP_OR_ZERO = 31, LONGEST_VECTOR = 256 };

#define IS(mask, value) ((word & (mask)) == (value))

/* Register 31 is the stack pointer as a base, and otherwise zero, which is no operand at all. */
static Operand *add_general(Decoded *decoded, unsigned number, unsigned size, bool is_base) {
  static Operand zero;
  char name[8];
  if (number == SP_OR_ZERO) return is_base ? add_operand(decoded, guest_register("sp"), size) : &zero;
  snprintf(name, sizeof name, "x%u", number);
  return add_operand(decoded, guest_register(name), size);
}

/* `bank` is z for SVE's vectors, and p for its predicates. A CPU without them will not run the instruction. */
static void add_scalable(Decoded *decoded, char bank, unsigned number) {
  char name[8];
  snprintf(name, sizeof name, "%c%u", bank, number);
  if (guest_has_register(name)) add_operand(decoded, guest_register(name), LONGEST_VECTOR);
}

typedef enum { CONTIGUOUS, SCALAR, SCALAR_PLUS_SCALAR, SCALAR_PLUS_VECTOR, VECTOR, VECTOR_PLUS_SCALAR } Addressing;

/* Of one of SVE's memory instructions. SCALAR and SCALAR_PLUS_SCALAR are prefetches. */
static Addressing sve_addressing(uint32_t word) {
  unsigned group = word >> 29 & 3, form = word >> 21 & 3, operation = word >> 13 & 7;
  bool has_narrow_elements = group == 0;
  if (group == 1) return CONTIGUOUS;
  if (group == 3) { /* Stores */
    if (operation == 1) return VECTOR_PLUS_SCALAR;
    if (operation == 5 && form >= 2) return VECTOR;
    return operation >= 4 && operation <= 6 ? SCALAR_PLUS_VECTOR : CONTIGUOUS;
  }
  if (operation < 4 && has_narrow_elements && IS(0x01800000, 0x01800000)) return form >= 2 ? SCALAR : CONTIGUOUS;
  if (operation < 4) return SCALAR_PLUS_VECTOR;
  if (form >= 2) return has_narrow_elements ? CONTIGUOUS : SCALAR_PLUS_VECTOR;
  if (form == 1 || operation == 7) return VECTOR;
  return has_narrow_elements && operation == 6 ? SCALAR_PLUS_SCALAR : VECTOR_PLUS_SCALAR;
}

/* QEMU reports none of the accesses of a gather, a scatter, or an instruction that copies or fills memory. */
static void decode_hidden_accesses(uint32_t word, Decoded *decoded) {
  unsigned target = word & 31, base = word >> 5 & 31, index = word >> 16 & 31;
  if (IS(0x3b200c00, 0x19000400)) { /* cpy and set, where `base` holds the length */
    decoded->has_hidden_accesses = true;
    add_general(decoded, target, 8, false);
    add_general(decoded, base, 8, false);
    if (!IS(0x00c00000, 0x00c00000)) add_general(decoded, index, 8, false);
  } else if (IS(0x9e000000, 0x84000000)) {
    decoded->has_hidden_accesses = true;
    Addressing addressing = sve_addressing(word);
    if (addressing == CONTIGUOUS) return;
    add_scalable(decoded, 'p', word >> 10 & 7);
    if (addressing >= VECTOR) add_scalable(decoded, 'z', base);
    else add_general(decoded, base, 8, true);
    if (addressing == SCALAR_PLUS_VECTOR) add_scalable(decoded, 'z', index);
    if (addressing == SCALAR_PLUS_SCALAR || addressing == VECTOR_PLUS_SCALAR) add_general(decoded, index, 8, false);
  }
}

static Exit exit_of(uint32_t word) {
  if (IS(0xfc000000, 0x14000000)) return EXIT_JUMP;
  if (IS(0xfc000000, 0x94000000)) return EXIT_CALL;
  if (IS(0xff000000, 0x54000000) || IS(0x7c000000, 0x34000000)) return EXIT_CONDITIONAL;
  if (IS(0xfeff0000, 0xd63f0000)) return EXIT_INDIRECT_CALL;
  return IS(0xffff0000, 0xd65f0000) ? EXIT_RETURN : EXIT_ANYWHERE;
}

static void decode_data_flow(uint32_t word, Decoded *decoded) {
  unsigned target = word & 31, base = word >> 5 & 31, index = word >> 16 & 31;
  bool is_pair = IS(0x3a000000, 0x28000000), has_index = IS(0x3b200c00, 0x38200800);
  bool is_single = has_index || IS(0x3b000000, 0x39000000) || IS(0x3b200000, 0x38000000);
  if (IS(0x1c000000, 0x10000000) || IS(0x0a000000, 0x0a000000)) { /* Arithmetic */
    bool adds_constant = IS(0x9f800000, 0x91000000) && target == base;
    bool can_name_stack = IS(0x3f000000, 0x11000000) || IS(0x3fe00000, 0x0b200000) || IS(0x1f800000, 0x12000000) ||
                          IS(0xffe0fc00, 0x9ac01000);
    decoded->access = ACCESS_FIXED;
    decoded->changed = adds_constant ? 0 : 1u << target;
    decoded->moves_stack = !adds_constant && can_name_stack && target == SP_OR_ZERO;
  } else if (is_pair || is_single) {
    bool is_vector = word >> 26 & 1, loads = word >> 22 & (is_pair ? 1 : 3), is_prefetch = IS(0xfec00000, 0xf8800000);
    decoded->access = is_prefetch ? ACCESS_ANY : base == SP_OR_ZERO && !has_index ? ACCESS_FIXED : ACCESS_POINTER;
    /* With an index, the form takes in its register, extension and scale. */
    decoded->pointer = (Pointer){base | (has_index ? word & 0xc4bff800 : 0), 1u << base | (uint32_t)has_index << index};
    if (loads && !is_vector) decoded->changed = 1u << target | (uint32_t)is_pair << (word >> 10 & 31);
  } else {
    decoded->changed = -1;
    decoded->moves_stack = IS(0xbe8003e0, 0x0c8003e0); /* Vector structures, post-indexed on the stack. */
  }
}

static uint32_t plain_form_of(uint32_t word) {
  if (IS(0x7c000000, 0x14000000) || IS(0x1f000000, 0x10000000)) return word & 0x9c000000; /* b, bl, adr, adrp */
  bool is_load_or_store = IS(0x3f000000, 0x39000000) || IS(0x3e000000, 0x28000000);
  bool is_addition = IS(0x1f800000, 0x11000000), is_branch = IS(0xff000010, 0x54000000) || IS(0x7c000000, 0x34000000);
  return is_load_or_store || is_addition ? word & 0xffc00000 : is_branch ? word & 0xff000000 : 0;
}

static Role role_of(uint32_t word, Decoded *decoded) {
  unsigned target = word & 31, first = word >> 5 & 31, second = word >> 16 & 31;
  if (IS(0x7fe0f800, 0x1ac00800)) {
    add_general(decoded, first, word >> 31 ? 8 : 4, false);
    add_general(decoded, second, word >> 31 ? 8 : 4, false);
    return ROLE_DIVISION;
  }
  if (IS(0xffbce000, 0x04940000)) { /* In SVE */
    add_scalable(decoded, 'p', word >> 10 & 7);
    add_scalable(decoded, 'z', target);
    add_scalable(decoded, 'z', first);
    return ROLE_DIVISION;
  }
  if (IS(0xffc00000, 0xf9800000) || IS(0xffe00c00, 0xf8800000)) {
    add_general(decoded, first, 8, true);
    decoded->displacement = word >> 24 & 1 ? (int32_t)(word >> 10 & 0xfff) * 8 : (int32_t)(word << 11) >> 23;
    return ROLE_PREFETCH;
  }
  if (IS(0xffe00c00, 0xf8a00800)) {
    add_general(decoded, first, 8, true);
    Operand *index = add_general(decoded, second, word >> 13 & 1 ? 8 : 4, false);
    index->is_signed = word >> 15 & 1;
    index->shift = 3 * (word >> 12 & 1);
    return ROLE_PREFETCH;
  }
  if (IS(0xfffff000, 0xd50b7000)) { /* dc and ic, by address */
    add_general(decoded, target, 8, false);
    return ROLE_PREFETCH;
  }
  if (IS(0xffffff60, 0xd53be040) || IS(0xffffffe0, 0xd53be020)) { /* cntvct, cntvctss, cntpct */
    add_general(decoded, target, 8, false);
    return ROLE_COUNTER;
  }
  if (IS(0xffffffc0, 0xd53b2400)) { /* rndr, rndrrs */
    add_general(decoded, target, 8, false);
    return ROLE_RANDOM;
  }
  if (IS(0xfffff800, 0xd5380000)) { /* midr_el1 and the id_*_el1 */
    add_general(decoded, target, 8, false);
    decoded->question = word & ~31u;
    return ROLE_CPUID;
  }
  if (word == 0xaa0a014a) return ROLE_REQUEST;
  return IS(0xffe0001f, 0xd4000001) ? ROLE_SYSCALL : ROLE_NONE;
}

Decoded decode_aarch64(const uint8_t *bytes, Mode unused) {
  uint32_t word;
  memcpy(&word, bytes, sizeof word);
  Decoded decoded = {.exit = exit_of(word), .plain_form = plain_form_of(word)};
  decode_data_flow(word, &decoded);
  decode_hidden_accesses(word, &decoded);
  decoded.role = role_of(word, &decoded);
  return decoded;
}
