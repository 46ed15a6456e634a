import json
import os
import shlex
import shutil
import subprocess

import pytest

from vestigia_nix.report.forms import Form


@pytest.mark.parametrize(
    "arguments",
    [
        "verify --out mine mine",
        "check --out mine -- ./mine {seed}",
        "check --accept mine --out link -- true",
        "record --dump mine -- ./mine",
        "diff --out mine mine other",
        "watch --contract arm-dit --out mine -- ./mine",
    ],
)
def test_an_output_never_replaces_an_input(vestigia, tmp_path, arguments):
    (tmp_path / "mine").write_text("precious")
    (tmp_path / "link").symlink_to("mine")
    outcome = vestigia(*arguments.split(), cwd=tmp_path)
    assert (outcome.status, "would overwrite" in outcome.err) == (2, True)
    assert (tmp_path / "mine").read_text() == "precious"


def test_an_earlier_report_is_replaced(vestigia, checkout, tmp_path):
    (tmp_path / "report.json").write_text("old")
    assert vestigia("verify", "--out", tmp_path / "report.json", checkout / "etc/probe/model.vp").status == 0
    assert '"pass"' in (tmp_path / "report.json").read_text()


@pytest.fixture
def folder(reports, tmp_path):
    for name in ("guarded.vp", "counter.c", "clean", "harness.c", "verify-clean.json", "prove-clean.json"):
        shutil.copy(reports["verify"].with_name(name), tmp_path)
    shutil.copytree(reports["verify"].with_name("kept"), tmp_path / "kept")
    shutil.copy(tmp_path / "clean", tmp_path / "library.so")
    (tmp_path / "the limit.inc").write_text("#define LIMIT 256\n")
    (tmp_path / "law.c").write_text('#include "the limit.inc"\n#include "counter.c"\n')
    (tmp_path / "cells.json").write_text('{"axes": ["x"], "cells": [{"at": ["1"], "report": "prove-clean.json"}]}')
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "arguments",
    [
        "report --also html=verify-clean.json verify-clean.json",
        "report --out prove-clean.json --matrix cells.json",
        "report --also html=new --also sarif=new verify-clean.json",
        "prove --replay counter.c law.c",
        "prove --out 'the limit.inc' law.c",
        "prove --out new --certificate new -DLIMIT=200 counter.c",
        "read --out kept/run.jsonl kept",
        "run --out library.so -- ./clean 1",
        "run --out harness.c -- ./clean 1",
        "run --out cells.json -- ./clean --key=cells.json",
    ],
)
def test_nor_one_that_is_included_or_named_by_another(vestigia, folder, arguments):
    before = contents(folder)
    outcome = vestigia(*shlex.split(arguments), cwd=folder)
    assert (outcome.status, "would overwrite" in outcome.err) == (2, True)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("passing", "spoilt"),
    [
        ("verify --out old guarded.vp", "verify --out old counter.c"),
        ("verify --out old guarded.vp", "verify --out=old --no-such-option guarded.vp"),
        ("verify --out old guarded.vp", "verify --out old absent.vp absent-too.vp"),
        ("prove --certificate old -DLIMIT=200 counter.c", "prove --certificate old -DLIMIT=256 counter.c"),
        ("record --dump old -- ./clean 1", "record --dump old -- ./absent 1"),
        ("run --dir old -- ./clean 1", "run --dir old -- ./absent 1"),
        ("report --out old --matrix cells.json", "report --out old --matrix guarded.vp"),
        *((f"report --also {form}=old prove-clean.json", f"report --also {form}=old absent") for form in Form),
    ],
)
def test_a_run_that_is_refused_or_fails_leaves_no_earlier_result(vestigia, folder, passing, spoilt):
    before = contents(folder)
    assert vestigia(*passing.split(), cwd=folder).status == 0
    assert contents(folder) != before
    assert vestigia(*spoilt.split(), cwd=folder).status in (1, 2)
    assert contents(folder) == before


@pytest.mark.parametrize(
    "arguments",
    [
        "--matrix cells.json --no-such-option",
        "--matrix=cells.json --also nonsense",
        "--matrix cells.json --expect [",
        "--matrix cut-short.json",
        "--parts cells.json",
    ],
)
def test_a_report_that_a_manifest_names_outlives_an_early_refusal(vestigia, folder, arguments):
    (folder / "cut-short.json").write_text((folder / "cells.json").read_text()[:-2])
    before = contents(folder)
    assert vestigia("report", "--out", "prove-clean.json", *arguments.split(), cwd=folder).status == 2
    assert contents(folder) == before


def test_a_refused_run_leaves_a_file_that_is_not_ours(vestigia, folder):
    (folder / "notes").write_text("precious")
    assert vestigia("verify", "--out", "notes", "absent.vp", cwd=folder).status == 2
    assert (folder / "notes").read_text() == "precious"


@pytest.mark.parametrize("line", ["/dev/stdout >>log", "/dev/fd/7 7>>log", "log >>log"])
def test_a_log_is_added_to(folder, line):
    target, redirection = line.split()
    script = f"echo before >log; {{ vestigia verify -q --out {target} guarded.vp; echo after >>log; }} {redirection}"
    subprocess.run(["bash", "-ec", script], cwd=folder, check=True)
    first, *report, last = (folder / "log").read_text().splitlines()
    assert (first, json.loads("".join(report))["verdict"], last) == ("before", "pass", "after")


def test_a_pipe_stays_a_pipe(vestigia, folder):
    os.mkfifo(folder / "pipe")
    with subprocess.Popen(["cat", "pipe"], cwd=folder, stdout=subprocess.PIPE) as reader:
        assert vestigia("verify", "--out", "pipe", "guarded.vp", cwd=folder).status == 0
        assert json.load(reader.stdout)["verdict"] == "pass"
    assert (folder / "pipe").is_fifo()


def test_a_file_keeps_its_owner_and_mode(vestigia, folder):
    out = folder / "verify-clean.json"
    owner = (12345, 54321) if os.geteuid() == 0 else (os.geteuid(), os.getgroups()[-1])
    os.chown(out, *owner)
    out.chmod(0o640)
    assert vestigia("prove", "--out", out, "law.c", cwd=folder).status == 1
    assert (out.stat().st_uid, out.stat().st_gid, out.stat().st_mode & 0o777) == (*owner, 0o640)
    assert json.loads(out.read_text())["verdict"] == "fail"


def test_a_home_that_cannot_be_written_stops_no_check(vestigia, folder):
    homeless = {name: value for name, value in os.environ.items() if name != "XDG_CACHE_HOME"} | {"HOME": "/dev/null"}
    assert vestigia("check", "--seeds", "2", "--", "./clean", "{seed}", cwd=folder, env=homeless).status == 0
