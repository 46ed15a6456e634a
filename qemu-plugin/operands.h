/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Instructions whose inputs are recorded: divisions, those outside a contract, and those with hidden accesses. */
#pragma once

#include "trace.h"

/* Records the registers, and each value that is loaded. */
void operands_watch(struct qemu_plugin_insn *insn, const Decoded *decoded, void *slot);
/* Records the registers, and each address that QEMU reports. */
void operands_watch_addresses(struct qemu_plugin_insn *insn, const Decoded *decoded, void *slot);
