"""What the plugin does about time and signals."""

import pytest
from constant_time.sources import COMPILERS, main

# aarch64 numbers its system calls as riscv64 does.
each_numbering = pytest.mark.parametrize("cc", [cc for name, cc in COMPILERS.items() if name != "aarch64"])

WAITS = """\
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/select.h>
#include <time.h>
static struct timespec end;
static struct timespec *soon(clockid_t clock) {
  clock_gettime(clock, &end);
  end.tv_nsec += 20000000;
  end.tv_sec += end.tv_nsec / 1000000000, end.tv_nsec %= 1000000000;
  return &end;
}
static void expect(int holds) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  if (!holds || (now.tv_sec - end.tv_sec) * 1e9 + now.tv_nsec - end.tv_nsec < 0) exit(1);
  sink = table[now.tv_nsec / 1000000];
}
static void *wait_in_each_way(void *unused) {
  sem_t empty;
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  sem_init(&empty, 0, 0), pthread_mutex_lock(&mutex);
  expect(!clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, soon(CLOCK_MONOTONIC), NULL));
  expect(sem_timedwait(&empty, soon(CLOCK_REALTIME)) && errno == ETIMEDOUT);
  expect(pthread_cond_clockwait(&never, &mutex, CLOCK_MONOTONIC, soon(CLOCK_MONOTONIC)) == ETIMEDOUT);
  soon(CLOCK_MONOTONIC), expect(!usleep(20000));
  soon(CLOCK_MONOTONIC), expect(!poll(NULL, 0, 20));
  soon(CLOCK_MONOTONIC), expect(!select(0, NULL, NULL, NULL, &(struct timeval){0, 20000}));
  return NULL;
}
""" + main("""SECRET(k); sink = k; wait_in_each_way(NULL);
    pthread_t thread; pthread_create(&thread, NULL, wait_in_each_way, NULL); pthread_join(thread, NULL)""")


@each_numbering
def test_each_wait_ends_and_the_clock_has_then_passed_its_deadline(compare, build, cc):
    harness = build(WAITS, "-pthread", "-D_GNU_SOURCE", cc=cc)
    assert compare(harness, "--seeds", 2, "--timeout", 100)["verdict"] == "pass"


PROBE = """#include <setjmp.h>
#include <signal.h>
sigjmp_buf back;
void lacks(int signal) { siglongjmp(back, 1); }
AUDITED void probe(void) { __asm__ volatile("%s"); }
""" + main("""signal(SIGILL, lacks); if (!sigsetjmp(back, 1)) argc > 2 ? raise(SIGILL) : (probe(), 0);
    SECRET(k); sink = k""")


def test_a_feature_that_is_tested_by_catching_the_signal_must_be_given_up_by_name(compare, build):
    harness = build(PROBE % "gf2p8mulb %xmm0, %xmm1")
    report = compare(harness, "--seeds", 2)
    assert report["doubts"] == ["unaudited-path"]
    assert report["reasons"][0]["message"].endswith("--cpu max,-gfni")
    assert compare(harness, "--seeds", 2, "--cpu", "max,-gfni")["verdict"] == "pass"


def test_a_feature_that_is_found_by_trying_it_cannot_be_hidden(compare, build):
    harness = build(PROBE % "aesenc %xmm0, %xmm1")
    assert compare(harness, "--seeds", 2)["verdict"] == "pass"
    assert compare(harness, "--seeds", 2, "--cpu", "Nehalem")["doubts"] == ["unaudited-path"]


@pytest.mark.parametrize(("target", "instruction"), [("i686", "ud2"), ("arm", "udf #7")])
def test_a_caught_instruction_of_no_known_feature_is_no_pass(compare, build, target, instruction):
    harness = build(PROBE % instruction, cc=COMPILERS[target])
    (reason,) = compare(harness, "--seeds", 2)["reasons"]
    assert "illegal instruction" in reason["message"]
    assert "in probe" in reason["message"]
    assert compare(harness, "--seeds", 2, more=["raised"])["verdict"] == "pass"


@each_numbering
def test_a_size_an_offset_or_a_duration_for_the_kernel_is_compared(compare, build, cc):
    calls = {
        "size": "write(1, (void *)table, k)",
        "offset": "pread(0, (void *)table, 1, k)",
        "position": "lseek(0, k, SEEK_SET)",
        "duration": "usleep(k)",
        "content": "write(1, &k, 4)",
    }
    source = "".join(
        f"AUDITED void {name}_of_call(uint32_t k) {{ {call}; sink = 0; }}\n" for name, call in calls.items()
    )
    harness = build(source + main("SECRET(k);" + "".join(f"{name}_of_call(k & 63);" for name in calls)), cc=cc)
    report = compare(harness, "--seeds", 2)
    assert {each["kind"] for each in report["findings"]} == {"syscall"}
    assert {name for name in calls if f"{name}_of_call" in str(report["calls"])} == calls.keys() - {"content"}


@pytest.mark.parametrize("call", ["if (!fork()) _exit(table[k & 255]); wait(NULL)", 'system("true")'])
def test_a_child_process_is_no_pass(compare, build, call):
    assert compare(build(main(f"SECRET(k); sink = k; {call}")), "--seeds", 2)["doubts"] == ["forked"]
