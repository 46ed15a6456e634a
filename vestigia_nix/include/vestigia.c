/* The marks, as memcheck's client requests. The request sequence is spelled out here, as valgrind documents it, so
 * that a harness builds for any target without valgrind's headers. SPDX-License-Identifier: MIT */
#include "vestigia.h"

#include <stdint.h>

enum { MAKE_MEM_UNDEFINED = 0x4d430001, MAKE_MEM_DEFINED = 0x4d430002 };

/* Tells vestigia that the line to name in a report is the caller's. memcheck ignores it. */
enum { ON_BEHALF_OF_CALLER = 1 };

/* Natively the sequence changes nothing: its rotations add up to a whole turn. */
static __inline__ __attribute__((always_inline)) void request(uintptr_t code, void *p, size_t n) {
  volatile uintptr_t arguments[6] = {code, (uintptr_t)p, n, ON_BEHALF_OF_CALLER, 0, 0};
#if defined(__x86_64__)
  uint64_t answer = 0;
  __asm__ __volatile__("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
                       : "+d"(answer)
                       : "a"(arguments)
                       : "cc", "memory");
#elif defined(__aarch64__)
  __asm__ __volatile__("mov x3, xzr; mov x4, %0\n"
                       "ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61; orr x10, x10, x10"
                       :
                       : "r"(arguments)
                       : "x3", "x4", "cc", "memory");
#elif defined(__i386__)
  uintptr_t answer = 0;
  __asm__ __volatile__("roll $3, %%edi; roll $13, %%edi; roll $29, %%edi; roll $19, %%edi; xchgl %%ebx, %%ebx"
                       : "+d"(answer)
                       : "a"(arguments)
                       : "cc", "memory");
#elif defined(__arm__) && (defined(__thumb2__) || !defined(__thumb__))
  __asm__ __volatile__("mov r3, #0; mov r4, %0\n"
                       "ror r12, r12, #3; ror r12, r12, #13; ror r12, r12, #29; ror r12, r12, #19; orr r10, r10, r10"
                       :
                       : "r"(arguments)
                       : "r3", "r4", "cc", "memory");
#elif defined(__riscv) && __riscv_xlen == 64
  __asm__ __volatile__("li a3, 0; mv a4, %0; .option push; .option norvc\n"
                       "srli zero, zero, 3; srli zero, zero, 13; srli zero, zero, 51; srli zero, zero, 61\n"
                       "or a0, a0, a0; .option pop"
                       :
                       : "r"(arguments)
                       : "a3", "a4", "memory");
#else
  (void)arguments; /* No instrument runs here, and a run without a mark never passes. */
#endif
}

__attribute__((noinline)) void vestigia_secret(void *p, size_t n) { request(MAKE_MEM_UNDEFINED, p, n); }

void vestigia_public(void *p, size_t n) { request(MAKE_MEM_DEFINED, p, n); }
