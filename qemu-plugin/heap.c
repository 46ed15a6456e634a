/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "heap.h"

enum {
  OVERREAD = 64, /* How far beyond a string's block the C library may read. */
  BESIDE_A_BLOCK = 1,
};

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
  if (!allocations) return address;
  const Allocation *found = g_tree_lookup(allocations, &(Allocation){address, address + 1});
  if (found) return found->identity + (address - found->start);
  Allocation around = {address - MIN(address, OVERREAD), address + OVERREAD};
  return g_tree_lookup(allocations, &around) ? BESIDE_A_BLOCK : address;
}
