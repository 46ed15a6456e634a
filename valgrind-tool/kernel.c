/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kernel.h"

#include "pub_tool_libcproc.h"
#include "pub_tool_vkiscnums.h"

#include "calls.h"
#include "checks.h"
#include "cpu.h"
#include "decoder.h"
#include "marks.h"
#include "memory.h"
#include "objects.h"
#include "outside.h"
#include "randomness.h"
#include "shared_memory.h"
#include "transfers.h"

/* Each thread's system call. Others may run while it blocks. */
static struct {
  Addr instruction;
  Source source;
  Draw draw;
  const Rule *secret_file;
  Buffer receiving;
} *syscalls;

static void forget(Addr start, SizeT size) {
  marks_note_write(start, size);
  memory_forget(start, size);
}

static void on_protect(Addr start, SizeT size, Bool can_read, Bool can_write, Bool can_run) {
  if (can_read || can_write || can_run) memory_cover(start, size);
  if (can_run) object_at(start);
  if (can_read || can_write) outside_note_mapping(requesting_instruction, start, size);
}

static void on_map(Addr start, SizeT size, Bool can_read, Bool can_write, Bool can_run, ULong debug_information) {
  forget(start, size);
  on_protect(start, size, can_read, can_write, can_run);
}

/* The shadow is public already: it was cleared when the heap last shrank. */
static void on_heap_growth(Addr start, SizeT size, ThreadId thread) { memory_cover(start, size); }

static void on_remap(Addr from, Addr to, SizeT size) {
  marks_note_read(from, size); /* A move is a copy. */
  memory_copy(from, to, size);
}

static void before_syscall(ThreadId thread, UInt number, UWord *arguments, UInt count) {
  syscalls[thread].instruction = requesting_instruction;
  Source source = syscalls[thread].source = source_of_syscall(number, arguments);
  syscalls[thread].draw = draw_of_syscall(thread, requesting_instruction, number, arguments, &source);
  syscalls[thread].secret_file = outside_rule_for_file(source.file.dev, source.file.ino);
  syscalls[thread].receiving = buffer_of_receive(number, arguments);
}

static Bool takes_from_shared_secret(ThreadId thread) {
  const Source *source = &syscalls[thread].source;
  return (source->is_read || source->is_passed) && shared_holds_secret(source->file.ino);
}

static void after_syscall(ThreadId thread, UInt number, UWord *arguments, UInt count, SysRes result) {
  cpu_after_syscall(thread, number, arguments, result);
  if (sr_isError(result)) return;
  Buffer received = syscalls[thread].receiving;
  if (received.start) {
    received.size = VG_MIN(received.size, sr_Res(result));
    marks_note_write(received.start, received.size);
    memory_fill(received.start, received.size, PUBLIC_BYTE);
  }
  if (number == __NR_rt_sigaction && arguments[0] == VKI_SIGILL && arguments[1]) decoder_expect_probes();
  shared_after_syscall(number, arguments);
  Bool is_source_secret = syscalls[thread].secret_file || takes_from_shared_secret(thread) ||
                          (syscalls[thread].draw == DRAWS_FOR_PROGRAM && randomness_is_secret());
  doubt_unseen_copy(number, arguments, &syscalls[thread].source, is_source_secret);
}

static void on_register_read(CorePart part, ThreadId thread, const HChar *name, PtrdiffT offset, SizeT size) {
  ULong shadow = 0;
  if (part != Vg_CoreSysCall) return;
  VG_(get_shadow_regs_area)(thread, (UChar *)&shadow, 1, offset, VG_MIN(size, sizeof shadow));
  if (shadow) report_leak(LEAK_SYSCALL, thread, syscalls[thread].instruction);
}

static void on_memory_read(CorePart part, ThreadId thread, const HChar *name, Addr start, SizeT size) {
  if (part != Vg_CoreSysCall && part != Vg_CoreSysCallArgInMem) return;
  const NSegment *segment = VG_(am_find_nsegment)(start);
  if (!segment) return;
  if (!VG_(am_is_valid_for_client)(start, size, VKI_PROT_NONE)) size = VG_MIN(size, segment->end - start + 1);
  check_memory(LEAK_SYSCALL, thread, syscalls[thread].instruction, start, size);
}

static void on_string_read(CorePart part, ThreadId thread, const HChar *name, Addr start) {
  Addr end = start;
  while (VG_(am_is_valid_for_client)(end, 1, VKI_PROT_READ) && *(HChar *)end++) continue;
  on_memory_read(part, thread, name, start, end - start);
}

