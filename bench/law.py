"""Times `vestigia prove` on nonce laws and on generated laws of two sizes, beside CBMC if it is on PATH."""

import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
INCLUDE = f"-I{CHECKOUT / 'vestigia_nix/include'}"
UNWINDINGS, PEER_SECONDS = 13, 5
FOR_CBMC = """#include <stddef.h>
unsigned char nondet_uchar(void);
void gp_assert(int c) { __CPROVER_assert(c, "law"); }
void gp_assume(int c) { __CPROVER_assume(c); }
void nondet_bytes(unsigned char *p, size_t n) { for (size_t i = 0; i < n; i++) p[i] = nondet_uchar(); }
"""
HANDLER = """
static void handle_{n}(struct connection *c, uint8_t byte)
{{
	if (byte > {limit})
		c->errors++;
	else
		c->buffer[byte % 16] ^= {limit};
	c->calls += {n};
}}
"""


def generated(lines: int) -> str:
    """A connection with many handlers, all of which a run can reach between two sends."""
    count = lines // 10
    handlers = "".join(HANDLER.format(n=n, limit=n % 200 + 1) for n in range(count))
    cases = "".join(f"\t\tcase {n}: handle_{n}(&c, byte); break;\n" for n in range(count))
    return f"""#include <vestigia_law.h>
struct connection {{ uint8_t buffer[16]; unsigned errors, calls; uint64_t counter; }};
{handlers}
int main(void)
{{
	struct connection c = {{ 0 }};
	uint64_t least_unused = 0;
	while (c.counter < UINT64_MAX) {{
		uint8_t byte = nondet_u8();
		switch (nondet_u16()) {{
{cases}		}}
		vestigia_assert(c.counter >= least_unused);
		least_unused = ++c.counter;
	}}
}}
"""


def timed(command: list[object], verdicts: dict[int, str]) -> tuple[str, float, float]:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    status = subprocess.run([str(word) for word in command], capture_output=True, check=False).returncode
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return verdicts.get(status, "undecided"), time.perf_counter() - start, cpu


def main() -> None:
    print(f"| law | verdict | wall s | CPU s | CBMC, {UNWINDINGS} unwindings | CPU s |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        stubs = Path(folder, "stubs.c")
        stubs.write_text(FOR_CBMC)
        cases = [
            ("send nonce", CHECKOUT / "etc/probe/law.c", []),
            ("send nonce, broken", CHECKOUT / "etc/probe/law-broken.c", []),
        ]
        for law in sorted((CHECKOUT / "tests/law/laws").glob("*.c")):
            name = law.stem.replace("_", " ")
            cases += [(name, law, []), (f"{name}, broken", law, ["-DBROKEN"])]
        for lines in (500, 5000):
            law = Path(folder, f"lines{lines}.c")
            law.write_text(generated(lines))
            cases.append((f"{lines:,} lines", law, []))
        for name, law, flags in cases:
            verdict, wall, cpu = timed(["vestigia", "prove", "--timeout", 30, *flags, law], {0: "proved", 1: "fails"})
            peer = "not on PATH | "
            if shutil.which("cbmc"):
                bounded = ["--unwind", UNWINDINGS, "--no-unwinding-assertions"]
                command = ["timeout", PEER_SECONDS, "cbmc", INCLUDE, *flags, *bounded, law, stubs]
                said, _, spent = timed(command, {0: "no fault within the bound", 10: "fails"})
                peer = f"{said} | {spent:.2f}"
            print(f"| {name} | {verdict} | {wall:.2f} | {cpu:.2f} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
