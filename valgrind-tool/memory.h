/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The shadow of memory: a byte for each byte, at a fixed offset, so that generated code reaches it without a call.
 * It is mapped only where the program has memory, and only once there is a secret. */
#pragma once
#include "arch.h"

enum { PUBLIC_BYTE = 0, SECRET_BYTE = 0xff };

static inline UChar *shadow_at(Addr address) { return (UChar *)(address + arch.shadow_offset); }

/* The same, in generated code. */
IRExpr *shadow_address(IRExpr *address);

static inline Bool is_readable(Addr start, SizeT size) {
  return !size || (start + size > start && VG_(am_is_valid_for_client)(start, size, VKI_PROT_READ));
}

/* Maps the shadow of all that the program has so far. */
void memory_start(void);

/* The program can now access this range, whose shadow stays as it is. */
void memory_cover(Addr start, SizeT size);

/* These do nothing before there is a secret, and leave out what has no shadow. */
void memory_fill(Addr start, SizeT size, UChar shadow);
/* For a range that is mapped or unmapped. Unlike a store, that leaves a shared file as it is. */
void memory_forget(Addr start, SizeT size);
void memory_copy(Addr from, Addr to, SizeT size);
/* The address of the first byte with a secret bit, or 0. */
Addr memory_first_secret(Addr start, SizeT size);
