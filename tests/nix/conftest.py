import json
import shutil
import subprocess
from pathlib import Path

import pytest

FIXTURES = Path(__file__).with_name("fixtures")
LIBRARY_FILES = ("default.nix", "flake.lock", "flake.nix", "pyproject.toml")
LIBRARY_FOLDERS = ("etc/probe", "examples", "nix", "qemu-plugin", "valgrind-tool", "vestigia_nix", "workbench")

FLAKE = """{
  inputs.vestigia.url = "%s";
  inputs.nixpkgs.follows = "vestigia/nixpkgs";
  outputs = { self, vestigia, nixpkgs }:
    let
      pkgs = nixpkgs.legacyPackages.x86_64-linux;
      harnessWith = flag: vestigia.lib.x86_64-linux.harnessOf {
        name = "h"; sources = [ ./harness.c ]; flags = [ "-D${flag}" ];
      };
    in
    with vestigia.lib.x86_64-linux; { packages.x86_64-linux.default = %s; };
}
"""


class Folder:
    """A folder outside the checkout, in which a user runs Nix."""

    def __init__(self, path):
        self.path = path

    def run(self, *command):
        command = list(map(str, command))
        return subprocess.run(command, cwd=self.path, capture_output=True, text=True, timeout=900, check=False)

    def output(self, *command):
        done = self.run(*command)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def failure(self, *command):
        done = self.run(*command)
        assert done.returncode != 0, done.stdout
        assert "Traceback" not in done.stderr, done.stderr
        return done.stderr

    def build(self, attribute="default"):
        return Path(self.output("nix", "build", "--no-link", "--print-out-paths", f".#{attribute}").strip())

    def failed_log(self, attribute="default"):
        """What Nix shows of a failed build without being asked for the log."""
        log = self.failure("nix", "build", "--no-link", f".#{attribute}")
        assert "builder for" in log, log
        return log

    def report(self, attribute="default"):
        return json.loads((self.build(attribute) / "report.json").read_text())

    def evaluate(self, attribute, function="value: value"):
        return json.loads(self.output("nix", "eval", "--json", f".#{attribute}", "--apply", function))

    def derivations(self, attribute="default"):
        """The derivations that the attribute needs, by their paths."""
        return json.loads(self.output("nix", "derivation", "show", "--recursive", f".#{attribute}"))

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "user").mkdir()
    return Folder(tmp_path / "user")


@pytest.fixture
def consumer(folder):
    """Makes a flake, with the fixtures beside it, whose default package is the given expression."""
    shutil.copytree(FIXTURES, folder.path, dirs_exist_ok=True)

    def write(expression, source="vestigia-nix"):
        folder.write("flake.nix", FLAKE % (source, expression))
        return folder

    return write


@pytest.fixture
def library_copy(checkout, tmp_path):
    """The project's flake in a folder that a test may edit."""
    copy = tmp_path / "library"
    for name in LIBRARY_FOLDERS:
        shutil.copytree(checkout / name, copy / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in LIBRARY_FILES:
        shutil.copy(checkout / name, copy)
    return Folder(copy)
