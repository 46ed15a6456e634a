"""Chains of callers through tail calls, dispatchers and coroutines."""

import json
import re

import pytest
from constant_time.sources import COMPILERS, main

LIBRARY = """
AUDITED void fetch(uint32_t k) { sink = table[k & 255]; }
static AUDITED void direct(uint32_t k) { fetch(k + 1); }
static void (*volatile methods[])(uint32_t) = {fetch, direct};
static AUDITED void dispatch(uint32_t k, int method) { methods[method](k); }
AUDITED void odd(uint32_t k, int n);
AUDITED void even(uint32_t k, int n) { if (n) odd(k, n - 1); else fetch(k); }
AUDITED void odd(uint32_t k, int n) { even(k, n - 1); }
void derive(uint32_t k, int n) {
  for (int i = 0; i < 200 * n; i++) dispatch(k, i > 150);
  even(k, 2000 * n);
  sink = 0;
}
"""


def chains_in(report):
    (finding,) = report["findings"]
    assert finding["instruments"] == ["taint", "differential"]

    def names(index):
        call = report["calls"][index]
        return [call["function"] or "?", *([] if call["caller"] is None else names(call["caller"]))]

    chains = (" ".join(names(chain["call"])) for chain in finding["chains"])
    return sorted(chain.replace("even odd even", "even") for chain in chains)  # Unless odd is inlined.


@pytest.mark.parametrize(("cc", "level"), [("clang", "-Os"), *((cc, "-O2") for cc in COMPILERS.values())])
def test_both_instruments_give_the_chains_of_the_source(audit, build, cc, level):
    harness = build(LIBRARY + main("SECRET(k); derive(k, argc - 1); sink = 0"), level, "-fno-pic", "-no-pie", cc=cc)
    chains = chains_in(audit("check", "--seeds", 2, "--", harness, "{seed}"))
    assert chains == ["direct dispatch derive main", "dispatch derive main", "even derive main"]


@pytest.mark.parametrize("flags", [(), ("-fno-plt",), ("-s",)], ids=str)
def test_a_linkers_stub_is_no_caller(audit, build, tmp_path, flags):
    build(LIBRARY, "-O2", "-shared", *flags, name="libdemo.so")
    harness = build(main("SECRET(k); derive(k, 1)"), tmp_path / "libdemo.so")
    chains = ["direct dispatch derive main", "dispatch derive main", "even derive main"]
    if "-s" in flags:
        chains = [re.sub("direct|dispatch", "?", chain) for chain in chains]
    assert chains_in(audit("check", "--seeds", 2, "--", harness, "{seed}")) == chains


PATHS = """AUDITED void fetch(uint32_t k) { sink = table[k & 255]; }
AUDITED void of_nonce(uint32_t k) { fetch(k + 1); }
AUDITED void of_key(uint32_t k) { fetch(k + 2); }
static void (*volatile steps[])(uint32_t) = {of_nonce, of_key};
int main(int argc, char **argv) { SECRET(k);
  for (char *step = argv[2]; *step; step++) steps[*step - '0'](k);
  return 0;
}
"""


@pytest.fixture
def verdicts(audit, build):
    """By the old path alone, by both, and by the new one alone."""
    harness = build(PATHS, "-O2")

    def run(*options, paths=("0", "01", "1")):
        return [audit("check", "--seeds", 2, *options, "--", harness, "{seed}", each)["verdict"] for each in paths]

    return run


@pytest.mark.parametrize("instrument", ["taint", "differential"])
def test_a_new_path_through_a_tail_call_is_neither_accepted_nor_in_the_baseline(verdicts, tmp_path, instrument):
    accept, baseline = tmp_path / "accept.toml", tmp_path / "baseline.json"
    verdicts("--only", instrument, "--write-accept", accept, "--out", baseline, paths=["0"])
    accept.write_text(accept.read_text().replace('reason = ""', 'reason = "known"'))
    assert verdicts("--only", instrument, "--accept", accept) == ["pass", "fail", "fail"]
    assert verdicts("--only", instrument, "--baseline", baseline) == ["pass", "fail", "fail"]


