/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "randomness.h"

#include <sys/random.h>

#include "layout.h"
#include "marks.h"

static Randomness rule;
static uint64_t seed;
static bool has_public;

void randomness_configure(Randomness chosen, uint64_t seed_of_secrets) { rule = chosen, seed = seed_of_secrets; }

/* glibc draws a word without blocking, for malloc and for the names of temporary files. After the first mark, such a
 * draw is glibc's own if glibc called getrandom. Before it, the first such draw is taken to be malloc's. */
static bool is_runtimes_own(const Block *block, uint64_t size, uint64_t flags) {
  static unsigned count;
  if (size > 8 || flags != GRND_NONBLOCK) return false;
  if (!is_recording()) return count++ == 0;
  return strstr(block->object, "/libc.so") && layout_object_at(trace_return_place()) == block->object;
}

static void fill(uint8_t *bytes, uint64_t size, uint64_t stream) {
  static uint64_t drawn; /* Threads take turns, so they can share it. */
  for (uint64_t i = 0; i < size; i++) bytes[i] = scramble(++drawn + stream);
}

void randomness_draw(unsigned thread, Block *block, uint8_t *bytes, uint64_t size) {
  bool is_secret = rule == ALWAYS_SECRET || (rule == SECRET_AFTER_MARK && is_recording());
  has_public |= !is_secret;
  /* Runs that take their keys from a file or the environment share a seed, but not their marked bytes. */
  fill(bytes, size, is_secret ? scramble(seed + 1) ^ marks_digest() : 0);
  if (is_secret) marks_note_draw(thread, block, bytes, size);
}

void randomness_replace(unsigned thread, Block *block, uint64_t address, uint64_t size, uint64_t flags) {
  if (!size) return;
  g_autofree uint8_t *bytes = g_malloc(size);
  if (is_runtimes_own(block, size, flags)) fill(bytes, size, 0);
  else randomness_draw(thread, block, bytes, size);
  guest_store(address, bytes, size);
}

void randomness_describe(GString *json) {
  g_string_append_printf(json, "\"has_public_randomness\":%s,", has_public ? "true" : "false");
}
