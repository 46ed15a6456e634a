/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The one place that knows how QEMU's plugin API differs between releases. */
#pragma once

#include <qemu-plugin.h>

#if QEMU_PLUGIN_VERSION < 5
#error "QEMU 10.1 or later is needed, since the plugin writes registers"
#elif QEMU_PLUGIN_VERSION < 7
#define TRANSLATION_PARAMETERS(tb) qemu_plugin_id_t id, struct qemu_plugin_tb *tb
#define START_PARAMETERS qemu_plugin_id_t id, unsigned vcpu
#define EXIT_PARAMETERS qemu_plugin_id_t id, void *unused
#define SYSCALL_PARAMETERS qemu_plugin_id_t id, SYSCALL_ARGUMENTS
#define SYSCALL_RESULT_PARAMETERS qemu_plugin_id_t id, unsigned vcpu, int64_t number, int64_t result
#define NO_USER_DATA
#else
#define TRANSLATION_PARAMETERS(tb) struct qemu_plugin_tb *tb, void *unused
#define START_PARAMETERS unsigned vcpu, void *unused
#define EXIT_PARAMETERS void *unused
#define SYSCALL_PARAMETERS SYSCALL_ARGUMENTS, void *unused
#define SYSCALL_RESULT_PARAMETERS unsigned vcpu, int64_t number, int64_t result, void *unused
#define NO_USER_DATA , NULL
#endif

#define SYSCALL_ARGUMENTS                                                                                      \
  unsigned vcpu, int64_t number, uint64_t a1, uint64_t a2, uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6, \
      uint64_t a7, uint64_t a8
