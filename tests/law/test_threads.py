"""Threads: each law holds in every interleaving, and its twin fails in one that is replayed natively."""

import pytest

from vestigia_nix.deadline import Deadline
from vestigia_nix.law.encoding.summary import Check
from vestigia_nix.law.front.clang import Build
from vestigia_nix.law.front.program import compile_program
from vestigia_nix.law.portfolio import first_summary
from vestigia_nix.law.search.strategy import MIDDLE, SHALLOW, Search

PRELUDE = """#include <pthread.h>
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, other = PTHREAD_MUTEX_INITIALIZER;
#define LOCKED(lock, code) pthread_mutex_lock(&lock); code; pthread_mutex_unlock(&lock);
#define THREAD(name, ...) void *name(void *argument) { __VA_ARGS__; return argument; }
pthread_t a, b;
#define BOTH(f, g) pthread_create(&a, 0, f, 0); pthread_create(&b, 0, g, 0); pthread_join(a, 0); pthread_join(b, 0);
"""
COUNT = "BOTH(f, f) assert(n == 2);"
# The kind, what comes before main, its body, and what fills the hole to make it right and wrong.
CASES = {
    "a lost update": ("assertion", "_Atomic int n; THREAD(f, @)", COUNT, "n++", "n = n + 1"),
    "no lock": ("data-race", "int n; THREAD(f, @)", COUNT, "LOCKED(lock, n++)", "n++"),
    "two locks": (
        "data-race",
        "int n; THREAD(f, LOCKED(lock, n++)) THREAD(g, LOCKED(@, n++))",
        "BOTH(f, g) assert(n == 2);",
        "lock",
        "other",
    ),
    "a lock that is let go": (
        "assertion",
        "int n; int get(void) { int x; LOCKED(lock, x = n @) return x; }"
        "THREAD(f, int x = get(); LOCKED(lock, if (n <= x) n = x + 1))",
        COUNT,
        "++",
        "",
    ),
    "before the join": (
        "data-race",
        "int n; THREAD(f, n = 1)",
        "pthread_create(&a, 0, f, 0); @; assert(n < 2);",
        "pthread_join(a, 0)",
        "",
    ),
    "never joined": (
        "assertion",
        "_Atomic int n; THREAD(f, assert(n < 2))",
        "pthread_create(&a, 0, f, 0); n = @;",
        "1",
        "2",
    ),
    "publishing": (
        "data-race",
        "int n; _Atomic int ready; THREAD(f, n = 1; atomic_store_explicit(&ready, 1, memory_order_@))"
        "THREAD(g, if (ready) assert(n == 1))",
        "BOTH(f, g)",
        "release",
        "relaxed",
    ),
    "fences": (
        "data-race",
        "int n; _Atomic int ready; THREAD(f, n = 1; atomic_thread_fence(memory_order_release);"
        "atomic_store_explicit(&ready, 1, memory_order_relaxed)) THREAD(g,"
        "if (atomic_load_explicit(&ready, memory_order_relaxed)) { atomic_@_fence(memory_order_acquire); assert(n); })",
        "BOTH(f, g)",
        "thread",
        "signal",
    ),
    "a lock for readers": (
        "data-race",
        "int n; pthread_rwlock_t l; THREAD(f, pthread_rwlock_@lock(&l); n++; pthread_rwlock_unlock(&l))",
        COUNT,
        "wr",
        "rd",
    ),
    "an atomic beside a plain access": (
        "data-race",
        "int n; THREAD(f, __atomic_store_n(&n, 1, __ATOMIC_SEQ_CST)) THREAD(g, assert(@ < 2))",
        "BOTH(f, g)",
        "__atomic_load_n(&n, __ATOMIC_SEQ_CST)",
        "n",
    ),
    "a byte of a word": (
        "data-race",
        "union { int word; char bytes[8]; } u; _Atomic int done;"
        "THREAD(f, u.word = 1; atomic_store_explicit(&done, 1, memory_order_relaxed))"
        "THREAD(g, if (atomic_load_explicit(&done, memory_order_relaxed)) assert(u.bytes[@] < 2))",
        "BOTH(f, g)",
        "4",
        "3",
    ),
    "an assumption that comes later": (
        "assertion",
        "_Atomic int n; THREAD(f, n = @; vestigia_assume(0)) THREAD(g, assert(n < 2))",
        "BOTH(f, g)",
        "1",
        "2",
    ),
    "a variable that lasts": (
        "assertion",
        "_Atomic int n; THREAD(f, for (int i = 0; i < 3; i++) { n = 1; assert(i < @); })",
        "pthread_create(&a, 0, f, 0);",
        "3",
        "2",
    ),
    "a slot each": (
        "data-race",
        "_Atomic int n; int slots[2]; THREAD(f, slots[n++ @] = 1)",
        COUNT,
        "",
        "/ 2",
    ),
    "compare and exchange": (
        "assertion",
        "_Atomic int n; THREAD(f, int old = n; @ (!atomic_compare_exchange_strong(&n, &old, old + 1)) {})",
        COUNT,
        "while",
        "if",
    ),
    "an exchange that fails": (
        "data-race",
        "int n; _Atomic int ready; THREAD(f, n = 1; ready = 1) THREAD(g, int old = 0;"
        "if (!atomic_compare_exchange_strong_explicit(&ready, &old, 0, memory_order_acquire, memory_order_@))"
        "assert(n))",
        "BOTH(f, g)",
        "acquire",
        "relaxed",
    ),
    "a detached thread": (
        "undefined",
        "THREAD(f, assert(1))",
        "pthread_create(&a, 0, f, 0); @; pthread_join(a, 0);",
        "",
        "pthread_detach(a)",
    ),
    "a destroyed lock": ("undefined", "", "assert(1); pthread_mutex_destroy(&@); LOCKED(lock, )", "other", "lock"),
    "a variable of each thread": ("data-race", "@ int n; THREAD(f, n++; assert(n))", "BOTH(f, f)", "_Thread_local", ""),
    "a condition": (
        "assertion",
        "int n; pthread_cond_t c; THREAD(f, LOCKED(lock, @ (!n) pthread_cond_wait(&c, &lock); assert(n)))"
        "THREAD(g, LOCKED(lock, n = 1; pthread_cond_signal(&c)))",
        "BOTH(f, g)",
        "while",
        "if",
    ),
    "a trylock": (
        "assertion",
        "THREAD(f, LOCKED(@, )) THREAD(g, assert(!pthread_mutex_trylock(&lock)))",
        "BOTH(f, g)",
        "other",
        "lock",
    ),
    "a result": (
        "assertion",
        "THREAD(f, argument = (char *)argument + 1)",
        "char t[2]; void *p; pthread_create(&a, 0, f, t); pthread_join(a, &p); assert(p == t + @);",
        "1",
        "0",
    ),
    "any number of nonces": (
        "assertion",
        """uint64_t n, least;
        THREAD(f, while (nondet_bool()) { LOCKED(lock, if (n @) { assert(n >= least); n++; least = n | !n; }) })""",
        "n = least = nondet_u64(); BOTH(f, f)",
        "< UINT64_MAX",
        "| 1",
    ),
    "nonces by compare and exchange": (
        "assertion",
        """_Atomic uint32_t next; THREAD(f, while (nondet_bool()) { uint32_t n = next;
            if (n != UINT32_MAX && (atomic_compare_exchange_strong(&next, &n, n + 1) || @)) vestigia_unique(n); })""",
        "BOTH(f, f)",
        "0",
        "1",
    ),
    "freed too soon": (
        "lifetime",
        "_Atomic int n; THREAD(f, n++; *(char *)argument = 0)",
        "char *p = malloc(1); if (!p) return 0; pthread_create(&a, 0, f, p); assert(n < 2); if (@) return 0; free(p);",
        "pthread_join(a, 0)",
        "0",
    ),
}


