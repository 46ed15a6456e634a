/* SPDX-License-Identifier: GPL-2.0-or-later */
#define _GNU_SOURCE
#include "guest.h"

#include <fcntl.h>
#include <unistd.h>

enum { BEYOND_THE_GUESTS = 900 };

bool is_forked_child;

static GHashTable *registers;

void give_up(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "\nqemu-plugin: %s\n", g_strdup_vprintf(format, arguments));
  _exit(1);
}

FILE *keep_from_guest(int socket) {
  FILE *stream = fdopen(fcntl(socket, F_DUPFD_CLOEXEC, BEYOND_THE_GUESTS), "r");
  if (!stream) give_up("cannot keep vestigia's socket");
  close(socket);
  return stream;
}

void guest_list_registers(void) {
  if (registers) return;
  registers = g_hash_table_new(g_str_hash, g_str_equal);
  GArray *all = qemu_plugin_get_registers();
  for (guint i = 0; i < all->len; i++) {
    qemu_plugin_reg_descriptor *reg = &g_array_index(all, qemu_plugin_reg_descriptor, i);
    g_hash_table_insert(registers, (char *)reg->name, reg->handle);
  }
}

bool guest_has_register(const char *name) { return g_hash_table_contains(registers, name); }

Register guest_register(const char *name) { return g_hash_table_lookup(registers, name); }

static GByteArray *buffer_of(const void *bytes, size_t size) {
  static __thread GByteArray *buffer;
  if (!buffer) buffer = g_byte_array_sized_new(256);
  buffer->len = 0;
  return size ? g_byte_array_append(buffer, bytes, size) : buffer;
}

const GByteArray *guest_read_bytes(Register reg) {
  GByteArray *buffer = buffer_of(NULL, 0);
  qemu_plugin_read_register(reg, buffer);
  if (!buffer->len) give_up("QEMU did not read a register");
  return buffer;
}

uint64_t guest_read(Register reg) {
  uint64_t value = 0;
  const GByteArray *bytes = guest_read_bytes(reg);
  memcpy(&value, bytes->data, MIN(bytes->len, sizeof value));
  return value;
}

void guest_write(Register reg, uint64_t value) {
  if (qemu_plugin_write_register(reg, buffer_of(&value, sizeof value)) < 1) give_up("QEMU did not write a register");
}

bool guest_load(uint64_t address, void *bytes, size_t size) {
  GByteArray *buffer = buffer_of(NULL, 0);
  if (!qemu_plugin_read_memory_vaddr(address, buffer, size)) return false;
  memcpy(bytes, buffer->data, size);
  return true;
}

uint64_t guest_load_word(uint64_t address) {
  uint64_t word = 0;
  guest_load(address, &word, guest->word_size);
  return word;
}

bool guest_store(uint64_t address, const void *bytes, size_t size) {
  return qemu_plugin_write_memory_vaddr(address, buffer_of(bytes, size));
}

uint64_t fold_bytes(uint64_t digest, const uint8_t *bytes, size_t size) {
  for (size_t at = 0; at < size; at += 8) {
    uint64_t word = 0;
    memcpy(&word, bytes + at, MIN(size - at, 8));
    digest = scramble(digest ^ word) + 1;
  }
  return digest;
}
