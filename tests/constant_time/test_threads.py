"""Threads take turns in a fixed order, so each of these has one verdict however loaded the machine is."""

import subprocess

import pytest
from constant_time.sources import main

from vestigia_nix.files import INCLUDE_DIR

SHARED = """#include <pthread.h>
#include <time.h>
AUDITED void fetch(uint32_t i) { sink = table[i & 255]; }
static pthread_t threads[3];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static volatile uint32_t key, racy, is_done;
static int leaks, ends[2];
static void *work(void *unused) { fetch(leaks ? key : 0); %s; return NULL; }
#define START(n) for (int i = 0; i < n; i++) pthread_create(threads + i, NULL, work, NULL)
#define JOIN(n) for (int i = 0; i < n; i++) pthread_join(threads[i], NULL)
"""
# What the workers do next, and what the main thread does.
PROGRAMS = {
    "a race": ("for (int i = 0; i < 1000000; i++) table[racy++ & 255] = 1", "START(3); JOIN(3); fetch(racy)"),
    "a spin": ("is_done = 1", "START(1); while (!is_done) sink = 1"),
    "a spin for a sleeper": ("usleep(1000); is_done = 1", "START(1); while (!is_done) sched_yield()"),
    "a pipe": ('write(ends[1], "x", 1)', "char c; pipe(ends); START(1); read(ends[0], &c, 1)"),
    "a wait with a time-out": (
        "usleep(100); pthread_mutex_lock(&mutex); is_done = 1; pthread_cond_signal(&changed);"
        "pthread_mutex_unlock(&mutex)",
        "struct timespec t; clock_gettime(CLOCK_REALTIME, &t); t.tv_sec += 900; pthread_mutex_lock(&mutex); START(1);"
        "while (!is_done) if (pthread_cond_timedwait(&changed, &mutex, &t)) return 1",
    ),
    "an exit before the workers": ("for (is_done = 1;;) racy++", "START(2); while (!is_done) sched_yield()"),
}


@pytest.mark.parametrize(("worker", "leader"), PROGRAMS.values(), ids=list(PROGRAMS))
def test_work_on_other_threads_is_compared(compare, build, worker, leader):
    harness = build(SHARED % worker + main(f"leaks = argc > 2; SECRET(k); key = k; {leader}"), "-pthread")
    assert compare(harness, "--seeds", 2)["verdict"] == "pass"
    report = compare(harness, "--seeds", 2, more=["leak"])
    assert (report["found"], report["doubts"]) == ([("address", "fetch")], [])
    assert report["findings"][0]["callers"][0]["function"] == "work"


def test_a_thread_that_crashes_while_others_wait_ends_the_run(compare, build):
    harness = build(SHARED % "abort()" + main("SECRET(k); START(3); JOIN(3)"), "-pthread")
    assert compare(harness, "--seeds", 2)["doubts"] == ["harness-failed"]


RUST = """extern "C" { fn vestigia_secret(p: *mut u8, n: usize); }
static ROWS: [u8; 256] = [0; 256];
fn with_key(mask: u8) {
    let mut key = 5u8;
    unsafe { vestigia_secret(&mut key, 1) };
    unsafe { std::ptr::read_volatile(&ROWS[(std::ptr::read_volatile(&key) & mask) as usize]) };
}
#[test] fn clean() { with_key(0) }
#[test] fn leaky() { with_key(255) }
"""


def test_a_rust_test_has_its_file_and_line(audit, tmp_path):
    (tmp_path / "lib.rs").write_text(RUST)
    subprocess.run(["gcc", "-O2", "-fPIC", "-c", INCLUDE_DIR / "vestigia.c"], check=True, cwd=tmp_path)
    subprocess.run(["rustc", "-O", "-g", "--test", "lib.rs", "-Clink-arg=vestigia.o"], check=True, cwd=tmp_path)
    options = "check", "--seeds", 2, "--mutate", "--", tmp_path / "lib"
    assert audit(*options, "clean")["verdict"] == "pass"
    report = audit(*options, "leaky")
    assert [(each["file"], each["line"], each["instruments"]) for each in report["findings"]] == [
        ("lib.rs", 6, ["taint", "differential"])
    ]
    assert report["doubts"] == []


GO = """package main
// #include "vestigia.c"
import "C"
import ("os"; "runtime"; "time"; "unsafe")
var rows [256]byte
var k byte
//go:noinline
func at(i byte) byte { return rows[i] }
func main() {
	k = os.Args[1][0]
	C.vestigia_secret(unsafe.Pointer(&k), 1)
	var mask byte
	if len(os.Args) > 2 { mask = 255 }
	results := make(chan byte)
	go func() { results <- at(k & mask) }()
	rows[0] = <-results
	runtime.GC()
	time.Sleep(time.Millisecond)
}"""


def test_a_go_program_has_its_file_and_line(audit, tmp_path, monkeypatch):
    (tmp_path / "harness.go").write_text(GO)
    monkeypatch.setenv("CGO_CFLAGS", f"-O2 -I{INCLUDE_DIR}")
    subprocess.run(["go", "build", "harness.go"], check=True, cwd=tmp_path)
    options = "check", "--seeds", 2, "--", tmp_path / "harness", "{seed}"
    assert audit(*options)["verdict"] == "pass"
    report = audit(*options, "leak")
    assert [(each["function"], each["file"], each["line"], each["instruments"]) for each in report["findings"]] == [
        ("main.at", "harness.go", 8, ["taint", "differential"])
    ]
    assert report["doubts"] == []
