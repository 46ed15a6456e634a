/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CPU that the harness is shown. vestigia passes its answers in --cpu, so that they do not depend on the host. */
#pragma once
#include "tool.h"

/* constant_time/cpu/family.py says what the questions are. */
typedef struct {
  ULong question, detail, words[4];
} Answer;

void cpu_start(void);

/* Corrects what the kernel has said of the CPU. */
void cpu_after_syscall(ThreadId thread, UInt number, const UWord *arguments, SysRes result);

/* All zeros, if there is none. */
const Answer *cpu_answer(ULong question, ULong detail);
