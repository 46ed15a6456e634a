"""Times each feature through the command, Python and Nix, on an input of the usual size and on one ten times as large.

Run it under etc/with-debian. Arguments choose the features whose titles contain them.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from law import generated
from measure import CHECKOUT, heading, measure, row

sys.path.insert(0, str(CHECKOUT / "tests/protocol"))

from workloads import one_key, ratchet

INCLUDE = CHECKOUT / "vestigia_nix/include"
HARNESS = """
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include "vestigia.h"
volatile unsigned char table[256], sink;
unsigned key;
__attribute__((noipa)) void *mix(void *secret) {{ sink = *(unsigned *)secret * 31 >> 3; return 0; }}
{functions}
int main(int argc, char **argv) {{ key = atoi(argv[1]); {body} }}
"""
MARK = "vestigia_secret(&key, sizeof key);"
VERBS = {"harness.c": "check", "model.vp": "verify", "law.c": "prove"}


class Job(NamedTuple):
    file: str
    text: str
    options: dict  # As keywords of the Python function.
    expect: str = "pass"


def audit(body, functions="", expect="pass", **options):
    return Job("harness.c", HARNESS.format(functions=functions, body=body), options, expect)


def repeated(count, statement):
    return f"for (long i = 0; i < {count}; i++) {{ {statement} }}"


def leaks(count, **options):
    functions = "".join(
        f"__attribute__((noipa)) void f{n}(void) {{ sink = table[key + {n} & 255]; }}\n" for n in range(count)
    )
    return audit(MARK + "".join(f"f{n}();\n" for n in range(count)), functions, **options)


def chains(count):
    functions = "__attribute__((noipa)) void look_up(void) { sink = table[key & 255]; }"
    return audit(MARK + "look_up();\n" * count, functions, "fail")


def threads(count):
    return audit(MARK + repeated(count, "pthread_t t; pthread_create(&t, 0, mix, &key); pthread_join(t, 0);"))


def secret_file(size):
    body = 'FILE *file = fopen(argv[2], "r"); while (fread(&key, sizeof key, 1, file)) mix(&key);'
    return audit(body, secret_file=[Path(f"key-{size}")])


def counters(count):
    sends = "".join(
        f"case {n}: if (next[{n}] < UINT32_MAX) vestigia_unique(next[{n}]++); break;\n" for n in range(count)
    )
    main = f"int main(void) {{ for (;;) switch (nondet_u8()) {{\n{sends}}} }}"
    return Job("law.c", f"#include <vestigia_law.h>\nuint32_t next[{count}];\n{main}", {})


FEATURES = {
    "`check`: calls after the mark": (10**6, lambda n: audit(MARK + repeated(n, "mix(&key);"))),
    "`check`: seeds": (4, lambda n: audit(MARK + "mix(&key);", seeds=n)),
    "`check`: marks": (1000, lambda n: audit(repeated(n, MARK + "mix(&key);"))),
    "`check`: declassifications": (
        1000,
        lambda n: audit(MARK + repeated(n, "mix(&key); vestigia_public((void *)&sink, 1);")),
    ),
    "`check`: draws of randomness": (1000, lambda n: audit(MARK + repeated(n, "mix(&key); getrandom(&key, 4, 0);"))),
    "`check`: threads": (10, threads),
    "`check`: findings": (300, lambda n: leaks(n, expect="fail")),
    "`check`: chains of callers": (300, chains),
    "`check --accept`: entries": (300, lambda n: leaks(n, accept=Path("accept.toml"))),
    "`check --baseline`: findings": (300, lambda n: leaks(n, baseline=Path("baseline.json"))),
    "`check --secret`: calls": (1000, lambda n: audit(repeated(n, "key = i; mix(&key);"), secret=["mix:arg1[4]"])),
    "`check --secret-file`: bytes": (10**5, secret_file),
    "`check --cpu all`: calls": (10**5, lambda n: audit(MARK + repeated(n, "mix(&key);"), cpu="all")),
    "`verify`: messages of a ratchet": (5, lambda n: Job("model.vp", ratchet(n), {}, "fail")),
    "`verify`: messages of one shape": (5, lambda n: Job("model.vp", one_key(n), {}, "fail")),
    "`prove`: lines": (500, lambda n: Job("law.c", generated(n), {})),
    "`prove`: `vestigia_unique` claims": (2, counters),
}


def prepare(job, folder):
    """Writes the job's files, and returns its subject: a harness with its arguments, a model or a law."""
    (folder / job.file).write_text(job.text)
    if VERBS[job.file] != "check":
        return job.file
    subprocess.run(
        ["gcc", "-O2", "-g", f"-I{INCLUDE}", job.file, INCLUDE / "vestigia.c", "-o", "harness"], cwd=folder, check=True
    )
    keys = job.options.get("secret_file", [])
    for key in keys:
        (folder / key).write_bytes(os.urandom(int(key.name.partition("-")[2])))
    is_marked_from_outside = keys or "secret" in job.options
    command = ["./harness", "1" if is_marked_from_outside else "{seed}", *keys]
    if job.options.keys() & {"accept", "baseline"}:
        measure("vestigia", "check", "--write-accept=accept.toml", "--out=baseline.json", "--", *command, cwd=folder)
        drafts = (folder / "accept.toml").read_text()
        (folder / "accept.toml").write_text(drafts.replace('reason = ""', 'reason = "A benchmark."'))
    return command


