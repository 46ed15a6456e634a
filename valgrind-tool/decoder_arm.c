/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pld, pldw and pli, in A32 and in Thumb. */
#include "decoder.h"
#ifdef VGA_arm

const UInt emulated_hwcaps = 8; /* The lowest bits are the version of the architecture. */

static void watch_register(UInt number) {
  if (number != 15) emit_prefetch(get_register(GUEST(R0) + number * sizeof(UInt), Ity_I32));
}

Int decode_extension(const UChar *bytes, Addr address) {
  if (address & 1) {
    const UShort *halves = (const UShort *)(bytes - 1);
    if ((halves[0] & 0xfe50) != 0xf810 || halves[1] >> 12 != 15) return 0;
    watch_register(halves[0] & 15);
    if (!(halves[0] & 0x80) && !(halves[1] & 0xfc0)) watch_register(halves[1] & 15);
  } else {
    UInt code = *(const UInt *)bytes;
    if ((code & 0xfc30f000) != 0xf410f000) return 0;
    watch_register(code >> 16 & 15);
    if (code >> 25 & 1) watch_register(code & 15);
  }
  return 0;
}

#endif