@pytest.mark.parametrize(("kind", "before", "body", "right", "wrong"), CASES.values(), ids=CASES)
def test_every_interleaving_is_covered(twins, kind, before, body, right, wrong):
    report = twins(PRELUDE + before, body, right, wrong)
    assert [(found.kind, found.confirmed) for found in report.findings] == [(kind, "native")], report.reasons


def test_a_thread_that_spins_does_not_hide_a_race(twins):
    before = PRELUDE + "@ int ready; THREAD(f, while (!ready) {})"
    report = twins(before, "assert(1); pthread_create(&a, 0, f, 0); ready = 1; pthread_join(a, 0);", "_Atomic", "")
    assert [finding.kind for finding in report.findings] == ["data-race"]


def test_a_counted_loop_that_never_ends_does_not_hide_the_other_threads(twins):
    before = PRELUDE + "_Atomic int n; THREAD(f, n = @; for (uint8_t i = 0; i != 3; i += 2) {}) THREAD(g, assert(!n))"
    assert [finding.kind for finding in twins(before, "BOTH(f, g)", "0", "1").findings] == ["assertion"]


WEAK = """_Atomic int x, y; int p, q;
#define SET(x, order) atomic_store_explicit(&x, 1, memory_order_##order)
#define GET(x, order) atomic_load_explicit(&x, memory_order_##order)
"""
REORDERED = {
    "store buffering": ("THREAD(f, SET(x, @); p = y) THREAD(g, SET(y, @); q = x)", "p || q", "seq_cst", "release"),
    "message passing": (
        "THREAD(f, SET(x, relaxed); SET(y, @)) THREAD(g, p = GET(y, acquire) && !GET(x, relaxed))",
        "!p",
        "release",
        "relaxed",
    ),
    "load buffering": (
        "THREAD(f, p = GET(x, relaxed); SET(y, @)) THREAD(g, if (GET(y, acquire)) SET(x, relaxed))",
        "!p",
        "release",
        "relaxed",
    ),
}


