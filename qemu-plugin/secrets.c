/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "secrets.h"

enum {
  MOST_SPANS = 64,    /* Of one mark. Beyond that the oldest is forgotten, which at worst leaves the mark unread. */
  MOST_RECENT = 16,   /* How many marks are remembered with their bytes, */
  LONGEST_RECENT = 1 << 16, /* and how long these may be. */
  /* After a new mark, every access of so many new blocks is watched, since the function that marks a local or a global
   * variable often reads it in a way that has no callback. It spares most harnesses the second run. */
  WATCHED_BLOCKS = 4,
  /* A loop may mark several keys in one place, so the first of them get digests of their own. Shorter values do not,
   * since they may be flags or counts that agree by chance. */
  MOST_KEYS = 64,
  SHORTEST_KEY = 16,
};

typedef enum { UNREAD, READ, REDUNDANT, WIPED, IN_REGISTER } Use; /* As differential/dump.py names them. */

typedef struct {
  uint64_t start, end, digest;
} Span;

/* All the marks that one instruction made through one chain of callers, or that one rule made. */
typedef struct {
  uint64_t key, digest;
  Marker marker;
  Use use;
  const Context *function; /* The one that has the mark in its source. */
  GArray *keys;            /* Their digests. */
  GArray *unread;          /* Spans of marked bytes that have been neither read nor overwritten. */
} Mark;

static GHashTable *marks_by_key;
static GPtrArray *marks, *waiting; /* All in their order, and those that have unread spans. */
static Span bounds;                /* Of all unread spans. */
static bool sees_every_access;
static uint64_t stores_digest;
static unsigned blocks_to_watch = WATCHED_BLOCKS;
static struct { Span span; uint8_t *bytes; } recent[MOST_RECENT];

static bool overlap(Span a, Span b) { return a.start < b.end && b.start < a.end; }

static void add_span(Mark *mark, Span span) {
  if (span.start >= span.end) return;
  if (mark->unread->len >= MOST_SPANS) g_array_remove_index(mark->unread, 0);
  g_array_append_val(mark->unread, span);
}

static void update_waiting(void) {
  bounds = (Span){UINT64_MAX, 0};
  for (guint m = waiting->len; m--;) {
    GArray *unread = ((Mark *)waiting->pdata[m])->unread;
    if (!unread->len) g_ptr_array_remove_index_fast(waiting, m);
    for (Span *span = (Span *)unread->data, *end = span + unread->len; span < end; span++)
      bounds = (Span){MIN(bounds.start, span->start), MAX(bounds.end, span->end)};
  }
  trace_report_accesses(waiting->len && !sees_every_access);
}

static bool is_unchanged(Span span) {
  g_autofree uint8_t *bytes = g_malloc(span.end - span.start);
  return guest_load(span.start, bytes, span.end - span.start) && fold_bytes(0, bytes, span.end - span.start) == span.digest;
}

static bool is_running(const Context *function) {
  const Context *open = trace_context();
  while (open && open != function) open = open->caller;
  return open;
}

/* False if the access missed the mark. Where stores may have gone unseen, a load counts only if the whole span still
 * has its bytes, and any other access leaves the question to the second run. */
static bool settle(Mark *mark, Span access, bool is_store) {
  Span touched[MOST_SPANS];
  unsigned count = 0;
  for (guint i = mark->unread->len; i--;)
    if (overlap(g_array_index(mark->unread, Span, i), access)) {
      touched[count++] = g_array_index(mark->unread, Span, i);
      g_array_remove_index(mark->unread, i);
    }
  for (Span *span = touched; span < touched + count; span++) {
    if (!is_store && (sees_every_access || is_unchanged(*span))) {
      mark->use = READ;
      g_array_set_size(mark->unread, 0);
      break;
    }
    if (!sees_every_access) continue;
    add_span(mark, (Span){span->start, access.start});
    add_span(mark, (Span){access.end, span->end});
  }
  bool is_overwritten = count && sees_every_access && mark->use == UNREAD && !mark->unread->len;
  if (is_overwritten && is_running(mark->function)) mark->use = WIPED;
  return count;
}

static void note_span(Span access, bool is_store) {
  if (!overlap(bounds, access)) return;
  bool has_changed = false;
  for (guint m = 0; m < waiting->len; m++) has_changed |= settle(waiting->pdata[m], access, is_store);
  if (has_changed) update_waiting();
}

void secrets_note_access(qemu_plugin_meminfo_t info, uint64_t address) {
  if (address < bounds.end)
    note_span((Span){address, address + (1u << qemu_plugin_mem_size_shift(info))}, qemu_plugin_mem_is_store(info));
}

