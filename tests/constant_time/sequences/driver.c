/* Runs each sequence with some bits secret, then again with those bits flipped. Whatever changes must have been tainted.
 *
 * Arguments: a file, which gets a line for each sequence, and how many states to try. With -DFORGETFUL, it marks too little. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <memcheck.h>

enum { VECTORS = 0, MEMORY = 16, GENERAL = 24, FLAGS = 29, WORDS = 30, FLIPS = 10 };

typedef struct {
  _Alignas(32) uint64_t words[WORDS];
} State;

extern void *const sequences[];
void run(State *state, void *sequence);

/* A sequence may use four vectors, five general registers, and the 64 bytes at rdi, edi, x10, r10 or t0. */
#ifdef __x86_64__
static const uint64_t FLAG_BITS = 0x8d5;
__asm__(".text; run: push %rbx; sub $-128, %rdi\n"
        ".irp n,0,1,2,3; vmovdqa 32*\\n-128(%rdi), %ymm\\n; .endr\n"
        "mov 64(%rdi), %rax; mov 72(%rdi), %rcx; mov 80(%rdi), %rdx; mov 88(%rdi), %rbx; mov 96(%rdi), %r8\n"
        "push 104(%rdi); popf; call *%rsi; pushf; pop 104(%rdi)\n"
        "mov %rax, 64(%rdi); mov %rcx, 72(%rdi); mov %rdx, 80(%rdi); mov %rbx, 88(%rdi); mov %r8, 96(%rdi)\n"
        ".irp n,0,1,2,3; vmovdqa %ymm\\n, 32*\\n-128(%rdi); .endr\n"
        "pop %rbx; ret");
#elif defined(__i386__)
static const uint64_t FLAG_BITS = 0x8d5;
__asm__(".text; run: pusha; mov 36(%esp), %edi; sub $-128, %edi\n"
        ".irp n,0,1,2,3; movdqa 16*\\n-128(%edi), %xmm\\n; .endr\n"
        "mov 64(%edi), %eax; mov 72(%edi), %ecx; mov 80(%edi), %edx; mov 88(%edi), %ebx; mov 96(%edi), %esi\n"
        "push 104(%edi); popf; call *40(%esp); pushf; pop 104(%edi)\n"
        "mov %eax, 64(%edi); mov %ecx, 72(%edi); mov %edx, 80(%edi); mov %ebx, 88(%edi); mov %esi, 96(%edi)\n"
        ".irp n,0,1,2,3; movdqa %xmm\\n, 16*\\n-128(%edi); .endr\n"
        "popa; ret");
#elif defined(__arm__)
static const uint64_t FLAG_BITS = 0xf0000000;
__asm__(".text; .type run, %function; run: push {r4-r6, r10, lr}; mov r5, r0; mov r6, r1; add r10, r0, #128\n"
        "vldm r5, {d0-d7}; .irp n,0,1,2,3,4; ldr r\\n, [r10, #64+8*\\n]; .endr\n"
        "ldr ip, [r10, #104]; msr apsr_nzcvqg, ip; blx r6; mrs ip, apsr; str ip, [r10, #104]\n"
        "vstm r5, {d0-d7}; .irp n,0,1,2,3,4; str r\\n, [r10, #64+8*\\n]; .endr\n"
        "pop {r4-r6, r10, pc}");
#elif defined(__riscv)
static const uint64_t FLAG_BITS = 0;
__asm__(".text; run: mv t2, ra; mv t3, a1; addi t0, a0, 128\n"
        ".irp n,0,1,2,3; fld fa\\n, 8*\\n-128(t0); .endr; .irp n,0,1,2,3,4; ld a\\n, 64+8*\\n(t0); .endr\n"
        "jalr t3\n"
        ".irp n,0,1,2,3; fsd fa\\n, 8*\\n-128(t0); .endr; .irp n,0,1,2,3,4; sd a\\n, 64+8*\\n(t0); .endr\n"
        "mv ra, t2; ret");
#else
static const uint64_t FLAG_BITS = 0xf0000000;
__asm__(".text; run: mov x13, x30; mov x11, x0; mov x12, x1; add x10, x0, 128; ld1 {v0.2d-v3.2d}, [x11]\n"
        "ldp x0, x1, [x10, 64]; ldp x2, x3, [x10, 80]; ldp x4, x9, [x10, 96]\n"
        "msr fpsr, xzr; msr nzcv, x9; blr x12; mrs x9, nzcv\n"
        "stp x0, x1, [x10, 64]; stp x2, x3, [x10, 80]; stp x4, x9, [x10, 96]\n"
        "st1 {v0.2d-v3.2d}, [x11]; mrs x9, fpsr; str x9, [x11, 64]; ret x13");
