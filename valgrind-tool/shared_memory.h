/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Files that are mapped shared and writable, memfd and System V's segments included. What is stored through one mapping
 * shows in every other, in later ones, and in what is read from the file. So each such file has a shadow of its own. */
#pragma once
#include "ir.h"

void shared_after_syscall(UInt number, const UWord *arguments);

/* The shadow of this memory has been written. The second does the same in generated code. */
void shared_note_store(Addr start, SizeT size);
void shared_emit_store(IRExpr *base, Word offset, Int size);

/* Whether a secret was ever stored in the file with this inode. */
Bool shared_holds_secret(ULong inode);
