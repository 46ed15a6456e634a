/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "operands.h"

#include "heap.h"

typedef struct {
  Decoded decoded;
  void *slot;
  bool has_pointers;
} Watch;

static uint64_t fold_operand(uint64_t digest, const Operand *operand) {
  const GByteArray *whole = guest_read_bytes(operand->reg);
  uint8_t *bytes = whole->data + operand->offset;
  size_t size = MIN(operand->size, whole->len - operand->offset);
  for (size_t i = 0; operand->ignored && i < size; i++) bytes[i] &= ~(operand->ignored >> i % 8 * 8);
  return fold_bytes(digest, bytes, size);
}

static void note_registers(unsigned thread, void *data) {
  Watch *watch = data;
  const Decoded *decoded = &watch->decoded;
  if (thread != recorded_thread) return;
  if (decoded->guard.holds && !decoded->guard.holds(decoded->guard.condition)) return trace_value(watch->slot, 0);
  uint64_t digest = decoded->vectors.digest ? decoded->vectors.digest(decoded->vectors.word) : 0;
  for (unsigned i = 0; i < decoded->operand_count; i++) {
    const Operand *operand = &decoded->operands[i];
    bool is_pointer = watch->has_pointers && operand->size == 8;
    digest = is_pointer ? scramble(digest ^ heap_relative(guest_read(operand->reg))) + 1 : fold_operand(digest, operand);
  }
  trace_value(watch->slot, digest);
}

static void note_loaded(unsigned thread, qemu_plugin_meminfo_t info, uint64_t address, void *slot) {
  if (thread != recorded_thread || qemu_plugin_mem_is_store(info)) return;
  qemu_plugin_mem_value value = qemu_plugin_mem_get_value(info);
  trace_value(slot, fold_bytes(0, (uint8_t *)&value.data, 1u << qemu_plugin_mem_size_shift(info)));
}

static void note_address(unsigned thread, qemu_plugin_meminfo_t info, uint64_t address, void *slot) {
  if (thread == recorded_thread) trace_detail(slot, heap_relative(address));
}

static void watch(struct qemu_plugin_insn *insn, Watch watched, qemu_plugin_vcpu_mem_cb_t on_access) {
  Watch *data = g_memdup2(&watched, sizeof watched);
  qemu_plugin_register_vcpu_insn_exec_cb(insn, note_registers, QEMU_PLUGIN_CB_R_REGS, data);
  qemu_plugin_register_vcpu_mem_cb(insn, on_access, QEMU_PLUGIN_CB_NO_REGS, QEMU_PLUGIN_MEM_RW, data->slot);
}

void operands_watch(struct qemu_plugin_insn *insn, const Decoded *decoded, void *slot) {
  watch(insn, (Watch){*decoded, slot, false}, note_loaded);
}

void operands_watch_addresses(struct qemu_plugin_insn *insn, const Decoded *decoded, void *slot) {
  watch(insn, (Watch){*decoded, slot, true}, note_address);
}
