/* POSIX threads, run one at a time. A thread goes on until it next synchronises, and then main's thread draws the one that
 * is to run next. Without a data race, which is a failure, that covers every sequentially consistent run.
 *
 * The proof and the native replay share this file, as they do libc.c. Each supplies the functions declared here.
 */
#include <stddef.h>
#include <stdint.h>

#define MOST_THREADS 8

uint8_t nondet_vestigia_u8(void);
unsigned __vestigia_self(void);                                        /* 0 in main's thread. */
void __vestigia_spawn(unsigned thread, void *(*)(void *), void *argument); /* Runs it until it first suspends. */
void __vestigia_resume(unsigned thread);                               /* Does nothing unless it is suspended. */
void __vestigia_suspend(void);
void __vestigia_stop(int finished);                                    /* This thread never runs again. */
int __vestigia_finished(unsigned thread), __vestigia_stalls(void), __vestigia_tries_locks(void);
void __vestigia_joined(unsigned thread), __vestigia_acquire(void *lock), __vestigia_release(void *lock);
void __vestigia_undefined(const char *what), __vestigia_unsupported(const char *what);
void __real_exit(int status);

static unsigned threads_started, threads_joined;
static struct { void *result; char joined; } threads[MOST_THREADS + 1];

static unsigned run_another(void)
{
	uint8_t thread = nondet_vestigia_u8();

	__vestigia_resume(thread);
	return thread;
}

/* Comes before each atomic operation. */
void __vestigia_yield(void)
{
	if (__vestigia_self())
		__vestigia_suspend();
	else if (threads_started != threads_joined)
		while (run_another())
			;
}

/* This thread goes no further, and the others go on. A thread that would wait halts instead, since the run in which it
 * waits and then goes on equals one in which it is scheduled later.
 */
void __vestigia_halt(void)
{
	if (!__vestigia_self() && threads_started != threads_joined)
		for (;;)
			run_another();
	__vestigia_stop(0);
}

/* Comes first in each loop that might run for ever without synchronising, and so would starve the others. */
void __vestigia_may_stall(void)
{
	if (threads_started != threads_joined && __vestigia_stalls())
		__vestigia_halt();
}

void __wrap_gp_assume(int holds) { if (!holds) __vestigia_halt(); }
void __wrap_qp_assume(int holds) { __wrap_gp_assume(holds); }
void __wrap___VERIFIER_assume(int holds) { __wrap_gp_assume(holds); }
void __wrap_exit(int status) { status ? __real_exit(status) : __vestigia_halt(); }
void __wrap__exit(int status) { __wrap_exit(status); }
void __wrap__Exit(int status) { __wrap_exit(status); }

void __wrap_pthread_exit(void *result)
{
	if (!__vestigia_self())
		__vestigia_halt();
	threads[__vestigia_self()].result = result;
	__vestigia_stop(1);
}

void __vestigia_thread(void *(*start)(void *), void *argument) { threads[__vestigia_self()].result = start(argument); }

int __wrap_pthread_create(unsigned long *thread, const void *attributes, void *(*start)(void *), void *argument)
{
	if (__vestigia_self())
		__vestigia_unsupported("a thread that another thread than main's creates");
	if (threads_started == MOST_THREADS)
		__vestigia_unsupported("more than 8 threads");
	*thread = ++threads_started;
	__vestigia_spawn(threads_started, start, argument);
	return 0;
}

int __wrap_pthread_join(unsigned long thread, void **result)
{
	if (!thread || thread > threads_started || threads[thread].joined)
		__vestigia_undefined("a thread is joined twice, or was detached, or was never created");
	if (__vestigia_self()) {
		__vestigia_suspend();
		if (!__vestigia_finished(thread))
			__vestigia_halt();
	} else {
		while (!__vestigia_finished(thread))
			run_another();
		threads_joined++;
	}
	threads[thread].joined = 1;
	__vestigia_joined(thread);
	if (result)
		*result = threads[thread].result;
	return 0;
}

int __wrap_pthread_detach(unsigned long thread) { return threads[thread].joined = 1, 0; }
unsigned long __wrap_pthread_self(void) { return __vestigia_self(); }
int __wrap_pthread_equal(unsigned long one, unsigned long other) { return one == other; }

