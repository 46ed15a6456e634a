/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CPU that the guest is shown. vestigia passes its answers, as constant_time/cpu/model.py spells them, and gives
 * taint the same. Without any, QEMU's own answers stand, and are noted. */
#pragma once

#include "decode.h"

void cpu_configure(const char *answers);
/* The file that the guest gets if it opens /proc/cpuinfo. */
void cpu_replace_cpuinfo(const char *path);
/* After these system calls have succeeded. */
void cpu_note_opening(uint64_t path, int descriptor);
void cpu_answer_hwprobe(uint64_t pairs, uint64_t count);
/* For an entry of the auxiliary vector. Returns the value that the guest is to see. */
uint64_t cpu_capabilities(uint64_t type, uint64_t value);
/* Just before and just after an instruction that asks about the CPU. */
void cpu_note_question(const Decoded *decoded);
void cpu_answer(const Decoded *decoded);
void cpu_describe(GString *json);
