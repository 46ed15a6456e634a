/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "hooks.h"

#include "pub_tool_libcfile.h"
#include "pub_tool_libcproc.h"

#include "objects.h"

/* Moves a descriptor to valgrind's own range, which the program cannot reach. */
extern Int VG_(safe_fd)(Int descriptor);

typedef struct Hooked {
  struct Hooked *next;
  const Object *object;
  SizeT count;
  Hook *hooks; /* By offset. */
  SizeT region_count;
  ULong *regions;
} Hooked;

Rules rules;
static Int channel = -1;
static Hooked *hooked;
static Bool *was_used;

static void receive(void *bytes, SizeT size) {
  for (Int done; size; bytes += done, size -= done)
    if ((done = VG_(read)(channel, bytes, size)) <= 0) give_up("no answer about the functions to hook");
}

static void *receive_table(SizeT row_size, SizeT *count) {
  ULong rows;
  receive(&rows, sizeof rows);
  void *table = ALLOCATE(rows * row_size + 1);
  receive(table, rows * row_size);
  *count = rows;
  return table;
}

static void send(const HChar *kind, const HChar *text) {
  VG_(write)(channel, kind, 1);
  VG_(write)(channel, text, VG_(strlen)(text) + 1);
}

/* A child must not talk over its parent. */
static void stop_talking(ThreadId thread) { channel = -1; }

void hooks_connect(Int descriptor) {
  channel = VG_(safe_fd)(descriptor);
  rules.each = receive_table(sizeof(Rule), &rules.count);
  was_used = ALLOCATE((rules.count + 1) * sizeof *was_used);
  VG_(atfork)(NULL, NULL, stop_talking);
}

static const Hooked *hooks_of(const Object *object, const NSegment *segment) {
  Hooked *known = hooked;
  while (known && known->object != object) known = known->next;
  if (known) return known;
  known = ALLOCATE(sizeof *known);
  *known = (Hooked){hooked, object};
  if (channel >= 0) {
    send("f", VG_(am_get_filename)(segment));
    known->regions = receive_table(sizeof *known->regions, &known->region_count);
  }
  if (channel >= 0 && rules.count) {
    send("?", VG_(am_get_filename)(segment));
    known->hooks = receive_table(sizeof(Hook), &known->count);
  }
  return hooked = known;
}

Hooks hooks_at(Addr address) {
  Hooks found = {0};
  const Object *object = rules.count ? object_at(address) : NULL;
  if (!object || !object->number) return found;
  const NSegment *segment = VG_(am_find_nsegment)(address);
  const Hooked *all = hooks_of(object, segment);
  for (const Hook *hook = all->hooks; hook < all->hooks + all->count; hook++)
    if (hook->offset == address - segment->start + segment->offset && !found.count++) found.each = hook;
  return found;
}

Region hooks_region_at(Addr address) {
  const Object *object = object_at(address);
  if (!object->number) return (Region){REGION_UNKNOWN};
  const NSegment *segment = VG_(am_find_nsegment)(address);
  const Hooked *all = hooks_of(object, segment);
  Addr file_start = segment->start - segment->offset;
  SizeT low = 0, high = all->region_count;
  while (low < high) {
    SizeT middle = (low + high) / 2;
    if (all->regions[middle] / 2 <= address - file_start) low = middle + 1;
    else high = middle;
  }
  if (!low) return (Region){REGION_UNKNOWN};
  Addr start = file_start + all->regions[low - 1] / 2;
  Addr end = low < all->region_count ? file_start + all->regions[low] / 2 : segment->end + 1;
  return (Region){all->regions[low - 1] % 2 ? REGION_STUBS : REGION_FUNCTION, start, end - start};
}

void hooks_note_use(const Rule *rule) {
  SizeT index = rule - rules.each;
  if (was_used[index] || channel < 0) return;
  was_used[index] = True;
  HChar number[24];
  VG_(sprintf)(number, "%lu", index);
  send("!", number);
}
