/* SPDX-License-Identifier: GPL-2.0-or-later */
#define _GNU_SOURCE
#include "world.h"

#include <elf.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "cpu.h"
#include "layout.h"
#include "marks.h"
#include "outside.h"
#include "randomness.h"

enum {
  FIXED_PID = 0x3ffffd37, /* Above any real one, so that it names no other process. */
  FIXED_DATE = 1700000000,
  LAST_ERROR = 4095,
  LONGEST_QUESTION = 5, /* In bytes of code. */
};

typedef struct {
  Decoded decoded;
  uint64_t next;
} Question;

/* Per thread, so that the recorded thread's values do not depend on how the others are scheduled. */
static __thread struct {
  const Question *question;
  Syscall syscall;
  unsigned time_size;
  uint64_t arguments[6];
} thread_state;

static uint64_t ticks; /* Threads take turns, so they can share a clock. */
static GArray *real_ids; /* Of the threads, in order of creation. */
static unsigned forks;
static uint64_t entry_stack;

static Register argument_register(unsigned index) { return guest_register(guest->syscall.arguments[index]); }

static Register result_register(void) { return guest_register(guest->result); }

/* The guest's first thread has the id FIXED_PID, its parent the next, and further threads those below. */
static uint64_t fixed_id(uint64_t real) {
  for (guint i = real_ids->len; i--;)
    if (g_array_index(real_ids, pid_t, i) == (pid_t)real) return FIXED_PID - i;
  return real;
}

/* Puts the real ids in the arguments that held fixed ones, so that raise() and pthread_kill() work, or else puts the
 * fixed ones back. */
static void swap_ids(bool to_real) {
  unsigned count = thread_state.syscall == TGKILL || thread_state.syscall == TGSIGQUEUEINFO ? 2 : 1;
  for (unsigned i = 0; i < count; i++) {
    uint64_t index = FIXED_PID - thread_state.arguments[i];
    if (index >= real_ids->len || (!to_real && argument_register(i) == result_register())) continue;
    guest_write(argument_register(i), to_real ? g_array_index(real_ids, pid_t, index) : thread_state.arguments[i]);
  }
}

/* glibc keeps the id that the kernel stores for it, and from 2.39 spells it out, to name the thread's stack. */
static uint64_t note_thread(pid_t real) {
  g_array_append_val(real_ids, real);
  pid_t fixed = fixed_id(real);
  if (thread_state.arguments[0] & CLONE_PARENT_SETTID) guest_store(thread_state.arguments[2], &fixed, sizeof fixed);
  return fixed;
}

static const Rule *mapped_secret_file(void) {
  const uint64_t *arguments = thread_state.arguments;
  return thread_state.syscall == MMAP && !(arguments[3] & MAP_ANONYMOUS) ? outside_file(arguments[4]) : NULL;
}

static void before_syscall(void) {
  int64_t number = guest_read(guest_register(guest->syscall.number));
  thread_state.syscall = syscall_of(number);
  thread_state.time_size = syscall_time_size(number);
  for (unsigned i = 0; i < G_N_ELEMENTS(thread_state.arguments); i++)
    thread_state.arguments[i] = guest_read(argument_register(i));
  swap_ids(true);
  /* The bytes that replace a secret must not reach its file. */
  if (mapped_secret_file()) guest_write(argument_register(3), (thread_state.arguments[3] & ~MAP_TYPE) | MAP_PRIVATE);
}

static bool is_random_device(int descriptor) {
  struct stat status;
  return !fstat(descriptor, &status) && S_ISCHR(status.st_mode) &&
         (status.st_rdev == makedev(1, 8) || status.st_rdev == makedev(1, 9));
}

/* Each reading is a millisecond later, so that a loop which waits for the clock ends. */
static void store_time(uint64_t address, uint64_t parts_per_millisecond) {
  uint64_t now = ++ticks, time[2] = {FIXED_DATE + now / 1000, now % 1000 * parts_per_millisecond};
  for (unsigned i = 0; address && i < 2; i++)
    guest_store(address + i * thread_state.time_size, &time[i], thread_state.time_size);
}

