/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "illegal.h"

#include <signal.h>

#include "outside.h"

enum { LONGEST_INSTRUCTION = 15, MOST_CAUGHT = 64 };

static GHashTable *handlers;
static GHashTable *caught; /* A row of JSON for each place. */

/* An illegal instruction ends its block. NULL if the block cannot have ended in one, as when it called raise(). */
static char *describe_last_instruction(const Block *block) {
  if (!block || !block->may_end_illegally) return NULL;
  uint64_t place = last_place(block), address = address_of_place(place);
  GString *row = g_string_new("");
  g_string_printf(row, "[%" PRIu64 ",\"", place);
  uint8_t byte;
  for (unsigned i = 0; i < LONGEST_INSTRUCTION && guest_load(address + i, &byte, 1); i++)
    g_string_append_printf(row, "%02x", byte);
  return g_string_free(g_string_append(row, "\"]"), false);
}

static void enter_handler(unsigned thread, void *unused) {
  if (outside_argument(1) != SIGILL || g_hash_table_size(caught) == MOST_CAUGHT) return;
  const Block *interrupted = trace_running_block();
  char *row = describe_last_instruction(interrupted);
  if (row) g_hash_table_insert(caught, (void *)last_place(interrupted), row);
}

void illegal_note_handler(uint64_t address) {
  if (!handlers) handlers = g_hash_table_new(NULL, NULL), caught = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  g_hash_table_add(handlers, (void *)(address & -(uint64_t)guest->shortest_instruction)); /* Less Thumb's bit. */
}

void illegal_watch(struct qemu_plugin_tb *tb) {
  if (handlers && g_hash_table_contains(handlers, (void *)qemu_plugin_tb_vaddr(tb)))
    qemu_plugin_register_vcpu_tb_exec_cb(tb, enter_handler, QEMU_PLUGIN_CB_R_REGS, NULL);
}

void illegal_describe(GString *json) {
  g_string_append(json, "\"caught\":[");
  for (GList *row = caught ? g_hash_table_get_values(caught) : NULL; row; row = row->next)
    g_string_append_printf(json, "%s%s", (char *)row->data, row->next ? "," : "");
  g_string_append_printf(json, "],\"last\":%s,", describe_last_instruction(trace_running_block()) ?: "null");
}
