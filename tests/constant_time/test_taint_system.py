"""Secrets pass through the kernel, the C runtime and every kind of call."""

import resource

import pytest
from constant_time.sources import main

TARGETS = {"x86_64": ("gcc",), "static": ("gcc", "-static"), "aarch64": ("aarch64-linux-gnu-gcc",)}
# Each function named leak_* must be found, and each named clean_* must not.
PASSAGES = """#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
void *mremap(void *, size_t, size_t, int, ...);
#define USE(name, value) ({ AUDITED void name(uint32_t v) { sink = table[v & 255] + __LINE__; } name(value); })
#define MAP(at, flags) mmap(at, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0)
static volatile uint32_t shared;
static sigjmp_buf escape;
static void *work(void *k) { USE(leak_on_thread, (uintptr_t)k); return NULL; }
static void on_signal(int number) { USE(leak_in_handler, shared); }
static void on_fault(int number) { siglongjmp(escape, 1); }
AUDITED void leak_that_faults(uintptr_t k) { sink = *(volatile char *)(k & 255); }
AUDITED void deep(uint32_t k) { volatile uint32_t room[1 << 19]; room[0] = k; USE(leak_on_grown_stack, room[0]); }
int main(int argc, char **argv) {
  SECRET(k);
  uint32_t *page = MAP(NULL, 0);
  page[0] = page[1] = k;
  page = mremap(page, 4096, 4096, 3 /* MREMAP_MAYMOVE | MREMAP_FIXED */, MAP(NULL, 0));
  USE(leak_after_mremap, page[0]);
  read(open("/dev/zero", O_RDONLY), page, 4);
  USE(clean_after_read, page[0]);
  USE(leak_beside_read, page[1]);
  USE(clean_after_mmap, ((uint32_t *)MAP(page, MAP_FIXED))[1]);

  shared = k;
  signal(SIGUSR1, on_signal), raise(SIGUSR1);
  USE(leak_after_handler, k);
  signal(SIGSEGV, on_fault);
  if (!sigsetjmp(escape, 1)) leak_that_faults(shared);
  pthread_t thread;
  pthread_create(&thread, NULL, work, (void *)(uintptr_t)shared), pthread_join(thread, NULL);
  deep(shared);

  static uint32_t cell;
  uint32_t expected = 0;
  __atomic_fetch_add(&cell, shared, __ATOMIC_SEQ_CST);
  USE(leak_from_atomic, __atomic_exchange_n(&cell, 0, __ATOMIC_SEQ_CST));
  USE(clean_after_exchange, cell);
  __atomic_compare_exchange_n(&cell, &expected, shared, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  USE(leak_after_swap, cell);

  /* The allocator and the string functions look at bytes that are not theirs. */
  char *volatile block = malloc(200);
  for (int i = 0; i < 200; i++) block[i] = shared;
  strcpy(block + 20, "a label");
  sink = strlen(block + 20) + strcmp(block + 20, "a label") + memcmp(block + 20, "a label", argc + 3);
  USE(clean_after_strings, sink + (strchr(block + 20, 'z') != NULL) + snprintf(NULL, 0, "%s", block + 20));
  char *label = (char *)table + 2 * 4096 - 6; /* It ends in the next page. */
  for (int i = -40; i < 40; i++) label[i] = i < 0 || i > 7 ? shared : "a label"[i];
  USE(clean_across_pages, strlen(label) + snprintf(NULL, 0, "%s", label));
  block = realloc(block, 1 << 20), block = realloc(block, 1 << 22);
  USE(leak_after_realloc, block[100]);
  block = malloc(32), ((uint32_t *)block)[2] = ((uint32_t *)block)[3] = shared, free(block);
}"""


@pytest.mark.parametrize("target", TARGETS)
def test_a_secret_survives_each_passage_and_what_replaces_it_is_public(audit, build, target):
    cc, *flags = TARGETS[target]
    report = audit("run", "--", build(PASSAGES, "-pthread", "-fno-builtin", *flags, cc=cc), 5)
    wanted = {word.strip("(,") for word in PASSAGES.replace("(", " ").split() if word.startswith("leak_")}
    assert {function.partition(".")[0] for _, function in report["found"]} == wanted
    assert report["doubts"] == []