int64_t world_duration(uint64_t address, bool is_absolute) {
  int64_t time[2] = {0};
  for (unsigned i = 0; i < 2; i++) guest_load(address + i * thread_state.time_size, &time[i], thread_state.time_size);
  int64_t microseconds = CLAMP(time[0], 0, UINT32_MAX) * 1000000 + time[1] / 1000;
  return MAX(microseconds - (is_absolute ? FIXED_DATE * INT64_C(1000000) + (int64_t)ticks * 1000 : 0), 0);
}

static void store_zeros(uint64_t address, size_t size) {
  static const uint8_t zeros[144];
  if (address) guest_store(address, zeros, size);
}

static void note_read(unsigned thread, Block *block, int descriptor, uint64_t address, uint64_t size) {
  const Rule *secret_file = outside_file(descriptor);
  if (secret_file) outside_mark_file(secret_file, thread, block, address, size);
  else if (is_random_device(descriptor)) randomness_replace(thread, block, address, size, 0);
}

static void note_mapping(unsigned thread, Block *block, uint64_t address) {
  const uint64_t *arguments = thread_state.arguments, offset = arguments[5] * guest->syscall.map_offset_unit;
  const Rule *secret_file = mapped_secret_file();
  layout_may_have_changed();
  marks_note_mapping(address, arguments[1], !secret_file && arguments[3] & MAP_SHARED && !(arguments[3] & MAP_ANONYMOUS));
  if (secret_file && arguments[2] & PROT_READ && offset < secret_file->size)
    outside_mark_file(secret_file, thread, block, address, MIN(arguments[1], secret_file->size - offset));
}

static void after_syscall(unsigned thread, Block *block) {
  const uint64_t *arguments = thread_state.arguments, word = guest->word_size;
  uint64_t result = guest_read(result_register()), replaced = result;
  swap_ids(false);
  if (mapped_secret_file()) guest_write(argument_register(3), arguments[3]);
  if (result >= (word == 4 ? (uint32_t)-LAST_ERROR : (uint64_t)-LAST_ERROR)) return;
  switch (thread_state.syscall) {
    case READ: case PREAD: note_read(thread, block, arguments[0], arguments[1], result); break;
    case READV: case PREADV: case PREADV2:
      for (uint64_t left = result, i = 0; left && i < arguments[2]; i++) {
        uint64_t vector = arguments[1] + 2 * word * i, size = MIN(left, guest_load_word(vector + word));
        note_read(thread, block, arguments[0], guest_load_word(vector), size);
        left -= size;
      }
      break;
    case GETRANDOM: randomness_replace(thread, block, arguments[0], result, arguments[2]); break;
    case CLOCK_GETTIME: store_time(arguments[1], 1000000); break;
    case GETTIMEOFDAY: store_time(arguments[0], 1000); break;
    case TIME:
      replaced = FIXED_DATE + ++ticks / 1000;
      if (arguments[0]) guest_store(arguments[0], &replaced, word);
      break;
    case TIMES: store_zeros(arguments[0], 4 * word), replaced = ++ticks; break;
    case GETRUSAGE: store_zeros(arguments[1], 18 * word); break;
    case GETCPU: store_zeros(arguments[0], 4), store_zeros(arguments[1], 4); break;
    case GETPID: case GETTID: replaced = fixed_id(result); break;
    case GETPPID: replaced = fixed_id(result) == FIXED_PID ? FIXED_PID : FIXED_PID + 1; break;
    case CLONE:
      if (arguments[0] & CLONE_THREAD) replaced = note_thread(result);
      else forks++;
      break;
    case FORK: case VFORK: forks++; break;
    case OPEN: cpu_note_opening(arguments[0], result); break;
    case OPENAT: cpu_note_opening(arguments[1], result); break;
    case HWPROBE: cpu_answer_hwprobe(arguments[0], arguments[1]); break;
    case MMAP: note_mapping(thread, block, result); break;
    default: break;
  }
  if (replaced != result) guest_write(result_register(), replaced);
}

