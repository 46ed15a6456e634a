/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <time.h>

enum { FIXED_DATE = 1700000000, MILLION = 1000000 };

static uint64_t milliseconds; /* Threads take turns, so they can share it. */

static int64_t now(void) { return FIXED_DATE * (int64_t)MILLION + (int64_t)milliseconds * 1000; }

uint64_t clock_read(void) { return ++milliseconds; }

uint64_t clock_read_seconds(void) { return FIXED_DATE + clock_read() / 1000; }

static void store_time(uint64_t address, unsigned field_size, unsigned unit, int64_t microseconds) {
  int64_t fields[2] = {microseconds / MILLION, microseconds % MILLION * 1000 / unit};
  for (unsigned i = 0; i < 2; i++) guest_store(address + i * field_size, &fields[i], field_size);
}

void clock_store(uint64_t address, unsigned field_size, unsigned unit) {
  clock_read();
  if (address) store_time(address, field_size, unit, now());
}

/* NO_TIMEOUT if there is none at this address, or one that the kernel will refuse. */
static int64_t load_time(uint64_t address, unsigned field_size, unsigned unit) {
  int64_t seconds = 0;
  uint32_t fraction = 0;
  if (!address || !guest_load(address, &seconds, field_size) || !guest_load(address + field_size, &fraction, 4) ||
      seconds < 0 || fraction >= 1000 * MILLION / unit)
    return NO_TIMEOUT;
  return MIN(seconds, UINT32_MAX) * MILLION + (fraction * unit + 999) / 1000;
}

static int64_t from_milliseconds(int32_t count) { return count > 0 ? count * INT64_C(1000) : NO_TIMEOUT; }

Timeout clock_timeout_of(int64_t number, const uint64_t *arguments) {
  unsigned size = syscall_time_size(number);
  Timeout timeout = {.duration = NO_TIMEOUT, .field_size = size};
  switch (syscall_of(number)) {
    case NANOSLEEP: timeout.duration = load_time(arguments[0], size, NANOSECONDS); break;
    case CLOCK_NANOSLEEP:
      timeout.duration = load_time(arguments[2], size, NANOSECONDS);
      timeout.clock = arguments[0];
      if (arguments[1] & TIMER_ABSTIME) timeout.date = arguments[2];
      break;
    case FUTEX:
      if (!is_futex_wait(arguments[1])) break;
      timeout.duration = load_time(arguments[3], size, NANOSECONDS);
      timeout.expiry_result = -ETIMEDOUT;
      timeout.clock = arguments[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
      if ((arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET) timeout.date = arguments[3];
      break;
    case EPOLL_WAIT: case EPOLL_PWAIT: timeout.duration = from_milliseconds(arguments[3]); break;
    case POLL: timeout.duration = from_milliseconds(arguments[2]); break;
    case PPOLL: timeout.duration = load_time(arguments[2], size, NANOSECONDS); break;
    case SELECT: timeout.duration = load_time(arguments[4], size, MICROSECONDS); break;
    case PSELECT: timeout.duration = load_time(arguments[4], size, NANOSECONDS); break;
    default: break;
  }
  if (timeout.duration == NO_TIMEOUT) timeout.date = 0;
  if (timeout.date) timeout.duration = MAX(timeout.duration - now(), 0);
  timeout.end = now() + timeout.duration;
  return timeout;
}

void clock_begin_wait(Timeout *timeout) {
  struct timespec real = {0};
  if (!timeout->date) return;
  clock_gettime(timeout->clock, &real);
  int64_t date = real.tv_sec * MILLION + real.tv_nsec / 1000 + timeout->duration;
  if (timeout->field_size == 4) date = MIN(date, INT32_MAX * (int64_t)MILLION);
  guest_load(timeout->date, timeout->guests_date, 2 * timeout->field_size);
  store_time(timeout->date, timeout->field_size, NANOSECONDS, date);
}

void clock_end_wait(const Timeout *timeout, int64_t result) {
  if (timeout->date) guest_store(timeout->date, timeout->guests_date, 2 * timeout->field_size);
  if (timeout->duration != NO_TIMEOUT && result == timeout->expiry_result && timeout->end > now())
    milliseconds += (timeout->end - now() + 999) / 1000;
}
