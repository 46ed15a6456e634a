import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from vestigia_nix.constant_time import stored
from vestigia_nix.constant_time.differential.dump import SCHEMA

VERBS = [("run",), ("record", "--dump", "out.dump"), ("check", "--seeds", "2")]
MOODS = """#include <sys/wait.h>
int main(int argc, char **argv) {
  if (*argv[2] == 'u') return 0;
  SECRET(k);
  sink = k;
  if (*argv[2] == 'a') abort();
  if (*argv[2] == 's') return *(volatile int *)8;
  if (*argv[2] == 'e') return 7;
  if (*argv[2] == 'x') execl("/bin/true", "true", NULL);
  if (*argv[2] == 'h') for (fork(), fclose(fopen("started", "w"));;) sleep(1);
  if (*argv[2] == 'd' && !fork()) for (daemon(1, 0);;) sleep(1);
  if (*argv[2] == 'd') wait(NULL);
  if (*argv[2] == 'n') for (int i = 0; i < 2000; i++) { write(1 + i % 2, (void *)table, sizeof table); getchar(); }
  return 0;
}"""


def survivors(harness):
    time.sleep(0.2)
    found = subprocess.run(
        ["grep", "-lsaF", harness, *Path("/proc").glob("[0-9]*/cmdline")], capture_output=True, check=False
    )
    return found.stdout.split()


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(None, "does not exist"), (b"#!/bin/sh\n", "a script"), (b"", "not an ELF"), (b"\x7fELF\x02\x01", "truncated")],
)
def test_a_harness_that_cannot_run_is_refused(vestigia, tmp_path, content, complaint):
    if content is not None:
        (tmp_path / "harness").write_bytes(content)
    outcome = vestigia("check", "--", tmp_path / "harness")
    assert (outcome.status, outcome.out) == (2, "")
    assert complaint in outcome.err


@pytest.mark.parametrize("verb", VERBS, ids=lambda verb: verb[0])
@pytest.mark.parametrize(
    ("mood", "status", "message"),
    [
        ("unmarked", 2, "marked no secret"),
        ("abort", 3, "Aborted"),
        ("segfault", 3, "Segmentation fault"),
        ("error", 3, "status 7"),
        ("xec", 3, "replaced itself"),
        ("noisy", 0, "harness: "),
    ],
)
def test_a_harness_that_misbehaves_gets_one_message(vestigia, build, tmp_path, verb, mood, status, message):
    seed = "{seed}" if verb[0] == "check" else 5
    outcome = vestigia(*verb, "--", build(MOODS), seed, mood, cwd=tmp_path)
    assert outcome.status == status
    assert message in outcome.out + outcome.err
    assert len(outcome.out + outcome.err) < 2000


@pytest.mark.parametrize("verb", VERBS, ids=lambda verb: verb[0])
def test_a_hang_is_inconclusive_and_leaves_no_child(audit, build, tmp_path, verb):
    harness = build(MOODS)
    assert "timeout" in audit(*verb, "--timeout", 1.5, "--", harness, 5, "hang", cwd=tmp_path)["doubts"]
    assert not survivors(harness)


@pytest.mark.parametrize("verb", VERBS[:2], ids=lambda verb: verb[0])
def test_a_daemon_that_the_harness_starts_is_stopped(vestigia, build, tmp_path, verb):
    harness = build(MOODS)
    vestigia(*verb, "--", harness, 5, "daemon", cwd=tmp_path)
    assert not survivors(harness)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_leaves_nothing_behind(build, tmp_path, number):
    harness, scratch = build(MOODS), tmp_path / "scratch"
    scratch.mkdir()
    can_tidy = number != signal.SIGKILL
    command = ["vestigia", "check", "--out", "report.json", "--", harness, "{seed}", "hang"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)}, stderr=subprocess.PIPE
    ) as process:
        while not (tmp_path / "started").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(number)
        assert (process.wait(20), process.stderr.read()) == (128 + number if can_tidy else -number, b"")
    assert not survivors(harness)
    assert not list(tmp_path.glob("report*"))
    assert not (can_tidy and list(scratch.iterdir()))


@pytest.mark.parametrize("instrument", ["taint", "differential"])
def test_an_object_that_matches_nothing_is_refused(vestigia, build, instrument):
    outcome = vestigia(
        "check", "--only", instrument, "--seeds", 2, "--object", "libnone", "--", build(MOODS), "{seed}", "-"
    )
    assert outcome.status == 2
    assert "libnone matches none" in outcome.err


def test_a_missing_library_is_named(vestigia, build, tmp_path):
    build("void f(void) {}", "-shared", name="libgone.so")
    outcome = vestigia("check", "--", build("void f(void); int main() { f(); }", f"-L{tmp_path}", "-lgone"))
    assert outcome.status == 2
    assert "libgone.so: cannot open" in outcome.err


def test_an_unknown_cpu_is_refused(vestigia, build):
    outcome = vestigia("check", "--only", "differential", "--cpu", "abacus", "--", build(MOODS), "{seed}", "-")
    assert (outcome.status, "no CPU abacus" in outcome.err) == (2, True)


def test_one_instrument_alone_is_no_pass(audit, build):
    report = audit("check", "--", build(MOODS), "{seed}", "-", env=os.environ | {"VESTIGIA_VALGRIND": "nowhere"})
    assert report["doubts"] == ["tool-failure"]


def test_a_damaged_dump_is_refused(vestigia, build, record):
    harness = build(MOODS)
    first, second = record(harness, 1, "-"), record(harness, 2, "-")
    whole = second.read_bytes()
    for damaged in (
        b"",
        whole[:20],
        whole[:-1],
        whole[:-9] + b"\1" + whole[-8:],
        whole.replace(b"dump-v2", b"dump-v9"),
    ):
        second.write_bytes(damaged)
        outcome = vestigia("diff", first, second)
        assert (outcome.status, "2.dump" in outcome.err) == (2, True)
    content = whole.partition(b"\n")[2]
    for malformed in (b"[]\n", content + bytes(8), content.replace(b'"cpu"', b'"gpu"')):
        stored.store(second, SCHEMA, malformed)
        outcome = vestigia("diff", first, second)
        assert (outcome.status, "2.dump is malformed" in outcome.err) == (2, True)


def test_odd_paths_and_arguments_work(audit, build, record, tmp_path):
    folder = tmp_path / "a, b%p é"
    folder.mkdir()
    harness = build(MOODS).rename(folder / "my, harness")
    environment = os.environ | {"TMPDIR": str(folder), "LC_ALL": "C"}
    report = audit("check", "--seeds", 2, "--", harness, "{seed}", "-<&\x01\udcff", env=environment)
    assert report["verdict"] == "pass"
    audit("run", "--dir", folder, "--", harness, 1, "-\udcff", env=environment)
    dumps = [record(harness, secret, "-\udcff") for secret in (1, 2)]
    assert audit("combine", "--kept", folder, "--dump", dumps[0], "--dump", dumps[1])["verdict"] == "pass"
