/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The hot path: one callback per block, and one per access whose address is not implied by another's. */
#define _GNU_SOURCE
#include "trace.h"

#include <unistd.h>

#include "heap.h"
#include "secrets.h"
#include "threads.h"

/* Keeps a function out of its callers, whose usual path then takes no jump. */
#define SELDOM __attribute__((noinline, cold))

enum {
  EARLY = 64,              /* A site's first executions, of which more is kept than their digest. */
  MOST_CONTEXTS = 1 << 18, /* Past this, new contexts remember only their last call. */
  MOST_FRAMES = 1 << 16,   /* Frames that longjmp or an exception abandons would otherwise pile up. */
  DEEPEST_UNWIND = 1 << 10,
};

/* A block as it runs in one calling context, with the sites that its instructions have there. */
typedef struct Visit {
  Context *context, *callee;
  Block *block;
  Exit exit; /* The block's. */
  struct Visit *next[2]; /* Where it last fell through to, and last jumped to. */
  Site *successors;
  Site *sites[];
} Visit;

typedef struct {
  uint64_t return_place, path;
  Context *context;
} Frame;

/* Where one thread is. */
typedef struct {
  Visit *current; /* NULL until it runs after the first mark. */
  Context *context;
  /* A digest of the branches taken in the functions that have not yet returned. A callee's are dropped when it returns,
   * so two runs that diverged inside it have equal paths again afterwards. */
  uint64_t path;
  uint64_t repetitions; /* The accesses of the string instruction that is running. */
  Block *previous;      /* The block that ran last, until the first mark. */
  Frame *frames;
  unsigned depth, capacity;
} Position;

GPtrArray *contexts, *blocks_in_order;
unsigned recorded_thread = UINT_MAX;

static unsigned only_thread = UINT_MAX; /* The recorded thread, unless the guest has had others. */
static unsigned fast_thread = UINT_MAX; /* The recorded thread, unless its accesses need more than their digests. */
static bool reports_accesses, is_relative;
static Position now;                    /* Of the thread whose turn it is. */

static void set_recorded_thread(unsigned thread) {
  recorded_thread = thread;
  fast_thread = reports_accesses || is_relative ? UINT_MAX : thread;
}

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
  Site *site = intern(&table, now.context, id, sizeof *site);
  if (!site->id) g_ptr_array_add(now.context->sites, site);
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
  Visit *visit = intern(&table, now.context, (uintptr_t)block, sizeof *visit + block->slots->len * sizeof(Site *));
  if (!visit->block) {
    if (!block->count) g_ptr_array_add(blocks_in_order, block);
    *visit = (Visit){.context = now.context, .block = block, .exit = block->exit};
    bool is_branch = block->exit == EXIT_CONDITIONAL || block->exit >= EXIT_CONDITIONAL_CALL;
    visit->successors = site_of(site_id(last_place(block), is_branch ? SITE_BRANCH : SITE_TARGET));
    for (guint i = 0; i < block->slots->len; i++) visit->sites[i] = site_of(g_array_index(block->slots, uint64_t, i));
  }
  return visit;
}

static SELDOM void sample(Site *site, uint64_t value) {
  int index = site->count == 16 ? 3 : site->count == 4 ? 2 : site->count <= 2 ? (int)site->count - 1 : -1;
  if (index < 0) return;
  site->samples[index].path = scramble(now.path) | 1;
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
  Site *site = now.current->successors;
  add_successor(site, place);
  if (site->count <= EARLY) {
    sample(site, place);
    site->first_taken |= (uint64_t)(place != now.current->block->end) << (site->count - 1);
  }
  now.path = fold(now.path, place);
}

static void push_frame(uint64_t return_place) {
  if (now.depth == MOST_FRAMES) {
    now.depth /= 2;
    memmove(now.frames, now.frames + now.depth, now.depth * sizeof *now.frames);
  }
  if (now.depth == now.capacity) now.frames = g_renew(Frame, now.frames, now.capacity = MAX(2 * now.capacity, 64));
  now.path = fold(now.path, return_place);
  now.frames[now.depth++] = (Frame){return_place, now.path, now.context};
  now.path = fold(now.path, 1);
}

