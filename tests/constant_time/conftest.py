import subprocess

import pytest
from constant_time.sources import PRELUDE

from vestigia_nix.files import INCLUDE_DIR


@pytest.fixture
def build(tmp_path):
    """Compiles C, after the prelude, with the marks."""

    def compile_(source, *flags, name="harness", cc="gcc"):
        path = tmp_path / f"{name}.c"
        path.write_text(PRELUDE + source)
        marks = [] if "-shared" in flags else [INCLUDE_DIR / "vestigia.c"]
        command = [cc, "-O1", "-g", "-w", "-fPIC", f"-I{INCLUDE_DIR}", path, *marks, "-o", tmp_path / name, *flags]
        subprocess.run(command, check=True, cwd=tmp_path)
        return tmp_path / name

    return compile_


@pytest.fixture
def audit(vestigia):
    """Runs an analysis, and returns its report with `status` and `found`, the findings' kinds and functions."""

    def run(verb, *arguments, **options):
        outcome = vestigia(verb, "--format", "json", *arguments, **options)
        assert outcome.out, outcome.err
        report = outcome.json
        assert outcome.status == {"pass": 0, "fail": 1, "inconclusive": 3}[report["verdict"]]
        report["found"] = sorted({(finding["kind"], finding["function"]) for finding in report["findings"]}, key=str)
        report["doubts"] = sorted({reason["kind"] for reason in report["reasons"]})
        return report

    return run


@pytest.fixture
def compare(audit):
    """The differential alone, over the given harness and options."""
    return lambda harness, *options, more=(): audit(
        "check", "--only", "differential", *options, "--", harness, "{seed}", *more
    )


@pytest.fixture
def record(vestigia, tmp_path):
    def run(harness, *arguments, name=None, options=(), **keywords):
        dump = tmp_path / f"{name or arguments[0]}.dump"
        outcome = vestigia("record", "--dump", dump, *options, "--", harness, *arguments, **keywords)
        assert outcome.status == 0, outcome.err
        return dump

    return run