void secrets_note_end(uint64_t address, uint64_t size) {
  Span ended = {address, address + size};
  for (unsigned i = 0; i < MOST_RECENT; i++)
    if (overlap(recent[i].span, ended)) recent[i].span = (Span){0};
  note_span(ended, true);
}

static void note_any_access(unsigned thread, qemu_plugin_meminfo_t info, uint64_t address, void *unused) {
  if (thread != recorded_thread) return;
  secrets_note_access(info, address);
  if (!sees_every_access || !qemu_plugin_mem_is_store(info)) return;
  qemu_plugin_mem_value value = qemu_plugin_mem_get_value(info);
  stores_digest = fold_bytes(stores_digest, (uint8_t *)&value.data, 1u << qemu_plugin_mem_size_shift(info));
}

void secrets_watch_every_access(void) { sees_every_access = true; }

bool secrets_want_block(void) { return sees_every_access || (bounds.end && blocks_to_watch && blocks_to_watch--); }

void secrets_watch(struct qemu_plugin_insn *insn) {
  qemu_plugin_register_vcpu_mem_cb(insn, note_any_access, QEMU_PLUGIN_CB_NO_REGS, QEMU_PLUGIN_MEM_RW, NULL);
}

bool secrets_are_marked(uint64_t address, const uint8_t *bytes, uint64_t size) {
  for (unsigned i = 0; i < MOST_RECENT; i++) {
    Span span = recent[i].span;
    if (span.start <= address && address + size <= span.end && !memcmp(recent[i].bytes + (address - span.start), bytes, size))
      return true;
  }
  return false;
}

static void remember(uint64_t address, const uint8_t *bytes, uint64_t size) {
  static unsigned count;
  unsigned oldest = count++ % MOST_RECENT;
  g_free(recent[oldest].bytes);
  recent[oldest].span = (Span){address, address + size};
  recent[oldest].bytes = g_memdup2(bytes, size);
}

static Mark *mark_of(Marker marker) {
  if (!marks) marks = g_ptr_array_new(), waiting = g_ptr_array_new(), marks_by_key = g_hash_table_new(NULL, NULL);
  const Context *context = trace_context();
  uint64_t key = scramble(marker.rule == NO_RULE ? context->key + marker.place : (uint64_t)marker.rule);
  Mark *mark = g_hash_table_lookup(marks_by_key, (void *)key);
  if (mark) return mark;
  mark = g_memdup2(&(Mark){key, .marker = marker, .unread = g_array_new(false, false, sizeof(Span))}, sizeof *mark);
  mark->keys = g_array_new(false, false, sizeof(uint32_t));
  bool is_for_caller = marker.place + 1 == (context->return_place & ~TAIL_CALL); /* As by vestigia_secret. */
  if (marker.rule == NO_RULE) mark->function = is_for_caller ? context->caller : context;
  g_hash_table_insert(marks_by_key, (void *)key, mark);
  g_ptr_array_add(marks, mark);
  blocks_to_watch = WATCHED_BLOCKS;
  return mark;
}

void secrets_add(Marker marker, uint64_t address, const uint8_t *bytes, uint64_t size, bool is_redundant) {
  Mark *mark = mark_of(marker);
  uint64_t digest = fold_bytes(0, bytes, size);
  bool is_new = !mark->digest;
  mark->digest = scramble(mark->digest ^ digest) + 1;
  if (marker.rule == NO_RULE && size >= SHORTEST_KEY && mark->keys->len < MOST_KEYS)
    g_array_append_vals(mark->keys, &(uint32_t){digest}, 1);
  if (!address) mark->use = marker.rule == DRAWN ? READ : IN_REGISTER;
  if (address && !is_redundant && size <= LONGEST_RECENT) remember(address, bytes, size);
  if (!address || mark->use == READ) return;
  if (is_redundant && marker.rule == NO_RULE) {
    if (is_new) mark->use = REDUNDANT;
    return;
  }
  if (mark->use == REDUNDANT) mark->use = UNREAD;
  if (!mark->unread->len) g_ptr_array_add(waiting, mark);
  add_span(mark, (Span){address, address + size, digest});
  update_waiting();
}

void secrets_describe(GString *json) {
  g_string_append_printf(json, "\"stores\":%" PRIu64 ",\"marks\":[", stores_digest);
  for (guint i = 0; marks && i < marks->len; i++) {
    const Mark *mark = marks->pdata[i];
    g_string_append_printf(json, "%s[%" PRIu64 ",%" PRIu64 ",%d,%d,[%" PRIu32, i ? "," : "", mark->key,
                           mark->marker.place, mark->marker.rule, mark->use, (uint32_t)mark->digest);
    for (guint k = 0; k < mark->keys->len; k++)
      g_string_append_printf(json, ",%" PRIu32, g_array_index(mark->keys, uint32_t, k));
    g_string_append(json, "]]");
  }
  g_string_append(json, "],");
}
