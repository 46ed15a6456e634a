/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "accesses.h"

#include "operands.h"

typedef struct {
  Decoded terms;
  void *slot;
} Sum;

static void note_sum(unsigned thread, void *data) {
  Sum *sum = data;
  if (thread != recorded_thread) return;
  uint64_t address = sum->terms.displacement;
  for (unsigned i = 0; i < sum->terms.operand_count; i++) {
    Operand *term = &sum->terms.operands[i];
    uint64_t value = guest_read(term->reg);
    if (term->size == 4) value = term->is_signed ? (uint64_t)(int32_t)value : (uint32_t)value;
    address += value << term->shift;
  }
  trace_address(sum->slot, guest->word_size == 4 ? (uint32_t)address : address);
}

/* Records an address that is computed from the registers as they are before `insn`. */
static void watch_sum(struct qemu_plugin_insn *insn, const Decoded *terms, Block *block, uint64_t place) {
  Sum sum = {*terms, trace_add_slot(block, place, SITE_ADDRESS)};
  qemu_plugin_register_vcpu_insn_exec_cb(insn, note_sum, QEMU_PLUGIN_CB_R_REGS, g_memdup2(&sum, sizeof sum));
}

typedef struct {
  Guard guard;
  void *slot;
} Guarded;

/* A skipped access is recorded as one to address 0. Otherwise two runs that skip it equally often, but at different
 * times, would look alike. */
static void note_skipped(unsigned thread, void *data) {
  Guarded *access = data;
  if (thread == recorded_thread && !access->guard.holds(access->guard.condition)) trace_address(access->slot, 0);
}

static void watch_guard(struct qemu_plugin_insn *insn, Guard guard, Block *block, uint64_t place) {
  Guarded access = {guard, trace_add_slot(block, place, SITE_ADDRESS)};
  qemu_plugin_register_vcpu_insn_exec_cb(insn, note_skipped, QEMU_PLUGIN_CB_R_REGS, g_memdup2(&access, sizeof access));
}

/* Accesses through the stack pointer have no callback. Instead, its new value is recorded as an address of each
 * instruction that moves it by a variable amount, such as an alloca. */
static void watch_stack(struct qemu_plugin_insn *insn, const Decoded *decoded, Block *block, uint64_t place) {
  static GHashTable *mover_before; /* By the place that follows the mover, which may be in another block. */
  if (!mover_before) mover_before = g_hash_table_new(NULL, NULL);
  if (decoded->moves_stack) g_hash_table_insert(mover_before, (void *)block->end, (void *)place);
  uint64_t mover = (uintptr_t)g_hash_table_lookup(mover_before, (void *)place);
  if (!mover) return;
  Decoded stack = {0};
  add_operand(&stack, guest_register(guest->stack_pointer), guest->word_size);
  watch_sum(insn, &stack, block, mover);
}

static bool is_implied(Pointer pointer, Block *block, uint64_t place, Pointers *seen) {
  for (unsigned i = 0; i < seen->count; i++)
    if (seen->known[i].pointer.form == pointer.form) {
      g_array_append_vals(block->implied, (uint64_t[]){seen->known[i].place, place}, 2);
      return true;
    }
  if (seen->count < G_N_ELEMENTS(seen->known)) {
    seen->known[seen->count].pointer = pointer;
    seen->known[seen->count++].place = place;
  }
  return false;
}

void accesses_watch(struct qemu_plugin_insn *insn, const Decoded *decoded, Block *block, uint64_t place, Pointers *seen) {
  watch_stack(insn, decoded, block, place);
  if (decoded->guard.holds && decoded->role != ROLE_DIVISION) watch_guard(insn, decoded->guard, block, place);
  if (decoded->has_hidden_accesses) {
    SiteKind kind = decoded->has_hidden_mask ? SITE_HIDDEN_MASK : SITE_HIDDEN_ACCESSES;
    operands_watch_addresses(insn, decoded, trace_add_slot(block, place, kind));
  }
  if (decoded->role == ROLE_PREFETCH) watch_sum(insn, decoded, block, place);
  if (decoded->access == ACCESS_ANY ||
      (decoded->access == ACCESS_POINTER && !is_implied(decoded->pointer, block, place, seen)))
    qemu_plugin_register_vcpu_mem_cb(insn, decoded->exit == EXIT_REPEAT ? trace_repetition : trace_access,
                                     QEMU_PLUGIN_CB_NO_REGS, QEMU_PLUGIN_MEM_RW,
                                     trace_add_slot(block, place, SITE_ADDRESS));
  /* Recording may begin at a request, so nothing before one counts as recorded. */
  uint32_t changed = decoded->role == ROLE_REQUEST ? UINT32_MAX : decoded->changed;
  for (unsigned i = seen->count; i-- > 0;)
    if (seen->known[i].pointer.registers & changed) seen->known[i] = seen->known[--seen->count];
}
