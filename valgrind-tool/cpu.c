/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cpu.h"

#include "pub_tool_libcfile.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_vkiscnums.h"

enum { MOST_ANSWERS = 64, AT_IGNORE = 1, AT_HWCAP = 16, AT_HWCAP2 = 26 };
static const ULong ANY_DETAIL = 0xffffffff;

static Answer answers[MOST_ANSWERS], no_answer;
static Int answer_count;

const Answer *cpu_answer(ULong question, ULong detail) {
  for (const Answer *each = answers; each < answers + answer_count; each++)
    if (each->question == question && (each->detail == detail || each->detail == ANY_DETAIL)) return each;
  return &no_answer;
}

#if defined(VGA_amd64) || defined(VGA_x86)
#ifdef VGA_amd64
#define CPUID_HELPER __wrap_amd64g_dirtyhelper_CPUID_avx2
#define REGISTER(name) state->guest_R##name
#else
#define CPUID_HELPER __wrap_x86g_dirtyhelper_CPUID_sse3
#define REGISTER(name) state->guest_E##name
#endif

/* With the capabilities that decoder.c claims, VEX renders cpuid as a call of this. */
void CPUID_HELPER(VexGuestArchState *state) {
  const ULong *words = cpu_answer((UInt)REGISTER(AX), (UInt)REGISTER(CX))->words;
  REGISTER(AX) = words[0], REGISTER(BX) = words[1], REGISTER(CX) = words[2], REGISTER(DX) = words[3];
}

static void tell_loader(void) {}
#else
/* Outside x86, a program learns of the CPU from the auxiliary vector, which follows the environment. */
static void set_auxiliary(UWord *vector, UWord type) {
  UWord *place = NULL;
  for (UWord *entry = vector; entry[0]; entry += 2) /* valgrind blanks the entries that it does not know. */
    if (entry[0] == type || (entry[0] == AT_IGNORE && !place)) place = entry;
  const Answer *answer = cpu_answer(type, 0);
  if (place && answer != &no_answer) place[0] = type, place[1] = answer->words[0];
}

extern Int VG_(cl_auxv_fd); /* valgrind's stand-in for /proc/self/auxv. */

static void tell_loader(void) {
  UWord *vector = (UWord *)VG_(client_envp);
  while (*vector++) continue;
  set_auxiliary(vector, AT_HWCAP);
  set_auxiliary(vector, AT_HWCAP2);
  VG_(lseek)(VG_(cl_auxv_fd), 0, VKI_SEEK_SET);
  for (UWord *entry = vector; entry[0]; entry += 2) VG_(write)(VG_(cl_auxv_fd), entry, 2 * sizeof *entry);
}
#endif

static void replace_cpuinfo(const HChar *path, SysRes opened) {
  if (sr_isError(opened) || !options.cpuinfo || VG_(strcmp)(path, "/proc/cpuinfo")) return;
  Int ours = VG_(fd_open)(options.cpuinfo, VKI_O_RDONLY, 0);
  VG_(dup2)(ours, sr_Res(opened));
  VG_(close)(ours);
}

#ifdef VGA_riscv64
/* valgrind denies that there is such a call. */
static void answer_hwprobe(ThreadId thread, ULong (*pairs)[2], SizeT count) {
  static const UWord success = 0;
  if (!VG_(am_is_valid_for_client)((Addr)pairs, count * sizeof *pairs, VKI_PROT_WRITE)) return;
  for (SizeT i = 0; i < count; i++) pairs[i][1] = cpu_answer(__NR_riscv_hwprobe, pairs[i][0])->words[0];
  VG_(set_shadow_regs_area)(thread, 0, GUEST(x10), sizeof success, (const UChar *)&success);
}
#endif

void cpu_after_syscall(ThreadId thread, UInt number, const UWord *arguments, SysRes result) {
  if (number == __NR_openat) replace_cpuinfo((const HChar *)arguments[1], result);
#if defined(VGA_amd64) || defined(VGA_x86) || defined(VGA_arm)
  if (number == __NR_open) replace_cpuinfo((const HChar *)arguments[0], result);
#elif defined(VGA_riscv64)
  if (number == __NR_riscv_hwprobe) answer_hwprobe(thread, (ULong(*)[2])arguments[0], arguments[1]);
#endif
}

void cpu_start(void) {
  ULong *number = (ULong *)answers, *end = (ULong *)(answers + MOST_ANSWERS);
  for (HChar *text = (HChar *)options.cpu; text && *text && number < end; text += *text != 0)
    *number++ = VG_(strtoull16)(text, &text);
  answer_count = (Answer *)number - answers;
  tell_loader();
}