static bool is_tail_call(const Block *from, const Block *to) {
  if (from->exit > EXIT_JUMP || !from->last.function || !now.depth) return false;
  return from->object != to->object || (to->first.is_entry && to->first.function != from->last.function);
}

/* A function that ends in a jump would vanish from the callers, so the jump gets a frame, which the next return pops
 * with its own. In a cycle of such jumps, the frame of the last round is replaced. Returns the frame's place. */
static uint64_t push_tail_call(const Block *from) {
  uint64_t place = from->end | TAIL_CALL;
  for (unsigned at = now.depth; at && now.frames[at - 1].return_place & TAIL_CALL; at--)
    if (now.frames[at - 1].return_place == place) now.depth = at - 1;
  push_frame(place);
  return place;
}

static bool pop_frames(uint64_t place) {
  for (unsigned at = now.depth; at > 0 && now.depth - at < DEEPEST_UNWIND; at--)
    if (now.frames[at - 1].return_place == place) {
      now.depth = at - 1;
      now.path = now.frames[now.depth].path;
      now.context = now.frames[now.depth].context;
      return true;
    }
  return false;
}

static void enter_callee(Visit *caller, uint64_t return_place) {
  if (!caller->callee) caller->callee = callee_of(now.context, return_place);
  now.context = caller->callee;
}

static void call_from(Visit *caller) {
  push_frame(caller->block->end);
  enter_callee(caller, caller->block->end);
}

static void leave_for(const Block *next) {
  switch (now.current->block->exit) {
    case EXIT_JUMP: break;
    case EXIT_INDIRECT_CALL: note_successor(next->place); /* fall through */
    case EXIT_CALL: call_from(now.current); break;
    case EXIT_RETURN: /* A return that matches no call, as in a retpoline, is an indirect jump. */
      if (!pop_frames(next->place)) note_successor(next->place);
      break;
    case EXIT_CONDITIONAL_CALL:
      note_successor(next->place);
      if (next->place != now.current->block->end) call_from(now.current);
      break;
    case EXIT_CONDITIONAL_RETURN:
      note_successor(next->place == now.current->block->end ? next->place : 0);
      if (next->place != now.current->block->end) pop_frames(next->place);
      break;
    case EXIT_REPEAT:
      note_successor(next->place + (now.repetitions << 32));
      now.repetitions = 0;
      break;
    default: note_successor(next->place);
  }
  if (is_tail_call(now.current->block, next)) enter_callee(now.current, push_tail_call(now.current->block));
}

static inline Visit **likely_visit(Block *block) { return &now.current->next[block->place != now.current->block->end]; }

static inline bool fits(Visit *visit, Block *block) { return visit && visit->block == block && visit->context == now.context; }

static inline void enter(Visit *visit, Block *block) {
  now.current = visit;
  block->count++;
}

/* Until the first mark only calls are followed, so that findings have their callers. */
static void follow_calls(Block *block) {
  Block *previous = now.previous;
  now.previous = block;
  if (!previous) return;
  Exit exit = previous->exit;
  if (exit >= EXIT_CONDITIONAL_CALL && block->place == previous->end) return;
  if (exit == EXIT_CALL || exit == EXIT_INDIRECT_CALL || exit == EXIT_CONDITIONAL_CALL)
    push_frame(previous->end);
  else if (is_tail_call(previous, block))
    push_tail_call(previous);
  else if (exit == EXIT_RETURN || exit == EXIT_CONDITIONAL_RETURN)
    pop_frames(block->place);
}

static void start_thread_at(Block *block) {
  now.context = callee_of(NULL, 0);
  for (unsigned i = 0; i < now.depth; i++) {
    now.frames[i].context = now.context;
    now.frames[i].path = i;
    now.context = callee_of(now.context, now.frames[i].return_place);
  }
  now.path = now.depth;
  enter(visit_of(block), block);
}

static void switch_to(unsigned thread) {
  static Position first, *active = &first;
  static __thread Position *own;
  if (!own) own = gettid() == getpid() ? &first : g_new0(Position, 1);
  if (own == active) return;
  *active = now;
  now = *(active = own);
  if (is_recording()) set_recorded_thread(thread);
}

