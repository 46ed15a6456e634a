"""The CPU that the harness is shown. Nothing here depends on what the host has."""

import re
import subprocess
from pathlib import Path

import pytest
from constant_time.sources import COMPILERS, main
from elftools.elf.elffile import ELFFile

from vestigia_nix.constant_time.cpu.choice import names_in, on_cpu
from vestigia_nix.constant_time.cpu.merging import merged
from vestigia_nix.constant_time.cpu.model import FAMILIES, features_in_words
from vestigia_nix.constant_time.evidence import Evidence
from vestigia_nix.constant_time.harness import Harness
from vestigia_nix.deadline import Deadline
from vestigia_nix.report.model import Reason

ARM = "aarch64-linux-gnu-gcc"
FETCH = "AUDITED void fetch(uint32_t i) { sink = table[i & 255]; }\n"
WIDE = 'AUDITED void wide(uint32_t k) { __asm__ volatile("%s" : : "r"(k)); }\n'
AVX512 = WIDE % "vpbroadcastd %0, %%zmm1"
SVE = "#include <sys/auxv.h>\n" + WIDE % r".arch armv8-a+sve\n dup z1.s, %w0"


def has(feature):
    return f'__builtin_cpu_supports("{feature}")'


def remedy(report):
    (cpu,) = {re.search(r"pass --cpu (\S+)$", reason["message"])[1] for reason in report["reasons"]}
    return cpu


def test_both_instruments_audit_the_path_of_the_chosen_cpu(audit, build):
    harness = build(FETCH + main(f"SECRET(k); sink = k; if ({has('adx')} && {has('vaes')}) fetch(k)"))
    newest = audit("check", "--seeds", 2, "--", harness, "{seed}")
    assert [each["instruments"] for each in newest["findings"]] == [["taint", "differential"]]
    for cpu in ("Haswell", "max,-adx", "max,avx=off", "IvyBridge"):
        report = audit("check", "--seeds", 2, "--cpu", cpu, "--", harness, "{seed}")
        taint, differential = (report["coverage"][each] for each in ("taint", "differential"))
        assert (report["verdict"], taint["cpu"], taint["features"]) == ("pass", cpu, differential["features"])


@pytest.mark.parametrize("only", ["taint", "differential"])
@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_a_path_for_avx512_is_named_with_the_cpu_that_avoids_it(audit, build, only, flags):
    harness = build(AVX512 + main(f"SECRET(k); sink = k; if ({has('avx512vl')}) wide(k)"), *flags)
    report = audit("check", "--only", only, "--seeds", 2, "--", harness, "{seed}")
    assert (report["verdict"], report["doubts"]) == ("inconclusive", ["unaudited-path"])
    assert re.match(r"wide \(harness.c:\d+\) takes a path for avx512f", report["reasons"][0]["message"])
    assert (
        audit("check", "--only", only, "--seeds", 2, "--cpu", remedy(report), "--", harness, "{seed}")["verdict"]
        == "pass"
    )


def test_what_follows_a_path_that_cannot_be_audited_is_still_audited(audit, build):
    gfni = WIDE.replace("wide", "galois") % "gf2p8mulb %%xmm1, %%xmm2"
    body = f"if ({has('gfni')}) galois(0); SECRET(k); if ({has('avx512f')}) wide(k); fetch(k)"
    report = audit("check", "--seeds", 2, "--", build(AVX512 + gfni + FETCH + main(body)), "{seed}")
    assert [each["instruments"] for each in report["findings"]] == [["taint", "differential"]]
    assert (len(report["reasons"]), remedy(report)) == (2, "max,-gfni,-avx512f")


def test_a_function_that_the_compiler_cloned_for_avx512_is_no_pass_in_a_static_program(audit, build):
    source = """uint32_t words[64];
        __attribute__((target_clones("avx512f", "default"))) void mix(uint32_t k) {
            for (int i = 0; i < 64; i++) words[i] ^= k; }"""
    report = audit("run", "--", build(source + main("SECRET(k); mix(k)"), "-O3", "-static"), 5)
    assert (report["doubts"], report["reasons"][0]["message"][:3]) == (["unaudited-path"], "mix")


