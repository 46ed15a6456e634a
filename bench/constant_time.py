#!/usr/bin/env python3
"""Times the binary level beside the tools that it runs and the design that it replaces, then on large inputs."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean

from measure import CHECKOUT, best_of_three, heading, measure, row

SOURCES, INCLUDE = Path(__file__).with_suffix(""), CHECKOUT / "vestigia_nix/include"
QEMU = Path(shutil.which("qemu-x86_64")).resolve()
LONG = {"blake2b": 400, "sha3": 300, "secp256k1": 1500, "modexp": 250}


def build(output, *arguments):
    subprocess.run(["gcc", "-g", f"-I{INCLUDE}", INCLUDE / "vestigia.c", *arguments, "-o", output], check=True)
    return output


def side_by_side(commands, ratios, program):
    """CPU seconds of each command, and some of their ratios."""
    heading("workload", *commands, *(f"{ours} / {theirs}" for ours, theirs in ratios))
    rows = []
    for workload, rounds in [*LONG.items(), ("x25519", 1), ("ed25519", 1)]:
        arguments = program, 1, workload, rounds
        costs = dict(zip(commands, best_of_three(*([*each, *arguments] for each in commands.values())), strict=True))
        assert not any(cost.status for cost in costs.values()), costs
        rows.append([costs[ours].cpu / costs[theirs].cpu for ours, theirs in ratios])
        row(
            f"{workload} x {rounds}", *(f"{cost.cpu:.2f} s" for cost in costs.values()), *(f"{r:.2f}" for r in rows[-1])
        )
    means = (f"{geometric_mean(column):.2f}" for column in zip(*rows[: len(LONG)], strict=True))
    row("geometric mean of the long ones", *[""] * len(commands), *means)


def leaky(scratch, count):
    functions = (f"void f{i}(unsigned k) {{ sink = table[k + {i} & 255]; }}\n" for i in range(count))
    calls = (f"  f{i}(k);\n" for i in range(count))
    source = scratch / "leaky.c"
    source.write_text(
        '#include <stdlib.h>\n#include "vestigia.h"\nvolatile char table[256], sink;\n'
        f"{''.join(functions)}int main(int argc, char **argv) {{\n"
        f"  unsigned k = atoi(argv[1]);\n  vestigia_secret(&k, 4);\n{''.join(calls)}}}\n"
    )
    return build(scratch / f"leaky-{count}", source)


def bulky(scratch):
    """A leak in a program of over 100 MB: one unit of code with its debug information, linked in many times."""
    unit = scratch / "unit.c"
    function = "__attribute__((used)) static long f{0}(struct s{0} *p, long d) {{ return p->a * {0} + p->b{1}; }}\n"
    structure = "struct s{0} {{ long a, b, c, d, e, f, g, h; }};\n"
    unit.write_text("".join((structure + function).format(i, "" if i % 200 else " / d") for i in range(2000)))
    subprocess.run(["gcc", "-g", "-c", unit, "-o", scratch / "unit.o"], check=True)
    return build(scratch / "bulky", CHECKOUT / "etc/probe/harness.c", *[scratch / "unit.o"] * 170)


def large_inputs(scratch, program):
    def timed(title, status, *arguments):
        (cost,) = best_of_three(["vestigia", *arguments])
        assert cost.status == status, (title, cost.output[-500:])
        row(title, f"{cost.wall:.2f} s", f"{cost.cpu:.2f} s", f"{cost.megabytes:.0f} MB")

    heading("input", "wall", "CPU", "largest process")
    timed("`check`, libsodium's X25519", 0, "check", "--", program, "{seed}", "x25519", 1)
    timed("`check`, OpenSSL's Ed25519 with its start-up", 0, "check", "--", program, "{seed}", "ed25519", 1)
    harnesses = {count: leaky(scratch, count) for count in (1000, 10_000)}
    for count, harness in harnesses.items():
        timed(f"`check`, {count:,} findings", 1, "check", "--", harness, "{seed}")
    harness = bulky(scratch)
    timed(f"`check`, a program of {harness.stat().st_size / 1e6:.0f} MB", 1, "check", "--", harness, "{seed}")

    dumps = [scratch / f"{seed}.dump" for seed in range(1, 101)]
    for seed, dump in enumerate(dumps, 1):
        measure("vestigia", "record", "--seed", seed, "--dump", dump, "--", program, "{seed}", "ed25519", 1)
    for count in (10, 100):
        timed(f"`diff`, {count} dumps of OpenSSL's Ed25519", 0, "diff", *dumps[:count])

    xml = scratch / "memcheck.xml"
    measure("valgrind", "--xml=yes", f"--xml-file={xml}", harnesses[10_000], 1)
    head, errors, tail = re.fullmatch(r"(.*?)(<error>.*</error>)(.*)", xml.read_text(), re.DOTALL).groups()
    for megabytes in (10, 100):
        xml.write_text(head + errors * -(-megabytes * 10**6 // len(errors)) + tail)
        timed(f"`read`, {xml.stat().st_size / 1e6:.0f} MB of XML", 1, "read", xml)


def main(scratch):
    libraries = ["-lsodium", "-lnettle", "-lsecp256k1", "-lgmp", "-lcrypto"]
    program = build(scratch / "workloads", "-O2", SOURCES / "workloads.c", *libraries)
    glib = subprocess.check_output(["pkg-config", "--cflags", "glib-2.0"], text=True).split()
    headers = [f"-I{QEMU.parents[1]}/include", f"-I{CHECKOUT}/qemu-plugin"]
    baseline = build(scratch / "baseline.so", "-O2", "-shared", "-fPIC", *glib, *headers, SOURCES / "per_instruction.c")
    record = ["vestigia", "record", "--dump", scratch / "dump"]
    measure(*record, "--", program, 1, "none", 1)  # Builds the plugin.

    recorders = {
        "bare QEMU": [QEMU],
        "per instruction": [QEMU, "-plugin", baseline],
        "record": [*record, "--"],
        "with a contract": [*record, "--contract", "intel-doitm", "--"],
    }
    side_by_side(
        recorders, [("per instruction", "record"), ("record", "bare QEMU"), ("with a contract", "record")], program
    )
    tainters = {"memcheck": ["valgrind"], "run": ["vestigia", "run", "--"]}
    side_by_side(tainters, [("memcheck", "run")], program)
    large_inputs(scratch, program)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
