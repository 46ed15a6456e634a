"""A wrong argument fails at evaluation, and says what to change."""

import pytest

CHECK = 'name = "c"; harness = harnessWith "CLEAN";'
HARNESS = 'name = "h"; sources = [ ./harness.c ];'
MODEL = 'name = "m"; model = ./model.vp;'

WRONG = {
    'harnessOf { name = "a b"; sources = [ ./harness.c ]; }': "`name` must be at most 100 letters",
    'harnessOf { name = "h"; sources = ./harness.c; }': "`sources` must be a list of paths",
    'harnessOf { name = "h"; sources = [ "harness.c" ]; }': 'but it is [ "harness.c" ]',
    'harnessOf { name = "h"; sources = [ ./absent.c ]; }': "try `git add`",
    'harnessOf { name = "h"; sources = [ ]; }': "`sources` has no C, C++ or assembly file",
    'harnessOf { name = "h"; sources = [ ./harness.c (pkgs.writeText "harness.c" "") ]; }': "both named harness.c",
    f'harnessOf {{ {HARNESS} flags = "-O2"; }}': "`flags` must be a list of strings",
    f'harnessOf {{ {HARNESS} flags = [ "-march=native" ]; }}': "would depend on the builder",
    f'harnessOf {{ {HARNESS} target = "mips"; }}': '"riscv64", "x86_64", but it is "mips"',
    f'harnessOf {{ {HARNESS} cc = "tcc"; }}': "there is no compiler tcc for x86_64",
    f'harnessOf {{ {HARNESS} cc = "${{pkgs.gcc}}/bin/gcc"; }}': "or its package, such as pkgs.clang",
    f'harnessOf {{ {HARNESS} cc = "openssl"; }}': "there is no compiler openssl",
    f'harnessOf {{ {HARNESS} target = "aarch64"; buildInputs = [ pkgs.libsodium ]; }}': "write a function",
    f'traceOf {{ {CHECK} runs = [ "1" "2" ]; }}': "`runs` must be a non-empty list of argument lists",
    f"traceOf {{ {CHECK} runs = [ ]; }}": "`runs` must be a non-empty list",
    f"traceOf {{ {CHECK} }}": "without required argument 'runs'",
    'traceOf { name = "t"; harness = "/bin/true"; runs = [ [ ] ]; }': "`harness` must be a derivation",
    f'diffOf {{ {CHECK} runs = [ [ "1" ] ]; }}': "at least two runs",
    f'diffOf {{ {CHECK} runs = [ [ "1" ] [ "1" ] ]; }}': "compared with itself",
    f'diffOf {{ {CHECK} runs = [ [ "1" ] [ "22" ] ]; }}': "pad them",
    f'checkOf {{ {CHECK} expect = "inconclusive"; }}': '`expect` must be "pass", "fail" or a list of findings',
    f"checkOf {{ {CHECK} expect = [ ]; }}": "`expect` must be",
    f"checkOf {{ {CHECK} expect = [ {{ }} ]; }}": "`expect` must be",
    f"checkOf {{ {CHECK} seeds = 1; }}": "`seeds` must be at least 2",
    f'checkOf {{ {CHECK} only = "taint"; contract = "intel-doitm"; }}': "only the differential judges",
    f'checkOf {{ {CHECK} contract = "dit"; }}': '`contract` must be "arm-dit" or "intel-doitm"',
    f'checkOf {{ {CHECK} objects = "libsodium"; }}': "`objects` must be a list",
    f'checkOf {{ {CHECK} env = {{ "A=B" = "1"; }}; }}': "`env` must be an attribute set of strings",
    f"checkOf {{ {CHECK} seed = 3; }}": "unexpected argument 'seed'",
    'verifyOf { name = "v"; }': "give either `model` or `law`",
    f"verifyOf {{ {MODEL} law = ./law.c; }}": "give either `model` or `law`",
    f'verifyOf {{ {MODEL} expect = "c2"; }}': "or a result code",
    f"verifyOf {{ {MODEL} sessions = 0; }}": "`sessions` must be a positive whole number",
    f'verifyOf {{ {MODEL} flags = [ "-O2" ]; }}': "`flags` does not apply to a model",
    'verifyOf { name = "l"; law = ./law.c; expect = "c0"; }': '`expect` must be "pass", "fail" or a list',
    'verifyOf { name = "l"; law = ./model.vp; }': "`law` must be a C file",
    f"matrixOf {{ {HARNESS} compilers = [ ]; }}": "`compilers` must be a non-empty list",
    f'matrixOf {{ {HARNESS} flags = [ "-O2" [ "-O2" ] ]; }}': "remove the repeated entry",
    f'matrixOf {{ {HARNESS} targets = [ "x86_64" "aarch64" ]; cpus = [ "Haswell" ]; }}': "belongs to one target",
    f'matrixOf {{ {HARNESS} cpus.aarch64 = [ "max" ]; }}': "names a target that is not in `targets`",
    f'matrixOf {{ {HARNESS} exclude = [ {{ cc = "gcc"; }} ]; }}': "`exclude` must be a function of the cell",
    f"matrixOf {{ {HARNESS} exclude = cell: true; }}": "`exclude` leaves no cell",
    f"matrixOf {{ {HARNESS} libs = cell: 5; }}": "`libs` must be",
    f"matrixOf {{ {CHECK} }}": "`harness` is the same for gcc-O2-x86_64 and",
    'matrixOf { name = "m"; }': "give either `sources`, or `harness",
    f'matrixOf {{ {HARNESS} expect = cell: "maybe"; }}': "`expect` must be",
    'auditOf { name = "a"; checks = { }; }': "`checks` must be a non-empty list or attribute set",
    'auditOf { name = "a"; checks = [ (harnessWith "CLEAN") ]; }': "results of traceOf",
}


