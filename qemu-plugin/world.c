/* SPDX-License-Identifier: GPL-2.0-or-later */
#define _GNU_SOURCE
#include "world.h"

#include <elf.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "cpu.h"
#include "layout.h"
#include "randomness.h"

enum {
  FIXED_PID = 0x3ffffd37, /* Above any real one, so that it names no other process. */
  FIXED_DATE = 1700000000,
};

/* Numbers on aarch64, then on x86_64. */
static const int64_t numbers[SYSCALL_COUNT][2] = {
    [OTHER] = {-1, -1},       [READ] = {63, 0},       [PREAD] = {67, 17},           [READV] = {65, 19},
    [GETRANDOM] = {278, 318}, [TIME] = {-1, 201},     [CLOCK_GETTIME] = {113, 228}, [GETTIMEOFDAY] = {169, 96},
    [TIMES] = {153, 100},     [GETCPU] = {168, 309},  [GETRUSAGE] = {165, 98},      [GETPID] = {172, 39},
    [GETPPID] = {173, 110},   [GETTID] = {178, 186},  [TGKILL] = {131, 234},        [TGSIGQUEUEINFO] = {240, 297},
    [CLONE] = {220, 56},      [FORK] = {-1, 57},      [VFORK] = {-1, 58},           [MMAP] = {222, 9},
    [FUTEX] = {98, 202},      [EXIT] = {93, 60},      [SCHED_YIELD] = {124, 24},    [EXIT_GROUP] = {94, 231},
    [NANOSLEEP] = {101, 35},  [CLOCK_NANOSLEEP] = {115, 230},
    [EPOLL_WAIT] = {-1, 232}, [EPOLL_PWAIT] = {22, 281},
};

typedef struct {
  Decoded decoded;
  uint64_t next;
} Question;

/* Per thread, so that the recorded thread's values do not depend on how the others are scheduled. */
static __thread struct {
  const Question *question;
  Syscall syscall;
  uint64_t arguments[3];
} thread_state;

static uint64_t ticks; /* Threads take turns, so they can share a clock. */
static pid_t real_pid;
static unsigned forks;
static uint64_t entry_stack;

static Register argument_register(unsigned index) {
  static const char *const names[2][3] = {{"x0", "x1", "x2"}, {"rdi", "rsi", "rdx"}};
  return guest_register(names[guest_is_x86][index]);
}

static Register result_register(void) { return guest_register(guest_is_x86 ? "rax" : "x0"); }

/* Puts `pid` in the arguments that held the fixed one, so that raise() and abort() reach this process. */
static void swap_pids(uint64_t pid) {
  unsigned count = thread_state.syscall == TGKILL || thread_state.syscall == TGSIGQUEUEINFO ? 2 : 1;
  for (unsigned i = 0; i < count; i++)
    if (thread_state.arguments[i] == FIXED_PID && (pid != FIXED_PID || argument_register(i) != result_register()))
      guest_write(argument_register(i), pid);
}

Syscall world_syscall(int64_t number) {
  for (Syscall known = OTHER; known < SYSCALL_COUNT; known++)
    if (number >= 0 && numbers[known][guest_is_x86] == number) return known;
  return OTHER;
}

static void before_syscall(void) {
  thread_state.syscall = world_syscall(guest_read(guest_register(guest_is_x86 ? "rax" : "x8")));
  for (unsigned i = 0; i < 3; i++) thread_state.arguments[i] = guest_read(argument_register(i));
  swap_pids(real_pid);
}

static bool is_random_device(int descriptor) {
  struct stat status;
  return !fstat(descriptor, &status) && S_ISCHR(status.st_mode) &&
         (status.st_rdev == makedev(1, 8) || status.st_rdev == makedev(1, 9));
}

/* Each reading is a millisecond later, so that a loop which waits for the clock ends. */
static void store_time(uint64_t address, uint64_t parts_per_millisecond) {
  uint64_t now = ++ticks, time[2] = {FIXED_DATE + now / 1000, now % 1000 * parts_per_millisecond};
  if (address) guest_store(address, time, sizeof time);
}