def test_a_choice_that_is_left_to_glibc_is_no_pass(audit, build, tmp_path):
    body = "SECRET(k); sink = k; if (CPU_FEATURE_ACTIVE(AVX512F)) wide(k)"
    asking = build("#include <sys/platform/x86.h>\n" + AVX512 + main(body), name="asking")
    (tmp_path / "glibc-hwcaps/x86-64-v4").mkdir(parents=True)
    build(AVX512, "-shared", name="glibc-hwcaps/x86-64-v4/libwide.so")
    build(WIDE % "nop", "-shared", name="libwide.so")
    loading = build(main("SECRET(k); wide(k)"), "-L.", "-lwide", f"-Wl,-rpath,{tmp_path}")
    for harness in (asking, loading):
        report = audit("check", "--seeds", 2, "--", harness, "{seed}")
        assert len(report["reasons"]) == 1
        assert audit("run", "--cpu", remedy(report), "--", harness, 5)["verdict"] == "pass"


@pytest.mark.parametrize("cc", ["gcc", "i686-linux-gnu-gcc"])
def test_a_stripped_static_program_that_asks_glibc_is_no_pass(audit, build, cc):
    source = "#include <sys/platform/x86.h>\n" + main("SECRET(k); sink = k; sink = ASKED")
    for asked, doubts in (("CPU_FEATURE_ACTIVE(AVX512F)", ["unaudited-path"]), ("0", [])):
        assert audit("run", "--", build(source, f"-DASKED={asked}", "-static", "-s", cc=cc), 5)["doubts"] == doubts


def test_a_feature_that_is_found_by_trying_it_cannot_be_hidden(audit, build):
    body = """SECRET(k); sink = k; signal(SIGILL, exit);
        if (argc > 2) __asm__ volatile("aesenc %xmm0, %xmm0"); signal(SIGILL, SIG_DFL)"""
    harness = build("#include <signal.h>\n" + main(body))
    assert audit("run", "--", harness, 5, "try")["verdict"] == "pass"
    assert audit("run", "--cpu", "Nehalem", "--", harness, 5)["verdict"] == "pass"
    assert audit("run", "--cpu", "Nehalem", "--", harness, 5, "try")["doubts"] == ["unaudited-path"]


AARCH64_PROBES = {
    "aes": "aese v0.16b, v1.16b",
    "pmull": "pmull2 v0.1q, v1.2d, v2.2d",
    "sha1": "sha1h s0, s1",
    "sha2": "sha256h q0, q1, v2.4s",
    "sha512": "sha512su0 v0.2d, v1.2d",
    "sha3": "eor3 v0.16b, v1.16b, v2.16b, v3.16b",
    "crc32": "crc32cw w0, w1, w2",
    None: "pmull v0.8h, v1.8b, v2.8b",
}
ARM_PROBES = {
    "aes": "aese.8 q0, q1",
    "pmull": "vmull.p64 q0, d2, d3",
    "sha1": "sha1c.32 q0, q1, q2",
    "sha2": "sha256h.32 q0, q1, q2",
    None: "vmull.p8 q0, d2, d3",
}


@pytest.mark.parametrize(
    ("target", "preamble", "probes"),
    [
        ("aarch64", ".arch armv8.4-a+crypto+sha3", AARCH64_PROBES),
        *(
            ("arm", f".syntax unified; .arch armv8-a; .fpu crypto-neon-fp-armv8; {mode}", ARM_PROBES)
            for mode in (".arm", ".thumb")
        ),
    ],
)
def test_the_instructions_that_libraries_try_are_known_by_their_feature(tmp_path, target, preamble, probes):
    source = "\n".join([preamble, *probes.values(), ""])
    command = [COMPILERS[target], "-c", "-x", "assembler", "-", "-o", tmp_path / "probes.o"]
    subprocess.run(command, input=source.encode(), check=True)
    code = ELFFile.load_from_path(str(tmp_path / "probes.o")).get_section_by_name(".text").data()
    assert [FAMILIES[target].feature_of(code[at:]) for at in range(0, len(code), 4)] == list(probes)


