/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "illegal.h"

#include <signal.h>

#include "outside.h"

enum { LONGEST_INSTRUCTION = 15, MOST_CAUGHT = 64, MOST_PROBES = 1000 };

static GHashTable *handlers;
static GHashTable *caught; /* A row of JSON for each place. */
static GString *probes;    /* Rows for the first new instructions after a handler was installed. */
static unsigned probes_left;

static char *describe(uint64_t place) {
  GString *row = g_string_new("");
  g_string_printf(row, "[%" PRIu64 ",\"", place);
  uint8_t byte;
  for (unsigned i = 0; i < LONGEST_INSTRUCTION && guest_load(address_of_place(place) + i, &byte, 1); i++)
    g_string_append_printf(row, "%02x", byte);
  return g_string_free(g_string_append(row, "\"]"), false);
}

/* An illegal instruction ends its block. NULL if the block cannot have ended in one, as when it called raise(). */
static char *describe_last_instruction(const Block *block) {
  return block && block->may_end_illegally ? describe(last_place(block)) : NULL;
}

static void enter_handler(unsigned thread, void *unused) {
  if (outside_argument(1) != SIGILL || g_hash_table_size(caught) == MOST_CAUGHT) return;
  const Block *interrupted = trace_running_block();
  char *row = describe_last_instruction(interrupted);
  if (row) g_hash_table_insert(caught, (void *)last_place(interrupted), row);
}

void illegal_note_handler(uint64_t address) {
  if (!handlers) {
    handlers = g_hash_table_new(NULL, NULL);
    caught = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    probes = g_string_new("");
  }
  if (address > (uintptr_t)SIG_IGN) probes_left = MOST_PROBES;
  g_hash_table_add(handlers, (void *)(address & -(uint64_t)guest->shortest_instruction)); /* Less Thumb's bit. */
}

void illegal_watch(struct qemu_plugin_tb *tb) {
  if (handlers && g_hash_table_contains(handlers, (void *)qemu_plugin_tb_vaddr(tb)))
    qemu_plugin_register_vcpu_tb_exec_cb(tb, enter_handler, QEMU_PLUGIN_CB_R_REGS, NULL);
}

void illegal_note_instruction(uint64_t place) {
  if (!probes_left) return;
  probes_left--;
  g_autofree char *row = describe(place);
  g_string_append_printf(probes, "%s%s", probes->len ? "," : "", row);
}

void illegal_describe(GString *json) {
  g_string_append_printf(json, "\"probes\":[%s],\"caught\":[", probes ? probes->str : "");
  for (GList *row = caught ? g_hash_table_get_values(caught) : NULL; row; row = row->next)
    g_string_append_printf(json, "%s%s", (char *)row->data, row->next ? "," : "");
  g_string_append_printf(json, "],\"last\":%s,", describe_last_instruction(trace_running_block()) ?: "null");
}