@pytest.mark.parametrize(("threads", "claim", "right", "wrong"), REORDERED.values(), ids=REORDERED)
def test_what_holds_only_if_weak_atomics_keep_their_order_is_not_proved(decide, law_file, threads, claim, right, wrong):
    body = f"BOTH(f, g) assert({claim});"
    assert decide(body, PRELUDE + WEAK + threads.replace("@", right)).verdict == "pass"
    program = compile_program(Build([law_file(body, PRELUDE + WEAK + threads.replace("@", wrong))], [], Deadline(300)))
    runs = Search(first_summary(program).events).by_unfolding(
        lambda event: isinstance(event, Check), SHALLOW + MIDDLE, 50
    )
    assert "may reorder" in next(runs).failure.message


def test_threads_of_many_steps_are_proved_by_listing_their_states(twins):
    before = PRELUDE + f"_Atomic int n; THREAD(f, {'n++; ' * 5} @)"
    assert twins(before, "BOTH(f, f) assert(n == 12);", "n++", "n = n + 1").verdict == "fail"


def test_a_later_store_hides_what_an_earlier_one_released(twins):
    before = (
        PRELUDE
        + """int n; _Atomic int ready; THREAD(f, n = 1; ready = 1) THREAD(h, if (ready == 2) assert(n))
        THREAD(g, if (atomic_load_explicit(&ready, memory_order_@)) ready = 2)"""
    )
    report = twins(before, "pthread_t c; pthread_create(&c, 0, h, 0); BOTH(f, g)", "acquire", "relaxed")
    assert report.verdict != "pass"


def test_threads_on_32_bits(twins):
    report = twins(PRELUDE + CASES["a lost update"][1], *CASES["a lost update"][2:], ["-m32"])
    assert report.findings[0].confirmed == "native"
