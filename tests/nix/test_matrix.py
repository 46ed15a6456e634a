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


OWN = 'matrixOf {{ name = "m"; seeds = 2; only = "differential"; compilers = [ "gcc" ]; {} }}'.format
BUILD = """harness = cell: cell.stdenv.mkDerivation {{
  name = "h"; meta.mainProgram = "h";
  buildCommand = "mkdir -p $out/bin; {} ${{./harness.c}} ${{include}}/vestigia.c -o $out/bin/h";
}};""".format


def test_your_own_build_gets_the_cells_flags_and_each_argument_may_depend_on_the_cell(consumer):
    arguments = """flags = [ "-DCLEAN" "-DLEAK" "-DUNUSED" ]; exclude = cell: cell.flags == "-DUNUSED";
        args = cell: [ "{seed}" cell.flags ]; expect = cell: if cell.flags == "-DLEAK" then "fail" else "pass";"""
    clean, leaky = consumer(OWN(BUILD("$CC") + arguments)).report()["parts"]
    assert clean["coverage"]["differential"]["runs"][0]["arguments"][1] == "-DCLEAN"
    assert [(finding["function"], bool(finding["line"])) for finding in leaky["findings"]] == [("look_up", True)]


def test_a_build_that_ignores_the_cells_target_is_no_pass(consumer):
    native = BUILD("${pkgs.gcc}/bin/cc")
    log = consumer(OWN(native + 'flags = [ "-DCLEAN" ]; targets = [ "aarch64" ];')).failed_log()
    assert "the harness of gcc-DCLEAN-aarch64 is not for aarch64" in log


def test_each_cell_has_its_own_baseline(consumer):
    def matrix(leaky):
        flags = f'commonFlags = cell: [ (if builtins.elem cell.flags [ {leaky} ] then "-DLEAK" else "-DCLEAN") ];'
        return f'compilers = [ "gcc" ]; flags = [ "-O0" "-O1" ]; {flags}'

    baseline = "baseline = {};".format(MATRIX(matrix('"-O0"')))
    report = consumer(MATRIX(matrix('"-O0"') + baseline)).report()
    assert [len(part["in_baseline"]) for part in report["parts"]] == [1, 0]
    log = consumer(MATRIX(matrix('"-O0" "-O1"') + baseline)).failed_log()
    assert ("-O1, x86_64]: expected pass" in log, "-O0, x86_64]: expected" in log) == (True, False)
