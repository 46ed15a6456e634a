/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks Python which instructions are outside the contract, and which registers they read.
 *
 * A question is a line of instructions in hex. Its answer has a word for each: `-` for one inside, else `+` (or `?`
 * when some input cannot be read) followed by `NAME:OFFSET:SIZE,` per register. */
#pragma once

#include "trace.h"

typedef struct {
  SiteKind kind;
  Decoded inputs;
} Outside;

void contract_connect(int socket);
/* Asks about all of a block at once. */
void contract_prepare(struct qemu_plugin_tb *tb);
/* NULL for an instruction inside the contract, or when there is none. */
const Outside *contract_outside(struct qemu_plugin_insn *insn);
