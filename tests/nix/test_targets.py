"""The other architectures, and marks from outside, through Nix."""

import pytest

UNMARKED = """
#include <stdio.h>
static volatile char table[256];
__attribute__((noinline)) int look_up(const unsigned char *key, unsigned size) { return table[key[size - 1]]; }
int main(int argc, char **argv) {
    unsigned char key[4];
    return fread(key, 1, 4, fopen(argv[1], "r")) != 4 || look_up(key, 4) < -200;
}
"""


@pytest.mark.parametrize(("target", "cc"), [("i686", "clang"), ("arm", "gcc"), ("riscv64", "gcc")])
def test_an_unmarked_program_is_audited_on_each_target(consumer, target, cc):
    flake = consumer(f"""checkOf {{
      name = "unmarked"; seeds = 2; args = [ ./key ];
      harness = harnessOf {{ name = "h"; sources = [ ./unmarked.c ]; target = "{target}"; cc = "{cc}"; }};
      secret = [ "look_up:arg1[arg2]" ]; public = [ "look_up:return" ];
      expect = [ {{ kind = "address"; function = "look_up"; }} ];
    }}""")
    flake.write("unmarked.c", UNMARKED)
    flake.write("key", "abcd")
    report = flake.report()
    assert (report["coverage"]["architecture"], report["reasons"]) == (target, [])
    assert [finding["instruments"] for finding in report["findings"]] == [["taint", "differential"]]


def test_a_secret_file_is_varied_where_all_runs_are_the_same(consumer):
    flake = consumer("""diffOf {
      name = "file"; runs = [ [ ./key ] [ ./key ] ]; secretFile = [ ./key ];
      harness = harnessOf { name = "h"; sources = [ ./unmarked.c ]; };
      expect = [ { kind = "address"; function = "look_up"; } ];
    }""")
    flake.write("unmarked.c", UNMARKED)
    flake.write("key", "abcd")
    assert flake.report()["verdict"] == "fail"
