"""The files of version 0.1.0 keep opening."""

import subprocess
from pathlib import Path

import pytest

from vestigia_nix.files import INCLUDE_DIR

RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def harness(tmp_path):
    sources = [RELEASED / "harness.c", INCLUDE_DIR / "vestigia.c"]
    flags = ["-O1", "-g", "-static", "-nostdlib", f"-I{INCLUDE_DIR}"]
    subprocess.run(["gcc", *flags, *sources, "-o", tmp_path / "harness"], check=True)
    return tmp_path / "harness"


def test_dumps_show_their_finding_and_are_not_compared_with_new_ones(vestigia, audit, record, harness):
    (finding,) = audit("diff", RELEASED / "1.dump", RELEASED / "2.dump")["findings"]
    assert (finding["kind"], finding["groups"]) == ("address", [["1.dump"], ["2.dump"]])
    outcome = vestigia("diff", RELEASED / "1.dump", record(harness, 1))
    assert (outcome.status, "different versions of vestigia" in outcome.err) == (2, True)


def test_public_values_watch_files_accept_lists_and_baselines_still_serve(audit, record, harness):
    options = "--publics", RELEASED / "publics", "--watch", RELEASED / "watch.json"
    dumps = [record(harness, key, options=options) for key in (2, 3)]  # Each succeeds only with the public value of 1.
    assert audit("diff", *dumps)["found"] == [("address", "look_up"), ("outside", "main")]
    for known in (("--accept", RELEASED / "accept.toml"), ("--baseline", RELEASED / "report.json")):
        assert audit("diff", *known, *dumps)["found"] == [("outside", "main")]


def test_a_kept_run_shows_its_finding(audit):
    report = audit("read", RELEASED)
    (finding,) = report["findings"]
    assert (finding["kind"], finding["offset"], report["doubts"]) == ("address", "0x401021", [])
