/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A shadow call stack for each thread. It needs no unwind tables, so it also sees through assembly. */
#pragma once
#include "prepare.h"

/* A chain of callers. Equal chains are one object, and the empty one is NULL. */
typedef struct Chain {
  struct Chain *next; /* For valgrind's hash table, as is `key`. */
  UWord key;          /* A digest, the same in every run of a program. */
  const struct Chain *outer;
  Addr return_address; /* For a tail call, the end of its jump. */
  Addr computed_target; /* 0 for a direct call. */
  Bool is_tail_call;
  UInt logged_in; /* The number of the log that has it, or 0. */
} Chain;

void calls_start(void);
void calls_instrument(IRSB *block, Span span);

void calls_switch_to(ThreadId thread);
void calls_begin_thread(ThreadId thread);
void calls_begin_handler(ThreadId thread, Bool has_own_stack);
void calls_end_handler(ThreadId thread);

/* The instruction that made the latest system call or client request. */
extern UWord requesting_instruction;

const Chain *chain_of(ThreadId thread);

/* A forked child has a log of its own. */
void calls_log_again(void);

/* Logs a line of a word, a number, an instruction and the name of its chain, which earlier lines define. */
void record_stack(const HChar *what, UWord number, Addr instruction, const Chain *chain);
