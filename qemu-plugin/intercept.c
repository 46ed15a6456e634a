/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "intercept.h"

#include <elf.h>

#include "clock.h"
#include "cpu.h"
#include "randomness.h"
#include "syscalls.h"

enum { LONGEST_INTERCEPTED = 5 }; /* In bytes of code. */

typedef struct {
  Decoded decoded;
  uint64_t next;
  void *slot; /* Of a system call's arguments. */
} Intercepted;

typedef struct {
  uint64_t address;
  Block *block;
} Successor;

static __thread const Intercepted *pending;
static uint64_t entry_stack;

static void before(unsigned thread, void *data) {
  pending = data;
  if (pending->decoded.role == ROLE_SYSCALL) syscalls_before(thread, pending->slot);
  if (pending->decoded.role >= ROLE_CPUID) cpu_note_question(&pending->decoded);
}

/* With several operands, the first two take the halves of the count, and the third the CPU's number. */
static void give_count(const Decoded *decoded, uint64_t count) {
  uint64_t parts[3] = {decoded->operand_count > 1 ? (uint32_t)count : count, count >> 32, 0};
  for (unsigned i = 0; i < decoded->operand_count; i++) guest_write(decoded->operands[i].reg, parts[i]);
}

static void give_random(unsigned thread, Block *block, const Operand *target) {
  uint64_t value = guest_read(target->reg);
  randomness_draw(thread, block, (uint8_t *)&value, target->size);
  guest_write(target->reg, value);
}

static void after(unsigned thread, void *data) {
  const Successor *successor = data;
  const Intercepted *last = pending;
  pending = NULL;
  if (!last || last->next != successor->address) return;
  const Decoded *decoded = &last->decoded;
  switch (decoded->role) {
    case ROLE_SYSCALL: syscalls_after(thread, successor->block); break;
    case ROLE_COUNTER: give_count(decoded, clock_read() * 1000); break;
    case ROLE_CPU_NUMBER: give_count(decoded, 0); break;
    case ROLE_RANDOM:
      if (decoded->operand_count) give_random(thread, successor->block, decoded->operands);
      break;
    default: cpu_answer(decoded);
  }
}

static void at_entry(unsigned thread, void *unused) {
  if (entry_stack) return;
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

void intercept_entry(struct qemu_plugin_insn *first) {
  qemu_plugin_register_vcpu_insn_exec_cb(first, at_entry, QEMU_PLUGIN_CB_R_REGS, NULL);
}

bool intercept_may_precede(uint64_t address, Mode mode) {
  uint8_t bytes[LONGEST_INTERCEPTED + LONGEST_READ] = {0};
  unsigned step = guest->shortest_instruction;
  if (!guest_load(address - LONGEST_INTERCEPTED, bytes, LONGEST_INTERCEPTED)) return false;
  for (unsigned size = MAX(2, step); size <= LONGEST_INTERCEPTED; size += step)
    if (is_intercepted(guest->decode(bytes + LONGEST_INTERCEPTED - size, mode).role)) return true;
  return false;
}

void intercept_instruction(struct qemu_plugin_insn *insn, const Decoded *decoded, Block *block, uint64_t place) {
  Intercepted data = {*decoded, qemu_plugin_insn_vaddr(insn) + qemu_plugin_insn_size(insn)};
  if (decoded->role == ROLE_SYSCALL) data.slot = trace_add_slot(block, place, SITE_SYSCALL);
  qemu_plugin_register_vcpu_insn_exec_cb(insn, before, QEMU_PLUGIN_CB_RW_REGS, g_memdup2(&data, sizeof data));
}

void intercept_result(struct qemu_plugin_insn *next, Block *block) {
  Successor successor = {qemu_plugin_insn_vaddr(next), block};
  qemu_plugin_register_vcpu_insn_exec_cb(next, after, QEMU_PLUGIN_CB_RW_REGS, g_memdup2(&successor, sizeof successor));
}

void intercept_describe(GString *json) { g_string_append_printf(json, "\"entry_stack\":%" PRIu64 ",", entry_stack); }
