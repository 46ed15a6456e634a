/* SPDX-License-Identifier: GPL-2.0-or-later */
/* As much of an instruction as recording needs. What a decoder does not know, it leaves at the default, which records
 * the most: any access, and any successor. */
#pragma once

#include "guest.h"

typedef enum {
  EXIT_ANYWHERE,
  EXIT_CONDITIONAL,
  EXIT_JUMP,
  EXIT_CALL,
  EXIT_INDIRECT_CALL,
  EXIT_RETURN,
  EXIT_REPEAT, /* A string instruction, which loops on itself. */
  EXIT_CONDITIONAL_CALL,
  EXIT_CONDITIONAL_RETURN,
} Exit;

typedef enum {
  ACCESS_ANY,
  ACCESS_FIXED,   /* None, or at a constant distance from the code, the stack pointer or the thread pointer. */
  ACCESS_POINTER, /* At a constant distance from what `pointer` computes. */
} Access;

typedef enum {
  ROLE_NONE,
  ROLE_DIVISION,
  ROLE_PREFETCH, /* Also cache maintenance: neither reaches QEMU's memory callbacks. */
  ROLE_REQUEST,  /* The last instruction of a valgrind client request, if the right ones precede it. */
  ROLE_SYSCALL,
  ROLE_COUNTER,
  ROLE_CPU_NUMBER,
  ROLE_RANDOM,        /* rdrand, rdseed or RNDR. The operand takes the number. */
  ROLE_CPUID,         /* Or a read of one of Arm's registers of identity. The operands take the answer. */
  ROLE_ENABLED_STATE, /* xgetbv */
} Role;

/* Some bytes of a register. As a term of an address they are extended, then shifted. */
typedef struct {
  Register reg;
  uint16_t offset, size;
  uint8_t shift;
  bool is_signed;
  uint64_t ignored; /* These bits of each eight bytes have no effect. */
} Operand;

/* The registers that make an address. Two are the same if their `form` is. */
typedef struct {
  uint32_t form, registers;
} Pointer;

/* Operands whose extent is known only when the instruction runs, as with RISC-V's vectors. */
typedef struct {
  uint64_t (*digest)(uint32_t word); /* NULL if there are none. */
  uint32_t word;
} Vectors;

/* The condition on which an access or a division happens, as on 32-bit Arm. `holds` is NULL if there is none. */
typedef struct {
  bool (*holds)(unsigned condition);
  unsigned condition;
} Guard;

enum { MOST_OPERANDS = 12 };

typedef struct Decoded {
  Exit exit;
  Access access;
  /* QEMU reports only some of its accesses, or a mask decides which happen. The operands then are the registers that
   * choose the addresses which go unreported. */
  bool has_hidden_accesses;
  bool has_hidden_mask; /* Even so, a part of what chooses them cannot be read. */
  Guard guard;
  Role role;
  Mode next_mode;
  uint32_t plain_form; /* For common instructions, a number that those with the same mnemonic share; otherwise 0. */
  Pointer pointer;
  uint32_t changed; /* A bit for each general register that may change by other than a constant. */
  bool moves_stack; /* Whether the stack pointer may. */
  int64_t displacement;
  uint32_t question; /* Which register of identity. */
  Vectors vectors;
  unsigned operand_count;
  Operand operands[MOST_OPERANDS];
} Decoded;

static inline Operand *add_operand(Decoded *decoded, Register reg, unsigned size) {
  decoded->operands[decoded->operand_count] = (Operand){.reg = reg, .size = size};
  return &decoded->operands[decoded->operand_count++];
}

/* `bytes` is padded with zeros to LONGEST_READ. */
enum { LONGEST_READ = 32 };
typedef Decoded Decoder(const uint8_t *bytes, Mode mode);
Decoder decode_x86_64, decode_i686, decode_aarch64, decode_arm, decode_riscv64;
Mode mode_of_arm(void);

static inline Decoded decode(struct qemu_plugin_insn *insn, Mode mode) {
  uint8_t bytes[LONGEST_READ] = {0};
  qemu_plugin_insn_data(insn, bytes, sizeof bytes);
  return guest->decode(bytes, mode);
}
