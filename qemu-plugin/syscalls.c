/* SPDX-License-Identifier: GPL-2.0-or-later */
#define _GNU_SOURCE
#include "syscalls.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "clock.h"
#include "cpu.h"
#include "illegal.h"
#include "layout.h"
#include "marks.h"
#include "outside.h"
#include "randomness.h"

enum {
  FIXED_PID = 0x3ffffd37, /* Above any real one, so that it names no other process. */
  LAST_ERROR = 4095,
  PAGE = 4096,
};

/* The call that this thread is making. */
static __thread struct {
  Syscall syscall;
  unsigned time_size;
  uint64_t arguments[6];
} call;

static GArray *real_ids; /* Of the threads, in order of creation. */
static unsigned forks;
static GArray *secret_mappings;      /* Where each starts and ends. */
static bool has_unmarked_transfer; /* Bytes of a secret file may have reached the program without a mark. */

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
  unsigned count = call.syscall == TGKILL || call.syscall == TGSIGQUEUEINFO ? 2 : 1;
  for (unsigned i = 0; i < count; i++) {
    uint64_t index = FIXED_PID - call.arguments[i];
    if (index >= real_ids->len || (!to_real && argument_register(i) == result_register())) continue;
    guest_write(argument_register(i), to_real ? g_array_index(real_ids, pid_t, index) : call.arguments[i]);
  }
}

/* The kernel also stores a new thread's id in memory. From 2.39 glibc prints that id into the name of the thread's
 * stack, so it must be the fixed one too. */
static uint64_t note_thread(pid_t real) {
  g_array_append_val(real_ids, real);
  pid_t fixed = fixed_id(real);
  if (call.arguments[0] & CLONE_PARENT_SETTID) guest_store(call.arguments[2], &fixed, sizeof fixed);
  return fixed;
}

static const Rule *mapped_secret_file(void) {
  const uint64_t *arguments = call.arguments;
  return call.syscall == MMAP && !(arguments[3] & MAP_ANONYMOUS) ? outside_file(arguments[4]) : NULL;
}

/* A bit for each argument that is a plain number. No other can be compared: a register that a call does not use may
 * hold a secret, and a pointer moves with the heap. */
static unsigned numeric_arguments(Syscall syscall) {
  unsigned offset = guest->syscall.numbering == ARM_NUMBERS ? 1 << 4 : 1 << 3; /* Arm aligns a pair of registers. */
  switch (syscall) {
    case READ: case WRITE: case READV: case WRITEV: case SENDTO: case RECVFROM: return 1 << 0 | 1 << 2;
    case PREAD: case PWRITE: return 1 << 0 | 1 << 2 | offset;
    case LSEEK: return 1 << 0 | 1 << 1 | 1 << 2;
    case GETRANDOM: return 1 << 1;
    default: return 0;
  }
}

static void note_arguments(int64_t number, void *slot) {
  uint64_t digest = scramble(number + clock_timeout_of(number, call.arguments).duration * 1024);
  for (unsigned i = 0; i < G_N_ELEMENTS(call.arguments); i++)
    if (numeric_arguments(call.syscall) >> i & 1) digest = scramble(digest ^ (uint32_t)call.arguments[i]) + 1;
  trace_value(slot, digest);
}

void syscalls_before(unsigned thread, void *slot) {
  if (!real_ids) real_ids = g_array_append_vals(g_array_new(false, false, sizeof(pid_t)), &(pid_t){getpid()}, 1);
  int64_t number = guest_read(guest_register(guest->syscall.number));
  call.syscall = syscall_of(number);
  call.time_size = syscall_time_size(number);
  for (unsigned i = 0; i < G_N_ELEMENTS(call.arguments); i++)
    call.arguments[i] = guest_read(argument_register(i));
  if (thread == recorded_thread) note_arguments(number, slot);
  swap_ids(true);
  /* The bytes that replace a secret must not reach its file. */
  if (mapped_secret_file()) guest_write(argument_register(3), (call.arguments[3] & ~MAP_TYPE) | MAP_PRIVATE);
}

static bool is_random_device(int descriptor) {
  struct stat status;
  return !fstat(descriptor, &status) && S_ISCHR(status.st_mode) &&
         (status.st_rdev == makedev(1, 8) || status.st_rdev == makedev(1, 9));
}

static void store_zeros(uint64_t address, size_t size) {
  static const uint8_t zeros[144];
  if (address) guest_store(address, zeros, size);
}

static void note_read(unsigned thread, Block *block, int descriptor, uint64_t address, uint64_t size) {
  const Rule *secret_file = outside_file(descriptor);
  secrets_note_end(address, size);
  if (secret_file) outside_mark_file(secret_file, thread, block, address, size);
  else if (is_random_device(descriptor)) randomness_replace(thread, block, address, size, 0);
}

