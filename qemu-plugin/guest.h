/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The guest's registers and memory. Registers may be touched only from a callback that declared so. */
#pragma once

#include <stdio.h>

#include "api.h"
#include "architectures.h"

typedef struct qemu_plugin_register *Register;

/* Ends the run without a dump. Python shows the message. */
_Noreturn void give_up(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Whether this is a process that the guest forked. It must neither write the dump nor talk over its parent. */
extern bool is_forked_child;

/* Moves a socket from Python to a high descriptor. The guest shares our descriptors, and should get its usual numbers. */
FILE *keep_from_guest(int socket);

void guest_list_registers(void);
bool guest_has_register(const char *name);
Register guest_register(const char *name); /* Some versions of QEMU give their first register a NULL handle. */
const GByteArray *guest_read_bytes(Register reg);
uint64_t guest_read(Register reg);
void guest_write(Register reg, uint64_t value);
bool guest_load(uint64_t address, void *bytes, size_t size);
uint64_t guest_load_word(uint64_t address); /* 0 if it cannot be read. */
bool guest_store(uint64_t address, const void *bytes, size_t size);

/* Adds a word to an order-sensitive digest, as FNV does. A difference spreads only to higher bits, so a word whose top
 * bits matter must be scrambled first. */
static inline uint64_t fold(uint64_t digest, uint64_t word) { return (digest ^ word) * 0x9e3779b97f4a7c15; }

static inline uint64_t scramble(uint64_t word) {
  word = (word ^ word >> 32) * 0xd6e8feb86659fd93;
  word = (word ^ word >> 32) * 0xd6e8feb86659fd93;
  return word ^ word >> 32;
}

uint64_t fold_bytes(uint64_t digest, const uint8_t *bytes, size_t size);