def test_files_that_have_no_tail_calls_serve_while_one_path_fits_each_chain(verdicts, audit, build, tmp_path):
    accept, baseline = tmp_path / "accept.toml", tmp_path / "baseline.json"
    # The same line of main, calling fetch itself.
    direct = build(PATHS.replace("{of_nonce,", "{fetch,"), "-O2", name="direct")
    audit("run", "--write-accept", accept, "--out", baseline, "--", direct, 5, "0")
    accept.write_text(accept.read_text().replace('reason = ""', 'reason = "known"'))
    for option in (("--accept", accept), ("--baseline", baseline)):
        assert verdicts(*option, paths=["0"]) == ["fail"]

    accept.write_text(accept.read_text().replace("version = 3", "version = 2"))
    report = json.loads(baseline.read_text())
    del report["coverage"]["tail_calls"]
    baseline.write_text(json.dumps(report))
    old = tmp_path / "old.toml"
    fields = f'function = "fetch"\ncode = "{PATHS.splitlines()[0]}"\ncallers = ["main"]\nreason = "old"'
    old.write_text(f'version = 1\n[[accept]]\nkind = "address"\n{fields}')
    for option in (("--accept", accept), ("--baseline", baseline), ("--accept", old)):
        assert verdicts(*option, paths=["0", "01"]) == ["pass", "fail"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_dispatcher_that_is_entered_again_is_no_recursion(audit, build, level):
    source = """typedef void (*Step)(uint32_t);
        static volatile int rounds = 100;
        __attribute__((noipa)) void dispatch(Step step, uint32_t k) { step(k); }
        __attribute__((noipa)) void apply(Step step, uint32_t k) { dispatch(step, k); }
        void fetch(uint32_t k) { sink = table[k & 255]; }
        void sign(uint32_t k) {
          apply(fetch, k);
          apply(fetch, k + 1);
          if (rounds--) apply(sign, k);
        }\n"""
    (finding,) = audit("run", "--", build(source + main("SECRET(k); apply(sign, k)"), level), 5)["findings"]
    assert len(finding["chains"]) == 2


@pytest.mark.parametrize("cc", ["gcc", "aarch64-linux-gnu-gcc"])
@pytest.mark.parametrize("stack", ["malloc(1 << 16)", "above"], ids=["below", "above"])
def test_a_coroutine_and_its_resumer_keep_their_callers(audit, build, cc, stack):
    source = """#include <ucontext.h>
        static ucontext_t contexts[2];
        static uint32_t key;
        AUDITED void yield(int from) { swapcontext(&contexts[from], &contexts[!from]); sink = 0; }
        AUDITED void use(int from) { yield(from); sink = table[key & 255]; }
        AUDITED void of_nonce(int from) { use(from); sink = 0; }
        AUDITED void of_key(int from) { use(from); sink = 1; }
        AUDITED void coroutine(void) { of_nonce(1), of_key(1), yield(1); }
        AUDITED void resumer(void) { of_nonce(0), of_key(0), yield(0); }\n"""
    body = f"""SECRET(k); key = k; char above[1 << 16]; getcontext(&contexts[1]);
        contexts[1].uc_stack = (stack_t){{.ss_sp = {stack}, .ss_size = 1 << 16}};
        makecontext(&contexts[1], coroutine, 0), resumer()"""
    report = audit("run", "--", build(source + main(body), "-static", cc=cc), 5)
    calls = [report["calls"][chain["call"]] for chain in report["findings"][0]["chains"]]
    assert sorted((call["function"], report["calls"][call["caller"]]["function"]) for call in calls) == [
        (inner, outer) for inner in ("of_key", "of_nonce") for outer in ("coroutine", "resumer")
    ]
