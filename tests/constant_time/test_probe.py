import os
import pty
import subprocess

import pytest

BOTH = ["taint", "differential"]
TARGETS = {"x86_64": ("gcc", "intel-doitm", ()), "aarch64": ("aarch64-linux-gnu-gcc", "arm-dit", ("-static",))}


@pytest.fixture
def probe(build, checkout):
    source = (checkout / "etc/probe/harness.c").read_text()
    source = source.replace("table", "lines").replace("sink", "drain")
    return lambda cc="gcc", *flags: build(source, "-O2", *flags, cc=cc)


@pytest.mark.parametrize("target", TARGETS)
def test_each_planted_leak_is_found_by_the_instruments_that_can_see_it(audit, probe, target):
    cc, contract, flags = TARGETS[target]
    report = audit("check", "--seeds", 2, "--contract", contract, "--", probe(cc, *flags), "{seed}")
    assert {(each["kind"], each["function"]): each["instruments"] for each in report["findings"]} == {
        ("control", "branch"): BOTH,
        ("address", "lookup"): BOTH,
        ("operand", "divide"): BOTH,
        ("syscall", "write"): ["taint"],
        ("address", "prefetch"): BOTH,
        ("outside", "float_divide"): ["differential"],
    }
    assert report["doubts"] == report["unrelated"] == []
    for finding in report["findings"]:
        assert finding["callers"][-1]["function"] == "main"
        assert bool(finding["seeds"]) == ("differential" in finding["instruments"])
    lookup = next(each for each in report["findings"] if each["function"] == "lookup")
    assert (lookup["file"], lookup["object"], lookup["granularity"]) == ("harness.c", "harness", "cache-line")
    assert "lines[(secret & 15) * 64]" in lookup["source"]


@pytest.mark.parametrize("target", TARGETS)
def test_the_twins_pass(audit, probe, target):
    cc, contract, flags = TARGETS[target]
    report = audit("check", "--seeds", 2, "--contract", contract, "--", probe(cc, *flags), "{seed}", "clean")
    assert report["verdict"] == "pass"
    assert "divide_twin" in report["coverage"]["differential"]["functions"]["harness"]
    for instrument in BOTH:
        assert {"sse2", "asimd"} & set(report["coverage"][instrument]["features"])


def test_taint_runs_a_dynamic_foreign_harness(audit, probe):
    report = audit("run", "--", probe("aarch64-linux-gnu-gcc"), 7, "clean")
    assert (report["verdict"], report["unrelated"]) == ("pass", [])


def test_the_report_is_the_same_from_any_folder_and_environment(vestigia, probe, tmp_path):
    harness = probe()
    command = ("check", "--seeds", 2, "--format", "json", "--", harness, "{seed}")
    first = vestigia(*command, cwd=tmp_path)
    assert first.out == vestigia(*command, cwd="/", env=os.environ | {"EXTRA": "x" * 77}).out
    assert str(tmp_path) not in first.out


def test_the_summary_shows_the_source_and_a_terminal_sees_progress(probe):
    master, terminal = pty.openpty()
    command = ["vestigia", "check", "--only", "differential", "--", probe(), "{seed}"]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=terminal, text=True, check=False, env=os.environ | {"TERM": "xterm"}
    )
    assert "if (secret & 1) drain = 1;" in done.stdout
    assert done.stdout.endswith("harness: fail (4 findings)\n")
    assert b"/5" in os.read(master, 1 << 16)
