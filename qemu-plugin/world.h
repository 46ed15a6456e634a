/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the guest learns of the world outside. Time, process ids and entropy are replaced by values that are the same
 * in every run; cpu.c answers questions about the CPU; forks are noted. */
#pragma once

#include "decode.h"
#include "syscalls.h"
#include "trace.h"

/* In microseconds, how long a wait for the guest's timespec lasts by the guest's clock. */
int64_t world_duration(uint64_t address, bool is_absolute);
void world_watch_entry(struct qemu_plugin_insn *first);
void world_watch(struct qemu_plugin_insn *insn, const Decoded *decoded);
/* Results are replaced just before the next instruction, which may lie in another block. */
bool world_asks(Role role);
bool world_may_ask_before(uint64_t address, Mode mode);
void world_watch_result(struct qemu_plugin_insn *next, Block *block);
void world_describe(GString *json);
