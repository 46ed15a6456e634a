/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "heap.h"

typedef struct {
  uint64_t start, end, identity;
} Allocation;

static GTree *allocations;

/* Those that overlap are equal. */
static int by_address(const void *a, const void *b, void *unused) {
  const Allocation *first = a, *second = b;
  return (first->start >= second->end) - (first->end <= second->start);
}

void heap_add_block(uint64_t start, uint64_t size, uint64_t identity) {
  if (!start || start + size < start) return;
  if (!allocations) allocations = g_tree_new_full(by_address, NULL, g_free, NULL);
  Allocation *added = g_memdup2(&(Allocation){start, start + MAX(size, 1), scramble(identity)}, sizeof *added);
  while (g_tree_remove(allocations, added)) continue;
  g_tree_insert(allocations, added, added);
}

uint64_t heap_relative(uint64_t address) {
  const Allocation *found = allocations ? g_tree_lookup(allocations, &(Allocation){address, address + 1}) : NULL;
  return found ? found->identity + (address - found->start) : address;
}
