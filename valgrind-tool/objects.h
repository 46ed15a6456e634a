/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files that hold code, and places in them. A place is logged as OBJECT:OFFSET, an offset in the file. */
#pragma once
#include "tool.h"

typedef struct Object {
  struct Object *next;
  ULong device, inode;
  Int number; /* 0 for code that no file holds. */
  Bool is_runtime, has_run, is_logged;
  UWord awaits_secret; /* It first ran after a secret branch, and has handled no secret so far. */
} Object;

/* It is logged on first sight. */
Object *object_at(Addr address);

/* Whether the program has no C runtime apart from itself. */
Bool is_static_program(void);

/* Logs that this code runs, now that there is a secret. */
void objects_note_run(Addr start, Addr end);

/* Taint does not follow a value that a secret branch chose, so code that runs later may get the key with no shadow.
 * If that branch is outside the audit, nothing else would show it. So the log says whether such code saw a secret. */
void objects_note_secret_branch(void);
void objects_note_secret_in(Object *object);

/* A forked child has a log of its own. */
void objects_log_again(void);

typedef struct {
  Int object;
  ULong offset;
} Place;

Place place_at(Addr address);
