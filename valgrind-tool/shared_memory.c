/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "shared_memory.h"

#include "pub_tool_libcfile.h"
#include "pub_tool_vkiscnums.h"
#include "pub_tool_xarray.h"

#include "memory.h"

enum { PAGE = 4096, IPC_SHMAT = 21 };

/* The shadow of a page of a file. Only those that have held a secret exist. */
typedef struct Page {
  struct Page *next; /* For valgrind's hash table, as is `number`. */
  UWord number;
  UChar shadow[PAGE];
} Page;

typedef struct File {
  struct File *next;
  ULong device, inode;
  VgHashTable *pages;
} File;

typedef struct {
  Addr start, end;
  ULong offset;
  File *file;
  Bool is_shared;
} Mapping;

static File *files;
static XArray *mappings; /* Of those files. NULL until the program may have one. */
static UWord lowest, extent; /* Of the addresses that the mappings span. */

/* These are in valgrind's core, but not in its interface for tools. */
extern Int VG_(fcntl)(Int descriptor, Int command, Addr argument);
extern enum { SMC_NONE, SMC_STACK, SMC_ALL } VG_(clo_smc_check);

#define FOR_EACH_MAPPING(name) \
  for (Mapping *name = VG_(sizeXA)(mappings) ? VG_(indexXA)(mappings, 0) : NULL, *last = name + VG_(sizeXA)(mappings); \
       name < last; name++)

/* Copies a part of a page's shadow to each mapping of it. A private one may have its own copy, so it only gains. */
static void show(const File *file, const Page *page, SizeT first, SizeT size) {
  ULong offset = (ULong)page->number * PAGE;
  FOR_EACH_MAPPING(mapping) {
    if (mapping->file != file || offset - mapping->offset >= mapping->end - mapping->start) continue;
    Addr start = mapping->start + (offset - mapping->offset);
    memory_cover(start, PAGE);
    UChar *shadow = shadow_at(start);
    for (SizeT i = first; i < first + size; i++) shadow[i] = page->shadow[i] | (mapping->is_shared ? 0 : shadow[i]);
  }
}

static void store_in_page(File *file, ULong offset, Addr start, SizeT size) {
  Page *page = VG_(HT_lookup)(file->pages, offset / PAGE);
  if (!page && !memory_first_secret(start, size)) return;
  if (!page) {
    page = ALLOCATE(sizeof *page);
    page->number = offset / PAGE;
    VG_(HT_add_node)(file->pages, page);
  }
  VG_(memcpy)(page->shadow + offset % PAGE, shadow_at(start), size);
  show(file, page, offset % PAGE, size);
}

void shared_note_store(Addr start, SizeT size) {
  if (!files || !is_tracking) return;
  FOR_EACH_MAPPING(mapping) {
    Addr end = VG_MIN(start + size, mapping->end);
    for (Addr at = VG_MAX(start, mapping->start), next; mapping->is_shared && at < end; at = next) {
      next = VG_MIN(end, VG_ROUNDDN(at, PAGE) + PAGE);
      store_in_page(mapping->file, mapping->offset + (at - mapping->start), at, next - at);
    }
  }
}

void shared_emit_store(IRExpr *base, Word offset, Int size) {
  if (!files) return;
  IRDirty *call = CALL(shared_note_store, mkIRExprVec_2(binary(WORD_OP(Add), base, word(offset)), word(size)));
  IRExpr *distance = binary(WORD_OP(Sub), call->args[0], load_variable(&lowest));
  call->guard = binary(WORD == Ity_I64 ? Iop_CmpLT64U : Iop_CmpLT32U, distance, load_variable(&extent));
  emit(IRStmt_Dirty(call));
}

Bool shared_holds_secret(ULong inode) {
  /* Not by its device too, which some file systems give differently in /proc and to fstat. */
  for (const File *file = files; file; file = file->next)
    if (file->inode == inode && VG_(HT_count_nodes)(file->pages)) return True;
  return False;
}

