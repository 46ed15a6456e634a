"""What every benchmark needs: one command's cost, and a Markdown table."""

import os
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[1]


class Cost(NamedTuple):
    status: int
    output: str
    wall: float
    cpu: float  # With its children's.
    megabytes: float  # The peak of its largest process.


def measure(*command, **options):
    start = time.perf_counter()
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True} | options
    with subprocess.Popen(list(map(str, command)), **options) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return Cost(os.waitstatus_to_exitcode(status), output, wall, cpu, usage.ru_maxrss / 1024)


def best_of_three(*commands):
    """The cost of each command's cheapest run. They take turns, so that a slow spell of the machine hits them alike."""
    rounds = [[measure(*command) for command in commands] for _ in range(3)]
    return [min(costs, key=lambda cost: cost.cpu) for costs in zip(*rounds, strict=True)]


def heading(*columns):
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
