/* SPDX-License-Identifier: GPL-2.0-or-later */
#define _GNU_SOURCE
#include "threads.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "clock.h"
#include "trace.h"

enum {
  QUANTUM = 1 << 20,      /* In blocks. It ends the turn of a thread that spins. */
  SYSCALL_COST = 1 << 10, /* In blocks. */
  QUANTA_PER_TICK = 64,   /* The simulated clock moves rarely, since a sleeper such as Go's monitor disturbs others. */
  TICK = 500000,          /* In microseconds, as are the rest. */
  YIELD_TIME = 100,
  SHORTEST_POLL = 50,
  LONGEST_POLL = 10000,
  SLEEP_LIMIT = 200000, /* How long a thread keeps its turn while it is asleep outside of a system call. */
  RESTART = 512,     /* QEMU's error for a call that it will repeat, once it has delivered a signal. */
};

typedef enum {
  RUNNING,
  READY,
  TIMED,   /* Held back before a call with a time-out. */
  BLOCKED, /* It lost its turn while it slept in the kernel, and has not come back. */
  GONE,
} State;

/* A system call that ends at a deadline, or earlier if a word changes or a descriptor becomes readable. */
typedef struct {
  int64_t duration, deadline;
  uint64_t futex;
  uint32_t value;
  int descriptor;
} TimedCall;

typedef struct {
  State state;
  pid_t id;
  GCond turn;
  TimedCall call;
  _Atomic int64_t sleep_limit; /* How long it may sleep in the kernel and keep its turn. */
  atomic_uint progress;     /* Rises on each entry to the scheduler and on each exit, so it is odd inside. */
} Thread;

bool is_threaded;

static GMutex lock;
static GCond state_changed;
static GPtrArray *threads; /* In order of creation. */
static _Atomic(Thread *) running;
static guint last_turn;
static unsigned quanta;
static int64_t simulated_time;
static atomic_bool is_over;
static __thread Thread *self;
static __thread int quantum_left;
static __thread guint threads_before_clone;
static __thread Timeout timeout; /* Of its present system call. */
static __thread bool was_interrupted; /* In its last timed call. */

static void join_threads(State state) {
  self = g_new0(Thread, 1);
  self->state = state;
  self->id = gettid();
  self->sleep_limit = SLEEP_LIMIT;
  g_ptr_array_add(threads, self);
  g_cond_broadcast(&state_changed);
}

/* The kernel marks a thread as runnable before the system call that wakes it returns. So if the kernel shows a thread
 * as asleep, nothing that has run so far has woken it. */
static State state_in_kernel(const Thread *thread) {
  char text[128];
  snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread->id);
  int file = open(text, O_RDONLY | O_CLOEXEC);
  if (file < 0) return errno == ENOENT || errno == ESRCH ? GONE : RUNNING;
  ssize_t size = read(file, text, sizeof text);
  close(file);
  const char *name_end = size > 0 ? memrchr(text, ')', size) : NULL;
  if (!name_end) return GONE;
  return name_end[2] == 'S' ? BLOCKED : name_end[2] == 'Z' ? GONE : RUNNING;
}

/* Whether no thread is on its way back from the kernel. */
static bool have_all_settled(void) {
  for (guint i = 0; i < threads->len; i++) {
    Thread *thread = threads->pdata[i];
    if (thread->state != BLOCKED) continue;
    unsigned progress = thread->progress;
    State state = state_in_kernel(thread);
    if (state == GONE) thread->state = GONE;
    /* A thread inside the scheduler has returned from the kernel, and sleeps only because it waits for our lock. */
    if (state == RUNNING || progress % 2 || progress != thread->progress) return false;
  }
  return true;
}

