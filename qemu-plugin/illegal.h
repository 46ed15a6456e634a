/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the instructions that raise SIGILL, whether the guest dies of the signal or catches it. A library that tests
 * for a feature in that way would otherwise take its fallback path unnoticed. */
#pragma once

#include "trace.h"

/* The guest has installed this function as the handler of SIGILL. */
void illegal_note_handler(uint64_t address);
/* Call it before the block gets its other callbacks. */
void illegal_watch(struct qemu_plugin_tb *tb);
/* For each instruction that is translated. One that follows a new handler may be a test that succeeds. */
void illegal_note_instruction(uint64_t place);
void illegal_describe(GString *json);
