/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "operands.h"

typedef struct {
  Decoded decoded;
  void *slot;
} Watch;

static void note_registers(unsigned thread, void *data) {
  Watch *watch = data;
  if (thread != recorded_thread) return;
  uint64_t digest = 0;
  for (unsigned i = 0; i < watch->decoded.operand_count; i++) {
    Operand *operand = &watch->decoded.operands[i];
    const GByteArray *bytes = guest_read_bytes(operand->reg);
    digest = fold_bytes(digest, bytes->data + operand->offset, MIN(operand->size, bytes->len - operand->offset));
  }
  trace_value(watch->slot, digest);
}

static void note_loaded(unsigned thread, qemu_plugin_meminfo_t info, uint64_t address, void *slot) {
  if (thread != recorded_thread || qemu_plugin_mem_is_store(info)) return;
  qemu_plugin_mem_value value = qemu_plugin_mem_get_value(info);
  trace_value(slot, fold_bytes(0, (uint8_t *)&value.data, 1u << qemu_plugin_mem_size_shift(info)));
}

void operands_watch(struct qemu_plugin_insn *insn, const Decoded *decoded, void *slot) {
  Watch *watch = g_memdup2(&(Watch){*decoded, slot}, sizeof *watch);
  qemu_plugin_register_vcpu_insn_exec_cb(insn, note_registers, QEMU_PLUGIN_CB_R_REGS, watch);
  qemu_plugin_register_vcpu_mem_cb(insn, note_loaded, QEMU_PLUGIN_CB_NO_REGS, QEMU_PLUGIN_MEM_RW, slot);
}
