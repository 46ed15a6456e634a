/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks Python which functions and files to act on. constant_time/hooks.py describes the protocol and the fields. */
#pragma once

#include "guest.h"

typedef enum { MARK_SECRET, MARK_PUBLIC, MARK_SECRET_FILE, CHECK_OPERANDS, NOTICE, ALLOCATE } Action;

typedef struct {
  uint64_t action, argument, size, size_argument, at_return, device, inode;
} Rule;

typedef struct {
  uint64_t offset, rule;
} Hook;

typedef struct {
  size_t count;
  const Rule *each;
} Rules;

typedef struct {
  size_t count;
  const Hook *each;
} Hooks;

/* constant_time/binary/functions.py says what these are for. */
typedef struct {
  const void *function; /* The same throughout a function, and NULL outside of any. */
  bool is_entry;        /* The place is a function's first instruction, or in a stub. */
} Region;

extern Rules rules;

void hooks_connect(int socket);
/* Those of the function that starts at this offset in a file, in the order of their rules. `path` is interned. */
Hooks hooks_at(const char *path, uint64_t offset);
/* The function, or the table of the linker's stubs, that holds this offset in a file. */
Region hooks_region_at(const char *path, uint64_t offset);
void hooks_note_use(const Rule *rule);
