/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The prefetches of Zicbop, which are forms of `ori` with no destination. */
#include "decoder.h"
#ifdef VGA_riscv64

const UInt emulated_hwcaps = 0;

Int decode_extension(const UChar *bytes, Addr address) {
  const UShort *halves = (const UShort *)bytes;
  if ((halves[0] & 0x7fff) == 0x6013) {
    UInt base = halves[0] >> 15 | (halves[1] & 15) << 1;
    emit_prefetch(get_register(GUEST(x0) + base * sizeof(ULong), Ity_I64));
  }
  return 0;
}

#endif
