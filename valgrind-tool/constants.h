/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A compiler may copy a `const` array into its pool of constants, so that the marked array is never read. */
#pragma once
#include "tool.h"

Bool is_constant(Addr address);

/* Finds the pieces of these constant bytes elsewhere in their segment. */
void for_each_copy(Addr start, SizeT size, void (*visit)(void *context, Addr start, SizeT size), void *context);