def test_a_cpu_of_qemus_keeps_the_features_that_qemu_lacks(audit, build):
    harness = build(AVX512 + main(f"SECRET(k); sink = k; if ({has('avx512f')}) wide(k)"))
    assert remedy(audit("run", "--cpu", "Icelake-Server", "--", harness, 5)) == "Icelake-Server,-avx512f"


def test_a_harness_that_tests_for_a_feature_by_catching_the_signal_is_no_pass(audit, build):
    source = """#include <setjmp.h>
        #include <signal.h>
        sigjmp_buf back; void lacks(int signal) { siglongjmp(back, 1); }\n"""
    body = "SECRET(k); sink = k; signal(SIGILL, lacks); if (!sigsetjmp(back, 1)) wide(k)"
    harness = build(source + AVX512 + main(body))
    assert audit("run", "--cpu", remedy(audit("run", "--", harness, 5)), "--", harness, 5)["verdict"] == "pass"
    assert remedy(audit("check", "--only", "differential", "--seeds", 2, "--", harness, "{seed}")) == "max,-avx512f"
    unknown = build(source + WIDE % "ud2" + main(body), name="unknown")
    assert audit("run", "--", unknown, 5)["doubts"] == ["harness-failed"]


@pytest.mark.parametrize(("cc", "flags"), [("gcc", ()), ("gcc", ("-static",)), (ARM, ()), (ARM, ("-static",))])
def test_the_c_runtimes_own_dispatch_does_not_count_and_keeps_each_bytes_secrecy(audit, build, cc, flags):
    body = """SECRET(k); char from[64] = {0}, to[64]; from[20] = k;
        for (volatile int n = 0; n < 40; n++) {
            memset(to, 7, n + 1); memcpy(to, from, n);
            if (to[n] != 7 || (n && n != 21 && to[n - 1]) || strlen(argv[0]) < 2) abort();
        }
        if (argc > 2) { volatile int n = 25; memmove(to + 1, from, n); fetch(to[21]); }"""
    harness = build(FETCH + main(body), "-fno-builtin", *flags, cc=cc)
    assert audit("check", "--seeds", 2, "--", harness, "{seed}")["verdict"] == "pass"
    assert audit("run", "--", harness, 5, "leak")["found"] == [("address", "fetch")]


def test_a_path_for_sve_is_named_and_arms_features_follow_the_cpu(audit, build):
    body = """SECRET(k); sink = k; long capabilities = getauxval(AT_HWCAP), midr;
        __asm__("mrs %0, midr_el1" : "=r"(midr));
        if (getauxval(AT_HWCAP2) & 2) wide(k);
        if (!(capabilities & HWCAP_SHA3) && midr == 0x410fd034) fetch(k)"""
    harness = build(SVE + FETCH + main(body), cc=ARM)
    report = audit("run", "--", harness, 5)
    assert (report["found"], remedy(report), report["reasons"][0]["message"][:4]) == ([], "max,-sve", "wide")
    older = audit("check", "--seeds", 2, "--cpu", "cortex-a53", "--", harness, "{seed}")
    assert ([each["instruments"] for each in older["findings"]], older["doubts"]) == ([["taint", "differential"]], [])


@pytest.mark.parametrize("only", ["taint", "differential"])
@pytest.mark.parametrize(
    ("cc", "instruction", "says"),
    [
        ("gcc", "ud2", r"illegal instruction `ud2` in wide \(harness.c:\d+\)$"),
        ("gcc", "vpbroadcastd %0, %%zmm1", r"illegal instruction `vpbroadcastd zmm1, edi` in wide .* needs avx512f"),
        (ARM, "udf #7", r"illegal instruction `udf #7` in wide \(harness.c:\d+\)$"),
    ],
)
def test_an_illegal_instruction_is_named_with_its_place(audit, build, only, cc, instruction, says):
    harness = build(WIDE % instruction + main("SECRET(k); wide(k)"), cc=cc)
    (reason,) = audit("check", "--only", only, "--seeds", 2, "--", harness, "{seed}")["reasons"]
    assert re.match(says, reason["message"])


