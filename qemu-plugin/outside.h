/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries out the rules of hooks.h: marks from outside, and the recording of a software division's operands. */
#pragma once

#include "hooks.h"
#include "trace.h"

void outside_configure(int socket);
/* Call it before an instruction's accesses and operands get their callbacks. True if a mark may change registers there. */
bool outside_watch(struct qemu_plugin_insn *insn, Block *block, uint64_t place);

/* At a function's first instruction, the word that it takes. They count from 1. */
uint64_t outside_argument(unsigned number);

bool outside_has_files(void);
/* The rule for the secret file that is open as this descriptor, or NULL. */
const Rule *outside_file(int descriptor);
void outside_mark_file(const Rule *rule, unsigned thread, Block *block, uint64_t address, uint64_t size);
