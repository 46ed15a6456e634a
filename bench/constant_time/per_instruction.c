/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The design to beat, as ppad-tech's vestigia has it: a callback for every instruction and every access, and a table
 * look-up for every taken branch. It keeps no calling contexts and writes no dump, which is in its favour. */
#include "guest.h"

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

typedef struct {
  uint64_t address, end, executions, successor_digest, access_digest;
  GHashTable *edges;
} Instruction;

static Instruction *previous;

static void on_instruction(unsigned thread, void *data) {
  Instruction *next = data;
  if (previous) {
    previous->successor_digest = fold(previous->successor_digest, next->address);
    if (next->address != previous->end) {
      uint64_t *edge = g_hash_table_lookup(previous->edges, next);
      if (!edge) g_hash_table_insert(previous->edges, next, edge = g_malloc0(sizeof *edge));
      *edge += 1;
    }
  }
  next->executions += 1;
  previous = next;
}

static void on_access(unsigned thread, qemu_plugin_meminfo_t info, uint64_t address, void *data) {
  ((Instruction *)data)->access_digest = fold(((Instruction *)data)->access_digest, address);
}

static void on_translation(TRANSLATION_PARAMETERS(tb)) {
  for (size_t index = 0; index < qemu_plugin_tb_n_insns(tb); index++) {
    struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, index);
    uint64_t address = qemu_plugin_insn_vaddr(insn);
    Instruction fresh = {address, address + qemu_plugin_insn_size(insn), .edges = g_hash_table_new(NULL, NULL)};
    void *data = g_memdup2(&fresh, sizeof fresh);
    qemu_plugin_register_vcpu_insn_exec_cb(insn, on_instruction, QEMU_PLUGIN_CB_NO_REGS, data);
    qemu_plugin_register_vcpu_mem_cb(insn, on_access, QEMU_PLUGIN_CB_NO_REGS, QEMU_PLUGIN_MEM_RW, data);
  }
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info, int argc, char **argv) {
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation NO_USER_DATA);
  return 0;
}
