import pytest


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
