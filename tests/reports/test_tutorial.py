"""The tutorial's files and commands, run as a reader would."""

import re
import subprocess

import pytest


@pytest.mark.parametrize("heading", ["Does my code leak", "Can my protocol", "Can my nonce"])
def test_each_part_prints_what_it_shows(checkout, tmp_path, heading):
    [part] = [each for each in (checkout / "docs/tutorial.md").read_text().split("\n## ") if each.startswith(heading)]
    for text, name in re.findall(r"```\w+\n(// (\S+)\n.*?)```", part, re.DOTALL):
        (tmp_path / name).write_text(text)
    lines = "".join(re.findall(r"```console\n(.*?)```", part, re.DOTALL)).splitlines()
    script = "\n".join(line.removeprefix("$ ") for line in lines if line.startswith("$ "))
    shown = [line for line in lines if not line.startswith("$ ")]
    printed = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    pattern = "".join(r"(.*\n)*?" if line == "..." else re.escape(line + "\n") for line in shown)
    assert re.fullmatch(pattern, printed), printed
