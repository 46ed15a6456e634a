/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "objects.h"

#include "pub_tool_libcfile.h"

static Object anonymous = {.is_logged = True}, *objects = &anonymous;
static Bool has_runtime, has_branched_on_secret;

static Bool is_c_runtime(const HChar *path) {
  static const HChar *const prefixes[] = {"libc.so", "libc-", "ld-", "libpthread"};
  for (SizeT i = 0; i < COUNT_OF(prefixes); i++)
    if (!VG_(strncmp)(VG_(basename)(path), prefixes[i], VG_(strlen)(prefixes[i]))) return True;
  return False;
}

static void log_object(Object *object, const HChar *path) {
  HChar *hex = ALLOCATE(2 * VG_(strlen)(path) + 1); /* A path may hold any byte. */
  for (Int i = 0; path[i]; i++) VG_(sprintf)(hex + 2 * i, "%02x", (UChar)path[i]);
  RECORD("object %d %s", object->number, hex);
  VG_(free)(hex);
  object->is_logged = True;
}

Object *object_at(Addr address) {
  const NSegment *segment = VG_(am_find_nsegment)(address);
  const HChar *path = segment && segment->kind == SkFileC ? VG_(am_get_filename)(segment) : NULL;
  if (!path) return &anonymous;
  Object *object = objects;
  while (object && (object->inode != segment->ino || object->device != segment->dev)) object = object->next;
  if (!object) {
    object = ALLOCATE(sizeof *object);
    *object = (Object){objects, segment->dev, segment->ino, objects->number + 1, is_c_runtime(path)};
    objects = object;
    has_runtime |= object->is_runtime;
  }
  if (!object->is_logged) log_object(object, path);
  return object;
}

Bool is_static_program(void) { return !has_runtime; }

void objects_log_again(void) {
  for (Object *object = objects; object != &anonymous; object = object->next) object->is_logged = False;
}

static ULong offset_of(const Object *object, Addr address) {
  const NSegment *segment = VG_(am_find_nsegment)(address);
  return object->number ? address - segment->start + segment->offset : address;
}

void objects_note_run(Addr start, Addr end) {
  Object *object = object_at(start);
  if (options.list_blocks || !object->has_run)
    RECORD("ran %d:%llx %lx", object->number, offset_of(object, start), end - start);
  if (!object->has_run && has_branched_on_secret && !object->is_runtime) {
    object->awaits_secret = True;
    RECORD("awaits-secret %d", object->number);
  }
  object->has_run = True;
}

void objects_note_secret_branch(void) { has_branched_on_secret = True; }

void objects_note_secret_in(Object *object) {
  object->awaits_secret = False;
  RECORD("has-secret %d", object->number);
}

Place place_at(Addr address) {
  const Object *object = object_at(address);
  return (Place){object->number, offset_of(object, address)};
}
