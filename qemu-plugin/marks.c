/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "marks.h"

#include <stdio.h>

enum {
  RUNNING_ON_VALGRIND = 0x1001,
  MAKE_MEM_NOACCESS = 0x4d430000,
  MAKE_MEM_UNDEFINED = 0x4d430001,
  MAKE_MEM_DEFINED = 0x4d430002,
  MAKE_MEM_DEFINED_IF_ADDRESSABLE = 0x4d43000b,
  LONGEST_MARK = 1 << 30,
};

typedef struct {
  uint64_t address;
  Block *block;
} Request;

static MarkOptions options;
static uint64_t secret_count, first_secret, secrets_digest, sequence_digest;
static bool unreadable;

static void open_tape(Tape *tape) {
  char *content = NULL;
  gsize size = 0;
  if (tape->replace_from && !g_file_get_contents(tape->replace_from, &content, &size, NULL))
    give_up("cannot read %s", tape->replace_from);
  tape->bytes = g_byte_array_new_take((guint8 *)content, size);
}

static void use_tape(Tape *tape, uint64_t address, uint8_t *bytes, uint64_t size) {
  if (tape->save_to) {
    g_byte_array_append(tape->bytes, (uint8_t *)&size, sizeof size);
    g_byte_array_append(tape->bytes, bytes, size);
  } else if (tape->replace_from) {
    uint8_t *next = tape->bytes->data + tape->used;
    bool matches = tape->bytes->len - tape->used >= sizeof size + size && !memcmp(next, &size, sizeof size);
    if (matches && memcmp(next + sizeof size, bytes, size))
      guest_store(address, memcpy(bytes, next + sizeof size, size), size);
    tape->used = matches ? tape->used + sizeof size + size : tape->bytes->len;
  }
}

static void close_tape(Tape *tape) {
  if (tape->save_to &&
      !g_file_set_contents_full(tape->save_to, (char *)tape->bytes->data, tape->bytes->len, 0, 0600, NULL))
    give_up("cannot write %s", tape->save_to);
}

void marks_configure(MarkOptions chosen) {
  options = chosen;
  open_tape(&options.publics);
  open_tape(&options.secrets);
}

static void mark_secret(uint64_t address, uint8_t *bytes, uint64_t size) {
  if (options.mutation) {
    /* By address, so that marking the same bytes again leaves them as they are. */
    for (uint64_t i = 0; i < size; i++) bytes[i] = scramble(fold(scramble(options.mutation), address + i));
    unreadable |= !guest_store(address, bytes, size);
  }
  use_tape(&options.secrets, address, bytes, size);
  if (!secret_count++) first_secret = address;
  secrets_digest = fold_bytes(secrets_digest, bytes, size);
}

static void mark(unsigned thread, Block *block, bool is_secret, uint64_t address, uint64_t size) {
  if (!size) return;
  if (is_secret && !is_recording()) trace_start(thread, block);
  if (thread != recorded_thread) return;
  g_autofree uint8_t *bytes = size <= LONGEST_MARK ? g_malloc(size) : NULL;
  sequence_digest = fold(sequence_digest, 2 * size + is_secret);
  if (!bytes || !guest_load(address, bytes, size))
    unreadable = true;
  else if (is_secret)
    mark_secret(address, bytes, size);
  else /* Every run goes on with the first run's public values, so that what still differs comes from the secret. */
    use_tape(&options.publics, address, bytes, size);
}

static uint64_t draw_count, draws_digest;

void marks_note_draw(unsigned thread, Block *block, uint64_t address, uint8_t *bytes, uint64_t size) {
  if (!is_recording()) trace_start(thread, block);
  draw_count++;
  draws_digest = fold_bytes(draws_digest, bytes, size);
}

static void answer(unsigned thread, void *data) {
  static const char x86_preamble[] = "\x48\xc1\xc7\x03\x48\xc1\xc7\x0d\x48\xc1\xc7\x3d\x48\xc1\xc7\x33";
  static const uint32_t aarch64_preamble[] = {0x93cc0d8c, 0x93cc358c, 0x93cccd8c, 0x93ccf58c};
  Request *request = data;
  uint8_t before[16];
  struct { uint64_t code, address, size; } asked;
  if (!guest_load(request->address - sizeof before, before, sizeof before) ||
      memcmp(before, guest_is_x86 ? (void *)x86_preamble : (void *)aarch64_preamble, sizeof before) ||
      !guest_load(guest_read(guest_register(guest_is_x86 ? "rax" : "x4")), &asked, sizeof asked))
    return;

  Register result = guest_register(guest_is_x86 ? "rdx" : "x3");
  switch (asked.code) {
    case RUNNING_ON_VALGRIND: guest_write(result, 1); break;
    case MAKE_MEM_UNDEFINED:
    case MAKE_MEM_DEFINED:
    case MAKE_MEM_DEFINED_IF_ADDRESSABLE:
      mark(thread, request->block, asked.code == MAKE_MEM_UNDEFINED, asked.address, asked.size);
      /* fall through */
    case MAKE_MEM_NOACCESS: guest_write(result, -1);
  }
}

void marks_watch(struct qemu_plugin_insn *insn, Block *block) {
  Request *request = g_memdup2(&(Request){qemu_plugin_insn_vaddr(insn), block}, sizeof *request);
  qemu_plugin_register_vcpu_insn_exec_cb(insn, answer, QEMU_PLUGIN_CB_RW_REGS, request);
}

void marks_describe(GString *json) {
  close_tape(&options.publics);
  close_tape(&options.secrets);
  if (!secret_count) secret_count = draw_count, secrets_digest = draws_digest;
  /* Half of the digest tells secrets apart, and says little about one. */
  g_string_append_printf(json,
                         "\"secret_marks\":%" PRIu64 ",\"first_secret\":%" PRIu64 ",\"secrets\":%" PRIu32
                         ",\"mark_sequence\":%" PRIu64 ",\"bad_mark\":%s,",
                         secret_count, first_secret, (uint32_t)secrets_digest, sequence_digest,
                         unreadable ? "true" : "false");
}
