/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Changes to a block that must come before VEX optimises it. */
#pragma once
#include "tool.h"

/* The guest code of a block: its first byte, its last instruction, and the byte after that. */
typedef struct {
  Addr start, last, end;
} Span;

/* Of the block that is being translated. */
Span prepared_span(void);

/* Whether prepare.c added this statement, only to keep a value from being optimised away. */
Bool is_keep_alive(const IRStmt *statement);