static void on_register_write(CorePart part, ThreadId thread, PtrdiffT offset, SizeT size) {
  static const UChar zeros[sizeof(VexGuestArchState)];
  if (part == Vg_CoreStartup) offset = 0, size = sizeof zeros; /* On riscv64, valgrind starts with them set. */
  VG_(set_shadow_regs_area)(thread, 1, offset, size, zeros);
}

static void on_memory_write(CorePart part, ThreadId thread, Addr start, SizeT size) {
  /* valgrind says that recv() wrote its whole buffer, though a secret may remain behind a short message. */
  if (part == Vg_CoreSysCall && start == syscalls[thread].receiving.start) return;
  Bool is_data = part == Vg_CoreSysCall && !syscalls[thread].source.is_passed;
  marks_note_write(start, size);
  memory_fill(start, size, is_data && takes_from_shared_secret(thread) ? SECRET_BYTE : PUBLIC_BYTE);
  if (is_data && syscalls[thread].draw != DRAWS_NOTHING)
    randomness_replace(syscalls[thread].draw, thread, syscalls[thread].instruction, start, size);
  if (is_data && syscalls[thread].secret_file)
    outside_mark_file(syscalls[thread].secret_file, thread, syscalls[thread].instruction, start, size);
}

/* On riscv64, a signal's frame also has the floating-point registers, which signal_frames.c leaves out. */
static void on_register_saved(CorePart part, ThreadId thread, PtrdiffT offset, Addr start, SizeT size) {
  if (is_tracking) VG_(get_shadow_regs_area)(thread, shadow_at(start), 1, offset, size);
}

static void on_register_restored(CorePart part, ThreadId thread, Addr start, PtrdiffT offset, SizeT size) {
  if (is_tracking) VG_(set_shadow_regs_area)(thread, 1, offset, size, shadow_at(start));
}

static Bool is_fault(Int signal) { return signal == VKI_SIGSEGV || signal == VKI_SIGBUS || signal == VKI_SIGFPE; }

static void on_signal(ThreadId thread, Int signal, Bool has_own_stack) {
  if (is_fault(signal) && is_quick) mode_note_leak(); /* The quick rules keep no pending checks. */
  checks_run_pending(thread);
  calls_begin_handler(thread, has_own_stack);
}

static void on_signal_return(ThreadId thread, Int signal) {
  calls_end_handler(thread);
  /* The registers were not up to date at the fault, so the program would go on wrongly. */
  if (is_fault(signal) && !options.exact_faults) ask_for("exact-faults");
}

static void on_thread_creation(ThreadId parent, ThreadId child) { calls_begin_thread(child); }

static void on_thread_start(ThreadId thread) {
  if (options.randomness == RANDOMNESS_SECRET) start_tracking();
}

static void on_thread_run(ThreadId thread, ULong blocks_so_far) {
  calls_switch_to(thread);
  outside_switch_to(thread);
}

static void on_thread_pause(ThreadId thread, ULong blocks_so_far) { mode_note_progress(blocks_so_far); }

static void on_fork_in_parent(ThreadId thread) { RECORD("fork"); }

static void on_fork_in_child(ThreadId thread) {
  objects_log_again();
  calls_log_again();
}

void kernel_declare(void) {
  VG_(track_new_mem_startup)(on_map);
  VG_(track_new_mem_mmap)(on_map);
  VG_(track_change_mem_mprotect)(on_protect);
  VG_(track_copy_mem_remap)(on_remap);
  VG_(track_die_mem_munmap)(forget);
  VG_(track_new_mem_brk)(on_heap_growth);
  VG_(track_die_mem_brk)(forget);

  VG_(needs_syscall_wrapper)(before_syscall, after_syscall);
  VG_(track_pre_reg_read)(on_register_read);
  VG_(track_pre_mem_read)(on_memory_read);
  VG_(track_pre_mem_read_asciiz)(on_string_read);
  VG_(track_post_reg_write)(on_register_write);
  VG_(track_post_mem_write)(on_memory_write);

  VG_(track_copy_reg_to_mem)(on_register_saved);
  VG_(track_copy_mem_to_reg)(on_register_restored);
  VG_(track_pre_deliver_signal)(on_signal);
  VG_(track_post_deliver_signal)(on_signal_return);
  VG_(track_pre_thread_ll_create)(on_thread_creation);
  VG_(track_pre_thread_first_insn)(on_thread_start);
  VG_(track_pre_thread_ll_exit)(checks_run_pending);
  VG_(track_start_client_code)(on_thread_run);
  VG_(track_stop_client_code)(on_thread_pause);
}

void kernel_start(void) {
  syscalls = ALLOCATE(VG_N_THREADS * sizeof *syscalls);
  VG_(atfork)(NULL, on_fork_in_parent, on_fork_in_child);
}
