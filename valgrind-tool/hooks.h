/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks vestigia which functions and files to act on. constant_time/hooks.py describes the protocol and the fields. */
#pragma once
#include "tool.h"

typedef enum { MARK_SECRET, MARK_PUBLIC, MARK_SECRET_FILE, CHECK_OPERANDS, NOTICE } Action;

typedef struct {
  ULong action, argument, size, size_argument, at_return, device, inode;
} Rule;

typedef struct {
  ULong offset, rule;
} Hook;

typedef struct {
  SizeT count;
  const Rule *each;
} Rules;

typedef struct {
  SizeT count;
  const Hook *each;
} Hooks;

/* A function, or a table of the linker's stubs. constant_time/binary/functions.py says what these are for. */
typedef struct {
  enum { REGION_UNKNOWN, REGION_FUNCTION, REGION_STUBS } kind;
  Addr start, size;
} Region;

extern Rules rules;

void hooks_connect(Int descriptor);
/* Those of the function that starts here, in the order of their rules. */
Hooks hooks_at(Addr address);
Region hooks_region_at(Addr address);
void hooks_note_use(const Rule *rule);
