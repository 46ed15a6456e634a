/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Answers valgrind's client requests as memcheck would, and starts recording at the first secret. */
#pragma once

#include "trace.h"

typedef struct {
  const char *save_publics, *publics; /* Files for the bytes at public marks: of the first run, and for the others. */
  uint64_t mutation;                  /* If not zero, the seed of bytes that replace each secret. */
} MarkOptions;

void marks_configure(MarkOptions options);
void marks_watch(struct qemu_plugin_insn *insn, Block *block);
/* These bytes are secret randomness. Where the harness marks nothing, they are the secret. */
void marks_note_draw(unsigned thread, Block *block, uint64_t address, uint8_t *bytes, uint64_t size);
void marks_describe(GString *json);
