"""A user without Nix: a fresh venv outside the checkout, the newest libraries, and the machine's own tools."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

QEMU = f"qemu-{os.uname().machine}"


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def source(checkout, tmp_path_factory):
    """A repository of the work tree's present state, so that building leaves nothing in the checkout."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("vestigia_nix", "qemu-plugin", "valgrind-tool"):
        shutil.copytree(checkout / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(checkout / name, folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "--no-verify", "-m", "Snapshot"]):
        call("git", *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--outdir", folder, source)  # By way of the sdist, which must be whole too.
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=["wheel", "git"])
def shell(request, source, wheel, tmp_path_factory):
    home = tmp_path_factory.mktemp(request.param)
    call(sys.executable, "-m", "venv", "--without-pip", home / "venv")
    target = wheel if request.param == "wheel" else f"git+{source.as_uri()}"
    call(sys.executable, "-m", "pip", "--python", home / "venv/bin/python", "install", "--no-compile", target)
    shutil.copytree(Path(__file__).with_name("inputs"), home, dirs_exist_ok=True)
    environment = {
        "HOME": str(home),
        "PATH": f"{home}/venv/bin:/usr/bin:/bin",
        f"VESTIGIA_{QEMU.upper().replace('-', '_')}": shutil.which(QEMU),  # Debian's own loads no plugins.
    }

    def run(line):
        done = subprocess.run(line, shell=True, cwd=home, env=environment, capture_output=True, text=True, check=False)
        assert "Traceback" not in done.stderr and "Warning" not in done.stderr, done.stderr
        return done

    build = 'cc -g -O2 -I"$(vestigia include-dir)" harness.c "$(vestigia include-dir)/vestigia.c"'
    assert run(f"{build} -o clean && {build} -DLEAK -o leaky").returncode == 0
    assert run("vestigia include-dir").stdout.startswith(str(home))
    return run


def test_the_wheel_has_every_file_of_the_package(source, wheel):
    walked = os.walk(source / "vestigia_nix", followlinks=True)
    wanted = {str(Path(folder, name).relative_to(source)) for folder, _, names in walked for name in names}
    assert {"vestigia_nix/qemu-plugin/plugin.c", "vestigia_nix/valgrind-tool/build.sh"} <= wanted
    assert wanted - set(zipfile.ZipFile(wheel).namelist()) == set()


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("verify --format json exchange.vp", "fail"),
        ("prove --format json -D LIMIT=256 counter.c", "fail"),
        ("prove --format json -D LIMIT=200 counter.c", "pass"),
        ("run --format json -- ./leaky 1", "fail"),
        ("check --format json --seeds 2 -- ./leaky {seed}", "fail"),
        ("check --format json --seeds 2 -- ./clean {seed}", "pass"),
    ],
)
def test_each_level_works(shell, line, verdict):
    done = shell(f"vestigia {line}")
    assert done.returncode == (verdict == "fail"), done.stderr
    report = json.loads(done.stdout)
    assert (report["verdict"], report["reasons"]) == (verdict, [])


def test_the_page_the_help_and_the_version_work(shell, checkout):
    version = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]["version"]
    assert shell("vestigia --version").stdout == f"vestigia {version}\n"
    assert f"vestigia {version}</footer>" in shell("vestigia verify --format html exchange.vp").stdout
    assert "doctor" in shell("vestigia --help").stdout
    assert shell("vestigia check --no-such-option").returncode == 2
