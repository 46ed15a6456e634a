#!/usr/bin/env python3
"""Times `check` on a small harness for each target: one that passes, one with a look-up and one with a branch."""

import subprocess
import sys
import tempfile
from pathlib import Path

from measure import CHECKOUT, best_of_three, heading, row

sys.path.insert(0, str(CHECKOUT))
from vestigia_nix.architectures import ARCHITECTURES

INCLUDE = CHECKOUT / "vestigia_nix/include"
HARNESS = """
#include <stdlib.h>
#include "vestigia.h"
volatile unsigned table[256];
int main(int argc, char **argv) {
  unsigned k = atoi(argv[1]);
  vestigia_secret(&k, sizeof k);
  BODY;
  return 0;
}
"""
BODIES = {"pass": "table[0] = k * 3", "look-up": "table[k & 255] = 1", "branch": "if (k & 1) table[0] = rand()"}


def main(scratch):
    (scratch / "harness.c").write_text(HARNESS)
    heading("target", *BODIES)
    for target in ARCHITECTURES.values():
        for name, body in BODIES.items():
            sources = [f"-I{INCLUDE}", INCLUDE / "vestigia.c", scratch / "harness.c", f"-DBODY={body}"]
            subprocess.run([f"{target.debian_triple}-gcc", "-O2", "-g", *sources, "-o", scratch / name], check=True)
        costs = best_of_three(*(["vestigia", "check", "--", scratch / name, "{seed}"] for name in BODIES))
        assert [cost.status for cost in costs] == [0, 1, 1], costs
        row(target.name, *(f"{cost.cpu:.2f} s" for cost in costs))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