static File *file_with(ULong device, ULong inode, Bool may_be_new) {
  File *file = files;
  while (file && (file->device != device || file->inode != inode)) file = file->next;
  if (file || !may_be_new) return file;
  if (!files) {
    VG_(clo_smc_check) = SMC_ALL; /* Code may now change through another mapping. */
    mode_translate_again();
  }
  file = ALLOCATE(sizeof *file);
  *file = (File){files, device, inode, VG_(HT_construct)("pages")};
  return files = file;
}

/* A line is `START-END rwxs OFFSET MAJOR:MINOR INODE PATH`. */
static void take_line(HChar *at, Bool only_files) {
  Mapping mapping;
  mapping.start = VG_(strtoull16)(at, &at);
  mapping.end = VG_(strtoull16)(at + 1, &at);
  Bool is_writable = at[2] == 'w';
  mapping.is_shared = at[4] == 's';
  mapping.offset = VG_(strtoull16)(at + 5, &at);
  ULong device = VG_(strtoull16)(at, &at) << 32;
  device |= VG_(strtoull16)(at + 1, &at);
  ULong inode = VG_(strtoull10)(at, &at);
  mapping.file = device ? file_with(device, inode, mapping.is_shared && is_writable) : NULL;
  if (mapping.file && !only_files) VG_(addToXA)(mappings, &mapping);
}

/* The kernel's own list, since valgrind's does not say which mappings are shared. */
static void read_mappings(void) {
  XArray *text = VG_(newXA)(VG_(malloc), "vestigia", VG_(free), 1);
  HChar buffer[PAGE];
  Int descriptor = VG_(fd_open)("/proc/self/maps", VKI_O_RDONLY, 0), size;
  if (descriptor < 0) give_up("the harness maps a shared file, and /proc/self/maps cannot be read");
  while ((size = VG_(read)(descriptor, buffer, sizeof buffer)) > 0) VG_(addBytesToXA)(text, buffer, size);
  VG_(close)(descriptor);
  VG_(addBytesToXA)(text, "", 1);
  VG_(dropTailXA)(mappings, VG_(sizeXA)(mappings));
  for (Int pass = 0; pass < 2; pass++)
    for (HChar *line = VG_(indexXA)(text, 0); *line; line = VG_(strchr)(line, '\n') + 1) take_line(line, pass == 0);
  VG_(deleteXA)(text);
}

static void update_mappings(void) {
  read_mappings();
  lowest = extent = 0;
  FOR_EACH_MAPPING(mapping) {
    if (!lowest) lowest = mapping->start - PAGE; /* A store may begin before a mapping and end in it. */
    extent = mapping->end - lowest;
  }
  for (File *file = files; file; file = file->next) {
    VG_(HT_ResetIter)(file->pages);
    for (const Page *page; (page = VG_(HT_Next)(file->pages));) show(file, page, 0, PAGE);
  }
}

void shared_after_syscall(UInt number, const UWord *arguments) {
  Bool may_share = False;
  switch (number) {
#ifdef __NR_mmap2
    case __NR_mmap2:
#else
    case __NR_mmap:
#endif
      /* An anonymous mapping is shared only with children, and a fork is never a pass. */
      may_share = arguments[3] & VKI_MAP_SHARED && !(arguments[3] & VKI_MAP_ANONYMOUS) &&
                  (VG_(fcntl)(arguments[4], VKI_F_GETFL, 0) & VKI_O_ACCMODE) == VKI_O_RDWR;
      break;
#ifdef VGA_x86
    case __NR_ipc: may_share = (UShort)arguments[0] == IPC_SHMAT; break;
#endif
#ifdef __NR_shmat
    case __NR_shmat: may_share = True; break;
    case __NR_shmdt:
#endif
    case __NR_munmap: case __NR_mremap: case __NR_mprotect: break;
    default: return;
  }
  if (may_share && !mappings) mappings = VG_(newXA)(VG_(malloc), "vestigia", VG_(free), sizeof(Mapping));
  if (mappings) update_mappings();
}