static void note_mapping(unsigned thread, Block *block, uint64_t address) {
  const uint64_t *arguments = call.arguments, offset = arguments[5] * guest->syscall.map_offset_unit;
  const Rule *secret_file = mapped_secret_file();
  layout_may_have_changed();
  marks_note_mapping(address, arguments[1], !secret_file && arguments[3] & MAP_SHARED && !(arguments[3] & MAP_ANONYMOUS));
  if (!secret_file || offset >= secret_file->size) return;
  if (!secret_mappings) secret_mappings = g_array_new(false, false, sizeof(uint64_t));
  g_array_append_vals(secret_mappings, (uint64_t[]){address, address + arguments[1]}, 2);
  /* The program can read whole pages, whatever length it asked for. */
  uint64_t size = MIN((arguments[1] + PAGE - 1) / PAGE * PAGE, secret_file->size - offset);
  if (arguments[2] & PROT_READ) outside_mark_file(secret_file, thread, block, address, size);
  else has_unmarked_transfer = true;
}

static bool was_secret_mapping(uint64_t address) {
  for (guint i = 0; secret_mappings && i < secret_mappings->len; i += 2)
    if (g_array_index(secret_mappings, uint64_t, i) <= address && address < g_array_index(secret_mappings, uint64_t, i + 1))
      return true;
  return false;
}

void syscalls_after(unsigned thread, Block *block) {
  const uint64_t *arguments = call.arguments, word = guest->word_size;
  uint64_t result = guest_read(result_register()), replaced = result;
  swap_ids(false);
  if (mapped_secret_file()) guest_write(argument_register(3), arguments[3]);
  if (result >= (word == 4 ? (uint32_t)-LAST_ERROR : (uint64_t)-LAST_ERROR)) return;
  switch (call.syscall) {
    case READ: case PREAD: note_read(thread, block, arguments[0], arguments[1], result); break;
    case READV: case PREADV: case PREADV2:
      for (uint64_t left = result, i = 0; left && i < arguments[2]; i++) {
        uint64_t vector = arguments[1] + 2 * word * i, size = MIN(left, guest_load_word(vector + word));
        note_read(thread, block, arguments[0], guest_load_word(vector), size);
        left -= size;
      }
      break;
    case GETRANDOM:
      secrets_note_end(arguments[0], result);
      randomness_replace(thread, block, arguments[0], result, arguments[2]);
      break;
    case CLOCK_GETTIME: clock_store(arguments[1], call.time_size, NANOSECONDS); break;
    case GETTIMEOFDAY: clock_store(arguments[0], call.time_size, MICROSECONDS); break;
    case TIME:
      replaced = clock_read_seconds();
      if (arguments[0]) guest_store(arguments[0], &replaced, word);
      break;
    case TIMES: store_zeros(arguments[0], 4 * word), replaced = clock_read(); break;
    case GETRUSAGE: store_zeros(arguments[1], 18 * word); break;
    case GETCPU: store_zeros(arguments[0], 4), store_zeros(arguments[1], 4); break;
    case GETPID: case GETTID: case SET_TID_ADDRESS: replaced = fixed_id(result); break;
    case GETPPID: replaced = fixed_id(result) == FIXED_PID ? FIXED_PID : FIXED_PID + 1; break;
    case CLONE:
      if (arguments[0] & CLONE_THREAD) replaced = note_thread(result);
      else forks++;
      break;
    case CLONE3: /* QEMU refuses it so far. If one ever does not, the new thread or process goes unrecorded. */
    case FORK: case VFORK: forks++; break;
    case OPEN: cpu_note_opening(arguments[0], result); break;
    case OPENAT: cpu_note_opening(arguments[1], result); break;
    case HWPROBE: cpu_answer_hwprobe(arguments[0], arguments[1]); break;
    case SIGACTION:
      if (arguments[0] == SIGILL && arguments[1]) illegal_note_handler(guest_load_word(arguments[1]));
      break;
    case SENDFILE: case SENDFILE64: has_unmarked_transfer |= result && outside_file(arguments[1]); break;
    case SPLICE: case COPY_FILE_RANGE: has_unmarked_transfer |= result && outside_file(arguments[0]); break;
    case IO_SUBMIT: case IO_URING_ENTER: has_unmarked_transfer |= outside_has_files(); break;
    case MREMAP: has_unmarked_transfer |= was_secret_mapping(arguments[0]); break;
    case MMAP: note_mapping(thread, block, result); break;
    default: break;
  }
  if (replaced != result) guest_write(result_register(), replaced);
}

void syscalls_describe(GString *json) {
  g_string_append_printf(json, "\"forks\":%u,\"has_unmarked_transfer\":%s,", forks, has_unmarked_transfer ? "true" : "false");
}
