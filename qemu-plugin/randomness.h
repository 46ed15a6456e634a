/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The system's randomness. What is public is the same in every run, and what is secret differs from run to run. */
#pragma once

#include "trace.h"

typedef enum { SECRET_AFTER_MARK, ALWAYS_SECRET, ALWAYS_PUBLIC } Randomness;

void randomness_configure(Randomness chosen, uint64_t seed_of_secrets);
/* Gives the bytes that the program is to draw. */
void randomness_draw(unsigned thread, Block *block, uint8_t *bytes, uint64_t size);
/* Replaces what the kernel has put here. `flags` are those of getrandom, and `block` is the one that is running. */
void randomness_replace(unsigned thread, Block *block, uint64_t address, uint64_t size, uint64_t flags);
void randomness_describe(GString *json);
