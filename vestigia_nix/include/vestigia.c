/* The marks, as memcheck's client requests. The request sequence is spelled out here, as valgrind documents it, so
 * that a harness builds for any target without valgrind's headers. SPDX-License-Identifier: MIT */
#include "vestigia.h"

#include <stdint.h>

enum { MAKE_MEM_UNDEFINED = 0x4d430001, MAKE_MEM_DEFINED = 0x4d430002 };

/* Tells vestigia that the line to name in a report is the caller's. memcheck ignores it. */
enum { ON_BEHALF_OF_CALLER = 1 };

/* The rotations add up to a whole turn, so natively the sequence changes nothing. */
static __inline__ __attribute__((always_inline)) void request(uint64_t code, void *p, size_t n) {
  volatile uint64_t arguments[6] = {code, (uintptr_t)p, n, ON_BEHALF_OF_CALLER, 0, 0};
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
#else
  (void)arguments; /* No instrument runs here, and a run without a mark never passes. */
#endif
}

__attribute__((noinline)) void vestigia_secret(void *p, size_t n) { request(MAKE_MEM_UNDEFINED, p, n); }

void vestigia_public(void *p, size_t n) { request(MAKE_MEM_DEFINED, p, n); }
