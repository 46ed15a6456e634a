/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows what the kernel does to the program: its mappings, system calls, threads and signals. */
#pragma once
#include "tool.h"

/* Before valgrind reads the options, and after. */
void kernel_declare(void);
void kernel_start(void);
