/* SPDX-License-Identifier: GPL-2.0-or-later */
#define _GNU_SOURCE
#include "layout.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

typedef struct {
  uint64_t start, end, file_offset, generation;
  const char *path; /* Interned. */
  bool is_current;
} Mapping;

static GPtrArray *mappings;
static int may_have_changed;

static uintptr_t reserve(size_t size) {
  return (uintptr_t)mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* QEMU leaves the choice of the guest's addresses to the kernel, which takes the highest gap. With every gap above a
 * fixed ceiling filled, that choice no longer depends on randomisation, which a container may forbid turning off. */
void layout_fix(void) {
  struct rlimit limit;
  if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY)
    give_up("the differential reserves terabytes of address space, which `ulimit -v` forbids; "
            "lift it, or pass --only taint");
  /* QEMU's own allocations, which vary, must not come from the same gaps. */
  mallopt(M_MMAP_MAX, 0);
  uintptr_t ceiling = 13ull << 44;
  for (uintptr_t highest = reserve(1); ceiling > highest;) ceiling /= 2;
  for (size_t size = ceiling / 13; size >= 4096;) {
    uintptr_t start = reserve(size);
    if (start != (uintptr_t)MAP_FAILED && start >= ceiling) continue;
    if (start != (uintptr_t)MAP_FAILED) munmap((void *)start, size);
    size /= 2;
  }
}

void *layout_load_again(const char *symbol) {
  Dl_info self;
  g_autofree char *content = NULL;
  gsize size;
  int copy = memfd_create("vestigia", MFD_CLOEXEC);
  if (!dladdr(layout_fix, &self) || !g_file_get_contents(self.dli_fname, &content, &size, NULL) ||
      write(copy, content, size) != (ssize_t)size)
    give_up("cannot copy the plugin: %s", g_strerror(errno));
  g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", copy);
  void *library = dlopen(path, RTLD_NOW);
  if (!library) give_up("%s", dlerror());
  close(copy);
  return dlsym(library, symbol);
}

void layout_may_have_changed(void) { g_atomic_int_set(&may_have_changed, true); }

static Mapping read_mapping(uint64_t address, uint64_t host_address) {
  g_autofree char *maps = NULL;
  if (!g_file_get_contents("/proc/self/maps", &maps, NULL, NULL)) give_up("cannot read /proc/self/maps");
  char *rest;
  for (char *line = strtok_r(maps, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
    uint64_t start, end, offset, guest_base = host_address - address;
    int path_at;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %*s %n", &start, &end, &offset, &path_at) == 3 &&
        start <= host_address && host_address < end)
      return (Mapping){start - guest_base, end - guest_base, offset, .path = g_intern_string(line + path_at)};
  }
  return (Mapping){address & -4096, (address | 4095) + 1, .path = g_intern_string("")};
}

static Mapping *mapping_of(struct qemu_plugin_insn *insn) {
  uint64_t address = qemu_plugin_insn_vaddr(insn);
  if (!mappings) mappings = g_ptr_array_new();
  bool is_stale = g_atomic_int_and(&may_have_changed, 0);
  for (guint i = 0; i < mappings->len; i++) ((Mapping *)mappings->pdata[i])->is_current &= !is_stale;
  for (guint i = 0; i < mappings->len; i++) {
    Mapping *known = mappings->pdata[i];
    if (known->is_current && known->start <= address && address < known->end) return known;
  }

  Mapping found = read_mapping(address, (uintptr_t)qemu_plugin_insn_haddr(insn));
  /* The kernel merges anonymous neighbours, so their bounds are no guide. */
  if (!*found.path) found = (Mapping){address & -4096, (address | 4095) + 1, .path = found.path};
  for (guint i = 0; i < mappings->len; i++) {
    Mapping *known = mappings->pdata[i];
    if (known->end <= found.start || found.end <= known->start) continue;
    if (known->start - known->file_offset == found.start - found.file_offset && known->path == found.path) {
      known->start = MIN(known->start, found.start);
      known->file_offset = MIN(known->file_offset, found.file_offset);
      known->end = MAX(known->end, found.end);
      known->is_current = true;
      return known;
    }
    found.generation = MAX(found.generation, (known->generation + 1) & 0xff);
  }
  found.is_current = true;
  g_ptr_array_add(mappings, g_memdup2(&found, sizeof found));
  return mappings->pdata[mappings->len - 1];
}

uint64_t layout_place(struct qemu_plugin_insn *insn, const char **object, uint64_t *file_offset) {
  Mapping *mapping = mapping_of(insn);
  *object = mapping->path;
  *file_offset = qemu_plugin_insn_vaddr(insn) - mapping->start + mapping->file_offset;
  return qemu_plugin_insn_vaddr(insn) | mapping->generation << GENERATION_SHIFT;
}

const char *layout_object_at(uint64_t place) {
  for (guint i = 0; i < mappings->len; i++) {
    Mapping *mapping = mappings->pdata[i];
    if (place - (mapping->start | mapping->generation << GENERATION_SHIFT) < mapping->end - mapping->start)
      return mapping->path;
  }
  return NULL;
}

void layout_describe(GString *json) {
  g_string_append(json, "\"mappings\":[");
  for (guint i = 0; mappings && i < mappings->len; i++) {
    Mapping *mapping = mappings->pdata[i];
    g_autofree char *path = g_uri_escape_string(mapping->path, "/", false);
    g_string_append_printf(json, "%s[%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",\"%s\"]", i ? "," : "",
                           mapping->start | mapping->generation << GENERATION_SHIFT, mapping->end - mapping->start,
                           mapping->file_offset, path);
  }
  g_string_append(json, "],");
}
