/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A signal handler finds the interrupted registers in its ucontext_t, and may change them there. Their shadows must go
 * along, though valgrind tells a tool of these copies only on riscv64. */
#include "calls.h"
#include "checks.h"
#include "memory.h"

#define SAVED(field) offsetof(struct vki_ucontext, uc_mcontext.field)

/* The context has COUNT registers in a row, from the offset FIRST. */
#if defined(VGA_amd64) || defined(VGA_x86)
#ifdef VGA_amd64
enum { FIRST = SAVED(r8), COUNT = 15, FLAGS = SAVED(eflags), PROGRAM_COUNTER = SAVED(rip) };
static const Int order[COUNT] = {GUEST(R8),  GUEST(R9),  GUEST(R10), GUEST(R11), GUEST(R12),
                                 GUEST(R13), GUEST(R14), GUEST(R15), GUEST(RDI), GUEST(RSI),
                                 GUEST(RBP), GUEST(RBX), GUEST(RDX), GUEST(RAX), GUEST(RCX)};
#else
enum { FIRST = SAVED(edi), COUNT = 8, FLAGS = SAVED(eflags), PROGRAM_COUNTER = SAVED(eip) };
static const Int order[COUNT] = {GUEST(EDI), GUEST(ESI), GUEST(EBP), GUEST(ESP),
                                 GUEST(EBX), GUEST(EDX), GUEST(ECX), GUEST(EAX)};
#endif
static Int guest_offset(Int index) { return order[index]; }
#elif defined(VGA_riscv64)
enum { FIRST = SAVED(sc_regs.ra), COUNT = 31, PROGRAM_COUNTER = SAVED(sc_regs.pc) };
static Int guest_offset(Int index) { return GUEST(x1) + index * sizeof(UWord); }
#else
#ifdef VGA_arm64
enum { FIRST = SAVED(regs), COUNT = 31, FLAGS = SAVED(pstate), PROGRAM_COUNTER = SAVED(pc) };
#else
enum { FIRST = SAVED(arm_r0), COUNT = 15, FLAGS = SAVED(arm_cpsr), PROGRAM_COUNTER = SAVED(arm_pc) };
#endif
static Int guest_offset(Int index) { return arch.abi.arguments[0] + index * sizeof(UWord); }
#endif

/* From the stack pointer at a handler's entry, and at its sigreturn, to its context. */
static Word distance_to_context;

static UWord get(ThreadId thread, Int area, Int offset) {
  UWord value;
  VG_(get_shadow_regs_area)(thread, (UChar *)&value, area, offset, sizeof value);
  return value;
}

/* The handler's third argument. */
static Addr context_on_entry(ThreadId thread) {
  return arch.abi.argument_count ? get(thread, 0, arch.abi.arguments[2]) : ((Addr *)VG_(get_SP)(thread))[3];
}

typedef void Creator(ThreadId thread, Bool has_own_stack, Addr top, const void *information, const void *context,
                     void *handler, UInt flags, const void *mask, void *restorer);
Creator __real_vgPlain_sigframe_create, __wrap_vgPlain_sigframe_create;

void __wrap_vgPlain_sigframe_create(ThreadId thread, Bool has_own_stack, Addr top, const void *information,
                                    const void *context, void *handler, UInt flags, const void *mask, void *restorer) {
  UWord shadows[COUNT];
  for (Int i = 0; i < COUNT; i++) shadows[i] = get(thread, 1, guest_offset(i));
  __real_vgPlain_sigframe_create(thread, has_own_stack, top, information, context, handler, flags, mask, restorer);
  /* On the 32-bit targets, only a handler with SA_SIGINFO gets a context. */
  if (sizeof(Addr) == 4 && !(flags & VKI_SA_SIGINFO)) return;
  if (VG_(get_SP)(thread) == top) return; /* There was no room for the frame. */
  Addr saved = context_on_entry(thread);
  distance_to_context = saved - VG_(get_SP)(thread);
  if (!is_tracking) return;
  VG_(memcpy)(shadow_at(saved + FIRST), shadows, sizeof shadows);
#ifndef VGA_riscv64
  if (get(thread, 1, GUEST(CC_DEP1)) | get(thread, 1, GUEST(CC_DEP2)) | get(thread, 1, GUEST(CC_NDEP)))
    *(UWord *)shadow_at(saved + FLAGS) = every_flag();
#endif
}

void __real_vgPlain_sigframe_destroy(ThreadId thread, Bool has_context);

void __wrap_vgPlain_sigframe_destroy(ThreadId thread, Bool has_context) {
  Addr saved = VG_(get_SP)(thread) + distance_to_context;
  __real_vgPlain_sigframe_destroy(thread, has_context);
  if (!has_context || !is_tracking || !is_readable(saved, PROGRAM_COUNTER + sizeof(Addr))) return;
  for (Int i = 0; i < COUNT; i++)
    VG_(set_shadow_regs_area)(thread, 1, guest_offset(i), sizeof(UWord), shadow_at(saved + FIRST + i * sizeof(UWord)));
  if (memory_first_secret(saved + PROGRAM_COUNTER, sizeof(Addr)))
    report_leak(LEAK_CONTROL, thread, requesting_instruction);
}
