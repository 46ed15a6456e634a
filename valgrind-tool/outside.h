/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries out the rules of hooks.h: marks from outside, and the check of a software division's operands. */
#pragma once
#include "hooks.h"

void outside_start(void);
void outside_switch_to(ThreadId thread);

/* Adds to a finished block what must come before it. A hooked function always starts a block. */
IRSB *outside_instrument(IRSB *block, Addr start);

Bool outside_has_files(void);
/* The rule that makes this file secret, or NULL. */
const Rule *outside_rule_for_file(ULong device, ULong inode);
void outside_mark_file(const Rule *rule, ThreadId thread, Addr instruction, Addr start, SizeT size);
/* Marks new memory if it shows a secret file. */
void outside_note_mapping(Addr instruction, Addr start, SizeT size);
