/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Deterministic system calls. After the kernel has answered, times, process ids and public randomness are replaced by
 * values that are the same in every run. Reads of a secret file become marks, and forks are counted. */
#pragma once

#include "syscall_numbers.h"
#include "trace.h"

/* Just before and just after the instruction that makes a call. `slot` takes its sizes, offsets and durations. */
void syscalls_before(unsigned thread, void *slot);
void syscalls_after(unsigned thread, Block *block);
void syscalls_describe(GString *json);
