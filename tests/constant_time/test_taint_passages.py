"""Taint follows a secret through shared memory, signal frames and saved registers, or says that it cannot."""

import re

import pytest
from constant_time.sources import COMPILERS, main

# Each function named leak_* must be found, and each named clean_* must not.
COMMON = """#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>
#define USE(name, value) ({ AUDITED void name(uint32_t v) { sink = table[v & 255] + __LINE__; } name(value); })
#define RW (PROT_READ | PROT_WRITE)
typedef volatile uint32_t *Words;
static int new_file(void) { int file = syscall(SYS_memfd_create, "", 0); ftruncate(file, 8192); return file; }
"""
SHARED = """int file = new_file();
  Words early = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE, file, 0);
  Words whole = mmap(NULL, 8192, RW, MAP_SHARED, file, 0), half = mmap(NULL, 4096, RW, MAP_SHARED, file, 4096);
  whole[1025] = k;
  USE(leak_by_other_mapping, half[1]);
  USE(leak_by_private_mapping, early[1025]);
  USE(clean_beside_it, half[0] + whole[1]);
  Words copy = mmap(NULL, 4096, RW, MAP_PRIVATE, file, 4096);
  copy[1] = k;
  half[1] = 0;
  USE(leak_from_private_copy, copy[1]);
  USE(clean_after_wipe, whole[1025]);
  vestigia_secret((void *)(half + 2), 4);
  USE(leak_from_mark, half[2] * 0 + whole[1026]);
  munmap((void *)whole, 8192), munmap((void *)half, 4096);
  USE(leak_by_later_mapping, ((Words)mmap(NULL, 8192, PROT_READ, MAP_SHARED, file, 0))[1026]);
  uint32_t word;
  pread(file, &word, 4, 4104);
  USE(leak_by_read, word);
  pread(new_file(), &word, 4, 4104);
  USE(clean_from_other_file, word);
"""
SYSTEM_V = """int segment = shmget(IPC_PRIVATE, 4096, 0600);
  Words first = shmat(segment, NULL, 0), second = shmat(segment, NULL, 0);
  shmctl(segment, IPC_RMID, NULL);
  *first = k;
  USE(leak_by_system_v, *second);
"""
SHORT_MESSAGE = """int sockets[2];
  socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets);
  uint32_t buffer[2] = {k, k};
  send(sockets[0], "four", 4, 0), recv(sockets[1], buffer, sizeof buffer, 0);
  USE(clean_received, buffer[0]);
  USE(leak_behind_short_message, buffer[1]);
"""
# For each target, two registers that calls preserve, and their places in the context.
REGISTERS = {
    "x86_64": ("r12", "gregs[4]", "rbx", "gregs[11]"),
    "i686": ("esi", "gregs[5]", "edi", "gregs[4]"),
    "aarch64": ("x20", "regs[20]", "x21", "regs[21]"),
    "arm": ("r8", "arm_r8", "r10", "arm_r10"),
    "riscv64": ("s4", "__gregs[20]", "s5", "__gregs[21]"),
}
HANDLER = """static void swap(int number, siginfo_t *information, void *context) {
  mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;
  USE(leak_from_context, saved->%s);
  USE(clean_in_context, saved->%s);
  saved->%s = saved->%s, saved->%s = 0;
}
"""
SIGNAL = """sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = swap, .sa_flags = SA_SIGINFO}, NULL);
  int pid = getpid();
  register long a __asm__("%s") = k, b __asm__("%s") = 0;
  __asm__ volatile("" : "+r"(a), "+r"(b));
  kill(pid, SIGUSR1);
  __asm__ volatile("" : "+r"(a), "+r"(b));
  volatile long now_a = a, now_b = b;
  USE(clean_after_handler, now_a);
  USE(leak_written_by_handler, now_b);
"""
PREFETCH = {"riscv64": '__asm__ volatile("ori zero, %0, 1" : : "r"(table + at))'}


def assert_finds_its_leaks(audit, harness, source):
    report = audit("run", "--", harness, 5)
    assert {function.partition(".")[0] for _, function in report["found"]} == set(re.findall(r"leak_\w+", source))
    assert report["doubts"] == []


@pytest.mark.parametrize("target", COMPILERS)
def test_shared_memory_signal_frames_and_prefetches(audit, build, target):
    a, saved_a, b, saved_b = REGISTERS[target]
    prefetch = PREFETCH.get(target, "__builtin_prefetch((void *)table + at)")
    source = HANDLER % (saved_a, saved_b, saved_b, saved_a, saved_a)
    source += "".join(
        f"AUDITED void {name}(uintptr_t at) {{ {prefetch}; sink = 0; }}\n" for name in ("leak_hint", "clean_hint")
    )
    body = SHARED + SHORT_MESSAGE + SYSTEM_V * (target == "x86_64") + SIGNAL % (a, b)
    source += main(f"SECRET(k); leak_hint(k), clean_hint(argc); {body}")
    flags = ["-msse"] if target == "i686" else []
    assert_finds_its_leaks(audit, build(COMMON + source, "-static", "-fno-pic", *flags, cc=COMPILERS[target]), source)