static G_GNUC_NO_INLINE void trace_any_block(unsigned thread, Block *block) {
  if (is_threaded) {
    if (!threads_wait_for_turn()) return;
    switch_to(thread);
  }
  if (now.current) {
    leave_for(block);
    Visit **next = likely_visit(block);
    if (!fits(*next, block)) *next = visit_of(block);
    enter(block->latest = *next, block);
  } else {
    follow_calls(block);
    if (is_recording()) start_thread_at(block);
  }
}

void trace_entry(unsigned thread, void *block) { trace_any_block(thread, block); }

void trace_block(unsigned thread, void *data) {
  Block *block = data;
  if (G_LIKELY(thread == only_thread)) {
    /* The common case is a jump or branch that has run often, between blocks of one function. It calls nothing, so that
     * the compiler saves no register. The next visit is looked up in the block first: going through the current visit
     * would make each callback wait for the previous callback's loads. */
    Visit *next = block->latest;
    if (G_UNLIKELY(!next || next->context != now.context)) {
      next = *likely_visit(block);
      if (!fits(next, block)) return trace_any_block(thread, block);
      block->latest = next;
    }
    Site *site = now.current->successors;
    if (now.current->exit == EXIT_JUMP) return enter(next, block);
    if (G_LIKELY(now.current->exit <= EXIT_CONDITIONAL && site->count >= EARLY)) {
      add_successor(site, block->place);
      now.path = fold(now.path, block->place);
      return enter(next, block);
    }
  }
  trace_any_block(thread, block);
}

void trace_start(unsigned thread, Block *block) {
  if (threads_have_ended()) return;
  contexts = g_ptr_array_new();
  blocks_in_order = g_ptr_array_new();
  start_thread_at(block);
  threads_restart_quantum();
  set_recorded_thread(thread);
  if (!is_threaded) only_thread = thread;
}

uint64_t trace_return_place(void) { return now.depth ? now.frames[now.depth - 1].return_place & ~TAIL_CALL : 0; }

uint64_t trace_callers_digest(void) {
  uint64_t digest = 0;
  for (unsigned i = 0; i < now.depth; i++) digest = fold(digest, now.frames[i].return_place);
  return digest;
}

const Block *trace_running_block(void) { return now.current ? now.current->block : now.previous; }

Context *trace_context(void) { return now.context; }

void trace_report_accesses(bool is_wanted) {
  reports_accesses = is_wanted;
  set_recorded_thread(recorded_thread);
}

void trace_relative_to_heap(void) { is_relative = true; }

void trace_stop(void) { set_recorded_thread(UINT_MAX); }

void trace_leave_fast_path(void) { only_thread = UINT_MAX; }

static inline void note_address(void *slot, uint64_t address) {
  Site *site = now.current->sites[(uintptr_t)slot];
  site->lines = fold(site->lines, address >> 6);
  site->pages = fold(site->pages, address >> 12);
  note(site, address);
}

void trace_address(void *slot, uint64_t address) {
  if (!is_relative) return note_address(slot, address);
  Site *site = now.current->sites[(uintptr_t)slot];
  uint64_t relative = heap_relative(address);
  site->address_sum += relative;
  site->heap_count += relative != address;
  note(site, relative);
}

static SELDOM void trace_any_access(unsigned thread, qemu_plugin_meminfo_t info, uint64_t address, void *slot) {
  if (thread != recorded_thread) return;
  secrets_note_access(info, address);
  trace_address(slot, address);
}

void trace_access(unsigned thread, qemu_plugin_meminfo_t info, uint64_t address, void *slot) {
  if (G_LIKELY(thread == fast_thread)) note_address(slot, address);
  else trace_any_access(thread, info, address, slot);
}

void trace_repetition(unsigned thread, qemu_plugin_meminfo_t info, uint64_t address, void *slot) {
  now.repetitions += thread == recorded_thread;
  trace_access(thread, info, address, slot);
}

void trace_value(void *slot, uint64_t value) { note(now.current->sites[(uintptr_t)slot], value); }

void trace_detail(void *slot, uint64_t value) {
  Site *site = now.current->sites[(uintptr_t)slot];
  site->digest = fold(site->digest, value);
}
