/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "marks.h"

#include <stdio.h>

enum {
  RUNNING_ON_VALGRIND = 0x1001,
  MAKE_MEM_NOACCESS = 0x4d430000,
  MAKE_MEM_UNDEFINED = 0x4d430001,
  MAKE_MEM_DEFINED = 0x4d430002,
  SET_VBITS = 0x4d430009,
  MAKE_MEM_DEFINED_IF_ADDRESSABLE = 0x4d43000b,
  ON_BEHALF_OF_CALLER = 1, /* As in vestigia.c. */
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

/* True if it changed the bytes. */
static bool use_tape(Tape *tape, void *bytes, uint64_t size) {
  bool is_changed = false;
  if (tape->save_to) {
    g_byte_array_append(tape->bytes, (uint8_t *)&size, sizeof size);
    g_byte_array_append(tape->bytes, bytes, size);
  } else if (tape->replace_from) {
    uint8_t *next = tape->bytes->data + tape->used;
    bool matches = tape->bytes->len - tape->used >= sizeof size + size && !memcmp(next, &size, sizeof size);
    is_changed = matches && memcmp(next + sizeof size, bytes, size);
    if (is_changed) memcpy(bytes, next + sizeof size, size);
    tape->used = matches ? tape->used + sizeof size + size : tape->bytes->len;
  }
  return is_changed;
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

/* False if the mark comes before the first secret, and so means nothing. */
static bool begin_mark(unsigned thread, Block *block, bool is_secret, uint64_t size) {
  if (is_secret && !is_recording()) trace_start(thread, block);
  if (thread != recorded_thread) return false;
  sequence_digest = fold(sequence_digest, 2 * size + is_secret);
  return true;
}

/* True if the bytes are to be replaced. Every run goes on with the first run's public values, so that what still
 * differs comes from the secret. */
static bool end_mark(bool is_secret, uint64_t address, void *bytes, uint64_t size) {
  if (!is_secret) return use_tape(&options.publics, bytes, size);
  bool is_replayed = use_tape(&options.secrets, bytes, size);
  if (!secret_count++) first_secret = address;
  secrets_digest = fold_bytes(secrets_digest, bytes, size);
  return is_replayed || options.mutation;
}

typedef struct {
  uint64_t start, end;
} Range;

static GArray *shared_files; /* Where a store would change a file. */

void marks_note_mapping(uint64_t address, uint64_t size, bool is_shared_file) {
  if (!shared_files) shared_files = g_array_new(false, false, sizeof(Range));
  for (guint i = shared_files->len; i--;) {
    Range old = g_array_index(shared_files, Range, i);
    if (address <= old.start && old.end <= address + size) g_array_remove_index_fast(shared_files, i);
  }
  if (is_shared_file) g_array_append_val(shared_files, ((Range){address, address + size}));
}

static bool replace_bytes(uint64_t address, const void *bytes, uint64_t size) {
  for (guint i = 0; shared_files && i < shared_files->len; i++) {
    Range shared = g_array_index(shared_files, Range, i);
    if (address < shared.end && shared.start < address + size) return false;
  }
  return guest_store(address, bytes, size);
}

/* `mask` has a 1 for each secret bit, or is NULL if all are. */
static void mark_bits(unsigned thread, Block *block, Marker marker, bool is_secret, uint64_t address, uint64_t size,
                      const uint8_t *mask) {
  if (!size || !begin_mark(thread, block, is_secret, size)) return;
  g_autofree uint8_t *bytes = size <= LONGEST_MARK ? g_malloc(size) : NULL;
  if (!bytes || !guest_load(address, bytes, size)) {
    unreadable = true;
    return;
  }
  bool is_redundant = is_secret && secrets_are_marked(address, bytes, size);
  /* Each new byte depends on its address, so that marking the same bytes again leaves them as they are. */
  for (uint64_t i = 0; is_secret && options.mutation && i < size; i++)
    bytes[i] ^= (bytes[i] ^ scramble(fold(scramble(options.mutation), address + i))) & (mask ? mask[i] : 0xff);
  if (end_mark(is_secret, address, bytes, size) && !replace_bytes(address, bytes, size)) unreadable |= is_secret;
  if (is_secret) secrets_add(marker, address, bytes, size, is_redundant);
  else secrets_note_end(address, size);
}

void marks_bytes(unsigned thread, Block *block, Marker marker, bool is_secret, uint64_t address, uint64_t size) {
  mark_bits(thread, block, marker, is_secret, address, size, NULL);
}

/* VALGRIND_SET_VBITS. It declassifies only if it leaves no bit secret. */
static void set_bits(unsigned thread, Block *block, Marker marker, uint64_t address, uint64_t mask_address, uint64_t size) {
  if (!size) return;
  g_autofree uint8_t *mask = size <= LONGEST_MARK ? g_malloc(size) : NULL;
  if (!mask || !guest_load(mask_address, mask, size)) {
    unreadable = true;
    return;
  }
  bool is_secret = false;
  for (uint64_t i = 0; i < size; i++) is_secret |= mask[i];
  mark_bits(thread, block, marker, is_secret, address, size, mask);
}

/* We do not know a value's type, so it keeps its sign and grows no wider: a flag stays a flag, and a byte a byte. */
static uint64_t significant_bits(uint64_t value) {
  int64_t extended = guest->word_size == 4 ? (int32_t)value : (int64_t)value;
  return UINT64_MAX >> __builtin_clzll((extended < 0 ? ~extended : extended) | 1);
}

static uint64_t mutated(uint64_t value) {
  uint64_t mask = significant_bits(value);
  uint64_t bits = scramble(options.mutation) << 2 | (options.mutation & 3); /* Seeds differ in their lowest bits. */
  return (value & ~mask) | (bits & mask);
}

uint64_t marks_value(unsigned thread, Block *block, Marker marker, bool is_secret, uint64_t address, uint64_t value) {
  if (!begin_mark(thread, block, is_secret, sizeof value)) return value;
  if (is_secret && options.mutation) value = mutated(value);
  if (marker.rule == options.flipped_rule) value ^= significant_bits(value) | 0xff;
  end_mark(is_secret, 0, &value, sizeof value);
  if (is_secret) secrets_add(marker, address, (uint8_t *)&value, guest->word_size, false);
  return value;
}

static uint64_t draw_count, draws_digest;

void marks_note_draw(unsigned thread, Block *block, const uint8_t *bytes, uint64_t size) {
  if (!is_recording()) trace_start(thread, block);
  draw_count++;
  draws_digest = fold_bytes(draws_digest, bytes, size);
  secrets_add((Marker){block->place, DRAWN}, 0, bytes, size, false);
}

uint64_t marks_digest(void) { return secrets_digest; }

static bool has_preamble(uint64_t address) {
  uint8_t before[guest->request.preamble_size];
  if (!guest_load(address - sizeof before, before, sizeof before)) return false;
  for (unsigned i = 0; i < G_N_ELEMENTS(guest->request.preambles); i++)
    if (guest->request.preambles[i] && !memcmp(before, guest->request.preambles[i], sizeof before)) return true;
  return false;
}

static void answer(unsigned thread, void *data) {
  Request *request = data;
  if (!has_preamble(request->address)) return;
  uint64_t words[4], at = guest_read(guest_register(guest->request.question));
  for (unsigned i = 0; i < G_N_ELEMENTS(words); i++) words[i] = guest_load_word(at + i * guest->word_size);
  Block *block = request->block;
  Marker marker = {block->place + (request->address - address_of_place(block->place)), NO_RULE};

  Register result = guest_register(guest->request.answer);
  switch (words[0]) {
    case RUNNING_ON_VALGRIND: guest_write(result, 1); break;
    case SET_VBITS:
      set_bits(thread, block, marker, words[1], words[2], words[3]);
      guest_write(result, 1);
      break;
    case MAKE_MEM_UNDEFINED:
    case MAKE_MEM_DEFINED:
    case MAKE_MEM_DEFINED_IF_ADDRESSABLE:
      if (words[3] == ON_BEHALF_OF_CALLER && trace_return_place()) marker.place = trace_return_place() - 1;
      marks_bytes(thread, block, marker, words[0] == MAKE_MEM_UNDEFINED, words[1], words[2]);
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
  /* 32 bits are enough to tell secrets apart, and give little of a long one away. */
  g_string_append_printf(json,
                         "\"secret_marks\":%" PRIu64 ",\"first_secret\":%" PRIu64 ",\"secrets\":%" PRIu32
                         ",\"mark_sequence\":%" PRIu64 ",\"bad_mark\":%s,",
                         secret_count, first_secret, (uint32_t)secrets_digest, sequence_digest,
                         unreadable ? "true" : "false");
}