@pytest.mark.parametrize(("expression", "remedy"), WRONG.items(), ids=list(WRONG.values()))
def test_a_wrong_argument_says_what_to_change(consumer, expression, remedy):
    assert remedy in consumer(expression).failure("nix", "eval", ".#default.drvPath")


@pytest.mark.parametrize(
    "spellings",
    [
        ['libs = [ "sodium" ];', 'libs = [ "-lsodium" ];'],
        ['target = "aarch64";', 'target = "aarch64-linux";', 'target = "aarch64-linux-gnu";', 'target = "arm64";'],
        ['target = "aarch64";', 'cc = "aarch64-linux-gnu-gcc";'],
        ['target = "arm";', 'target = "armv7l-linux";', 'cc = "arm-linux-gnueabihf-gcc";'],
        ["", 'target = "x86_64-linux";', 'cc = "gcc";', "cc = pkgs.gcc;"],
        ['cc = "clang";', 'cc = "clang-19";', "cc = pkgs.clang;", "cc = pkgs.clangStdenv.cc;"],
        [
            'cc = "clang"; target = "aarch64";',
            'cc = pkgs.clang; target = "aarch64";',
            "cc = pkgs.pkgsCross.aarch64-multiplatform.buildPackages.clang;",
        ],
    ],
)
def test_spellings_of_one_harness_are_one_derivation(consumer, spellings):
    harnesses = " ".join(f"(harnessOf {{ {HARNESS} {each} }})" for each in spellings)
    assert len(set(consumer(f"[ {harnesses} ]").evaluate("default"))) == 1


def test_features_and_meta_reach_the_gate_and_every_run(consumer):
    flake = consumer(f'checkOf {{ {CHECK} requiredSystemFeatures = [ "kvm" ]; meta.timeout = 7; }}')
    seen = flake.evaluate(
        "default",
        "g: map (each: [ each.requiredSystemFeatures each.meta.timeout ]) ([ g g.report g.hydra ] ++ g.runs)",
    )
    assert len(seen) > 3
    assert all(each == [["kvm"], 7] for each in seen)
