/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The summary of an execution: what each instruction did, per calling context, in constant space.
 * differential/dump.py reads these records, so a change to them is a new dump format. */
#pragma once

#include "decode.h"
#include "hooks.h"

/* A place is an address, with bits above it that tell apart objects that were loaded there in turn. */
enum { KIND_SHIFT = 60, GENERATION_SHIFT = 52 };
static const uint64_t TAIL_CALL = 1ULL << KIND_SHIFT;

typedef enum {
  SITE_BRANCH,
  SITE_TARGET,
  SITE_ADDRESS,
  SITE_DIVISION,
  SITE_OUTSIDE,
  SITE_PARTLY_OUTSIDE,
  SITE_HIDDEN_ACCESSES, /* One value for each execution of the instruction, however many accesses it makes. */
  SITE_SYSCALL,
  SITE_HIDDEN_MASK, /* Like SITE_HIDDEN_ACCESSES, but QEMU shows only half of the mask. */
} SiteKind;

/* A site is one thing that is recorded of one instruction in one calling context, such as the address that it loads. */
typedef struct {
  uint64_t id; /* Place and kind. */
  uint64_t count;
  uint64_t digest; /* Of all its values, in order. */
  union {
    struct { uint64_t lines, pages; };      /* Of an address: the digests of its cache lines and of its pages. */
    struct { uint64_t address_sum, heap_count; }; /* Instead, of one that is relative to its block of the heap. */
    struct { uint64_t total, first_taken; }; /* Of a branch: the sum of its squared targets, and a bit for each early decision. */
  };
  /* The value at executions 1, 2, 4 and 16, and the path that led there. Two runs with the same path can be compared at
   * that execution, even if their counts differ. */
  struct { uint32_t path, value; } samples[4];
} Site;

/* A node of the calling context tree: one chain of callers. */
typedef struct Context {
  uint64_t key, return_place; /* For a tail call, the end of its jump, plus TAIL_CALL. */
  struct Context *caller;
  GPtrArray *sites;
  bool is_allocator; /* Known only where the heap is followed. Its sites are then left out of the dump. */
} Context;

/* A translated block. Its instructions' callbacks find their sites by slot number. */
typedef struct Block {
  uint64_t place, end, count;
  struct Visit *latest; /* In the context where it last ran. */
  Exit exit;
  bool may_end_illegally; /* Its last instruction is no known branch and no system call. */
  const char *object; /* The file that holds it, and where. */
  uint64_t file_offset;
  Region first, last;   /* Of its first instruction and of its last. */
  GArray *instructions; /* Their places. */
  GArray *slots;        /* The ids of their sites. */
  GArray *implied;    /* Pairs of places: a recorded access, and one whose address it implies. */
} Block;

extern GPtrArray *contexts, *blocks_in_order;
/* The thread whose turn it is (threads.h). Before the first mark, there is none. */
extern unsigned recorded_thread;

static inline bool is_recording(void) { return contexts; }

static inline uint64_t address_of_place(uint64_t place) { return place % (UINT64_C(1) << GENERATION_SHIFT); }

static inline uint64_t last_place(const Block *block) {
  return g_array_index(block->instructions, uint64_t, block->instructions->len - 1);
}

/* Reserves a slot, and returns it as the data of a callback. */
void *trace_add_slot(Block *block, uint64_t place, SiteKind kind);
void trace_start(unsigned thread, Block *block);
void trace_stop(void);
/* Where the running function will return to, or 0. */
uint64_t trace_return_place(void);
uint64_t trace_callers_digest(void);
/* Those of the thread whose turn it is. The context is NULL before the first mark. */
const Block *trace_running_block(void);
Context *trace_context(void);
/* Whether each recorded access is also passed to secrets_note_access, which is slower. */
void trace_report_accesses(bool is_wanted);
/* Records each address in the heap as an offset in its block. */
void trace_relative_to_heap(void);
/* From now on, each block first waits for its thread's turn. */
void trace_leave_fast_path(void);

void trace_block(unsigned thread, void *block);
/* The same, for a block that a tail call may lead to. */
void trace_entry(unsigned thread, void *block);
void trace_access(unsigned thread, qemu_plugin_meminfo_t info, uint64_t address, void *slot);
void trace_repetition(unsigned thread, qemu_plugin_meminfo_t info, uint64_t address, void *slot);
/* For an address that is computed but not accessed. */
void trace_address(void *slot, uint64_t address);
void trace_value(void *slot, uint64_t value);
/* Adds to the site's digest, but not to its count. */
void trace_detail(void *slot, uint64_t value);
