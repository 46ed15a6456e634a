/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "sha_ni.h"

/* The instructions of SHA-1 keep their words from the top lane down. */

V128 sha1rnds4(V128 state, V128 message, V128 unused, UWord stage) {
  static const UInt constants[] = {0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6};
  UInt a = state.w32[3], b = state.w32[2], c = state.w32[1], d = state.w32[0], e = 0;
  for (Int lane = 3; lane >= 0; lane--) {
    UInt f = stage == 0 ? sha_choice(b, c, d) : stage == 2 ? sha_majority(b, c, d) : b ^ c ^ d;
    UInt next = f + rotate32(a, 27) + message.w32[lane] + e + constants[stage];
    e = d, d = c, c = rotate32(b, 2), b = a, a = next;
  }
  return (V128){.w32 = {d, c, b, a}};
}

static V128 sha1nexte(V128 a, V128 b, V128 unused, UWord variant) {
  b.w32[3] += rotate32(a.w32[3], 2);
  return b;
}

static V128 sha1msg1(V128 a, V128 b, V128 unused, UWord variant) {
  return (V128){.w64 = {a.w64[0] ^ b.w64[1], a.w64[1] ^ a.w64[0]}};
}

static V128 sha1msg2(V128 a, V128 b, V128 unused, UWord variant) {
  for (Int lane = 3; lane >= 0; lane--) a.w32[lane] = rotate32(a.w32[lane] ^ (lane ? b.w32[lane - 1] : a.w32[3]), 31);
  return a;
}

V128 sha256rnds2(V128 cdgh, V128 abef, V128 message, UWord variant) {
  UInt a = abef.w32[3], b = abef.w32[2], e = abef.w32[1], f = abef.w32[0];
  UInt c = cdgh.w32[3], d = cdgh.w32[2], g = cdgh.w32[1], h = cdgh.w32[0];
  for (Int round = 0; round < 2; round++) {
    UInt t1 = h + (rotate32(e, 6) ^ rotate32(e, 11) ^ rotate32(e, 25)) + sha_choice(e, f, g) + message.w32[round];
    UInt t2 = (rotate32(a, 2) ^ rotate32(a, 13) ^ rotate32(a, 22)) + sha_majority(a, b, c);
    h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
  }
  return (V128){.w32 = {f, e, b, a}};
}

static V128 sha256msg1(V128 a, V128 b, V128 unused, UWord variant) {
  for (Int lane = 0; lane < 4; lane++) {
    UInt w = lane < 3 ? a.w32[lane + 1] : b.w32[0];
    a.w32[lane] += rotate32(w, 7) ^ rotate32(w, 18) ^ w >> 3;
  }
  return a;
}

static V128 sha256msg2(V128 a, V128 b, V128 unused, UWord variant) {
  for (Int lane = 0; lane < 4; lane++) {
    UInt w = lane < 2 ? b.w32[lane + 2] : a.w32[lane - 2];
    a.w32[lane] += rotate32(w, 17) ^ rotate32(w, 19) ^ w >> 10;
  }
  return a;
}

Mixer *const sha_mixers[] = {sha1nexte, sha1msg1, sha1msg2, sha256rnds2, sha256msg1, sha256msg2};
