/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What became of each secret mark: which bytes it had, and whether anything read them. A mark that nothing reads, or
 * that has the same bytes in every run, has been audited in name only.
 *
 * Most accesses have no callback (accesses.h), so by default a read can be missed, though never imagined. If a mark
 * seems unread, vestigia repeats the run with a callback on every access. That run also keeps a digest of all the
 * values that are stored, which shows whether a marked register has any effect. */
#pragma once

#include "trace.h"

enum { NO_RULE = -1, DRAWN = -2 };

/* What made a mark: the instruction at `place`, or a rule of hooks.h, or the system's randomness (DRAWN). */
typedef struct {
  uint64_t place;
  int rule;
} Marker;

void secrets_watch_every_access(void);
/* Whether each access of the block that is being translated should be passed to secrets_watch. */
bool secrets_want_block(void);
void secrets_watch(struct qemu_plugin_insn *insn);

/* Whether an earlier mark left just these bytes here. Marking them again adds nothing. */
bool secrets_are_marked(uint64_t address, const uint8_t *bytes, uint64_t size);
/* `address` is 0 for a register, and for randomness. */
void secrets_add(Marker marker, uint64_t address, const uint8_t *bytes, uint64_t size, bool is_redundant);
void secrets_note_access(qemu_plugin_meminfo_t info, uint64_t address);
/* These bytes were declassified, or the kernel wrote to them. */
void secrets_note_end(uint64_t address, uint64_t size);
void secrets_describe(GString *json);