#endif

static uint64_t seed;

static uint64_t draw(void) { /* SplitMix64 */
  uint64_t x = seed += 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

/* Rules go wrong at the edges: long carries, equal operands, the limits of a lane, small counts. */
static uint64_t value_near_an_edge(uint64_t other) {
  static const uint64_t tops[] = {0x8080808080808080, 0x8000800080008000, 0x8000000080000000, 0x8000000000000000};
  uint64_t choice = draw(), top = tops[choice >> 8 & 3];
  switch (choice % 12) {
    case 0: return 0;
    case 1: return -1;
    case 2: return top;
    case 3: return ~top;
    case 4: return draw() % 70;
    case 5: return -(draw() % 70);
    case 6: return draw() >> draw() % 64;
    case 7: return draw() & 0x0f0f0f0f0f0f0f0f;
    case 8: case 9: return other;
    default: return draw();
  }
}

/* Few secret bits make a strict test, since a rule that loses one is not covered for by the others. */
static uint64_t secret_bits(unsigned one_in) {
  uint64_t choice = draw();
  if (choice % one_in) return 0;
  switch (choice >> 32 & 7) {
    case 0: return -1;
    case 1: return 0xffULL << 8 * (draw() % 8);
    case 2: return draw() & draw() & draw();
    case 3: return 0x80ULL << 8 * (draw() % 8);
    case 4: return 1ULL << draw() % 8;
    default: return 1ULL << draw() % 64;
  }
}

static unsigned long long changed_count, tainted_count;

static int loses_a_secret(void *sequence, FILE *results) {
  State start = {0}, secret = {0}, tainted, end, other_end, changed = {0};
  unsigned one_in = 2 << draw() % 3;
  uint64_t shared = draw();
  for (int i = 0; i < WORDS; i++) start.words[i] = value_near_an_edge(shared), secret.words[i] = secret_bits(one_in);
  start.words[FLAGS] = draw() & FLAG_BITS;
  secret.words[FLAGS] = draw() % one_in ? 0 : draw() & FLAG_BITS;

  end = start, tainted = secret;
#ifdef FORGETFUL
  tainted.words[FLAGS] = 0;
#endif
  for (int i = 0; i < WORDS; i++)
    if (tainted.words[i]) (void)VALGRIND_SET_VBITS(&end.words[i], &tainted.words[i], 8);
  run(&end, sequence);
  (void)VALGRIND_GET_VBITS(&end, &tainted, sizeof end);
  (void)VALGRIND_MAKE_MEM_DEFINED(&end, sizeof end);

  for (int flip = 0; flip < FLIPS; flip++) {
    uint64_t mask = draw();
    for (int i = 0; i < WORDS; i++) { /* All flipped, all zeros, all ones, then at random. */
      uint64_t bits = flip == 0 ? -1 : flip == 1 ? start.words[i] : flip == 2 ? ~start.words[i] : (mask *= seed | 1, mask ^= mask >> 29);
      other_end.words[i] = start.words[i] ^ (bits & secret.words[i]);
    }
    run(&other_end, sequence);
    (void)VALGRIND_MAKE_MEM_DEFINED(&other_end, sizeof other_end);
    for (int i = 0; i < WORDS; i++) changed.words[i] |= end.words[i] ^ other_end.words[i];
  }

  for (int i = 0; i < WORDS; i++) {
    unsigned long long lost = changed.words[i] & ~tainted.words[i];
    if (changed.words[i]) changed_count += __builtin_popcountll(changed.words[i]);
    if (tainted.words[i]) tainted_count += __builtin_popcountll(tainted.words[i]);
    if (!lost) continue;
    int first = i == FLAGS ? FLAGS : i >= GENERAL ? GENERAL : i >= MEMORY ? MEMORY : VECTORS;
    const char *part = first == FLAGS ? "flags" : first == GENERAL ? "registers" : first == MEMORY ? "memory" : "vectors";
    fprintf(results, "bits %#llx of word %d of the %s", lost, i - first, part);
    return 1;
  }
  return 0;
}

int main(int argc, char **argv) {
  FILE *results = fopen(argv[1], "w");
  setlinebuf(results);
  for (long index = 0, trials = atoi(argv[2]); sequences[index]; index++) {
    for (int trial = 0; trial < trials && !loses_a_secret(sequences[index], results); trial++) continue;
    fputc('\n', results);
  }
  fprintf(results, "%llu %llu\n", changed_count, tainted_count);
  return fclose(results);
}
