/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The system calls that the plugin knows, whatever their numbers on the guest. */
#pragma once

#include "guest.h"

typedef enum {
  OTHER,
  /* Files and memory */
  OPEN, OPENAT, READ, PREAD, READV, PREADV, PREADV2, WRITE, PWRITE, WRITEV, LSEEK, SENDTO, RECVFROM,
  SENDFILE, SENDFILE64, SPLICE, COPY_FILE_RANGE, IO_SUBMIT, IO_URING_ENTER, MMAP, MREMAP,
  /* Questions whose answers vary */
  GETRANDOM, CLOCK_GETTIME, GETTIMEOFDAY, TIME, TIMES, GETRUSAGE, GETCPU, HWPROBE, GETPID, GETPPID, GETTID, SET_TID_ADDRESS,
  /* Processes, threads and signals */
  CLONE, CLONE3, FORK, VFORK, EXIT, EXIT_GROUP, SCHED_YIELD, TGKILL, TGSIGQUEUEINFO, SIGACTION,
  /* Waits */
  FUTEX, NANOSLEEP, CLOCK_NANOSLEEP, EPOLL_WAIT, EPOLL_PWAIT, POLL, PPOLL, SELECT, PSELECT,
  SYSCALL_COUNT
} Syscall;

Syscall syscall_of(int64_t number);
/* The size of each field in the times that this call takes or gives. */
unsigned syscall_time_size(int64_t number);
bool is_futex_wait(uint64_t operation);
