/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "constants.h"

enum { PIECE = 8, ALIGNMENT = 4, FEWEST_DISTINCT_BYTES = 6 };

Bool is_constant(Addr address) {
  const NSegment *segment = VG_(am_find_nsegment)(address);
  return segment && segment->kind == SkFileC && !segment->hasW;
}

/* A piece such as all zeros would match much that is no copy of it. */
static Bool is_distinctive(const UChar *piece) {
  Int distinct = 0;
  for (Int i = 0; i < PIECE; i++) {
    Int earlier = 0;
    while (piece[earlier] != piece[i]) earlier++;
    distinct += earlier == i;
  }
  return distinct >= FEWEST_DISTINCT_BYTES;
}

void for_each_copy(Addr start, SizeT size, void (*visit)(void *context, Addr start, SizeT size), void *context) {
  const NSegment *segment = VG_(am_find_nsegment)(start);
  Addr first = segment->start, last = segment->end + 1 - PIECE;
  for (const UChar *piece = (UChar *)start; piece + PIECE <= (UChar *)start + size; piece += PIECE) {
    if (!is_distinctive(piece)) continue;
    for (Addr at = first; at <= last; at += ALIGNMENT)
      if (*(UChar *)at == *piece && !VG_(memcmp)((void *)at, piece, PIECE)) visit(context, at, PIECE);
  }
}
