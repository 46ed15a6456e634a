/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The clock that the guest sees, which is the same in every run. Each reading is a millisecond later than the last, so
 * that a loop which waits for the clock ends. A wait that times out moves it on by the time waited. */
#pragma once

#include "syscall_numbers.h"

enum { NO_TIMEOUT = -1, NANOSECONDS = 1, MICROSECONDS = 1000 }; /* The last two are the units of a timespec and a timeval. */

/* The time-out of one system call. */
typedef struct {
  int64_t duration, end; /* In microseconds: how long it lasts, or NO_TIMEOUT, and when it ends by the guest's clock. */
  int64_t expiry_result; /* What the call returns when it times out. */
  /* If the guest gave a date and not a duration: its address, the size of its fields, and its clock. */
  uint64_t date;
  unsigned field_size;
  int clock;
  uint8_t guests_date[16];
} Timeout;

/* Milliseconds since the run began. */
uint64_t clock_read(void);
uint64_t clock_read_seconds(void);
void clock_store(uint64_t address, unsigned field_size, unsigned unit);

Timeout clock_timeout_of(int64_t number, const uint64_t *arguments);
/* The kernel would compare a date with its own clock, so for the time of the call the date is one by that clock.
 * No other thread may run in between. */
void clock_begin_wait(Timeout *timeout);
void clock_end_wait(const Timeout *timeout, int64_t result);
