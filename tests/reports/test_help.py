import os
import re
import shlex
import subprocess
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

from vestigia_nix.cli import verbs

VERBS = sorted(path.stem.replace("_", "-") for path in Path(verbs.__file__).parent.glob("[a-z]*.py"))


@pytest.mark.parametrize("verb", VERBS)
def test_help_shows_an_example_with_real_options(vestigia, verb):
    shown = vestigia(verb, "--help", env=os.environ | {"COLUMNS": "300", "TERMINAL_WIDTH": "300", "TERM": "dumb"}).out
    documented = import_module(f"{verbs.__name__}.{verb.replace('-', '_')}").command.__doc__
    example = " ".join(documented.partition("Example:")[2].split("\n\n")[0].split()).strip("`")
    assert f"vestigia {verb}" in example
    assert example in shown, "Markdown ate a part of the example"
    own_arguments = re.split(r" -- | \| | && ", example.partition(f"vestigia {verb} ")[2])[0]
    for option in re.findall(r"(?<!\S)--[a-z-]+", own_arguments):
        assert re.search(rf"{option}\s", shown.replace(example, "")), option


def test_the_version_is_that_of_pyproject(vestigia, checkout):
    project = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]
    assert vestigia("--version").out == f"vestigia {project['version']}\n"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("rep", ["report"]), ("report --ma", ["--matrix"]), ("report --format j", ["json", "junit"])],
)
def test_bash_completes(typed, offered):
    words = shlex.split(f"vestigia {typed}")
    script = f"""
        eval "$(vestigia --show-completion)"
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        $(complete -p vestigia | sed 's/.*-F \\([^ ]*\\).*/\\1/') vestigia
        echo "${{COMPREPLY[@]}}"
    """
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == offered
