/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Instructions whose inputs are recorded: divisions, and those outside a contract. */
#pragma once

#include "trace.h"

void operands_watch(struct qemu_plugin_insn *insn, const Decoded *decoded, void *slot);
