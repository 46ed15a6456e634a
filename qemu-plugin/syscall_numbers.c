/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "syscall_numbers.h"

#include <linux/futex.h>

enum { NONE = -1 };

/* A column for each Numbering: generic, x86_64, i386, Arm. On the last two, MMAP is mmap2, and LSEEK is _llseek. */
static const int16_t numbers[SYSCALL_COUNT][NUMBERING_COUNT] = {
    [OTHER] = {NONE, NONE, NONE, NONE},
    [READ] = {63, 0, 3, 3},
    [PREAD] = {67, 17, 180, 180},
    [READV] = {65, 19, 145, 145},
    [PREADV] = {69, 295, 333, 361},
    [PREADV2] = {286, 327, 378, 392},
    [GETRANDOM] = {278, 318, 355, 384},
    [CLOCK_GETTIME] = {113, 228, 265, 263},
    [GETTIMEOFDAY] = {169, 96, 78, 78},
    [TIME] = {NONE, 201, 13, NONE},
    [TIMES] = {153, 100, 43, 43},
    [GETRUSAGE] = {165, 98, 77, 77},
    [GETCPU] = {168, 309, 318, 345},
    [GETPID] = {172, 39, 20, 20},
    [GETPPID] = {173, 110, 64, 64},
    [GETTID] = {178, 186, 224, 224},
    [SET_TID_ADDRESS] = {96, 218, 258, 256},
    [TGKILL] = {131, 234, 270, 268},
    [TGSIGQUEUEINFO] = {240, 297, 335, 363},
    [CLONE] = {220, 56, 120, 120},
    [CLONE3] = {435, 435, 435, 435},
    [FORK] = {NONE, 57, 2, 2},
    [VFORK] = {NONE, 58, 190, 190},
    [MMAP] = {222, 9, 192, 192},
    [OPEN] = {NONE, 2, 5, 5},
    [OPENAT] = {56, 257, 295, 322},
    [HWPROBE] = {258, NONE, NONE, NONE}, /* Only riscv64 has it. */
    [FUTEX] = {98, 202, 240, 240},
    [EXIT] = {93, 60, 1, 1},
    [EXIT_GROUP] = {94, 231, 252, 248},
    [SCHED_YIELD] = {124, 24, 158, 158},
    [NANOSLEEP] = {101, 35, 162, 162},
    [CLOCK_NANOSLEEP] = {115, 230, 267, 265},
    [EPOLL_WAIT] = {NONE, 232, 256, 252},
    [EPOLL_PWAIT] = {22, 281, 319, 346},
    [POLL] = {NONE, 7, 168, 168},
    [PPOLL] = {73, 271, 309, 336},
    [SELECT] = {NONE, 23, 142, 142},
    [PSELECT] = {72, 270, 308, 335},
    [SIGACTION] = {134, 13, 174, 174},
    [WRITE] = {64, 1, 4, 4},
    [PWRITE] = {68, 18, 181, 181},
    [WRITEV] = {66, 20, 146, 146},
    [LSEEK] = {62, 8, 140, 140},
    [SENDTO] = {206, 44, 369, 290},
    [RECVFROM] = {207, 45, 371, 292},
    [SENDFILE] = {71, 40, 187, 187},
    [SENDFILE64] = {NONE, NONE, 239, 239},
    [SPLICE] = {76, 275, 313, 340},
    [COPY_FILE_RANGE] = {285, 326, 377, 391},
    [MREMAP] = {216, 25, 163, 163},
    [IO_SUBMIT] = {2, 209, 248, 246},
    [IO_URING_ENTER] = {426, 426, 426, 426},
};

/* Every 32-bit architecture has these variants, under the same numbers, for times of 64 bits. */
static Syscall with_wide_time(int64_t number) {
  switch (number) {
    case 403: return CLOCK_GETTIME;
    case 407: return CLOCK_NANOSLEEP;
    case 413: return PSELECT;
    case 414: return PPOLL;
    case 422: return FUTEX;
    default: return OTHER;
  }
}

Syscall syscall_of(int64_t number) {
  for (Syscall known = OTHER; known < SYSCALL_COUNT; known++)
    if (numbers[known][guest->syscall.numbering] == number) return known;
  return guest->word_size == 4 ? with_wide_time(number) : OTHER;
}

unsigned syscall_time_size(int64_t number) { return with_wide_time(number) ? 8 : guest->word_size; }

bool is_futex_wait(uint64_t operation) {
  return (operation & FUTEX_CMD_MASK) == FUTEX_WAIT || (operation & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
}
