/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cpu.h"

#include "pub_tool_libcproc.h"

#if defined(VGA_amd64)
extern void amd64g_dirtyhelper_CPUID_avx2(VexGuestArchState *state, ULong has_f16c, ULong has_rdrand, ULong has_rdseed,
                                          ULong has_lzcnt);

void cpu_start(void) {
  VexArchInfo host;
  VG_(machine_get_VexArchInfo)(NULL, &host);
  if (!(host.hwcaps & VEX_HWCAPS_AMD64_AVX2)) return;
  VexGuestArchState basic = {.guest_RAX = 1}, extended = {.guest_RAX = 7};
  Bool has_f16c = !!(host.hwcaps & VEX_HWCAPS_AMD64_F16C), has_rdrand = !!(host.hwcaps & VEX_HWCAPS_AMD64_RDRAND);
  amd64g_dirtyhelper_CPUID_avx2(&basic, has_f16c, has_rdrand, False, False);
  amd64g_dirtyhelper_CPUID_avx2(&extended, False, False, !!(host.hwcaps & VEX_HWCAPS_AMD64_RDSEED), False);
  RECORD("features %llx %llx", basic.guest_RCX | basic.guest_RDX << 32, extended.guest_RBX | extended.guest_RCX << 32);
}
#else
enum { AT_HWCAP = 16, AT_HWCAP2 = 26 };

void cpu_start(void) {
  UWord features[2] = {0}, *entry = (UWord *)VG_(client_envp);
  while (*entry++) continue; /* The auxiliary vector follows the environment. */
  for (; entry[0]; entry += 2)
    if (entry[0] == AT_HWCAP || entry[0] == AT_HWCAP2) features[entry[0] == AT_HWCAP2] = entry[1];
  RECORD("features %lx %lx", features[0], features[1]);
}
#endif
