/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "memory.h"

#include "pub_tool_aspacehl.h"
#include "pub_tool_oset.h"

#include "shared_memory.h"

enum { CHUNK = 1 << 22, WORTH_REMAPPING = 1 << 18 };

/* The starts of the chunks of shadow that are mapped. */
static OSet *covered;

/* valgrind's own allocator of address space does not reach as far as the shadow. */
extern SysRes VG_(am_do_mmap_NO_NOTIFY)(Addr start, SizeT size, UInt access, UInt flags, Int file, Off64T offset);

IRExpr *shadow_address(IRExpr *address) {
  if (address->tag == Iex_Const) return word((HWord)shadow_at(value_of(address)));
  return binary(WORD_OP(Add), address, word(arch.shadow_offset));
}

static void map_zeros(UChar *shadow, SizeT size, UInt flags) {
  flags |= VKI_MAP_PRIVATE | VKI_MAP_ANONYMOUS | VKI_MAP_NORESERVE;
  SysRes mapped = VG_(am_do_mmap_NO_NOTIFY)((Addr)shadow, size, VKI_PROT_READ | VKI_PROT_WRITE, flags, -1, 0);
  if (sr_isError(mapped))
    give_up("taint needs twice the harness's memory, and got no more; raise `ulimit -v`, or let the harness map less");
  if (sr_Res(mapped) != (Addr)shadow) give_up("the harness maps memory at a fixed address that taint needs");
}

/* The chunk that holds the shadow of this byte. */
static Addr chunk_of(Addr address) { return (Addr)shadow_at(address) & ~(Addr)(CHUNK - 1); }

static Bool is_covered(Addr address) { return covered && VG_(OSetWord_Contains)(covered, chunk_of(address)); }

/* How much of a range has its shadow in one chunk. */
static SizeT first_piece(Addr start, SizeT size) { return VG_MIN(size, CHUNK - (Addr)shadow_at(start) % CHUNK); }

void memory_cover(Addr start, SizeT size) {
  if (!covered) return;
  for (SizeT piece; size; start += piece, size -= piece) {
    piece = first_piece(start, size);
    if (is_covered(start - arch.shadow_offset)) give_up("the harness maps memory at a fixed address that taint needs");
    if (is_covered(start)) continue;
    map_zeros((UChar *)chunk_of(start), CHUNK, 0);
    VG_(OSetWord_Insert)(covered, chunk_of(start));
  }
}

void memory_start(void) {
  covered = VG_(OSetWord_Create)(VG_(malloc), "vestigia", VG_(free));
  Int count;
  Addr *starts = VG_(get_segment_starts)(SkAnonC | SkFileC | SkShmC | SkResvn, &count);
  for (Int i = 0; i < count; i++) {
    const NSegment *segment = VG_(am_find_nsegment)(starts[i]);
    Bool is_for_stack = segment->kind == SkResvn && segment->smode == SmUpper; /* It grows without a word to us. */
    if (is_for_stack || segment->hasR || segment->hasW || segment->hasX)
      memory_cover(segment->start, segment->end - segment->start + 1);
  }
  VG_(free)(starts);
}

/* Fresh pages take no memory until they are written. */
static void clear(UChar *start, UChar *end) {
  UChar *first_page = (UChar *)VG_PGROUNDUP(start), *last_page = (UChar *)VG_PGROUNDDN(end);
  VG_(memset)(start, 0, first_page - start);
  map_zeros(first_page, last_page - first_page, VKI_MAP_FIXED);
  VG_(memset)(last_page, 0, end - last_page);
}

static void fill(Addr start, SizeT size, UChar shadow) {
  for (SizeT piece; covered && size; start += piece, size -= piece) {
    piece = first_piece(start, size);
    if (!is_covered(start)) continue;
    if (shadow == PUBLIC_BYTE && piece >= WORTH_REMAPPING) clear(shadow_at(start), shadow_at(start) + piece);
    else VG_(memset)(shadow_at(start), shadow, piece);
  }
}

void memory_fill(Addr start, SizeT size, UChar shadow) {
  fill(start, size, shadow);
  shared_note_store(start, size);
}

void memory_forget(Addr start, SizeT size) { fill(start, size, PUBLIC_BYTE); }

Addr memory_first_secret(Addr start, SizeT size) {
  for (SizeT piece; covered && size; start += piece, size -= piece) {
    piece = first_piece(start, size);
    if (!is_covered(start)) continue;
    for (SizeT i = 0; i < piece; i++)
      if (shadow_at(start)[i]) return start + i;
  }
  return 0;
}

void memory_copy(Addr from, Addr to, SizeT size) {
  memory_cover(to, size);
  memory_forget(to, size);
  for (SizeT piece; size; from += piece, to += piece, size -= piece) {
    piece = first_piece(from, size);
    if (memory_first_secret(from, piece)) VG_(memcpy)(shadow_at(to), shadow_at(from), piece);
  }
}
