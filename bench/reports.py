"""Times `vestigia report` on many findings and on a large matrix, both grown from a real report."""

import json
import subprocess
import tempfile
from pathlib import Path

from measure import CHECKOUT, heading, measure, row

HARNESS = """
#include "vestigia.h"
volatile char table[256];
static void touch(unsigned char index) { table[index] = 1; }
int main(void) { unsigned char secret = 7; vestigia_secret(&secret, 1); touch(secret); }
"""
FORMS = ("text", "json", "sarif", "junit", "html")


def real_report(folder):
    include = CHECKOUT / "vestigia_nix/include"
    (folder / "harness.c").write_text(HARNESS)
    subprocess.run(["cc", "-g", "-I", include, "harness.c", include / "vestigia.c"], cwd=folder, check=True)
    return json.loads(measure("vestigia", "run", "--format=json", "./a.out", cwd=folder).output)


def workloads(folder):
    report = real_report(folder)
    for count in (1, 10_000, 100_000):
        findings = [report["findings"][0] | {"line": 10 + n, "fingerprint": f"{n:016x}"} for n in range(count)]
        (folder / f"{count}.json").write_text(json.dumps(report | {"findings": findings}))
        yield f"{count:,} finding{'s' * (count > 1)}", [f"{count}.json"]
    cells = [{"at": [f"cc-{n // 8}", f"-O{n % 8}"], "report": "1.json"} for n in range(1000)]
    (folder / "cells.json").write_text(json.dumps({"axes": ["compiler", "flags"], "cells": cells}))
    yield "1,000 failing cells", ["--matrix", "cells.json"]


def main():
    heading("`report`, CPU", *FORMS)
    with tempfile.TemporaryDirectory() as scratch:
        for name, arguments in workloads(Path(scratch)):
            command = ["vestigia", "report", "--exit-zero", *arguments]
            costs = [measure(*command, "--format", form, cwd=scratch, stdout=subprocess.DEVNULL) for form in FORMS]
            assert not any(cost.status for cost in costs), name
            row(name, *(f"{cost.cpu:.2f} s" for cost in costs))


if __name__ == "__main__":
    main()
