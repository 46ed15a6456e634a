/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CPU that the harness is shown. */
#pragma once
#include "tool.h"

/* Logs its features, as the two words that features.py names. */
void cpu_start(void);
