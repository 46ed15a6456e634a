"""Times `vestigia prove` on nonce laws and on generated laws of two sizes, beside CBMC if it is on PATH."""

import shutil
import tempfile
from pathlib import Path

from measure import CHECKOUT, heading, measure, row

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


def main() -> None:
    heading("law", "verdict", "wall", "CPU", f"CBMC, {UNWINDINGS} unwindings", "CPU")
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
            ours, peer = measure("vestigia", "prove", "--timeout", 30, *flags, law), ("not on PATH", "")
            if shutil.which("cbmc"):
                bounded = ["--unwind", UNWINDINGS, "--no-unwinding-assertions"]
                theirs = measure("timeout", PEER_SECONDS, "cbmc", INCLUDE, *flags, *bounded, law, stubs)
                said = {0: "no fault within the bound", 10: "fails"}.get(theirs.status, "undecided")
                peer = said, f"{theirs.cpu:.2f} s"
            verdict = {0: "proved", 1: "fails"}.get(ours.status, "undecided")
            row(name, verdict, f"{ours.wall:.2f} s", f"{ours.cpu:.2f} s", *peer)


if __name__ == "__main__":
    main()
