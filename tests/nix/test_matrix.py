import json
import os
from pathlib import Path

MATRIX = 'matrixOf {{ name = "m"; sources = [ ./harness.c ]; seeds = 2; only = "differential"; {} }}'.format
TWO_CELLS = 'compilers = [ "gcc" ]; flags = [ "-DCLEAN" [ "-O1" "-DLEAK" ] ];'


def test_a_failed_matrix_ends_with_its_table_and_the_leaky_cell(consumer):
    log = consumer(MATRIX(TWO_CELLS)).failed_log()
    assert "-O1 -DLEAK" in log
    assert "m [gcc, -O1 -DLEAK, x86_64]: expected pass, got fail" in log
    assert "m-gcc-DCLEAN-x86_64: expected" not in log


def test_expect_may_pin_each_cell(consumer):
    pinned = 'expect = cell: if cell.flags == "{}" then "pass" else "fail";'.format
    cells = consumer(MATRIX(TWO_CELLS + pinned("-DCLEAN"))).report()["parts"]
    assert [(cell["verdict"], cell.get("expected")) for cell in cells] == [("pass", None), ("fail", "fail")]
    assert "expected fail, got pass" in consumer(MATRIX(TWO_CELLS + pinned("-O1 -DLEAK"))).failed_log()


def test_each_cell_is_a_gate(consumer):
    flake = consumer(MATRIX(TWO_CELLS))
    assert flake.report("default.cells.gcc-DCLEAN-x86_64")["verdict"] == "pass"
    assert "look_up" in flake.failed_log("default.cells.gcc-O1-DLEAK-x86_64")


def test_cpu_models_share_the_harness_and_reach_qemu(consumer):
    flake = consumer(MATRIX('compilers = [ "gcc" ]; flags = [ "-DCLEAN" ]; cpus = [ "Nehalem" "Haswell" ];'))
    nehalem, haswell = (json.dumps(part["coverage"]) for part in flake.report()["parts"])
    assert ("Nehalem" in nehalem, "avx2" in nehalem, "avx2" in haswell) == (True, False, True)
    assert sum(path.endswith("-m-gcc-DCLEAN-x86_64.drv") for path in flake.derivations()) == 1


def test_a_store_path_in_a_flag_set_reaches_the_compiler(consumer):
    flake = consumer(MATRIX('compilers = [ "gcc" ]; flags = [ "-O1 -include ${./leak.h}" ];'))
    flake.write("leak.h", "#define LEAK\n")
    assert "look_up" in flake.failed_log()


def test_a_second_store_builds_the_same_bytes(consumer, tmp_path):
    salt = os.urandom(8).hex()  # So that no run is in the store yet.
    flake = consumer(
        f'matrixOf {{ name = "m"; sources = [ ./harness.c ]; seeds = 2; commonFlags = [ "-DSALT={salt}" ]; '
        'compilers = [ "gcc" ]; flags = [ "-DLEAK" ]; cpus = [ "Nehalem" "Haswell" ]; expect = "fail"; }'
    )
    remote = tmp_path / "remote"
    runs = set(flake.evaluate("default.runs", "map (run: run.drvPath)"))
    try:
        flake.output("nix", "build", "--no-link", "--max-jobs", "0", "--builders", f"{remote} x86_64-linux - 2")
        assert all(Path(f"{remote}{run}").is_dir() for run in flake.evaluate("default.runs"))
    finally:
        flake.run("sh", "-c", 'chmod -R u+w "$0" && rm -rf "$0"', remote)  # It holds a copy of the toolchain.
    flake.output("nix-store", "--realise", "--check", *runs, flake.evaluate("default.analysis.drvPath"))
