/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "requests.h"

#include "memcheck.h"
#include "pub_tool_oset.h"

#include "calls.h"
#include "checks.h"
#include "marks.h"
#include "memory.h"
#include "shared_memory.h"

enum { BITS_DONE = 1, BITS_UNADDRESSABLE = 3, ON_BEHALF_OF_CALLER = 1 /* As in vestigia.c. */ };

/* The report shows them, since the size of a pointer is easily given for that of a key. */
static void record_size(SizeT size) {
  static OSet *sizes;
  if (!sizes) sizes = VG_(OSetWord_Create)(VG_(malloc), "vestigia", VG_(free));
  if (VG_(OSetWord_Contains)(sizes, size)) return;
  VG_(OSetWord_Insert)(sizes, size);
  RECORD("mark-size %lu", size);
}

static void make_secret(ThreadId thread, Addr start, SizeT size, Bool is_callers) {
  record_size(size);
  if (is_readable(start, size))
    mark_secret(is_callers ? BY_CALLER : BY_HARNESS, thread, requesting_instruction, start, size);
  else
    record_stack(is_callers ? "bad-mark-by-caller" : "bad-mark", 0, requesting_instruction, chain_of(thread));
}

static UWord get_bits(Addr start, UChar *bits, SizeT size) {
  if (!is_readable(start, size) || !VG_(am_is_valid_for_client)((Addr)bits, size, VKI_PROT_WRITE))
    return BITS_UNADDRESSABLE;
  if (is_tracking) VG_(memcpy)(bits, shadow_at(start), size);
  else VG_(memset)(bits, PUBLIC_BYTE, size);
  memory_fill((Addr)bits, size, PUBLIC_BYTE);
  return BITS_DONE;
}

static UWord set_bits(ThreadId thread, Addr start, const UChar *bits, SizeT size) {
  if (!is_readable(start, size) || !is_readable((Addr)bits, size)) {
    record_stack("bad-mark", 0, requesting_instruction, chain_of(thread));
    return BITS_UNADDRESSABLE;
  }
  for (SizeT i = 0; i < size; i++) {
    if (is_tracking && *shadow_at(start + i) & ~bits[i]) mark_public(start + i, 1);
    if (bits[i] && note_mark(BY_HARNESS, thread, requesting_instruction, start + i, 1)) *shadow_at(start + i) = bits[i];
  }
  shared_note_store(start, size);
  return BITS_DONE;
}

Bool answer_request(ThreadId thread, UWord *request, UWord *answer) {
  Addr start = request[1];
  SizeT size = request[2];
  *answer = -1; /* How a harness tells that memcheck is there. */
  switch (request[0]) {
    case VG_USERREQ__MAKE_MEM_UNDEFINED:
      make_secret(thread, start, size, request[3] == ON_BEHALF_OF_CALLER);
      return True;
    case VG_USERREQ__MAKE_MEM_DEFINED:
    case VG_USERREQ__MAKE_MEM_DEFINED_IF_ADDRESSABLE:
      if (start + size > start && size <= arch.shadow_offset) mark_public(start, size);
      return True;
    case VG_USERREQ__MAKE_MEM_NOACCESS: return True;
    case VG_USERREQ__CHECK_MEM_IS_ADDRESSABLE: *answer = is_readable(start, size) ? 0 : start; return True;
    case VG_USERREQ__CHECK_MEM_IS_DEFINED:
      *answer = check_memory(LEAK_ASSERTION, thread, requesting_instruction, start, size);
      return True;
    case VG_USERREQ__GET_VBITS: *answer = get_bits(start, (UChar *)request[2], request[3]); return True;
    case VG_USERREQ__SET_VBITS: *answer = set_bits(thread, start, (UChar *)request[2], request[3]); return True;
    default: /* The rest concern the heap and its leaks, and have nothing to find. */
      *answer = 0;
      return VG_IS_TOOL_USERREQ('M', 'C', request[0]);
  }
}