int64_t world_duration(uint64_t address, bool is_absolute) {
  int64_t time[2] = {0};
  guest_load(address, time, sizeof time);
  int64_t microseconds = CLAMP(time[0], 0, UINT32_MAX) * 1000000 + time[1] / 1000;
  return MAX(microseconds - (is_absolute ? FIXED_DATE * INT64_C(1000000) + (int64_t)ticks * 1000 : 0), 0);
}

static void store_zeros(uint64_t address, size_t size) {
  static const uint8_t zeros[144];
  if (address) guest_store(address, zeros, size);
}

static void after_syscall(unsigned thread, Block *block) {
  uint64_t *arguments = thread_state.arguments, vector[2];
  int64_t result = guest_read(result_register()), replaced = result;
  swap_pids(FIXED_PID);
  if (result < 0) return;
  switch (thread_state.syscall) {
    case READ: case PREAD:
      if (is_random_device(arguments[0])) randomness_replace(thread, block, arguments[1], result, 0);
      break;
    case READV:
      if (!is_random_device(arguments[0])) break;
      for (uint64_t left = result, at = arguments[1]; left && guest_load(at, vector, sizeof vector); at += sizeof vector) {
        randomness_replace(thread, block, vector[0], MIN(left, vector[1]), 0);
        left -= MIN(left, vector[1]);
      }
      break;
    case GETRANDOM: randomness_replace(thread, block, arguments[0], result, arguments[2]); break;
    case CLOCK_GETTIME: store_time(arguments[1], 1000000); break;
    case GETTIMEOFDAY: store_time(arguments[0], 1000); break;
    case TIME:
      replaced = FIXED_DATE + ++ticks / 1000;
      if (arguments[0]) guest_store(arguments[0], &replaced, sizeof replaced);
      break;
    case TIMES: store_zeros(arguments[0], 32), replaced = ++ticks; break;
    case GETRUSAGE: store_zeros(arguments[1], 144); break;
    case GETCPU: store_zeros(arguments[0], 4), store_zeros(arguments[1], 4); break;
    case GETPID: case GETTID: replaced = result == real_pid ? FIXED_PID : result; break;
    case GETPPID: replaced = result == real_pid ? FIXED_PID : FIXED_PID + 1; break;
    case CLONE: forks += !(arguments[0] & CLONE_THREAD); break;
    case FORK: case VFORK: forks++; break;
    case MMAP: layout_may_have_changed(); break;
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
    uint64_t parts[3] = {guest_is_x86 ? (uint32_t)count : count, count >> 32, 0};
    for (unsigned i = 0; i < decoded->operand_count; i++) guest_write(decoded->operands[i].reg, parts[i]);
  }
}

static void at_entry(unsigned thread, void *unused) {
  if (real_pid) return;
  real_pid = getpid();
  entry_stack = guest_read(guest_register(guest_is_x86 ? "rsp" : "sp"));
  if (guest_is_x86) return;
  /* The auxiliary vector follows the argument count, the arguments and the environment. */
  uint64_t at = entry_stack + 8, words[2];
  for (int ends = 0; ends < 2 && guest_load(at, words, 8); at += 8) ends += !words[0];
  for (; guest_load(at, words, sizeof words) && words[0] != AT_NULL; at += sizeof words) {
    words[1] = cpu_capabilities(words[0], words[1]);
    guest_store(at, words, sizeof words);
  }
}

void world_watch_entry(struct qemu_plugin_insn *first) {
  qemu_plugin_register_vcpu_insn_exec_cb(first, at_entry, QEMU_PLUGIN_CB_R_REGS, NULL);
}

bool world_asks(Role role) { return role >= ROLE_SYSCALL; }

bool world_may_ask_before(uint64_t address) {
  uint8_t bytes[LONGEST_READ + 8] = {0};
  if (!guest_load(address - 5, bytes, 5)) return false;
  if (!guest_is_x86) return world_asks(decode_aarch64(bytes + 1).role);
  for (unsigned start = 0; start < 4; start++)
    if (world_asks(decode_x86(bytes + start).role)) return true;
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
