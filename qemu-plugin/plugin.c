/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Summarises one execution of a constant-time harness, for `vestigia diff` to compare with others.
 *
 * It records every thread from the first secret mark on. Of forked processes it notes only that there were some.
 *
 * Options: dump=FILE (required), save-publics=FILE, publics=FILE, save-secrets=FILE, secrets=FILE, mutate=SEED,
 * cpu=ANSWERS, cpuinfo=FILE, contract=DESCRIPTOR, hooks=DESCRIPTOR, randomness=secret|public,
 * entropy=SEED (of secret randomness), reads=all (secrets.h), flip=RULE (marks.h), addresses=relative (heap.h). */
#include <pthread.h>

#include "accesses.h"
#include "contract.h"
#include "cpu.h"
#include "dump.h"
#include "illegal.h"
#include "intercept.h"
#include "layout.h"
#include "marks.h"
#include "operands.h"
#include "outside.h"
#include "randomness.h"
#include "threads.h"

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

static const char *dump_path;

static void watch_role(struct qemu_plugin_insn *insn, const Decoded *decoded, Block *block, uint64_t place) {
  const Outside *outside = contract_outside(insn);
  if (decoded->role == ROLE_DIVISION)
    operands_watch(insn, decoded, trace_add_slot(block, place, SITE_DIVISION));
  else if (decoded->role == ROLE_REQUEST)
    marks_watch(insn, block);
  else if (is_intercepted(decoded->role))
    intercept_instruction(insn, decoded, block, place);
  else if (outside && decoded->role == ROLE_NONE)
    operands_watch(insn, &outside->inputs, trace_add_slot(block, place, outside->kind));
}

static void translate(TRANSLATION_PARAMETERS(tb)) {
  static bool has_started;
  size_t count = qemu_plugin_tb_n_insns(tb);
  struct qemu_plugin_insn *first = qemu_plugin_tb_get_insn(tb, 0);
  if (!has_started) intercept_entry(first);
  has_started = true;
  if (!is_forked_child) contract_prepare(tb);

  Block *block = g_new0(Block, 1);
  block->end = block->place = layout_place(first, &block->object, &block->file_offset);
  block->instructions = g_array_sized_new(false, false, sizeof(uint64_t), count);
  block->slots = g_array_new(false, false, sizeof(uint64_t));
  block->implied = g_array_new(false, false, sizeof(uint64_t));
  uint64_t to_last = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(tb, count - 1)) - qemu_plugin_insn_vaddr(first);
  block->first = hooks_region_at(block->object, block->file_offset);
  block->last = hooks_region_at(block->object, block->file_offset + to_last);
  illegal_watch(tb);
  qemu_plugin_register_vcpu_tb_exec_cb(tb, block->first.is_entry ? trace_entry : trace_block, QEMU_PLUGIN_CB_NO_REGS,
                                       block);

  Mode mode = guest->mode ? guest->mode() : 0;
  bool follows_intercepted = intercept_may_precede(qemu_plugin_tb_vaddr(tb), mode);
  bool watches_secrets = secrets_want_block();
  Pointers pointers = {0};
  for (size_t i = 0; i < count; i++) {
    struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);
    Decoded decoded = decode(insn, mode);
    mode = decoded.next_mode;
    uint64_t place = block->end;
    g_array_append_val(block->instructions, place);
    block->end += qemu_plugin_insn_size(insn);
    block->exit = decoded.exit;

    if (follows_intercepted) intercept_result(insn, block);
    follows_intercepted = is_intercepted(decoded.role);
    if (outside_watch(insn, block, place)) pointers.count = 0;
    accesses_watch(insn, &decoded, block, place, &pointers);
    watch_role(insn, &decoded, block, place);
    illegal_note_instruction(place);
    if (watches_secrets) secrets_watch(insn);
    block->may_end_illegally = decoded.exit == EXIT_ANYWHERE && decoded.role != ROLE_SYSCALL;
  }
}

static void start(START_PARAMETERS) { guest_list_registers(); }

static void note_fork(void) { is_forked_child = true; }

static void finish(EXIT_PARAMETERS) {
  if (!is_forked_child) dump_write(dump_path);
}

static const char *value_of(const char *option, const char *name) {
  return g_str_has_prefix(option, name) && option[strlen(name)] == '=' ? g_strdup(option + strlen(name) + 1) : NULL;
}

QEMU_PLUGIN_EXPORT int vestigia_install(qemu_plugin_id_t id, const qemu_info_t *info, int argc, char **argv) {
  guest = architecture_named(info->target_name);
  if (info->system_emulation || !guest) give_up("this is no user-mode QEMU for one of vestigia's targets");

  MarkOptions marks = {.flipped_rule = NO_RULE};
  Randomness randomness = SECRET_AFTER_MARK;
  uint64_t entropy = 0;
  for (int i = 0; i < argc; i++) {
    const char *value;
    if ((value = value_of(argv[i], "dump"))) dump_path = value;
    else if ((value = value_of(argv[i], "save-publics"))) marks.publics.save_to = value;
    else if ((value = value_of(argv[i], "publics"))) marks.publics.replace_from = value;
    else if ((value = value_of(argv[i], "save-secrets"))) marks.secrets.save_to = value;
    else if ((value = value_of(argv[i], "secrets"))) marks.secrets.replace_from = value;
    else if ((value = value_of(argv[i], "mutate"))) marks.mutation = g_ascii_strtoull(value, NULL, 10);
    else if ((value = value_of(argv[i], "flip"))) marks.flipped_rule = atoi(value);
    else if ((value = value_of(argv[i], "cpu"))) cpu_configure(value);
    else if ((value = value_of(argv[i], "cpuinfo"))) cpu_replace_cpuinfo(value);
    else if ((value = value_of(argv[i], "hooks"))) outside_configure(atoi(value));
    else if ((value = value_of(argv[i], "contract"))) contract_connect(atoi(value));
    else if (!strcmp(argv[i], "addresses=relative")) trace_relative_to_heap();
    else if (!strcmp(argv[i], "reads=all")) secrets_watch_every_access();
    else if (!strcmp(argv[i], "randomness=secret")) randomness = ALWAYS_SECRET;
    else if (!strcmp(argv[i], "randomness=public")) randomness = ALWAYS_PUBLIC;
    else if ((value = value_of(argv[i], "entropy"))) entropy = g_ascii_strtoull(value, NULL, 10);
    else give_up("unknown option %s", argv[i]);
  }
  if (!dump_path) give_up("the option dump=FILE is required");

  pthread_atfork(NULL, NULL, note_fork);
  marks_configure(marks);
  randomness_configure(randomness, entropy);
  threads_install(id);
  qemu_plugin_register_vcpu_init_cb(id, start NO_USER_DATA);
  qemu_plugin_register_vcpu_tb_trans_cb(id, translate NO_USER_DATA);
  qemu_plugin_register_atexit_cb(id, finish, NULL);
  return 0;
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info, int argc, char **argv) {
  layout_fix();
  __typeof__(vestigia_install) *install = layout_load_again("vestigia_install");
  return install(id, info, argc, argv);
}
