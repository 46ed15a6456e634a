/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where things lie in the guest's address space. */
#pragma once

#include "trace.h"

/* Makes the guest's addresses the same in every run. Call it before QEMU loads the program. */
void layout_fix(void);
/* Loads a copy of this plugin, which lands beside QEMU's translated code, and returns one of its symbols. From there
 * QEMU reaches the callbacks with direct calls, which saves a fifth of the time of a tight loop. */
void *layout_load_again(const char *symbol);
void layout_may_have_changed(void);
/* Notes the file that holds this instruction, and returns its place. `object` gets one pointer for each file. */
uint64_t layout_place(struct qemu_plugin_insn *insn, const char **object, uint64_t *file_offset);
/* The file that holds a place, as an interned string, or NULL. */
const char *layout_object_at(uint64_t place);
void layout_describe(GString *json);
