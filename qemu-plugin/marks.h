/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Answers valgrind's client requests as memcheck would, and starts recording at the first secret. */
#pragma once

#include "secrets.h"

/* The bytes at each mark of one kind, in order. One run saves them to a file, and another goes on with them. */
typedef struct {
  const char *save_to, *replace_from;
  GByteArray *bytes;
  size_t used;
} Tape;

typedef struct {
  Tape publics, secrets;
  uint64_t mutation; /* If not zero, the seed of bytes that replace each secret. */
  int flipped_rule;  /* The rule whose marked values are changed, to see if that has an effect; or NO_RULE. */
} MarkOptions;

void marks_configure(MarkOptions options);
void marks_watch(struct qemu_plugin_insn *insn, Block *block);
/* Marked bytes are never replaced in a mapping that would write them to a file. */
void marks_note_mapping(uint64_t address, uint64_t size, bool is_shared_file);
void marks_bytes(unsigned thread, Block *block, Marker marker, bool is_secret, uint64_t address, uint64_t size);
/* Marks a word that a function takes or gives, and returns the value to go on with. `address` is 0 for a register. */
uint64_t marks_value(unsigned thread, Block *block, Marker marker, bool is_secret, uint64_t address, uint64_t value);
/* These bytes are secret randomness. Where the harness marks nothing, they are the secret. */
void marks_note_draw(unsigned thread, Block *block, const uint8_t *bytes, uint64_t size);
/* Of all the secret bytes that have been marked so far. */
uint64_t marks_digest(void);
void marks_describe(GString *json);
