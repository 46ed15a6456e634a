/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What every part of the tool uses: valgrind's interface, the options, and the log. */
#pragma once

#include "pub_tool_basics.h"

#include "pub_tool_aspacemgr.h"
#include "pub_tool_guest.h"
#include "pub_tool_hashtable.h"
#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_machine.h"
#include "pub_tool_mallocfree.h"
#include "pub_tool_threadstate.h"
#include "pub_tool_tooliface.h"
#include "pub_tool_vki.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define GUEST(field) ((Int)offsetof(VexGuestArchState, guest_##field))
#define ALLOCATE(size) VG_(calloc)("vestigia", 1, size)

typedef enum { RANDOMNESS_AFTER_MARK, RANDOMNESS_SECRET, RANDOMNESS_PUBLIC } Randomness;

/* main.c says what each means. */
typedef struct {
  Randomness randomness;
  Long seed, quick_after, heaviest_block, hooks;
  const HChar *only_marks, *copies_of, *cpu, *cpuinfo;
  Bool list_blocks, watch_publics, exact_faults;
} Options;

extern Options options;
extern const VexGuestLayout *guest_layout;

/* A line for vestigia, in valgrind's log. taint/log.py reads them. */
#define RECORD(format, ...) VG_(printf)("@" format "\n", ##__VA_ARGS__)

__attribute__((noreturn)) void give_up(const HChar *cause);

/* Makes the verdict inconclusive: a secret may have gone where taint cannot follow. The run goes on. */
void doubt(const HChar *cause);

/* Ends the run, for vestigia to repeat it with another option. */
__attribute__((noreturn)) void ask_for(const HChar *what);

/* SplitMix64's finaliser. */
static inline ULong scramble(ULong x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
  return x ^ x >> 31;
}