static void before(unsigned thread, void *data) {
  thread_state.question = data;
  if (thread_state.question->decoded.role == ROLE_SYSCALL) before_syscall();
  if (thread_state.question->decoded.role >= ROLE_CPUID) cpu_hear(&thread_state.question->decoded);
}

typedef struct {
  uint64_t address;
  Block *block;
} Successor;

static void after(unsigned thread, void *data) {
  const Successor *successor = data;
  const Question *question = thread_state.question;
  thread_state.question = NULL;
  if (!question || question->next != successor->address) return;
  const Decoded *decoded = &question->decoded;
  if (decoded->role == ROLE_SYSCALL) {
    after_syscall(thread, successor->block);
  } else if (decoded->role >= ROLE_CPUID) {
    cpu_answer(decoded);
  } else {
    uint64_t count = decoded->role == ROLE_COUNTER ? ++ticks * 1000 : 0;
    uint64_t parts[3] = {decoded->operand_count > 1 ? (uint32_t)count : count, count >> 32, 0};
    for (unsigned i = 0; i < decoded->operand_count; i++) guest_write(decoded->operands[i].reg, parts[i]);
  }
}

static void at_entry(unsigned thread, void *unused) {
  if (real_ids) return;
  real_ids = g_array_new(false, false, sizeof(pid_t));
  g_array_append_val(real_ids, (pid_t){getpid()});
  entry_stack = guest_read(guest_register(guest->stack_pointer));
  if (guest->has_cpuid) return;
  /* The auxiliary vector follows the argument count, the arguments and the environment. */
  uint64_t word = guest->word_size, at = entry_stack + word;
  for (int ends = 0; ends < 2; at += word) ends += !guest_load_word(at);
  for (uint64_t type; (type = guest_load_word(at)) != AT_NULL; at += 2 * word) {
    uint64_t value = cpu_capabilities(type, guest_load_word(at + word));
    guest_store(at + word, &value, word);
  }
}

void world_watch_entry(struct qemu_plugin_insn *first) {
  qemu_plugin_register_vcpu_insn_exec_cb(first, at_entry, QEMU_PLUGIN_CB_R_REGS, NULL);
}

bool world_asks(Role role) { return role >= ROLE_SYSCALL; }

bool world_may_ask_before(uint64_t address, Mode mode) {
  uint8_t bytes[LONGEST_QUESTION + LONGEST_READ] = {0};
  if (!guest_load(address - LONGEST_QUESTION, bytes, LONGEST_QUESTION)) return false;
  for (unsigned size = MAX(2, guest->shortest_instruction); size <= LONGEST_QUESTION; size += guest->shortest_instruction)
    if (world_asks(guest->decode(bytes + LONGEST_QUESTION - size, mode).role)) return true;
  return false;
}

void world_watch(struct qemu_plugin_insn *insn, const Decoded *decoded) {
  Question question = {*decoded, qemu_plugin_insn_vaddr(insn) + qemu_plugin_insn_size(insn)};
  qemu_plugin_register_vcpu_insn_exec_cb(insn, before, QEMU_PLUGIN_CB_RW_REGS, g_memdup2(&question, sizeof question));
}

void world_watch_result(struct qemu_plugin_insn *next, Block *block) {
  Successor successor = {qemu_plugin_insn_vaddr(next), block};
  qemu_plugin_register_vcpu_insn_exec_cb(next, after, QEMU_PLUGIN_CB_RW_REGS, g_memdup2(&successor, sizeof successor));
}

void world_describe(GString *json) {
  randomness_describe(json);
  cpu_describe(json);
  g_string_append_printf(json, "\"forks\":%u,\"entry_stack\":%" PRIu64 ",", forks, entry_stack);
}
