/* SPDX-License-Identifier: GPL-2.0-or-later */
/* System calls that bring data from a descriptor, and those by which the kernel moves data out of taint's sight. */
#pragma once
#include "tool.h"

#include "pub_tool_libcfile.h"

/* What a system call takes its data from. */
typedef struct {
  Bool is_read;   /* It goes from a descriptor to the program's memory. */
  Bool is_passed; /* It goes from a descriptor to another. */
  struct vg_stat file;
} Source;

Source source_of_syscall(UInt number, const UWord *arguments);

typedef struct {
  Addr start;
  SizeT size;
} Buffer;

/* The buffer of recv() or recvfrom(). For any other call, it starts at 0. */
Buffer buffer_of_receive(UInt number, const UWord *arguments);

/* Logs a doubt if the call, which has succeeded, may have copied a secret without its shadow. */
void doubt_unseen_copy(UInt number, const UWord *arguments, const Source *source, Bool is_source_secret);