/* The first int of a lock is 0 while it is free, and its owner's number plus 1 while it is held. */

#define DESTROYED 127

int __wrap_pthread_mutex_init(int *lock, const void *attributes)
{
	if (attributes)
		__vestigia_unsupported("a lock with attributes");
	return *lock = 0;
}

int __wrap_pthread_mutex_destroy(int *lock)
{
	if (*lock)
		__vestigia_undefined("a lock is destroyed while it is held, or twice");
	*lock = DESTROYED;
	return 0;
}

static int is_held(int *lock)
{
	if (*lock == DESTROYED)
		__vestigia_undefined("a lock is used after it was destroyed");
	return *lock;
}

static int take(int *lock)
{
	*lock = __vestigia_self() + 1;
	__vestigia_acquire(lock);
	return 0;
}

int __wrap_pthread_mutex_trylock(int *lock)
{
	enum { BUSY = 16 };

	__vestigia_yield();
	return is_held(lock) ? BUSY : take(lock);
}

int __wrap_pthread_mutex_lock(int *lock)
{
	__vestigia_yield();
	if (is_held(lock)) {
		if (*lock == __vestigia_self() + 1)
			__vestigia_unsupported("a thread that takes a lock which it holds already");
		__vestigia_halt();
	}
	return take(lock);
}

/* Only a trylock can tell that a lock is held. Without one, no other thread need run first (Lipton's reduction). */
int __wrap_pthread_mutex_unlock(int *lock)
{
	if (__vestigia_tries_locks())
		__vestigia_yield();
	if (*lock != __vestigia_self() + 1)
		__vestigia_undefined("a lock is released by a thread that does not hold it");
	__vestigia_release(lock);
	return *lock = 0;
}

int __wrap_pthread_spin_init(int *lock, int shared) { return *lock = 0; }
int __wrap_pthread_spin_destroy(int *lock) { return __wrap_pthread_mutex_destroy(lock); }
int __wrap_pthread_spin_lock(int *lock) { return __wrap_pthread_mutex_lock(lock); }
int __wrap_pthread_spin_unlock(int *lock) { return __wrap_pthread_mutex_unlock(lock); }

/* A lock for readers and writers counts its readers in its second int. Readers are not ordered with each other. */

int __wrap_pthread_rwlock_init(int *lock, const void *attributes) { return lock[1] = __wrap_pthread_mutex_init(lock, attributes); }
int __wrap_pthread_rwlock_destroy(int *lock) { return __wrap_pthread_mutex_destroy(lock); }

int __wrap_pthread_rwlock_rdlock(int *lock)
{
	__vestigia_yield();
	if (is_held(lock))
		__vestigia_halt();
	lock[1]++;
	__vestigia_acquire(lock);
	return 0;
}

int __wrap_pthread_rwlock_wrlock(int *lock)
{
	__vestigia_yield();
	if (is_held(lock) || lock[1])
		__vestigia_halt();
	__vestigia_acquire(lock + 1);
	return take(lock);
}

int __wrap_pthread_rwlock_unlock(int *lock)
{
	if (!lock[1])
		return __wrap_pthread_mutex_unlock(lock);
	lock[1]--;
	__vestigia_release(lock + 1);
	return 0;
}

int __wrap_pthread_once(int *state, void (*initialise)(void))
{
	enum { NEW, RUNNING, DONE };

	__vestigia_yield();
	if (*state == RUNNING)
		__vestigia_halt();
	if (*state == NEW) {
		*state = RUNNING;
		initialise();
		__vestigia_release(state);
		*state = DONE;
	}
	__vestigia_acquire(state);
	return 0;
}

/* A wait may end without a signal, so signals add no runs. */
int __wrap_pthread_cond_wait(void *condition, int *lock)
{
	__wrap_pthread_mutex_unlock(lock);
	return __wrap_pthread_mutex_lock(lock);
}

int __wrap_pthread_cond_init(void *condition, const void *attributes) { return 0; }
int __wrap_pthread_cond_destroy(void *condition) { return 0; }
int __wrap_pthread_cond_signal(void *condition) { return 0; }
int __wrap_pthread_cond_broadcast(void *condition) { return 0; }