static bool give_turn(void) {
  for (guint step = 1; step <= threads->len; step++) {
    guint index = (last_turn + step) % threads->len;
    Thread *thread = threads->pdata[index];
    if (thread->state == READY || (thread->state == TIMED && thread->call.deadline <= simulated_time)) {
      last_turn = index;
      thread->state = RUNNING;
      running = thread;
      g_cond_signal(&thread->turn);
      return true;
    }
  }
  return false;
}

static void schedule(void) {
  if (running || !have_all_settled() || give_turn()) return;
  int64_t earliest = INT64_MAX;
  for (guint i = 0; i < threads->len; i++) {
    Thread *thread = threads->pdata[i];
    if (thread->state == TIMED) earliest = MIN(earliest, thread->call.deadline);
  }
  if (earliest == INT64_MAX) return;
  simulated_time = earliest;
  give_turn();
}

/* Makes ready those whose call would now return at once. Only a guest thread can read the guest's memory. */
static void wake_timed_calls(void) {
  for (guint i = 0; i < threads->len; i++) {
    Thread *thread = threads->pdata[i];
    if (thread->state != TIMED) continue;
    TimedCall *call = &thread->call;
    uint32_t value;
    if (call->futex ? !guest_load(call->futex, &value, sizeof value) || value != call->value
                    : poll(&(struct pollfd){call->descriptor, POLLIN}, 1, 0))
      thread->state = READY;
  }
}

/* Takes the turn from a thread that has blocked or ended, since that thread cannot hand it on. */
static void *supervise(void *unused) {
  Thread *watched = NULL;
  unsigned seen_progress = 0;
  gint64 asleep_since = 0, interval = SHORTEST_POLL;
  close_range(0, UINT_MAX, CLOSE_RANGE_UNSHARE); /* What it opens must not take a descriptor's number from the guest. */
  g_mutex_lock(&lock);
  while (!is_over) {
    Thread *thread = running;
    gint64 now = g_get_monotonic_time();
    if (thread) {
      unsigned progress = thread->progress;
      int64_t sleep_limit = thread->sleep_limit;
      State state = state_in_kernel(thread);
      bool is_still = state != RUNNING && progress % 2 == 0 && progress == thread->progress;
      if (!is_still || thread != watched || progress != seen_progress) asleep_since = now;
      watched = thread, seen_progress = progress;
      if (state == GONE || (is_still && now - asleep_since >= sleep_limit)) {
        thread->state = state;
        running = NULL;
        interval = SHORTEST_POLL;
      }
    }
    schedule();
    interval = g_cond_wait_until(&state_changed, &lock, now + interval) ? SHORTEST_POLL : MIN(2 * interval, LONGEST_POLL);
  }
  g_mutex_unlock(&lock);
  return NULL;
}

/* Waits for this thread's turn. Any state but RUNNING ends its present one, and lets some simulated time pass. */
static void wait_as(State state, int64_t time_passed) {
  if (self) self->progress++;
  g_mutex_lock(&lock);
  if (!self) join_threads(state), self->progress++;
  self->sleep_limit = SLEEP_LIMIT;
  bool has_turn = running == self;
  if (state != RUNNING || !has_turn) {
    self->state = state == RUNNING ? READY : state;
    if (has_turn) {
      running = NULL;
      simulated_time += time_passed;
      self->call.deadline = simulated_time + self->call.duration;
      wake_timed_calls();
    }
    schedule();
    if (!running) g_cond_broadcast(&state_changed);
    while (running != self && !is_over) g_cond_wait(&self->turn, &lock);
    quantum_left = QUANTUM;
  } else {
    wake_timed_calls();
  }
  self->progress++;
  g_mutex_unlock(&lock);
}

bool threads_wait_for_turn(void) {
  if (is_over) return false;
  if (!self || running != self) wait_as(READY, 0);
  else if (--quantum_left < 0) wait_as(READY, ++quanta % QUANTA_PER_TICK ? 0 : TICK);
  return !is_over;
}

bool threads_have_ended(void) { return is_over; }

void threads_restart_quantum(void) { quantum_left = QUANTUM, quanta = 0; }