def test_all_finds_a_leak_that_only_one_generation_has(audit, build):
    body = f"""if (!{has("ssse3")}) return 1;
        SECRET(k); sink = k; if ({has("avx2")} && !{has("adx")}) fetch(k); if ({has("avx512f")}) wide(k)"""
    harness = build(AVX512 + FETCH + main(body))
    report = audit("check", "--only", "taint", "--seeds", 1, "--cpu", "all", "--must-reach", "fetch", "--", harness, 5)
    assert [(each["function"], each["cpus"]) for each in report["findings"]] == [("fetch", ["Haswell"])]
    unaudited, too_old = (each["message"] for each in report["reasons"])
    assert unaudited.endswith("pass --cpu all,-avx512f")
    assert too_old.startswith("with --cpu Opteron_G1 the harness exited with status 1")
    assert report["coverage"]["cpus"] == names_in("all", "x86_64")


def test_runs_that_were_made_apart_are_combined_for_each_cpu(audit, build, record, tmp_path):
    harness, words = build(FETCH + main(f"SECRET(k); sink = k; if (!{has('avx')}) fetch(k)")), []
    for cpu in ("max", "Westmere"):
        audit("run", "--cpu", cpu, "--dir", tmp_path / cpu, "--", harness, 1)
        words += ["--kept", tmp_path / cpu]
        for secret in (1, 2):
            words += ["--dump", record(harness, secret, name=f"{cpu}-{secret}", options=("--cpu", cpu))]
    (finding,) = audit("combine", *words)["findings"]
    assert (finding["instruments"], finding["cpus"]) == (["taint", "differential"], ["Westmere"])


def test_a_doubt_on_any_cpu_stands_but_a_function_need_be_reached_on_one_only():
    never, once, late = (
        Reason("unreached", "f did not run"),
        Reason("unreached", "g did not run"),
        Reason("timeout", "late"),
    )
    by_cpu = {"max": [never, once], "Haswell": [never], "Conroe": [never, once, late]}
    evidence = merged({cpu: Evidence("taint", Path(), "x86_64", reasons=reasons) for cpu, reasons in by_cpu.items()})
    assert evidence.reasons == [never, Reason("timeout", "with --cpu Conroe late")]


def test_the_words_of_the_first_dumps_still_name_features():
    assert features_in_words("x86_64", [1 << 25 | 1 << 58, 1 << 19 | 1 << 41]) == ["adx", "aes", "sse2", "vaes"]
    assert features_in_words("aarch64", [1 << 1 | 1 << 22, 1 << 1]) == ["asimd", "sve", "sve2"]


@pytest.mark.parametrize(
    ("cpu", "says"),
    [
        ("all", "`vestigia check` takes --cpu all"),
        ("host", "--cpu host is not offered"),
        ("", "needs a model"),
        ("max,-avx513", "no CPU max,-avx513"),
    ],
)
def test_a_cpu_that_a_run_cannot_have_is_refused(vestigia, build, cpu, says):
    outcome = vestigia("run", "--cpu", cpu, "--", build(main("SECRET(k)")), 5)
    assert (outcome.status, says in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize(("cc", "architecture"), [("gcc", "x86_64"), (ARM, "aarch64")])
def test_our_models_are_qemus(build, cc, architecture):
    """A property that we do not know has the model looked up in QEMU."""
    body = '__asm__ volatile("mrs x0, midr_el1" : : : "x0")' if cc == ARM else ""
    harness = Harness.from_command([str(build(main(body), cc=cc))])
    for name in FAMILIES[architecture].models.keys() - {"max"}:
        ours, qemus = (on_cpu(harness, name + more, Deadline(600)).cpu.model for more in ("", ",pmu=off"))
        assert ours == qemus, name
