/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The hot path: one callback per block, and one per access whose address is not implied by another's. */
#include "trace.h"

enum {
  EARLY = 64,
  MOST_CONTEXTS = 1 << 18, /* Past this, new contexts remember only their last call. */
  MOST_FRAMES = 1 << 16,   /* Frames that longjmp or an exception abandons would otherwise pile up. */
  DEEPEST_UNWIND = 1 << 10,
};

/* A block in one context. */
typedef struct Visit {
  Context *context, *callee;
  Block *block;
  Exit exit;
  struct Visit *next[2]; /* Where it last fell through to, and last jumped to. */
  Site *successors;
  Site *sites[];
} Visit;

typedef struct {
  uint64_t return_place, path;
  Context *context;
} Frame;

GPtrArray *contexts, *blocks_in_order, *unrecorded_blocks;
unsigned recorded_thread = UINT_MAX;

static Visit *current;
static Context *context;
/* The branches taken in the frames that are still open. What a callee did is forgotten when it returns, so that runs
 * are aligned again after a function in which they parted. */
static uint64_t path;
static uint64_t repetitions;
static Frame frames[MOST_FRAMES];
static unsigned depth;

typedef struct {
  Context *context;
  uint64_t id;
} Key;

static guint hash_key(const void *key) { return fold((uintptr_t)((Key *)key)->context * 31, ((Key *)key)->id) >> 32; }
static gboolean same_key(const void *a, const void *b) { return !memcmp(a, b, sizeof(Key)); }

/* The zeroed record of `size` bytes that a table holds for this key. */
static void *intern(GHashTable **table, Context *owner, uint64_t id, size_t size) {
  if (!*table) *table = g_hash_table_new(hash_key, same_key);
  Key wanted = {owner, id}, *entry = g_hash_table_lookup(*table, &wanted);
  if (!entry) {
    entry = g_malloc0(sizeof(Key) + size);
    *entry = wanted;
    g_hash_table_add(*table, entry);
  }
  return entry + 1;
}

static Context *callee_of(Context *caller, uint64_t return_place) {
  static GHashTable *table;
  for (Context *open = caller; open; open = open->caller)
    if (open->return_place == return_place) return open; /* Recursion stays in one context. */
  if (contexts->len >= MOST_CONTEXTS) caller = contexts->pdata[0];
  Context *callee = intern(&table, caller, return_place, sizeof *callee);
  if (!callee->sites) {
    *callee = (Context){scramble(fold(caller ? caller->key : 1, return_place)), return_place, caller, g_ptr_array_new()};
    g_ptr_array_add(contexts, callee);
  }
  return callee;
}

static uint64_t site_id(uint64_t place, SiteKind kind) { return place | (uint64_t)kind << KIND_SHIFT; }

static Site *site_of(uint64_t id) {
  static GHashTable *table;
  Site *site = intern(&table, context, id, sizeof *site);
  if (!site->id) g_ptr_array_add(context->sites, site);
  site->id = id;
  return site;
}

void *trace_add_slot(Block *block, uint64_t place, SiteKind kind) {
  uint64_t id = site_id(place, kind);
  g_array_append_val(block->slots, id);
  return (void *)(uintptr_t)(block->slots->len - 1);
}

static Visit *visit_of(Block *block) {
  static GHashTable *table;
  Visit *visit = intern(&table, context, (uintptr_t)block, sizeof *visit + block->slots->len * sizeof(Site *));
  if (!visit->block) {
    if (!block->count) g_ptr_array_add(blocks_in_order, block);
    uint64_t last = g_array_index(block->instructions, uint64_t, block->instructions->len - 1);
    *visit = (Visit){.context = context, .block = block, .exit = block->exit};
    visit->successors = site_of(site_id(last, block->exit == EXIT_CONDITIONAL ? SITE_BRANCH : SITE_TARGET));
    for (guint i = 0; i < block->slots->len; i++) visit->sites[i] = site_of(g_array_index(block->slots, uint64_t, i));
  }
  return visit;
}

static G_GNUC_NO_INLINE void sample(Site *site, uint64_t value) {
  int index = site->count == 16 ? 3 : site->count == 4 ? 2 : site->count <= 2 ? (int)site->count - 1 : -1;
  if (index < 0) return;
  site->samples[index].path = scramble(path) | 1;
  site->samples[index].value = scramble(value);
}

static inline void note(Site *site, uint64_t value) {
  site->digest = fold(site->digest, value);
  if (G_UNLIKELY(++site->count <= EARLY)) sample(site, value);
}

static inline void add_successor(Site *site, uint64_t place) {
  site->total += place * place;
  site->digest = fold(site->digest, place);
  site->count++;
}

static void note_successor(uint64_t place) {
  Site *site = current->successors;
  add_successor(site, place);
  if (site->count <= EARLY) {
    sample(site, place);
    site->first_taken |= (uint64_t)(place != current->block->end) << (site->count - 1);
  }
  path = fold(path, place);
}

