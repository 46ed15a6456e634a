/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "arch.h"
#ifdef VGA_riscv64

/* RISC-V has no flags. */
static Bool is_flag_query(const HChar *helper, const Tracked *arguments, FlagQuery *query) { return False; }

/* A linker's stub ends in `jalr t1, t3`, whose link only tells the loader which stub it was. */
static Bool is_false_call(const UChar *code) { return !VG_(memcmp)(code, "\x67\x03\x0e\x00", 4); }

const Architecture arch = {
    .shadow_offset = (1UL << 37) + SHADOW_SKEW, /* valgrind maps nothing from here on, unless a program insists. */
    .abi = {8,
            {GUEST(x10), GUEST(x11), GUEST(x12), GUEST(x13), GUEST(x14), GUEST(x15), GUEST(x16), GUEST(x17)},
            {GUEST(x10), GUEST(x11)},
            GUEST(x1)},
    .is_flag_query = is_flag_query,
    .is_false_call = is_false_call,
};

#endif
