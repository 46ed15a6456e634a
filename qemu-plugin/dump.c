/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "dump.h"

#include <stdio.h>

#include "cpu.h"
#include "illegal.h"
#include "intercept.h"
#include "layout.h"
#include "marks.h"
#include "randomness.h"
#include "syscalls.h"
#include "threads.h"

enum { INSTRUCTIONS, CONTEXTS, SITES, IMPLIED, UNRECORDED, TABLE_COUNT };

static void add_word(GArray *table, uint64_t word) { g_array_append_val(table, word); }

static void list_instructions(GArray *table) {
  GHashTable *count_index = g_hash_table_new(NULL, NULL); /* Blocks overlap where a jump enters one in the middle. */
  for (guint b = 0; b < blocks_in_order->len; b++) {
    Block *block = blocks_in_order->pdata[b];
    for (guint i = 0; i < block->instructions->len; i++) {
      uint64_t place = g_array_index(block->instructions, uint64_t, i);
      uintptr_t index = (uintptr_t)g_hash_table_lookup(count_index, (void *)place);
      if (!index) {
        add_word(table, place);
        g_hash_table_insert(count_index, (void *)place, (void *)(index = table->len));
        add_word(table, 0);
      }
      g_array_index(table, uint64_t, index) += block->count;
    }
  }
}

static bool has_hidden_mask;

static int by_id(const void *a, const void *b) {
  uint64_t first = (*(Site **)a)->id, second = (*(Site **)b)->id;
  return (first > second) - (first < second);
}

static void list_contexts(GArray *table, GArray *sites) {
  for (guint c = 0; c < contexts->len; c++) {
    Context *context = contexts->pdata[c];
    uint64_t used = 0;
    g_ptr_array_sort(context->sites, by_id);
    context->is_allocator |= context->caller && context->caller->is_allocator;
    for (guint s = 0; s < context->sites->len && !context->is_allocator; s++) {
      Site *site = context->sites->pdata[s];
      has_hidden_mask |= site->id >> KIND_SHIFT == SITE_HIDDEN_MASK;
      if (site->count) g_array_append_vals(sites, site, sizeof *site / sizeof(uint64_t)), used++;
    }
    uint64_t row[] = {context->key, context->caller ? context->caller->key : 0, context->return_place, used};
    g_array_append_vals(table, row, G_N_ELEMENTS(row));
  }
}

void dump_write(const char *path) {
  GArray *tables[TABLE_COUNT];
  for (int t = 0; t < TABLE_COUNT; t++) tables[t] = g_array_new(false, false, sizeof(uint64_t));
  if (is_recording()) {
    list_instructions(tables[INSTRUCTIONS]);
    list_contexts(tables[CONTEXTS], tables[SITES]);
    for (guint b = 0; b < blocks_in_order->len; b++) {
      GArray *implied = ((Block *)blocks_in_order->pdata[b])->implied;
      g_array_append_vals(tables[IMPLIED], implied->data, implied->len);
    }
  }

  GString *json = g_string_new("{");
  marks_describe(json);
  secrets_describe(json);
  randomness_describe(json);
  cpu_describe(json);
  illegal_describe(json);
  syscalls_describe(json);
  intercept_describe(json);
  layout_describe(json);
  g_string_append_printf(json, "\"is_threaded\":%s,", is_threaded ? "true" : "false");
  g_string_append_printf(json, "\"has_hidden_mask\":%s,", has_hidden_mask ? "true" : "false");
  g_string_append(json, "\"tables\":[");
  for (int t = 0; t < TABLE_COUNT; t++) g_string_append_printf(json, "%s%" PRIu64, t ? "," : "", tables[t]->len * UINT64_C(8));

  FILE *file = fopen(path, "w");
  if (!file) give_up("cannot write %s: %s", path, g_strerror(errno));
  fprintf(file, "%s]}\n", json->str);
  for (int t = 0; t < TABLE_COUNT; t++) fwrite(tables[t]->data, sizeof(uint64_t), tables[t]->len, file);
  if (ferror(file) | fclose(file)) give_up("cannot write %s: %s", path, g_strerror(errno));
}