def by_command(job, subject):
    options = [
        f"--{name.replace('_', '-')}={each}"
        for name, value in job.options.items()
        for each in (value if isinstance(value, list) else [value])
    ]
    words = subject if isinstance(subject, list) else [subject]
    return ["vestigia", VERBS[job.file], f"--expect={job.expect}", *options, "--", *words]


def by_python(job, subject):
    call = (
        f"vestigia_nix.{VERBS[job.file]}({json.dumps(subject, default=str)}, **{json.dumps(job.options, default=str)})"
    )
    return [sys.executable, "-c", f"import vestigia_nix; assert {call}.verdict == {job.expect!r}"]


def in_nix(value):
    if isinstance(value, list):
        return f"[ {' '.join(map(in_nix, value))} ]"
    return f"./{value}" if isinstance(value, Path) else json.dumps(value)


def by_nix(job, subject, folder):
    salt = os.urandom(8).hex()  # Makes every derivation a new one.
    fields = {name.replace("_f", "F"): in_nix(value) for name, value in job.options.items()}
    fields |= {"name": f'"job-{salt}"', "expect": in_nix(job.expect)}
    if VERBS[job.file] == "check":
        harness = f'harnessOf {{ name = "harness"; sources = [ ./harness.c ]; flags = [ "-O2" "-DSALT={salt}" ]; }}'
        function, fields = "checkOf", fields | {"harness": harness, "args": in_nix(subject[1:])}
    else:
        function, fields = "verifyOf", fields | {Path(job.file).stem: f"./{job.file}"}
    gate = f"{function} {{ {' '.join(f'{name} = {value};' for name, value in fields.items())} }}"
    outputs = f"{{ vestigia, ... }}: with vestigia.lib.x86_64-linux; {{ job = {gate}; }}"
    (folder / "flake.nix").write_text(f'{{ inputs.vestigia.url = "vestigia-nix"; outputs = {outputs}; }}')
    return ["nix", "build", "--no-link", ".#job"]


def seconds(job):
    """Of CPU, through each interface."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        subject = prepare(job, folder)
        commands = by_command(job, subject), by_python(job, subject), by_nix(job, subject, folder)
        costs = [measure(*each, cwd=folder, env=os.environ | {"PYTHONPATH": str(CHECKOUT)}) for each in commands]
    return [f"{cost.cpu:.1f}" if cost.status == 0 else "wrong verdict" for cost in costs]


def main():
    chosen = {title: each for title, each in FEATURES.items() if all(word in title for word in sys.argv[1:])}
    heading("feature: what grows", "usual size", "command", "Python", "Nix")
    for title, (size, job_of) in chosen.items():
        pairs = zip(seconds(job_of(size)), seconds(job_of(10 * size)), strict=True)
        row(title, f"{size:,}", *(f"{usual}, {large} s" for usual, large in pairs))


if __name__ == "__main__":
    main()