def test_a_secret_survives_where_registers_are_saved(audit, build):
    source = """static ucontext_t outer, inner;
    static volatile uint32_t passed;
    static void coroutine(uint32_t k) { swapcontext(&inner, &outer); passed = k; }
    static void on_signal(int number, siginfo_t *information, ucontext_t *context) {
      USE(leak_from_saved_flags, context->uc_mcontext.gregs[17]); }
    AUDITED void leak_flush(uintptr_t k) { __asm__ volatile("clflush (%0,%1)" : : "r"(table), "r"(k & 255)); }
    #define THROUGH(name, code) ({ static char area[4096] __attribute__((aligned(64))); uint32_t v = k; \\
      __asm__ volatile(code : "+m"(v) : "r"(area), "a"(7), "d"(0) : "xmm3", "memory"); USE(name, v); })
    """
    source += main("""SECRET(k);
      getcontext(&inner);
      inner.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, inner.uc_link = &outer;
      makecontext(&inner, coroutine, 1, k);
      swapcontext(&outer, &inner), swapcontext(&outer, &inner);
      USE(leak_through_coroutine, passed);
      THROUGH(leak_x87, "fildl %0; fstpt (%1); fldt (%1); fistpl %0");
      THROUGH(leak_mmx, "movd %0, %%mm1; fxsave (%1); pxor %%mm1, %%mm1; fxrstor (%1); movd %%mm1, %0; emms");
      THROUGH(leak_xsave, "movd %0, %%xmm3; xsave (%1); pxor %%xmm3, %%xmm3; xrstor (%1); movd %%xmm3, %0");
      THROUGH(leak_fsave, "fildl %0; fnsave (%1); frstor (%1); fistpl %0");
      leak_flush(k);
      sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, NULL);
      long call = SYS_kill;
      __asm__ volatile("cmp $7, %3; syscall" : "+a"(call) : "D"(getpid()), "S"(SIGUSR1), "r"(k) : "rcx", "r11")""")
    assert_finds_its_leaks(audit, build(COMMON + source), source)


UNSEEN = {
    "process_vm_readv": """syscall(SYS_process_vm_readv, getpid(), &(struct iovec){&copy, 4}, 1,
        &(struct iovec){&k, 4}, 1, 0)""",
    "/proc/PID/mem": 'pread(open("/proc/self/mem", O_RDONLY), &copy, 4, (off_t)&k)',
    "one descriptor to another": """int file = new_file(), ends[2]; pipe(ends);
        *(Words)mmap(NULL, 4096, RW, MAP_SHARED, file, 0) = k;
        sendfile(ends[1], file, NULL, 4), read(ends[0], &copy, 4)""",
    "own bytes": """uint8_t *code = mmap(NULL, 4096, RW | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        code[0] = 0xb8, memcpy(code + 1, &k, 4), code[5] = 0xc3; copy = ((int (*)(void))code)()""",
}


@pytest.mark.parametrize("way", UNSEEN)
def test_a_copy_that_taint_cannot_follow_is_no_pass(audit, build, way):
    body = f"SECRET(k); sink = k; uint32_t copy = 0; {UNSEEN[way]}; sink = table[copy & 255]; if (copy != 5) return 1"
    (reason,) = audit("run", "--", build(COMMON + main(body)), 5)["reasons"]
    assert (reason["kind"], way in reason["message"]) == ("lost-secret", True)


def test_public_bytes_may_pass_between_descriptors_and_a_secret_file_may_not(audit, build, tmp_path):
    body = """int file = open(argv[1], O_RDONLY), ends[2]; uint32_t word; pipe(ends);
        read(file, &word, 4), sink = word;
        sendfile(ends[1], open(argv[2], O_RDONLY), NULL, 4), read(ends[0], &word, 4), sink = table[word & 255]"""
    harness, key = build(COMMON + main(body)), tmp_path / "key"
    key.write_text("12345678")
    assert audit("run", "--secret-file", key, "--", harness, key, harness)["verdict"] == "pass"
    assert audit("run", "--secret-file", key, "--", harness, key, key)["doubts"] == ["lost-secret"]


def test_a_secret_file_is_secret_when_its_mapping_becomes_readable(audit, build, tmp_path):
    body = """int file = open(argv[1], O_RDONLY); uint32_t word; read(file, &word, 4), sink = word;
        char *room = mmap(NULL, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mmap(room + 4096, 4096, PROT_NONE, MAP_PRIVATE | MAP_FIXED, file, 0);
        mprotect(room, 8192, PROT_READ), sink = table[room[4096 + 6]]"""
    (key := tmp_path / "key").write_text("12345678")
    assert audit("run", "--secret-file", key, "--", build(COMMON + main(body)), key)["found"] == [("address", "main")]


def test_another_program_is_no_pass(audit, build):
    for call, doubt in (('execl("/bin/true", "true", NULL)', "tool-failure"), ('system("true")', "forked")):
        assert audit("run", "--", build(main(f"SECRET(k); sink = k; {call}")), 5)["doubts"] == [doubt]


def test_an_object_that_gets_its_key_only_from_a_secret_branch_is_no_pass(audit, build, tmp_path):
    build(
        "void fetch(uint32_t i) { sink = table[i & 255]; }\nvoid keep(uint32_t *k) { sink = *k; }",
        "-shared",
        name="libuse.so",
    )
    body = """SECRET(k); volatile uint32_t decoded = 0;
        __asm__ volatile("1: inc %0; cmp %0, %1; jne 1b; xor %1, %1" : "+r"(decoded), "+r"((uint32_t){k}));
        if (argc > 2) keep(&k); else fetch(decoded)"""
    harness = build(main(body), tmp_path / "libuse.so")
    assert audit("run", "--object", "libuse", "--", harness, 5)["doubts"] == ["lost-secret"]
    assert audit("run", "--object", "libuse", "--", harness, 5, "directly")["verdict"] == "pass"
