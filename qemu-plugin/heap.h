/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The blocks that the allocator has handed out. They are followed only in the runs that tell a moved block from a
 * look-up (differential/heap.py). */
#pragma once

#include "guest.h"

/* `identity` is the same for a block in each run, wherever it lies. Any block that was there before has been freed. */
void heap_add_block(uint64_t start, uint64_t size, uint64_t identity);
/* For an address in a block, the block's identity plus the offset. All addresses just beside a block give one value,
 * and any other is unchanged. */
uint64_t heap_relative(uint64_t address);