/* A forked child has neither the other threads nor the supervisor. */
static void stop_in_child(void) { is_over = true; }

static void start_scheduling(void) {
  threads = g_ptr_array_new();
  join_threads(RUNNING);
  running = self;
  quantum_left = QUANTUM;
  is_threaded = true;
  trace_leave_fast_path();
  pthread_atfork(NULL, NULL, stop_in_child);

  sigset_t all, before; /* QEMU's handlers work only on the guest's threads. */
  pthread_t supervisor;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  if (pthread_create(&supervisor, NULL, supervise, NULL)) give_up("cannot start a thread");
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* QEMU exits only once no thread is inside a block, which is where some wait for their turn. */
static void release_all(void) {
  g_mutex_lock(&lock);
  trace_stop();
  is_over = true;
  for (guint i = 0; i < threads->len; i++) g_cond_signal(&((Thread *)threads->pdata[i])->turn);
  g_mutex_unlock(&lock);
}

static TimedCall timed_call(Syscall syscall, const uint64_t *arguments) {
  TimedCall call = {.duration = timeout.duration, .descriptor = -1};
  if (syscall == FUTEX) call.futex = arguments[0], call.value = arguments[2];
  else if (syscall == EPOLL_WAIT || syscall == EPOLL_PWAIT) call.descriptor = arguments[0];
  else if (syscall != NANOSLEEP && syscall != CLOCK_NANOSLEEP) call.duration = NO_TIMEOUT; /* It blocks like any other. */
  return call;
}

static void schedule_call(Syscall syscall, const uint64_t *arguments) {
  bool makes_thread = syscall == CLONE && arguments[0] & CLONE_THREAD;
  if (makes_thread && !is_threaded) start_scheduling();
  if (!is_threaded || is_over) return;
  quantum_left -= SYSCALL_COST;
  self->call = timed_call(syscall, arguments);
  if (makes_thread) {
    threads_before_clone = threads->len;
  } else if (syscall == EXIT_GROUP) {
    release_all();
  } else if (syscall == SCHED_YIELD) {
    wait_as(READY, YIELD_TIME);
  } else if (self->call.duration >= 0) {
    wait_as(was_interrupted ? RUNNING : TIMED, 0); /* If a restarted call waited anew, signals could starve it. */
    self->sleep_limit = SLEEP_LIMIT + self->call.duration;
  } else {
    self->sleep_limit = 0;
    if (syscall == EXIT || (syscall == FUTEX && is_futex_wait(arguments[1]))) g_cond_broadcast(&state_changed);
  }
}

static void before_syscall(SYSCALL_PARAMETERS) {
  uint64_t arguments[] = {a1, a2, a3, a4, a5, a6};
  for (unsigned i = 0; guest->word_size == 4 && i < G_N_ELEMENTS(arguments); i++) arguments[i] &= UINT32_MAX;
  timeout = clock_timeout_of(number, arguments);
  schedule_call(syscall_of(number), arguments);
  clock_begin_wait(&timeout);
}

static void after_syscall(SYSCALL_RESULT_PARAMETERS) {
  clock_end_wait(&timeout, result);
  if (!is_threaded || is_over) return;
  if (threads_before_clone && result > 0) { /* The order of turns must not depend on how soon the child starts. */
    self->progress++;
    g_mutex_lock(&lock);
    while (threads->len == threads_before_clone) g_cond_wait(&state_changed, &lock);
    self->progress++;
    g_mutex_unlock(&lock);
  }
  threads_before_clone = 0;
  if (self->call.duration >= 0) was_interrupted = result == -RESTART;
  wait_as(RUNNING, 0);
}

void threads_install(qemu_plugin_id_t id) {
  qemu_plugin_register_vcpu_syscall_cb(id, before_syscall NO_USER_DATA);
  qemu_plugin_register_vcpu_syscall_ret_cb(id, after_syscall NO_USER_DATA);
}
