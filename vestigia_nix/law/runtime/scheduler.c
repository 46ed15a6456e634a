/* What threads.c needs natively: real threads, of which only one runs at a time. */
int __real_pthread_create(unsigned long *, const void *, void *(*)(void *), void *), __real_main(void), pause(void);
long syscall(long number, ...);

static _Thread_local unsigned own_thread;
static volatile unsigned running_thread;
static struct task { void *(*start)(void *), *argument; char suspended, finished; } tasks[MOST_THREADS + 1];

#if FINDS_RACES /* The handing over of turns is hidden from ThreadSanitizer, so that it orders nothing. */
void __tsan_acquire(void *), __tsan_release(void *);
void __vestigia_acquire(void *lock) { __tsan_acquire(lock); }
void __vestigia_release(void *lock) { __tsan_release(lock); }
#else
void __vestigia_acquire(void *lock) {}
void __vestigia_release(void *lock) {}
#endif

#define BARRIER() __asm__ volatile("" ::: "memory")

static void await_turn(void)
{
	while (running_thread != own_thread)
		syscall(SYS_sched_yield);
	BARRIER();
}

static void hand_over(unsigned thread)
{
	BARRIER();
	running_thread = thread;
}

unsigned __vestigia_self(void) { return own_thread; }
int __vestigia_finished(unsigned thread) { return tasks[thread].finished; }
void __vestigia_joined(unsigned thread) { __vestigia_acquire(&tasks[thread]); }
int __vestigia_stalls(void) { return 0; }
int __vestigia_tries_locks(void) { return TRIES_LOCKS; }
void __vestigia_undefined(const char *what) { fputs("replay: runtime error: ", stderr), expect(0, what); }
void __vestigia_unsupported(const char *what) { quick_exit(0); }

void __vestigia_resume(unsigned thread)
{
	if (thread && thread <= MOST_THREADS && tasks[thread].suspended) {
		tasks[thread].suspended = 0;
		hand_over(thread);
		await_turn();
	}
}

void __vestigia_suspend(void)
{
	tasks[own_thread].suspended = 1;
	hand_over(0);
	await_turn();
}

void __vestigia_stop(int finished)
{
	if (!own_thread)
		quick_exit(0);
	tasks[own_thread].finished = finished;
	__vestigia_release(&tasks[own_thread]);
	hand_over(0);
	for (;;)
		pause();
}

static void *run_task(void *task)
{
	own_thread = (struct task *)task - tasks;
	await_turn();
	__vestigia_thread(tasks[own_thread].start, tasks[own_thread].argument);
	__vestigia_stop(1);
	return NULL;
}

void __vestigia_spawn(unsigned thread, void *(*start)(void *), void *argument)
{
	unsigned long unused;

	tasks[thread] = (struct task){ start, argument, .suspended = 1 };
	expect(!__real_pthread_create(&unused, NULL, run_task, &tasks[thread]), "no thread can be created");
	__vestigia_resume(thread);
}

int __wrap_main(void)
{
	__wrap_exit(__real_main());
	return 0;
}

/* ThreadSanitizer's instrumentation turns each atomic operation into a call, at which a thread can yield. */
#if FINDS_RACES
#define ATOMIC(type, name, parameters, arguments, plainly) \
	type __real___tsan_atomic##name parameters; \
	type __wrap___tsan_atomic##name parameters { __vestigia_yield(); return __real___tsan_atomic##name arguments; }
#else
#define ATOMIC(type, name, parameters, arguments, plainly) \
	type __tsan_atomic##name parameters { __vestigia_yield(); plainly }
void __tsan_init(void) {}
void __tsan_atomic_thread_fence(int order) {}
void __tsan_atomic_signal_fence(int order) {}
#endif
#define UPDATE(bits, name, result) \
	ATOMIC(uint##bits##_t, bits##_##name, (uint##bits##_t *at, uint##bits##_t given, int order), (at, given, order), \
	       uint##bits##_t old = *at; *at = result; return old;)
#define ATOMICS(bits) \
	ATOMIC(uint##bits##_t, bits##_load, (uint##bits##_t *at, int order), (at, order), return *at;) \
	ATOMIC(void, bits##_store, (uint##bits##_t *at, uint##bits##_t given, int order), (at, given, order), *at = given;) \
	ATOMIC(uint##bits##_t, bits##_compare_exchange_val, \
	       (uint##bits##_t *at, uint##bits##_t expected, uint##bits##_t given, int order, int other), \
	       (at, expected, given, order, other), uint##bits##_t old = *at; *at = old == expected ? given : old; return old;) \
	UPDATE(bits, exchange, given) UPDATE(bits, fetch_add, old + given) UPDATE(bits, fetch_sub, old - given) \
	UPDATE(bits, fetch_and, old & given) UPDATE(bits, fetch_or, old | given) UPDATE(bits, fetch_xor, old ^ given) \
	UPDATE(bits, fetch_nand, ~(old & given))
ATOMICS(8) ATOMICS(16) ATOMICS(32) ATOMICS(64)
