"""The Python interface gives what the command gives, and leaves its caller as it was."""

import inspect
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest

import vestigia_nix
from vestigia_nix import Refused, check, prove, verify

ONLY_FOR_A_TERMINAL = {"form", "cacheable", "quiet", "result_code"}


@pytest.fixture
def here(reports, monkeypatch):
    monkeypatch.chdir(reports["verify"].parent)


@pytest.mark.parametrize("verb", ["check", "verify", "prove"])
def test_each_option_of_the_command_is_a_keyword_with_the_same_default(verb):
    def defaults(function):
        parameters = inspect.signature(function).parameters.values()
        return {each.name: each.default or None for each in parameters if each.default is not each.empty}

    options = defaults(import_module(f"vestigia_nix.cli.verbs.{verb}").command)
    wanted = {name: default for name, default in options.items() if name not in ONLY_FOR_A_TERMINAL}
    assert defaults(getattr(vestigia_nix, verb)) == wanted


def state_of_this_process():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM, signal.SIGCHLD)]
    return handlers, resource.getrlimit(resource.RLIMIT_CORE), sys.getrecursionlimit(), dict(os.environ)


def test_threads_get_the_commands_reports_and_the_caller_is_left_alone(reports, here):
    calls = {
        "check-clean": lambda: check(["./clean", "{seed}"], seeds=2),
        "verify": lambda: verify("exchange.vp"),
        "verify-clean": lambda: verify(reports["verify"].with_name("guarded.vp").name),
        "prove": lambda: prove("counter.c", defines=["LIMIT=256"]),
        "prove-clean": lambda: prove("counter.c", defines=["LIMIT=200"]),
    }
    before = state_of_this_process()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander, ThreadPoolExecutor(len(calls)) as pool:
        results = {name: pool.submit(call) for name, call in calls.items()}
        for name, result in results.items():
            assert result.result().to_json() == json.loads(reports[name].read_text())
        assert bystander.poll() is None
    assert state_of_this_process() == before


def test_a_harness_that_is_rebuilt_between_calls_is_read_again(reports, tmp_path):
    verdicts = []
    for name in ("leaky", "clean"):
        shutil.copy(reports["check"].with_name(name), tmp_path / "harness")
        verdicts.append(check([tmp_path / "harness", "{seed}"], only="taint", seeds=1).verdict)
    assert verdicts == ["fail", "pass"]


def test_expectations_and_outputs_work_as_in_the_command(here, tmp_path):
    report = prove("counter.c", defines=["LIMIT=256"], expect=[{"kind": "assertion"}], out=tmp_path / "r.json")
    assert (report.is_green, json.loads((tmp_path / "r.json").read_text())) == (True, report.to_json())
    assert not verify("exchange.vp").is_green
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(report)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: verify("absent.vp"), "absent.vp: No such file"),
        (lambda: verify("counter.c"), "counter.c:1"),
        (lambda: verify("exchange.vp", sessions=0), "--sessions must be between"),
        (lambda: verify("exchange.vp", timeout=float("nan")), "--timeout must be between"),
        (lambda: verify("exchange.vp", sessions="2"), "`sessions` must be a whole number"),
        (lambda: verify(None), "`path` must be a string"),
        (lambda: verify("exchange.vp", out="exchange.vp"), "would overwrite"),
        (lambda: verify("exchange.vp", expect=True), "--expect takes"),
        (lambda: check("./clean {seed}"), "`command` must be a list"),
        (lambda: check([]), "the command is empty"),
        (lambda: check(["./clean"], must_reach="main"), "`must_reach` must be a list"),
        (lambda: check(["./clean"], only="both"), "none of taint, differential"),
        (lambda: check(["./clean"], seeds=1), "at least two secrets"),
        (lambda: prove("counter.c", "absent.c", defines=["LIMIT=1"]), "absent.c"),
    ],
)
def test_bad_input_is_refused(here, call, complaint):
    with pytest.raises(Refused, match=complaint):
        call()


def test_the_model_and_the_protocol_engine_need_no_compiled_package(checkout):
    script = """if True:
        from pathlib import Path
        from vestigia_nix.protocol.verify import Options, verify
        from vestigia_nix.report import binary, law
        from vestigia_nix.report.forms import Form, render
        report = verify(Path("etc/probe/model-broken.vp").read_text(), Options())
        print(report.to_json()["verdict"], b"attack on" in render(report, Form.TEXT))
    """
    without_packages = [sys.executable, "-S", "-c", script]
    assert subprocess.check_output(without_packages, cwd=checkout, text=True) == "fail True\n"
