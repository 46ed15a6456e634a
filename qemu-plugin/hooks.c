/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "hooks.h"

#include <stdio.h>
#include <unistd.h>

Rules rules;
static FILE *python;
static GHashTable *hooks_by_path, *regions_by_path;
static bool *was_used;

static void *receive_table(size_t row_size, size_t *count) {
  uint64_t rows = 0;
  bool has_count = fread(&rows, sizeof rows, 1, python);
  void *table = g_malloc0_n(rows, row_size);
  if (!has_count || fread(table, row_size, rows, python) != rows) give_up("no answer about the functions to hook");
  *count = rows;
  return table;
}

static void send_message(const char *message) {
  if (write(fileno(python), message, strlen(message) + 1) < 0) give_up("the harness closed vestigia's socket");
}

void hooks_connect(int socket) {
  python = keep_from_guest(socket);
  rules.each = receive_table(sizeof(Rule), &rules.count);
  was_used = g_new0(bool, rules.count);
  hooks_by_path = g_hash_table_new(NULL, NULL);
  regions_by_path = g_hash_table_new(NULL, NULL);
}

/* A table about an object, which stays empty where there is no file or nobody to ask. */
static void *ask(const char *question, const char *path, size_t row_size, size_t *count) {
  if (*path != '/' || is_forked_child) return NULL;
  g_autofree char *message = g_strconcat(question, path, NULL);
  send_message(message);
  return receive_table(row_size, count);
}

Region hooks_region_at(const char *path, uint64_t offset) {
  struct { size_t count; const uint64_t *rows; } *all = g_hash_table_lookup(regions_by_path, path);
  if (!all) {
    g_hash_table_insert(regions_by_path, (char *)path, all = g_malloc0(sizeof *all));
    all->rows = ask("f", path, sizeof *all->rows, &all->count);
  }
  size_t low = 0, high = all->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (all->rows[middle] / 2 <= offset) low = middle + 1;
    else high = middle;
  }
  if (!low) return (Region){0};
  const uint64_t *row = &all->rows[low - 1];
  return *row % 2 ? (Region){NULL, true} : (Region){row, *row / 2 == offset};
}

Hooks hooks_at(const char *path, uint64_t offset) {
  Hooks found = {0}, *all = g_hash_table_lookup(hooks_by_path, path);
  if (!all) {
    g_hash_table_insert(hooks_by_path, (char *)path, all = g_new0(Hooks, 1));
    all->each = ask("?", path, sizeof(Hook), &all->count);
  }
  for (const Hook *hook = all->each; hook < all->each + all->count; hook++)
    if (hook->offset == offset && !found.count++) found.each = hook;
  return found;
}

void hooks_note_use(const Rule *rule) {
  size_t index = rule - rules.each;
  if (was_used[index] || is_forked_child) return;
  was_used[index] = true;
  g_autofree char *message = g_strdup_printf("!%zu", index);
  send_message(message);
}
