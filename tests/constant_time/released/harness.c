/* Version 0.1.0 made the files in this folder from this harness, built with `gcc -O1 -g -static -nostdlib`. */
#include "vestigia.h"

static volatile unsigned char table[256];

__attribute__((noinline)) void look_up(unsigned char index) { table[index] = 1; }

__attribute__((noinline)) int main(int argc, char **argv) {
  unsigned char key = argv[1][0], shown = key + 1;
  vestigia_secret(&key, 1);
  vestigia_public(&shown, 1);
  look_up(key);
  __asm__ volatile("movd %0, %%xmm1; sqrtss %%xmm1, %%xmm0" : : "r"((int)key));
  return shown != '2';
}

__asm__(".text; .globl _start; _start: pop %rdi; mov %rsp, %rsi; and $-16, %rsp; call main;"
        "mov %eax, %edi; mov $60, %eax; syscall");