def test_a_handler_can_resume_after_a_fault(audit, build):
    source = """#include <signal.h>
        #include <sys/mman.h>
        static void mend(int number) { mprotect((void *)table, 4096, PROT_READ | PROT_WRITE); }
        static volatile int steps;"""
    body = """SECRET(k); sink = k; signal(SIGSEGV, mend); mprotect((void *)table, 4096, PROT_NONE);
        steps++; table[0] = k; if (steps != 1) return 1; if (table[0] == 9) sink = 1"""
    report = audit("run", "--", build(source + main(body)), 5)
    assert (report["found"], report["doubts"]) == ([("control", "main")], [])


def test_a_system_call_leaks_through_a_register_or_a_string(audit, build):
    source = """AUDITED void by_register(int k) { lseek(-1, k, SEEK_SET); sink = 0; }
        AUDITED void by_string(int k) { char name[] = {'x', k | 64, 0}; access(name, F_OK); }"""
    report = audit("run", "--", build(source + main("SECRET(k); by_register(k); by_string(k)")), 5)
    callers = {(finding["kind"], finding["callers"][0]["function"]) for finding in report["findings"]}
    assert callers == {("syscall", "by_register"), ("syscall", "by_string")}
    assert {finding["instruction"] for finding in report["findings"]} == {"syscall"}


def test_every_chain_of_callers_is_kept_and_recursion_adds_none(build):
    from vestigia_nix.constant_time.binary.symbols import symbols_of
    from vestigia_nix.constant_time.harness import Harness
    from vestigia_nix.constant_time.taint.track import TaintSettings, taint
    from vestigia_nix.deadline import Deadline

    source = """#include <setjmp.h>
        static jmp_buf escape;
        AUDITED void fetch(uint32_t i) { sink = table[i & 255]; }
        AUDITED void shared(uint32_t k) { fetch(k); sink = 0; }
        AUDITED void left(uint32_t k) { shared(k); longjmp(escape, 1); }
        AUDITED void right(uint32_t k, int n) { if (n) right(k, n - 1); else shared(k); sink = 0; }"""
    path = build(source + main("SECRET(k); if (!setjmp(escape)) left(k); right(k, 100)"))
    run = taint(Harness.from_command([str(path), "5"]), TaintSettings(), Deadline(600))
    chains = [
        [symbols_of(path).enclosing(place.offset - 1) for place in sighting.stack if place.object.is_program]
        for sighting in run.sightings
    ]
    assert chains == [
        ["fetch", "shared", "left", "main", "_start"],
        ["fetch", "shared", "right", "right", "main", "_start"],
    ]


def test_a_library_answers_for_what_it_tail_calls(audit, build, tmp_path):
    build("int same(void *a, void *b, size_t n) { return memcmp(a, b, n); }", "-shared", "-O2", name="libsame.so")
    harness = build(main('SECRET(k); sink = same(&k, "abcd", 4)'), f"-L{tmp_path}", "-lsame", "-Wl,-rpath,$ORIGIN")
    report = audit("run", "--object", "libsame", "--", harness, 5)
    assert {tuple(caller["function"] for caller in each["callers"]) for each in report["findings"]} == {
        ("same", "main")
    }


def test_a_limit_on_address_space_gives_a_verdict_or_names_itself(audit, build):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))

    body = "SECRET(k); char *volatile room = malloc(atol(argv[2]) << 20); *room = k; sink = table[*room & 255]"
    harness = build(main(body))
    assert audit("run", "--", harness, 5, 1024, preexec_fn=limit)["found"] == [("address", "main")]
    (reason,) = audit("run", "--", harness, 5, 5000, preexec_fn=limit)["reasons"]
    assert "ulimit -v" in reason["message"]
    report = audit("check", "--seeds", 2, "--", harness, "{seed}", 1, preexec_fn=limit)
    assert (report["found"], ["ulimit -v" in reason["message"] for reason in report["reasons"]]) == (
        [("address", "main")],
        [True],
    )