static void push_frame(uint64_t return_place) {
  if (depth == MOST_FRAMES) {
    depth /= 2;
    memmove(frames, frames + depth, depth * sizeof *frames);
  }
  path = fold(path, return_place);
  frames[depth++] = (Frame){return_place, path, context};
  path = fold(path, 1);
}

static bool pop_frames(uint64_t place) {
  for (unsigned at = depth; at > 0 && depth - at < DEEPEST_UNWIND; at--)
    if (frames[at - 1].return_place == place) {
      depth = at - 1;
      path = frames[depth].path;
      context = frames[depth].context;
      return true;
    }
  return false;
}

static void leave_for(uint64_t place) {
  switch (current->exit) {
    case EXIT_JUMP: break;
    case EXIT_INDIRECT_CALL: note_successor(place); /* fall through */
    case EXIT_CALL:
      push_frame(current->block->end);
      if (!current->callee) current->callee = callee_of(context, current->block->end);
      context = current->callee;
      break;
    case EXIT_RETURN: /* One that matches no call is a jump in disguise. */
      if (!pop_frames(place)) note_successor(place);
      break;
    case EXIT_REPEAT:
      note_successor(place + (repetitions << 32));
      repetitions = 0;
      break;
    default: note_successor(place);
  }
}

static inline Visit **likely_visit(Block *block) { return &current->next[block->place != current->block->end]; }

static inline bool fits(Visit *visit, Block *block) { return visit && visit->block == block && visit->context == context; }

static inline void enter(Visit *visit, Block *block) {
  current = visit;
  block->count++;
}

/* Until the first mark, only the main thread's calls are followed, so that findings have their callers. */
static void follow_calls(Block *block) {
  static Block *previous;
  if (previous && (previous->exit == EXIT_CALL || previous->exit == EXIT_INDIRECT_CALL)) push_frame(previous->end);
  if (previous && previous->exit == EXIT_RETURN) pop_frames(block->place);
  previous = block;
}

static G_GNUC_NO_INLINE void trace_any_block(unsigned thread, Block *block) {
  static GMutex lock;
  if (thread == recorded_thread) {
    leave_for(block->place);
    Visit **next = likely_visit(block);
    if (!fits(*next, block)) *next = visit_of(block);
    enter(block->latest = *next, block);
  } else if (!block->ran_unrecorded) {
    g_mutex_lock(&lock);
    if (is_recording()) {
      block->ran_unrecorded = true;
      g_ptr_array_add(unrecorded_blocks, block);
    } else if (thread == 0) {
      follow_calls(block);
    }
    g_mutex_unlock(&lock);
  }
}

void trace_block(unsigned thread, void *data) {
  Block *block = data;
  if (G_LIKELY(thread == recorded_thread)) {
    /* A warm loop, handled without a call so that no register is saved. The next visit is taken from the block where
     * it can be, since finding it from the current one makes each callback wait for the loads of the last. */
    Visit *next = block->latest;
    if (G_UNLIKELY(!next || next->context != context)) {
      next = *likely_visit(block);
      if (!fits(next, block)) return trace_any_block(thread, block);
      block->latest = next;
    }
    Site *site = current->successors;
    if (current->exit == EXIT_JUMP) return enter(next, block);
    if (G_LIKELY(current->exit <= EXIT_CONDITIONAL && site->count >= EARLY)) {
      add_successor(site, block->place);
      path = fold(path, block->place);
      return enter(next, block);
    }
  }
  trace_any_block(thread, block);
}

void trace_start(unsigned thread, Block *block) {
  contexts = g_ptr_array_new();
  blocks_in_order = g_ptr_array_new();
  unrecorded_blocks = g_ptr_array_new();
  if (thread != 0) depth = 0;
  context = callee_of(NULL, 0);
  for (unsigned i = 0; i < depth; i++) {
    frames[i].context = context;
    frames[i].path = i;
    context = callee_of(context, frames[i].return_place);
  }
  path = depth;
  enter(visit_of(block), block);
  g_atomic_int_set(&recorded_thread, thread);
}

void trace_access(unsigned thread, qemu_plugin_meminfo_t info, uint64_t address, void *slot) {
  if (G_UNLIKELY(thread != recorded_thread)) return;
  Site *site = current->sites[(uintptr_t)slot];
  site->lines = fold(site->lines, address >> 6);
  site->pages = fold(site->pages, address >> 12);
  note(site, address);
}

void trace_repetition(unsigned thread, qemu_plugin_meminfo_t info, uint64_t address, void *slot) {
  repetitions += thread == recorded_thread;
  trace_access(thread, info, address, slot);
}

void trace_value(void *slot, uint64_t value) { note(current->sites[(uintptr_t)slot], value); }
